"""Made-up replies, vocabularies that have a template's markers, and the checks that every stream must pass."""

import json
import re
from functools import cache

import zoo

import anytok

SPECIAL = re.compile(
    r"<\|[^<>|\s'\"{}+]{1,40}\|>|<｜[^<>｜]{1,40}｜>|\[/?[A-Z_]{3,24}\]|<(?:start|end)_of_\w+>|<\|\w+>|<\w+\|>"
)
STRUCTURAL = re.compile(r"</?(?:think|tool_calls?|arg_key|arg_value|seed:\w+|function_calls)>|｜DSML｜")
TYPES = {"port": "string", "note": "string", "days": "integer", "depth": "number", "neap": "boolean"}
TYPES |= {"gauges": "array", "options": "object"}
PARAMETERS = {
    "type": "object",
    "properties": {key: {"type": kind, "description": "Any"} for key, kind in TYPES.items()},
}
PARAMETERS["properties"]["gauges"]["items"] = PARAMETERS["properties"]["options"]["additionalProperties"] = {
    "type": "string"
}
TOOLS = [
    {
        "type": "function",
        "function": {"name": name, "description": "Tide tables", "parameters": PARAMETERS | {"required": []}},
    }
    for name in ("tide", "get_moon2")
]
QUESTION = {"role": "user", "content": "When?"}
WORDS = [
    "high",
    "tide",
    "12",
    "世界",
    "é",
    "🌊",
    "a<b",
    "{x}",
    "[1]",
    "it's",
    '"so"',
    "\\n",
    "f(x)",
    "a\nb",
    "\n\n  c",
    "null",
]


@cache
def base():
    return anytok.load(zoo.folder("gpt2")).with_roles(add_missing=True, bos="<|BOS|>", eos="<|EOS|>", pad="<|PAD|>")


@cache
def stand_in(template, structural=True):
    """GPT-2 with the markers of `template` as tokens. Without `structural`, such tags as `<think>` are plain text."""
    markers = set(SPECIAL.findall(template)) | ({'<|"|>'} if '<|"|>' in template else set())
    if re.search(r"['\"]<\|['\"] ?[+~]|<\|\{\{", template):
        markers |= {f"<|{role}|>" for role in ("user", "assistant", "system", "tool")}
    tags = sorted(set(STRUCTURAL.findall(template))) if structural else []
    return base().with_tokens(sorted(markers), special=True).with_tokens(tags, normalized=False)


def call(name, **arguments):
    return {"type": "function", "function": {"name": name, "arguments": arguments}}


def random_text(rng):
    return " ".join(["So", *rng.choices(WORDS, k=rng.randrange(5)), "on"])


def random_message(rng, calls):
    def arguments():
        values = {
            "port": rng.choice(["12", "true", "Cork", "[1]"]),
            "note": random_text(rng),
            "days": rng.randrange(-5, 500),
            "depth": rng.choice([1.5, -0.25]),
            "neap": rng.random() < 0.5,
            "gauges": [1, random_text(rng), [], {"a": True}][: rng.randrange(5)],
            "options": {"unit": random_text(rng), "deep": {"list": [1, 2]}},
        }
        return {key: values[key] for key in rng.sample(sorted(values), rng.randrange(4))}

    message = {"role": "assistant", "content": f"Well {random_text(rng)}" if not calls or rng.random() < 0.5 else ""}
    if rng.random() < 0.5:
        message["reasoning_content"] = f"Hmm {random_text(rng)}"
    if calls:
        names = rng.choices(["tide", "get_moon2"], k=calls)
        message["tool_calls"] = [{"id": f"abcdefgh{at}", **call(name, **arguments())} for at, name in enumerate(names)]
    return message


def generated(tok, message, template, tools):
    """The prompt, the reply of a model that has learnt `message`, and as much of `message` as that holds."""
    try:
        chat = tok.chat([QUESTION, message], tools, template=template, parse_special=True)
    except anytok.TokenizerError:
        message = {key: value for key, value in message.items() if key != "reasoning_content"}
        chat = tok.chat([QUESTION, message], tools, template=template, parse_special=True)
    start = chat.assistant_mask.index(1)
    ids = [id_ for id_ in chat.labels if id_ != -100]
    return chat.ids[:start], ids, message


def essence(message):
    calls = [each["function"] for each in message.get("tool_calls", [])]
    reasoning = message.get("reasoning_content") or message.get("thinking") or ""
    # As JSON, 1 is not True.
    return json.dumps([message.get("content", ""), reasoning, calls, message.get("invalid_tool_calls")], sort_keys=True)


def joined(deltas):
    """The message that a client makes of `deltas`."""
    message, calls = {"role": "assistant", "content": ""}, {}
    for delta in deltas:
        ((key, value),) = delta.items()
        assert value
        if key == "tool_calls":
            (part,) = value
            if "type" in part:
                assert part["index"] == len(calls)
                calls[part["index"]] = {"type": part["type"], "function": {**part["function"], "arguments": ""}}
            whole = calls[part["index"]]
            whole["function"]["arguments"] += part.get("function", {}).get("arguments", "")
            whole |= {"id": part["id"]} if "id" in part else {}
        else:
            message[key] = message[key] + value if key in message else value
    invalid = {each["index"] for each in message.get("invalid_tool_calls", [])}
    for whole in (whole for at, whole in calls.items() if at not in invalid):
        whole["function"]["arguments"] = json.loads(whole["function"]["arguments"])
        message.setdefault("tool_calls", []).append(whole)
    return message


def parse(tok, ids, prompt_ids=(), tools=None, template=None):
    """`parse_reply`, once the stream and its deltas are seen to agree with it."""
    message = tok.parse_reply(ids, prompt_ids, tools, template)
    stream = tok.reply_stream(prompt_ids, tools, template)
    # Each is copied at once, since a server sends it at once.
    deltas = [json.loads(json.dumps(delta)) for id_ in ids for delta in stream.next(id_)] + stream.flush()
    assert joined(deltas) == stream.message == message, tok.decode(ids)
    json.dumps(message, ensure_ascii=False).encode()
    return message


def damaged(rng, ids, vocab_size):
    ids = list(ids)
    for _ in range(rng.randrange(1, 4)):
        at = rng.randrange(len(ids) + 1)
        ids[at : at + rng.randrange(3)] = rng.choice(
            [[], [rng.choice(ids or [0])], [vocab_size - 1 - rng.randrange(12)]]
        )
    return ids
