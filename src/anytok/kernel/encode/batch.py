"""Encodes many texts, or one long one, on several threads.

The texts are divided at cuts into tasks of about equal size. Each thread encodes a task into its own small buffer,
which stays in the processor's cache. Results are given their places in order, and then copied there by all threads at
once. A result that is early waits, but its thread does not.
"""

import _thread
import time

import cython
from cython import Py_ssize_t, longlong, p_longlong, p_uchar, pointer, ulonglong
from cython.cimports.anytok.kernel.base.atomics import fetch_add
from cython.cimports.anytok.kernel.base.cpu import prefetch
from cython.cimports.cpython.pythread import (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcpy

from anytok.support.cores import available_cores, capped

if not cython.compiled:
    from anytok.kernel.base.interrupts import Interrupts
    from anytok.kernel.base.memory import Buffer, check_unbroken
    from anytok.kernel.base.source import Source, skip_units
    from anytok.kernel.encode.affixes import Affixes
    from anytok.kernel.encode.engine import Engine
    from anytok.kernel.encode.worker import Worker
    from anytok.kernel.stages.stage import CLOSES, OPENS, STARTS_TEXT

TASK_UNITS = cython.declare(cython.const[Py_ssize_t], 1 << 15)
UNITS_PER_ROW = cython.declare(cython.const[Py_ssize_t], 16)  # what a row costs by itself
TASKS_PER_THREAD = cython.declare(cython.const[Py_ssize_t], 2)  # fewer would not repay starting it

if cython.compiled:
    Task = cython.struct(
        first_row=Py_ssize_t,
        start=Py_ssize_t,
        last_row=Py_ssize_t,
        end=Py_ssize_t,
        ids=p_uchar,
        count=Py_ssize_t,
        place=Py_ssize_t,
    )
else:

    class Task:
        """From unit `start` of one row to unit `end` of another. `ids` holds a result while it waits."""

        first_row: Py_ssize_t
        start: Py_ssize_t
        last_row: Py_ssize_t
        end: Py_ssize_t
        ids: p_uchar
        count: Py_ssize_t
        place: Py_ssize_t


@cython.final
@cython.cclass
class Batch:
    """Fill `rows`, keep their texts alive, and `run`. The ids are then in `ids`, and each row's start in `starts`."""

    engine: Engine
    affixes: Affixes
    flags: ulonglong
    keeps_ids: cython.bint
    row_store: Buffer
    rows: pointer[Source]
    row_count: Py_ssize_t
    task_store: Buffer
    task_count: Py_ssize_t
    ids: Buffer
    starts: Buffer
    errors: list[BaseException]
    workers: list[Worker]
    chunks_before: Py_ssize_t
    # These change atomically: the tasks taken, the threads at work, and those that are copying into `ids`.
    next_task: longlong
    busy: longlong
    copying: longlong
    # The lock guards what follows, and the results that wait.
    lock: PyThread_type_lock
    id_count: Py_ssize_t
    next_to_place: Py_ssize_t

    def __init__(self, engine: Engine, affixes: Affixes, flags: ulonglong, row_count: Py_ssize_t) -> None:
        self.engine, self.affixes, self.flags, self.row_count = engine, affixes, flags, row_count
        self.keeps_ids = True
        self.row_store, self.task_store, self.ids, self.starts = Buffer(), Buffer(), Buffer(), Buffer()
        self.row_store.reserve(row_count * cython.sizeof(Source))
        self.rows = cython.cast(pointer[Source], self.row_store.data)
        self.starts.reserve(8 * (row_count + 1))
        self.starts.size = 8 * (row_count + 1)
        cython.cast(p_longlong, self.starts.data)[0] = 0
        self.errors, self.workers = [], []
        self.lock = PyThread_allocate_lock()
        if self.lock == cython.NULL:
            raise MemoryError

    def __dealloc__(self) -> None:
        if self.lock != cython.NULL:
            PyThread_free_lock(self.lock)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def row_ends(self) -> p_longlong:
        return cython.cast(p_longlong, self.starts.data) + 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def task(self, index: Py_ssize_t) -> pointer[Task]:
        return cython.cast(pointer[Task], self.task_store.data) + index

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def plan(self, interrupts: Interrupts) -> cython.int:
        """Divide the rows into tasks."""
        row: Py_ssize_t = 0
        at: Py_ssize_t = 0
        while row < self.row_count:
            self.task_store.reserve((self.task_count + 1) * cython.sizeof(Task))
            task: pointer[Task] = self.task(self.task_count)
            self.task_count += 1
            task[0].first_row, task[0].start, task[0].ids = row, at, cython.NULL
            size: Py_ssize_t = 0
            while row < self.row_count and size < TASK_UNITS:
                end: Py_ssize_t = self.rows[row].length
                if end - at > 2 * TASK_UNITS and not self.engine.sums:
                    end = self.task_end(self.rows + row, at + TASK_UNITS, interrupts)
                size += end - at + UNITS_PER_ROW
                task[0].last_row, task[0].end = row, end
                at = end if end < self.rows[row].length else 0
                row += at == 0
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def task_end(self, row: pointer[Source], at: Py_ssize_t, interrupts: Interrupts) -> Py_ssize_t:
        """The next cut. The search can be long, so it lets signals through."""
        start: Py_ssize_t = at
        while True:
            check_unbroken(at - start)
            stop: Py_ssize_t = min(at + TASK_UNITS, row[0].length)
            at = self.engine.cuts.next_from(row, at, stop)
            interrupts.tick(TASK_UNITS)
            if at < stop or at == row[0].length:
                return at

    @cython.cfunc
    def run(self, threads: "int | None") -> cython.int:
        worker: Worker = self.engine.take_worker(False)
        self.workers.append(worker)
        self.plan(worker.interrupts)
        self.chunks_before = worker.cache.table.slots_taken
        self.run_threads(min(capped(threads) if threads else available_cores(), self.task_count // TASKS_PER_THREAD))
        self.ids.size = 4 * self.id_count * self.keeps_ids
        self.ids.resize(self.ids.size)
        while self.workers:
            self.engine.return_worker(self.workers.pop())
        return 0

    @cython.cfunc
    def run_threads(self, count: Py_ssize_t) -> cython.int:
        """Threads last for one call, so a forked child misses none.

        `threading` would wait for each to be running, and a busy machine may take longer over that than the batch.
        """
        ends = []
        index: Py_ssize_t
        try:
            for index in range(1, count):
                self.workers.append(self.engine.take_worker(False))
                if self.errors:
                    break
                end = _thread.allocate_lock()
                end.acquire()
                try:
                    _thread.start_new_thread(self.help, (self.workers[index], end))
                except RuntimeError:
                    break  # the system allows no more threads, so those that run do all the tasks
                ends.append(end)
            self.take_part(self.workers[0])
            for end in ends:
                end.acquire()
        except BaseException as error:
            self.fail(error)
            self.wait_for_helpers()
        if self.errors:
            for index in range(self.task_count):
                free(self.task(index)[0].ids)
            raise self.errors[0]
        return 0

    def wait_for_helpers(self) -> None:
        """They read the caller's texts, so no further Ctrl-C may end this wait. One that starts later does nothing."""
        while fetch_add(cython.address(self.busy), 0):
            try:
                time.sleep(0.001)
            except BaseException as error:
                self.fail(error)

    def help(self, worker: Worker, end: "_thread.LockType") -> None:
        self.take_part(worker)
        end.release()

    def take_part(self, worker: Worker) -> None:
        fetch_add(cython.address(self.busy), 1)
        try:
            with cython.nogil:
                self.work(worker)
        except BaseException as error:
            self.fail(error)
        fetch_add(cython.address(self.busy), -1)

    def fail(self, error: BaseException) -> None:
        self.errors.append(error)
        worker: Worker
        for worker in self.workers:
            worker.interrupts.cancelled = True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def work(self, worker: Worker) -> cython.int:
        while not worker.interrupts.cancelled:
            index: Py_ssize_t = fetch_add(cython.address(self.next_task), 1)
            if index >= self.task_count:
                break
            worker.cache.chunks_before = self.chunks_before
            worker.cache.share_done = cython.cast(cython.double, index + 1) / self.task_count
            self.encode_task(self.task(index), worker)
            self.hand_in(index, worker)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def encode_task(self, task: pointer[Task], worker: Worker) -> cython.int:
        """Rows' ends are counted from the start of the task until it is placed."""
        worker.sink.length = 0
        row: Py_ssize_t
        for row in range(task[0].first_row, task[0].last_row + 1):
            part: Source = self.rows[row]
            if row + 2 <= task[0].last_row:
                prefetch(self.rows[row + 2].data)
                prefetch(self.rows[row + 2].data + 64)
            flags: ulonglong = self.flags
            if row == task[0].last_row and task[0].end < part.length:
                part.length = task[0].end
                flags &= ~CLOSES
            if row == task[0].first_row and task[0].start:
                skip_units(cython.address(part), task[0].start)
                flags &= ~(OPENS | STARTS_TEXT)
            self.affixes.encode_between(worker, cython.address(part), flags, self.row_ends() + row)
        worker.backlog.fill()
        task[0].count = worker.sink.length
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def hand_in(self, index: Py_ssize_t, worker: Worker) -> cython.int:
        """The thread whose result is next places it, and any that wait behind it."""
        own: p_uchar = worker.sink.records.data
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        if index > self.next_to_place:
            self.task(index)[0].ids = own
            PyThread_release_lock(self.lock)
            worker.sink.records.data = cython.NULL
            return worker.sink.records.resize(worker.sink.records.capacity)
        end: Py_ssize_t = index
        while end == index or (end < self.task_count and self.task(end)[0].ids != cython.NULL):
            self.task(end)[0].place = self.id_count
            self.id_count += self.task(end)[0].count
            end += 1
        self.next_to_place = end
        try:
            self.make_room()
            fetch_add(cython.address(self.copying), 1)
        finally:
            PyThread_release_lock(self.lock)
        self.copy_result(self.task(index), own)
        later: Py_ssize_t
        for later in range(index + 1, end):
            self.copy_result(self.task(later), self.task(later)[0].ids)
            free(self.task(later)[0].ids)
            self.task(later)[0].ids = cython.NULL
        fetch_add(cython.address(self.copying), -1)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def make_room(self) -> cython.int:
        """Have `ids` hold all the results that have a place. It may move, so that waits for every copy to end."""
        if self.keeps_ids and 4 * self.id_count > self.ids.capacity:
            while fetch_add(cython.address(self.copying), 0):
                with cython.gil:
                    time.sleep(0)
            # Reserve generously for the tasks to come, up to 128 MB of text: untouched pages cost nothing.
            per_task: Py_ssize_t = min(self.id_count // self.next_to_place * 3 // 2, 3 * TASK_UNITS)
            self.ids.grow(4 * (self.id_count + per_task * min(self.task_count - self.next_to_place, 4096)))
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def copy_result(self, task: pointer[Task], ids: p_uchar) -> cython.void:
        row: Py_ssize_t
        for row in range(task[0].first_row, task[0].last_row + (task[0].end == self.rows[task[0].last_row].length)):
            self.row_ends()[row] += task[0].place
        if self.keeps_ids:
            memcpy(self.ids.data + 4 * task[0].place, ids, 4 * task[0].count)
