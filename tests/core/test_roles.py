"""Roles, and the tokenizers that `with_roles`, `with_tokens` and `with_affixes` derive."""

import copy
import pickle
import random

import families
import numpy as np
import pytest
import tokenizers
import zoo

import anytok
from anytok import TokenizerError

SPEECH = {
    "speech_start": "<|vision_start|>",
    "speech_end": "<|vision_end|>",
    "speech_diffusion": "<|vision_pad|>",
    "pad": "<|image_pad|>",
}


@pytest.mark.parametrize(
    ("name", "roles"),
    [
        ("gpt2", {"bos": 50256, "eos": 50256, "unk": 50256}),
        ("bert", {"pad": 0, "unk": 100, "cls": 101, "sep": 102, "mask": 103}),
        ("xlm-r", {"bos": 0, "cls": 0, "pad": 1, "eos": 2, "sep": 2, "unk": 3, "mask": 250001}),
    ],
)
def test_repositories_that_name_no_roles_get_the_right_ones(name, roles):
    assert families.load(name).roles == roles


def test_a_lacking_role_is_none_only_if_it_is_standard():
    roles = families.load("gpt2").roles
    assert (roles.eos, roles.pad) == (50256, None)
    with pytest.raises(AttributeError, match="no role 'eso'"):
        _ = roles.eso


def test_a_speech_model_names_tokens_that_exist():
    base = families.load("qwen2.5")
    tok = base.with_roles(**SPEECH)
    assert [getattr(tok.roles, role) for role in SPEECH] == [151652, 151653, 151654, 151655]
    assert (tok.vocab_size, tok.roles.eos, base.roles.pad) == (base.vocab_size, base.roles.eos, 151643)


def test_a_missing_token_is_an_error_unless_it_is_added():
    base = families.load("bert")
    with pytest.raises(TokenizerError, match=r"no token '<audio>'.*add_missing=True"):
        base.with_roles(audio="<audio>")
    tok = base.with_roles(audio="<audio>", also="<audio>", eos="[SEP]", mask=None, add_missing=True)
    assert (tok.roles.audio, tok.roles.also, tok.roles.eos, tok.roles.mask) == (30522, 30522, 102, None)
    assert tok.encode("a<audio>") == [101, 1037, 30522, 102]
    assert tok.decode([1037, 30522], skip_special_tokens=True) == "a"
    assert base.vocab_size == 30522


def test_the_label_to_ignore_is_no_pad_id():
    with pytest.raises(TokenizerError, match="id -100 is not in the vocabulary"):
        families.load("gpt2").with_roles(pad=-100)


@pytest.mark.parametrize(("role", "message"), [("pad_token", "write pad="), ("items", "choose another")])
def test_a_role_that_could_not_be_read_back_is_refused(role, message):
    with pytest.raises(TypeError, match=message):
        families.load("gpt2").with_roles(**{role: 0})


@pytest.mark.parametrize("special", [False, True])
@pytest.mark.parametrize("name", ["gpt2", "bert", "t5", "llama-2"])
def test_added_tokens_act_as_in_tokenizers(name, special):
    added = ["Fox", "over", "<new>", "晴れ", "quick brown", "<new>"]
    theirs = tokenizers.Tokenizer.from_file(str(zoo.folder(name) / "tokenizer.json"))
    (theirs.add_special_tokens if special else theirs.add_tokens)(added)
    tok, rng = families.load(name).with_tokens(added, special=special), random.Random(name)
    assert list(map(tok.token_to_id, added)) == list(map(theirs.token_to_id, added))
    for _ in range(100):
        text = rng.choice(added).join(families.text(rng, 5) for _ in range(3))
        assert tok.encode(text) == theirs.encode(text).ids, text


@pytest.mark.parametrize("family", families.FAMILIES)
def test_every_family_takes_new_tokens(family):
    base = families.load(family)
    tok = base.with_tokens(["<one>", "<two>"], special=True)
    assert tok.encode("<two><one>", False, parse_special=True) == [base.vocab_size + 1, base.vocab_size]
    assert tok.decode([base.vocab_size]) == "<one>"
    assert tok.encode("Plain text, as before.") == base.encode("Plain text, as before.")


def test_adding_a_special_token_again_changes_nothing():
    tok = families.load("roberta")
    assert tok.with_tokens(["<mask>"]) is tok


def test_tokens_that_would_do_harm_are_refused():
    tok = families.load("gpt2")
    with pytest.raises(TokenizerError, match=r"'é' is how this vocabulary spells the bytes b'\\xe9'"):
        tok.with_tokens(["é"])
    with pytest.raises(TokenizerError, match="at least one character"):
        tok.with_tokens([""])
    with pytest.raises(TypeError, match="list of tokens"):
        tok.with_tokens("<new>")


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("tensors", [None, "np"])
def test_an_encoder_without_its_closing_token_stays_aligned(side, tensors):
    tok = families.load("modernbert").with_affixes(suffix=[])
    cls, sep, pad = tok.roles.cls, tok.roles.sep, tok.roles.pad
    one, two, three = tok.encode("one two three", add_special_tokens=False)
    batch = tok(
        ["one two three four", "one[SEP]"],
        padding=True,
        padding_side=side,
        truncation=True,
        max_length=4,
        return_tensors=tensors,
        return_special_tokens_mask=True,
        return_offsets_mapping=True,
    )
    if tensors:
        batch = {name: column.tolist() for name, column in batch.items()}

    def padded(row, fill):
        return [fill, *row] if side == "left" else [*row, fill]

    assert batch["input_ids"] == [[cls, one, two, three], padded([cls, one, sep], pad)]
    assert batch["attention_mask"] == [[1, 1, 1, 1], padded([1, 1, 1], 0)]
    assert batch["special_tokens_mask"] == [[1, 0, 0, 0], padded([1, 0, 0], 1)]
    assert list(map(tuple, batch["offset_mapping"][1])) == padded([(0, 0), (0, 3), (3, 8)], (0, 0))


def test_affixes_reach_every_way_of_encoding():
    tok = families.load("bert").with_affixes(prefix=["[MASK]", 0])
    stream, expected = tok.encoder(), [103, 0, 1037, 102]
    assert tok.encode("a") == tok.encode_with_offsets("a").ids == stream.feed("a") + stream.flush() == expected
    assert tok.encode_batch(["a"]).tolist() == [expected]
    assert tok.truncate("a b c", 4) == "a"
    pair = tok.with_affixes(suffix=["[PAD]"])("a", "b")
    assert (pair.input_ids, pair.token_type_ids) == ([103, 0, 1037, 102, 1038, 0], [0, 0, 0, 0, 1, 1])
    with pytest.raises(TokenizerError, match="no token '<s>'"):
        tok.with_affixes(prefix=["<s>"])


def test_derived_tokenizers_share_tables():
    base = families.load("gpt2")
    assert base.with_roles(pad=0).with_affixes(suffix=[0]).core.engine is base.core.engine
    assert base.with_tokens(["<new>"]).core._tables["inner"]["model"] is base.core._tables["inner"]["model"]


def saved(tok, folder):
    tok.save(folder)
    return anytok.load(folder)


@pytest.mark.parametrize("through", [lambda tok, _: pickle.loads(pickle.dumps(copy.deepcopy(tok))), saved])
@pytest.mark.parametrize("name", ["gpt2", "roberta", "llama-2", "SentencePiece BPE"])
def test_everything_survives(name, through, tmp_path):
    tok = (
        families.load(name)
        .with_tokens(["<plain>"], lstrip=True)
        .with_roles(speech_start="<speech>", pad="!", unk=None, add_missing=True)
        .with_affixes(prefix=["<speech>"], suffix=["?", "!"])
    )
    again, texts = through(tok, tmp_path), ["<s>a <mask></s> wow!!", "x  <plain><speech> y"]
    assert again.roles == tok.roles
    assert again(texts, padding=True) == tok(texts, padding=True)
    assert again(texts, texts, return_token_type_ids=True) == tok(texts, texts, return_token_type_ids=True)
    ids = tok.encode(texts[1], parse_special=True)
    assert again.decode(ids, skip_special_tokens=True) == tok.decode(ids, skip_special_tokens=True)


def test_an_affix_may_be_a_role_and_a_role_is_never_taken_for_a_word():
    bert = families.load("bert")
    assert {"sep", "eos"} & bert.vocabulary.keys()
    assert bert.with_affixes(["mask"], ["sep"]).encode("") == [bert.roles.mask, bert.roles.sep]
    with pytest.raises(TokenizerError, match="no pad token"):
        families.load("gpt2").with_affixes(suffix=["pad"])


def test_tokens_may_come_in_an_array_and_must_be_characters():
    bert = families.load("bert")
    assert bert.with_tokens(np.array(["zorbl"])).spec == bert.with_tokens(["zorbl"]).spec
    with pytest.raises(TokenizerError, match="surrogate"):
        bert.with_tokens(["a\ud800"])


def test_affixes_are_a_list_of_no_more_ids_than_a_file_may_have():
    tok = families.load("gpt2")
    assert tok.with_affixes(np.array([5]), [np.int64(6)]).encode("") == [5, 6]
    with pytest.raises(TypeError, match="list of tokens"):
        tok.with_affixes(np.int64(5))
    with pytest.raises(anytok.UnsupportedError, match="number of affixes"):
        tok.with_affixes([5] * 2000)
