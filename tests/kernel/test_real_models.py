"""Real tokenizer.json files against tokenizers 0.23.3.

ANYTOK_EXHAUSTIVE=1 compares the whole corpora, and every code point for every model, which takes many minutes.
"""

import os
import random

import engines
import generated
import numpy as np
import pytest
import zoo

EXHAUSTIVE = bool(os.environ.get("ANYTOK_EXHAUSTIVE"))
AWKWARD_TEXTS = [
    "",
    " ",
    "Lantern",
    " leading and trailing  ",
    "west</s>east </s> north<s>Q7</s>rim 🦉",
    "<|endoftext|><|im_start|>user\n[CLS] a <mask> b [MASK]<bos><think>",
    "YOU'RE sure THEY'Ll say I'Ve, o'Rly, it'ſo",
    "!\x85! !\x1c! !\ufeff! !\u180e! !\u2009\u2009x \u200b y",
    "\x01starts with a control character, so offsets slip",
    "mo\u0302\u0323t so\u0302\u0301 \u1112\u1161\u11ab b\u1df6\u0323 \u32ff",
    "the mmm, hmmmmmmm zzzzzzzzz 0000000 .......",
    "a\x04b\x0bc\x13d \U00040000 \x00",
    "Tür Äpfel crème İ ΟΔΟΣ",
    "p\n\n\nq\ua66e\ua66e\r\n\r\n  \t 12345678  9\n\n0",
    "👩‍👩‍👧 🇩🇪🇫🇷🇮 क्षत्रिय ภาษาไทย ▁marker▁▁ Ġ",
    " " * 70 + "x" * 300 + "\n" * 40,
]


@pytest.mark.parametrize("name", zoo.JSON_MODELS)
def test_awkward_texts(name):
    rng = random.Random(name)
    tokenizer, reference = engines.ours(name), engines.reference(name)
    phrases = [token.content for token in reference.get_added_tokens_decoder().values()]
    for text in AWKWARD_TEXTS + [generated.text(rng, phrases) for _ in range(300)]:
        engines.assert_same_encoding(tokenizer, reference.encode(text), text)


@pytest.mark.parametrize("corpus", zoo.CORPORA)
@pytest.mark.parametrize("name", zoo.JSON_MODELS)
def test_corpora(name, corpus):
    tokenizer, reference = engines.ours(name), engines.reference(name)
    documents = zoo.documents(corpus, None if EXHAUSTIVE else 20 if corpus == "code" else 80)
    for row, expected in zip(tokenizer.encode_batch(documents), reference.encode_batch_fast(documents), strict=True):
        assert row.tolist() == expected.ids
    for text in documents[: 400 if EXHAUSTIVE else 5]:
        expected = reference.encode(text)
        engines.assert_same_encoding(tokenizer, expected, text)
        assert tokenizer.decode(expected.ids) == reference.decode(expected.ids, skip_special_tokens=False)


@pytest.mark.parametrize("name", zoo.JSON_MODELS)
def test_code_points(name):
    """Each character beside a letter, a space, a digit and itself. By default, every 97th past the first 1280."""
    points = range(0x110000) if EXHAUSTIVE else [*range(0x500), *range(0x500 + len(name), 0x110000, 97)]
    samples = [f"a{char} {char}{char}1" for char in map(chr, points) if not "\ud800" <= char <= "\udfff"]
    texts = ["".join(samples[start : start + 256]) for start in range(0, len(samples), 256)]
    rows = engines.ours(name).encode_batch(texts)
    for text, row, expected in zip(texts, rows, engines.reference(name).encode_batch_fast(texts), strict=True):
        assert row.tolist() == expected.ids, f"near U+{ord(text[1]):04X}"


@pytest.mark.parametrize("name", zoo.PUBLIC)
def test_a_long_text_on_threads_equals_the_general_path(name):
    rng = random.Random(name)
    tokenizer = engines.ours(name)
    text = "".join(generated.text(rng, ["<s>", "[SEP]", "<|endoftext|>"], 50) for _ in range(5000))
    expected = tokenizer.core.engine.explain(text, True)[0]
    assert tokenizer.encode(text, add_special_tokens=False) == expected
    whole = tokenizer.encode(text)
    assert tokenizer.count(text) == len(whole) == len(expected) + len(tokenizer.encode(""))
    batch = tokenizer.encode_batch(["", text, "a", text], threads=3)
    assert batch.tolist() == [tokenizer.encode(""), whole, tokenizer.encode("a"), whole]
    data = text.encode()
    bounds = np.array([0, 0, len(data)], np.int64)
    ids, _ = tokenizer.core.encode_utf8(memoryview(data), bounds.data, True, None, 3)
    assert np.frombuffer(ids, np.uint32).tolist() == tokenizer.encode("") + whole


@pytest.mark.parametrize("name", zoo.PUBLIC)
@pytest.mark.parametrize("unit", ["k", "K", " ", "\n", "7", "~", "\u0323\u0301", "中", "🦉", "ab"])
def test_long_runs(name, unit):
    text = f"x{unit * 3001}y"
    assert engines.ours(name).encode(text) == engines.reference(name).encode(text).ids
