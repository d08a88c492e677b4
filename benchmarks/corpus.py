"""Times `anytok corpus` beside datatrove and gigatoken, each from the start of its process to its files.

    python benchmarks/corpus.py corpus.jsonl tokenizer.json --datatrove PYTHON --gigatoken PYTHON

Each PYTHON is an interpreter that has that peer (`datatrove tokenizers orjson regex`, or `gigatoken`). Every peer's ids
are compared with anytok's. They differ where a text spells a special token, which the peers take for that token.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import anytok
from anytok.corpus import read_manifest

# One task, whose tokenizer uses all cores, and no shuffling.
DATATROVE = """
import os, sys
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.tokens import DocumentTokenizer
corpus, tokenizer, output, eos = sys.argv[1:]
reader = JsonlReader(os.path.dirname(corpus), glob_pattern=os.path.basename(corpus), recursive=False)
writer = DocumentTokenizer(output, tokenizer_name_or_path=tokenizer, eos_token=eos, shuffle_documents=False)
LocalPipelineExecutor([reader, writer], logging_dir=output + "/logs").run()
"""
GIGATOKEN = """
import sys
import awkward, gigatoken, numpy
corpus, tokenizer, output, _ = sys.argv[1:]
rows = gigatoken.Tokenizer(tokenizer).encode_files(gigatoken.JsonlFileSource([corpus]))
numpy.save(output + "/ids.npy", awkward.flatten(rows).to_numpy())
"""
# A child's peak starts from its parent's, so a fresh, small process starts each program.
MEASURE = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(status)
"""


def measure(command, output):
    """Seconds on the clock, seconds of processor time and the peak of memory in bytes."""
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir()
    os.sync()
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", MEASURE, *command], capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(done.stderr)
    return seconds, *map(float, done.stdout.split())


def same_ids(shards, theirs, dropped):
    """Whether `theirs` is the ids of `shards`, with each document's EOS `dropped` or not."""
    dtype = read_manifest(shards).options.dtype
    at = 0
    for path in sorted(shards.glob("*.ds")):
        ours = np.fromfile(path, dtype)
        if dropped:
            ours = np.delete(ours, np.fromfile(f"{path}.index", np.int64) - 1)
        if not np.array_equal(ours, theirs[at : at + len(ours)]):
            return False
        at += len(ours)
    return at == len(theirs)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=os.path.abspath, help="a JSON Lines file with the field text")
    parser.add_argument("tokenizer", help="a tokenizer.json that puts no tokens around a text")
    parser.add_argument("--datatrove", metavar="PYTHON", help="time datatrove too, once")
    parser.add_argument("--gigatoken", metavar="PYTHON", help="time gigatoken too")
    parser.add_argument("--eos", help="the token that ends a document (default: the tokenizer's EOS)")
    parser.add_argument("--rounds", type=int, default=3, help="the best of these counts (default: %(default)s)")
    parser.add_argument("--scratch", help="where to write (default: the temporary folder)")
    args = parser.parse_args()
    tokenizer = anytok.load(args.tokenizer)
    eos = args.eos or tokenizer.id_to_token(tokenizer.roles.eos)

    with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
        scratch = Path(folder)

        def ours(name, copies):
            options = ["-t", args.tokenizer, "-o", scratch / name, "--format", "datatrove", "--suffix", eos]
            return [sys.executable, "-m", "anytok", "corpus", *[args.corpus] * copies, *options]

        commands = {"anytok": ours("anytok", 1)}
        for name, code in (("gigatoken", GIGATOKEN), ("datatrove", DATATROVE)):
            if python := getattr(args, name):
                commands[name] = [python, "-c", code, args.corpus, args.tokenizer, scratch / name, eos]
        results = {name: [] for name in commands}
        for round_ in range(args.rounds):
            for name, command in commands.items():
                if name != "datatrove" or round_ == 0:
                    results[name].append(measure(command, scratch / name))

        size = os.path.getsize(args.corpus)
        print(f"{size / 1e6:,.0f} MB on {os.cpu_count()} cores")
        print(f"{'':10} {'seconds':>8} {'MB/s':>6} {'CPU s':>7} {'peak MB':>8} {'time / anytok':>14}  same ids")
        for name, runs in results.items():
            seconds, processor, peak = min(runs)
            same = ""
            if name == "gigatoken":
                same = same_ids(scratch / "anytok", np.load(scratch / name / "ids.npy", mmap_mode="r"), True)
            elif name == "datatrove":
                theirs = np.memmap(next((scratch / name).glob("*.ds")), read_manifest(scratch / "anytok").options.dtype)
                same = same_ids(scratch / "anytok", theirs, False)
            ratio = seconds / min(results["anytok"])[0]
            figures = f"{seconds:8.2f} {size / seconds / 1e6:6.0f} {processor:7.1f} {peak / 1e6:8.0f} {ratio:14.2f}"
            print(f"{name:10} {figures}  {same}", flush=True)
        peak = measure(ours("anytok", 3), scratch / "anytok")[2]
        print(f"anytok's peak on three times the input: {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
