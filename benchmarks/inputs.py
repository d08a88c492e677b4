"""Times padded batches beside transformers', then budgets and the streaming encoder beside plain encoding.

    python benchmarks/inputs.py TEXT TOKENIZER...

TEXT is a UTF-8 file of prose, or JSON Lines with a "text" field. A TOKENIZER is a folder or a Hub repository.
"""

import argparse
import json
import re
import time
from collections import deque
from functools import partial
from itertools import islice
from pathlib import Path

from transformers import AutoTokenizer

import anytok

BATCH_SIZE = 32
BATCHES = 100
LARGE_CHARS = 100_000_000


def best_seconds(jobs, rounds):
    """The best time of each job. They take turns, so that a busy machine slows them alike."""
    best = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for index, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def call_each(tokenizer, batches, options):
    deque((tokenizer(batch, **options) for batch in batches), maxlen=0)


def time_batches(tok, stock, text):
    sentences = (" ".join(found[0].split()) for found in re.finditer(r"[^.!?]{20,400}[.!?]", text))
    batches = [batch for _ in range(BATCHES) if (batch := list(islice(sentences, BATCH_SIZE)))]
    documents = [[text[start : start + 20_000] for start in range(0, min(len(text), 640_000), 20_000)]]
    callers = [stock, tok, tok.to_transformers()]
    for label, inputs, tensors in (
        ("32 sentences, arrays", batches, "np"),
        ("32 sentences, lists", batches, None),
        ("32 long documents, arrays", documents, "np"),
    ):
        options = {"padding": True, "truncation": True, "max_length": 512, "return_tensors": tensors}
        for batch in inputs:
            expected, *others = (list(map(list, caller(batch, **options)["input_ids"])) for caller in callers)
            if any(ids != expected for ids in others):
                raise SystemExit(f"transformers gives other ids for {batch!r:.200}")
        theirs, ours, drop_in = best_seconds([partial(call_each, caller, inputs, options) for caller in callers], 5)
        print(
            f"  {label:26} transformers {theirs / len(inputs) * 1e6:7.0f} us"
            f"   anytok {ours / len(inputs) * 1e6:6.0f} us, {theirs / ours:5.1f}x"
            f"   drop-in {drop_in / len(inputs) * 1e6:6.0f} us, {theirs / drop_in:5.1f}x"
        )


def stream(tok, text, size):
    encoder = tok.encoder(keep_ids=False)
    for start in range(0, len(text), size):
        encoder.feed(text[start : start + size])
    encoder.flush()


def time_budgets(tok, text):
    small, large = text[:10_000], (text * (LARGE_CHARS // len(text) + 1))[:LARGE_CHARS]
    for label, sample, rounds in ("10 kB", small, 50), ("100 MB", large, 1):
        jobs = {
            "count": partial(tok.count, sample),
            "truncate to 512": partial(tok.truncate, sample, 512),
            "truncate to 512, tail": partial(tok.truncate, sample, 512, keep="tail"),
            "chunk by 512": partial(tok.chunk, sample, 512),
            "chunk by 512, overlap 64": partial(tok.chunk, sample, 512, 64),
            "stream by 64 characters": partial(stream, tok, sample, 64),
            "stream by 64 kB": partial(stream, tok, sample, 1 << 16),
        }
        times = best_seconds(list(jobs.values()), rounds)
        for job, seconds in zip(jobs, times, strict=True):
            print(f"  {label:6} {job:25} {seconds * 1e3:10.3f} ms, {seconds / times[0]:8.4f} of count's time")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text", type=Path)
    parser.add_argument("tokenizers", nargs="+")
    parser.add_argument("--only", choices=["batches", "budgets"])
    args = parser.parse_args()
    text = args.text.read_text(encoding="utf-8-sig")
    if args.text.suffix == ".jsonl":
        text = "\n\n".join(json.loads(line)["text"] for line in text.split("\n") if line)
    for name in args.tokenizers:
        print(name)
        tok = anytok.load(name)
        if args.only != "budgets":
            stock = AutoTokenizer.from_pretrained(name)
            stock.pad_token = stock.pad_token or stock.eos_token
            time_batches(tok.with_roles(pad=stock.pad_token), stock, text)
        if args.only != "batches":
            time_budgets(tok, text)


if __name__ == "__main__":
    main()
