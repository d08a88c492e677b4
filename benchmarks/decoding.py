"""Time decoding and streaming beside the installed release of tokenizers.

    python benchmarks/decoding.py path/to/tokenizer.json documents.jsonl

Each line of the documents is a JSON object with a "text". Each figure is one first pass over them.
"""

import argparse
import json
import time
from functools import partial
from itertools import islice

import tokenizers
from tokenizers.decoders import DecodeStream

import anytok


def rate(call, rows):
    """Millions of tokens a second."""
    start = time.perf_counter()
    for row in rows:
        call(row)
    return sum(map(len, rows)) / (time.perf_counter() - start) / 1e6


def streamer(new_stream):
    return lambda ids: "".join(filter(None, map(new_stream(), ids)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tokenizer", help="a tokenizer.json")
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--documents", type=int, default=300, help="how many to take from each file")
    args = parser.parse_args()
    for corpus in args.corpora:
        ours, theirs = anytok.load(args.tokenizer), tokenizers.Tokenizer.from_file(args.tokenizer)
        with open(corpus, encoding="utf-8-sig") as lines:
            texts = [json.loads(line)["text"] for line in islice(filter(str.strip, lines), args.documents)]
        rows = [ours.encode(text, add_special_tokens=False) for text in texts]
        jobs = {
            "decode": (ours.decode, partial(theirs.decode, skip_special_tokens=False)),
            "stream": (
                streamer(lambda ours=ours: ours.decoder().next),
                streamer(lambda theirs=theirs: partial(DecodeStream(skip_special_tokens=False).step, theirs)),
            ),
        }
        for job, calls in jobs.items():
            mine, peer = (rate(call, rows) for call in calls)
            print(f"{job} {corpus}: x{mine / peer:.1f} ({mine:.1f} against {peer:.1f} million tokens a second)")
        if any(jobs["decode"][0](row) != jobs["decode"][1](row) for row in rows):
            raise SystemExit(f"{corpus}: the texts differ")


if __name__ == "__main__":
    main()
