"""The units of the trie in a SentencePiece character map, which has the layout of the Darts-clone library."""

import cython
from cython import p_uint, uint

LABEL_BITS = cython.declare(cython.const[uint], 0x800000FF)
HAS_VALUE = cython.declare(cython.const[uint], 1 << 8)
VALUE_BITS = cython.declare(cython.const[uint], 0x7FFFFFFF)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def children_of(units: p_uint, index: uint) -> uint:
    """A unit's base: its child by a byte is at base ^ byte, and its value at base."""
    return index ^ (units[index] >> 10) << ((units[index] & 1 << 9) >> 6)
