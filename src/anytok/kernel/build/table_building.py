"""Loops that the compiler needs to be quick."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, uint
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.libc.string import memset

if not cython.compiled:
    from anytok.kernel.base.memory import Buffer
    from anytok.kernel.base.utf8 import FIRST_BLOCK
    from anytok.kernel.base.memory import address_of
    from anytok.kernel.base.utf8 import continues_char
    from collections.abc import Iterable
    from typing import Any


# Adjacent pairs are recorded by kind: each ASCII character, SentencePiece's space marker, and everything else.
MARKER_KIND = cython.declare(cython.const[uint], 128)
OTHER_KIND = cython.declare(cython.const[uint], 129)


def build_char_table(starts: list[int], values: list[int]) -> bytes:
    """The table that gives `values[i]` from the code point `starts[i]`, the first of which is 0, up to the next."""
    table: Buffer = Buffer()
    length: uint = FIRST_BLOCK
    uniform_blocks: dict[int, int] = {}
    run: Py_ssize_t = -1
    run_end: uint = 0
    value: uint = 0
    block: uint
    char: uint
    for block in range(FIRST_BLOCK):
        table.reserve(4 * (length + 256))
        words: p_uint = cython.cast(p_uint, table.data)
        uniform: cython.bint = run_end >= (block + 1) * 256
        words[block] = uniform_blocks.setdefault(value, length) if uniform else length
        if words[block] == length:
            for char in range(256):
                if block * 256 + char == run_end:
                    run += 1
                    value = values[run]
                    run_end = starts[run + 1] if run + 1 < len(starts) else FIRST_BLOCK * 256
                words[length + char] = value
            length += 256
    return table.data[: 4 * length]


def run_starts(data: bytes) -> list[int]:
    """Where each run of equal bytes starts."""
    start: p_uchar = cython.cast(p_uchar, address_of(data))
    starts = [0]
    at: Py_ssize_t
    for at in range(1, len(data)):
        if start[at] != start[at - 1]:
            starts.append(at)
    return starts


def adjacent_kinds(keys: list[bytes], marker: bytes) -> bytearray:
    """A square table of which kinds of character stand side by side in some key. `marker` may be empty."""
    table = bytearray((OTHER_KIND + 1) ** 2)
    seen: p_uchar = cython.cast(p_uchar, address_of(table))
    at: Py_ssize_t
    key: bytes
    for key in keys:
        text: p_uchar = cython.cast(p_uchar, key)
        left: uint = 0
        for at in range(len(key)):
            if at and continues_char(text[at]) and text[at - 1] >= 0x80:
                continue
            right: uint = text[at] if text[at] < 0x80 else OTHER_KIND
            if right == OTHER_KIND and marker and text[at] == marker[0] and key.startswith(marker, at):
                right = MARKER_KIND
            seen[left * (OTHER_KIND + 1) + right] |= at > 0
            left = right
    return table


def empty_places(items: "list[Any]") -> list[int]:
    """The index of each item that is empty or None."""
    return [index for index in range(len(items)) if not items[index]]


def encode_each(tokens: "Iterable[str | None]") -> list[bytes]:
    """Each token's UTF-8, which for None is empty."""
    return [b"" if token is None else cython.cast(str, token).encode() for token in tokens]
