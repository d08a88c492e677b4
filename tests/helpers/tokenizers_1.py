"""Run in an environment of its own: rewrites files as version 2.0, and gives what tokenizers 1.0 makes of them."""

import json
import sys

from tokenizers import Tokenizer


def answer(content, texts):
    try:
        content = Tokenizer.from_str(content).to_str()
        tokenizer = Tokenizer.from_str(content).compile()
        rows = [tokenizer.encode(text).ids for text in texts]
    except Exception:
        return None
    return content, rows, [tokenizer.decode(ids, skip_special_tokens=False) for ids in rows]


if __name__ == "__main__":
    json.dump([answer(*case) for case in json.load(sys.stdin)], sys.stdout)
