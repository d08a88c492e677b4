"""Times `chat` beside transformers, and `anytok.tiktoken` beside tiktoken.

python benchmarks/chat.py TEXTS.jsonl --chat FOLDER... --ranks FILE...

Each line of TEXTS has a "text". A turn is one message of the user's and one of the assistant's.
"""

import argparse
import json
import time
from itertools import islice

import anytok

CONVERSATIONS = 40


def race(label, ours, theirs, inputs):
    """Prints the best of several alternating passes over `inputs`, once both sides agree on each."""
    assert all(ours(each) == theirs(each) for each in inputs), f"{label}: the results differ"
    best = [float("inf")] * 2
    for _ in range(5):
        for side, run in enumerate((ours, theirs)):
            start = time.process_time()
            for each in inputs:
                run(each)
            best[side] = min(best[side], (time.process_time() - start) / len(inputs) * 1e6)
    print(f"{label:56} {best[0]:10.1f} us {best[1]:10.1f} us {best[1] / best[0]:6.1f}x")


def race_chat(folder, words, turns):
    from transformers import TokenizersBackend

    ours, theirs = anytok.load(folder), TokenizersBackend.from_pretrained(folder)
    for asked, answered in ((10, 20), (30, 120)):
        supply = iter(words)
        sizes = [("user", asked), ("assistant", answered)] * turns
        conversations = [
            [{"role": role, "content": " ".join(islice(supply, size))} for role, size in sizes]
            for _ in range(CONVERSATIONS)
        ]
        race(
            f"chat, {folder.rstrip('/').rpartition('/')[2]}, {turns} turns of {asked} + {answered} words",
            lambda messages: ours.chat(messages).ids,
            lambda messages: theirs.apply_chat_template(messages)["input_ids"],
            conversations,
        )


def race_tiktoken(path, texts):
    import tiktoken

    ours = anytok.load(path).to_tiktoken(path.rpartition("/")[2])
    theirs = tiktoken.Encoding(
        "reference", pat_str=ours._pat_str, mergeable_ranks=ours._mergeable_ranks, special_tokens=ours._special_tokens
    )
    lines = [line for text in texts for line in text.splitlines() if line][:10_000]
    race(f"{ours.name}: encode, a line", ours.encode, theirs.encode, lines)
    race(f"{ours.name}: encode, a document", ours.encode, theirs.encode, texts)
    race(f"{ours.name}: encode_batch", ours.encode_batch, theirs.encode_batch, [texts])
    race(f"{ours.name}: decode, a document", ours.decode, theirs.decode, ours.encode_batch(texts))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("texts")
    parser.add_argument("--chat", nargs="+", default=[], metavar="FOLDER", help="models with a chat template")
    parser.add_argument("--ranks", nargs="+", default=[], metavar="FILE", help="tiktoken's rank files")
    parser.add_argument("--turns", type=int, default=20)
    arguments = parser.parse_args()
    texts, size = [], 0
    with open(arguments.texts, encoding="utf-8") as lines:
        for line in lines:
            texts.append(json.loads(line)["text"])
            if (size := size + len(texts[-1])) > 1_000_000:
                break
    print(f"{'processor time for one call':56} {'anytok':>13} {'reference':>13}")
    for folder in arguments.chat:
        race_chat(folder, " ".join(texts).split(), arguments.turns)
    for path in arguments.ranks:
        race_tiktoken(path, texts)


if __name__ == "__main__":
    main()
