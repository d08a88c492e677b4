"""Hashes of byte strings, a word at a time. Words are little-endian, as on x86-64 and arm64."""

import cython
from cython import Py_ssize_t, p_uchar, p_ulonglong, ulonglong
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from anytok.kernel.base.memory import address_of

ALL_BITS = cython.declare(cython.const[ulonglong], -1)
MIX_A = cython.declare(cython.const[ulonglong], 0x5851F42D4C957F2D)
MIX_B = cython.declare(cython.const[ulonglong], 0x2545F4914F6CDD1D)
# For each size below 16, two words that keep that many bytes.
KEY_MASK_BYTES = b"".join([(b"\xff" * size).ljust(16, b"\0") for size in range(16)])
KEY_MASKS = cython.declare(p_ulonglong, cython.cast(p_ulonglong, address_of(KEY_MASK_BYTES)))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def load_word(text: p_uchar) -> ulonglong:
    word: ulonglong = 0
    memcpy(cython.address(word), text, 8)
    return word


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def load_pair(text: p_uchar) -> cython.ushort:
    pair: cython.ushort = 0
    memcpy(cython.address(pair), text, 2)
    return pair


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def hash_bytes(text: p_uchar, size: Py_ssize_t) -> ulonglong:
    """A hash, best in its high bits, of one byte or more."""
    state: ulonglong = size * MIX_B
    while size > 8:
        state = (state ^ load_word(text)) * MIX_A
        state ^= state >> 32
        text += 8
        size -= 8
    return (state ^ (load_word(text) & ALL_BITS >> (64 - 8 * size))) * MIX_A


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def same_bytes(left: p_uchar, right: p_uchar, size: Py_ssize_t) -> cython.bint:
    """Compare one byte or more."""
    differences: ulonglong = 0
    while size > 8:
        differences |= load_word(left) ^ load_word(right)
        left += 8
        right += 8
        size -= 8
    return (differences | (load_word(left) ^ load_word(right)) << (64 - 8 * size)) == 0
