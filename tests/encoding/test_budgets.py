"""`truncate` and `chunk` give slices of the text that fit when they are encoded again."""

import random
from itertools import pairwise

import families
import generated
import pytest

from anytok import TokenizerError

PARAGRAPHS = [
    "The mill stood by the river. Its wheel had not turned for years, and moss grew on it.\n\n",
    "A heron came each morning. It waited in the shallows! Did it ever catch anything?\n\n",
    "Nobody in the village could say.",
]


def check_truncate(tok, text, budget, **options):
    head, tail = (tok.truncate(text, budget, keep=keep, **options) for keep in ("head", "tail"))
    assert text.startswith(head)
    assert text.endswith(tail)
    for kept in head, tail:
        assert tok.count(kept, **options) <= budget, (text, budget)
        assert (kept == text) == (tok.count(text, **options) <= budget), (text, budget)
        assert kept or not text


def check_chunks(tok, text, budget, overlap, **options):
    chunks = tok.chunk(text, budget, overlap, **options)
    for chunk in chunks:
        assert chunk.text == text[chunk.start : chunk.end] != ""
        assert chunk.count == tok.count(chunk.text, **options) <= budget, (text, budget)
    assert (chunks[0].start, chunks[-1].end) == (0, len(text)) if text else chunks == []
    for before, after in pairwise(chunks):
        assert before.start < after.start <= before.end < after.end
        assert tok.count(text[after.start : before.end], False, options.get("parse_special")) <= overlap
    assert overlap or "".join(chunk.text for chunk in chunks) == text


@pytest.mark.parametrize("family", families.FAMILIES)
def test_slices_fit(family):
    tok, rng = families.load(family), random.Random(family)
    for _ in range(60):
        options = {"add_special_tokens": rng.random() < 0.7, "parse_special": rng.choice([None, True, False])}
        text, budget = families.text(rng, 60), rng.choice([7, 8, 12, 30, 100])
        check_truncate(tok, text, budget, **options)
        check_chunks(tok, text, budget, rng.choice([0, 0, 1, budget // 2, budget - 3]), **options)


def test_slices_fit_in_generated_pipelines():
    rng = random.Random(0)
    for tok, phrases in families.generated_tokenizers():
        for _ in range(15):
            text = generated.text(rng, phrases, 40)
            budget = max(4, *(tok.count(char) for char in text or " ")) + rng.choice([0, 3, 20])
            check_truncate(tok, text, budget)
            check_chunks(tok, text, budget, rng.choice([0, 1]))


@pytest.mark.parametrize("family", families.FAMILIES)
def test_truncation_uses_its_budget(family):
    tok, text = families.load(family), "".join(PARAGRAPHS)
    for budget in range(6, tok.count(text)):
        assert tok.count(tok.truncate(text, budget)) >= budget - 1
        assert tok.count(tok.truncate(text, budget, keep="tail")) >= budget - 3


@pytest.mark.parametrize("name", ["gpt2", "bert", "t5"])
def test_chunks_end_at_paragraphs_then_sentences_then_words(name):
    tok, text = families.load(name), "".join(PARAGRAPHS)
    assert tok.chunk(text, tok.count(PARAGRAPHS[0]) + 12)[0].text == PARAGRAPHS[0]
    assert tok.chunk(text, 16)[0].text == "The mill stood by the river."
    assert [word for chunk in tok.chunk(text, 7) for word in chunk.text.split()] == text.split()


def test_chunks_of_chinese_end_at_sentences():
    text = "今天的天气很好。我们去河边散步吧！你觉得怎么样？"
    assert [chunk.text[-1] for chunk in families.load("bert").chunk(text, 13)] == ["。", "！", "？"]


def test_an_overlap_starts_at_a_word():
    chunks = families.load("gpt2").chunk("one two three four five six seven eight nine ten", 5, overlap=2)
    assert [chunk.text for chunk in chunks] == [
        "one two three four five",
        " four five six seven eight",
        " seven eight nine ten",
    ]


@pytest.mark.parametrize("character", ["🦉", "e\u0301", "👩‍👩‍👧", "🇩🇪", "\r\n", "\ud83e\udd89"])
def test_no_character_is_split(character):
    tok, text = families.load("gpt2"), character * 60
    for budget in range(16, 24):
        slices = [tok.truncate(text, budget, keep=keep) for keep in ("head", "tail")]
        slices += [chunk.text for overlap in (0, 15) for chunk in tok.chunk(text, budget, overlap)]
        assert {piece.replace(character, "") for piece in slices} == {""}


@pytest.mark.parametrize("keep", ["head", "tail"])
@pytest.mark.parametrize("unit", ["many words ", "x"])
def test_truncation_does_not_read_the_rest(keep, unit):
    read = []

    class Watched(str):
        def __getitem__(self, index):
            read.append(len(part := str.__getitem__(self, index)))
            return part

    tok = families.load("gpt2")
    kept = tok.truncate(Watched(unit * 2_000_000), 512, keep=keep)
    assert 508 <= tok.count(kept) <= 512
    assert 0 < sum(read) < 50_000


def test_a_budget_that_nothing_fits_is_an_error():
    gpt2, bert = families.load("gpt2"), families.load("bert")
    with pytest.raises(TokenizerError, match="1 tokens can't hold any text and the 2 tokens put around it"):
        bert.truncate("", 1)
    with pytest.raises(TokenizerError, match="can't hold the character 'w'"):
        bert.truncate("word", 2)
    with pytest.raises(TokenizerError, match="can't hold the character '🦉' at index 3"):
        gpt2.chunk("an 🦉", 2)
    with pytest.raises(TokenizerError, match="overlap of 8 fills"):
        bert.chunk("word", 10, overlap=8)
    with pytest.raises(TokenizerError, match="at least 0"):
        gpt2.truncate("word", -1)
    with pytest.raises(TokenizerError, match="keep can't be 'end'"):
        gpt2.truncate("word", 5, keep="end")
