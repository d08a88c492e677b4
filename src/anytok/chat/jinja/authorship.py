"""Strings that know which of their characters the template wrote.

A plain `str` is foreign throughout. So an operation that forgets can make a control token text, but never the reverse.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

FOREIGN = "\0"
_OWN_RUN = re.compile("[^\0]+")
# Two noncharacters, put around the template's own text to follow it through an operation.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_BRACKETED = re.compile(f"{_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}")


class Authored(str):
    """`own` is the same text with FOREIGN in place of each character that came from outside the template."""

    __slots__ = ("own",)
    own: str


def authored(text: str, own: str | None = None) -> Authored:
    result = Authored(text)
    result.own = text if own is None else own
    return result


def own_of(text: str) -> str:
    return text.own if type(text) is Authored else FOREIGN * len(text)


def joined(parts: Sequence[str]) -> Authored:
    result = Authored("".join(parts))
    own = []
    for part in parts:
        own.append(part.own if type(part) is Authored else FOREIGN * len(part))
    result.own = "".join(own)
    return result


def separated(separator: str, parts: Sequence[str]) -> Authored:
    return authored(separator.join(parts), own_of(separator).join(map(own_of, parts)))


def part_of(text: str, where: slice | int) -> str:
    return authored(text[where], text.own[where]) if type(text) is Authored else text[where]


def pieces_of(text: str, pieces: Iterable[str], gap: int = 0) -> list[str]:
    """`pieces` lie in `text` in order, each at its first occurrence from `gap` past the one before."""
    found, at = [], 0
    for piece in pieces:
        at = text.index(piece, at)
        found.append(part_of(text, slice(at, at + len(piece))))
        at += len(piece) + gap
    return found


def vouched(text: str, pattern: re.Pattern[str]) -> Authored:
    """`text` with the matches of `pattern`, which is one group, counted as the template's own."""
    return _alternating(pattern.split(text))


def disowned(text: str, pattern: re.Pattern[str]) -> str:
    """`text` with the matches of `pattern`, which is one group, counted as foreign."""
    pieces = pieces_of(text, pattern.split(text))
    return joined([str(piece) if at % 2 else piece for at, piece in enumerate(pieces)])


def followed(result: str, operation: Callable[[Any], Any], value: Any) -> Authored | None:
    """`result`, which `operation` made of `value`, with its authorship. None if that can't be followed.

    The operation must put no foreign text inside a run of the template's own.
    """
    if type(result) is not str or _OPEN in result or _CLOSE in result:
        return None
    try:
        traced = _alternating(_BRACKETED.split(operation(_bracketed(value))))
    except (LookupError, ValueError):
        return None
    return traced if traced == result else None


def _alternating(runs: list[str]) -> Authored:
    """Foreign and own runs, by turns."""
    return authored("".join(runs), "".join(run if at % 2 else FOREIGN * len(run) for at, run in enumerate(runs)))


def _bracketed(value: Any) -> Any:
    if type(value) is Authored:
        runs: list[str] = []
        at = 0
        for own in _OWN_RUN.finditer(value.own):
            runs += value[at : own.start()], _OPEN, own[0], _CLOSE
            at = own.end()
        return "".join(runs) + value[at:]
    if type(value) is dict:
        return {key: _bracketed(item) for key, item in value.items()}
    return type(value)(map(_bracketed, value)) if type(value) in (list, tuple) else value
