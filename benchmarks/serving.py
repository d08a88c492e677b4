"""Times vLLM's front end in the stock mode, with fastokens and with anytok, or the drop-in's small calls.

python benchmarks/serving.py requests TEXTS.jsonl FOLDER    (in the environment of `.ci/vllm 0.33.0 fastokens`)
python benchmarks/serving.py calls TEXTS.jsonl FOLDER...    (in any environment of .ci/vllm)

Each line of TEXTS has a "text". A FOLDER holds a tokenizer; for `requests`, its chat template must take tools.
"""

import argparse
import json
import multiprocessing
import os
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path

import anytok

sys.path.append(str(Path(__file__).parents[1] / "tests/helpers"))
from vllm_servers import MODEL, Server, renderer, running

MODES = {"stock": ("hf", "0"), "fastokens": ("hf", "1"), "anytok": ("anytok", "0")}
# No weights are read, so any model's configuration will do, with room for the ids.
ROOM = {"max_position_embeddings": 1 << 18, "vocab_size": 1 << 19}
PATH = {"type": "object", "properties": {"path": {"type": "string", "description": "Where it is."}}}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": f"{name} a file.", "parameters": PATH}}
    for name in ("read", "list", "search", "write", "delete")
]


def make_requests(text, tok):
    """Short chats and agents' traces. No text is used twice, and the first of each kind only warms up."""
    supply = iter(text)

    def take(size):
        return "".join(islice(supply, size))

    def short():
        sizes = ("system", 150), ("user", 200), ("assistant", 500), ("user", 150)
        return {"messages": [{"role": role, "content": take(size)} for role, size in sizes]}

    def trace():
        messages, tokens = [{"role": "system", "content": take(2000)}, {"role": "user", "content": take(500)}], 0
        while tokens < 100_000:
            number = f"{len(messages):09}"
            function = {"name": "read", "arguments": json.dumps({"path": f"notes/{number}.txt"})}
            calls = [{"id": number, "type": "function", "function": function}]
            messages.append({"role": "assistant", "content": take(200), "tool_calls": calls})
            messages.append({"role": "tool", "tool_call_id": number, "content": take(4000)})
            tokens += tok.count(messages[-2]["content"] + messages[-1]["content"]) + 40
        return {"messages": messages, "tools": TOOLS}

    return {"short chat": [short() for _ in range(201)], "100,000 tokens": [trace() for _ in range(9)]}


def whole_requests(mode, folder, requests):
    """The server process's processor time for each kind of request, and the ids that it gave."""
    import psutil

    flags = "--tokenizer", folder, "--tokenizer-mode", MODES[mode][0], "--hf-overrides", json.dumps(ROOM)
    flags += "--enable-auto-tool-choice", "--tool-call-parser", "hermes", "--disable-uvicorn-access-log"
    times, ids = {}, []
    with (
        tempfile.TemporaryDirectory() as logs,
        running(Server(Path(logs, "log"), MODEL, *flags, VLLM_USE_FASTOKENS=MODES[mode][1])) as (server,),
    ):
        process = psutil.Process(server.process.pid)
        for kind, bodies in requests.items():
            for number, body in enumerate(bodies):
                if number == 1:
                    start = sum(process.cpu_times()[:2])
                ids.append(server.post("/v1/chat/completions/render", **body).raise_for_status().json()["token_ids"])
            times[kind] = (sum(process.cpu_times()[:2]) - start) / (len(bodies) - 1)
    return times, ids


def tokenizer_share(mode, folder, requests):
    """The median processor time from vLLM's parsed messages to ids. fastokens patches its process, so run it apart."""
    os.environ["VLLM_USE_FASTOKENS"] = MODES[mode][1]
    from vllm.renderers.hf import parse_chat_messages, safe_apply_chat_template

    front = renderer.__wrapped__(MODEL, MODES[mode][0], tokenizer=folder, hf_overrides=ROOM)
    encoding = front.default_chat_tok_params

    def timed(body):
        messages = parse_chat_messages(body["messages"], front.model_config, "string")[0]
        options = {"tools": body.get("tools"), "tokenize": False, "add_generation_prompt": True}
        start = time.process_time()
        text = safe_apply_chat_template(front.model_config, front.tokenizer, messages, **options)
        front.tokenize_prompt({"prompt": text}, encoding)
        return time.process_time() - start

    return {kind: statistics.median(list(map(timed, bodies))[1:]) for kind, bodies in requests.items()}


def race_requests(text, folder):
    import vllm.engine.arg_utils  # once, for all the forks
    import vllm.renderers.hf  # noqa: F401

    requests, rows, expected = make_requests(text, anytok.load(folder)), {}, None
    for mode in MODES:
        whole, ids = whole_requests(mode, folder, requests)
        assert ids == (expected := expected or ids), f"{mode} gives other ids"
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as apart:
            share = apart.submit(tokenizer_share, mode, folder, requests).result()
        for kind in requests:
            rows.setdefault(f"{kind}, whole request", []).append(whole[kind])
            rows.setdefault(f"{kind}, tokenizer's share", []).append(share[kind])
    print(f"{'processor time, in ms':36}", *(f"{mode:>10}" for mode in MODES))
    for label, times in rows.items():
        ratios = f"{times[0] / times[2]:5.1f}x {times[1] / times[2]:5.1f}x"
        print(f"{label:36}", *(f"{each * 1e3:10.3f}" for each in times), ratios)


def race_calls(text, folder):
    from transformers import AutoTokenizer

    ours, theirs = anytok.load(folder).to_transformers(), AutoTokenizer.from_pretrained(folder)
    words = text[:200_000].split()
    lines = [" ".join(words[at : at + 6]) for at in range(0, 6000, 6)]
    ids = random.Random(0).choices(theirs.encode(" ".join(words), verbose=False), k=1000)
    runs = [theirs.encode(line, add_special_tokens=False) for line in lines]
    spelt = theirs.convert_ids_to_tokens
    calls = [
        ("convert_ids_to_tokens", "an id", ids),
        ("convert_ids_to_tokens", "a list of one", [[id_] for id_ in ids]),
        ("convert_ids_to_tokens", "six words", runs),
        ("convert_tokens_to_ids", "a token", spelt(ids)),
        ("convert_tokens_to_ids", "six words", list(map(spelt, runs))),
        ("convert_tokens_to_string", "a list of one", [[token] for token in spelt(ids)]),
        ("convert_tokens_to_string", "six words", list(map(spelt, runs))),
        ("tokenize", "six words", lines),
        ("encode", "six words", lines),
        ("decode", "an id", ids),
        ("decode", "a list of one", [[id_] for id_ in ids]),
    ]
    rows = [race(getattr(ours, name), getattr(theirs, name), inputs) for name, _, inputs in calls]
    assert ours.backend_tokenizer
    print(f"{Path(folder).name:42} {'stock, ns':>10} {'times as fast':>14} {'with a backend':>15}")
    for (name, what, inputs), (stock, ratio) in zip(calls, rows, strict=True):
        with_backend = race(getattr(ours, name), getattr(theirs, name), inputs)[1]
        print(f"{name + ', ' + what:42} {stock * 1e9:10.0f} {ratio:14.1f} {with_backend:15.1f}")


def race(ours, theirs, inputs):
    """The stock time for one call and its ratio to ours, at the best of several alternating passes."""
    assert list(map(ours, inputs)) == list(map(theirs, inputs)), f"{ours.__name__}: the results differ"
    best = [float("inf")] * 2
    for _ in range(15):
        for side, run in enumerate((ours, theirs)):
            start = time.process_time()
            for each in inputs:
                run(each)
            best[side] = min(best[side], (time.process_time() - start) / len(inputs))
    return best[1], best[1] / best[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["requests", "calls"])
    parser.add_argument("texts")
    parser.add_argument("folders", nargs="+")
    arguments = parser.parse_args()
    with open(arguments.texts, encoding="utf-8") as lines:
        text = "\n".join(json.loads(line)["text"] for line in lines)
    for folder in arguments.folders:
        (race_requests if arguments.what == "requests" else race_calls)(text, folder)


if __name__ == "__main__":
    main()
