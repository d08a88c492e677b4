"""Looks for a short text that two tokenizers encode differently."""

import random
from collections.abc import Callable, Iterator

from anytok.comparison.languages import parallel_texts
from anytok.errors import TokenizerError
from anytok.tokenizer import Tokenizer

# What patterns, normalizers and prefixes tell apart.
_FRAGMENTS = [
    *["a", "The", "HTTP", "camelCase", "'s", "'LL", "1", "23", "4567"],
    *[".", "?!", "/", "_", "$", "’", "▁", "\0", "\x1b"],
    *[" ", " ", "  ", "\t", "\n", "\n\n", "\r\n", "\xa0", "\u3000", "\u200d", "\ufeff"],
    *["é", "e\u0301", "İ", "ﬁ", "²", "Ａ", "中", "あ", "한", "ß", "ж", "कि", "ก็", "😀", "👍🏽"],
]
_RANDOM_TEXTS = 50_000
_BLOCK = 256


def find(a: Tokenizer, b: Tokenizer, add_special_tokens: bool, parse_special: bool | None) -> tuple[str | None, int]:
    """Such a text or None, and how many were tried. One that only one of the two refuses counts."""

    def differ(text: str) -> bool:
        return ids(a, text, add_special_tokens, parse_special) != ids(b, text, add_special_tokens, parse_special)

    tried = 0
    for tried, text in enumerate(_candidates(a, b), 1):
        if differ(text):
            return _shrink(text, differ), tried
    return None, tried


def ids(tokenizer: Tokenizer, text: str, add_special_tokens: bool, parse_special: bool | None) -> list[int] | None:
    try:
        return tokenizer.encode(text, add_special_tokens, parse_special)
    except TokenizerError:
        return None


def _candidates(a: Tokenizer, b: Tokenizer) -> Iterator[str]:
    yield from _FRAGMENTS
    yield from parallel_texts().values()
    added = list(dict.fromkeys(token.content for each in (a, b) for token in each.spec.added_tokens))
    for token in added:
        yield from (token, f"a {token} b", f"a{token}b")
    words = list(dict.fromkeys(word for each in (a, b) for word in _words(each)))
    for word in words:
        yield from (word, f"a{word}a")
    rng = random.Random(0)
    pools = [pool for pool in (_FRAGMENTS, _FRAGMENTS, _FRAGMENTS, words, words[:2000], added) if pool]
    for _ in range(_RANDOM_TEXTS):
        yield "".join(rng.choice(rng.choice(pools)) for _ in range(rng.randint(2, 8)))
    for first in (*range(0, 0xD800, _BLOCK), *range(0xE000, 0x110000, _BLOCK)):
        yield "a".join(map(chr, range(first, first + _BLOCK)))
    yield ""


def _words(tokenizer: Tokenizer) -> Iterator[str]:
    for id_, token in enumerate(tokenizer.spec.model.vocab):
        if token is not None:
            yield tokenizer.token_bytes(id_).decode(errors="ignore")


def _shrink(text: str, differ: Callable[[str], bool]) -> str:
    """Cuts ever smaller stretches out of `text` while it still tells the two apart."""
    size = len(text) // 2
    while size:
        shorter = (text[:at] + text[at + size :] for at in range(0, len(text), size))
        if smaller := next(filter(differ, filter(None, shorter)), None):
            text = smaller
        else:
            size //= 2
    return text
