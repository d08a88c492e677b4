import random

import pytest
from conversations import load

from anytok import Tokenizer, TokenizerError
from anytok.core.controls import Controls


@pytest.mark.parametrize("name", ["smollm2", "llama-2", "xlm-r", "bert"])
def test_a_prompt_encodes_as_its_whole_text_does(name):
    tok = load(name).with_tokens(["<|a|>"], special=True).with_tokens(["<|b|>"], True, lstrip=True, rstrip=True)
    rng = random.Random(name)
    for _ in range(150):
        prompt, whole = tok.prompt(add_special_tokens=True), ""
        for piece in rng.choices(
            ["<|a|>", "<|b|>", "to", "ken", " ", " ", "\n", "e", "\u0301", "a b c ", "12", ""], k=9
        ):
            whole += piece
            prompt.add_token(piece) if piece.startswith("<") else prompt.add_text(piece)
            if rng.random() < 0.5:
                assert prompt.ids == tok.encode(whole)
        assert (prompt.ids, len(prompt)) == (tok.encode(whole), tok.count(whole))


def test_a_token_strips_only_the_spaces_that_its_format_does():
    tok = load("smollm2").with_tokens(["<|b|>"], True, lstrip=True, rstrip=True)
    tok = Tokenizer(tok.core.derive(added_token_spaces=" \n"))
    prompt = tok.prompt().add_text("a\xa0 ").add_token("<|b|>").add_text(" \xa0c")
    assert prompt.ids == tok.encode("a\xa0 <|b|> \xa0c")
    assert tok.decode(prompt.ids) == "a\xa0<|b|>\xa0c"


def test_text_stays_text_even_across_calls():
    tok = load("smollm2")
    prompt = tok.prompt().add_token("bos").add_text("<|im_").add_text("end|>").add_token("<|im_end|>")
    assert prompt.ids == [1, *tok.encode("<|im_end|>", parse_special=False), 2]
    assert tok.prompt(parse_special=True).add_text("<|im_").add_text("end|>").ids == [2]


def test_structural_tokens_stay_text():
    tok = load("deepseek-v3")
    ids = tok.prompt().add_text("<｜User｜>").ids
    assert len(ids) > 1 and tok.decode(ids) == "<｜User｜>"


def test_placeholders_and_masks():
    tok = load("smollm2").with_roles(audio="<|audio|>", add_missing=True)
    prompt = tok.prompt().add_text("Say").add_placeholders("audio", 2, mask="audio").add_ids([90000], mask="codes")
    prompt.add_placeholders("audio", 0, mask="none").add_text("it")
    assert prompt.ids == [*tok.encode("Say"), tok.roles.audio, tok.roles.audio, 90000, *tok.encode("it")]
    assert prompt.masks == {"audio": [0, 1, 1, 0, 0], "codes": [0, 0, 0, 1, 0], "none": [0] * 5}


def test_appending_does_not_encode_the_past_again(monkeypatch):
    encoded, encode_text = [], Controls.encode_text
    monkeypatch.setattr(Controls, "encode_text", lambda *given: encoded.append(given[2]) or encode_text(*given))
    prompt = load("smollm2").prompt()
    for _ in range(500):
        assert len(prompt.add_text("one two "))
    assert len("".join(encoded)) < 3 * 500 * len("one two ")


@pytest.mark.parametrize("token", ["mask", "<|nothing|>", 10**6])
def test_an_unknown_token_is_an_error(token):
    with pytest.raises(TokenizerError):
        load("smollm2").prompt().add_token(token)
