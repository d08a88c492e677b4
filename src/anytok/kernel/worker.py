"""One thread's encoder: cut the text, recall each chunk from the cache, and compute those that are not there."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, p_ulonglong, pointer, uint, ulonglong
from cython.cimports.anytok.kernel.cpu import prefetch
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from typing import Any

    from anytok.kernel.added_tokens import AddedTokensStage
    from anytok.kernel.bpe import BpeStage
    from anytok.kernel.cache import (
        CACHED_BYTES,
        FIRST_WORD_BITS,
        IN_ARENA,
        INLINE_WORDS,
        KEY_FLAGS_SHIFT,
        Cache,
        CacheKey,
        CacheSlot,
        hash_key,
        make_key,
        same_key,
    )
    from anytok.kernel.charsmap import CharsmapStage
    from anytok.kernel.cutter import WINDOW, Cuts, Window
    from anytok.kernel.lexicon import NO_ID
    from anytok.kernel.matching import ReplaceStage, SplitStage
    from anytok.kernel.memory import Buffer
    from anytok.kernel.rewriting import AffixStage, CharMapStage, SpellBytesStage, StripStage
    from anytok.kernel.source import Source
    from anytok.kernel.stage import CLOSES, LOW_HALF, MOST_GROWTH, OPENS, STARTS_TEXT, Consumer, ModelStage, Sink
    from anytok.kernel.unicode_form import UnicodeFormStage
    from anytok.kernel.unigram import UnigramStage
    from anytok.kernel.utf8 import continues_char, count_chars
    from anytok.kernel.word_models import EchoStage, WordLevelStage, WordPieceStage

STAGE_TYPES = {
    "added_tokens": AddedTokensStage,
    "affix": AffixStage,
    "char_map": CharMapStage,
    "charsmap": CharsmapStage,
    "replace": ReplaceStage,
    "spell_bytes": SpellBytesStage,
    "split": SplitStage,
    "strip": StripStage,
    "unicode_form": UnicodeFormStage,
}
MODEL_TYPES = {
    "bpe": BpeStage,
    "echo": EchoStage,
    "unigram": UnigramStage,
    "word_level": WordLevelStage,
    "word_piece": WordPieceStage,
}
# Scratch space past this size is not kept between calls.
KEPT_SCRATCH_BYTES = cython.declare(cython.const[Py_ssize_t], 1 << 20)


@cython.final
@cython.cclass
class Worker:
    """Records go to `sink`, `sink.width` words for each token."""

    sink: Sink
    first_stage: Consumer
    model: ModelStage
    window: Window
    cache: Cache
    # The flags that this pipeline looks at. The others stay out of the keys, so that more chunks are alike.
    heeded: ulonglong
    usually_woken: ulonglong  # the stages that are not worth a look at a chunk to spare
    keys: Buffer
    homes: Buffer
    hits: Buffer
    leftovers: Buffer
    misses: Buffer
    drafts: Buffer
    spans: Buffer
    chars_done: Py_ssize_t

    def __init__(
        self, pipeline: "dict[str, Any]", model: "dict[str, Any]", cuts: Cuts, width: int, cache_bytes: int
    ) -> None:
        self.sink = Sink(pipeline)
        self.sink.width = width
        self.first_stage = self.model = MODEL_TYPES[model["kind"]](model, self.sink)
        for stage in reversed(pipeline["stages"]):
            self.first_stage = STAGE_TYPES[stage["kind"]](stage, self.first_stage, self.sink)
        self.window = Window(cuts)
        self.cache = Cache(cache_bytes)
        self.heeded, self.usually_woken = pipeline["heeded"], pipeline["usually_woken"]
        self.keys, self.homes, self.spans = Buffer(), Buffer(), Buffer()
        self.keys.reserve((WINDOW + 2) * cython.sizeof(CacheKey))
        self.homes.reserve((WINDOW + 2) * 8)
        self.hits, self.leftovers = Buffer(), Buffer()
        self.hits.reserve((WINDOW + 2) * 4 * INLINE_WORDS)
        self.leftovers.reserve((WINDOW + 2) * 8)
        self.misses, self.drafts = Buffer(), Buffer()
        self.misses.reserve((WINDOW + 2) * 8)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def is_bloated(self) -> cython.bint:
        return max(self.window.text.capacity, self.sink.records.capacity // 16) > KEPT_SCRATCH_BYTES

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def encode(self, source: Source, flags: ulonglong, total: cython.float) -> cython.int:
        """Append the records of a text, or of a part of one between cuts. `total` is the sink's sum before it."""
        flags &= self.heeded
        self.window.reset()
        self.sink.restart_sum(total)
        self.chars_done = 0
        while source.length:
            self.window.advance(cython.address(source))
            if self.window.count:
                window_flags: ulonglong = flags & ~CLOSES if source.length else flags
                if self.sink.sums:
                    self.recall_and_settle(window_flags)
                else:
                    self.recall_window(window_flags)
                flags &= ~(OPENS | STARTS_TEXT)
            self.sink.tick(WINDOW)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def encode_uncut(self, source: Source, flags: ulonglong) -> cython.int:
        """The same by the general path alone, with no cuts and no cache."""
        self.window.reset()
        self.sink.restart_sum(0)
        while source.length:
            self.window.count = 0
            self.window.advance(cython.address(source))
        return self.compute(self.window.text.data, self.window.text.size, flags) if self.window.text.size else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def recall_and_settle(self, flags: ulonglong) -> cython.int:
        length: Py_ssize_t = self.sink.length
        total: cython.float = self.sink.total
        chars_done: Py_ssize_t = self.chars_done
        self.sink.unsettled = False
        self.recall_window(flags)
        self.model.settle()
        if self.sink.unsettled:
            self.sink.length, self.chars_done = length, chars_done
            self.sink.restart_sum(total)
            size: Py_ssize_t = self.window.bounds[self.window.count]
            self.compute(self.window.text.data, size, flags)
            self.model.settle()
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
        slots: pointer[CacheSlot] = self.cache.slots
        shift: ulonglong = self.cache.shift
        inner: ulonglong = flags & ~(OPENS | STARTS_TEXT | CLOSES)
        index: Py_ssize_t
        for index in range(count):
            make_key(keys + index, text + bounds[index], bounds[index + 1] - bounds[index], inner)
            homes[index] = slots + (hash_key(keys + index) >> shift)
            prefetch(homes[index])
        if flags != inner:
            keys[0].high |= (flags & ~CLOSES) << KEY_FLAGS_SHIFT
            keys[count - 1].high |= (flags & CLOSES) << KEY_FLAGS_SHIFT
            homes[0] = slots + (hash_key(keys) >> shift)
            homes[count - 1] = slots + (hash_key(keys + count - 1) >> shift)
        if self.sink.width == 1:
            return self.recall_ids(keys, homes, count)
        for index in range(count):
            length: Py_ssize_t = self.sink.length
            self.recall_chunk(keys + index, text + bounds[index], bounds[index + 1] - bounds[index])
            self.place_spans(length, text + bounds[index], bounds[index + 1] - bounds[index])
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def recall_ids(self, keys: pointer[CacheKey], homes: pointer[pointer[CacheSlot]], count: Py_ssize_t) -> cython.int:
        """Gather the ids that stand in their chunks' home slots; then fit the other chunks' in."""
        hits: p_uint = cython.cast(p_uint, self.hits.data)
        gathered: Py_ssize_t = 0
        leftovers: p_ulonglong = cython.cast(p_ulonglong, self.leftovers.data)  # the index above where it belongs
        left: Py_ssize_t = 0
        index: Py_ssize_t
        for index in range(count):
            slot: pointer[CacheSlot] = homes[index]
            first: uint = slot[0].first
            if cython.likely(same_key(cython.address(slot[0].key), keys + index) and first < IN_ARENA << 24):
                memcpy(hits + gathered, cython.address(slot[0].first), 4 * INLINE_WORDS)
                hits[gathered] = first & FIRST_WORD_BITS
                gathered += first >> 24
            else:
                leftovers[left] = index << 32 | gathered
                left += 1
                prefetch(slot + 2)
        if left == 0:
            return self.sink.extend(hits, gathered)
        return self.fit_leftovers(keys, leftovers, left, gathered)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def fit_leftovers(
        self, keys: pointer[CacheKey], leftovers: p_ulonglong, count: Py_ssize_t, gathered: Py_ssize_t
    ) -> cython.int:
        text: p_uchar = self.window.text.data
        bounds: p_uint = self.window.bounds
        misses: p_uint = cython.cast(p_uint, self.misses.data)
        missed: Py_ssize_t = 0
        index: Py_ssize_t
        turn: Py_ssize_t
        for turn in range(count):
            index = leftovers[turn] >> 32
            size: Py_ssize_t = bounds[index + 1] - bounds[index]
            if not self.cache.expect(keys + index) and self.model.drafts and size <= CACHED_BYTES:
                self.model.expect(text + bounds[index], size)
                misses[2 * missed] = index
                missed += 1
        if missed:
            self.draft(keys, misses, missed)
        misses[2 * missed] = self.window.count
        hits: p_uint = cython.cast(p_uint, self.hits.data)
        written: Py_ssize_t = 0
        drafted: Py_ssize_t = 0
        for turn in range(count):
            index = leftovers[turn] >> 32
            size = bounds[index + 1] - bounds[index]
            self.sink.extend(hits + written, (leftovers[turn] & LOW_HALF) - written)
            written = leftovers[turn] & LOW_HALF
            if index == misses[0]:
                self.accept_draft(keys + index, text + bounds[index], size, drafted, misses[1])
                drafted = misses[1]
                misses += 2
            else:
                self.recall_chunk(keys + index, text + bounds[index], size)
        return self.sink.extend(hits + written, gathered - written)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def draft(self, keys: pointer[CacheKey], misses: p_uint, count: Py_ssize_t) -> cython.int:
        """Compute several chunks into `drafts`. Each index in `misses` is followed by where its draft ends."""
        length: Py_ssize_t = self.sink.length
        self.sink.swap_records(self.drafts, 0)
        self.sink.drafting = True
        turn: Py_ssize_t
        for turn in range(count):
            bounds: p_uint = self.window.bounds + misses[2 * turn]
            self.compute(
                self.window.text.data + bounds[0], bounds[1] - bounds[0], keys[misses[2 * turn]].high >> KEY_FLAGS_SHIFT
            )
            misses[2 * turn + 1] = self.sink.length
        self.model.finish_drafts()
        self.sink.drafting = False
        self.sink.swap_records(self.drafts, length)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def accept_draft(
        self, key: pointer[CacheKey], text: p_uchar, size: Py_ssize_t, start: Py_ssize_t, end: Py_ssize_t
    ) -> cython.int:
        self.sink.make_room(end - start)
        out: p_uint = self.sink.words() + self.sink.length
        drafts: p_uint = cython.cast(p_uint, self.drafts.data)
        count: Py_ssize_t = 0
        at: Py_ssize_t
        for at in range(start, end):
            out[count] = drafts[at]
            count += drafts[at] != NO_ID
        self.sink.length += count
        return self.cache.store(key, text, size, out, count)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def recall_chunk(self, key: pointer[CacheKey], text: p_uchar, size: Py_ssize_t) -> cython.int:
        slot: pointer[CacheSlot] = self.cache.locate(key)
        if same_key(cython.address(slot[0].key), key) and self.cache.recall(slot, text, size, self.sink):
            return 0
        length: Py_ssize_t = self.sink.length
        self.sink.uncacheable = size > CACHED_BYTES
        self.compute(text, size, key[0].high >> KEY_FLAGS_SHIFT)
        if not self.sink.uncacheable:
            self.cache.store(key, text, size, self.sink.words() + length, self.sink.length - length)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def compute(self, text: p_uchar, size: Py_ssize_t, flags: ulonglong) -> cython.int:
        spans: p_ulonglong = cython.NULL
        if self.sink.width > 1 or flags & STARTS_TEXT:
            self.spans.reserve(8 * size)
            spans = cython.cast(p_ulonglong, self.spans.data)
            chars: ulonglong = 0
            at: Py_ssize_t
            for at in range(size):
                chars += not continues_char(text[at])
                spans[at] = chars << 32 | (chars - 1)
        woken: ulonglong = self.window.woken
        if woken & ~self.usually_woken:
            woken &= self.sink.woken_by(text, size)
        self.sink.allowance = MOST_GROWTH * size
        return self.first_stage.feed(text, size, spans, flags | woken)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def place_spans(self, first: Py_ssize_t, text: p_uchar, size: Py_ssize_t) -> cython.void:
        """Move the spans of the chunk `text`, whose records start at `first`, to its place in the whole."""
        if self.sink.width > 1:
            words: p_uint = self.sink.words()
            while first < self.sink.length:
                words[first + 1] += self.chars_done
                words[first + 2] += self.chars_done
                first += self.sink.width
            self.chars_done += size if self.window.is_ascii else count_chars(text, size)
