import copy
import subprocess
import sys

import engines
import numpy as np
import pytest

import anytok
from anytok import limits


@pytest.fixture
def gpt2():
    return engines.ours("gpt2")


def test_special_tokens_are_parsed_unless_told_not_to(gpt2):
    assert gpt2.encode("a<|endoftext|>") == [64, 50256]
    assert gpt2.encode("a<|endoftext|>", parse_special=False) == [64, 27, 91, 437, 1659, 5239, 91, 29]
    assert gpt2.count("a<|endoftext|>", parse_special=False) == 8
    assert gpt2.encode_batch(["a<|endoftext|>"], parse_special=False).lengths.tolist() == [8]


def test_ordinary_added_tokens_always_match_and_are_never_skipped():
    modernbert = engines.ours("modernbert")
    ids = modernbert.encode("a     b", parse_special=False)
    assert ids[2] == modernbert.token_to_id("     ")
    assert modernbert.decode(ids, skip_special_tokens=True) == "a     b"


def test_a_batch_is_ragged(gpt2):
    batch = gpt2.encode_batch(iter(["Hello world", "", "!"]))
    assert batch.ids.dtype == np.uint32
    assert batch.starts.tolist() == [0, 2, 2, 3]
    assert batch.tolist() == [row.tolist() for row in batch] == [[15496, 995], [], [0]]
    assert (len(batch), batch[-1].tolist(), len(batch[1:])) == (3, [0], 2)
    assert copy.deepcopy(batch).tolist() == batch.tolist()
    with pytest.raises(IndexError):
        batch[3]
    assert gpt2.encode_batch([]).tolist() == []


def test_many_short_texts(gpt2):
    texts = [str(number) * (number % 3) for number in range(60_000)]
    assert gpt2.encode_batch(texts, threads=4).tolist() == list(map(gpt2.encode, texts))


@pytest.mark.parametrize(
    "call",
    [
        lambda tok: tok.encode(b"bytes"),
        lambda tok: tok.encode(None),
        lambda tok: tok.encode("a", add_special_token=False),
        lambda tok: tok.encode_batch("one text"),
        lambda tok: tok.encode_batch(["a", 1]),
        lambda tok: tok.encode_with_offsets(["a"]),
        lambda tok: tok.encoder().feed(None),
    ],
)
def test_wrong_arguments(gpt2, call):
    with pytest.raises(TypeError):
        call(gpt2)


def test_threads_must_be_positive(gpt2):
    with pytest.raises(ValueError, match="at least 1"):
        gpt2.encode_batch(["a"], threads=0)


def test_surrogates(gpt2):
    assert gpt2.encode("p\udc9aq\ud801") == gpt2.encode("p\ufffdq\ufffd")
    for padding in range(1020, 1026):
        assert gpt2.encode("é" * padding + "\ud83e\udd89") == gpt2.encode("é" * padding + "🦉")
    assert gpt2.encode_with_offsets("a\ud83e\udd89 b\ud800").offsets.tolist() == [[0, 1], *[[1, 3]] * 3, [3, 5], [5, 6]]


@pytest.mark.parametrize("data", [b"\xff", b"a\xc3", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\x80a"])
def test_buffers_must_be_utf8(gpt2, data):
    with pytest.raises(anytok.TokenizerError, match="not valid UTF-8"):
        gpt2.core.encode_utf8(memoryview(data), np.array([0, len(data)], np.int64).data, True, None, None)


def test_vocabulary(gpt2):
    assert (gpt2.vocab_size, len(gpt2.vocabulary)) == (50257, 50257)
    assert (gpt2.token_to_id("Ġworld"), gpt2.token_to_id(" world")) == (995, None)
    assert (gpt2.id_to_token(np.int64(995)), gpt2.token_bytes(995)) == ("Ġworld", b" world")
    for bad in (-1, 50257):
        with pytest.raises(anytok.TokenizerError, match=f"id {bad} "):
            gpt2.id_to_token(bad)


def test_token_range():
    encoding = engines.ours("bert").encode_with_offsets("Ada  tokenizes text")
    assert encoding.tokens == ["[CLS]", "ada", "token", "##izes", "text", "[SEP]"]
    assert list(encoding.token_range(5, 14)) == [2, 3]
    assert list(encoding.token_range(0, 1)) == [1]
    assert list(encoding.token_range(2, 16)) == [1, 2, 3, 4]
    assert not encoding.token_range(3, 5)
    assert not encoding.token_range(1, 1)
    with pytest.raises(ValueError, match="not a span"):
        encoding.token_range(0, 99)


def test_a_model_without_an_unknown_token_names_what_it_lacks():
    tokenizer, _ = engines.both({"model": {"type": "Unigram", "vocab": [["a", -1.0]], "unk_id": None}})
    with pytest.raises(anytok.TokenizerError, match="cannot encode 'b'"):
        tokenizer.encode_batch(["a" * 100] * 3000 + ["ab"] + ["a" * 100] * 3000, threads=3)
    assert tokenizer.encode("aa") == [0, 0]


def test_a_merge_listed_twice_keeps_its_last_rank():
    vocab = {"p": 0, "q": 1, "r": 2, "pq": 3, "qr": 4}
    tokenizer, reference = engines.both({"model": {"vocab": vocab, "merges": ["p q", "q r", "p q"]}})
    assert tokenizer.encode("pqr") == reference.encode("pqr").ids == [0, 4]


@pytest.mark.parametrize(("ignore_merges", "expected"), [(True, [4, 0, 1, 0, 1]), (False, [0, 1, 0, 1, 0, 1])])
def test_ignore_merges_takes_only_whole_pieces(ignore_merges, expected):
    model = {"vocab": {"x": 0, "y": 1, "a": 2, "b": 3, "xy": 4}, "merges": [], "ignore_merges": ignore_merges}
    tokenizer, _ = engines.both({"model": model, "pre_tokenizer": {"type": "WhitespaceSplit"}})
    assert tokenizer.encode("xy xyxy") == expected


@pytest.mark.parametrize("pattern", ["a+b", "(aa)*b|a{3}", "[aé]*b|é"])
def test_scans_that_look_far_ahead_keep_their_matches(pattern):
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    model = {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}
    tokenizer, reference = engines.both({"model": model, "pre_tokenizer": split})
    text = "a" * 2001 + "c" + "aé" * 900 + "c" + "a" * 1501 + "b" + "a" * 1200
    engines.assert_same_encoding(tokenizer, reference.encode(text), text)


def test_text_that_cannot_be_divided_is_refused_past_the_limit(gpt2):
    with pytest.raises(anytok.UnsupportedError, match="encode it in parts"):
        gpt2.count("k" * (limits.MAX_UNBROKEN_BYTES + 8192))


def test_a_cached_load_imports_nothing_heavy(gpt2):
    heavy = "{'numpy', 'msgspec', 'huggingface_hub', 'regex', 'jinja2', 'anytok.compiler'}"
    program = f"import sys, anytok; anytok.load({gpt2.source!r}).encode('a'); print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_a_first_batch_leaves_the_environment_as_it_was(gpt2):
    batch = f"anytok.load({gpt2.source!r}).encode_batch(['a'])"
    program = f"import os, anytok; before = dict(os.environ); print({batch}.ids, dict(os.environ) == before)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[64] True\n"
