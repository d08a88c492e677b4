"""A pipeline's tables, and the idle workers that run them."""

import os

import cython
from cython import Py_ssize_t, p_uint, ulonglong

from anytok.errors import TokenizerError
from anytok.support.cores import available_cores

if not cython.compiled:
    from anytok.kernel.base.source import Source, open_source
    from anytok.kernel.encode.cache import SharedCache
    from anytok.kernel.encode.cache_table import ARENA_BYTES_PER_SLOT, CacheSlot
    from anytok.kernel.encode.cutter import Cuts
    from anytok.kernel.encode.id_lists import list_of_ids
    from anytok.kernel.encode.worker import Worker
    from anytok.kernel.stages.sink import Trace
    from anytok.kernel.stages.stage import NO_SPECIALS
    from anytok.kernel.tables import ModelTables, PipelineTables


WHOLE_TEXT = cython.declare(cython.const[ulonglong], 1 | 2 | 4)  # OPENS, CLOSES and STARTS_TEXT
# Shorter texts are encoded under the GIL, because getting it back from a busy thread would take longer.
GIL_KEPT_UNITS = cython.declare(cython.const[Py_ssize_t], 4096)
DEFAULT_CACHE_MB = 96


def cache_slots() -> int:
    setting = os.environ.get("ANYTOK_MEMORY_CACHE_MB", str(DEFAULT_CACHE_MB))
    if not setting.isdecimal():
        raise TokenizerError(f"ANYTOK_MEMORY_CACHE_MB is {setting!r}; set it to a whole number of megabytes")
    return (min(int(setting), 4096) << 20) // (cython.sizeof(CacheSlot) + ARENA_BYTES_PER_SLOT)


@cython.final
@cython.cclass
class Engine:
    """Turns text into the model's ids, with no tokens put around it.

    A worker belongs to one call at a time. Workers are taken and returned under the GIL, or without one in a
    critical section, so there is no lock for a fork to leave held. One whose call failed is dropped.
    """

    pipeline: "PipelineTables"
    model: "ModelTables"
    cuts: Cuts
    cache: SharedCache
    span_cache: SharedCache  # None until offsets are asked for
    most_idle: Py_ssize_t
    idle: list[Worker]
    idle_with_spans: list[Worker]
    # Whether a chunk's ids can depend on the sum of all the scores before it, which is passed from part to part.
    sums = cython.declare(cython.bint, visibility="readonly")

    def __init__(self, pipeline: "PipelineTables", model: "ModelTables") -> None:
        self.pipeline, self.model = pipeline, model
        self.cuts = Cuts(pipeline["cuts"])
        self.cache = SharedCache(cache_slots())
        self.most_idle = available_cores() + 1
        self.idle, self.idle_with_spans = [], []
        self.sums = model["sums"]

    @cython.cfunc
    def make_worker(self, with_spans: cython.bint) -> Worker:
        if with_spans and self.span_cache is None:
            self.span_cache = SharedCache(self.cache.most_slots)
        return Worker(self.pipeline, self.model, self.cuts, with_spans, self.span_cache if with_spans else self.cache)

    @cython.cfunc
    @cython.inline
    def take_worker(self, with_spans: cython.bint) -> Worker:
        idle: list[Worker] = self.idle_with_spans if with_spans else self.idle
        with cython.critical_section(self):
            worker: Worker = idle.pop() if idle else self.make_worker(with_spans)
        worker.sink.length = 0
        worker.cache.attach()
        return worker

    @cython.cfunc
    @cython.inline
    def return_worker(self, worker: Worker) -> cython.int:
        idle: list[Worker] = self.idle_with_spans if worker.sink.has_spans() else self.idle
        worker.cache.detach()
        with cython.critical_section(self):
            if len(idle) < self.most_idle and not worker.is_bloated():
                idle.append(worker)
        return 0

    @cython.cfunc
    @cython.inline
    def run(self, worker: Worker, source: Source, flags: ulonglong, total: cython.float) -> cython.int:
        if source.length <= GIL_KEPT_UNITS:
            return worker.encode(source, flags, total)
        with cython.nogil:
            return worker.encode(source, flags, total)

    def next_cut(self, text: object, at: Py_ssize_t) -> int:
        """The first index from `at` on where `text` can be divided without changing its ids, or else its length."""
        source = cython.declare(Source)
        open_source(cython.address(source), text)
        return self.cuts.next_from(cython.address(source), at, source.length)

    def previous_cut(self, text: object, at: Py_ssize_t) -> int:
        """The last such index up to `at`, or else 0. It stays a cut whatever is put before or after `text`."""
        source = cython.declare(Source)
        open_source(cython.address(source), text)
        return self.cuts.previous_from(cython.address(source), at)

    def explain(self, text: object, parse_special: cython.bint) -> tuple[list[int], list[int], list[tuple[int, bytes]]]:
        """Encode by the general path alone, with no cuts and no cache.

        Returns the ids, the index of each word's first token, and the tokens spelt as their text, by index.
        """
        source = cython.declare(Source)
        open_source(cython.address(source), text)
        worker: Worker = self.take_worker(False)
        trace: Trace = Trace()
        worker.sink.trace = trace
        flags: ulonglong = (WHOLE_TEXT | (not parse_special) * NO_SPECIALS) & worker.used_flags
        with cython.nogil:
            worker.encode_uncut(source, flags)
        ids = list_of_ids(worker.sink.words(), worker.sink.length)
        worker.sink.trace = cython.cast(Trace, None)
        self.return_worker(worker)
        starts: p_uint = cython.cast(p_uint, trace.word_starts.data)
        return ids, [starts[index] for index in range(trace.word_starts.size // 4)], trace.spellings
