"""A hash table from a chunk's bytes to its records, which threads read and fill together with no lock.

A slot is written once and never changed. A writer wins an empty one by setting `key.high` atomically, and sets
`first` last of all, with release order. A reader trusts nothing in a slot until it has acquired a nonzero `first`.
"""

import cython
from cython import Py_ssize_t, longlong, p_uchar, p_void, pointer, size_t, uint, ulonglong
from cython.cimports.anytok.kernel.base.atomics import load_acquire
from cython.cimports.anytok.kernel.base.cpu import ask_huge_pages
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from anytok.kernel.base.hashing import KEY_MASKS, MIX_A, MIX_B, hash_bytes, load_word
    from anytok.kernel.base.memory import HUGE_PAGE, SLACK
    from anytok.kernel.base.utf8 import count_continuing

# A key's last byte holds the chunk's flags above its length. A short chunk is its own key. A longer one has length
# 0 there and a hash for a key, and is checked against a copy in the arena.
SHORT_BYTES = cython.declare(cython.const[Py_ssize_t], 15)
CACHED_BYTES = cython.declare(cython.const[Py_ssize_t], 255)
KEY_FLAGS_SHIFT = cython.declare(cython.const[uint], 60)
# Up to four words of a short chunk stand in its slot, and the first one's top byte is INLINE plus their count.
# Otherwise that word is IN_ARENA, the second says where they are, and the third how many.
INLINE_WORDS = cython.declare(cython.const[uint], 4)
INLINE = cython.declare(cython.const[uint], 0x80)
IN_ARENA = cython.declare(cython.const[uint], 1)
FIRST_WORD_BITS = cython.declare(cython.const[uint], (1 << 24) - 1)
MOST_PROBES = cython.declare(cython.const[uint], 32)
ARENA_BYTES_PER_SLOT = cython.declare(cython.const[Py_ssize_t], 16)

if cython.compiled:
    CacheKey = cython.struct(low=ulonglong, high=ulonglong)
    CacheSlot = cython.struct(key=CacheKey, first=uint, second=uint, third=uint, fourth=uint)
else:

    class CacheKey:
        low: ulonglong
        high: ulonglong

    class CacheSlot:
        key: CacheKey
        first: uint
        second: uint
        third: uint
        fourth: uint


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def make_key(key: pointer[CacheKey], text: p_uchar, size: Py_ssize_t, flags: ulonglong) -> cython.void:
    if cython.likely(size <= SHORT_BYTES):
        key[0].low = load_word(text) & KEY_MASKS[2 * size]
        key[0].high = (
            load_word(text + 8) & KEY_MASKS[2 * size + 1]
            | cython.cast(ulonglong, size) << 56
            | flags << KEY_FLAGS_SHIFT
        )
    else:
        key[0].low = hash_bytes(text, min(size, CACHED_BYTES))
        key[0].low ^= key[0].low >> 32
        key[0].high = size | flags << KEY_FLAGS_SHIFT


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def chars_in_short_key(key: pointer[CacheKey]) -> Py_ssize_t:
    size: Py_ssize_t = key[0].high >> 56 & SHORT_BYTES
    return size - count_continuing(key[0].low) - count_continuing(key[0].high << 8)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def home_of(key: pointer[CacheKey], slots: pointer[CacheSlot], shift: ulonglong) -> pointer[CacheSlot]:
    """The first of the two slots, in one line of memory, where a search starts."""
    return slots + 2 * ((key[0].low * MIX_A + key[0].high * MIX_B) >> shift)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def likelier_of(pair: pointer[CacheSlot], key: pointer[CacheKey]) -> pointer[CacheSlot]:
    """Which of two slots may have a key, found with no branch."""
    return pair + (pair[1].key.low == key[0].low)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def key_difference(left: pointer[CacheKey], right: pointer[CacheKey]) -> ulonglong:
    return (left[0].low ^ right[0].low) | (left[0].high ^ right[0].high)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def same_key(left: pointer[CacheKey], right: pointer[CacheKey]) -> cython.bint:
    return key_difference(left, right) == 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_another(slot: pointer[CacheSlot], key: pointer[CacheKey]) -> cython.bint:
    """Whether a slot is taken and its key differs. As the least of two words, that takes no branch."""
    return min(slot[0].key.high, key_difference(cython.address(slot[0].key), key)) != 0


@cython.final
@cython.cclass
class CacheTable:
    """Open addressing. Nothing is evicted, so the frequent chunks, which come early, stay in their home slots."""

    block: p_void
    slots: pointer[CacheSlot]
    slot_count: Py_ssize_t  # a power of two
    shift: uint  # the bits of a hash above this many choose a pair of slots
    arena: p_uchar
    arena_bytes: Py_ssize_t
    # Both count what was asked for, so they can pass what there is.
    slots_taken: longlong
    arena_taken: longlong
    renewer: longlong  # the process in which a thread is replacing it, since a fork would lose that thread

    def __init__(self, slot_count: Py_ssize_t) -> None:
        self.slot_count, self.shift = slot_count, 66 - int.bit_length(slot_count)
        self.arena_bytes = ARENA_BYTES_PER_SLOT * slot_count
        slot_bytes: size_t = (slot_count + MOST_PROBES) * cython.sizeof(CacheSlot)
        huge: cython.bint = slot_bytes >= cython.cast(size_t, HUGE_PAGE)
        alignment: size_t = HUGE_PAGE if huge else 64
        self.block = calloc(alignment + slot_bytes + self.arena_bytes + SLACK, 1)
        if self.block == cython.NULL:
            raise MemoryError
        start: size_t = (cython.cast(size_t, self.block) + alignment - 1) & ~(alignment - 1)
        self.slots, self.arena = cython.cast(pointer[CacheSlot], start), cython.cast(p_uchar, start + slot_bytes)
        if huge:
            ask_huge_pages(self.slots, slot_bytes + self.arena_bytes)

    def __dealloc__(self) -> None:
        free(self.block)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def locate(self, key: pointer[CacheKey]) -> pointer[CacheSlot]:
        """The slot that seems to have `key`, or else an empty one for it, or else another's."""
        slot: pointer[CacheSlot] = home_of(key, self.slots, self.shift)
        last: pointer[CacheSlot] = slot + (MOST_PROBES - 2)
        while True:
            slot += is_another(slot, key)
            if not is_another(slot, key) or slot >= last:
                return slot
            slot += 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def is_crowded(self) -> cython.bint:
        """Once it is, it stays so, which tells all its users to look for the next."""
        return 2 * self.slots_taken > self.slot_count or self.arena_taken > self.arena_bytes


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def copy_table(old: CacheTable, new: CacheTable) -> cython.void:
    """Fill a larger table, before it is shared. What others add to the old one meanwhile may be missed."""
    index: Py_ssize_t
    for index in range(old.slot_count + MOST_PROBES):
        slot: pointer[CacheSlot] = old.slots + index
        if load_acquire(cython.address(slot[0].first)):
            new.locate(cython.address(slot[0].key))[0] = slot[0]
            new.slots_taken += 1
    new.arena_taken = min(old.arena_taken, old.arena_bytes)
    memcpy(new.arena, old.arena, new.arena_taken)
