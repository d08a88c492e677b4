"""Finds a `response_template`'s delimiters in text that is still growing."""

import re
from functools import lru_cache

import regex

from anytok.chat.replies.declared.fields import compiled, seconds_for, unusable

# As in `(?=[\s\S]*?</think>)`. While that text is missing, a search would read to the end from every place.
_SOMEWHERE_AHEAD = re.compile(r"\(\?=(?:\[\\s\\S\]|\.)\*\??((?:[\w<>/:]|\\\W)+)\)\Z")
_LOOKS_BACK = re.compile(r"\(\?<[=!]|\\[bBAGmM]|(?<!\[)\^")
# Texts of a token or two come again and again, so what is found in them is remembered.
_SHORT = 32
_MAX_REMEMBERED = 1 << 16


class Delimiter:
    def __init__(self, what: str, texts: str | list[str] | None, pattern: str | None) -> None:
        self.texts = [texts] if isinstance(texts, str) else texts
        if (texts is None) == (pattern is None) or (self.texts is not None and not (self.texts and all(self.texts))):
            raise unusable(f"it needs either `{what}`, not empty, or `{what}_pattern`")
        source = (
            "|".join(map(regex.escape, sorted(self.texts or (), key=len, reverse=True))) if pattern is None else pattern
        )
        # Such a match starts where the blanks do. Trying each of them would take time with the square of their number.
        source = rf"(?:\G|(?<!\s)){source}" if re.match(r"\\s\*(?!\?)", source) else source
        self.pattern = compiled(source)
        # Both fail, so a partial match is all that they can give: of a path that was tried and reached the end.
        self._reaches_end = compiled(f"(?>{source})(?!)")
        # The idle branch keeps `regex` from looking for a text that every match needs, which it would do at each place.
        self._first_chance = compiled(rf"(?>{source}|\Z\udfff).*+(?!)")
        ahead = _SOMEWHERE_AHEAD.search(pattern or "")
        self._needs = re.sub(r"\\(.)", r"\1", ahead[1]) if ahead and "|" not in (pattern or "")[: ahead.start()] else ""
        self.looks_back = bool(pattern and _LOOKS_BACK.search(pattern))
        self._find_in_short = lru_cache(maxsize=4096)(self._find)

    def find(self, text: str, start: int, is_final: bool) -> "tuple[int, regex.Match[str] | None]":
        """The first match and where it starts; or, with None, where more text may yet make one start."""
        return (self._find_in_short if len(text) <= _SHORT else self._find)(text, start, is_final)

    def _find(self, text: str, start: int, is_final: bool) -> "tuple[int, regex.Match[str] | None]":
        if self._needs and text.find(self._needs, start) < 0:
            return len(text) if is_final else start, None
        seconds = seconds_for(text)
        found = self.pattern.search(text, start, timeout=seconds)
        first = found if is_final else self._first_chance.search(text, start, partial=True, timeout=seconds)
        if not found or (first and first.start() < found.start()):
            return first.start() if first else len(text), None
        if is_final:
            return found.start(), found
        # `$` matches at the end, and before a last line break.
        is_at_edge = self.texts is None and text[found.end() : found.end() + 2] in (
            "",
            "\n" * ("$" in self.pattern.pattern),
        )
        if is_at_edge or self._reaches_end.match(text, found.start(), partial=True, timeout=seconds):
            return found.start(), None
        return found.start(), found


class Quiet(dict[str, bool]):
    """Whether no delimiter or spelt-out token can start in a text, whatever stands around it. So it is with most."""

    def __init__(self, delimiters: list[Delimiter], token_firsts: frozenset[str]) -> None:
        self._delimiters, self._token_firsts = delimiters, token_firsts
        self._can_tell = not any(each.looks_back for each in delimiters)

    def __missing__(self, text: str) -> bool:
        if not self._can_tell or len(text) > _SHORT:
            return False
        if len(self) > _MAX_REMEMBERED:
            self.clear()
        is_quiet = self[text] = self._token_firsts.isdisjoint(text) and all(
            each.find(text, 0, False) == (len(text), None) for each in self._delimiters
        )
        return is_quiet
