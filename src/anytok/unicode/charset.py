"""Sets of code points, as sorted inclusive ranges that neither overlap nor touch."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import chain

CharSet = tuple[tuple[int, int], ...]

CODE_POINTS = 0x110000


def union(*sets: Iterable[tuple[int, int]]) -> CharSet:
    merged: list[tuple[int, int]] = []
    end = -2
    for span in sorted(chain(*sets)):
        if span[0] > end + 1:
            merged.append(span)
            end = span[1]
        elif span[1] > end:
            end = span[1]
            merged[-1] = (merged[-1][0], end)
    return tuple(merged)


def complement(charset: CharSet) -> CharSet:
    gaps = []
    start = 0
    for first, last in charset:
        if first > start:
            gaps.append((start, first - 1))
        start = last + 1
    if start < CODE_POINTS:
        gaps.append((start, CODE_POINTS - 1))
    return tuple(gaps)


def intersection(a: CharSet, b: CharSet) -> CharSet:
    return complement(union(complement(a), complement(b)))


def charset_of(code_points: Iterable[int]) -> CharSet:
    return union((code_point, code_point) for code_point in code_points)


def contains(charset: CharSet, code_point: int) -> bool:
    index = bisect_right(charset, (code_point, CODE_POINTS))
    return index > 0 and code_point <= charset[index - 1][1]
