"""Read ids from whatever holds them. An id outside the vocabulary is read as the vocabulary's size."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, p_void, pointer, size_t, uint, ulonglong
from cython.cimports.anytok.kernel.base.python_api import (
    decode_index,
    decode_is_int,
    decode_is_small,
    decode_items,
    decode_small_value,
)
from cython.cimports.cpython.buffer import PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_CheckBuffer, PyObject_GetBuffer
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.libc.string import memcpy

from anytok.errors import TokenizerError

if not cython.compiled:
    from typing import Any

    from anytok.kernel.base.interrupts import SIGNAL_INTERVAL
    from anytok.kernel.base.memory import Buffer


@cython.cfunc
@cython.inline
@cython.exceptval(-1, check=False)
def decode_read_id(id: object, size: Py_ssize_t) -> Py_ssize_t:
    item: p_void = cython.cast(p_void, id)
    if cython.likely(decode_is_int(item) and decode_is_small(item)):
        return min(cython.cast(size_t, decode_small_value(item)), cython.cast(size_t, size))
    number = decode_whole_number(id)
    return number if 0 <= number < size else size


def decode_whole_number(id: "Any") -> "Any":
    try:
        return decode_index(id)
    except TypeError:
        remedy = "use decode_batch for rows of ids" if isinstance(id, list | tuple) else "convert it to int"
        raise TokenizerError(f"an id must be a whole number, not {type(id).__name__}; {remedy}") from None


@cython.cfunc
def decode_as_sequence(ids: "Any") -> "tuple[Any, ...]":
    """The items of an array, a tensor or any iterable, or one id alone."""
    if isinstance(ids, (str, bytes, bytearray)):
        raise TokenizerError(f"ids must be whole numbers, not {type(ids).__name__}; pass a list or an array")
    if hasattr(ids, "tolist"):
        ids = ids.tolist()
    return tuple(ids) if hasattr(ids, "__iter__") or hasattr(ids, "__getitem__") else (ids,)


@cython.cfunc
def decode_read_ids(ids: "Any", size: Py_ssize_t, into: Buffer) -> "Any":
    """Fill `into` with uint32 ids, setting its size to their number. Returns the ids in a form that has an index."""
    if type(ids) is not list and type(ids) is not tuple:
        if decode_read_array(ids, size, into):
            return ids
        ids = decode_as_sequence(ids)
    with cython.critical_section(ids):
        are_small: cython.bint = decode_read_small_ints(ids, size, into)
    if not are_small:
        ids = tuple(ids)
        decode_read_small_ints([decode_read_id(id, size) for id in ids], size, into)
    return ids


@cython.cfunc
def decode_read_small_ints(ids: "Any", size: size_t, into: Buffer) -> cython.bint:
    """Read a list or a tuple, unless it holds anything else. No Python code runs meanwhile, so it cannot change."""
    count: Py_ssize_t = len(ids)
    into.reserve(4 * count)
    items: pointer[p_void] = decode_items(ids)
    out: p_uint = cython.cast(p_uint, into.data)
    i: Py_ssize_t
    for i in range(count):
        if cython.unlikely(not decode_is_int(items[i]) or not decode_is_small(items[i])):
            return False
        out[i] = min(cython.cast(size_t, decode_small_value(items[i])), size)
    into.size = count
    return True


@cython.cfunc
def decode_read_array(ids: object, size: ulonglong, into: Buffer) -> cython.bint:
    """Read an array in place, if it is one row of native 32-bit or 64-bit integers."""
    view = cython.declare(cython.Py_buffer)
    if not PyObject_CheckBuffer(ids):
        return False
    try:
        PyObject_GetBuffer(ids, cython.address(view), PyBUF_RECORDS_RO)
    except (BufferError, ValueError):
        return False
    try:
        if view.ndim != 1 or view.format[0] not in b"iIlLqQ" or view.format[1]:
            return False
        into.reserve(4 * view.shape[0])
        into.size = view.shape[0]
        out: p_uint = cython.cast(p_uint, into.data)
        stride: Py_ssize_t = view.strides[0] if view.strides != cython.NULL else view.itemsize
        narrow: uint = 0
        wide: ulonglong = 0
        i: Py_ssize_t
        # Read as unsigned, a negative id is a very large one.
        for i in range(view.shape[0]):
            if view.itemsize == 4:
                memcpy(cython.address(narrow), cython.cast(p_uchar, view.buf) + i * stride, 4)
                wide = narrow
            else:
                memcpy(cython.address(wide), cython.cast(p_uchar, view.buf) + i * stride, 8)
            out[i] = min(wide, size)
            if cython.unlikely((i + 1) % SIGNAL_INTERVAL == 0):
                PyErr_CheckSignals()
        return True
    finally:
        PyBuffer_Release(cython.address(view))
