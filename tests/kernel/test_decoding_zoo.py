"""Decoding with real tokenizers."""

import random

import pytest
import tokenizers
import zoo

import anytok

TEXTS = ["", " ", "Stop. Go  on.", " 龘 🫭 \ufffd", "green 🦉", "don't , ꙮ\r\n\tनमस्ते दुनिया", "a" + " " * 40 + "b"]


@pytest.mark.parametrize("name", ["gpt2", "roberta", "modernbert", "bert", "t5", "llama-2", "deepseek-v3"])
def test_texts_and_every_token_equal_tokenizers(name):
    path = str(zoo.folder(name) / "tokenizer.json")
    tok, reference = anytok.load(path), tokenizers.Tokenizer.from_file(path)
    rng = random.Random(0)
    vocab = reference.get_vocab()
    # Random byte tokens would make invalid runs, which differ on purpose.
    ids = sorted(id for token, id in vocab.items() if not token.startswith("<0x"))
    added = list(reference.get_added_tokens_decoder().keys() & ids)
    rows = [reference.encode(text).ids for text in TEXTS]
    rows += [rng.choices([*rng.choices(ids, k=4), rng.choice(added)], k=rng.randint(1, 6)) for _ in range(300)]
    assert tok.decode(ids) == reference.decode(ids, skip_special_tokens=False)
    for skip in (False, True):
        expected = reference.decode_batch(rows, skip_special_tokens=skip)
        assert tok.decode_batch(rows, skip_special_tokens=skip) == expected
        stream = tok.decoder(skip_special_tokens=skip)
        for row, text in zip(rows, expected, strict=True):
            stream.reset()
            assert "".join(map(stream.next, row)) + stream.flush() == text


@pytest.mark.parametrize("name", ["gpt2", "llama-2"])
def test_a_prompt_that_ends_inside_a_character_is_not_repeated(name):
    tok = anytok.load(zoo.folder(name) / "tokenizer.json")
    *prompt, last = tok.encode("green 🦉")
    assert tok.decoder(prompt_ids=prompt).next(last) == "🦉"


def test_skipping_special_tokens_keeps_other_added_tokens():
    tok = anytok.load(zoo.folder("modernbert"))
    assert tok.decode(tok.encode("a      b"), skip_special_tokens=True) == "a      b"


def test_a_ragged_batch_decodes():
    tok = anytok.load(zoo.folder("gpt2"))
    assert tok.decode_batch(tok.encode_batch(TEXTS)) == TEXTS
    assert b"".join(map(tok.token_bytes, tok.encode(TEXTS[3]))) == tok.decode_bytes(tok.encode(TEXTS[3]))
