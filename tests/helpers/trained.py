"""Seeded texts to train on, and the merges that tokenizers learns from them."""

import json
import random
from array import array
from functools import cache

import tokenizers
import zoo
from tokenizers import models, pre_tokenizers, trainers

import anytok

SCRIPTS = [
    "abcdefghijklmnopqrstuvwxyz",
    "aeiost",
    "абвгдежзиклмн",
    "的一是不了人我在有他这中大来",
    "कखगचतनािीुे",
    "0123456789",
]
GAPS = [" "] * 12 + [", ", ". ", "\n", "\n    ", "  ", "'s ", "-", " 😀", " É"]


@cache
def load(name):
    return anytok.load(zoo.data(f"zoo/{name}") if "/" in name else zoo.folder(name))


@cache
def prose(seed=0, count=60):
    """Documents in several scripts. All seeds draw on the same words, by Zipf's law."""
    rng = random.Random(0)
    words = ["".join(rng.choices(rng.choice(SCRIPTS), k=rng.randint(1, 9))) for _ in range(3000)]
    rng, weights = random.Random(seed), [1 / rank for rank in range(1, len(words) + 1)]
    return [
        "".join(word + rng.choice(GAPS) for word in rng.choices(words, weights, k=rng.randint(0, 400)))
        for _ in range(count)
    ]


def merges_of(tokenizer):
    model = tokenizer.spec.model
    triples = array("I", model.merges)
    return [[model.vocab[left], model.vocab[right]] for left, right in zip(triples[::3], triples[1::3], strict=True)]


def saved(tokenizer):
    """What tokenizers makes of its tokenizer.json."""
    return tokenizers.Tokenizer.from_str(anytok.export.tokenizer_json(tokenizer.spec))


def reference_merges(new, texts, pre_tokenizer=None, **options):
    """`BpeTrainer`'s, in the pipeline of `new`, with as many tokens before the alphabet."""
    own, reference = saved(new), tokenizers.Tokenizer(models.BPE())
    reference.normalizer, reference.pre_tokenizer = own.normalizer, pre_tokenizer or own.pre_tokenizer
    if new.spec.is_byte_level:
        options["initial_alphabet"] = pre_tokenizers.ByteLevel.alphabet()
    first = len(new.spec.added_tokens) + 256 * new.spec.model.byte_fallback
    specials = [f"<special {index}>" for index in range(first)]
    trainer = trainers.BpeTrainer(vocab_size=new.vocab_size, special_tokens=specials, show_progress=False, **options)
    reference.train_from_iterator(texts, trainer)
    return json.loads(reference.to_str())["model"]["merges"]
