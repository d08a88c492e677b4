"""Finds a token by its bytes."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, uint, ulonglong

if not cython.compiled:
    from typing import Any

    from anytok.kernel.hashing import hash_bytes, same_bytes
    from anytok.kernel.memory import SLACK, address_of

# A slot holds nine bits of the hash, so that most wrong slots are passed without a look at their text, then id + 1.
LEXICON_ID_BITS = cython.declare(cython.const[uint], (1 << 23) - 1)
NO_ID = cython.declare(cython.const[uint], (1 << 23) - 1)


@cython.final
@cython.cclass
class Lexicon:
    tables: object
    text: p_uchar
    bounds: p_uint
    slots: p_uint
    bits: uint

    def __init__(self, tables: "dict[str, Any]") -> None:
        self.tables = tables
        self.text = cython.cast(p_uchar, address_of(tables["text"]))
        self.bounds = cython.cast(p_uint, address_of(tables["bounds"]))
        self.slots = cython.cast(p_uint, address_of(tables["slots"]))
        self.bits = tables["bits"]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def size_of(self, token: uint) -> Py_ssize_t:
        return self.bounds[token + 1] - self.bounds[token]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def text_of(self, token: uint) -> p_uchar:
        return self.text + self.bounds[token]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def locate(self, text: p_uchar, size: Py_ssize_t, tag: p_uint) -> p_uint:
        """The slot that holds `text`, or else the empty one where it belongs."""
        code: ulonglong = hash_bytes(text, size)
        index: uint = code >> (64 - self.bits)
        tag[0] = cython.cast(uint, code >> 8) & ~LEXICON_ID_BITS
        while self.slots[index]:
            token: uint = (self.slots[index] ^ tag[0]) - 1
            if token < NO_ID and self.size_of(token) == size and same_bytes(self.text_of(token), text, size):
                break
            index = (index + 1) & ((1 << self.bits) - 1)
        return self.slots + index

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def find(self, text: p_uchar, size: Py_ssize_t) -> uint:
        """The id of the token `text`, or NO_ID."""
        tag: uint = 0
        return (self.locate(text, size, cython.address(tag))[0] - 1) & LEXICON_ID_BITS


def build_lexicon(keys: list[bytes]) -> "dict[str, Any]":
    """The tables of a `Lexicon` of `keys`, by id. An empty key is left out, and of equal keys the last wins."""
    bits = max(2 * len(keys), 2).bit_length()
    tables = {
        "text": b"".join([*keys, bytes(SLACK)]),
        "bounds": bytearray(4 * len(keys) + 4),
        "slots": bytearray(4 << bits),
        "bits": bits,
    }
    lexicon: Lexicon = Lexicon(tables)
    token: uint
    tag: uint = 0
    for token in range(len(keys)):
        lexicon.bounds[token + 1] = lexicon.bounds[token] + len(keys[token])
        if lexicon.size_of(token):
            slot: p_uint = lexicon.locate(lexicon.text_of(token), lexicon.size_of(token), cython.address(tag))
            slot[0] = tag | (token + 1)
    return tables
