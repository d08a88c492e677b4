"""`tok.sample` draws from its references' distributions."""

import itertools
import math
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import families
import generated
import pytest
import sentencepiece
import tokenizers
import zoo
from engines import of_spec

import anytok
from anytok.spec import BPE, Spec, Unigram

DRAWS = 6000
SAMPLING = [name for name in families.FAMILIES if name != "WordPiece"]


def draws(tokenizer, text, **options):
    return Counter(
        tuple(tokenizer.sample(text, seed=seed, add_special_tokens=False, **options)) for seed in range(DRAWS)
    )


def differ(ours, theirs):
    """A chi-squared test of outcomes and of their lengths. tokenizers takes no seed, so chance fails it once in 1e9."""
    for key in tuple, len:
        cells = [Counter(map(key, side.elements())) for side in (ours, theirs)]
        pairs = [(cells[0][name], cells[1][name]) for name in cells[0] | cells[1]]
        common = [pair for pair in pairs if sum(pair) >= 40]
        common.append((DRAWS - sum(pair[0] for pair in common), DRAWS - sum(pair[1] for pair in common)))
        statistic = sum((one - other) ** 2 / (one + other) for one, other in common if one + other)
        if statistic > len(common) + 2 * math.sqrt(21 * len(common)) + 42:
            return True
    return False


def tokenizers_draws(path, text, dropout):
    reference = tokenizers.Tokenizer.from_file(str(path))
    reference.model.dropout = dropout
    return Counter(tuple(row.ids) for row in reference.encode_batch_fast([text] * DRAWS, add_special_tokens=False))


@pytest.mark.parametrize(
    ("name", "text", "dropout"),
    [
        ("gpt2", " unrelenting", 0.3),
        ("gpt2", "aaaaaaa 東", 0.6),
        ("llama-3", " nevertheless", 0.5),
        ("llama-2", "on a 🦉", 0.7),
    ],
)
def test_dropout_as_in_tokenizers(name, text, dropout):
    path = zoo.folder(name) / "tokenizer.json"
    tokenizer, theirs = anytok.load(path), tokenizers_draws(path, text, dropout)
    assert not differ(draws(tokenizer, text, dropout=dropout), theirs)
    assert differ(draws(tokenizer, text, dropout=dropout - 0.15), theirs)


def test_a_rank_file_drops_merges_as_its_saved_form_does(tmp_path):
    tokenizer = families.load("tiktoken/r50k_base.tiktoken")
    tokenizer.save(tmp_path)
    theirs = tokenizers_draws(tmp_path / "tokenizer.json", " another", 0.5)
    assert not differ(draws(tokenizer, " another", dropout=0.5), theirs)


@pytest.mark.parametrize(
    ("name", "text", "option", "value"),
    [
        ("SentencePiece BPE", "unrelenting", "dropout", 0.1),
        ("SentencePiece BPE", "the      🦉", "dropout", 0.4),
        ("SentencePiece Unigram", "the rain", "alpha", 0.2),
        ("SentencePiece Unigram", "on東京 it", "alpha", 0.1),
    ],
)
def test_as_in_sentencepiece(name, text, option, value):
    tokenizer = families.load(name)
    reference = sentencepiece.SentencePieceProcessor(model_file=tokenizer.source)
    rows = (reference.encode(text, enable_sampling=True, alpha=value, nbest_size=-1) for _ in range(DRAWS))
    theirs = Counter(map(tuple, rows))
    assert not differ(draws(tokenizer, text, **{option: value}), theirs)
    assert differ(draws(tokenizer, text, **{option: value + 0.2}), theirs)


@pytest.mark.parametrize("alpha", [0, 0.5, 2])
def test_unigram_draws_each_path_by_its_weight(alpha):
    pieces, scores = ["a", "aa", "aaa"], [-1.0, -1.5, -3.5]
    paths = [
        path for size in range(6) for path in itertools.product(range(3), repeat=size) if sum(path) + len(path) == 5
    ]
    weights = [math.exp(alpha * sum(scores[id_] for id_ in path)) for path in paths]
    expected = Counter(random.Random(0).choices(paths, weights, k=DRAWS))
    assert not differ(draws(of_spec(Spec(Unigram(pieces, scores, None, -20.0))), "aaaaa", alpha=alpha), expected)


@pytest.mark.parametrize("family", SAMPLING)
def test_a_sample_spells_its_text_and_leaves_encoding_alone(family):
    tokenizer, rng = families.load(family), random.Random(1)
    for seed in range(60):
        text = families.text(rng)
        before = tokenizer.encode(text)
        assert tokenizer.decode(tokenizer.sample(text, seed=seed)) == tokenizer.decode(before)
        assert tokenizer.encode(text) == before


def test_the_least_dropout_gives_the_ids_of_encode_in_any_pipeline():
    rng, tried = random.Random(2), 0
    for tokenizer, phrases in families.generated_tokenizers(60):
        if isinstance(model := tokenizer.spec.model, BPE) and not model.ignore_merges:
            tried += 1
            for text in (generated.text(rng, phrases) for _ in range(30)):
                for options in {}, {"add_special_tokens": False, "parse_special": False}:
                    assert tokenizer.sample(text, dropout=1e-15, seed=0, **options) == tokenizer.encode(text, **options)
    assert tried > 5


@pytest.mark.parametrize("family", ["SentencePiece BPE", "llama2.c", "gguf/llama-spm.gguf", "GGUF"])
def test_the_least_dropout_gives_the_ids_of_encode_in_any_format(family):
    tokenizer, rng = families.load(family), random.Random(3)
    for text in (families.text(rng) for _ in range(100)):
        assert tokenizer.sample(text, dropout=1e-15, seed=0) == tokenizer.encode(text)


def test_seeds():
    tokenizer, text = families.load("gpt2"), "Unrelenting rainfall overwhelmed the embankments. " * 200
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: tuple(tokenizer.sample(text, seed=-5)), range(8)))) == 1
    assert len({tuple(tokenizer.sample(text, seed=seed)) for seed in (0, 1, None, None)}) == 4
    assert len({tokenizer.sample(f"Unrelenting {number}", 0.5, seed=0)[0] for number in range(50)}) > 1


@pytest.mark.parametrize("family", ["byte-level BPE", "SentencePiece BPE", "Unigram"])
def test_empty_and_huge_words(family):
    tokenizer, word = families.load(family), "ab" * 100_000
    assert tokenizer.sample("") == tokenizer.encode("")
    assert tokenizer.decode(tokenizer.sample(word), skip_special_tokens=True) == word


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("gpt2", {"alpha": 0.1}, "alpha is for Unigram"),
        ("t5", {"dropout": 0.1}, "dropout is for BPE"),
        ("gpt2", {"dropout": 1.5}, "from 0 to 1,"),
        ("gpt2", {"dropout": math.nan}, "from 0 to 1,"),
        ("t5", {"alpha": -1}, "alpha must be"),
        ("bert", {}, "WordPiece"),
    ],
)
def test_refusals(family, options, message):
    with pytest.raises(anytok.TokenizerError, match=message):
        families.load(family).sample("text", **options)


def test_a_character_that_nothing_spells_is_named():
    with pytest.raises(anytok.TokenizerError, match="'b'"):
        of_spec(Spec(Unigram(["a"], [-1.0], None, -20.0))).sample("aba")
