"""The real `anytok ui`, in a process of its own on loopback."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

import zoo

SERVED = {"gpt-2": "gpt2", "bert": "bert", "t5": "t5"}


@contextmanager
def server(folder, *arguments):
    """Yields its address. It runs in `folder`, finds the names of `SERVED` on ANYTOK_PATH and cannot reach the Hub."""
    (folder / "path").mkdir()
    for name, model in SERVED.items():
        (folder / "path" / name).symlink_to(zoo.folder(model))
    settings = {"ANYTOK_PATH": str(folder / "path"), "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(folder / "hub")}
    command = [sys.executable, "-m", "anytok", "ui", "--port", "0", "--no-browser", *arguments]
    log = folder / "errors.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, cwd=folder, env=os.environ | settings, stdout=subprocess.PIPE, stderr=errors
        ) as running,
    ):
        try:
            yield re.search(r"http\S+", running.stdout.readline().decode())[0]
        finally:
            running.terminate()
    # A stopping server gives open requests a second, which may be too little on a busy machine, and then says so.
    assert re.split(r"ERROR: +Cancel \d+ running task", log.read_text())[0] == ""
