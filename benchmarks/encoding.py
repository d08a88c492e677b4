"""Times encoding beside other tokenizer libraries, on your own tokenizers and texts.

    python benchmarks/encoding.py gpt2/tokenizer.json --corpus news.jsonl --peer-python peers/bin/python

A corpus has one JSON object with a "text" on each line. The peers are whichever of tokenizers, gigatoken, fastokens,
tokie and nanotoken each --peer-python has. Every timing is a fresh process that has not seen the text, the libraries
take turns, and the best of --runs counts. A ratio above 1 means that anytok is ahead of the fastest peer.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

BARE = {"add_special_tokens": False}


def calls_of(library, path):
    """Each library's quickest public way to do each job."""
    module = __import__(library)
    if library == "anytok":
        tok = module.load(path)
        spans = partial(tok.encode_with_offsets, **BARE)
        return partial(tok.encode_batch, **BARE), lambda text: tok.encode(text, **BARE), lambda t: spans(t).offsets
    if library == "tokenizers":
        tok = module.Tokenizer.from_file(path)
        tok = tok.compile() if hasattr(tok, "compile") else tok
        batch = partial(getattr(tok, "encode_batch_fast", tok.encode_batch), **BARE)
        return batch, lambda text: tok.encode(text, **BARE).ids, lambda text: tok.encode(text, **BARE).offsets
    if library == "tokie":
        tok = module.Tokenizer.from_json(path)
        spans = partial(tok.encode_with_offsets, **BARE)
        return partial(tok.encode_batch_flat, **BARE), lambda t: tok.encode(t, **BARE).ids, lambda t: spans(t).offsets
    if library == "fastokens":
        tok = module.Tokenizer.from_file(path)
        return tok.encode_batch_flat, lambda text: tok.encode(text).ids, None
    tok = module.Tokenizer(path)
    options = BARE if library == "nanotoken" else {}
    return partial(tok.encode_batch, **options), lambda text: tok.encode(text, **options).tolist(), None


def lines_of(documents, count):
    lines = [line for document in documents for line in document.splitlines() if line.strip()]
    return (lines * (count // len(lines) + 1))[:count]


def repeated_to(text, length):
    return (text * (length // len(text) + 1))[:length]


def dense_with_special_tokens(documents, path):
    with open(path, encoding="utf-8") as file:
        tokens = [token["content"] for token in json.load(file)["added_tokens"]]
    return [
        "".join(word + tokens[(row + at) % len(tokens)] for at, word in enumerate(document.split()))
        for row, document in enumerate(documents[:2000])
    ]


BATCH, ONE, OFFSETS = range(3)
# Each job: which call it times, and the arguments of those calls.
JOBS = {
    "bulk": (BATCH, lambda documents, _: [documents]),
    "short": (ONE, lambda documents, _: lines_of(documents, 40_000)),
    "offsets": (OFFSETS, lambda documents, _: documents[:400]),
    "one-string": (BATCH, lambda documents, _: [[repeated_to("\n".join(documents), 100_000_000)]]),
    "eights": (BATCH, lambda documents, _: list(map(list, zip(*[iter(lines_of(documents, 80_000))] * 8, strict=True)))),
    "million": (BATCH, lambda documents, _: [lines_of(documents, 1_000_000)]),
    "no-spaces": (BATCH, lambda documents, _: [["".join(filter(str.isalpha, text)) for text in documents[:2000]]]),
    "special": (BATCH, lambda documents, path: [dense_with_special_tokens(documents, path)]),
}


def resident_mb():
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())])) / 1024


def measure(library, job, path, corpus):
    """Prints MB/s, and how many more MB are resident with the tokenizer, after the job."""
    with open(corpus, encoding="utf-8") as lines:
        documents = [json.loads(line)["text"] for line in lines]
    kind, make_arguments = JOBS[job]
    arguments = make_arguments(documents, path)
    size = sum(len(text.encode()) for argument in arguments for text in (argument if kind == BATCH else [argument]))
    before = resident_mb()
    calls = calls_of(library, path)
    calls[BATCH](["Threads and lazy imports start here. " * 50] * 50)
    call = calls[kind]
    start = time.perf_counter()
    for argument in arguments:
        call(argument)
    seconds = time.perf_counter() - start
    print(size / seconds / 1e6, (resident_mb() - before))


def installed(python, libraries):
    program = "import sys, importlib.metadata as m; print(m.version(sys.argv[1]))"
    for library in libraries:
        found = subprocess.run([python, "-c", program, library], check=False, capture_output=True, text=True)
        if found.returncode == 0:
            yield f"{library} {found.stdout.strip()}", (python, library)


def run_cell(entrants, cell, runs, timeout):
    """The best speed of each library that can do the job in time, with its memory."""
    results = {}
    for turn in range(runs):
        for name, (python, library) in entrants.items():
            if turn and name not in results:
                continue
            command = [python, __file__, "--measure", library, *cell]
            try:
                printed = subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True, timeout=timeout)
            except subprocess.SubprocessError:
                continue
            results[name] = max(results.get(name, ()), tuple(map(float, printed.split()[-2:])))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", metavar="TOKENIZER_JSON")
    parser.add_argument("--corpus", nargs="+", required=True)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=["bulk", "short", "offsets"])
    parser.add_argument("--peer-python", nargs="+", default=[sys.executable])
    parser.add_argument("--peers", nargs="+", default=["tokenizers", "gigatoken", "fastokens", "tokie", "nanotoken"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--timeout", type=float, default=60, help="seconds after which a peer is left out of a cell")
    args = parser.parse_args()
    entrants = {"anytok": (sys.executable, "anytok")}
    for python in args.peer_python:
        entrants.update(installed(python, args.peers))
    for job in args.jobs:
        for path in args.files:
            subprocess.run([sys.executable, "-m", "anytok", "encode", "-t", path, ""], check=True, capture_output=True)
            for corpus in args.corpus:
                results = run_cell(entrants, (job, path, corpus), args.runs, args.timeout)
                row = "; ".join(
                    f"{name} {speed:.0f} MB/s, {memory:.0f} MB" for name, (speed, memory) in results.items()
                )
                ours = results.pop("anytok")[0]
                ratio = f"x{ours / max(results.values())[0]:.2f}" if results else "alone"
                print(f"{job:11}{Path(path).parent.name:12}{Path(corpus).stem:13}{ratio:7}{row}", flush=True)


if __name__ == "__main__":
    measure(*sys.argv[2:]) if sys.argv[1:2] == ["--measure"] else main()
