"""Cuts text wherever the whole pipeline provably restarts, a window at a time."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, pointer, uint, ulonglong
from cython.cimports.anytok.kernel.base.cpu import prefetch
from cython.cimports.libc.string import memmove, memset

if not cython.compiled:
    from anytok.kernel.base.hashing import load_pair
    from anytok.kernel.base.memory import Buffer, address_of, check_unbroken
    from anytok.kernel.base.source import (
        SURROGATE_SEEN,
        UTF8_KIND,
        Source,
        is_surrogate,
        narrow,
        skip_units,
        take_chars,
        unit_at,
        utf8_char,
    )
    from anytok.kernel.base.utf8 import UTF8_FORMS, continues_char, look_up, write_by_form, write_char
    from anytok.kernel.tables import CutTables


WINDOW = cython.declare(cython.const[Py_ssize_t], 1024)  # in units of the source
BLOCK = cython.declare(cython.const[Py_ssize_t], 32)
NO_LEFT = cython.declare(cython.const[uint], 0xFF00)  # the class before the first character, which allows no cut
NO_ASCII = cython.declare(cython.const[uint], 0x80)  # a byte beside which `by_ascii` has no cut


@cython.cfunc
def list_set_bits() -> Buffer:
    """For each byte, eight uint32: its set bits, counted from the top and from 1. Then, as bytes, their counts."""
    table: Buffer = Buffer()
    table.reserve(256 * 33)
    memset(table.data, 0, 256 * 33)
    counts: p_uchar = table.data + 256 * 32
    mask: uint
    bit: uint
    for mask in range(256):
        for bit in range(8):
            cython.cast(p_uint, table.data)[8 * mask + counts[mask]] = bit + 1
            counts[mask] += mask >> (7 - bit) & 1
    return table


SET_BITS = cython.declare(Buffer, list_set_bits())


@cython.final
@cython.cclass
class Cuts:
    """Says between which two characters there is a cut.

    `classes` gives a character's class when it stands on the left in the high byte, and on the right in the low one.
    Above those it has the flags of the stages that the character concerns.
    """

    tables: object
    classes: p_uint
    by_class: p_uchar
    # Indexed by two bytes as they lie in memory: 1 for a cut between them, 2 for one before both after any ASCII.
    by_ascii: p_uchar
    ascii_stages: ulonglong  # the stages that some ASCII concerns

    def __init__(self, tables: "CutTables") -> None:
        self.tables = tables
        self.classes = cython.cast(p_uint, address_of(tables["classes"]))
        self.by_class = cython.cast(p_uchar, address_of(tables["by_class"]))
        self.by_ascii = cython.cast(p_uchar, address_of(tables["by_ascii"]))
        char: uint
        for char in range(0x80):
            self.ascii_stages |= look_up(self.classes, char) >> 16

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def between(self, left: uint, right: uint) -> uint:
        """1 if there is a cut between characters with these entries in `classes`."""
        return self.by_class[left & 0xFF00 | right & 0xFF]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def is_at(self, source: pointer[Source], at: Py_ssize_t) -> cython.bint:
        """Whether there is a cut before the unit `at`, which is neither the first nor past the last."""
        data: p_uchar = source[0].data
        left: cython.int
        right: cython.int
        if source[0].kind == UTF8_KIND:
            before: Py_ssize_t = at - 1
            while before > max(at - 4, 0) and continues_char(data[before]):
                before -= 1
            left = utf8_char(data, at, cython.address(before))
            right = utf8_char(data, source[0].length, cython.address(at))
        else:
            left, right = unit_at(data, source[0].kind, at - 1), unit_at(data, source[0].kind, at)
        if left < 0 or right < 0 or is_surrogate(left) or is_surrogate(right):
            return False
        return self.between(look_up(self.classes, left), look_up(self.classes, right)) != 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def next_from(self, source: pointer[Source], at: Py_ssize_t, end: Py_ssize_t) -> Py_ssize_t:
        """The first cut from `at` on, or else `end`, which is no further than the end of the source."""
        at = max(at, 1)
        while at < end and not self.is_at(source, at):
            at += 1
        return min(at, end)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def previous_from(self, source: pointer[Source], at: Py_ssize_t) -> Py_ssize_t:
        """The last cut up to `at`, or else 0."""
        at = min(at, source[0].length - 1)
        while at > 0 and not self.is_at(source, at):
            at -= 1
        return max(at, 0)


@cython.final
@cython.cclass
class Window:
    """Text in UTF-8, and the bounds of its `count` finished chunks. What follows them waits for more text."""

    cuts: Cuts
    text: Buffer
    scratch: Buffer
    chars: p_uint
    masks: p_uchar  # a bit for each position in ASCII, set if a cut follows
    bounds: p_uint
    count: Py_ssize_t
    last_entry: uint
    is_ascii: cython.bint  # so far
    active_stages: ulonglong  # the stages that its text may concern
    last_active_stages: ulonglong  # and those of the part that was taken last

    def __init__(self, cuts: Cuts) -> None:
        self.cuts = cuts
        self.text, self.scratch = Buffer(), Buffer()
        self.scratch.reserve(4 * (BLOCK + WINDOW + 16) + WINDOW // 8)
        self.chars = cython.cast(p_uint, self.scratch.data)
        self.bounds = self.chars + BLOCK
        self.masks = cython.cast(p_uchar, self.bounds + WINDOW + 16)
        self.bounds[0] = 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def reset(self) -> cython.void:
        self.text.size = self.count = 0
        self.last_entry = NO_LEFT
        self.is_ascii = True
        self.active_stages = 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def advance(self, source: pointer[Source]) -> cython.int:
        """Drop the finished chunks and take more of `source`, which is not empty. Its end finishes a chunk."""
        if self.count:
            done: Py_ssize_t = self.bounds[self.count]
            self.text.size -= done
            memmove(self.text.data, self.text.data + done, self.text.size)
            self.active_stages = self.last_active_stages
        if cython.unlikely(self.text.size > WINDOW):
            check_unbroken(self.text.size)
        self.text.reserve(self.text.size + 4 * WINDOW)
        self.count = self.last_active_stages = 0
        length: Py_ssize_t = min(source[0].length, WINDOW)
        if source[0].is_ascii:
            # Compilers replace a memcpy of bounded length with an instruction that is slow to start.
            memmove(self.text.data + self.text.size, source[0].data, length)
            self.cut_ascii(length)
            skip_units(source, length)
        elif source[0].kind == 2:
            self.take(source, length, 2)
        elif source[0].kind == 4:
            self.take(source, length, 4)
        else:
            self.take(source, length, 1)
        self.active_stages |= self.last_active_stages
        ahead: Py_ssize_t = 0
        while ahead < min(source[0].length, WINDOW):
            prefetch(source[0].data + ahead)
            ahead += 64
        if source[0].length == 0:
            self.count += 1
            self.bounds[self.count] = self.text.size
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def take(self, source: pointer[Source], length: Py_ssize_t, kind: cython.int) -> cython.int:
        """Take `length` units of `kind` bytes each. Every caller passes a constant, and gets loops made for it.

        They go by blocks, so that an accent or a curly quote slows only the text around it.
        """
        rest: Py_ssize_t = source[0].length - length
        uncut: Py_ssize_t = 0  # bytes of ASCII that stand after the text
        while source[0].length > rest:
            data: p_uchar = source[0].data
            out: p_uchar = self.text.data + self.text.size + uncut
            length = min(source[0].length - rest, BLOCK)
            seen: uint = narrow(data, BLOCK, kind, out) if length == BLOCK else narrow(data, length, kind, out)
            if seen < 0x80:
                uncut += length
                skip_units(source, length)
                continue
            if uncut:
                self.cut_ascii(uncut)
                uncut = 0
            self.is_ascii = False
            if seen >= SURROGATE_SEEN or source[0].kind == UTF8_KIND:
                self.cut_chars(cython.cast(p_uchar, self.chars), take_chars(source, length, self.chars), 4)
            else:
                self.cut_chars(data, length, kind)
                skip_units(source, length)
        if uncut:
            self.cut_ascii(uncut)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def cut_ascii(self, length: Py_ssize_t) -> cython.void:
        """Cut the `length` bytes that stand after the text, eight positions at a time."""
        text: p_uchar = self.text.data
        by_ascii: p_uchar = self.cuts.by_ascii
        ends: p_uint = self.bounds + 1 + self.count
        start: Py_ssize_t = self.text.size
        ends[0] = start
        ends += self.cuts.between(self.last_entry, look_up(self.cuts.classes, text[start]))
        memset(text + start + length, NO_ASCII, 16)
        bit_places: p_uint = cython.cast(p_uint, SET_BITS.data)
        bit_counts: p_uchar = SET_BITS.data + 256 * 32
        places = cython.declare("unsigned int[8]")
        masks: p_uchar = self.masks
        eights: Py_ssize_t = (length + 7) >> 3
        eight: Py_ssize_t
        index: Py_ssize_t
        ahead: cython.uchar = by_ascii[load_pair(text + start)]
        for eight in range(eights):
            mask: cython.uchar = ahead
            for index in range(1, 8):
                mask = mask << 1 | by_ascii[load_pair(text + start + 8 * eight + index)]
            ahead = by_ascii[load_pair(text + start + 8 * eight + 8)]
            masks[eight] = mask | ahead >> 1
        at: uint = start
        for eight in range(eights):
            row: Py_ssize_t = masks[eight]
            # Reading all eight before writing any lets the compiler use vectors.
            for index in range(8):
                places[index] = (bit_places + 8 * row)[index] + at
            for index in range(8):
                ends[index] = places[index]
            ends += bit_counts[row]
            at += 8
        self.count = ends - (self.bounds + 1)
        self.text.size += length
        self.last_active_stages |= self.cuts.ascii_stages
        self.last_entry = look_up(self.cuts.classes, text[start + length - 1])

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def cut_chars(self, data: p_uchar, length: Py_ssize_t, kind: cython.int) -> cython.void:
        """Append characters in UTF-8, cutting as it goes."""
        text: p_uchar = self.text.data
        classes: p_uint = self.cuts.classes
        by_class: p_uchar = self.cuts.by_class
        ends: p_uint = self.bounds + 1
        size: Py_ssize_t = self.text.size
        left: uint = self.last_entry
        seen: uint = 0
        forms: p_uint = cython.cast(p_uint, UTF8_FORMS.data)
        count: Py_ssize_t = self.count
        at: Py_ssize_t
        for at in range(length):
            char: uint = unit_at(data, kind, at)
            right: uint = look_up(classes, char)
            ends[count] = size
            count += by_class[left & 0xFF00 | right & 0xFF]
            left = right
            seen |= right
            size += write_char(text + size, char) if char > 0xFFFF else write_by_form(text + size, char, forms)
        self.count = count
        self.text.size = size
        self.last_entry = left
        self.last_active_stages |= seen >> 16
