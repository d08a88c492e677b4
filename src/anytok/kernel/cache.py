"""A bounded cache from a chunk's bytes to its records. Each worker has its own, so it needs no lock."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, p_void, pointer, size_t, uint, ulonglong
from cython.cimports.anytok.kernel.cpu import ask_huge_pages, prefetch
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.libc.string import memcpy, memset

if not cython.compiled:
    from anytok.kernel.hashing import KEY_MASKS, MIX_A, MIX_B, hash_bytes, load_word, same_bytes
    from anytok.kernel.memory import HUGE_PAGE, Buffer, copy_in_blocks
    from anytok.kernel.stage import Sink

# A key's last byte holds the chunk's flags above its length. A short chunk is its own key. A longer one has length
# 0 there and a hash for a key, and is checked against a copy in the arena.
SHORT_BYTES = cython.declare(cython.const[Py_ssize_t], 15)
CACHED_BYTES = cython.declare(cython.const[Py_ssize_t], 255)
KEY_FLAGS_SHIFT = cython.declare(cython.const[uint], 60)
# A short chunk's first four words stand in its slot, with their count in the first one's top byte. Otherwise that
# byte is IN_ARENA, the second word says where they are, and the third how many.
INLINE_WORDS = cython.declare(cython.const[uint], 4)
IN_ARENA = cython.declare(cython.const[uint], 0xFF)
FIRST_WORD_BITS = cython.declare(cython.const[uint], (1 << 24) - 1)
MOST_PROBES = cython.declare(cython.const[uint], 32)
QUICKLY_GROWN_SLOTS = cython.declare(cython.const[Py_ssize_t], 1 << 16)
MOST_CREDIT = cython.declare(cython.const[Py_ssize_t], 512)
CREDIT_PER_RECALL = cython.declare(cython.const[Py_ssize_t], 8)
FIRST_SLOT_BITS = cython.declare(cython.const[uint], 10)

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
def same_key(left: pointer[CacheKey], right: pointer[CacheKey]) -> cython.bint:
    return (left[0].low ^ right[0].low) | (left[0].high ^ right[0].high) == 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_another(slot: pointer[CacheSlot], key: pointer[CacheKey]) -> cython.bint:
    return min(slot[0].key.high, (slot[0].key.low ^ key[0].low) | (slot[0].key.high ^ key[0].high)) != 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_sampled(key: pointer[CacheKey]) -> cython.bint:
    return key[0].low >> 61 == 0


@cython.final
@cython.cclass
class Cache:
    """Open addressing, at most half full. It grows up to its bound, and from then on starts afresh when full.

    Nothing is evicted in between, so the frequent chunks, which come early, stay in the first slot that is probed.
    """

    block: p_void
    slots: pointer[CacheSlot]
    shift: uint  # the bits of a hash above this number choose a pair of slots
    filled: Py_ssize_t
    # In scripts without spaces long chunks seldom come again, and storing them costs more than it saves. One in
    # eight is always stored, and the others only while enough of that sample are recalled to keep this positive.
    long_credit: Py_ssize_t
    arena: Buffer
    most_slots: Py_ssize_t
    most_arena: Py_ssize_t

    def __init__(self, most_bytes: Py_ssize_t) -> None:
        self.arena = Buffer()
        self.most_slots = min(most_bytes, 1 << 32) * 2 // 3 // cython.sizeof(CacheSlot)
        self.most_arena = min(most_bytes, 1 << 32) // 3
        self.long_credit = MOST_CREDIT
        self.allocate(65 - FIRST_SLOT_BITS)

    def __dealloc__(self) -> None:
        free(self.block)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def slot_count(self) -> Py_ssize_t:
        return cython.cast(Py_ssize_t, 1) << (65 - self.shift)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def allocate(self, shift: uint) -> cython.int:
        """Point at new, empty slots. The old ones are the caller's to free."""
        size: size_t = ((cython.cast(size_t, 1) << (65 - shift)) + MOST_PROBES) * cython.sizeof(CacheSlot)
        huge: cython.bint = size >= cython.cast(size_t, HUGE_PAGE)
        alignment: size_t = HUGE_PAGE if huge else 64
        block: p_void = calloc(size + alignment, 1)
        if block == cython.NULL:
            with cython.gil:
                raise MemoryError
        self.block, self.shift = block, shift
        self.slots = cython.cast(pointer[CacheSlot], (cython.cast(size_t, block) + alignment - 1) & ~(alignment - 1))
        if huge:
            ask_huge_pages(self.slots, size & ~(HUGE_PAGE - 1))
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def locate(self, key: pointer[CacheKey]) -> pointer[CacheSlot]:
        """The slot that has `key`, or an empty one for it, or failing both one to overwrite."""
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
    def expect(self, slot: pointer[CacheSlot], key: pointer[CacheKey]) -> cython.bint:
        """Say whether a slot has `key`, and start to fetch its records."""
        stored: p_uchar = self.arena.data + (slot[0].second if slot[0].first >> 24 == IN_ARENA else 0)
        prefetch(stored)
        prefetch(stored + 48)
        return same_key(cython.address(slot[0].key), key)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def recall(
        self, slot: pointer[CacheSlot], key: pointer[CacheKey], text: p_uchar, size: Py_ssize_t, sink: Sink
    ) -> cython.int:
        """Give the sink a slot's records if they are this chunk's, and say whether they were."""
        if not same_key(cython.address(slot[0].key), key):
            return False
        count: Py_ssize_t = slot[0].first >> 24
        if count != IN_ARENA:
            sink.make_room(INLINE_WORDS)
            memcpy(sink.words() + sink.length, cython.address(slot[0].first), 4 * INLINE_WORDS)
            sink.words()[sink.length] = slot[0].first & FIRST_WORD_BITS
            sink.length += count
            return True
        stored: p_uchar = self.arena.data + slot[0].second
        if size > SHORT_BYTES:
            if not same_bytes(stored + 4 * slot[0].third, text, size):
                return False
            self.long_credit = min(self.long_credit + CREDIT_PER_RECALL * is_sampled(key), MOST_CREDIT)
        sink.extend(cython.cast(p_uint, stored), slot[0].third)
        return True

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def claim(self, slot: pointer[CacheSlot], key: pointer[CacheKey], size: Py_ssize_t) -> cython.bint:
        """Take a slot for a chunk, if it is worth one. The caller must `store` there before anything is recalled."""
        if size > SHORT_BYTES:
            if is_sampled(key):
                self.long_credit = max(self.long_credit - 1, -MOST_CREDIT)
            elif self.long_credit < 0:
                return False
        slot[0].key = key[0]
        self.filled += 1
        return True

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def store(
        self,
        slot: pointer[CacheSlot],
        key: pointer[CacheKey],
        text: p_uchar,
        size: Py_ssize_t,
        sink: Sink,
        start: Py_ssize_t,
    ) -> cython.int:
        """Keep the sink's records from `start` on."""
        words: p_uint = sink.words() + start
        count: Py_ssize_t = sink.length - start
        slot[0].key = key[0]
        if size <= SHORT_BYTES and count <= INLINE_WORDS:
            memcpy(cython.address(slot[0].first), words, 4 * INLINE_WORDS)
            slot[0].first = words[0] & FIRST_WORD_BITS | count << 24
            return 0
        copied: Py_ssize_t = size if size > SHORT_BYTES else 0
        self.arena.reserve(self.arena.size + 4 * count + copied)
        slot[0].first, slot[0].second, slot[0].third = IN_ARENA << 24, self.arena.size, count
        copy_in_blocks(self.arena.data + self.arena.size, cython.cast(p_uchar, words), 4 * count)
        copy_in_blocks(self.arena.data + self.arena.size + 4 * count, text, copied)
        self.arena.size += 4 * count + copied
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def make_room(self, count: Py_ssize_t) -> cython.int:
        """Be ready for `count` more chunks. Slots move here, and nowhere else."""
        if cython.unlikely(2 * (self.filled + count) > self.slot_count() or self.arena.size > self.most_arena):
            self.grow_or_clear()
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def grow_or_clear(self) -> cython.int:
        count: Py_ssize_t = self.slot_count()
        if 2 * count > self.most_slots or self.arena.size > self.most_arena:
            memset(self.slots, 0, (count + MOST_PROBES) * cython.sizeof(CacheSlot))
            self.filled = self.arena.size = 0
            return 0
        old_block: p_void = self.block
        old: pointer[CacheSlot] = self.slots
        self.allocate(self.shift - (2 if 4 * count <= min(self.most_slots, QUICKLY_GROWN_SLOTS) else 1))
        kept: Py_ssize_t = 0
        index: Py_ssize_t
        for index in range(count + MOST_PROBES):
            old[kept] = old[index]
            kept += old[index].key.high != 0
        for index in range(kept):
            self.locate(cython.address(old[index].key))[0] = old[index]
        free(old_block)
        return 0
