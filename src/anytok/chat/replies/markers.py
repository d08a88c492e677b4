"""The delimiters of a reply, and finding them in text that is still growing.

In the text that parsers read, a control token is one surrogate, its *mark*. Decoded text holds no surrogate, so
nothing that a model spells out can pass for a token. `END` follows the last character.
"""

import re
from collections.abc import Iterable
from functools import lru_cache, reduce
from typing import NamedTuple

FIRST_MARK, END = 0xD800, "\udfff"
# Breaks up a control token that the model spelt out, for patterns that are written to find tokens by their text.
SPELT = "\udffe"
MARKS = "\ud800-\udfff"
# No marker is unbounded, so neither is the text that is held back and searched again.
MAX_WORD = 256
_BLANKS = r"\s{0,64}"
_TAG = r"</?[\w:.|-]+>|\[/?[A-Z_]{3,}\]"
_PIECE = re.compile(rf"{_TAG}|</|[^\W\d]+|\d+|\S")
_SIGN = re.compile(f"[{MARKS}]|{_TAG}")

# A delimiter as marks, tags, words and punctuation. The blanks between them don't count, and "0" is any number.
Pieces = tuple[str, ...]
# In a marker, stands for the name of a function or of an argument.
NAME = "a name"


def pieces(text: str) -> Pieces:
    return tuple("0" if piece.isdecimal() else piece for piece in _PIECE.findall(text))


def written(several: Pieces) -> str:
    return reduce(lambda text, piece: text + " " * (text[-1:] + piece[0]).isalnum() * bool(text) + piece, several, "")


def after_pieces(text: str, count: int) -> str:
    return text[list(_PIECE.finditer(text))[count - 1].end() :] if count else text


def is_mark(piece: str) -> bool:
    return chr(FIRST_MARK) <= piece <= END


def is_sign(piece: str) -> bool:
    """Whether `piece` means something alone, as a mark or a tag does and a bracket does not."""
    return _SIGN.fullmatch(piece) is not None


def find(whole: Pieces, part: Pieces) -> int:
    """Where `part` first is, or -1. An empty one is nowhere."""
    return next((at for at in range(len(whole)) if part and whole[at : at + len(part)] == part), -1)


def shared_start(*several: Pieces) -> Pieces:
    differing = (at for at, column in enumerate(zip(*several, strict=False)) if len(set(column)) > 1)
    return several[0][: next(differing, min(map(len, several)))]


def shared_end(*several: Pieces) -> Pieces:
    return shared_start(*(each[::-1] for each in several))[::-1]


def without_start(whole: Pieces, *starts: Pieces) -> Pieces:
    """`whole` less each of `starts` that it begins with in turn."""
    for start in starts:
        whole = whole[len(start) :] if whole[: len(start)] == start else whole
    return whole


def without_end(whole: Pieces, end: Pieces) -> Pieces:
    return without_start(whole[::-1], end[::-1])[::-1]


class Marker(NamedTuple):
    """`kind` is what a parser is told of a match. `before` is exact text, which may come first."""

    kind: str
    pieces: Pieces
    before: str = ""
    blanks: bool = True


class Watch:
    """Finds the first of some markers, or where one may be starting: such a match has no `lastindex`.

    A longer marker comes first, and is waited for. So the outcome does not depend on how the text arrives.
    """

    def __init__(self, markers: Iterable[Marker]) -> None:
        ordered = sorted((each for each in markers if each.pieces), key=lambda each: -len("".join(each.pieces)))
        self.kinds = ["", *(marker.kind for marker in ordered)]
        starts = "".join(marker.before + marker.pieces[0][0] for marker in ordered)
        self.initials = frozenset(starts + "0123456789" * ("0" in starts))
        # A quick test for text that needs no search, if there is one.
        has_initials = all(marker.pieces[0] != NAME for marker in ordered)
        self.is_plain = (self.initials | {SPELT}).isdisjoint if has_initials else None
        pattern = re.compile("|".join(map(_source, ordered)) or "(?!)")
        self.search, self.match = pattern.search, pattern.match


@lru_cache(maxsize=1024)
def watch(*markers: Marker) -> Watch:
    return Watch(markers)


@lru_cache(maxsize=1024)
def watch_one(several: Pieces) -> Watch:
    return Watch([Marker("found", several)])


def _source(marker: Marker) -> str:
    atoms = [_atoms(piece, marker.blanks) for piece in marker.pieces]
    atoms[-1][-1] += "()"
    between = _BLANKS if marker.blanks else ""
    body = between.join("".join(rf"(?:{atom}|\Z)" for atom in each) for each in atoms)
    before = "".join(rf"(?:{re.escape(char)}|\Z)" for char in marker.before)
    return rf"(?!\Z)(?:{before})?{body}" if before else rf"(?!\Z){body}"


def _atoms(piece: str, loose: bool) -> list[str]:
    if piece == NAME:
        return [rf"[\w.-]{{1,{MAX_WORD}}}+"]
    if piece == "0" and loose:
        return [r"\d{1,20}+", r"(?=\D)"]
    return list(map(re.escape, piece))
