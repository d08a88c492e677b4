from base64 import b64decode, b64encode
from functools import cache

import numpy as np
import pytest
import tiktoken
import zoo
from format_tools import build, documents, id_lists, texts
from tiktoken_ext import openai_public

from anytok import TokenizerError
from anytok.formats.ranks import rank_file

FILES = {
    "r50k_base": "r50k_base",
    "p50k_base": "p50k_base",
    "p50k_edit": "p50k_base",
    "cl100k_base": "cl100k_base",
    "o200k_base": "o200k_base",
    "o200k_harmony": "o200k_base",
}
BYTES = [bytes([byte]) for byte in range(256)]


def lines(tokens):
    return b"".join(b"%b %d\n" % (b64encode(token), rank) for rank, token in enumerate(tokens))


def reference(data, pattern, special_tokens):
    ranks = {b64decode(token): int(rank) for token, rank in map(bytes.split, data.splitlines())}
    return tiktoken.Encoding("test", pat_str=pattern, mergeable_ranks=ranks, special_tokens=special_tokens)


@cache
def r50k():
    return zoo.data("zoo/tiktoken/r50k_base.tiktoken").read_bytes()


@pytest.mark.parametrize("name", FILES)
def test_the_facts_are_those_of_tiktoken(name, monkeypatch):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda url, expected_hash: expected_hash)
    theirs, ours = openai_public.ENCODING_CONSTRUCTORS[name](), rank_file.ENCODINGS[name]
    assert ours.sha256 == theirs["mergeable_ranks"]
    assert ours.pattern == theirs["pat_str"]
    assert ours.special_tokens == theirs["special_tokens"]


@pytest.mark.parametrize("name", ["p50k_edit", "cl100k_base", "o200k_harmony", "llama3"])
def test_known_files_equal_tiktoken(name):
    path = f"zoo/tiktoken/{FILES[name]}.tiktoken" if name in FILES else "zoo/llama-3-meta/tokenizer.model"
    data, facts = zoo.data(path).read_bytes(), rank_file.ENCODINGS[name]
    assert rank_file.matches(data)
    ours, theirs = build(rank_file.read(data, encoding=name)), reference(data, facts.pattern, facts.special_tokens)
    assert ours.vocab_size == theirs.n_vocab
    for text in texts(500, ["\0", "<|endofprompt|>", "<|reserved_200018|>", "<|eot_id|>"]) + documents(10):
        assert ours.encode(text) == theirs.encode_ordinary(text), text
        assert ours.encode(text, parse_special=True) == theirs.encode(text, allowed_special="all"), text
    for ids in id_lists(500, range(50000), [*range(256), *list(facts.special_tokens.values())[:4]]):
        assert ours.decode(ids) == theirs.decode(ids)


def test_a_known_file_is_recognised_however_it_was_saved():
    clean = rank_file.read(r50k())
    assert clean.roles == {"eos": 50256}
    saved = b"\xef\xbb\xbf" + r50k().replace(b"\n", b"\r\n") + b"\r\n"
    assert rank_file.matches(saved)
    assert rank_file.read(saved) == clean


def test_an_unknown_file_with_its_own_pattern():
    # No merge reaches "xyz", "bc" outranks "ab", and the pattern matches no digits.
    data = lines([*BYTES, b"bc", b"ab", b"xyz", b"abc", b"aa", b"aaa"])
    pattern, special_tokens = r"[a-z]+| ", {"<end>": 300}
    ours, theirs = build(rank_file.read(data, pattern, special_tokens)), reference(data, pattern, special_tokens)
    assert ours.encode("xyz xyzxyz 12") == [258, 32, *b"xyzxyz", 32]
    for text in texts(300, ["a", "b", "c", "ab", "aaa", "xyz", "<end>"] * 10):
        assert ours.encode(text) == theirs.encode_ordinary(text), text


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (lines(BYTES), {}, "pass pattern= and special_tokens="),
        (lines(BYTES), {"pattern": "."}, "pass pattern= and special_tokens="),
        (lines(BYTES), {"encoding": "cl100k_base"}, "SHA-256 is not that of cl100k_base"),
        (lines(BYTES), {"encoding": "cl100k"}, "choose one of r50k_base"),
        (lines(BYTES)[:-5], {}, "line 256 is not"),
        (lines(BYTES) + b"YWI= 25", {"pattern": ".", "special_tokens": {}}, "two tokens have the rank 25"),
        (lines([*BYTES, b"a"]), {"pattern": ".", "special_tokens": {}}, "listed twice"),
        (lines(BYTES[:200]), {"pattern": ".", "special_tokens": {}}, "byte 0xC8"),
        (lines(BYTES) + b"YWI= 4000000000", {"pattern": ".", "special_tokens": {}}, "limit"),
        (lines(BYTES), {"pattern": ".", "special_tokens": {"<end>": 7}}, "is taken"),
        (lines(BYTES), {"pattern": ".", "special_tokens": {"<end>": -1}}, "text to its id"),
        (lines(BYTES), {"pattern": ".", "special_tokens": ["<end>"]}, "text to its id"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faults_are_named(data, options, message):
    with pytest.raises(TokenizerError, match=message):
        rank_file.read(data, **options)


@pytest.mark.parametrize("data", [b"", b"{}", b"[PAD]\n[UNK]\n", b"#version: 0.2\nt h\n", b"version https://git-lfs"])
def test_other_files_do_not_match(data):
    assert not rank_file.matches(data)


def test_special_tokens_may_have_numpy_ids():
    tok = build(rank_file.read(lines(BYTES), ".", {np.str_("<end>"): np.int64(300)}))
    assert tok.encode("<end>", parse_special=True) == [300]


def test_the_empty_token_of_whisper_keeps_its_id_and_decodes_to_nothing():
    data = lines([bytes([byte]) for byte in range(256)] + [b"hi"]) + b"= 257\n"
    ours, theirs = (
        build(rank_file.read(data, r"\S+|\s", {"<|end|>": 258})),
        reference(data, r"\S+|\s", {"<|end|>": 258}),
    )
    assert ours.vocab_size == theirs.n_vocab == 259
    assert ours.encode("hi hi!") == theirs.encode("hi hi!")
    assert ours.decode([256, 257, 33]) == theirs.decode([256, 257, 33]) == "hi!"
