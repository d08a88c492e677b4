"""Maps a pair of ids, or of characters, to a number.

Merging waits on one look-up after another, so the table is as dense as can be, to stay in the processor's caches, and
a search has no branch. It is a cuckoo table: a pair stands in one of two buckets of two slots. A slot is one word,
with 21 bits for each of the pair, inverted so that zero is an empty slot, and then 22 for the value.
"""

import cython
from cython import Py_ssize_t, p_ulonglong, uint, ulonglong

from anytok.errors import UnsupportedError

if not cython.compiled:
    from anytok.kernel.hashing import MIX_A, MIX_B
    from anytok.kernel.memory import address_of

NO_PAIR = cython.declare(cython.const[ulonglong], (1 << 22) - 1)  # also the mask of a value
MOST_DISPLACEMENTS = cython.declare(cython.const[Py_ssize_t], 1 << 16)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def pair_key(left: ulonglong, right: ulonglong) -> ulonglong:
    return ~(left << 21 | right) << 22


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def pair_bucket(slots: p_ulonglong, buckets: ulonglong, key: ulonglong, mix: ulonglong) -> p_ulonglong:
    return slots + 2 * (((key ^ key >> 32) * mix >> 32) * buckets >> 32)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def find_pair(slots: p_ulonglong, buckets: ulonglong, left: uint, right: uint) -> ulonglong:
    """The pair's value, or NO_PAIR. At most one of the two may be NO_ID."""
    key: ulonglong = pair_key(left, right)
    first: p_ulonglong = pair_bucket(slots, buckets, key, MIX_A)
    second: p_ulonglong = pair_bucket(slots, buckets, key, MIX_B)
    in_first: ulonglong = min(first[0] ^ key, first[1] ^ key)
    in_second: ulonglong = min(second[0] ^ key, second[1] ^ key)
    return min(in_first, in_second, NO_PAIR)


@cython.cfunc
def put_pair(slots: p_ulonglong, buckets: ulonglong, left: uint, right: uint, value: uint) -> cython.int:
    entry: ulonglong = pair_key(left, right) | value
    dice: ulonglong = entry
    for _ in range(MOST_DISPLACEMENTS):
        first: p_ulonglong = pair_bucket(slots, buckets, entry & ~NO_PAIR, MIX_A)
        second: p_ulonglong = pair_bucket(slots, buckets, entry & ~NO_PAIR, MIX_B)
        # Slots fill in this order and never empty, so the pair, if it is there already, comes before any empty one.
        choice: uint
        for choice in range(4):
            slot: p_ulonglong = (first if choice < 2 else second) + choice % 2
            if slot[0] == 0 or slot[0] ^ entry <= NO_PAIR:
                slot[0] = entry
                return 0
        dice = dice * MIX_A + 1
        slot = (first if dice >> 63 else second) + (dice >> 62 & 1)
        slot[0], entry = entry, slot[0]
    raise UnsupportedError("the merges collide in the hash table as no real vocabulary's do")


def empty_pair_table(capacity: int) -> bytearray:
    return bytearray(16 * (capacity * 5 // 8 + 256))


def build_pair_table(values: dict[tuple[int, int], int]) -> bytearray:
    table = empty_pair_table(len(values))
    for (left, right), value in values.items():
        put_pair(cython.cast(p_ulonglong, address_of(table)), len(table) // 16, left, right, value)
    return table
