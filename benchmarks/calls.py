"""Times the fixed cost of each call, and how callers' own threads scale.

    python benchmarks/calls.py model/tokenizer.json texts.jsonl

Threads that encode short texts run at once only on a free-threaded Python.
"""

import argparse
import os
import time
import timeit
from concurrent.futures import ThreadPoolExecutor

from race_timing import documents, lines

import anytok

CALLS = ['tok.encode("a")', 'tok.encode_batch(["a"])', 'tok.encode_with_offsets("a").offsets', 'tok("a")']


def seconds_with(threads, tok, texts):
    """Each thread encodes all the texts."""

    def work(_):
        for text in texts:
            tok.encode(text)

    with ThreadPoolExecutor(threads) as pool:
        start = time.perf_counter()
        list(pool.map(work, range(threads)))
        return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tokenizer")
    parser.add_argument("corpus", help='JSON Lines with a "text"')
    args = parser.parse_args()
    tok = anytok.load(args.tokenizer)
    for call in CALLS:
        print(f"{call:40}{min(timeit.repeat(call, globals={'tok': tok}, number=10_000, repeat=20)) * 100:.2f} µs")
    for kind, texts in {"lines": lines(args.corpus, 200_000), "documents": documents(args.corpus, 4000)}.items():
        alone, *others = (min(seconds_with(threads, tok, texts) for _ in range(5)) / threads for threads in (1, 2, 8))
        gains = f"2 threads do {alone / others[0]:.2f} times the work of one, and 8 do {alone / others[1]:.2f} times"
        print(f"{kind}, {os.cpu_count()} cores: {gains}")


if __name__ == "__main__":
    main()
