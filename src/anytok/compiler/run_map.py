"""Maps from every code point to a value, kept as runs."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from operator import or_
from typing import Generic, TypeVar

from anytok._kernel import build_char_table, combine_runs, distinct_runs, runs_of_ranges, values_of_runs
from anytok.unicode import CODE_POINTS, CharSet

V = TypeVar("V")
W = TypeVar("W")
X = TypeVar("X")

EVERY_CHAR: CharSet = ((0, CODE_POINTS - 1),)


class RunMap(Generic[V]):
    """`values[i]` holds from `starts[i]` up to the next start."""

    values: list[V]

    def __init__(self, starts: list[int], values: list[V]) -> None:
        self.starts, self.values = distinct_runs(starts, values)

    def __getitem__(self, char: int) -> V:
        return self.values[bisect_right(self.starts, char) - 1]

    def at(self, chars: Iterable[int]) -> list[V]:
        return values_of_runs(self.starts, self.values, chars)

    def within(self, chars: CharSet) -> set[V]:
        found: set[V] = set()
        for first, last in chars:
            found.update(self.values[bisect_right(self.starts, first) - 1 : bisect_right(self.starts, last)])
        return found

    def map(self, function: Callable[[V], W]) -> "RunMap[W]":
        results = {value: function(value) for value in dict.fromkeys(self.values)}
        return RunMap(self.starts, list(map(results.__getitem__, self.values)))

    def combine(self, other: "RunMap[W]", function: Callable[[V, W], X]) -> "RunMap[X]":
        return RunMap(*combine_runs((self.starts, self.values), (other.starts, other.values), function))

    def overlaid(self, other: "RunMap[V | None]") -> "RunMap[V]":
        return self.combine(other, lambda below, above: below if above is None else above)


def from_ranges(ranges: Iterable[tuple[int, int, V]], default: V) -> RunMap[V]:
    """The map of ranges (first, last, value) that don't overlap."""
    return RunMap(*runs_of_ranges(sorted(ranges), default))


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
