"""Times anytok beside ten other tokenizers, on files that you name. It gives the figures of docs/performance.md.

    uv run python benchmarks/race.py qwen2.5/tokenizer.json bert/tokenizer.json --corpora english.jsonl code.jsonl

A corpus has a JSON object with a "text" on each line. The first run installs the peers under build/peers. Every timing
is a new process that has not seen the text. A ratio is the fastest peer's time over anytok's, so above 1 anytok leads.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

from race_timing import CANNOT_LOAD, JOBS, LACKS_CALL

HERE = Path(__file__).resolve().parent
# Each package and its module, in two environments, since two are releases of one package. Quick peers come first.
PEERS = [
    {
        "gigatoken==0.10.0": "gigatoken",
        "fastokens==0.3.5": "fastokens",
        "snaptokens==0.2.6": "snaptokens",
        "splintr-rs==0.22.0": "splintr",
        "tokenizers==1.0.1": "tokenizers",
        "tokie==0.1.4": "tokie",
        "tuetoken==0.1.3": "tuetoken",
        "quicktok-v1==0.4.0": "quicktok",
        "nanotoken==0.1.0": "nanotoken",
    },
    {"tokenizers==0.23.3": "tokenizers"},
]
# "load" is an import, a load and one encode, with anytok's tables cached. For "first-load" they are not.
USUAL_JOBS = ["bulk", "first", "few", "short", "offsets", "decode", "stream", "load", "first-load"]
# A peer that takes this many times as long as the fastest is stopped, and is not timed again in that cell.
HOPELESS = 1.5


def install_peers():
    """The Python and the module of each peer."""
    peers = {}
    for number, packages in enumerate(PEERS):
        folder = HERE.parent / "build" / "peers" / str(number)
        subprocess.run(["uv", "venv", "--quiet", "--allow-existing", "--python", sys.executable, folder], check=True)
        install = ["uv", "pip", "install", "--quiet", "--no-config", "--compile-bytecode", "--python", folder]
        subprocess.run([*install, "numpy", *packages], check=True)
        peers |= {package: (folder / "bin" / "python", module) for package, module in packages.items()}
    return peers


class Race:
    def __init__(self, peers, runs):
        self.entrants, self.runs = {"anytok": (sys.executable, "anytok"), **peers}, runs
        self.unable = set()  # pairs of a peer, and a job or a file that it can't do

    def time_once(self, name, job, path, corpus, most_seconds=0):
        """The seconds and the bytes, or None if a peer can't do the job in time."""
        if self.unable & {(name, job), (name, path)}:
            return None
        python, module = self.entrants[name]
        with TemporaryDirectory() as empty:
            done = subprocess.run(
                [python, HERE / "race_timing.py", module, job, path, corpus, str(most_seconds)],
                env=os.environ | ({"ANYTOK_CACHE": empty} if job == "first-load" else {}),
                capture_output=True,
                text=True,
                check=False,
            )
        if not done.returncode:
            return tuple(map(float, done.stdout.split()[-2:]))
        if name == "anytok":
            sys.exit(done.stderr)
        if done.returncode in (CANNOT_LOAD, LACKS_CALL):
            self.unable.add((name, path if done.returncode == CANNOT_LOAD else job))
        return None

    def time_cell(self, *cell):
        """The bytes of text, anytok's least time, and the fastest peer's with its name."""
        ours, peers = [], {}
        for turn in range(self.runs):
            ours.append(self.time_once("anytok", *cell))
            for name in list(peers) if turn else list(self.entrants)[1:]:
                limit = HOPELESS * min(peers.values(), default=0)
                if peers.get(name, 0) <= limit and (timed := self.time_once(name, *cell, limit)):
                    peers[name] = min(timed[0], peers.get(name, timed[0]))
        return ours[0][1], min(ours)[0], *min((seconds, name) for name, seconds in peers.items())


def figure(size, seconds):
    return f"{size / seconds / 1e6:.0f} MB/s" if size else f"{seconds * 1e3:.0f} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path, metavar="TOKENIZER_JSON")
    parser.add_argument("--corpora", nargs="+", type=Path, required=True)
    parser.add_argument("--jobs", nargs="+", choices=list(dict.fromkeys([*USUAL_JOBS, *JOBS])), default=USUAL_JOBS)
    parser.add_argument("--runs", type=int, default=3, help="the best of this many counts")
    args = parser.parse_args()
    # Users' imports come from cached bytecode, and their loads from cached tables.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    race = Race(install_peers(), args.runs)
    for path in args.files:
        race.time_once("anytok", "load", path, "")
    summary = []
    for job in args.jobs:
        ratios = []
        for path in args.files:
            for corpus in args.corpora if job in JOBS else [Path()]:
                size, ours, theirs, peer = race.time_cell(job, path, corpus)
                ratios.append(theirs / ours)
                speeds = f"anytok {figure(size, ours)}, {peer} {figure(size, theirs)}"
                print(f"{job:11}{path.parent.name:12}{corpus.stem:13}x{ratios[-1]:<6.2f}{speeds}", flush=True)
        summary.append(f"{job:11}geometric mean x{geometric_mean(ratios):.2f}, worst x{min(ratios):.2f}")
    print("", *summary, sep="\n")


if __name__ == "__main__":
    main()
