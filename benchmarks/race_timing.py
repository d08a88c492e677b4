"""One timing for race.py, in the environment that has the library. It prints the seconds and the amount of work.

Usage: race_timing.py LIBRARY JOB TOKENIZER_JSON CORPUS MOST_SECONDS
"""

import json
import signal
import sys
import time
from functools import partial
from importlib import import_module
from itertools import islice
from pathlib import Path

CANNOT_LOAD, LACKS_CALL = 3, 4
BARE = {"add_special_tokens": False}
QUICKTOK_NAMES = {"llama-3": "llama3", "qwen2.5": "qwen3", "gpt-oss": "o200k_harmony"}


def calls_of(library, path):
    """A library's quickest public calls: for a batch, for one text's list of ids, and so on."""
    module = import_module(library)
    match library:
        case "anytok":
            tok = module.load(path)
            return {
                "batch": partial(tok.encode_batch, **BARE),
                "one": lambda text: tok.encode(text, add_special_tokens=False),
                "offsets": lambda text: tok.encode_with_offsets(text, add_special_tokens=False).offsets,
                "decode": tok.decode,
                "stream": lambda: tok.decoder().next,
            }
        case "tokenizers":
            tok = module.Tokenizer.from_file(path)
            if module.__version__.startswith("0."):
                tok.no_padding()
                tok.no_truncation()
                own = {
                    "batch": partial(tok.encode_batch_fast, **BARE),
                    "offsets": lambda text: tok.encode(text, add_special_tokens=False).offsets,
                    "stream": lambda: partial(module.decoders.DecodeStream(skip_special_tokens=False).step, tok),
                }
            else:
                tok = tok.compile()
                own = {"batch": partial(tok.encode_batch, **BARE), "stream": lambda: tok.decode_stream().step}
            return own | {
                "one": lambda text: tok.encode(text, add_special_tokens=False).ids,
                "decode": partial(tok.decode, skip_special_tokens=False),
            }
        case "fastokens" | "snaptokens":
            tok, stream = module.Tokenizer.from_file(path), import_module(f"{library}._native").DecodeStream
            return {
                "batch": tok.encode_batch_flat,
                "one": lambda text: tok.encode(text).ids,
                "decode": tok.decode,
                "stream": lambda: partial(stream().step, tok),
            }
        case "gigatoken":
            tok = module.Tokenizer(path)
            return {
                "batch": tok.encode_batch,
                "one": lambda text: tok.encode(text).tolist(),
                "decode": lambda ids: tok.decode(ids).decode(errors="replace"),
            }
        case "nanotoken":
            tok = module.Tokenizer(path)
            return {
                "batch": partial(tok.encode_batch, **BARE),
                "one": lambda text: tok.encode(text, add_special_tokens=False).tolist(),
                "decode": partial(tok.decode, skip_special_tokens=False),
            }
        case "tokie":
            tok = module.Tokenizer.from_json(path)
            return {
                "batch": partial(tok.encode_batch_flat, **BARE),
                "one": lambda text: tok.encode(text, add_special_tokens=False).ids,
                "offsets": lambda text: tok.encode_with_offsets(text, add_special_tokens=False).offsets,
                "decode": tok.decode,
            }
        case "splintr":
            tok = module.from_json(path)
            return {
                "batch": tok.encode_batch_flat,
                "one": tok.encode_raw,
                "decode": tok.decode_with_special,
                "stream": lambda: tok.streaming_decoder_with_special().add_token,
            }
        case "tuetoken":
            tok = module.Tokenizer(path)
            return {
                "batch": tok.encode_ordinary_to_buffer,
                "one": tok.encode_ordinary,
                "offsets": lambda text: tok.encode_with_offsets(text)[1],
                "decode": tok.decode,
            }
        case "quicktok":
            # It reads no files, so the folder's name chooses among its own vocabularies.
            tok = module.get_encoding(QUICKTOK_NAMES[Path(path).parent.name])
            return {"batch": tok.encode_batch, "one": tok.encode_ordinary, "decode": tok.decode}


def documents(corpus, count=None):
    with open(corpus, encoding="utf-8") as records:
        return [json.loads(record)["text"] for record in islice(records, count)]


def lines(corpus, count):
    found = [line for text in documents(corpus, 4000) for line in text.splitlines() if line.strip()]
    return (found * (count // len(found) + 1))[:count]


def in_eights(texts):
    return [texts[start : start + 8] for start in range(0, len(texts), 8)]


# Each job's call, and the arguments of that call from a corpus. The decoders get these texts' ids.
JOBS = {
    "bulk": ("batch", lambda corpus: [documents(corpus)]),
    "first": ("batch", lambda corpus: [documents(corpus, 1000)]),
    "few": ("batch", lambda corpus: in_eights(lines(corpus, 40_000))),
    "short": ("one", lambda corpus: lines(corpus, 40_000)),
    "offsets": ("offsets", lambda corpus: documents(corpus, 400)),
    "decode": ("decode", lambda corpus: documents(corpus, 600)),
    "stream": ("stream", lambda corpus: documents(corpus, 100)),
    "one-string": ("batch", lambda corpus: [["\n".join(documents(corpus))]]),
    "million": ("batch", lambda corpus: [lines(corpus, 1_000_000)]),
    "no-spaces": ("batch", lambda corpus: [["".join(filter(str.isalpha, text)) for text in documents(corpus, 2000)]]),
}


def loaded(library, path):
    try:
        calls = calls_of(library, path)
        calls["one"]("Hello, world!")
    except Exception as error:
        print(repr(error), file=sys.stderr)
        sys.exit(CANNOT_LOAD)
    return calls


def measure(library, job, path, corpus, most_seconds):
    """The seconds taken, and the bytes of text. Past `most_seconds` the process is ended, even inside a library."""
    if job not in JOBS:
        start = time.perf_counter()
        loaded(library, path)
        return time.perf_counter() - start, 0
    name, make_arguments = JOBS[job]
    arguments = make_arguments(corpus)
    size = sum(len(text.encode()) for each in arguments for text in (each if name == "batch" else [each]))
    calls = loaded(library, path)
    if name not in calls:
        sys.exit(LACKS_CALL)
    calls["batch"](["Threads and lazy imports start here. " * 100] * 64)
    if name == "offsets":
        calls[name]("Offsets are an array, so this imports NumPy.")
    if name in ("decode", "stream"):
        arguments = list(map(calls["one"], arguments))
    call = (lambda ids: "".join(filter(None, map(calls["stream"](), ids)))) if name == "stream" else calls[name]
    signal.setitimer(signal.ITIMER_REAL, float(most_seconds))
    start = time.perf_counter()
    for argument in arguments:
        call(argument)
    seconds = time.perf_counter() - start
    signal.setitimer(signal.ITIMER_REAL, 0)
    return seconds, size


if __name__ == "__main__":
    print(*measure(*sys.argv[1:]))
