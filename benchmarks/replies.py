"""Times `reply_stream` beside transformers' streaming response parser, one id at a time.

python benchmarks/replies.py TEXTS.jsonl FOLDER

Each line of TEXTS has a "text". FOLDER holds a Qwen3 model, for which transformers has a response template.
Making a stream is not timed.
"""

import argparse
import json
import time
from itertools import islice

import anytok

PROPERTIES = {"path": {"type": "string"}, "text": {"type": "string"}, "mode": {"type": "integer"}}
TOOLS = [
    {"type": "function", "function": {"name": "write", "parameters": {"type": "object", "properties": PROPERTIES}}}
]


def call(text):
    return {
        "type": "function",
        "function": {"name": "write", "arguments": {"path": "a.txt", "text": text, "mode": 420}},
    }


def replies(words):
    supply = iter(words)

    def text(count):
        return "\n".join(" ".join(islice(supply, 12)) for _ in range(count // 12))

    yield "an agent's turn", {"reasoning_content": text(300), "content": text(60), "tool_calls": [call(text(60))]}
    yield "240 words", {"content": text(240)}
    yield "24,000 words", {"reasoning_content": text(12_000), "content": text(12_000)}
    yield "a call of 2,400 words", {"content": "", "tool_calls": [call(text(2400))]}
    yield "20 calls of 12 words", {"content": "", "tool_calls": [call(text(12)) for _ in range(20)]}


def race_replies(folder, words):
    from transformers import TokenizersBackend
    from transformers.cli.serving.utils import _RESPONSE_TEMPLATE_FALLBACKS

    declared = next(template for names, template in _RESPONSE_TEMPLATE_FALLBACKS.items() if "qwen3" in names)
    ours = anytok.load(folder)
    if not all(
        tag in ours.spec.chat_templates.get("default", "") for tag in ("<think>", '"arguments": ', "<tool_call>")
    ):
        print(f"reply id: {folder} is left out, since its replies are not in Qwen3's format")
        return
    theirs = TokenizersBackend.from_pretrained(folder)
    question = {"role": "user", "content": "Write it down."}
    prompt = ours.chat([question], TOOLS, add_generation_prompt=True).ids

    def run_ours(template, ids):
        stream = ours.reply_stream(prompt, TOOLS, template)
        start = time.process_time()
        for id_ in ids:
            stream.next(id_)
        stream.flush()
        return time.process_time() - start, stream.message

    def run_theirs(ids):
        parser = theirs.get_response_parser(declared, prefix=prompt, tools=TOOLS, token_ids=True)
        start = time.process_time()
        for id_ in ids:
            parser.feed([id_])
        message, _ = parser.finalize()
        return time.process_time() - start, {"content": "", **message}

    for label, message in replies(words):
        labels = ours.chat([question, {"role": "assistant", **message}], TOOLS).labels
        ids = [id_ for id_ in labels if id_ != -100]
        passes = [[run_ours("default", ids), run_ours(declared, ids), run_theirs(ids)] for _ in range(5)]
        assert passes[0][0][1] == passes[0][1][1] == passes[0][2][1], f"{label}: the results differ"
        *best, reference = (min(seconds for seconds, _ in side) / len(ids) * 1e6 for side in zip(*passes, strict=True))
        for by, each in zip(("chat template", "response_template"), best, strict=True):
            print(f"{f'reply id, {label}, by {by}':56} {each:10.2f} us {reference:10.2f} us {reference / each:6.1f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("texts")
    parser.add_argument("folder")
    arguments = parser.parse_args()
    with open(arguments.texts, encoding="utf-8") as lines:
        words = list(islice((word for line in lines for word in json.loads(line)["text"].split()), 30_000))
    print(f"{'processor time':56} {'anytok':>13} {'transformers':>13}")
    race_replies(arguments.folder, words)


if __name__ == "__main__":
    main()
