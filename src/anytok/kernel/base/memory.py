"""Growable scratch space, and addresses of tables."""

import cython
from cython import Py_ssize_t, p_uchar, p_void, size_t
from cython.cimports.anytok.kernel.base.cpu import ask_huge_pages
from cython.cimports.cpython.buffer import PyBUF_SIMPLE, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer
from cython.cimports.libc.stdlib import free, realloc
from cython.cimports.libc.string import memcpy

from anytok.errors import UnsupportedError
from anytok.limits import MAX_UNBROKEN_BYTES

# Every buffer has this many bytes to spare, so that the kernel may load and store whole words past an end.
SLACK = cython.declare(cython.const[Py_ssize_t], 64)
HUGE_PAGE = cython.declare(cython.const[Py_ssize_t], 2 << 20)
MOST_UNBROKEN_BYTES = cython.declare(Py_ssize_t, MAX_UNBROKEN_BYTES)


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

    def __getbuffer__(self, view: cython.pointer[cython.Py_buffer], flags: cython.int) -> None:
        """The first `size` bytes. A buffer that has been handed out like this must not grow."""
        PyBuffer_FillInfo(view, self, self.data, self.size, 0, flags)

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
        return self.resize(max(capacity, self.capacity + self.capacity // 2))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def resize(self, capacity: Py_ssize_t) -> cython.int:
        moved: p_void = realloc(self.data, capacity + SLACK)
        if moved == cython.NULL:
            with cython.gil:
                raise MemoryError
        self.data = cython.cast(p_uchar, moved)
        self.capacity = capacity
        if capacity >= HUGE_PAGE:
            # Whole pages, so that the block stays one mapping, which can grow without being copied.
            before: size_t = cython.cast(size_t, moved) % 4096
            ask_huge_pages(self.data - before, before + capacity + SLACK)
        return 0


@cython.cfunc
def address_of(table: object) -> p_void:
    """Where a table's bytes start. The caller keeps `table` alive and never resizes it."""
    view = cython.declare(cython.Py_buffer)
    PyObject_GetBuffer(table, cython.address(view), PyBUF_SIMPLE)
    start: p_void = view.buf
    PyBuffer_Release(cython.address(view))
    return start


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def check_unbroken(size: Py_ssize_t) -> cython.int:
    """Bound the scratch space of one piece, which also keeps positions within it to 32 bits."""
    if size > MOST_UNBROKEN_BYTES:
        with cython.gil:
            raise UnsupportedError(
                f"the text has a stretch of over {MAX_UNBROKEN_BYTES >> 20} MiB that this tokenizer can't divide; "
                "encode it in parts"
            )
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def copy_in_blocks(target: p_uchar, source: p_uchar, size: Py_ssize_t) -> cython.void:
    """Copy a short run between buffers, spilling into their slack, which is quicker than calling memcpy."""
    at: Py_ssize_t = 32
    memcpy(target, source, 32)
    while at < size:
        memcpy(target + at, source + at, 32)
        at += 32
