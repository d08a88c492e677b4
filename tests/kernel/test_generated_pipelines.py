"""Random pipelines give the reference's tokens, and neither cuts nor caches ever change them.

ANYTOK_SEEDS=first:end runs other seeds.
"""

import json
import os
import random
from itertools import pairwise

import engines
import generated
import pytest
from msgspec.structs import replace

import anytok
from anytok.formats.huggingface import tokenizer_json
from anytok.spec import Unigram, steps

SEEDS = range(*map(int, os.environ.get("ANYTOK_SEEDS", "0:200").split(":")))


def without_ambiguous_tokens(make, rng):
    """Draws again if two added tokens normalize alike or one to nothing, where the reference is arbitrary."""
    while True:
        content, phrases = generated.tokenizer_json(rng)
        try:
            return make(content), content, phrases
        except anytok.UnsupportedError as error:
            if "added token" not in str(error):
                raise


@pytest.mark.parametrize("seed", SEEDS)
def test_equals_the_reference(seed):
    rng = random.Random(seed)
    (tokenizer, reference), content, phrases = without_ambiguous_tokens(engines.both, rng)
    model = json.loads(content)["model"]
    # The reference counts an affix's bytes as text when it falls back to bytes, and its spans run off the end.
    sane_offsets = not (
        model.get("byte_fallback") and (model.get("continuing_subword_prefix") or model.get("end_of_word_suffix"))
    )
    compared = 0
    for turn in range(60):
        text = generated.text(rng, phrases, rng.choice([3, 12, 40]))
        reference.encode_special_tokens = turn % 3 == 0
        try:
            expected = reference.encode(text)
        except BaseException as error:
            # It panics where one token's stripped spaces cover the whole of the next.
            assert type(error).__name__ == "PanicException"
            continue
        engines.assert_same_encoding(tokenizer, expected, text, turn % 3 != 0, sane_offsets)
        compared += 1
    assert compared > 20


def beyond_tokenizer_json(rng, spec):
    """Adds what only other formats have."""
    extras = [
        steps.Append("▁"),
        steps.Strip(generated.flip(rng), generated.flip(rng), "a "),
        steps.Prefix("▁"),
        steps.Translate({ord("a"): "", ord("b"): " c"}),
        steps.Precompiled(generated.charsmap({"ab": "c", "a": " ", "c\u0301": "", "é": "ab"}), True, ("aa", "bé")),
    ]

    def with_extra(listed):
        at = rng.randint(0, len(listed))
        return (*listed[:at], *rng.sample(extras, rng.randint(0, 1)), *listed[at:])

    return replace(
        spec,
        model=replace(spec.model, summing="text", reserved=(0,)) if isinstance(spec.model, Unigram) else spec.model,
        normalizers=with_extra(spec.normalizers),
        pre_tokenizers=with_extra(spec.pre_tokenizers),
        longest_added_first=generated.flip(rng),
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_cuts_and_caches_change_nothing(seed, monkeypatch):
    rng = random.Random(-1 - seed)
    monkeypatch.setenv("ANYTOK_MEMORY_CACHE_MB", rng.choice(["0", "1"]))

    def make(content):
        return engines.of_spec(beyond_tokenizer_json(rng, tokenizer_json.read(content.encode())))

    tokenizer, _, phrases = without_ambiguous_tokens(make, rng)
    texts = [generated.text(rng, phrases, rng.choice([2, 12, 12, 600])) for _ in range(60)]
    uncut = [tokenizer.core.engine.explain(text, True)[0] for text in texts]
    for _ in ("cold", "warm"):
        assert tokenizer.encode_batch(texts, add_special_tokens=False).tolist() == uncut
    for text, ids in zip(texts, uncut, strict=True):
        stream = tokenizer.encoder(add_special_tokens=False)
        bounds = sorted(rng.choices(range(len(text) + 1), k=min(len(text), 20)))
        parts = [stream.feed(text[start:end]) for start, end in pairwise([0, *bounds, len(text)])]
        assert [id_ for part in [*parts, stream.flush()] for id_ in part] == ids, ascii(text)
