"""From a sink's records to the offsets that a caller gets."""

import cython
from cython import Py_ssize_t, p_longlong, p_uchar, p_uint
from cython.cimports.cpython.bytearray import PyByteArray_FromStringAndSize
from cython.cimports.libc.string import memcpy, memset

from anytok.support.imports import imported

if not cython.compiled:
    from typing import Any

    from anytok.kernel.base.memory import address_of
    from anytok.kernel.encode.affixes import Affixes
    from anytok.kernel.stages.sink import TRIMMED_RECORD, Sink


# NumPy's `empty` and its type int64, once offsets have been asked for.
ARRAY_MAKERS = cython.declare(list, [])


@cython.cfunc
def split_records(sink: Sink, affixes: Affixes) -> "tuple[bytearray, Any]":
    """The ids of a sink, between `affixes`, and an array of their spans. An affix has the span (0, 0)."""
    if cython.unlikely(not ARRAY_MAKERS):
        ARRAY_MAKERS.extend([imported("numpy").empty, imported("numpy").dtype("int64")])
    count: Py_ssize_t = sink.length // sink.width
    total: Py_ssize_t = affixes.before + count + affixes.after
    id_buffer: bytearray = PyByteArray_FromStringAndSize(cython.NULL, 4 * total)
    array = ARRAY_MAKERS[0]((total, 2), ARRAY_MAKERS[1])
    ids: p_uint = cython.cast(p_uint, cython.cast(p_uchar, id_buffer)) + affixes.before
    spans: p_longlong = cython.cast(p_longlong, address_of(array)) + 2 * affixes.before
    if total > count:
        memcpy(ids - affixes.before, affixes.store.data, 4 * affixes.before)
        memcpy(ids + count, affixes.store.data + 4 * affixes.before, 4 * affixes.after)
        memset(spans - 2 * affixes.before, 0, 16 * affixes.before)
        memset(spans + 2 * count, 0, 16 * affixes.after)
    record: p_uint = sink.words()
    width: Py_ssize_t = sink.width
    index: Py_ssize_t
    for index in range(count):
        ids[index], spans[2 * index], spans[2 * index + 1] = record[0], record[1], record[2]
        record += width
    if sink.tables is not None:
        for keeps_first_space in sink.tables["keeps_first_space"]:
            trim_spans(spans, sink.words(), count, keeps_first_space)
    return id_buffer, array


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


def count_surrogates(spans: "Any", text: "Any") -> None:
    """Turn spans that take each pair of surrogates for one character into indices of `text`."""
    np, re = imported("numpy"), imported("re")
    pairs = [found.start() for found in re.finditer("[\\ud800-\\udbff][\\udc00-\\udfff]", text)]
    spans += np.searchsorted(pairs - np.arange(len(pairs)), spans)
