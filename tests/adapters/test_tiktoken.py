import pickle
import random
import subprocess
import sys
from functools import cache

import pytest
import tiktoken
import zoo
from conversations import load
from tiktoken.load import load_tiktoken_bpe
from tiktoken_ext import openai_public

import anytok
from anytok import tiktoken as ours


@cache
def pair(name):
    folder = zoo.data("zoo/tiktoken")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANYTOK_PATH", str(folder))
        patch.setenv("TIKTOKEN_CACHE_DIR", "")
        patch.setattr(
            openai_public, "load_tiktoken_bpe", lambda url, **_: load_tiktoken_bpe(str(folder / url.split("/")[-1]))
        )
        return ours.get_encoding(name), tiktoken.Encoding(**openai_public.ENCODING_CONSTRUCTORS[name]())


def outcome(method, *args, **kwargs):
    try:
        return method(*args, **kwargs)
    except (KeyError, ValueError, OverflowError, TypeError) as error:
        return next(kind for kind in (KeyError, ValueError, OverflowError, TypeError) if isinstance(error, kind))


@pytest.mark.parametrize("name", ["p50k_edit", "cl100k_base", "o200k_harmony"])
def test_every_method_behaves_as_tiktokens(name):
    mine, theirs = pair(name)

    def same(method, *args, **kwargs):
        got, expected = (outcome(getattr(each, method), *args, **kwargs) for each in (mine, theirs))
        assert got.tolist() == expected.tolist() if hasattr(expected, "tolist") else got == expected, (
            method,
            args,
            kwargs,
        )

    for attribute in (
        "name",
        "n_vocab",
        "max_token_value",
        "eot_token",
        "special_tokens_set",
        "_pat_str",
        "_mergeable_ranks",
    ):
        assert getattr(mine, attribute) == getattr(theirs, attribute)
    same("token_byte_values")
    rng, special = random.Random(name), sorted(theirs.special_tokens_set)[:4]
    pieces = [*special, "<|", "hello", " wor", "ld", "  ", "\n", "🦉", "\udc9a", "1234", "中"]
    for _ in range(200):
        text = "".join(rng.choices(pieces, k=rng.randint(0, 5)))
        options = {
            "allowed_special": rng.choice(["all", set(), {*rng.sample(special, 2), "hello"}]),
            "disallowed_special": rng.choice(["all", (), special[:1], {"ld"}]),
        }
        same("encode", text)
        same("encode", text, **options)
        same("encode_to_numpy", text.replace("\udc9a", ""), **options)
        same("encode_ordinary", text)
        ids = theirs.encode(text, allowed_special="all")[rng.randint(0, 1) :]
        # Two of harmony's names share this id, and tiktoken's choice between them varies from run to run.
        ids = [id_ for id_ in ids if id_ != 200018]
        for method in ("decode", "decode_bytes", "decode_tokens_bytes", "decode_with_offsets"):
            same(method, ids)
        same("decode", ids, errors=rng.choice(["strict", "ignore"]))
        if rng.random() < 0.1:
            same("encode_batch", [text, "a"], **options)
            same("encode_ordinary_batch", [text, "a"], num_threads=2)
            same("decode_batch", [ids, []])
            same("decode_bytes_batch", [ids, []])
    for token in ("hello", b"\xff", special[0], "not one token", b"\xff\xfe\xfd"):
        same("encode_single_token", token)
    for id_ in (0, theirs.eot_token, 100256, 10**7, -1):
        same("decode", [id_])
        same("decode_single_token_bytes", id_)
        same("is_special_token", id_)
    same("encode", None)


@pytest.mark.parametrize(
    "text", ["", "hello fanta", "a  \n ", "x 🦉", "a<|endoftext|>", "<|endoftext|> 12", "b\u3000\u3000"]
)
def test_unstable_endings(text):
    (ids, completions), (expected_ids, expected) = (
        e.encode_with_unstable(text, allowed_special="all") for e in pair("p50k_edit")
    )
    assert (ids, sorted(completions)) == (expected_ids, sorted(expected))


def test_names_are_tiktokens():
    assert sorted(ours.list_encoding_names()) == sorted(tiktoken.list_encoding_names())
    prefixes = tiktoken.model.MODEL_PREFIX_TO_ENCODING
    for model in [*tiktoken.model.MODEL_TO_ENCODING, *prefixes, *(p + "x" for p in prefixes), "gpt-4.5", "o2", ""]:
        assert outcome(ours.encoding_name_for_model, model) == outcome(tiktoken.encoding_name_for_model, model)
    assert outcome(ours.get_encoding, "none") is ValueError


def test_extending_and_pickling():
    base, _ = pair("p50k_edit")
    assert pickle.loads(pickle.dumps(base)) is base is ours.encoding_for_model("code-davinci-edit-001")
    extended = ours.Encoding(
        "mine", pat_str=base._pat_str, mergeable_ranks=base._mergeable_ranks, special_tokens={"<x>": 60000}
    )
    assert pickle.loads(pickle.dumps(extended)).encode("a<x>", allowed_special={"<x>"}) == [64, 60000]


def test_any_tokenizer_can_stand_in():
    tok = load("smollm2")
    encoding = tok.to_tiktoken()
    ids = encoding.encode("a<|im_start|><|im_end|>", allowed_special={"<|im_end|>"}, disallowed_special=())
    assert ids == [*tok.encode("a<|im_start|>", parse_special=False), 2]
    assert encoding.decode(ids) == "a<|im_start|><|im_end|>"
    assert outcome(encoding.encode, "<|im_end|>") is ValueError


def test_a_second_load_does_not_decode_the_spec():
    tok = anytok.load(load("smollm2").source)
    assert (
        tok.with_tokens(["<new>"], special=True).to_tiktoken().special_tokens_set
        == {"<new>", *tok.to_tiktoken().special_tokens_set}
        != tok.to_tiktoken().special_tokens_set
    )
    script = (
        "import sys, anytok; encoding = anytok.load(sys.argv[1]).to_tiktoken()\n"
        "print(encoding.decode(encoding.encode('hi')), encoding.eot_token, 'anytok.spec' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tok.source], text=True).split() == [
        "hi",
        "0",
        "False",
    ]
