"""Times `anytok.train` beside tokenizers' trainer, and gives each one's memory and compression.

    python benchmarks/training.py corpus.jsonl tokenizer.json --vocab-size 32000

Each learns from nine documents in ten, in a fresh process and in the tokenizer's pipeline, and then encodes the tenth.
With --passes the documents are streamed that many times, which makes a large corpus of a small one. For Linux.
"""

import argparse
import json
import multiprocessing
import re
import time
from pathlib import Path


def with_anytok(like, size):
    import anytok

    old = anytok.load(like)
    return lambda texts: anytok.train(texts, size, old), lambda new, text: new.count(text, add_special_tokens=False)


def with_tokenizers(like, size):
    from tokenizers import Tokenizer, pre_tokenizers

    tokenizer = Tokenizer.from_file(like)
    trainer = tokenizer.model.get_trainer()
    trainer.vocab_size, trainer.show_progress = size, False
    trainer.special_tokens = [token for token in tokenizer.get_added_tokens_decoder().values() if token.special]
    if "ByteLevel" in repr(tokenizer.pre_tokenizer):
        trainer.initial_alphabet = pre_tokenizers.ByteLevel.alphabet()
    return (
        lambda texts: tokenizer.train_from_iterator(texts, trainer),
        lambda _, text: len(tokenizer.encode(text, add_special_tokens=False)),
    )


LIBRARIES = {"anytok": with_anytok, "tokenizers": with_tokenizers}


def peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) >> 10


def report(library, args):
    with open(args.corpus, encoding="utf-8") as lines:
        documents = [json.loads(line)["text"] for line in lines]
    held_out = documents[::10]
    del documents[::10]
    megabytes = args.passes * sum(len(text.encode()) for text in documents) / 1e6
    train, count = LIBRARIES[library](args.like, args.vocab_size)
    Path("/proc/self/clear_refs").write_text("5")
    memory, start, work = peak_megabytes(), time.perf_counter(), time.process_time()
    new = train(text for _ in range(args.passes) for text in documents)
    seconds, work, memory = time.perf_counter() - start, time.process_time() - work, peak_megabytes() - memory
    tokens = sum(count(new, text) for text in held_out)
    print(f"{library:10} {megabytes:.0f} MB in {seconds:.2f} s ({work:.2f} s of CPU)", end=", ")
    print(f"{memory} MB more memory, {tokens:,} tokens held out")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", help="JSON Lines with a field named text")
    parser.add_argument("like", metavar="tokenizer.json")
    parser.add_argument("--vocab-size", type=int, default=32_000)
    parser.add_argument("--passes", type=int, default=1)
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES, default=list(LIBRARIES))
    args = parser.parse_args()
    for library in args.libraries:
        child = multiprocessing.get_context("spawn").Process(target=report, args=(library, args))
        child.start()
        child.join()
        if child.exitcode:
            raise SystemExit(child.exitcode)


if __name__ == "__main__":
    main()
