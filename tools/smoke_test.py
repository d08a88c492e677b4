"""Checks an installed anytok, offline: that it is whole, and that its kernel, data files and command work."""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import anytok

SOURCE = Path(__file__).resolve().parents[1] / "src/anytok"
INSTALLED = Path(anytok.__file__).resolve().parent


def check_files():
    assert INSTALLED != SOURCE, "this is the checkout and not an installed copy"
    files = [path.relative_to(SOURCE) for path in SOURCE.rglob("*.*") if path.suffix not in (".pyc", ".so", ".pyd")]
    missing = [str(file) for file in files if not (INSTALLED / file).exists()]
    assert files and not missing, missing


def check_word_piece(folder):
    path = folder / "vocab.txt"
    path.write_text("[UNK]\n[CLS]\n[SEP]\ncafe\n##s\n世\n", encoding="utf-8")
    for _ in ("compiled", "from the cache"):
        tok = anytok.load(path)
        assert tok.encode("Cafés 世!") == [1, 3, 4, 5, 0, 2]
    assert tok.decode([3, 4, 5]) == "cafes 世"
    assert tok.encode_batch(["cafes " * 50_000] * 2, threads=2).tolist() == [[1, *[3, 4] * 50_000, 2]] * 2
    assert tok.encode_with_offsets("Cafés").offsets.tolist() == [[0, 0], [0, 4], [4, 5], [0, 0]]
    tok.save(folder / "saved")
    command = [Path(sysconfig.get_path("scripts"), "anytok"), "encode", "-t", folder / "saved", "cafes"]
    assert subprocess.check_output(command).split() == [b"1", b"3", b"4", b"2"]


def check_backtracking_bpe(folder):
    split = {"type": "Split", "pattern": {"Regex": r"(?<=b)\p{L}"}, "behavior": "MergedWithNext", "invert": False}
    model = {"type": "BPE", "vocab": {"a": 0, "b": 1, "ba": 2, "ab": 3}, "merges": ["b a", "a b"]}
    (folder / "tokenizer.json").write_text(json.dumps({"pre_tokenizer": split, "model": model}))
    assert anytok.load(folder / "tokenizer.json").encode("aba") == [3, 0]


if __name__ == "__main__":
    check_files()
    for check in (check_word_piece, check_backtracking_bpe):
        # Windows can't delete a file that is still mapped.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            os.environ["ANYTOK_CACHE"] = str(Path(name, "cache"))
            check(Path(name))
    print(f"{INSTALLED} works on Python {sys.version.split()[0]}")
