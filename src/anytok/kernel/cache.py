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
# byte is IN_ARENA, the rest of the word is the count, and the second word says where they are.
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
def hash_key(key: pointer[CacheKey]) -> ulonglong:
    return key[0].low * MIX_A + key[0].high * MIX_B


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
    shift: uint  # a hash's home is hash >> shift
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
        self.allocate(64 - FIRST_SLOT_BITS)

    def __dealloc__(self) -> None:
        free(self.block)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def slot_count(self) -> Py_ssize_t:
        return cython.cast(Py_ssize_t, 1) << (64 - self.shift)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def allocate(self, shift: uint) -> cython.int:
        """Point at new, empty slots. The old ones are the caller's to free."""
        size: size_t = ((cython.cast(size_t, 1) << (64 - shift)) + MOST_PROBES) * cython.sizeof(CacheSlot)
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
        slot: pointer[CacheSlot] = self.slots + (hash_key(key) >> self.shift)
        last: pointer[CacheSlot] = slot + (MOST_PROBES - 1)
        while slot[0].key.high and not same_key(cython.address(slot[0].key), key) and slot < last:
            slot += 1
        return slot

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def expect(self, key: pointer[CacheKey]) -> cython.bint:
        """Start to fetch a key's records, and say whether it has any."""
        slot: pointer[CacheSlot] = self.locate(key)
        if slot[0].first >> 24 == IN_ARENA:
            prefetch(self.arena.data + slot[0].second)
            prefetch(self.arena.data + slot[0].second + 48)
        return slot[0].key.high != 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def recall(self, slot: pointer[CacheSlot], text: p_uchar, size: Py_ssize_t, sink: Sink) -> cython.int:
        """Give the sink the records of a slot whose key matches, and say whether they were this chunk's."""
        count: Py_ssize_t = slot[0].first >> 24
        if count != IN_ARENA:
            sink.make_room(INLINE_WORDS)
            memcpy(sink.words() + sink.length, cython.address(slot[0].first), 4 * INLINE_WORDS)
            sink.words()[sink.length] &= FIRST_WORD_BITS
        else:
            count = slot[0].first & FIRST_WORD_BITS
            stored: p_uchar = self.arena.data + slot[0].second
            if size > SHORT_BYTES:
                if not same_bytes(stored + 4 * count, text, size):
                    return False
                self.long_credit = min(
                    self.long_credit + CREDIT_PER_RECALL * is_sampled(cython.address(slot[0].key)), MOST_CREDIT
                )
            sink.extend(cython.cast(p_uint, stored), count)
            return True
        sink.length += count
        return True

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def store(
        self,
        key: pointer[CacheKey],
        text: p_uchar,
        size: Py_ssize_t,
        words: p_uint,
        count: Py_ssize_t,
    ) -> cython.int:
        if size > SHORT_BYTES:
            if is_sampled(key):
                self.long_credit = max(self.long_credit - 1, -MOST_CREDIT)
            elif self.long_credit < 0:
                return 0
        slot: pointer[CacheSlot] = self.locate(key)
        if size <= SHORT_BYTES and count <= INLINE_WORDS:
            memcpy(cython.address(slot[0].first), words, 4 * INLINE_WORDS)
            slot[0].first = words[0] & FIRST_WORD_BITS | count << 24
        elif count <= FIRST_WORD_BITS:
            copied: Py_ssize_t = size if size > SHORT_BYTES else 0
            self.arena.reserve(self.arena.size + 4 * count + copied)
            slot[0].first = IN_ARENA << 24 | count
            slot[0].second = self.arena.size
            copy_in_blocks(self.arena.data + self.arena.size, cython.cast(p_uchar, words), 4 * count)
            copy_in_blocks(self.arena.data + self.arena.size + 4 * count, text, copied)
            self.arena.size += 4 * count + copied
        else:
            return 0
        slot[0].key = key[0]
        self.filled += 1
        if cython.unlikely(2 * self.filled > self.slot_count() or self.arena.size > self.most_arena):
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
        index: Py_ssize_t
        for index in range(count + MOST_PROBES):
            if old[index].key.high:
                self.locate(cython.address(old[index].key))[0] = old[index]
        free(old_block)
        return 0
