"""Runs programs on the commits that were released, built from the repository's history."""

import io
import os
import subprocess
import sys
import tarfile
from functools import cache
from pathlib import Path

import pytest
from filelock import FileLock

ROOT = Path(__file__).parents[2]
# The first commit that wrote each released version of a stored format.
COMMITS = ["bded7d8"]


@cache
def source_folder(commit):
    folder = ROOT / "build/released" / f"{commit}-{sys.implementation.cache_tag}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "built").exists():
            archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=False)
            if archive.returncode:
                pytest.skip(f"needs the commit {commit} in git's history")
            with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
                files.extractall(folder, filter="data")
            # An optimised build would take four times as long.
            setup = (folder / "setup.py").read_text().replace("-O3", "-O0").replace("always_inline, ", "")
            subprocess.run([sys.executable, "-c", setup, "-q", "build_ext", "--inplace"], cwd=folder, check=True)
            (folder / "built").touch()
    return folder / "src"


def run(commit, program, *arguments, cwd):
    environment = os.environ | {"PYTHONPATH": str(source_folder(commit))}
    check = "import anytok, os; assert anytok.__file__.startswith(os.environ['PYTHONPATH'])\n"
    subprocess.run([sys.executable, "-c", check + program, *arguments], cwd=cwd, env=environment, check=True)
