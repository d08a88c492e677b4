"""Fills a batch's rows from a template, and pads them. A column is int64 values, one for each token, row after row."""

import cython
from cython import Py_ssize_t, longlong, p_longlong, p_uint, pointer
from cython.cimports.cpython.list import PyList_New, PyList_SET_ITEM
from cython.cimports.cpython.ref import Py_INCREF

if not cython.compiled:
    from typing import Any

    from anytok.kernel.base.memory import Buffer, address_of
    from anytok.kernel.encode.id_lists import int_of


# Offsets go through here too, and larger ones should not each keep an int alive for good.
ROW_SHARED_VALUES = cython.declare(cython.const[longlong], 1 << 19)
# More than any memory holds, and few enough that their size in bytes does not overflow.
ROW_MOST_VALUES = cython.declare(cython.const[longlong], 0x100000000000000)
ROW_FIXED_ENTRY = cython.declare(cython.const[longlong], -1)

if cython.compiled:
    RowWindows = cython.struct(sample=Py_ssize_t, firsts=Py_ssize_t[2], counts=Py_ssize_t[2])
else:

    class RowWindows:
        """The input that a row came from, and which tokens it has of the first text and of the second."""

        sample: Py_ssize_t
        firsts: list[Py_ssize_t]
        counts: list[Py_ssize_t]


@cython.cfunc
def new_column(count: Py_ssize_t) -> Buffer:
    column: Buffer = Buffer()
    column.reserve(8 * count)
    column.size = 8 * count
    return column


@cython.final
@cython.cclass
class RowTable:
    """A template has an entry for each text and for each fixed id. `texts` says which text stands in each, or None."""

    entries: Buffer
    entry_count: Py_ssize_t
    sides: "list[tuple[Any, Any]]"
    store: Buffer
    token_count: Py_ssize_t
    lengths = cython.declare(list, visibility="readonly")

    def __init__(self, texts: "list[int | None]", sides: "list[tuple[Any, Any]]", room: Py_ssize_t, cut: "Any") -> None:
        """Each of one or two `sides` has the buffers of `encode_rows`.

        Texts with more than `room` tokens together become the rows `cut(lengths)`, if there is a `cut`. Each of
        those rows has a first token and a count for each text.
        """
        self.sides, self.store, self.lengths = sides, Buffer(), []
        self.entry_count = len(texts)
        self.entries = new_column(self.entry_count)
        index: Py_ssize_t
        for index in range(self.entry_count):
            text = texts[index]
            if text is not None and text not in (0, len(sides) - 1):
                raise ValueError(f"the template has a place for text {text}, but there is no such text")
            cython.cast(p_longlong, self.entries.data)[index] = ROW_FIXED_ENTRY if text is None else text
        first_starts: p_longlong = cython.cast(p_longlong, address_of(sides[0][1]))
        last_starts: p_longlong = cython.cast(p_longlong, address_of(sides[len(sides) - 1][1]))
        row = cython.declare(RowWindows)
        for index in range(memoryview(sides[0][1]).nbytes // 8 - 1):
            row.sample, row.firsts[0], row.firsts[1] = index, 0, 0
            row.counts[0] = first_starts[index + 1] - first_starts[index]
            row.counts[1] = last_starts[index + 1] - last_starts[index] if len(sides) == 2 else 0
            if cut is None or row.counts[0] + row.counts[1] <= room:
                self.add(row)
                continue
            for windows in cut([row.counts[0], row.counts[1]][: len(sides)]):
                side: Py_ssize_t
                for side in range(len(sides)):
                    row.firsts[side], row.counts[side] = windows[side]
                self.add(row)

    @cython.cfunc
    def add(self, row: RowWindows) -> cython.int:
        self.store.reserve((len(self.lengths) + 1) * cython.sizeof(RowWindows))
        self.row(len(self.lengths))[0] = row
        length: Py_ssize_t = 0
        entry: Py_ssize_t
        for entry in range(self.entry_count):
            text: longlong = cython.cast(p_longlong, self.entries.data)[entry]
            length += 1 if text == ROW_FIXED_ENTRY else row.counts[text]
        self.token_count += length
        self.lengths.append(length)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def row(self, index: Py_ssize_t) -> pointer[RowWindows]:
        return cython.cast(pointer[RowWindows], self.store.data) + index

    def samples(self) -> list[int]:
        """The input that each row came from."""
        return [self.row(index)[0].sample for index in range(len(self.lengths))]

    def windows(self, index: Py_ssize_t) -> tuple[int, list[tuple[int, int]]]:
        """One row's input, and its first token and count for each text."""
        if not 0 <= index < len(self.lengths):
            raise IndexError(index)
        row: RowWindows = self.row(index)[0]
        return row.sample, [(row.firsts[0], row.counts[0]), (row.firsts[1], row.counts[1])]

    def column(self, by_entry: list[int], with_ids: cython.bint) -> "Any":
        """Each token has its entry's value, except that `with_ids` a text's tokens have their own ids."""
        column: Buffer = new_column(self.token_count)
        row_starts: Buffer = new_column(len(self.lengths))
        places: p_longlong = cython.cast(p_longlong, row_starts.data)
        total: Py_ssize_t = 0
        index: Py_ssize_t
        for index in range(len(self.lengths)):
            places[index] = total
            total += cython.cast(Py_ssize_t, self.lengths[index])
        entry: Py_ssize_t
        for entry, value in zip(range(self.entry_count), by_entry, strict=True):
            text: longlong = cython.cast(p_longlong, self.entries.data)[entry]
            if with_ids and text != ROW_FIXED_ENTRY:
                self.write_ids(cython.cast(p_longlong, column.data), places, text)
            else:
                self.write_value(cython.cast(p_longlong, column.data), places, text, value)
        return column

    @cython.cfunc
    def write_ids(self, column: p_longlong, places: p_longlong, text: longlong) -> cython.int:
        """Write one entry of every row at that row's place, and move the place on."""
        ids: p_uint = cython.cast(p_uint, address_of(self.sides[text][0]))
        starts: p_longlong = cython.cast(p_longlong, address_of(self.sides[text][1]))
        index: Py_ssize_t
        at: Py_ssize_t
        for index in range(len(self.lengths)):
            row: RowWindows = self.row(index)[0]
            source: p_uint = ids + starts[row.sample] + row.firsts[text]
            out: p_longlong = column + places[index]
            for at in range(row.counts[text]):
                out[at] = source[at]
            places[index] += row.counts[text]
        return 0

    @cython.cfunc
    def write_value(self, column: p_longlong, places: p_longlong, text: longlong, value: longlong) -> cython.int:
        index: Py_ssize_t
        for index in range(len(self.lengths)):
            count: Py_ssize_t = 1 if text == ROW_FIXED_ENTRY else self.row(index)[0].counts[text]
            repeat_value(column + places[index], count, value)
            places[index] += count
        return 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def repeat_value(out: p_longlong, count: Py_ssize_t, value: longlong) -> cython.void:
    at: Py_ssize_t
    for at in range(count):
        out[at] = value


def pad_column(values: "Any", lengths: list[int], target: Py_ssize_t, on_left: cython.bint, fill: longlong) -> "Any":
    """A column whose rows are padded to at least `target` values. If `values` is None, each token has a 1."""
    if target > ROW_MOST_VALUES // max(len(lengths), 1):
        raise MemoryError
    token_count: Py_ssize_t = 0
    size: Py_ssize_t = 0
    length: Py_ssize_t
    for length in lengths:
        token_count += length
        size += max(length, target)
    if values is not None and memoryview(values).nbytes != 8 * token_count:
        raise ValueError(f"the column must have an int64 for each of {token_count} tokens")
    source: p_longlong = cython.NULL if values is None else cython.cast(p_longlong, address_of(values))
    padded: Buffer = new_column(size)
    out: p_longlong = cython.cast(p_longlong, padded.data)
    at: Py_ssize_t
    for length in lengths:
        padding: Py_ssize_t = max(target - length, 0)
        repeat_value(out if on_left else out + length, padding, fill)
        tokens: p_longlong = out + padding if on_left else out
        if source == cython.NULL:
            repeat_value(tokens, length, 1)
        else:
            for at in range(length):
                tokens[at] = source[at]
            source += length
        out += length + padding
    return padded


def list_column(padded: "Any", lengths: list[int], target: Py_ssize_t) -> list[list[int]]:
    """What `pad_column` gave for these `lengths` and `target`, as a list for each row."""
    values: p_longlong = cython.cast(p_longlong, cython.cast(Buffer, padded).data)
    rows = []
    length: Py_ssize_t
    at: Py_ssize_t
    for length in lengths:
        row: list[int] = PyList_New(max(length, target))
        for at in range(max(length, target)):
            value: longlong = values[at]
            number: object = int_of(value) if cython.likely(0 <= value < ROW_SHARED_VALUES) else value
            Py_INCREF(number)
            PyList_SET_ITEM(row, at, number)
        rows.append(row)
        values += max(length, target)
    return rows
