"""Counts words as the encoder would find them.

The text is cut into chunks, and those are counted by their raw bytes. Only then does each distinct chunk go through
the pipeline's stages, once.
"""

import cython
from cython import Py_ssize_t, p_longlong, p_uchar, p_uint, p_ulonglong, pointer, ulonglong
from cython.cimports.anytok.kernel.base.cpu import prefetch

if not cython.compiled:
    from contextlib import AbstractContextManager
    from typing import Any

    from anytok.kernel.base.memory import Buffer, address_of
    from anytok.kernel.base.source import UTF8_KIND, Source, open_source, skip_units
    from anytok.kernel.encode.chain import MODEL_TYPES, Chain
    from anytok.kernel.encode.cutter import WINDOW, Cuts, Window
    from anytok.kernel.stages.context import Context
    from anytok.kernel.stages.sink import Sink
    from anytok.kernel.stages.stage import CLOSES, OPENS, PIECE_FLAGS, STARTS_TEXT, ModelStage
    from anytok.kernel.tables import PipelineTables
    from anytok.kernel.training.word_counts import Word, WordCounts, WordList, word_code, word_text

# What one thread holds before it passes it on. So memory follows the distinct words, however many threads there are.
HELD_CHUNK_BYTES = cython.declare(cython.const[Py_ssize_t], 6 << 20)
HELD_WORD_BYTES = cython.declare(cython.const[Py_ssize_t], 1 << 20)


@cython.final
@cython.cclass
class WordCollector(ModelStage):
    """Stands in for a model, and lists the words that would reach it."""

    found: WordList
    count: ulonglong  # of the chunk in hand
    words: WordCounts
    lock: "AbstractContextManager[object]"

    def prepare(self, tables: "Any") -> None:
        self.found, self.words, self.lock = WordList(), tables["words"], tables["lock"]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        self.found.append(text, size, word_code(text, size), self.count)
        return self.hand_in() if self.found.records.size > HELD_WORD_BYTES else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def hand_in(self) -> cython.int:
        with cython.gil, self.lock, cython.nogil:
            self.words.add_all(self.found)
        self.found.clear()
        return 0


MODEL_TYPES["words"] = WordCollector


@cython.final
@cython.cclass
class WordCounter:
    """One thread's share of the work. Counters that add to the same `words` have the same `lock`."""

    context: Context
    chain: Chain
    collector: WordCollector
    window: Window
    used_flags: ulonglong
    chunks: WordCounts
    codes: Buffer

    def __init__(self, pipeline: "PipelineTables", words: WordCounts, lock: "AbstractContextManager[object]") -> None:
        self.context = Context(Sink(False, None), pipeline["stages_by_byte"], False)
        collector: "Any" = {"kind": "words", "unk_id": None, "words": words, "lock": lock}  # noqa: UP037
        self.chain = Chain(pipeline, collector, self.context)
        self.collector = cython.cast(WordCollector, self.chain.model)
        self.window = Window(Cuts(pipeline["cuts"]))
        self.used_flags = pipeline["used_flags"]
        self.chunks, self.codes = WordCounts(), Buffer()
        self.codes.reserve(4 * (WINDOW + 2))

    def count(
        self, texts: "list[str] | tuple[Any, Any]", start: Py_ssize_t, end: Py_ssize_t, weight: ulonglong
    ) -> None:
        """Count, of each text, the chunks that begin from `start` on and before `end`.

        In place of a list, `texts` may be a buffer of UTF-8 and the int64 bounds of the texts in it.
        """
        space: Buffer = Buffer()
        total: Py_ssize_t = len(texts) if isinstance(texts, list) else len(texts[1]) - 1
        space.reserve(total * cython.sizeof(Source))
        sources: pointer[Source] = cython.cast(pointer[Source], space.data)
        index: Py_ssize_t
        if isinstance(texts, list):
            for index in range(total):
                open_source(sources + index, texts[index])
        else:
            data: p_uchar = cython.cast(p_uchar, address_of(texts[0]))
            bounds: p_longlong = cython.cast(p_longlong, address_of(texts[1]))
            for index in range(total):
                sources[index].data, sources[index].length = data + bounds[index], bounds[index + 1] - bounds[index]
                sources[index].kind, sources[index].is_ascii = UTF8_KIND, False
        with cython.nogil:
            for index in range(total):
                self.count_part(sources + index, start, end, weight)

    def finish(self) -> None:
        """Add all that was counted to `words`."""
        with cython.nogil:
            self.split_chunks()
            self.collector.hand_in()

    def cancel(self) -> None:
        """End, from another thread, the call that is under way."""
        self.context.interrupts.cancelled = True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def count_part(self, source: pointer[Source], start: Py_ssize_t, end: Py_ssize_t, weight: ulonglong) -> cython.int:
        length: Py_ssize_t = source[0].length
        end = min(end, length)
        if start:
            start = self.window.cuts.next_from(source, start, end)
        if start >= end:
            return 0
        source[0].length = self.window.cuts.next_from(source, end, length)
        opening: ulonglong = 0 if start else (OPENS | STARTS_TEXT) & self.used_flags
        closing: ulonglong = CLOSES & self.used_flags if source[0].length == length else 0
        skip_units(source, start)
        self.window.reset()
        while source[0].length:
            self.window.advance(source)
            if self.window.count:
                self.count_window(opening, 0 if source[0].length else closing, weight)
                opening = 0
            self.context.interrupts.tick(WINDOW)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def count_window(self, opening: ulonglong, closing: ulonglong, weight: ulonglong) -> cython.int:
        """A chunk at an end of the text, if the pipeline treats that differently, can't be counted with its like."""
        text: p_uchar = self.window.text.data
        bounds: p_uint = self.window.bounds
        count: Py_ssize_t = self.window.count
        if opening:
            self.split_chunk(text, bounds[1], opening | closing if count == 1 else opening, weight)
            bounds += 1
            count -= 1
        if closing and count:
            count -= 1
            self.split_chunk(text + bounds[count], bounds[count + 1] - bounds[count], closing, weight)
        codes: p_uint = cython.cast(p_uint, self.codes.data)
        index: Py_ssize_t
        for index in range(count):
            codes[index] = word_code(text + bounds[index], bounds[index + 1] - bounds[index])
            prefetch(self.chunks.home(codes[index]))
        for index in range(count):
            prefetch(self.chunks.word_at(self.chunks.home(codes[index])[0]))
        for index in range(count):
            self.chunks.add(text + bounds[index], bounds[index + 1] - bounds[index], codes[index], weight)
        return self.split_chunks() if self.chunks.records.size > HELD_CHUNK_BYTES else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def split_chunks(self) -> cython.int:
        index: Py_ssize_t
        for index in range(self.chunks.length):
            chunk: pointer[Word] = self.chunks.word(index)
            self.split_chunk(word_text(chunk), chunk[0].size, 0, chunk[0].count)
        self.chunks.clear()
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def split_chunk(self, text: p_uchar, size: Py_ssize_t, flags: ulonglong, count: ulonglong) -> cython.int:
        """Added tokens go to the sink, and are forgotten."""
        self.collector.count = count
        self.context.sink.length = 0
        return self.chain.compute(text, size, flags, ~PIECE_FLAGS)
