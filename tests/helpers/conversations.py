"""Conversations, templates and references for the chat tests."""

import json
import re
from functools import cache
from itertools import groupby

import zoo

import anytok

CHAT_MODELS = ["smollm2", "llama-3", "qwen2.5", "qwen3", "gemma-3", "deepseek-v3"]
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "description": 'It says "é" <b>', "parameters": CITY}}]
PROMPT = "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"


def message(role, content, **fields):
    return {"role": role, "content": content, **fields}


def turns(*texts):
    return [message(("user", "assistant")[at % 2], text) for at, text in enumerate(texts)]


def with_call(arguments, content="", result="4 °C"):
    call = {"id": "a1b2c3d4e", "type": "function", "function": {"name": "weather", "arguments": arguments}}
    asked = [message("user", "Is it cold?"), message("assistant", content, tool_calls=[call])]
    return [*asked, message("tool", result), message("assistant", "Yes.")]


def chatml(body, before=""):
    """A template that writes `body` for each message `m`."""
    return before + "{% for m in messages %}<|im_start|>{{ m.role }}\n" + body + "<|im_end|>\n{% endfor %}" + PROMPT


@cache
def load(name):
    return anytok.load(zoo.folder(name))


@cache
def reference(name):
    """transformers, on the file as written."""
    from transformers import TokenizersBackend

    return TokenizersBackend.from_pretrained(zoo.folder(name))


def learnt(tok, chat):
    """The text of each run of the assistant mask."""
    runs = groupby(zip(chat.ids, chat.assistant_mask, strict=True), key=lambda pair: pair[1])
    return [tok.decode([id_ for id_, _ in run]) for marked, run in runs if marked]


def call(city="Cork", number=1, as_text=False):
    arguments = {"city": city, "days": 3}
    function = {"name": "weather", "arguments": json.dumps(arguments) if as_text else arguments}
    return {"id": f"call{number:05}", "type": "function", "function": function}


def result(text="4 °C", number=1):
    return message("tool", text, name="weather", tool_call_id=f"call{number:05}")


@cache
def stock(name):
    """A real template, with SmolLM2's vocabulary and the template's markers as special tokens."""
    source = zoo.data(f"templates/{name}.jinja").read_text(encoding="utf-8")
    markers = re.findall(r"<[|｜][^<>\s'{]+>|<\w+\|>|\[/?[A-Z_]{3,}\]|<\w+_of_\w+>", source)
    tok = load("smollm2").with_tokens(sorted(set(markers)), special=True)
    return anytok.Tokenizer(tok.core.derive(chat_templates={"default": source}))
