"""Small corpora, their reference ids, and a plain reader of each shard format."""

import json
import os
import random
import struct
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import tokenizers
import zoo

import anytok

WORDS = ["the", " token", " shards", "\n", "\r\n", " naïve", " 分词", " 🙂", '"', "\\", "\t", " 2024", "\u2028", "\0"]
TEXTS = ["Hello, world", "", "one<|endoftext|>two</s> <s>[SEP]", "  \n", "naïve 分词 🙂"]
# With this as PYTHONPATH, another process can import `dying`, and finds the same anytok as this one.
IMPORT_PATH = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))


def texts(count, seed=0):
    pick = random.Random(seed)
    return TEXTS + ["".join(pick.choices(WORDS, k=pick.randrange(60))) for _ in range(count - len(TEXTS))]


def conversations(count):
    pick = random.Random(0)

    def message(role):
        return {"role": role, "content": "".join(pick.choices(WORDS[:3] + WORDS[5:8], k=pick.randrange(1, 30)))}

    return [{"messages": list(map(message, ["user", "assistant"] * pick.randint(1, 2)))} for _ in range(count)]


def jsonl(documents):
    return "".join(json.dumps({"text": text}, ensure_ascii=bool(len(text) % 2)) + "\n" for text in documents).encode()


@cache
def tokenizer(name="gpt2"):
    return anytok.load(zoo.folder(name))


@cache
def reference(name):
    loaded = tokenizers.Tokenizer.from_file(str(zoo.folder(name) / "tokenizer.json"))
    loaded.encode_special_tokens = True
    return loaded


def expected(documents, name="gpt2", prefix=(), suffix=(50256,)):
    return [[*prefix, *row.ids, *suffix] for row in reference(name).encode_batch(documents, add_special_tokens=False)]


def read(folder):
    """Each document's ids, from the shards in the order of their names."""
    dtype = json.loads((folder / "manifest.json").read_bytes())["options"]["dtype"]
    rows = []
    for path in sorted(folder.iterdir()):
        if path.suffix == ".parquet":
            rows += pq.read_table(path)["input_ids"].to_pylist()
        elif path.suffix == ".idx":
            (count,) = struct.unpack_from("<Q", path.read_bytes(), 18)
            ends = np.fromfile(path, "<i4", count, offset=34).cumsum()
            rows += _rows(np.fromfile(path.with_suffix(".bin"), dtype), ends)
        elif path.suffix == ".ds":
            rows += _rows(np.fromfile(path, dtype), np.fromfile(f"{path}.index", "<u8"))
    return rows


def _rows(ids, ends):
    assert ends[-1] == len(ids)
    return [ids[start:end].tolist() for start, end in pairwise([0, *ends.tolist()])]


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in folder.rglob("*")}
