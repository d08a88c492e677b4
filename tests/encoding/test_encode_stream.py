"""However a text is divided, the stream's ids are those of the whole."""

import random
from itertools import pairwise

import engines
import families
import generated
import pytest


def check_stream(tok, text, rng):
    options = {"add_special_tokens": rng.random() < 0.7, "parse_special": rng.choice([None, True, False])}
    whole = tok.encode(text, **options)
    places = range(len(text) + 1)
    edges = places if rng.random() < 0.3 else [0, *sorted(rng.choices(places, k=rng.randint(0, 8))), len(text)]
    stream, ids = tok.encoder(**options), []
    for start, end in pairwise(edges):
        ids += stream.feed(text[start:end])
        assert stream.ids == ids
    assert ids + stream.flush() == stream.ids == whole, (text, list(edges), options)


@pytest.mark.parametrize("family", families.FAMILIES)
def test_any_division_gives_the_ids_of_the_whole(family):
    rng = random.Random(family)
    for _ in range(150):
        check_stream(families.load(family), families.text(rng), rng)


def test_any_division_gives_the_ids_of_the_whole_in_generated_pipelines():
    rng = random.Random(0)
    for tok, phrases in families.generated_tokenizers():
        for _ in range(40):
            check_stream(tok, generated.text(rng, phrases), rng)


@pytest.mark.parametrize("family", families.FAMILIES)
def test_a_long_text_comes_out_as_it_goes_in(family):
    tok, rng = families.load(family), random.Random(family)
    lines = [families.text(rng) + " and so on\n" for _ in range(600)]
    stream = tok.encoder(keep_ids=False)
    ids = [id_ for line in lines for id_ in stream.feed(line)]
    rest = stream.flush()
    assert ids + rest == tok.encode("".join(lines))
    assert len(rest) < 8
    assert stream.ids == []


def test_a_surrogate_pair_may_be_divided():
    tok = families.load("gpt2")
    stream = tok.encoder()
    assert stream.feed("an owl \ud83e") + stream.feed("\udd89 here") + stream.flush() == tok.encode("an owl 🦉 here")


def test_a_flushed_stream_takes_text_only_after_a_reset():
    tok = families.load("bert")
    stream = tok.encoder()
    assert stream.flush() == tok.encode("")
    assert stream.flush() == []
    with pytest.raises(ValueError, match="reset"):
        stream.feed("more")
    stream.reset()
    assert stream.feed("one two") + stream.flush() == stream.ids == tok.encode("one two")


@pytest.mark.parametrize("name", ["roberta", "t5"])
def test_parts_long_enough_for_threads_give_the_ids_of_the_whole(name):
    tokenizer, text = engines.ours(name), "".join(f"row {number}, 世界 </s>\n" for number in range(30_000))
    stream = tokenizer.encoder()
    for start in range(0, len(text), 200_001):
        stream.feed(text[start : start + 200_001])
    stream.flush()
    assert stream.ids == engines.reference(name).encode(text).ids
