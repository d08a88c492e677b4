"""Maps from every code point to a value, kept as runs."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from itertools import compress, repeat
from operator import ne, or_
from typing import Generic, TypeVar

from anytok._kernel import build_char_table
from anytok.unicode import CODE_POINTS, CharSet

V = TypeVar("V")
W = TypeVar("W")
X = TypeVar("X")

EVERY_CHAR: CharSet = ((0, CODE_POINTS - 1),)


class RunMap(Generic[V]):
    """`values[i]` holds from `starts[i]` up to the next start."""

    def __init__(self, starts: list[int], values: list[V]) -> None:
        changes = [True, *map(ne, values[1:], values)]
        self.starts = list(compress(starts, changes))
        self.values = list(compress(values, changes))

    def __getitem__(self, char: int) -> V:
        return self.values[bisect_right(self.starts, char) - 1]

    def at(self, chars: Iterable[int]) -> list[V]:
        return list(map([self.values[0], *self.values].__getitem__, map(bisect_right, repeat(self.starts), chars)))

    def within(self, chars: CharSet) -> set[V]:
        found: set[V] = set()
        for first, last in chars:
            found.update(self.values[bisect_right(self.starts, first) - 1 : bisect_right(self.starts, last)])
        return found

    def map(self, function: Callable[[V], W]) -> "RunMap[W]":
        results = {value: function(value) for value in dict.fromkeys(self.values)}
        return RunMap(self.starts, [results[value] for value in self.values])

    def combine(self, other: "RunMap[W]", function: Callable[[V, W], X]) -> "RunMap[X]":
        starts = sorted({*self.starts, *other.starts})
        return RunMap(starts, list(map(function, self.at(starts), other.at(starts))))

    def overlaid(self, other: "RunMap[V | None]") -> "RunMap[V]":
        return self.combine(other, lambda below, above: below if above is None else above)


def from_ranges(ranges: Iterable[tuple[int, int, V]], default: V) -> RunMap[V]:
    """The map of ranges (first, last, value) that don't overlap."""
    runs = {0: default}
    for first, last, value in sorted(ranges):
        runs[first] = value
        runs[last + 1] = default
    runs.pop(CODE_POINTS, None)
    return RunMap(list(runs), list(runs.values()))


def from_chars(values: Mapping[int, V], default: V) -> RunMap[V]:
    return from_ranges(zip(values, values, values.values(), strict=True), default)


def from_set(chars: CharSet, value: int = 1) -> RunMap[int]:
    return from_ranges(((first, last, value) for first, last in chars), 0)


def all_bits(masks: Iterable[int]) -> int:
    return reduce(or_, masks, 0)


def char_table(*layers: RunMap[int]) -> bytes:
    """The kernel's table of the bitwise OR of `layers`."""
    merged = reduce(lambda below, above: below.combine(above, or_), layers)
    return build_char_table(merged.starts, merged.values)
