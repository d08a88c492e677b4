"""The loops of the compiler's sets and maps of code points.

A map is two lists of one length: `values[i]` holds from `starts[i]`, the first of which is 0, up to the next start.
"""

import cython
from cython import Py_ssize_t

if not cython.compiled:
    from collections.abc import Callable, Iterable
    from typing import Any

    CodePoints = Iterable[int]
    Range = tuple[int, int, Any]
    Runs = tuple[list[int], list[Any]]

RUNS_END = cython.declare(cython.const[Py_ssize_t], 0x110000)


def distinct_runs(starts: list[int], values: "list[Any]") -> "Runs":
    """The same map without its empty runs, and with neighbours of one value joined."""
    kept_starts: list[int] = []
    kept: list[object] = []
    run: Py_ssize_t
    for run in range(len(starts)):
        end: Py_ssize_t = starts[run + 1] if run + 1 < len(starts) else RUNS_END
        if cython.cast(Py_ssize_t, starts[run]) < end and (not kept or values[run] != kept[len(kept) - 1]):
            kept_starts.append(starts[run])
            kept.append(values[run])
    return kept_starts, kept


def runs_of_ranges(ranges: "Iterable[Range]", default: object) -> "Runs":
    """The map of sorted ranges (first, last, value) that don't overlap."""
    starts, values = [0], [default]
    for first, last, value in ranges:
        starts.append(first)
        values.append(value)
        starts.append(last + 1)
        values.append(default)
    return starts, values


def combine_runs(left: "Runs", right: "Runs", function: "Callable[[Any, Any], Any]") -> "Runs":
    """The map of `function` of the values of two maps."""
    left_starts: list[int] = left[0]
    right_starts: list[int] = right[0]
    left_values: list[object] = left[1]
    right_values: list[object] = right[1]
    starts, values = [], []
    left_run: Py_ssize_t = 0
    right_run: Py_ssize_t = 0
    start: Py_ssize_t = 0
    while start < RUNS_END:
        starts.append(start)
        values.append(function(left_values[left_run], right_values[right_run]))
        left_end: Py_ssize_t = left_starts[left_run + 1] if left_run + 1 < len(left_starts) else RUNS_END
        right_end: Py_ssize_t = right_starts[right_run + 1] if right_run + 1 < len(right_starts) else RUNS_END
        start = min(left_end, right_end)
        left_run += left_end == start
        right_run += right_end == start
    return starts, values


def values_of_runs(starts: list[int], values: "list[Any]", chars: "CodePoints") -> "list[Any]":
    """The map's value at each of `chars`."""
    found = []
    char: Py_ssize_t
    for char in chars:
        low: Py_ssize_t = 0
        high: Py_ssize_t = len(starts)
        while high - low > 1:
            middle: Py_ssize_t = (low + high) // 2
            if cython.cast(Py_ssize_t, starts[middle]) <= char:
                low = middle
            else:
                high = middle
        found.append(values[low])
    return found
