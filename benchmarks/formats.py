"""Times each format against the same vocabulary as tokenizer.json, and against the format's own library.

    python benchmarks/formats.py english.jsonl tokenizer.model=llama-2/tokenizer.json cl100k_base.tiktoken

The corpus has one JSON object with a "text" on each line. Name a tokenizer.json after "=" to compare with it.
Every pass runs on one thread with a freshly loaded tokenizer, so no cache is warm. Above 1, the format is ahead.
"""

import argparse
import json
import time
from base64 import b64decode
from itertools import islice
from pathlib import Path

import anytok
from anytok.formats.ranks import rank_file, tekken
from anytok.formats.sentencepiece import model as sentencepiece


def anytok_encoder(path):
    tokenizer = anytok.load(path)
    return lambda text: tokenizer.encode(text, add_special_tokens=False, parse_special=False)


def reference_encoder(path):
    """The encoder of the format's own library, if that is a Python package."""
    with open(path, "rb") as file:
        start = file.read(1 << 16)
    if sentencepiece.matches(start):
        from sentencepiece import SentencePieceProcessor

        return SentencePieceProcessor(model_file=path).encode
    if tekken.matches(start):
        from mistral_common.tokens.tokenizers.tekken import Tekkenizer

        tokenizer = Tekkenizer.from_file(path)
        return lambda text: tokenizer.encode(text, bos=False, eos=False)
    if rank_file.matches(start):
        import tiktoken

        data = Path(path).read_bytes()
        ranks = {b64decode(token): int(rank) for token, rank in map(bytes.split, data.splitlines())}
        pattern = rank_file.read(data).pre_tokenizers[0].pattern.source
        return tiktoken.Encoding(path, pat_str=pattern, mergeable_ranks=ranks, special_tokens={}).encode_ordinary
    return None


def seconds(encode, texts):
    start = time.process_time()
    for text in texts:
        encode(text)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("files", nargs="+", metavar="FILE[=TOKENIZER_JSON]")
    parser.add_argument("--documents", type=int, help="use only so many documents")
    parser.add_argument("--runs", type=int, default=3, help="the best of so many passes counts")
    options = parser.parse_args()
    with open(options.corpus, encoding="utf-8") as lines:
        texts = [json.loads(line)["text"] for line in islice(lines, options.documents)]
    megabytes = sum(len(text.encode()) for text in texts) / 1e6

    print(f"{'file':40}{'MB/s':>8}{'tokenizer.json':>16}{'own library':>13}")
    for argument in options.files:
        path, _, twin = argument.partition("=")
        reference = reference_encoder(path)
        if reference and any(map(list.__ne__, map(anytok_encoder(path), texts), map(reference, texts))):
            raise SystemExit(f"{path}: the ids differ from those of the format's own library")
        passes = [
            (
                seconds(anytok_encoder(path), texts),
                seconds(anytok_encoder(twin), texts) if twin else 0,
                seconds(reference, texts) if reference else 0,
            )
            for _ in range(options.runs)
        ]
        ours, *others = map(min, zip(*passes, strict=True))
        as_json, own = (f"{other / ours:.2f}x" if other else "-" for other in others)
        print(f"{path[-39:]:40}{megabytes / ours:8.0f}{as_json:>16}{own:>13}", flush=True)


if __name__ == "__main__":
    main()
