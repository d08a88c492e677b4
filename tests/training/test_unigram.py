"""The Unigram trainer, beside a plain statement of each of its parts and beside its peers."""

import io
import math
import random
from collections import Counter
from functools import cache
from pydoc_data.topics import topics

import families
import numpy as np
import pytest
import sentencepiece
import tokenizers
import zoo

import anytok
from anytok._kernel import (
    REPEAT_FIELDS,
    Expectation,
    Lattice,
    Occurrences,
    RepeatFinder,
    Segmenter,
    Segments,
    WordCounts,
    spell_repeats,
)

TEXTS = [text[:5000] for text in topics.values()]
ALPHABET = "abé東"


def random_words(rng, longest):
    return {"".join(rng.choices(ALPHABET, k=rng.randint(1, longest))): rng.randint(1, 5) for _ in range(30)}


def segments_of(words):
    return Segments(WordCounts({word.encode(): count for word, count in words.items()}), ALPHABET)


def train(texts, size, **options):
    return anytok.train(texts, size, like=families.load("xlm-r"), **options)


@cache
def trained():
    return train(TEXTS, 1500)


@pytest.mark.parametrize("seed", range(10))
def test_seeds_are_the_maximal_repeats(seed):
    words = random_words(random.Random(seed), 8)
    counts, before, after = Counter(), {}, {}
    for word, count in words.items():
        for start in range(len(word)):
            for end in range(start + 1, len(word) + 1):
                counts[part := word[start:end]] += count
                before.setdefault(part, set()).add(word[:start][-1:])
                after.setdefault(part, set()).add(word[end:][:1])
    expected = {
        part: count
        for part, count in counts.items()
        if len(part) == 1 or (count >= 3 and all("" in side[part] or len(side[part]) > 1 for side in (before, after)))
    }
    segments = segments_of(words)
    occurrences = Occurrences(segments, 16)
    finder = RepeatFinder(occurrences, 3)
    for char in occurrences.groups:
        finder(char)
    found = np.frombuffer(finder.found, REPEAT_FIELDS)
    assert sorted(zip(map(bytes.decode, spell_repeats(segments, found)), found["count"], strict=True)) == sorted(
        expected.items()
    )


def expected_uses(word, scores):
    """The forward-backward algorithm, in logarithms."""
    edges = [(at, piece) for at in range(len(word)) for piece in scores if word.startswith(piece, at)]
    forward, backward = np.full((2, len(word) + 1), -math.inf)
    forward[0] = backward[-1] = 0
    for at, piece in edges:
        forward[at + len(piece)] = np.logaddexp(forward[at + len(piece)], forward[at] + scores[piece])
    for at, piece in reversed(edges):
        backward[at] = np.logaddexp(backward[at], backward[at + len(piece)] + scores[piece])
    for at, piece in edges:
        yield piece, math.exp(forward[at] + scores[piece] + backward[at + len(piece)] - backward[0])


@pytest.mark.parametrize("longest", [6, 300])
def test_expected_counts_after_dropping_pieces(longest):
    rng = random.Random(longest)
    words, pieces = random_words(rng, longest), [*{**random_words(rng, 4), **dict.fromkeys(ALPHABET)}]
    segments = segments_of(words)
    lattice = Lattice(segments, [piece.encode() for piece in pieces])
    lattice.match(0)
    lattice.locate()
    kept = [len(piece) == 1 or rng.random() < 0.6 for piece in pieces]
    lattice.keep(np.array(kept))
    scores = {piece: rng.uniform(-12, -8) for piece, keep in zip(pieces, kept, strict=True) if keep}
    lattice.set_probabilities(np.exp(list(scores.values())))
    expectation = Expectation(lattice, 2.0**40)
    expectation(0)
    expected = dict.fromkeys(scores, 0.0)
    for word, count in words.items():
        for piece, uses in expected_uses(word, scores):
            expected[piece] += count * uses
    sums = np.frombuffer(expectation.sums, np.int64) / 2**40
    assert sums.tolist() == pytest.approx(list(expected.values()), rel=0.02, abs=0.02)


@pytest.mark.parametrize(("corpus", "chars"), [("english", 300_000), ("chinese", 60_000), ("code", 200_000)])
def test_it_compresses_as_well_as_its_peers(corpus, chars):
    lines = [line for line in "\n".join(zoo.documents(corpus, 2000))[:chars].splitlines() if line.strip()]
    learnt, held_out, size = [line for at, line in enumerate(lines) if at % 5], lines[::5], 2500
    like = tokenizers.Tokenizer.from_file(str(zoo.folder("t5") / "tokenizer.json"))
    peer = tokenizers.Tokenizer(tokenizers.models.Unigram())
    peer.normalizer, peer.pre_tokenizer = like.normalizer, like.pre_tokenizer
    options = {"vocab_size": size, "special_tokens": ["<unk>"], "unk_token": "<unk>", "show_progress": False}
    peer.train_from_iterator(learnt, tokenizers.trainers.UnigramTrainer(**options))
    model = io.BytesIO()
    options = {"vocab_size": size, "character_coverage": 1, "max_sentence_length": 1 << 20, "hard_vocab_limit": False}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(learnt), model_writer=model, minloglevel=2, **options
    )
    other = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    ours = train(learnt, size).encode_batch(held_out, add_special_tokens=False)
    assert len(ours.ids) <= sum(len(peer.encode(line)) for line in held_out)
    assert len(ours.ids) <= sum(map(len, other.encode(held_out)))


def test_the_result_is_the_same_for_any_threads_and_order():
    rng = random.Random(0)
    texts = [*TEXTS, *("".join(rng.choices("abcdefgh ", k=3000)) for _ in range(100))]
    results = [train(texts, 2000, threads=1), train(texts, 2000, threads=2), train(texts[::-1], 2000, threads=5)]
    assert len({tokenizer.fingerprint for tokenizer in results}) == 1


def unreachable(tokenizer, first=0):
    segmenter, vocab = Segmenter(tokenizer.core.model_tables), tokenizer.spec.model.vocab
    return [piece for id_, piece in enumerate(vocab) if id_ >= first and segmenter.ids_of(piece.encode()) != [id_]]


def test_scores_are_log_probabilities_and_every_piece_can_be_reached():
    tokenizer = trained()
    special = set(tokenizer.core.special_ids.values())
    assert tokenizer.vocab_size == 1500
    scores = [score for id_, score in enumerate(tokenizer.spec.model.scores) if id_ not in special]
    assert sum(map(math.exp, scores)) == pytest.approx(1, abs=0.01)
    assert set(unreachable(tokenizer)) <= tokenizer.core.special_ids.keys()


def test_tokenizers_loads_it(tmp_path):
    trained().save(tmp_path)
    reference = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert all(reference.encode(text).ids == trained().encode(text) for text in [*TEXTS[:10], "東京 🦉 <s>"])


def test_tokenizers_can_read_every_score_exactly():
    for size in range(600, 2000, 200):
        assert anytok.export.differences(train(TEXTS, size).spec) == []


def pieces_of(tokenizer):
    return set(tokenizer.vocabulary) - set(tokenizer.core.special_ids)


def test_options():
    assert max(map(len, pieces_of(train(TEXTS, 600, max_token_length=3)))) == 3
    word = "pneumonoultramicroscopicsilicovolcanoconiosis"
    texts = [*TEXTS[:20], f"{word} " * 500]
    assert train(texts, 600).count(word, False) == 3
    assert train(texts, 600, max_token_length=64).count(word, False) == 1
    text = "▁" + "▁".join(" ".join(TEXTS).split())
    assert min(text.count(piece) for piece in pieces_of(train(TEXTS, 900, min_frequency=20)) if len(piece) > 1) >= 20
    assert not any("Q" in piece for piece in pieces_of(train([*TEXTS, "Qa Qa"], 900, character_coverage=0.99)))


def test_a_special_token_is_not_learnt_again_from_text_that_normalizes_to_it():
    tokenizer = train([*TEXTS[:10], "a＜s＞b c＜s＞d " * 200], 400)
    assert tokenizer.spec.model.vocab.count("<s>") == 1


def test_a_small_text_gives_all_that_the_error_says():
    with pytest.raises(anytok.TokenizerError, match=r"only \d+") as raised:
        train(["the cat sat on the mat"], 1000)
    most = int(str(raised.value).partition("only ")[2].split()[0])
    assert train(["the cat sat on the mat"], most).vocab_size == most


def test_one_huge_word():
    word = "".join(random.Random(0).choices("acgt", k=300_000))
    assert train([word], 300).count(word) < len(word) / 2.5
    assert train(["a" * 300_000], 24).count("a" * 1600) < 200


def test_counts_past_32_bits():
    heavy = train([TEXTS], 1500, weights=[1 << 36])
    assert len(pieces_of(heavy) ^ pieces_of(trained())) < 15


@pytest.mark.parametrize("name", ["Unigram", "SentencePiece Unigram"])
def test_extending(name):
    old, texts = families.load(name), zoo.documents("multilingual", 60)
    new, model = anytok.extend(old, texts, 1500), old.spec.model
    assert new.vocab_size == old.vocab_size + 1500
    assert new.spec.model.vocab[: len(model.vocab)] == model.vocab
    assert new.spec.model.scores[: len(model.vocab)] == model.scores
    assert not unreachable(new, old.vocab_size)
    assert all(new.roles.unk not in new.encode(text) for text in texts)
    assert sum(map(new.count, TEXTS)) < 1.01 * sum(map(old.count, TEXTS))
