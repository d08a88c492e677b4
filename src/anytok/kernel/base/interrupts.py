"""Lets Ctrl-C, or a failure on another thread, end a long call that runs without the GIL."""

import cython
from cython import Py_ssize_t
from cython.cimports.cpython.exc import PyErr_CheckSignals

SIGNAL_INTERVAL = cython.declare(cython.const[Py_ssize_t], 1 << 22)


@cython.final
@cython.cclass
class Interrupts:
    work: Py_ssize_t  # since the last check
    cancelled: cython.bint  # set by another thread

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def tick(self, work: Py_ssize_t) -> cython.int:
        """Count work done, and now and then let Ctrl-C through."""
        self.work += work
        return self.check_signals() if cython.unlikely(self.work > SIGNAL_INTERVAL) else 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def tick_at(self, index: Py_ssize_t) -> cython.int:
        """The same at less cost, for one pass over a piece whose `index` moves by at most eight at a time."""
        return self.check_signals() if cython.unlikely((index + 8) & (SIGNAL_INTERVAL - 8) == 0) else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def check_signals(self) -> cython.int:
        self.work = 0
        with cython.gil:
            if self.cancelled:
                raise InterruptedError
            return PyErr_CheckSignals()
