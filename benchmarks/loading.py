"""Times loading beside tokenizers: import, load and one encode, in a fresh process each time.

    python benchmarks/loading.py TOKENIZER_JSON... [--peer-python PYTHON]

A first load starts with an empty table cache, and a later load with a full one. The peer is whichever release of
tokenizers PYTHON has.
"""

import argparse
import os
import subprocess
import sys
from tempfile import TemporaryDirectory

TIMED = "import sys, time; start = time.perf_counter(); {}; print(time.perf_counter() - start)"
OURS = "import anytok; anytok.load(sys.argv[1]).encode('Hello, world!')"
PEER = (
    "import tokenizers; t = tokenizers.Tokenizer.from_file(sys.argv[1]); "
    "(t.compile() if hasattr(t, 'compile') else t).encode('Hello, world!').ids"
)


def seconds(python, code, path, cache=""):
    command = [python, "-c", TIMED.format(code), path]
    return float(subprocess.check_output(command, env={**os.environ, "ANYTOK_CACHE": cache}))


def one_round(path, peer_python):
    with TemporaryDirectory() as cache:
        first, later = (seconds(sys.executable, OURS, path, cache) for _ in range(2))
    return first, later, seconds(peer_python, PEER, path)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", metavar="TOKENIZER_JSON")
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    print(f"{'first ms':>9} {'later ms':>9} {'peer ms':>9} {'first/peer':>11} {'peer/later':>11}  file")
    for path in args.files:
        rounds = [one_round(path, args.peer_python) for _ in range(args.runs)]
        first, later, peer = (1000 * min(column) for column in zip(*rounds, strict=True))
        print(f"{first:9.1f} {later:9.1f} {peer:9.1f} {first / peer:11.2f} {peer / later:11.1f}  {path}", flush=True)


if __name__ == "__main__":
    main()
