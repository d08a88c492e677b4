"""Texts that cover Unicode, and how to compare them."""

import pytest

from anytok.unicode import CODE_POINTS

EVERY_CHARACTER = "".join(map(chr, [*range(0xD800), *range(0xE000, CODE_POINTS)]))


def edges(*charsets):
    """The characters on either side of each end of each range."""
    near = {point for charset in charsets for first, last in charset for point in (first - 1, first, last, last + 1)}
    return [chr(point) for point in sorted(near) if 0 <= point < 0xD800 or 0xDFFF < point < CODE_POINTS]


def assert_same(ours, theirs):
    # pytest would take minutes to explain how two long texts differ.
    if ours != theirs:
        at = next(i for i, (a, b) in enumerate(zip(ours + "<", theirs + ">", strict=False)) if a != b)
        pytest.fail(f"{ours[at : at + 5]!a} is not {theirs[at : at + 5]!a}")
