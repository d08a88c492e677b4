"""Growable scratch space, and addresses of tables."""

import cython
from cython import Py_ssize_t, p_uchar, p_void
from cython.cimports.cpython.buffer import PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cython.cimports.libc.stdlib import free, realloc

# Every buffer has this many bytes to spare, so that the kernel may load and store whole words past an end.
SLACK = cython.declare(cython.const[Py_ssize_t], 64)


@cython.final
@cython.cclass
class Buffer:
    """Bytes that grow without the GIL. `size` is the owner's to keep."""

    data: p_uchar
    size: Py_ssize_t
    capacity: Py_ssize_t

    def __cinit__(self) -> None:
        self.grow(SLACK)

    def __dealloc__(self) -> None:
        free(self.data)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def reserve(self, capacity: Py_ssize_t) -> cython.int:
        """Make room for `capacity` bytes in all. `data` may move."""
        return self.grow(capacity) if cython.unlikely(capacity > self.capacity) else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def grow(self, capacity: Py_ssize_t) -> cython.int:
        capacity = max(capacity, self.capacity + self.capacity // 2)
        moved: p_void = realloc(self.data, capacity + SLACK)
        if moved == cython.NULL:
            with cython.gil:
                raise MemoryError
        self.data = cython.cast(p_uchar, moved)
        self.capacity = capacity
        return 0


@cython.cfunc
def address_of(table: object) -> p_void:
    """Where a table's bytes start. The caller keeps `table` alive and never resizes it."""
    view = cython.declare(cython.Py_buffer)
    PyObject_GetBuffer(table, cython.address(view), PyBUF_SIMPLE)
    start: p_void = view.buf
    PyBuffer_Release(cython.address(view))
    return start
