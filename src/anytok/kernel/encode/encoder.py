"""The methods of a tokenizer that are called too often to go through Python."""

import cython
from cython import Py_ssize_t, p_longlong, p_uchar, p_uint, pointer, ulonglong
from cython.cimports.libc.string import memcpy, memset

if not cython.compiled:
    from typing import Any

    from anytok.kernel.base.memory import Buffer, address_of
    from anytok.kernel.base.source import UTF8_KIND, Source, open_source
    from anytok.kernel.encode.batch import Affixes, Batch
    from anytok.kernel.encode.engine import WHOLE_TEXT, Engine
    from anytok.kernel.encode.id_lists import list_of_ids
    from anytok.kernel.encode.worker import Worker
    from anytok.kernel.stages.sink import TRIMMED_RECORD
    from anytok.kernel.stages.stage import CLOSES, NO_SPECIALS, OPENS, STARTS_TEXT


LONG_UNITS = cython.declare(cython.const[Py_ssize_t], 1 << 17)  # enough tasks for two threads
NO_AFFIXES = cython.declare(Affixes, Affixes([], []))


@cython.cclass
class Encoder:
    _engine: Engine
    _affixes: Affixes
    _parses_special: cython.bint

    def __init__(self, engine: Engine, prefix: list[int], suffix: list[int], parse_special: bool) -> None:
        # Two threads may start a tokenizer at once, and the first may already be using these without the GIL.
        affixes: Affixes = Affixes(prefix, suffix)
        if self._engine is None:
            self._affixes, self._parses_special, self._engine = affixes, parse_special, engine

    def _start(self) -> None:
        """Called on first use if `__init__` has not been."""
        raise NotImplementedError

    @cython.cfunc
    @cython.final
    @cython.inline
    def _flags(self, parse_special: "bool | None") -> ulonglong:
        if cython.unlikely(self._engine is None):
            self._start()
        parses: cython.bint = self._parses_special if parse_special is None else bool(parse_special)
        return WHOLE_TEXT if parses else WHOLE_TEXT | NO_SPECIALS

    def encode(
        self, text: object, add_special_tokens: cython.bint = True, parse_special: "bool | None" = None
    ) -> list[int]:
        """The ids of `text`.

        `add_special_tokens` puts the model's own tokens, such as BOS, around it. `parse_special` says whether the
        text of a special token becomes that token; None does as the format's reference does.
        """
        source = cython.declare(Source)
        open_source(cython.address(source), text)
        flags: ulonglong = self._flags(parse_special)
        if cython.unlikely(source.length > LONG_UNITS):
            batch: Batch = self._encode_long(source, add_special_tokens, flags, True)
            return list_of_ids(cython.cast(p_uint, batch.ids.data), batch.id_count)
        worker: Worker = self._encode_short(source, add_special_tokens, flags)
        ids = list_of_ids(worker.sink.words(), worker.sink.length)
        self._engine.return_worker(worker)
        return ids

    def count(self, text: object, add_special_tokens: cython.bint = True, parse_special: "bool | None" = None) -> int:
        """How many ids `encode` would give, without keeping them."""
        source = cython.declare(Source)
        open_source(cython.address(source), text)
        flags: ulonglong = self._flags(parse_special)
        if cython.unlikely(source.length > LONG_UNITS):
            return self._encode_long(source, add_special_tokens, flags, False).id_count
        worker: Worker = self._encode_short(source, add_special_tokens, flags)
        count: Py_ssize_t = worker.sink.length
        self._engine.return_worker(worker)
        return count

    @cython.cfunc
    @cython.final
    @cython.inline
    def _encode_short(self, source: Source, add_special_tokens: cython.bint, flags: ulonglong) -> Worker:
        worker: Worker = self._engine.take_worker(False)
        if add_special_tokens:
            self._affixes.write(worker, False)
        self._engine.run(worker, source, flags, 0)
        if add_special_tokens:
            self._affixes.write(worker, True)
        return worker

    @cython.cfunc
    @cython.final
    def _encode_long(
        self, source: Source, add_special_tokens: cython.bint, flags: ulonglong, keep_ids: cython.bint
    ) -> Batch:
        batch: Batch = Batch(self._engine, self._affixes if add_special_tokens else NO_AFFIXES, flags, 1)
        batch.keeps_ids = keep_ids
        batch.rows[0] = source
        batch.run(None)
        return batch


@cython.cclass
class FullEncoder(Encoder):
    """The further ways to encode that features are built on."""

    @property
    def engine(self) -> Engine:
        return self._engine

    def encode_part(
        self,
        text: object,  # as `str`, Cython would refuse a subclass, such as NumPy's
        parse_special: cython.bint,
        opens: cython.bint,
        closes: cython.bint,
        starts_text: cython.bint,
        total: cython.float,
    ) -> tuple[list[int], float]:
        """The ids of a part of a text, and the `total` to pass with the next part. `Cursor` keeps these arguments."""
        source = cython.declare(Source)
        open_source(cython.address(source), text)
        flags: ulonglong = self._flags(parse_special) & ~WHOLE_TEXT
        flags |= opens * OPENS | closes * CLOSES | (opens and starts_text) * STARTS_TEXT
        if source.length > LONG_UNITS and not self._engine.sums:
            batch: Batch = self._encode_long(source, False, flags, True)
            return list_of_ids(cython.cast(p_uint, batch.ids.data), batch.id_count), total
        worker: Worker = self._engine.take_worker(False)
        self._engine.run(worker, source, flags, total)
        result = list_of_ids(worker.sink.words(), worker.sink.length), worker.context.score_sum.total
        self._engine.return_worker(worker)
        return result

    def encode_rows(
        self,
        texts: "tuple[str, ...]",
        add_special_tokens: cython.bint,
        parse_special: "bool | None",
        threads: "int | None",
    ) -> "tuple[Any, Any]":
        """Buffers of all the ids (uint32) and of where each text's start, and the last one's end (int64)."""
        flags: ulonglong = self._flags(parse_special)
        batch: Batch = Batch(self._engine, self._affixes if add_special_tokens else NO_AFFIXES, flags, len(texts))
        row: Py_ssize_t
        for row in range(batch.row_count):
            open_source(batch.rows + row, texts[row])
        batch.run(threads)
        return batch.ids, batch.starts

    def encode_utf8(
        self,
        data: memoryview,
        bounds: memoryview,
        add_special_tokens: cython.bint,
        parse_special: "bool | None",
        threads: "int | None",
    ) -> "tuple[Any, Any]":
        """The same for texts that lie in `data` between successive int64 `bounds`."""
        flags: ulonglong = self._flags(parse_special)
        batch: Batch = Batch(
            self._engine, self._affixes if add_special_tokens else NO_AFFIXES, flags, max(bounds.nbytes // 8 - 1, 0)
        )
        text: p_uchar = cython.cast(p_uchar, address_of(data))
        edges: p_longlong = cython.cast(p_longlong, address_of(bounds))
        size: Py_ssize_t = data.nbytes
        row: Py_ssize_t
        for row in range(batch.row_count):
            if not 0 <= edges[row] <= edges[row + 1] <= size:
                raise ValueError(f"text {row} would lie from {edges[row]} to {edges[row + 1]} in {size} bytes")
            source: pointer[Source] = batch.rows + row
            source[0].is_ascii = False
            source[0].data, source[0].length, source[0].kind = text + edges[row], edges[row + 1] - edges[row], UTF8_KIND
        batch.run(threads)
        return batch.ids, batch.starts

    def encode_spans(
        self, text: object, add_special_tokens: cython.bint, parse_special: "bool | None"
    ) -> "tuple[Any, Any, bool]":
        """Buffers of the ids (uint32) and of their spans (int64 pairs), and whether those count each index of `text`.

        They don't if it has a pair of surrogates, which is one character here.
        """
        source = cython.declare(Source)
        open_source(cython.address(source), text)
        flags: ulonglong = self._flags(parse_special)
        if source.length >> 32:
            raise OverflowError("offsets are limited to texts of under 2**32 characters")
        worker: Worker = self._engine.take_worker(True)
        worker.context.skewed = False
        self._engine.run(worker, source, flags, 0)
        if worker.context.skewed:
            worker.sink.length = 0
            with cython.nogil:
                worker.encode_uncut(source, flags & worker.used_flags)
        affixes: Affixes = self._affixes if add_special_tokens else NO_AFFIXES
        count: Py_ssize_t = worker.sink.length // worker.sink.width
        total: Py_ssize_t = affixes.before + count + affixes.after
        ids: Buffer = Buffer()
        spans: Buffer = Buffer()
        ids.reserve(4 * total)
        spans.reserve(16 * total)
        ids.size, spans.size = 4 * total, 16 * total
        memcpy(ids.data, affixes.store.data, 4 * affixes.before)
        memcpy(ids.data + 4 * (total - affixes.after), affixes.store.data + 4 * affixes.before, 4 * affixes.after)
        memset(spans.data, 0, 16 * affixes.before)
        memset(spans.data + 16 * (total - affixes.after), 0, 16 * affixes.after)
        own_spans: p_longlong = cython.cast(p_longlong, spans.data) + 2 * affixes.before
        index: Py_ssize_t
        for index in range(count):
            record: p_uint = worker.sink.words() + index * worker.sink.width
            cython.cast(p_uint, ids.data)[affixes.before + index] = record[0]
            own_spans[2 * index], own_spans[2 * index + 1] = record[1], record[2]
        trimming = self._engine.pipeline["trimming"]
        for keeps_first_space in trimming["keeps_first_space"] if trimming else ():
            trim_spans(own_spans, worker.sink.words(), count, keeps_first_space)
        counts_all: cython.bint = worker.chars_done == source.length
        self._engine.return_worker(worker)
        return ids, spans, counts_all


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def trim_spans(spans: p_longlong, records: p_uint, count: Py_ssize_t, keeps_first_space: cython.bint) -> cython.void:
    """Move spans past their tokens' blanks, as tokenizers does."""
    index: Py_ssize_t
    for index in range(count):
        span: p_longlong = spans + 2 * index
        leading: cython.longlong = records[TRIMMED_RECORD * index + 3]
        trailing: cython.longlong = records[TRIMMED_RECORD * index + 4]
        if not (keeps_first_space and leading == 1 and (index == 0 or span[0] == 0)):
            span[0] = min(span[0] + leading, span[1])
        if trailing and span[1] >= trailing:
            span[1] = max(span[1] - trailing, span[0])
