"""What the tests of the readers share."""

import random

import zoo

from anytok.core import Core
from anytok.tokenizer import Tokenizer

# The digests of test_gguf.py were recorded with llama.cpp for `texts` as it is. To change it, record them all again.
WORDS = """
    the of and in a River bends quickly Hello WORLD camelCase naïve café mmm hmmmmm 0000000 1 23 4567 3.14
    's 't 'RE 've 'M 'll 'd 'ſ ' . , ! ? ... -- $ + <= ^ ` | ~ / ( ) < > _ ’ “ … 。 ， ！
    中文 日本語 かな カナ ｶﾞ 한국어 привет Ελλάς İß ǅ हिन्दी ไทย عربي ٣٤ ² ½ Ⅳ ﬁ Ａｂ ㍿ 🦉 👩‍👩‍👧 𓀀 ▁ ▁▁
    <s> </s> <unk> <0x41> [INST] <|endoftext|>
"""
FRAGMENTS = [
    *WORDS.split(),
    *[" "] * 24,
    *["  ", "    ", "\n", "\n\n", "\r\n", "\r", "\t", "\v", "\x01", "\x1c", "\x7f", "\x85", "\xa0", "\xa8", "\xad"],
    *["\u2003", "\u2028", "\u3000", "\u200b", "\ufeff", "\ufffd", "\u0301", "mo\u0302\u0323t", "\u1112\u1161\u11ab"],
    *["\u1c89", "\U00010d40", "\U0001fae9", "\u0897", "\U000e0001", "\U0010fffd", "\U00050000"],
]


def build(spec):
    return Tokenizer(Core.of(spec, "test"))


def texts(count, extra=(), seed=0):
    """The empty text, each fragment alone, then `count` seeded mixtures."""
    rng = random.Random(seed)
    fragments = [*FRAGMENTS, *extra, *extra]
    mixtures = ("".join(rng.choices(fragments, k=rng.choice([2, 3, 5, 12, 30]))) for _ in range(count))
    return ["", *dict.fromkeys(fragments), *mixtures]


def documents(count):
    """The first documents of each corpus, if the test data is there."""
    return [text[:4000] for corpus in zoo.CORPORA for text in zoo.documents(corpus, count)] if zoo.DATA else []


def id_lists(count, ids, favourites=(), seed=0):
    """Seeded lists of `ids`, in which `favourites` come up half of the time."""
    rng = random.Random(seed)
    pools = [ids, list(favourites) or ids]
    return [[rng.choice(rng.choice(pools)) for _ in range(rng.randrange(8))] for _ in range(count)]
