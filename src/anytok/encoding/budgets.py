"""Slices of a text that fit a number of tokens.

A slice need not encode as it did within the whole, so offsets only propose where it ends. Every slice is counted by
itself before it is returned.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import regex

from anytok.core import Core
from anytok.errors import TokenizerError
from anytok.support.options import check_choice, check_count

# The first guess at how many characters hold a token. Each slice corrects it for the next.
CHARS_PER_TOKEN = 5.0
# How far past its last token a text is read, so that the token is the one that the whole text has there.
LOOK_AHEAD_CHARS = 32
# The longest run of letters and marks that is kept together as one character.
LONGEST_GRAPHEME = 32
# A word may encode worse at the start of a slice. This many are tried as the start of an overlap.
WORDS_TRIED = 4

# Places to end a chunk, from the best down. Each pattern ends there, and is searched for from the right.
_CLOSERS = r"""["'’”»)\]」』）]{0,4}"""
BOUNDARIES = [
    regex.compile(pattern, regex.REVERSE)
    for pattern in (
        r"\n[ \t\r]*\n|\u2029",
        rf"[.!?…।؟۔]{_CLOSERS}(?:\r?\n|(?=\s))|[。！？]{_CLOSERS}",
        r"\n",
        r"\S(?=\s)|[，、；：]",
    )
]
_WORD_START = regex.compile(r"(?<=\S)\s|(?<=[\n。！？，、；：])")
_GRAPHEME = regex.compile(r"\X")
_FLAG_LETTERS = "".join(map(chr, range(0x1F1E6, 0x1F200)))
_SURROGATE_PAIR = regex.compile("[\ud800-\udbff][\udc00-\udfff]")


class Chunk(NamedTuple):
    """`text` is the whole's `[start:end]`, and encodes to `count` ids."""

    text: str
    start: int
    end: int
    count: int  # type: ignore[assignment]


class Budget:
    def __init__(self, core: Core, max_tokens: int, add_special_tokens: bool, parse_special: bool | None) -> None:
        self._core, self._parse_special = core, parse_special
        self._max_tokens = check_count("max_tokens", max_tokens)
        self._affix_count = sum(map(len, core.affixes(add_special_tokens)))
        self._room = self._max_tokens - self._affix_count
        if self._room < 0:
            raise self._too_small("any text")
        self._chars_per_token = CHARS_PER_TOKEN

    def truncate(self, text: str, keep: str) -> str:
        check_choice("keep", keep, ("head", "tail"))
        if len(text) <= self._room * CHARS_PER_TOKEN and self._count(text) <= self._room:
            return text
        start, end = (0, len(text)) if keep == "head" else (len(text), 0)
        edge = self._reach(text, start, end, self._room)
        if edge == start and text:
            raise self._too_small(f"the character {text[0 if keep == 'head' else -1]!r}")
        return text[:edge] if keep == "head" else text[edge:]

    def chunk(self, text: str, overlap: int) -> list[Chunk]:
        if check_count("overlap", overlap) and overlap >= self._room:
            raise TokenizerError(f"an overlap of {overlap} fills chunks of {self._room} tokens; lower it")
        chunks = []
        start = done = 0
        while done < len(text):
            if chunk := self._chunk_from(text, start, done):
                chunks.append(chunk)
                done = chunk.end
                start = self._overlap_start(text, start, done, overlap) if overlap and done < len(text) else done
            elif start < done:
                start = done  # the overlap left no room for anything new
            else:
                raise self._too_small(f"the character {text[start]!r} at index {start}")
        return chunks

    def _count(self, text: str) -> int:
        return self._core.count(text, False, self._parse_special)

    def _too_small(self, what: str) -> TokenizerError:
        around = f" and the {self._affix_count} tokens put around it" if self._affix_count else ""
        return TokenizerError(f"a budget of {self._max_tokens} tokens can't hold {what}{around}; raise it")

    def _reach(self, text: str, origin: int, limit: int, room: int) -> int:
        """How far a slice from `origin` toward `limit`, on either side of it, can go within `room` tokens."""
        return self._back_off(text, origin, limit, room, self._propose(text, origin, limit, room))

    def _back_off(self, text: str, origin: int, limit: int, room: int, proposed: int) -> int:
        """The edge of a slice that fits, of `proposed` characters or as few less as it takes."""
        sign = 1 if limit >= origin else -1

        def fits(size: int) -> bool:
            return self._count(text[origin : origin + size] if sign > 0 else text[origin - size : origin]) <= room

        if proposed == abs(limit - origin) and fits(proposed):
            return limit
        # A token's worth of characters may be too few for one character, or a slice may encode worse by itself.
        for whole_graphemes in (True, False):
            size, step = proposed, 1
            while size > 0:
                size = abs(_character_edge(text, origin + sign * size, origin, whole_graphemes) - origin)
                if size and fits(size):
                    return origin + sign * size
                size, step = max(size - step, min(size - 1, 1)), step * 2
        # The first character may fit alone although its tokens in the text did not.
        size = abs(_character_edge(text, origin + sign, limit, False) - origin)
        return origin + sign * size if origin != limit and fits(size) else origin

    def _propose(self, text: str, origin: int, limit: int, room: int) -> int:
        """How many characters from `origin` toward `limit` hold `room` tokens, as they stand in the text."""
        is_forward, most = limit >= origin, abs(limit - origin)
        size = int(self._chars_per_token * (room + 1)) + LOOK_AHEAD_CHARS
        while True:
            size = min(size, most)
            window = text[origin : origin + size] if is_forward else text[origin - size : origin]
            spans = self._core.encode_spans(window, False, self._parse_special)[1]
            if len(spans) > room:
                # Blanks that no token covers go with the token that follows them.
                if is_forward:
                    reach = min(int(spans[room, 0]), int(spans[room - 1, 1])) if room else 0
                else:
                    reach = size - int(spans[-room - 1, 1])
                if size == most or reach + LOOK_AHEAD_CHARS <= size:
                    self._chars_per_token = max(1.2 * reach / max(room, 1), 0.5)
                    return reach
            elif size == most:
                return size
            size *= 2

    def _chunk_from(self, text: str, start: int, done: int) -> Chunk | None:
        """The best chunk that goes from `start` to beyond `done`, if any fits."""
        for end in self._ends(text, start, done):
            if (count := self._count(part := text[start:end])) <= self._room:
                return Chunk(part, start, end, count + self._affix_count)
        return None

    def _ends(self, text: str, start: int, done: int) -> Iterator[int]:
        """Where that chunk may end, from the best place down. The first nearly always fits."""
        proposed = self._propose(text, start, len(text), self._room)
        yield from islice(_boundaries(text, done, start + proposed), 1)
        furthest = self._back_off(text, start, len(text), self._room, proposed)
        if furthest > done:
            yield from _boundaries(text, done, furthest)
            yield furthest

    def _overlap_start(self, text: str, start: int, end: int, overlap: int) -> int:
        """Where the chunk after `text[start:end]` starts: at a word if there is one within `overlap` tokens."""
        earliest = self._reach(text, end, start, overlap)
        for word in islice(_WORD_START.finditer(text, max(earliest, start + 1), end), WORDS_TRIED):
            if self._count(text[word.start() : end]) <= overlap:
                return int(word.start())
        return earliest if earliest > start else end


def _boundaries(text: str, done: int, furthest: int) -> Iterator[int]:
    """The last boundary of each kind, or the text's end. A better kind counts only past a quarter of the new text."""
    if furthest == len(text):
        yield furthest
        return
    # One character more is in view, for the patterns that look ahead.
    for boundary in BOUNDARIES:
        least = done if boundary is BOUNDARIES[-1] else done + (furthest - done) // 4
        for found in boundary.finditer(text, least, furthest + 1):
            if found.end() <= furthest:
                yield found.end()
                break


def _character_edge(text: str, at: int, toward: int, whole_graphemes: bool) -> int:
    """`at`, or if that is inside a character the nearest edge of it on the side of `toward`, itself an edge."""
    around = text[max(at - 1, 0) : at + 1]
    if len(around) < 2 or (around.isascii() and around != "\r\n"):
        return at
    step = 1 if toward > at else -1
    if _SURROGATE_PAIR.fullmatch(around):
        return at + step
    if not whole_graphemes:
        return at
    if not around.strip(_FLAG_LETTERS):
        # Only a count from a known edge tells which two letters of a run make a flag.
        between = text[at:toward] if step > 0 else text[toward:at][::-1]
        return at + step * ((len(between) - len(between.lstrip(_FLAG_LETTERS))) % 2)
    first = max(at - LONGEST_GRAPHEME, 0)
    graphemes = _GRAPHEME.finditer(text[first : at + LONGEST_GRAPHEME])
    start, end = next((first + found.start(), first + found.end()) for found in graphemes if first + found.end() > at)
    return at if start == at else int(min(end, toward) if step > 0 else max(start, toward))
