"""The cache of words, which all of a tokenizer's threads fill and replace together."""

import random
from concurrent.futures import ThreadPoolExecutor

import engines
import pytest

import anytok

ALPHABETS = ["etaoinshrdlu", "etaoinshrdlu", "оеаинтсрв", "的一是不了人我在有他", "ab😀é"]


def texts_of_many_words(seed):
    """Words of every length that the cache tells apart, most of which come again."""
    rng = random.Random(seed)
    lengths = rng.choices([2, 5, 9, 14, 15, 16, 30, 90, 300], [30, 60, 40, 10, 10, 10, 6, 2, 0.1], k=6000)
    words = ["".join(rng.choices(rng.choice(ALPHABETS), k=length)) for length in lengths]
    return [" ".join(rng.choices(words, k=rng.choice([0, 1, 10, 300]))) for _ in range(300)]


@pytest.mark.parametrize("megabytes", ["0", "1", "96"])
@pytest.mark.parametrize("name", ["gpt2", "t5"])
def test_threads_that_fill_and_replace_the_cache_get_the_references_ids(name, megabytes, monkeypatch):
    monkeypatch.setenv("ANYTOK_MEMORY_CACHE_MB", megabytes)
    tokenizer, texts = anytok.load(engines.ours(name).source), texts_of_many_words(int(megabytes))
    expected = engines.reference(name).encode_batch(texts)
    ids = [encoding.ids for encoding in expected]
    spans = [list(map(list, encoding.offsets)) for encoding in expected[:40]]

    def work(number):
        if number % 3 == 0:
            return tokenizer.encode_batch(texts, threads=3).tolist() == ids
        if number % 3 == 1:
            return list(map(tokenizer.encode, reversed(texts))) == ids[::-1]
        return [tokenizer.encode_with_offsets(text).offsets.tolist() for text in texts[:40]] == spans

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(6))) == [True] * 6


@pytest.mark.parametrize("odd", ["é", "’", "😀", "\ud83d\ude00"])
def test_one_wide_character_may_stand_anywhere_in_ascii(odd):
    plain = "if ready:\n        return it's 1234  done " * 30
    for at in [*range(100), *range(1010, 1040)]:
        text = plain[:at] + odd + plain[at:]
        expected = engines.reference("gpt2").encode(text.encode("utf-16", "surrogatepass").decode("utf-16"))
        assert engines.ours("gpt2").encode(text) == expected.ids
