"""The chunks whose ids were not found at a glance. They leave gaps in the sink, which are filled many at a time.

Such a chunk is mostly a wait for memory: for a slot, a whole token, each merge. Taking many through each step
together lets the waits overlap.
"""

import cython
from cython import Py_ssize_t, p_longlong, p_uchar, p_uint, pointer, uint, ulonglong
from cython.cimports.libc.string import memcpy, memset

if not cython.compiled:
    from anytok.kernel.base.hashing import same_bytes
    from anytok.kernel.base.memory import Buffer, copy_in_blocks
    from anytok.kernel.encode.cache import Cache
    from anytok.kernel.encode.cache_table import (
        CACHED_BYTES,
        KEY_FLAGS_SHIFT,
        SHORT_BYTES,
        CacheKey,
        CacheSlot,
        same_key,
    )
    from anytok.kernel.encode.chain import Chain
    from anytok.kernel.encode.cutter import WINDOW
    from anytok.kernel.stages.context import Context
    from anytok.kernel.stages.sink import Sink

# Past either of these, what waits would leave the processor's nearer caches.
MOST_WAITING_BYTES = cython.declare(cython.const[Py_ssize_t], 1024)
MOST_WAITING_IDS = cython.declare(cython.const[Py_ssize_t], 8192)
NOT_DRAFTED = cython.declare(cython.const[Py_ssize_t], -1)
RECENT_MISSES = cython.declare(cython.const[Py_ssize_t], 1024)

if cython.compiled:
    Gap = cython.struct(
        key=CacheKey,
        slot=pointer[CacheSlot],
        text=p_uchar,
        size=uint,
        active_stages=uint,
        place=Py_ssize_t,
        draft=Py_ssize_t,
        shift=Py_ssize_t,
    )
    Bookmark = cython.struct(length=p_longlong, gap=Py_ssize_t)
else:

    class Gap:
        """A chunk whose ids belong at `place` in the sink. Once filled, the ids after it have moved by `shift`."""

        key: CacheKey
        slot: pointer[CacheSlot]
        text: p_uchar
        size: uint
        active_stages: uint
        place: Py_ssize_t
        draft: Py_ssize_t
        shift: Py_ssize_t

    class Bookmark:
        """A length of the sink, taken when this gap was the last."""

        length: p_longlong
        gap: Py_ssize_t


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def same_chunk(one: pointer[Gap], other: pointer[Gap]) -> cython.bint:
    return same_key(cython.address(one[0].key), cython.address(other[0].key)) and (
        one[0].size <= SHORT_BYTES or same_bytes(one[0].text, other[0].text, one[0].size)
    )


@cython.final
@cython.cclass
class Backlog:
    context: Context
    sink: Sink
    cache: Cache
    chain: Chain
    gap_space: Buffer
    count: Py_ssize_t
    texts: Buffer  # it never moves: it has room for a window more than may wait
    borrows: cython.bint  # a gap's text was too long to copy
    bookmarks: Buffer
    misses: Buffer  # for each draft, the first gap that wants it
    recent_misses: Buffer  # by the number of a slot, the draft that last wanted it; only a hint
    drafts: Buffer
    draft_bounds: Buffer
    later_ids: Buffer

    def __init__(self, context: Context, cache: Cache, chain: Chain) -> None:
        self.context, self.sink, self.cache, self.chain = context, context.sink, cache, chain
        self.gap_space, self.texts, self.bookmarks = Buffer(), Buffer(), Buffer()
        self.misses, self.drafts, self.later_ids = Buffer(), Buffer(), Buffer()
        self.recent_misses, self.draft_bounds = Buffer(), Buffer()
        self.recent_misses.reserve(4 * RECENT_MISSES)
        memset(self.recent_misses.data, 0, 4 * RECENT_MISSES)
        self.texts.reserve(MOST_WAITING_BYTES + CACHED_BYTES + 4 * (WINDOW + 1))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def gaps(self) -> pointer[Gap]:
        return cython.cast(pointer[Gap], self.gap_space.data)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def add(
        self, key: pointer[CacheKey], text: p_uchar, size: Py_ssize_t, active_stages: ulonglong, place: Py_ssize_t
    ) -> cython.int:
        """Leave a gap. After each window, the caller must `fill` if that `is_due`."""
        self.gap_space.reserve((self.count + 1) * cython.sizeof(Gap))
        gap: pointer[Gap] = self.gaps() + self.count
        self.count += 1
        gap[0].key, gap[0].size, gap[0].active_stages, gap[0].place = key[0], size, active_stages, place
        if cython.unlikely(size > CACHED_BYTES):
            gap[0].text, self.borrows = text, True
        else:
            gap[0].text = self.texts.data + self.texts.size
            self.texts.size += size
            copy_in_blocks(gap[0].text, text, size)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def is_due(self) -> cython.bint:
        return self.count != 0 and (
            self.borrows
            or self.texts.size > MOST_WAITING_BYTES
            or self.sink.length - self.gaps()[0].place > MOST_WAITING_IDS
        )

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def note_length(self, length: p_longlong) -> cython.int:
        """Write to `length` how many ids there are so far. It is right once the gaps are filled."""
        length[0] = self.sink.length
        if self.count:
            self.bookmarks.reserve((self.bookmarks.size + 1) * cython.sizeof(Bookmark))
            bookmark: pointer[Bookmark] = cython.cast(pointer[Bookmark], self.bookmarks.data) + self.bookmarks.size
            bookmark[0].length, bookmark[0].gap = length, self.count - 1
            self.bookmarks.size += 1
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def fill(self) -> cython.int:
        return self.fill_gaps() if self.count else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def fill_gaps(self) -> cython.int:
        missed: Py_ssize_t = self.find_misses()
        if missed:
            self.draft(missed)
        self.splice()
        bookmarks: pointer[Bookmark] = cython.cast(pointer[Bookmark], self.bookmarks.data)
        index: Py_ssize_t
        for index in range(self.bookmarks.size):
            bookmarks[index].length[0] += self.gaps()[bookmarks[index].gap].shift
        self.count = self.texts.size = self.bookmarks.size = 0
        self.borrows = False
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def find_misses(self) -> Py_ssize_t:
        """Give a draft to each gap that the cache lacks, the same to repeats, and return how many drafts there are."""
        self.misses.reserve(4 * self.count)
        misses: p_uint = cython.cast(p_uint, self.misses.data)
        missed: Py_ssize_t = 0
        index: Py_ssize_t
        for index in range(self.count):
            gap: pointer[Gap] = self.gaps() + index
            gap[0].slot = self.cache.table.locate(cython.address(gap[0].key))
            if self.cache.expect(gap[0].slot, cython.address(gap[0].key)) or gap[0].size > CACHED_BYTES:
                gap[0].draft = NOT_DRAFTED
                continue
            recent_miss: p_uint = cython.cast(p_uint, self.recent_misses.data) + (
                (gap[0].slot - self.cache.table.slots) & (RECENT_MISSES - 1)
            )
            if recent_miss[0] >= missed or not same_chunk(self.gaps() + misses[recent_miss[0]], gap):
                misses[missed], recent_miss[0] = index, missed
                missed += 1
            gap[0].draft = recent_miss[0]
        return missed

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def draft(self, missed: Py_ssize_t) -> cython.int:
        self.draft_bounds.reserve(8 * (missed + 1))
        bounds: p_longlong = cython.cast(p_longlong, self.draft_bounds.data)
        bounds[0] = 0
        length: Py_ssize_t = self.sink.length
        self.sink.swap_records(self.drafts, 0)
        self.context.drafting = True
        turn: Py_ssize_t
        for turn in range(missed):
            gap: pointer[Gap] = self.gaps() + cython.cast(p_uint, self.misses.data)[turn]
            self.chain.compute(gap[0].text, gap[0].size, gap[0].key.high >> KEY_FLAGS_SHIFT, gap[0].active_stages)
            bounds[turn + 1] = self.sink.length
        self.context.drafting = False
        self.sink.swap_records(self.drafts, length)
        return self.chain.model.finish_drafts()

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def splice(self) -> cython.int:
        """Write the sink afresh from the first gap on."""
        gaps: pointer[Gap] = self.gaps()
        first: Py_ssize_t = gaps[0].place
        end: Py_ssize_t = self.sink.length
        self.later_ids.reserve(4 * (end - first))
        later_ids: p_uint = cython.cast(p_uint, self.later_ids.data)
        memcpy(later_ids, self.sink.words() + first, 4 * (end - first))
        self.sink.length = first
        stored: Py_ssize_t = 0
        index: Py_ssize_t
        for index in range(self.count):
            gap: pointer[Gap] = gaps + index
            key: pointer[CacheKey] = cython.address(gap[0].key)
            if gap[0].draft != NOT_DRAFTED:
                length: Py_ssize_t = self.sink.length
                bounds: p_longlong = cython.cast(p_longlong, self.draft_bounds.data) + gap[0].draft
                self.chain.model.accept(cython.cast(p_uint, self.drafts.data) + bounds[0], bounds[1] - bounds[0])
                if gap[0].draft == stored:
                    stored += 1
                    self.cache.store(
                        gap[0].slot,
                        key,
                        gap[0].text,
                        gap[0].size,
                        self.sink.words() + length,
                        self.sink.length - length,
                    )
            elif not self.cache.recall(gap[0].slot, key, gap[0].text, gap[0].size, self.sink):
                self.chain.compute(gap[0].text, gap[0].size, key[0].high >> KEY_FLAGS_SHIFT, gap[0].active_stages)
            gap[0].shift = self.sink.length - gap[0].place
            following: Py_ssize_t = gaps[index + 1].place if index + 1 < self.count else end
            self.sink.extend(later_ids + (gap[0].place - first), following - gap[0].place)
        return 0
