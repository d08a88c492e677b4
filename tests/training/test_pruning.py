"""`prune` keeps what any text needs, and `token_map` leads back to the old ids."""

import json
import random
import re
from functools import cache
from pydoc_data.topics import topics

import families
import generated
import pytest
import tokenizers
import zoo
from engines import of_spec

import anytok
from anytok._kernel import Segmenter
from anytok.cli import main
from anytok.spec import BPE, Spec, WordLevel, steps
from anytok.spec.byte_alphabet import unspell

TEXTS = [text[:6000] for text in topics.values()]
NAMES = [*(name for name in families.FAMILIES if name != "tekken"), "gguf/bert-bge.gguf", "gguf/llama-spm.gguf"]
SIZE = 3000


@cache
def pruned(name, size=SIZE):
    old = families.load(name)
    return old, anytok.prune(old, TEXTS, size)


def own_encodings(tokenizer):
    """The tokens that the model makes of their own text."""
    tables, vocab = tokenizer.core.model_tables, tokenizer.spec.model.vocab
    segmenter, key = Segmenter(tables), unspell if tables.get("byte_level") else str.encode
    return {token for id_, token in enumerate(vocab) if token and segmenter.ids_of(key(token) or b"") == [id_]}


def assert_faithful(old, new, texts):
    """Each text decodes as before, and has the same tokens if all of those were kept."""
    origins = anytok.token_map(old, new).ids.tolist()
    assert len(origins) == new.vocab_size
    assert origins == sorted(set(origins))
    for text in texts:
        before, after = old.encode(text), new.encode(text)
        assert new.decode(after) == old.decode(before)
        if set(origins).issuperset(before):
            assert [origins[id_] for id_ in after] == before


@pytest.mark.parametrize("name", NAMES)
def test_every_family(name):
    (old, new), rng = pruned(name), random.Random(0)
    assert new.vocab_size == len(new.vocabulary) == SIZE
    assert_faithful(old, new, [*(families.text(rng) for _ in range(100)), *TEXTS[0].split(".")])
    assert own_encodings(new) >= own_encodings(old) & set(new.vocabulary)
    assert {role: new.id_to_token(id_) for role, id_ in new.roles.items()} == {
        role: old.id_to_token(id_) for role, id_ in old.roles.items()
    }
    assert new.core.special_ids.keys() == old.core.special_ids.keys()
    assert sum(map(new.count, TEXTS)) < 1.15 * sum(map(old.count, TEXTS))


@pytest.mark.parametrize("name", ["byte-level BPE", "byte-fallback BPE", "WordPiece", "Unigram", "rank file"])
def test_tokenizers_loads_it(name, tmp_path):
    (_, new), rng = pruned(name), random.Random(1)
    new.save(tmp_path)
    reference = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    for text in [*(families.text(rng) for _ in range(50)), *TEXTS[:5]]:
        assert reference.encode(text).ids == new.encode(text, parse_special=True)


def least_size(tokenizer):
    try:
        return anytok.prune(tokenizer, ["a b"], 1).vocab_size
    except anytok.UnsupportedError:
        raise
    except anytok.TokenizerError as error:
        return int(re.search(r"at least (\d+)", str(error))[1])


def test_generated_tokenizers():
    rng, tried = random.Random(2), 0
    for old, phrases in families.generated_tokenizers(60):
        texts = [generated.text(rng, phrases) for _ in range(40)]
        try:
            before = [old.encode(text) for text in texts]
            least = least_size(old)
        except anytok.TokenizerError:
            continue
        size = rng.randint(least, max(least, len(old.vocabulary)))
        new, tried = anytok.prune(old, texts[:20], size), tried + 1
        origins = anytok.token_map(old, new).ids.tolist()
        assert new.vocab_size == len(origins) == size
        for text, ids in zip(texts, before, strict=True):
            after = [origins[id_] for id_ in new.encode(text)]
            if set(origins).issuperset(ids) and old.spec.model.unk_id not in ids:
                assert after == ids
    assert tried > 30


def test_the_smallest_size_is_named_and_works():
    old = families.load("gpt2")
    assert least_size(old) == 257
    assert anytok.prune(old, TEXTS, 257).count("hello") == 5


def test_a_rare_leaf_goes_before_the_unused_token_that_a_common_one_needs():
    vocab = ["a", "b", "c", "ab", "abc", "cc"]
    old = of_spec(Spec(BPE(vocab, ranks=list(range(6))), pre_tokenizers=(steps.WhitespaceSplit(),)))
    kept = [list(anytok.prune(old, ["abc abc abc cc"], size).vocabulary)[3:] for size in (6, 5, 4, 3)]
    assert kept == [["ab", "abc", "cc"], ["ab", "abc"], ["ab"], []]


def test_runs_of_spaces_count_where_nothing_divides_the_text():
    old, text = families.load("llama-2"), "def f():\n        return 1\n" * 20
    assert anytok.prune(old, [text], 500).count(text) == old.count(text)


def test_unused_tokens_go_in_order_of_rarity():
    new = anytok.prune(families.load("bert"), ["heron"], 5000)
    assert "heron" in new.vocabulary
    assert "people" in new.vocabulary
    assert "[unused1]" not in new.vocabulary


def test_weights_and_threads():
    old, inputs = families.load("gpt2"), [[" river"] * 3, [" mountain"] * 2]
    assert anytok.prune(old, inputs, 262, weights=[9, 1]).count(" river") == 1
    assert anytok.prune(old, inputs, 262, weights=[1, 9]).count(" river") > 1
    assert anytok.prune(old, TEXTS, SIZE, threads=1).fingerprint == pruned("byte-level BPE")[1].fingerprint


def test_word_level():
    words = {"vocab": ["?", "a", "b", "c"]}
    old = of_spec(Spec(WordLevel(**words, unk_id=0), pre_tokenizers=(steps.WhitespaceSplit(),)))
    assert anytok.prune(old, ["c c b"], 2).encode("a b c") == [0, 0, 1]
    with pytest.raises(anytok.UnsupportedError, match="no unknown token"):
        anytok.prune(of_spec(Spec(WordLevel(**words, unk_id=None))), ["a"], 2)


def test_refusals():
    old = families.load("gpt2")
    with pytest.raises(anytok.TokenizerError, match="only 50257 tokens"):
        anytok.prune(old, TEXTS, 60000)
    with pytest.raises(anytok.TokenizerError, match="no words"):
        anytok.prune(old, [""], 1000)
    with pytest.raises(TypeError, match="min_frequency"):
        anytok.prune(old, TEXTS, 1000, min_frequency=2)
    with pytest.raises(anytok.UnsupportedError, match="spell alike"):
        anytok.token_map(old, families.load("bert"))


@pytest.mark.parametrize("name", ["byte-level BPE", "byte-fallback BPE", "WordPiece", "Unigram", "rank file"])
def test_the_map_spells_each_new_token(name):
    old = families.load(name)
    new = anytok.extend(old, [*TEXTS[:20], "привет, мир " * 50], 150)
    rows = anytok.token_map(old, new).tolist()
    assert rows[: old.vocab_size] == [[id_] for id_ in range(old.vocab_size)]
    spelt = {id_: row for id_, row in enumerate(rows) if id_ >= old.vocab_size and old.spec.model.unk_id not in row}
    assert len(spelt) > 100
    assert all(b"".join(map(old.token_bytes, row)) == new.token_bytes(id_) for id_, row in spelt.items())


def test_the_map_spells_tokens_that_end_inside_a_character():
    old = families.load("gpt2")
    new = anytok.extend(old, zoo.documents("chinese", 10), 1000)
    rows = anytok.token_map(old, new)
    spelt = {new.token_bytes(id_): rows[id_].tolist() for id_ in range(old.vocab_size, new.vocab_size)}
    assert any(token.decode(errors="replace").endswith("\ufffd") for token in spelt)
    assert [token for token, row in spelt.items() if b"".join(map(old.token_bytes, row)) != token] == []


def test_the_map_of_added_tokens():
    old = families.load("gpt2")
    rows = anytok.token_map(old, old.with_tokens(["<née>"], special=True))
    assert rows[-1].tolist() == old.encode("<née>")


def test_the_command(tmp_path, capsys):
    corpus = tmp_path / "corpus.jsonl"
    corpus.write_text("".join(json.dumps({"text": text}) + "\n" for text in TEXTS), encoding="utf-8")
    source, output = families.load("gpt2").source, tmp_path / "pruned"
    assert main(["prune", "-t", source, str(corpus), "--vocab-size", "2000", "-o", str(output)]) == 0
    assert anytok.load(output).vocab_size == 2000
    assert "tokens" in capsys.readouterr().out.lower()
