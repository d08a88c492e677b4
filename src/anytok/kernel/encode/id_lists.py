"""Lists of ids. Each id's int is made once and shared, which is several times quicker than making new ones."""

import cython
from cython import Py_ssize_t, p_uint, pointer, uint
from cython.cimports.anytok.kernel.base.cpu import prefetch
from cython.cimports.anytok.kernel.base.python_api import IS_FREE_THREADED
from cython.cimports.cpython.list import PyList_New, PyList_SET_ITEM
from cython.cimports.cpython.ref import Py_INCREF, PyObject
from cython.cimports.libc.stdlib import calloc

from anytok.limits import MAX_VOCAB_SIZE

if not cython.compiled:
    from typing import Any

    from anytok.kernel.base.memory import address_of


INTS_FETCHED_EARLY = cython.declare(cython.const[Py_ssize_t], 64)  # while the list is being allocated
# Only the pages of this table that are used take up memory.
SHARED_INT_COUNT = cython.declare(uint, MAX_VOCAB_SIZE)
SHARED_INTS = cython.declare(
    pointer[pointer[PyObject]],
    cython.cast(pointer[pointer[PyObject]], calloc(SHARED_INT_COUNT, cython.sizeof(pointer[PyObject]))),
)
if SHARED_INTS == cython.NULL:
    raise MemoryError


@cython.cfunc
def share_int(token: uint) -> cython.int:
    number: object = token
    Py_INCREF(number)
    SHARED_INTS[token] = cython.cast(pointer[PyObject], number)
    return 0


@cython.cfunc
@cython.inline
def int_of(token: uint) -> object:
    if IS_FREE_THREADED:
        # Threads would contend for a shared int's reference count.
        return token
    if cython.unlikely(SHARED_INTS[token] == cython.NULL):
        share_int(token)
    return cython.cast(object, SHARED_INTS[token])


@cython.cfunc
@cython.inline
def list_of_ids(ids: p_uint, count: Py_ssize_t) -> list[int]:
    shared: pointer[pointer[PyObject]] = SHARED_INTS
    index: Py_ssize_t
    for index in range(min(count, INTS_FETCHED_EARLY)):
        prefetch(shared[ids[index]])
    result: list[int] = PyList_New(count)
    for index in range(count):
        number: object = int_of(ids[index])
        Py_INCREF(number)
        PyList_SET_ITEM(result, index, number)
    return result


def list_ids(ids: "Any") -> list[int]:
    """A contiguous buffer of uint32 ids, as a list."""
    view = memoryview(ids)
    words: p_uint = cython.cast(p_uint, address_of(view))
    count: Py_ssize_t = view.nbytes // 4
    highest: uint = 0
    index: Py_ssize_t
    for index in range(count):
        highest = max(highest, words[index])
    return list_of_ids(words, count) if highest < SHARED_INT_COUNT else view.cast("B").cast("I").tolist()


def marked_ids(ids: list[int], marks: bytes) -> list[int]:
    """Those of `ids` whose byte in `marks` is set."""
    found = []
    token: Py_ssize_t
    for token in ids:
        if marks[token]:
            found.append(token)
    return found
