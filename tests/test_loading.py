import json
import os
import shutil
import subprocess
import sys

import pytest
import zoo

import anytok
import anytok.formats
from anytok.sources import files, openai


def write(path, vocab):
    path.write_text(json.dumps({"model": {"type": "BPE", "vocab": vocab, "merges": []}}))
    os.utime(path, (1, 1))
    return path


def test_an_edit_is_noticed_though_size_and_time_stay(tmp_path):
    path = tmp_path / "tokenizer.json"
    assert anytok.load(write(path, {"a": 0, "b": 1})).encode("ab") == [0, 1]
    assert anytok.load(write(path, {"a": 1, "b": 0})).encode("ab") == [1, 0]
    (tmp_path / "tokenizer_config.json").write_text('{"eos_token": "a"}')
    tokenizer = anytok.load(tmp_path)
    assert (tokenizer.roles.eos, tokenizer.source) == (1, str(path))


def test_a_file_that_changes_meanwhile_is_not_cached_under_its_old_content(tmp_path, monkeypatch):
    path, read = write(tmp_path / "t.json", {"a": 0, "b": 1}), anytok.formats.read
    with monkeypatch.context() as patch:
        patch.setattr("anytok.formats.read", lambda *arguments: write(path, {"a": 1, "b": 0}) and read(*arguments))
        with pytest.raises(anytok.TokenizerError, match="changed while it was being read"):
            anytok.load(path)
    assert anytok.load(write(path, {"a": 0, "b": 1})).encode("ab") == [0, 1]


def test_a_second_load_imports_nothing_heavy(tmp_path):
    path = write(tmp_path / "tokenizer.json", {"a": 0})
    anytok.load(path)
    script = (
        "from sys import *; a = {*modules}; import anytok; anytok.load(argv[1]).encode(str(1)); print(*{*modules} - a)"
    )
    imported = subprocess.check_output([sys.executable, "-c", script, path], text=True).split()
    assert {name.partition(".")[0] for name in imported if "cython" not in name} <= {
        "anytok",
        "mmap",
        "xxhash",
        "__future__",
    }
    assert "anytok.spec" not in imported


def test_options_are_part_of_the_key():
    path = zoo.data("zoo/tiktoken/r50k_base.tiktoken")
    assert anytok.load(path).encode("hello") == [31373]
    assert len(anytok.load(path, pattern=".").encode("hello")) == 5
    assert anytok.load(path, special_tokens={"<x>": 50300}).token_to_id("<x>") == 50300
    with pytest.raises(anytok.TokenizerError, match="are for rank files"):
        anytok.load(zoo.folder("bert"), pattern=".")


def test_an_encoding_loads_from_tiktokens_cache_and_then_from_the_tables(tmp_path, monkeypatch):
    from hashlib import sha1

    copy = tmp_path / sha1(openai.address("p50k_edit").encode()).hexdigest()
    shutil.copy(zoo.data("zoo/tiktoken/p50k_base.tiktoken"), copy)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.delenv("ANYTOK_PATH", raising=False)
    assert anytok.load("p50k_edit").token_to_id("<|fim_prefix|>") == 50281
    copy.unlink()
    assert anytok.load("p50k_edit").encode("hello") == [31373]
    with pytest.raises(anytok.TokenizerError, match="HF_HUB_OFFLINE"):
        anytok.load("r50k_base")


def test_of_a_huge_gguf_file_only_the_start_is_read(tmp_path):
    path = tmp_path / "model.gguf"
    with open(path, "wb") as file:
        file.write(b"GGUF")
        file.truncate(1 << 40)
    before = files.Files(str(path)).fingerprint()
    with open(path, "r+b") as file:
        file.write(b"GGUF!")
    assert files.Files(str(path)).fingerprint() != before
    with open(path, "r+b") as file:
        file.write(b"else")
    with pytest.raises(anytok.UnsupportedError, match="past the limit"):
        anytok.load(path)


def test_a_broken_link_is_named(tmp_path):
    (tmp_path / "tokenizer.json").symlink_to(tmp_path / "gone")
    with pytest.raises(anytok.TokenizerError, match=r"cannot read .*tokenizer\.json \(No such file"):
        anytok.load(tmp_path)
