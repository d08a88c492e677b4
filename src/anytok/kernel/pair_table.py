"""Maps a pair of ids, or of characters, to its rank and to what it joins into."""

import cython
from cython import p_ulonglong, uint, ulonglong

if not cython.compiled:
    from anytok.kernel.hashing import MIX_A
    from anytok.kernel.memory import address_of

# A slot is two words: the key, and the rank above the product. The key's highest bit says that some insertion went past
# this slot, so a search that sees it clear can stop, found or not, with no branch that is hard to predict.
PASSED = cython.declare(cython.const[ulonglong], 0x4000000000000000)
NO_PAIR = cython.declare(cython.const[ulonglong], -1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def pair_key(left: uint, right: uint) -> ulonglong:
    """Never zero, which marks an empty slot."""
    return (cython.cast(ulonglong, left) << 24) + right + 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def pair_home(slots: p_ulonglong, count: ulonglong, key: ulonglong) -> p_ulonglong:
    return slots + 2 * ((key * MIX_A >> 32) * count >> 32)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def find_pair(slots: p_ulonglong, count: ulonglong, left: uint, right: uint) -> ulonglong:
    """The rank above the product, or NO_PAIR."""
    key: ulonglong = pair_key(left, right)
    slot: p_ulonglong = pair_home(slots, count, key)
    while slot[0] ^ key > PASSED:
        slot = slot + 2 if slot + 2 < slots + 2 * count else slots
    return slot[1] | -cython.cast(ulonglong, (slot[0] ^ key) << 2 != 0)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def put_pair(slots: p_ulonglong, count: ulonglong, left: uint, right: uint, rank: uint, product: uint) -> cython.void:
    key: ulonglong = pair_key(left, right)
    slot: p_ulonglong = pair_home(slots, count, key)
    while slot[0] and slot[0] & ~PASSED != key:
        slot[0] |= PASSED
        slot = slot + 2 if slot + 2 < slots + 2 * count else slots
    slot[0] |= key
    slot[1] = cython.cast(ulonglong, rank) << 32 | product


def empty_pair_table(capacity: int) -> bytearray:
    """Room for `capacity` pairs. Small tables are sparser, which costs little and shortens searches."""
    return bytearray(16 * (2 * capacity + min(6 * capacity, 1 << 17) + 1))


def build_pair_table(products: dict[tuple[int, int], int]) -> bytearray:
    table = empty_pair_table(len(products))
    for (left, right), product in products.items():
        put_pair(cython.cast(p_ulonglong, address_of(table)), len(table) // 16, left, right, 0, product)
    return table
