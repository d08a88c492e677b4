"""What one tokenizer makes of one text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from anytok.comparison.changes import Change, are_equivalent, changes
from anytok.encoding.pieces import Layout, Piece
from anytok.support.memo import cached_property
from anytok.support.terminal import plural

FIELDS = (
    "name",
    "count",
    "chars_per_token",
    "bytes_per_token",
    "unknown",
    "lost",
    "lossless",
    "verdict",
    "error",
    "equivalent",
)


class Switches(TypedDict):
    """How the texts were encoded. Every export records it."""

    add_special_tokens: bool
    parse_special: bool


@dataclass
class Failure:
    """Stands for a tokenizer that could not be loaded or run. Every figure is None."""

    name: str
    error: str
    count = chars_per_token = bytes_per_token = unknown = lost = lossless = equivalent = verdict = None
    ids = pieces = changes = ()

    def figures(self) -> dict[str, Any]:
        return {field: getattr(self, field) for field in FIELDS}


@dataclass
class Summary:
    """The figures for a text of `chars` characters and `bytes` bytes.

    `unknown` counts unknown tokens, and `lost` the characters that they hide or that are deleted, blanks apart.
    `lossless` is whether the ids decode to the very same text, and `equivalent` whether they do so but for
    Unicode's canonical normalization.
    """

    name: str
    count: int
    chars: int
    bytes: int
    unknown: int
    lost: int
    lossless: bool
    equivalent: bool
    error = None

    @property
    def chars_per_token(self) -> float | None:
        return self.chars / self.count if self.count else None

    @property
    def bytes_per_token(self) -> float | None:
        return self.bytes / self.count if self.count else None

    @property
    def verdict(self) -> str:
        """What becomes of the text, in a few words."""
        if self.lossless:
            return "lossless"
        if self.equivalent:
            return "only normalizes"
        if not self.lost:
            return "changes the text"
        return f"loses {plural(self.lost, 'character')}" + (f" ({self.unknown:,} unknown)" if self.unknown else "")

    def figures(self) -> dict[str, Any]:
        return {field: getattr(self, field) for field in FIELDS}


class Result(Summary):
    """A `Summary` with the tokens themselves."""

    def __init__(self, name: str, layout: Layout) -> None:
        text = layout.text
        size = len(text.encode(errors="surrogatepass"))
        unknown, lossless = int(layout.unknown.sum()), layout.decoded == text
        equivalent = not layout.lost and are_equivalent(text, layout.decoded)
        super().__init__(name, len(layout.ids), len(text), size, unknown, layout.lost, lossless, equivalent)
        self.layout = layout

    @cached_property
    def ids(self) -> list[int]:
        ids: list[int] = self.layout.ids.tolist()
        return ids

    @cached_property
    def pieces(self) -> list[Piece]:
        return list(self.layout.pieces())

    @cached_property
    def changes(self) -> list[Change]:
        return list(changes(self.layout))


def add_up(name: str, parts: Sequence[Summary | Failure]) -> Summary | Failure:
    """The figures for several texts together, without their tokens."""
    total = Summary(name, 0, 0, 0, 0, 0, True, True)
    for part in parts:
        if isinstance(part, Failure):
            return part
        total.count += part.count
        total.chars += part.chars
        total.bytes += part.bytes
        total.unknown += part.unknown
        total.lost += part.lost
        total.lossless &= part.lossless
        total.equivalent &= part.equivalent
    return total


def fewest(results: Iterable[Summary | Failure]) -> list[bool]:
    """For each result, whether it has the fewest tokens of those that keep the text. Losing text is no way to win."""
    counts = [result.count if result.equivalent else None for result in results]
    least = min((count for count in counts if count is not None), default=0)
    return [len(counts) > 1 and least > 0 and count == least for count in counts]
