"""The ids that are put around a text."""

import cython
from cython import Py_ssize_t, p_longlong, p_uint, pointer, ulonglong
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from anytok.kernel.base.memory import Buffer
    from anytok.kernel.base.source import Source
    from anytok.kernel.encode.worker import Worker
    from anytok.kernel.stages.stage import CLOSES, OPENS


@cython.final
@cython.cclass
class Affixes:
    store: Buffer
    before: Py_ssize_t
    after: Py_ssize_t

    def __init__(self, prefix: list[int], suffix: list[int]) -> None:
        self.store = Buffer()
        self.before, self.after = len(prefix), len(suffix)
        self.store.reserve(4 * (self.before + self.after))
        index: Py_ssize_t
        for index, token in enumerate([*prefix, *suffix]):
            cython.cast(p_uint, self.store.data)[index] = token

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def write(self, worker: Worker, closing: cython.bint) -> cython.int:
        """Append the prefix, or the suffix, to a worker's ids."""
        count: Py_ssize_t = self.after if closing else self.before
        if count:
            worker.sink.make_room(count)
            memcpy(worker.sink.words() + worker.sink.length, self.store.data + 4 * closing * self.before, 4 * count)
            worker.sink.length += count
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def encode_between(self, worker: Worker, part: pointer[Source], flags: ulonglong, end: p_longlong) -> cython.int:
        """Append a row or a part of one, with gaps. If the row ends, `end` gets the number of the worker's ids."""
        if flags & OPENS:
            self.write(worker, False)
        worker.encode_with_gaps(part, flags, 0)
        if flags & CLOSES:
            self.write(worker, True)
            worker.backlog.note_length(end)
        return 0
