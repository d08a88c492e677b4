"""Shows whether time and memory grow in line with the text, on long runs of one character.

    python benchmarks/scaling.py TOKENIZER...

For each run it prints how many times the processor time, and then the peak memory, of `encode` grow when the text
grows ten times. 10 is linear and 100 quadratic. Each size is measured in a forked process, on one core. For Linux.
"""

import argparse
import multiprocessing
import os
import re
import time
from pathlib import Path

import anytok

RUNS = {
    "letter": "a",
    "capital": "A",
    "space": " ",
    "newline": "\n",
    "digit": "7",
    "mark": "\u0301",
    "CJK": "世",
    "emoji": "😀",
}
# Less memory than this is lost in the allocator's own steps.
LEAST_BYTES = 1 << 20


def memory(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def report(tok, char, length, results):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    tok.encode(char * 5000)
    text = char * length
    before, start = memory("VmRSS"), time.process_time()
    tok.encode(text)
    results.put((time.process_time() - start, max(memory("VmHWM") - before, LEAST_BYTES)))


def measure(tok, char, length):
    """Seconds, and bytes."""
    fork = multiprocessing.get_context("fork")
    results = fork.SimpleQueue()
    child = fork.Process(target=report, args=(tok, char, length, results))
    child.start()
    child.join()
    if child.exitcode:
        raise SystemExit(child.exitcode)
    return results.get()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tokenizers", nargs="+", metavar="TOKENIZER")
    parser.add_argument("--length", type=int, default=100_000, help="characters in the shorter text")
    args = parser.parse_args()
    print(*(f"{name:>11}" for name in RUNS), " at most, a character of the longer text")
    for name in args.tokenizers:
        tok = anytok.load(name)
        pairs = [[measure(tok, char, scale * args.length) for scale in (1, 10)] for char in RUNS.values()]
        cells = [f"{long[0] / short[0]:5.1f} /{long[1] / short[1]:4.1f}" for short, long in pairs]
        seconds, size = (max(long[field] for _, long in pairs) / (10 * args.length) for field in (0, 1))
        print(*cells, f"{seconds * 1e9:5.0f} ns {size:4.0f} B  {name}", flush=True)


if __name__ == "__main__":
    main()
