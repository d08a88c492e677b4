"""One thread's encoder: cut the text, recall each chunk from the cache, and compute those that are not there."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, p_ulonglong, pointer, uint, ulonglong
from cython.cimports.anytok.kernel.base.atomics import load_acquire
from cython.cimports.anytok.kernel.base.cpu import prefetch

if not cython.compiled:
    from anytok.kernel.base.interrupts import Interrupts
    from anytok.kernel.base.memory import Buffer
    from anytok.kernel.base.source import Source
    from anytok.kernel.base.utf8 import count_chars
    from anytok.kernel.encode.backlog import Backlog
    from anytok.kernel.encode.cache import Cache, SharedCache, copy_inline, is_near
    from anytok.kernel.encode.cache_table import (
        CACHED_BYTES,
        FIRST_WORD_BITS,
        INLINE,
        INLINE_WORDS,
        KEY_FLAGS_SHIFT,
        CacheKey,
        CacheSlot,
        chars_in_short_key,
        home_of,
        likelier_of,
        make_key,
        same_key,
    )
    from anytok.kernel.encode.chain import Chain
    from anytok.kernel.encode.cutter import WINDOW, Cuts, Window
    from anytok.kernel.stages.context import Context
    from anytok.kernel.stages.sink import LOW_HALF, SPAN_RECORD, Sink
    from anytok.kernel.stages.stage import CLOSES, OPENS, STARTS_TEXT
    from anytok.kernel.tables import ModelTables, PipelineTables


# A worker is not kept between calls after a longer chunk or piece, whose scratch space is some tens of times its size,
# or after more records.
KEPT_PIECE_BYTES = cython.declare(cython.const[Py_ssize_t], 1 << 17)
KEPT_RECORD_BYTES = cython.declare(cython.const[Py_ssize_t], 1 << 22)


@cython.final
@cython.cclass
class Worker:
    """Records go to `sink`, `sink.width` words for each token."""

    context: Context
    sink: Sink
    interrupts: Interrupts
    chain: Chain
    window: Window
    cache: Cache
    backlog: Backlog
    # The flags that this pipeline looks at. The others stay out of the keys, so that more chunks are alike.
    used_flags: ulonglong
    keys: Buffer
    homes: Buffer
    leftovers: Buffer
    chars_done: Py_ssize_t

    def __init__(
        self, pipeline: "PipelineTables", model: "ModelTables", cuts: Cuts, with_spans: cython.bint, cache: SharedCache
    ) -> None:
        self.sink = Sink(with_spans, pipeline["trimming"])
        self.context = Context(self.sink, pipeline["stages_by_byte"], model["sums"])
        self.interrupts = self.context.interrupts
        self.chain = Chain(pipeline, model, self.context)
        self.window = Window(cuts)
        self.cache = Cache(cache)
        self.backlog = Backlog(self.context, self.cache, self.chain)
        self.used_flags = pipeline["used_flags"]
        self.keys, self.homes, self.leftovers = Buffer(), Buffer(), Buffer()
        self.keys.reserve((WINDOW + 2) * cython.sizeof(CacheKey))
        self.homes.reserve((WINDOW + 2) * 8)
        self.leftovers.reserve((WINDOW + 2) * 8)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def is_bloated(self) -> cython.bint:
        return (
            max(self.window.text.capacity, self.context.growth.longest_rewrite) > KEPT_PIECE_BYTES
            or self.sink.records.capacity > KEPT_RECORD_BYTES
        )

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def encode(self, source: Source, flags: ulonglong, total: cython.float) -> cython.int:
        """Append the records of a text, or of a part of one between cuts. `total` is the sum of scores before it."""
        self.encode_with_gaps(cython.address(source), flags, total)
        return self.backlog.fill()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def encode_with_gaps(self, source: pointer[Source], flags: ulonglong, total: cython.float) -> cython.int:
        """The same, using up `source`. The caller has to fill the backlog, which other texts may first add to."""
        flags &= self.used_flags
        self.window.reset()
        self.context.score_sum.restart(total, self.sink.length)
        self.chars_done = 0
        while source[0].length:
            self.window.advance(source)
            if self.window.count:
                window_flags: ulonglong = flags & ~CLOSES if source[0].length else flags
                if self.context.score_sum.is_kept:
                    self.recall_and_sum(window_flags)
                else:
                    self.recall_window(window_flags)
                flags &= ~(OPENS | STARTS_TEXT)
            self.interrupts.tick(WINDOW)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def encode_uncut(self, source: Source, flags: ulonglong) -> cython.int:
        """The same by the general path alone, with no cuts and no cache."""
        self.window.reset()
        self.context.score_sum.restart(0, self.sink.length)
        while source.length:
            self.window.count = 0
            self.window.advance(cython.address(source))
        size: Py_ssize_t = self.window.text.size
        return self.chain.compute(self.window.text.data, size, flags, self.window.active_stages) if size else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def recall_and_sum(self, flags: ulonglong) -> cython.int:
        length: Py_ssize_t = self.sink.length
        total: cython.float = self.context.score_sum.total
        chars_done: Py_ssize_t = self.chars_done
        self.context.score_sum.is_doubtful = False
        self.recall_window(flags)
        self.chain.model.update_sum()
        if self.context.score_sum.is_doubtful:
            self.sink.length, self.chars_done = length, chars_done
            self.context.score_sum.restart(total, self.sink.length)
            size: Py_ssize_t = self.window.bounds[self.window.count]
            self.chain.compute(self.window.text.data, size, flags, self.window.active_stages)
            self.chain.model.update_sum()
            self.place_spans(length, self.window.text.data, size)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def recall_window(self, flags: ulonglong) -> cython.int:
        """Encode the window's chunks. All their slots are fetched before any is probed, so the waits overlap."""
        text: p_uchar = self.window.text.data
        bounds: p_uint = self.window.bounds
        count: Py_ssize_t = self.window.count
        keys: pointer[CacheKey] = cython.cast(pointer[CacheKey], self.keys.data)
        homes: pointer[pointer[CacheSlot]] = cython.cast(pointer[pointer[CacheSlot]], self.homes.data)
        self.cache.make_room()
        slots: pointer[CacheSlot] = self.cache.table.slots
        shift: ulonglong = self.cache.table.shift
        inner: ulonglong = flags & ~(OPENS | STARTS_TEXT | CLOSES)
        index: Py_ssize_t
        for index in range(count):
            make_key(keys + index, text + bounds[index], bounds[index + 1] - bounds[index], inner)
            homes[index] = home_of(keys + index, slots, shift)
            prefetch(homes[index])
        if flags != inner:
            keys[0].high |= (flags & ~CLOSES) << KEY_FLAGS_SHIFT
            keys[count - 1].high |= (flags & CLOSES) << KEY_FLAGS_SHIFT
            homes[0] = home_of(keys, slots, shift)
            homes[count - 1] = home_of(keys + count - 1, slots, shift)
        if not self.sink.has_spans() and not self.context.score_sum.is_kept:
            return self.recall_ids(keys, homes, count)
        index = 0
        while True:
            if self.sink.width == SPAN_RECORD and not self.context.score_sum.is_kept:
                index = self.recall_single_spans(keys, homes, index, count)
            if index == count:
                return 0
            length: Py_ssize_t = self.sink.length
            self.recall_chunk(keys + index, text + bounds[index], bounds[index + 1] - bounds[index])
            self.place_spans(length, text + bounds[index], bounds[index + 1] - bounds[index])
            index += 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def recall_single_spans(
        self, keys: pointer[CacheKey], homes: pointer[pointer[CacheSlot]], index: Py_ssize_t, count: Py_ssize_t
    ) -> Py_ssize_t:
        """Write the records of a run of chunks that are one token each, as most are, and return where it ends."""
        self.sink.make_room(SPAN_RECORD * (count - index))
        record: p_uint = self.sink.words() + self.sink.length
        chars_done: Py_ssize_t = self.chars_done
        while index < count:
            slot: pointer[CacheSlot] = likelier_of(homes[index], keys + index)
            first: uint = load_acquire(cython.address(slot[0].first))
            if first >> 24 != INLINE + SPAN_RECORD or not same_key(cython.address(slot[0].key), keys + index):
                break
            record[0] = first & FIRST_WORD_BITS
            record[1], record[2] = slot[0].second + chars_done, slot[0].third + chars_done
            record += SPAN_RECORD
            chars_done += chars_in_short_key(keys + index)
            index += 1
        self.sink.length, self.chars_done = record - self.sink.words(), chars_done
        return index

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def recall_ids(self, keys: pointer[CacheKey], homes: pointer[pointer[CacheSlot]], count: Py_ssize_t) -> cython.int:
        """Write the ids that stand in or near their chunks' home slots, and leave the other chunks to the backlog."""
        self.sink.make_room(INLINE_WORDS * count)
        ids: p_uint = self.sink.words()
        start: Py_ssize_t = self.sink.length
        length: Py_ssize_t = start
        # Each has a chunk's index in its high half, and in the low how many of the window's ids come before it.
        leftovers: p_ulonglong = cython.cast(p_ulonglong, self.leftovers.data)
        left: Py_ssize_t = 0
        index: Py_ssize_t
        for index in range(count):
            slot: pointer[CacheSlot] = likelier_of(homes[index], keys + index)
            first: uint = load_acquire(cython.address(slot[0].first))
            if cython.likely(first >= INLINE << 24 and same_key(cython.address(slot[0].key), keys + index)):
                length += copy_inline(ids + length, slot, first)
            elif is_near(slot, first) and self.recall_near(slot, index, length):
                ids, length = self.sink.words(), self.sink.length
            else:
                leftovers[left] = index << 32 | (length - start)
                left += 1
                prefetch(slot + 2)
        self.sink.length = length
        turn: Py_ssize_t
        for turn in range(left):
            bounds: p_uint = self.window.bounds + (leftovers[turn] >> 32)
            self.backlog.add(
                keys + (leftovers[turn] >> 32),
                self.window.text.data + bounds[0],
                bounds[1] - bounds[0],
                self.window.active_stages,
                start + (leftovers[turn] & LOW_HALF),
            )
        return self.backlog.fill() if self.backlog.is_due() else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def recall_near(self, slot: pointer[CacheSlot], index: Py_ssize_t, length: Py_ssize_t) -> cython.int:
        """Write a chunk's ids after the first `length`, if `slot` has them, and say whether it did."""
        key: pointer[CacheKey] = cython.cast(pointer[CacheKey], self.keys.data) + index
        bounds: p_uint = self.window.bounds + index
        self.sink.length = length
        if not self.cache.recall(slot, key, self.window.text.data + bounds[0], bounds[1] - bounds[0], self.sink):
            return False
        self.sink.make_room(INLINE_WORDS * (self.window.count - index))
        return True

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def recall_chunk(self, key: pointer[CacheKey], text: p_uchar, size: Py_ssize_t) -> cython.int:
        """For spans and sums, which depend on all that came before and so can't wait."""
        slot: pointer[CacheSlot] = self.cache.table.locate(key)
        if self.cache.recall(slot, key, text, size, self.sink):
            return 0
        length: Py_ssize_t = self.sink.length
        self.context.uncacheable = size > CACHED_BYTES
        self.chain.compute(text, size, key[0].high >> KEY_FLAGS_SHIFT, self.window.active_stages)
        if not self.context.uncacheable:
            self.cache.store(slot, key, text, size, self.sink.words() + length, self.sink.length - length)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def place_spans(self, first: Py_ssize_t, text: p_uchar, size: Py_ssize_t) -> cython.void:
        """Move the spans of the chunk `text`, whose records start at `first`, to its place in the whole."""
        if self.sink.has_spans():
            words: p_uint = self.sink.words()
            while first < self.sink.length:
                words[first + 1] += self.chars_done
                words[first + 2] += self.chars_done
                first += self.sink.width
            self.chars_done += size if self.window.is_ascii else count_chars(text, size)
