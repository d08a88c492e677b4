"""Where and how the text that comes back from decoding differs from the text that was encoded."""

import unicodedata
from collections.abc import Iterator
from itertools import chain, islice, repeat

import regex
from msgspec import Struct

from anytok.encoding.pieces import Layout

# A decoder that starts in the middle of a text is in step again within this many characters.
_RUN_UP = 64
_MOST_SHOWN = 12
# Normalizing sorts each run of marks, in quadratic time. No language has a run of this length.
_TOO_MANY_MARKS = regex.compile(r"(?<!\p{M})\p{M}{256}")


class Change(Struct, frozen=True, gc=False):
    """`before`, which is `text[start:end]`, comes back as `after`. Either may be empty."""

    start: int
    end: int
    before: str
    after: str

    def __str__(self) -> str:
        """Code points are named where the two sides look the same."""
        show = _named if are_equivalent(self.before, self.after) else _quoted
        return f"{show(self.before)} → {show(self.after)}"


def _quoted(text: str) -> str:
    return repr(text[:_MOST_SHOWN]) + "…" * (len(text) > _MOST_SHOWN) if text else "nothing"


def _named(text: str) -> str:
    return " ".join(f"U+{ord(char):04X}" for char in text[:_MOST_SHOWN]) + "…" * (len(text) > _MOST_SHOWN)


def are_equivalent(text: str, other: str) -> bool:
    """Whether Unicode holds the two to be the same text, as it does "é" and "e" with an accent."""
    if text == other:
        return True
    if text.isascii() and other.isascii():
        return False
    if _TOO_MANY_MARKS.search(text) or _TOO_MANY_MARKS.search(other):
        return False
    return unicodedata.normalize("NFD", text) == unicodedata.normalize("NFD", other)


def changes(layout: Layout, start: int = 0, end: int | None = None) -> Iterator[Change]:
    """The changes that reach into `text[start:end]`, in order. All of them together turn the text into its decoding."""
    if layout.decoded == layout.text:
        return
    end = len(layout.text) if end is None else end
    start = max(start, _shared_length(layout.text, layout.decoded) - _RUN_UP)
    found = _differences(layout, max(start - _RUN_UP, 0), end)
    yield from (change for change in found if change.start <= end and (change.start >= start or change.end > start))


def _differences(layout: Layout, start: int, end: int) -> Iterator[Change]:
    """Sets each piece against what its ids add to the decoding, which takes linear time where a diff would not."""
    stream = layout.core.decoder.stream(keep_history=False)
    own = map(int, layout.ids[max(layout.tokens(start).start, layout.own.start) : layout.own.stop])
    # The tokens that are put before the text stand in its first pieces.
    skipped = max(layout.own.start - layout.tokens(start).start, 0)
    decoded = chain(repeat("", skipped), map(stream.next, own))
    # What is not matched yet on each side, and where `before` ends in the text.
    before, after, place = "", "", start
    for piece in layout.pieces(start, gaps=True):
        if piece.start - len(before) > end:
            return
        before += piece.text
        after += "".join(islice(decoded, len(piece.ids)))
        place = piece.end
        # A space may come out with the token before or after its own, so one side may run ahead.
        if before.startswith(after) or after.startswith(before):
            before, after = before[len(after) :], after[len(before) :]
        else:
            yield _trimmed(before, after, place)
            before = after = ""
    after += stream.flush()
    if before != after:
        yield _trimmed(before, after, place)


def _trimmed(before: str, after: str, end: int) -> Change:
    tail = _shared_length(before[::-1], after[::-1])
    before, after, end = before[: len(before) - tail], after[: len(after) - tail], end - tail
    head = _shared_length(before, after)
    return Change(end - len(before) + head, end, before[head:], after[head:])


def _shared_length(text: str, other: str) -> int:
    """The length of their common start. Equal blocks are skipped whole."""
    at, block = 0, 1024
    while at + block <= len(text) and text[at : at + block] == other[at : at + block]:
        at += block
    shorter = min(len(text), len(other))
    while at < shorter and text[at] == other[at]:
        at += 1
    return at
