"""Times `chat` and `reply_stream` beside transformers, and `anytok.tiktoken` beside tiktoken.

python benchmarks/chat.py TEXTS.jsonl --chat FOLDER... --ranks FILE...

Each line of TEXTS has a "text". A turn is one message of the user's and one of the assistant's.

transformers has a mask only where a template has {% generation %} tags. So by default it gets the model's template
with one such block that marks next to nothing, which is the least that its labels can cost. With --tagged it gets that
template, anytok gets the same without the tags, and the labels must agree but for the blanks after a turn.
"""

import argparse
import json
import re
import time
from itertools import cycle, islice
from pathlib import Path

from replies import TOOLS, race_replies

import anytok

CONVERSATIONS = 20
GENERATION_TAG = re.compile(r"(?<={%)(-?)\s*(?:end)?generation\s*(?=-?%})")


def race(label, ours, theirs, inputs, agree=None):
    """Prints the best of several alternating passes over `inputs`, once both sides agree on each, and returns ours."""
    assert all(map(agree or (lambda each: ours(each) == theirs(each)), inputs)), f"{label}: the results differ"
    best = [float("inf")] * 2
    for _ in range(5):
        for side, run in enumerate((ours, theirs)):
            start = time.process_time()
            for each in inputs:
                run(each)
            best[side] = min(best[side], (time.process_time() - start) / len(inputs) * 1e6)
    print(f"{label:56} {best[0]:10.1f} us {best[1]:10.1f} us {best[1] / best[0]:6.1f}x")
    return best[0]


def conversations(words, turns, with_tools):
    """Each kind's name, its conversations and their tools."""
    supply = cycle(words)

    def say(role, size, **fields):
        return {"role": role, "content": " ".join(islice(supply, size)), **fields}

    def step():
        arguments = {"path": next(supply), "text": say("", 20)["content"], "mode": 420}
        call = {"id": "call00001", "type": "function", "function": {"name": "write", "arguments": arguments}}
        return say("assistant", 0, tool_calls=[call]), say("tool", 200, tool_call_id="call00001")

    for asked, answered in (10, 20), (30, 120):
        sizes = [("user", asked), ("assistant", answered)] * turns
        made = [[say(*size) for size in sizes] for _ in range(CONVERSATIONS)]
        yield f"{turns} turns of {asked} + {answered} words", made, None
    for calls in (10, 200) if with_tools else ():
        steps = [each for _ in range(calls) for each in step()]
        yield f"a trace of {calls} calls", [[say("user", 30), *steps, say("assistant", 120)]], TOOLS


def race_chat(folder, words, turns, tagged):
    from transformers import TokenizersBackend

    ours, theirs = anytok.load(folder), TokenizersBackend.from_pretrained(folder)
    source = GENERATION_TAG.sub(r"\1 set untagged = true ", tagged) if tagged else theirs.chat_template
    marking = tagged or source + "{% generation %} {% endgeneration %}"

    def race_on(label, inputs, tools):
        def our_chat(messages):
            return ours.chat(messages, tools, template=source)

        def their_ids(messages):
            return theirs.apply_chat_template(messages, tools, chat_template=source)["input_ids"]

        def their_labels(messages):
            made = theirs.apply_chat_template(messages, tools, chat_template=marking, return_assistant_tokens_mask=True)
            pairs = zip(made["input_ids"], made["assistant_masks"], strict=True)
            return [id_ if learnt else -100 for id_, learnt in pairs]

        def words_of(labels):
            return ours.decode([id_ for id_ in labels if id_ != -100]).replace("\n", "")

        def agree(messages):
            return not tagged or words_of(our_chat(messages).labels) == words_of(their_labels(messages))

        ids = race(f"ids, {label}", lambda messages: our_chat(messages).ids, their_ids, inputs)
        labels = race(f"labels, {label}", lambda messages: our_chat(messages).labels, their_labels, inputs, agree)
        print(f"{'    labels cost this many times the ids':56} {labels / ids:10.2f}")

    for label, inputs, tools in conversations(words, turns, with_tools="tools" in source):
        race_on(f"{Path(folder).name}, {label}", inputs, tools)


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
    parser.add_argument("--tagged", type=Path, metavar="FILE", help="a template with {%% generation %%} tags for them")
    parser.add_argument("--turns", type=int, default=20)
    arguments = parser.parse_args()
    texts, size = [], 0
    with open(arguments.texts, encoding="utf-8") as lines:
        for line in lines:
            texts.append(json.loads(line)["text"])
            if (size := size + len(texts[-1])) > 1_000_000:
                break
    words = " ".join(texts).split()
    print(f"{'processor time for one call':56} {'anytok':>13} {'reference':>13}")
    for folder in arguments.chat:
        race_chat(folder, words, arguments.turns, arguments.tagged and arguments.tagged.read_text(encoding="utf-8"))
        race_replies(folder, words)
    for path in arguments.ranks:
        race_tiktoken(path, texts)


if __name__ == "__main__":
    main()
