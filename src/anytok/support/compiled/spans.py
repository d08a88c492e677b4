"""Ranges of code points."""

import cython
from cython import Py_ssize_t

if not cython.compiled:
    from collections.abc import Iterable

    Span = tuple[int, int]


def merge_spans(spans: "Iterable[Span]") -> "tuple[Span, ...]":
    """Joins the sorted, inclusive ranges that overlap or touch."""
    merged = []
    start: Py_ssize_t = -1
    end: Py_ssize_t = -2
    first: Py_ssize_t
    last: Py_ssize_t
    for first, last in spans:
        if first > end + 1:
            if start <= end:
                merged.append((start, end))
            start = first
        end = max(end, last)
    if start <= end:
        merged.append((start, end))
    return tuple(merged)
