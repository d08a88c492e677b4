import json
import random
from array import array

import pytest
import tokenizers
import zoo

from anytok import TokenizerError, UnsupportedError
from anytok.formats.huggingface import tokenizer_json
from anytok.spec import Slot, Unigram, steps

BPE = {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]}


def document(model=BPE, **fields):
    return json.dumps({"version": "1.0", "model": model, **fields})


def read(model=BPE, **fields):
    return tokenizer_json.read(document(model, **fields).encode())


def added(content, **flags):
    defaults = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    return {"id": 99, "content": content, **defaults, **flags}


@pytest.mark.parametrize("name", ["gpt2", "bert", "t5", "modernbert", "llama-2"])
def test_real_files_give_the_reference_vocabulary(name):
    path = zoo.folder(name) / "tokenizer.json"
    spec, reference = tokenizer_json.read(path.read_bytes()), tokenizers.Tokenizer.from_file(str(path))
    assert {token: at for at, token in enumerate(spec.tokens())} == reference.get_vocab()
    model = json.loads(reference.to_str())["model"]
    if isinstance(spec.model, Unigram):
        assert spec.model.scores == [score for _, score in model["vocab"]]
    elif "merges" in model:
        ids = model["vocab"]
        assert list(array("I", spec.model.merges)) == [ids[t] for a, b in model["merges"] for t in (a, b, a + b)]


def test_scores_are_rounded_as_the_reference_rounds_them():
    rng = random.Random(1)
    numbers = ["0", "-3", "-0.0", "1e-320", "0e999", "1E+2", "-123456789012345678901234567890", "1e-400"]
    for _ in range(5000):
        fraction = "".join(rng.choices("0123456789", k=rng.randint(1, 25)))
        numbers.append(f"{rng.choice(['', '-'])}{rng.randint(0, 30)}.{fraction}{rng.choice(['', '', 'e-7', 'e12'])}")
    vocab = ",".join(f'["t{at}",{number}]' for at, number in enumerate(numbers))
    text = f'{{"model":{{"type":"Unigram","vocab":[{vocab}]}}}}'
    expected = [score for _, score in json.loads(tokenizers.Tokenizer.from_str(text).to_str())["model"]["vocab"]]
    assert expected != [float(number) for number in numbers]
    assert tokenizer_json.read(text.encode()).model.scores == expected


def test_added_tokens_get_the_ids_that_the_reference_gives():
    entries = [added("x", special=True), added(""), added("ab"), added("y"), added("x", lstrip=True)]
    reference = tokenizers.Tokenizer.from_str(document(added_tokens=entries))
    tokens = read(added_tokens=entries).added_tokens
    assert {token.content: token.id for token in tokens} == {t: reference.token_to_id(t) for t in ("x", "ab", "y")}
    assert (tokens[0].special, tokens[0].lstrip) == (True, True)


def test_components_without_a_type_are_known_by_their_fields():
    spec = read(
        {"vocab": {"a": 0, "b": 1}, "unk_token": "a"},
        normalizer={"strip_left": True, "strip_right": False},
        decoder={"prefix": "@", "cleanup": False},
        post_processor={"cls": ["a", 0], "sep": ["b", 1]},
    )
    assert type(spec.model).__name__ == "WordLevel"
    assert spec.normalizers == (steps.Strip(True, False),)
    assert spec.decoders == (steps.WordPieceDecoder("@", False),)
    assert spec.single == (Slot((0,)), Slot("A"), Slot((1,)))


@pytest.mark.parametrize(
    ("fields", "error", "words"),
    [
        ({"model": {**BPE, "type": "Novel"}}, UnsupportedError, "Novel"),
        ({"normalizer": {"type": "Novel"}}, UnsupportedError, "normalizer 'Novel'"),
        ({"pre_tokenizer": {"type": "Novel"}}, UnsupportedError, "pre-tokenizer 'Novel'"),
        ({"decoder": {"type": "Novel"}}, UnsupportedError, "decoder 'Novel'"),
        ({"version": "3.0"}, UnsupportedError, "3.0"),
        ({"model": {**BPE, "vocab": {"a": 1 << 40}}}, UnsupportedError, "limit"),
        ({"model": {**BPE, "vocab": {"a": 0, "b": 0}}}, TokenizerError, "share the id 0"),
        ({"model": {**BPE, "vocab": {"a": -1}}}, TokenizerError, "negative"),
        ({"model": {**BPE, "merges": ["b a"]}}, TokenizerError, "'ba'"),
        ({"model": {**BPE, "merges": ["a b a", "b"]}}, TokenizerError, "merge 1"),
        ({"model": {**BPE, "unk_token": "?"}}, TokenizerError, "unk_token"),
        ({"model": {"vocab": [["a", 0.0]], "unk_id": 1}}, TokenizerError, "unk_id 1"),
        ({"pre_tokenizer": {"type": "Digits"}}, TokenizerError, "missing or wrong field"),
        ({"post_processor": {"cls": ["a", 7], "sep": ["b", 1]}}, TokenizerError, "id 7"),
    ],
)
def test_refusals_name_the_cause(fields, error, words):
    with pytest.raises(error, match=words):
        read(**fields)


def test_dropout_is_left_out():
    plain, dropping = (json.dumps({"model": {**BPE, "dropout": dropout}}).encode() for dropout in (None, 0.5))
    assert tokenizer_json.read(dropping) == tokenizer_json.read(plain)
