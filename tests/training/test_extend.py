import random
import re
from collections import Counter
from itertools import pairwise

import pytest
from msgspec.structs import replace
from trained import load, merges_of, prose, saved

import anytok
from anytok import TokenizerError, UnsupportedError
from anytok._kernel import Segmenter
from anytok.compiler.models import compile_model
from anytok.core import Core
from anytok.spec import BPE, Spec, WordLevel
from anytok.training.outline import BYTE_TOKENS

MODELS = ["gpt2", "roberta", "modernbert", "llama-2", "llama-3", "qwen3", "bert", "t5"]
RANKED = ["llama-2-sp", "llama-3-meta", "tiktoken/r50k_base.tiktoken"]


def unreachable(new, first):
    """The new tokens that the merges do not make of their own text."""
    model = Segmenter(compile_model(replace(new.spec.model, ignore_merges=False), False))
    tokens = enumerate(new.spec.model.vocab[first:], first)
    return [token for id_, token in tokens if model.ids_of(token.encode()) != [id_]]


@pytest.mark.parametrize("name", MODELS + RANKED)
def test_old_ids_stay_and_new_tokens_are_used(name):
    old = load(name)
    new = anytok.extend(old, iter(prose()), 500)
    assert new.vocab_size == old.vocab_size + 500
    tokens = new.spec.tokens()
    assert tokens[: old.vocab_size] == old.spec.tokens()
    assert len(set(tokens[old.vocab_size :]) - {None, *old.spec.tokens()}) == 500
    assert replace(new.spec, model=old.spec.model) == old.spec
    if isinstance(old.spec.model, BPE):
        assert new.spec.model.merges.startswith(old.spec.model.merges)
        assert unreachable(new, old.vocab_size) == []
    text = "".join(prose(1)[:10]) + "".join(old.core.special_ids)[:200]
    ids = new.encode(text, parse_special=True)
    assert ids == saved(new).encode(text).ids
    assert sum(id_ >= old.vocab_size for id_ in ids) > len(ids) / 5
    if old.spec.model.unk_id not in old.encode(text):
        assert new.decode(ids) == old.decode(old.encode(text, parse_special=True))


@pytest.mark.parametrize("name", ["llama-2-sp", "t5"])
def test_what_could_be_saved_exactly_still_can(name):
    old = load(name)
    new = anytok.extend(old, prose(), 2500)
    text = "".join(" " * length + word for length, word in enumerate(prose(1)[1].split()[:40]))
    assert saved(new).encode(text).ids == new.encode(text)
    plain = "".join(" " * length + "of" for length in range(70))
    assert new.encode(plain) == old.encode(plain)


def test_no_new_token_merges_a_byte_token():
    vocab = ["<unk>", *BYTE_TOKENS, *"<>0x41y"]
    model = BPE(vocab, ranks=[0] * len(vocab), unk_id=0, byte_fallback=True)
    new = anytok.extend(anytok.Tokenizer(Core.of(Spec(model), "")), ["y<0x41>"] * 3 + ["y<0x41"] * 3 + ["yyyy"], 7)
    assert "y<0x41" in new.spec.model.vocab
    assert new.encode("yA") == [vocab.index("y"), vocab.index("<0x41>")]


def test_extending_continues_training():
    whole = anytok.train(prose(), 1500)
    assert anytok.extend(anytok.train(prose(), 700), prose(), 800).spec == whole.spec


def test_each_merge_is_the_commonest_pair_of_the_old_tokens():
    old, texts = load("gpt2"), prose()[:6]
    reference = saved(old)
    counts = Counter(word for text in texts for word, _ in reference.pre_tokenizer.pre_tokenize_str(text))
    words = {" ".join(token.value for token in reference.model.tokenize(word)): n for word, n in counts.items()}
    for left, right in merges_of(anytok.extend(old, texts, 60))[-60:]:
        pairs = Counter(pair for word, n in words.items() for pair in list(pairwise(word.split())) * n)
        assert pairs[left, right] == max(pairs.values())
        pair = re.compile(rf"(?<!\S){re.escape(left)} {re.escape(right)}(?!\S)")
        words = {pair.sub(lambda found: found[0].replace(" ", ""), word): n for word, n in words.items()}


@pytest.mark.parametrize("seed", range(30))
def test_ranked_tokens_that_no_merge_reached_hide_no_new_one(seed):
    rng = random.Random(seed)
    vocab = list(dict.fromkeys([*"abc", *("".join(rng.choices("abc", k=rng.randint(2, 4))) for _ in range(25))]))
    old = anytok.Tokenizer(Core.of(Spec(BPE(vocab, ranks=list(range(len(vocab))), ignore_merges=True)), "test"))
    new = anytok.extend(old, ["".join(rng.choices("abc", k=30)) for _ in range(200)], 60)
    assert unreachable(new, old.vocab_size) == []


def test_characters_that_fell_back_to_bytes_compete_with_merges():
    old = load("llama-2")
    new = anytok.extend(old, ["龘" * 3 + " "] * 50 + ["zqzq "] * 20 + ["鱻\n"], 4)
    assert {"龘", "龘龘"} <= set(new.vocabulary)
    assert not {"鱻", "\n"} & set(new.vocabulary)
    assert unreachable(new, old.vocab_size) == []


@pytest.mark.parametrize("name", ["bert", "t5"])
def test_unknown_characters_come_first(name):
    old = load(name)
    new = anytok.extend(old, ["qzqzq " * 100, "ᚠᚢ"], 5)
    assert old.roles.unk in old.encode("ᚠᚢ")
    assert new.roles.unk not in new.encode("ᚠᚢ")


@pytest.mark.parametrize("name", ["gpt2", "bert", "t5"])
def test_added_tokens_above_the_vocabulary_keep_their_ids(name):
    old = load(name).with_tokens(["<|one|>", "<|two|>"], special=True)
    new = anytok.extend(old, [*prose(), "<|one|>" * 1000], 50)
    assert new.encode("<|two|>") == old.encode("<|two|>") == saved(new).encode("<|two|>").ids
    assert new.spec == anytok.extend(old, prose(), 50).spec


def test_refusals():
    with pytest.raises(TokenizerError, match=r"can give only 1 new tokens, not 5"):
        anytok.extend(anytok.train(["ab"], 257), ["abc"], 5)
    with pytest.raises(TokenizerError, match="no words"):
        anytok.extend(load("gpt2"), [], 5)
    with pytest.raises(UnsupportedError, match="WordLevel"):
        anytok.extend(anytok.Tokenizer(Core.of(Spec(WordLevel(["a"], 0)), "test")), ["b"], 1)
