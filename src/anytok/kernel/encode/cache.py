"""A bounded cache of chunks' records. All of a tokenizer's threads share it, so none computes what another has."""

import os

import cython
from cython import Py_ssize_t, p_uchar, p_uint, pointer, uint
from cython.cimports.anytok.kernel.base.atomics import fetch_add, load_acquire, set_if_zero, store_release
from cython.cimports.anytok.kernel.base.cpu import prefetch
from cython.cimports.libc.math import pow
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from anytok.kernel.base.hashing import same_bytes
    from anytok.kernel.base.memory import SLACK, copy_in_blocks
    from anytok.kernel.encode.cache_table import (
        FIRST_WORD_BITS,
        IN_ARENA,
        INLINE,
        INLINE_WORDS,
        SHORT_BYTES,
        CacheKey,
        CacheSlot,
        CacheTable,
        copy_table,
        same_key,
    )
    from anytok.kernel.stages.sink import Sink

FEWEST_SLOTS = cython.declare(cython.const[Py_ssize_t], 1 << 10)
# Fresh pages cost more than the look-ups that they serve, so a table grows by few, large steps, through these sizes.
USUAL_SLOTS = cython.declare(cython.const[Py_ssize_t], 1 << 14)
LARGE_SLOTS = cython.declare(cython.const[Py_ssize_t], 1 << 17)
# By Heaps' law, the number of distinct words grows about as this power of the length of the text.
HEAPS_EXPONENT = cython.declare(cython.const[cython.double], 0.65)
ARENA_BLOCK_BYTES = cython.declare(cython.const[Py_ssize_t], 4096)  # how much of the arena a worker takes at a time
NEAR_BYTES = cython.declare(cython.const[uint], 1 << 17)
MOST_STORED_WORDS = cython.declare(cython.const[Py_ssize_t], 2048)
MOST_CREDIT = cython.declare(cython.const[Py_ssize_t], 512)
CREDIT_PER_RECALL = cython.declare(cython.const[Py_ssize_t], 8)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_sampled(key: pointer[CacheKey]) -> cython.bint:
    return key[0].low >> 61 == 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_near(slot: pointer[CacheSlot], first: uint) -> cython.bint:
    """Whether a slot's records are among the first stored. Those are the frequent ones, so need no time to fetch."""
    return (slot[0].second if first == IN_ARENA else NEAR_BYTES) < NEAR_BYTES


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def copy_inline(words: p_uint, slot: pointer[CacheSlot], first: uint) -> Py_ssize_t:
    """Write all four of a slot's words, and return how many count."""
    memcpy(words, cython.address(slot[0].first), 4 * INLINE_WORDS)
    words[0] = first & FIRST_WORD_BITS
    return cython.cast(Py_ssize_t, first >> 24) - INLINE


@cython.final
@cython.cclass
class SharedCache:
    """A crowded table is replaced: by a larger copy, or at the bound by an empty one.

    Threads go on with the old table meanwhile, and the last to leave frees it.
    """

    table: CacheTable
    generation: Py_ssize_t
    most_slots: Py_ssize_t

    def __init__(self, most_slots: Py_ssize_t) -> None:
        self.table = CacheTable(FEWEST_SLOTS)
        self.most_slots = most_slots

    @cython.cfunc
    def next_slot_count(self, old: CacheTable, expected_chunks: Py_ssize_t) -> Py_ssize_t:
        """The size of the next table, which at the bound is the old one's."""
        count: Py_ssize_t = old.slot_count
        wanted: Py_ssize_t = USUAL_SLOTS
        if count >= USUAL_SLOTS:
            wanted = max(2 * count, LARGE_SLOTS, min(3 * expected_chunks, 64 * count))
        while 2 * count <= min(wanted, self.most_slots):
            count *= 2
        return count

    @cython.cfunc
    def renew(self, old: CacheTable, expected_chunks: Py_ssize_t) -> cython.int:
        """Replace `old`, unless another thread has done so or is at it."""
        process: cython.longlong = os.getpid()
        with cython.critical_section(self):
            if old is not self.table or old.renewer == process:
                return 0
            old.renewer = process
        try:
            new: CacheTable = CacheTable(self.next_slot_count(old, expected_chunks))
        except MemoryError:
            old.renewer = 0
            raise
        if new.slot_count > old.slot_count:
            with cython.nogil:
                copy_table(old, new)
        with cython.critical_section(self):
            self.table = new
            self.generation += 1
        return 0


@cython.final
@cython.cclass
class Cache:
    """One worker's hold on the shared cache. It has a `table` only during a call, lest it keep an old one alive."""

    shared: SharedCache
    table: CacheTable
    generation: Py_ssize_t
    stores: Py_ssize_t  # those that the table has not been told of
    # The part of the arena that is this worker's to fill.
    block_at: Py_ssize_t
    block_end: Py_ssize_t
    # In scripts without spaces long chunks seldom come again, and storing them costs more than it saves. One in
    # eight is always stored, and the others only while enough of that sample are recalled to keep this positive.
    long_credit: Py_ssize_t
    # In a batch: how many chunks the cache had at its start, and the share of its text that has been taken up.
    chunks_before: Py_ssize_t
    share_done: cython.double

    def __init__(self, shared: SharedCache) -> None:
        self.shared = shared
        self.long_credit = MOST_CREDIT

    @cython.cfunc
    @cython.inline
    def expected_chunks(self) -> Py_ssize_t:
        """How many the cache will hold when the batch is done, or 0 if there is no batch."""
        new: cython.double = max(self.table.slots_taken - self.chunks_before, 0)
        return self.chunks_before + int(new / pow(self.share_done, HEAPS_EXPONENT)) if self.share_done else 0

    @cython.cfunc
    @cython.inline
    def attach(self) -> cython.int:
        with cython.critical_section(self.shared):
            if cython.unlikely(self.generation != self.shared.generation):
                self.generation = self.shared.generation
                self.block_at = self.block_end = self.stores = 0
            self.table = self.shared.table
        return 0

    @cython.cfunc
    @cython.inline
    def detach(self) -> cython.int:
        self.table = cython.cast(CacheTable, None)
        self.share_done = 0
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def make_room(self) -> cython.int:
        """Move on to a new table if it is time. Slots that were located before are then no longer valid."""
        if self.stores:
            fetch_add(cython.address(self.table.slots_taken), self.stores)
            self.stores = 0
        if cython.unlikely(self.table.is_crowded()):
            with cython.gil:
                self.shared.renew(self.table, self.expected_chunks())
                self.attach()
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def expect(self, slot: pointer[CacheSlot], key: pointer[CacheKey]) -> cython.bint:
        """Say whether a slot seems to have `key`, and start to fetch its records."""
        stored: p_uchar = self.table.arena + (slot[0].second if slot[0].first == IN_ARENA else 0)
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
        first: uint = load_acquire(cython.address(slot[0].first))
        if first == 0 or not same_key(cython.address(slot[0].key), key):
            return False
        if first != IN_ARENA:
            sink.make_room(INLINE_WORDS)
            sink.length += copy_inline(sink.words() + sink.length, slot, first)
            return True
        stored: p_uchar = self.table.arena + slot[0].second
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
    def store(
        self,
        slot: pointer[CacheSlot],
        key: pointer[CacheKey],
        text: p_uchar,
        size: Py_ssize_t,
        words: p_uint,
        count: Py_ssize_t,
    ) -> cython.void:
        """Keep a chunk's records, if they are worth it and there is room. `slot` is where its key was sought."""
        if count > MOST_STORED_WORDS or (size > SHORT_BYTES and not self.admits_long(key)):
            return
        self.stores += 1
        fits: cython.bint = size <= SHORT_BYTES and count <= INLINE_WORDS
        copied: Py_ssize_t = size if size > SHORT_BYTES else 0
        if not (fits or self.reserve_in_block(4 * count + copied)):
            return
        while not set_if_zero(cython.address(slot[0].key.high), key[0].high):
            slot = self.table.locate(key)
            if slot[0].key.high:
                return
        slot[0].key.low = key[0].low
        if fits:
            slot[0].second, slot[0].third, slot[0].fourth = words[1], words[2], words[3]
            store_release(cython.address(slot[0].first), words[0] & FIRST_WORD_BITS | (INLINE + count) << 24)
            return
        copy_in_blocks(self.table.arena + self.block_at, cython.cast(p_uchar, words), 4 * count)
        copy_in_blocks(self.table.arena + self.block_at + 4 * count, text, copied)
        slot[0].second, slot[0].third = self.block_at, count
        self.block_at += 4 * count + copied
        store_release(cython.address(slot[0].first), IN_ARENA)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def admits_long(self, key: pointer[CacheKey]) -> cython.bint:
        if is_sampled(key):
            self.long_credit = max(self.long_credit - 1, -MOST_CREDIT)
            return True
        return self.long_credit >= 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def reserve_in_block(self, size: Py_ssize_t) -> cython.bint:
        """Say whether the block has room, with slack: a copy that spilt past its end would land in another's."""
        if cython.unlikely(self.block_at + size + SLACK > self.block_end):
            taken: Py_ssize_t = max(size + SLACK, ARENA_BLOCK_BYTES)
            self.block_at = fetch_add(cython.address(self.table.arena_taken), taken)
            self.block_end = min(self.block_at + taken, self.table.arena_bytes)
        return self.block_at + size + SLACK <= self.block_end
