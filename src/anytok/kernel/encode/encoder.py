"""The methods of a tokenizer that are called too often to go through Python."""

import cython
from cython import Py_ssize_t, p_longlong, p_uchar, p_uint, pointer, ulonglong
from cython.cimports.cpython.bytearray import PyByteArray_FromStringAndSize

if not cython.compiled:
    from collections.abc import Iterable
    from typing import Any

    import numpy as np
    from numpy.typing import NDArray

    from anytok.kernel.base.memory import address_of
    from anytok.kernel.base.source import UTF8_KIND, Source, open_source
    from anytok.kernel.encode.affixes import Affixes
    from anytok.kernel.encode.batch import UNITS_PER_ROW, Batch
    from anytok.kernel.encode.engine import GIL_KEPT_UNITS, WHOLE_TEXT, Engine
    from anytok.kernel.encode.id_lists import list_of_ids
    from anytok.kernel.encode.spans import count_surrogates, split_records
    from anytok.kernel.encode.worker import Worker
    from anytok.kernel.stages.stage import CLOSES, NO_SPECIALS, OPENS, STARTS_TEXT


LONG_UNITS = cython.declare(cython.const[Py_ssize_t], 1 << 17)  # enough tasks for two threads
NO_AFFIXES = cython.declare(Affixes, Affixes([], []))


@cython.cfunc
@cython.inline
def check_threads(threads: "int | None") -> cython.int:
    if threads is not None and threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    return 0


@cython.cfunc
@cython.inline
def are_few(texts: "tuple[str, ...]") -> cython.bint:
    source = cython.declare(Source)
    units: Py_ssize_t = 0
    for text in texts:
        open_source(cython.address(source), text)
        units += source.length + UNITS_PER_ROW
        if units > GIL_KEPT_UNITS:
            return False
    return True


@cython.cclass
class Encoder:
    _engine: Engine
    _affixes: Affixes
    _parses_special: cython.bint

    def __init__(self, engine: Engine, prefix: list[int], suffix: list[int], parse_special: bool) -> None:
        # Two threads may start a tokenizer at once, and the first may already be using these without the GIL.
        affixes: Affixes = Affixes(prefix, suffix)
        with cython.critical_section(self):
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
        given: "Iterable[str]",
        add_special_tokens: cython.bint,
        parse_special: "bool | None",
        threads: "int | None",
    ) -> "tuple[Any, Any]":
        """Buffers of all the ids (uint32) and of where each text's start, and the last one's end (int64)."""
        if isinstance(given, str):
            raise TypeError("encode_batch takes a list of texts; for one text, call encode")
        check_threads(threads)
        texts: tuple[str, ...] = tuple(given)
        flags: ulonglong = self._flags(parse_special)
        affixes: Affixes = self._affixes if add_special_tokens else NO_AFFIXES
        if are_few(texts):
            return self._encode_few(texts, affixes, flags)
        batch: Batch = Batch(self._engine, affixes, flags, len(texts))
        row: Py_ssize_t
        for row in range(batch.row_count):
            open_source(batch.rows + row, texts[row])
        batch.run(threads)
        return batch.ids, batch.starts

    @cython.cfunc
    @cython.final
    def _encode_few(self, texts: "tuple[str, ...]", affixes: Affixes, flags: ulonglong) -> "tuple[Any, Any]":
        """For so little text that setting up a `Batch` would take longer than encoding it."""
        starts: bytearray = PyByteArray_FromStringAndSize(cython.NULL, 8 * (len(texts) + 1))
        ends: p_longlong = cython.cast(p_longlong, cython.cast(p_uchar, starts))
        ends[0] = 0
        source = cython.declare(Source)
        worker: Worker = self._engine.take_worker(False)
        for text in texts:
            open_source(cython.address(source), text)
            ends += 1
            affixes.encode_between(worker, cython.address(source), flags, ends)
        worker.backlog.fill()
        ids = PyByteArray_FromStringAndSize(cython.cast(cython.p_char, worker.sink.words()), 4 * worker.sink.length)
        self._engine.return_worker(worker)
        return ids, starts

    def encode_utf8(
        self,
        data: memoryview,
        bounds: memoryview,
        add_special_tokens: cython.bint,
        parse_special: "bool | None",
        threads: "int | None",
        keep_ids: cython.bint = True,
    ) -> "tuple[Any, Any]":
        """The same for texts that lie in `data` between successive int64 `bounds`. The starts alone serve to count."""
        check_threads(threads)
        flags: ulonglong = self._flags(parse_special)
        batch: Batch = Batch(
            self._engine, self._affixes if add_special_tokens else NO_AFFIXES, flags, max(bounds.nbytes // 8 - 1, 0)
        )
        batch.keeps_ids = keep_ids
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

    @cython.ccall
    def encode_spans(
        self, text: object, add_special_tokens: cython.bint, parse_special: "bool | None"
    ) -> "tuple[bytearray, NDArray[np.int64]]":
        """A buffer of the ids (uint32), and an array with each one's start and end as indices of `text`."""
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
        ids, spans = split_records(worker.sink, self._affixes if add_special_tokens else NO_AFFIXES)
        if cython.unlikely(worker.chars_done != source.length):
            count_surrogates(spans, text)
        self._engine.return_worker(worker)
        return ids, spans
