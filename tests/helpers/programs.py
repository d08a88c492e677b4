"""Programs that need a process of their own."""

import os
import subprocess
import sys
import textwrap

import engines


def run_program(name, body, numpy=True, **environment):
    """Runs `body` in a new process that has `tok` and `resident_mb`, and returns what it prints."""
    start = f"""
        import os, anytok{", numpy" * numpy}
        tok = anytok.load({engines.ours(name).source!r})
        def resident_mb(field=1):
            with open("/proc/self/statm") as file:
                return int(file.read().split()[field]) * os.sysconf("SC_PAGESIZE") / 2**20
    """
    program = textwrap.dedent(start) + textwrap.dedent(body)
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | environment,
        check=False,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()
