"""Sets of code points, as sorted inclusive ranges that neither overlap nor touch."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import chain

from anytok.support._compiled import merge_spans

CharSet = tuple[tuple[int, int], ...]

CODE_POINTS = 0x110000


def union(*sets: Iterable[tuple[int, int]]) -> CharSet:
    return merge_spans(sorted(chain(*sets)))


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
    ordered = sorted(code_points)
    return merge_spans(zip(ordered, ordered, strict=True))


def contains(charset: CharSet, code_point: int) -> bool:
    index = bisect_right(charset, (code_point, CODE_POINTS))
    return index > 0 and code_point <= charset[index - 1][1]
