"""Strings that know which of their characters the template wrote, and which input each of the others came from.

A plain `str` is foreign throughout. So an operation that forgets can make a control token text, but never the reverse.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

FOREIGN = "\0"
# A tag is a character that stands for one input. Tags are taken from the planes of Unicode that hold no text.
TAGS = range(0x40000, 0x110000)
_TAG_CLASS = f"{chr(TAGS[0])}-{chr(TAGS[-1])}"
_TAG_RUN = re.compile(f"[{_TAG_CLASS}]+")
OWN_RUN = re.compile(f"[^\0{_TAG_CLASS}]+")
# Two noncharacters, put around the template's own text to follow it through an operation.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_BRACKETED = re.compile(f"{_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}")


class Authored(str):
    """`own` is the same text with a tag, or FOREIGN, in place of each character that came from outside the template."""

    __slots__ = ("own",)
    own: str


class Given(str):
    """Foreign text that holds the whole of the input that `tag` stands for, though it may be trimmed or escaped."""

    __slots__ = ("tag",)
    tag: str


def authored(text: str, own: str | None = None) -> Authored:
    result = Authored(text)
    result.own = text if own is None else own
    return result


def given(text: str, tags: str) -> str:
    """`text`, as made of the inputs with these tags. Where each of several stands is not known, so they share it."""
    if not text:
        return ""
    if len(tags) > 1:
        return authored(text, "".join([tag * (len(text) // len(tags)) for tag in tags]).ljust(len(text), tags[-1]))
    result = Given(text)
    result.tag = tags
    return result


def own_of(text: str) -> str:
    if type(text) is Authored:
        return text.own
    return (text.tag if type(text) is Given else FOREIGN) * len(text)


def outline_of(parts: Iterable[str]) -> list[str]:
    """`own_of` each part, but with a `Given` one, which may be long, shortened to its tag."""
    return [
        part.own if type(part) is Authored else part.tag if type(part) is Given else FOREIGN * len(part)
        for part in parts
    ]


def joined(parts: Sequence[str]) -> Authored:
    result = Authored("".join(parts))
    own = []
    for part in parts:
        own.append(part.own if type(part) is Authored else own_of(part))
    result.own = "".join(own)
    return result


def separated(separator: str, parts: Sequence[str]) -> str:
    if len(parts) == 1:
        return parts[0]
    return authored(separator.join(parts), own_of(separator).join(map(own_of, parts)))


def part_of(text: str, where: slice | int) -> str:
    part = text[where]
    if type(text) is Authored:
        return authored(part, text.own[where])
    if type(text) is Given:
        return text if part == text else authored(part, text.tag * len(part))
    return part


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
    pieces = pieces_of(text, pattern.split(text))
    return joined([authored(str(piece)) if at % 2 else piece for at, piece in enumerate(pieces)])


def disowned(text: str, pattern: re.Pattern[str]) -> str:
    """`text` with the matches of `pattern`, which is one group, counted as foreign."""
    pieces = pieces_of(text, pattern.split(text))
    return joined([str(piece) if at % 2 else piece for at, piece in enumerate(pieces)])


def tags_in(texts: Iterable[str]) -> str:
    """Each tag once, in order."""
    tags = ""
    for text in texts:
        if type(text) is Given:
            tags += text.tag
        elif type(text) is Authored:
            tags += "".join([run[0] if run.count(run[0]) == len(run) else run for run in _TAG_RUN.findall(text.own)])
    return "".join(dict.fromkeys(tags))


def followed(result: str, operation: Callable[[Any], Any], value: Any, tags: str) -> Authored | None:
    """`result`, which `operation` made of `value`, with its authorship. None if that can't be followed.

    The operation must put no foreign text inside a run of the template's own. Each of `tags` gets a place among the
    foreign characters, which need not be that of its input.
    """
    if type(result) is not str or _OPEN in result or _CLOSE in result:
        return None
    try:
        runs = _BRACKETED.split(operation(_bracketed(value)))
    except (LookupError, ValueError):
        return None
    if "".join(runs) != result:
        return None
    own = "".join(run if at % 2 else FOREIGN * len(run) for at, run in enumerate(runs))
    if tags:
        *heads, rest = own.split(FOREIGN, len(tags))
        own = "".join(map(str.__add__, heads, tags)) + rest.replace(FOREIGN, tags[-1])
    return authored(result, own)


def _bracketed(value: Any) -> Any:
    if type(value) is Authored:
        runs: list[str] = []
        at = 0
        for own in OWN_RUN.finditer(value.own):
            runs += value[at : own.start()], _OPEN, own[0], _CLOSE
            at = own.end()
        return "".join(runs) + value[at:]
    if type(value) is dict:
        return {key: _bracketed(item) for key, item in value.items()}
    return type(value)(map(_bracketed, value)) if type(value) in (list, tuple) else value
