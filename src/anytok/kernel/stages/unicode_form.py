"""Unicode's normalization forms."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, p_ulonglong, uint, ulonglong
from cython.cimports.libc.string import memcpy, memset

if not cython.compiled:
    from anytok.kernel.base.memory import Buffer, address_of
    from anytok.kernel.base.pair_table import NO_PAIR, Pairs, found_value, open_pairs, seek_pair
    from anytok.kernel.base.utf8 import look_up, read_char
    from anytok.kernel.stages.rewriting import CONSUMES_ONE, EDIT_CHAR, Rewriter
    from anytok.kernel.tables import UnicodeFormTables


# A character's entry: its combining class in the low byte, then these flags, then where its decomposition stands.
UNSTABLE = cython.declare(cython.const[uint], 1 << 8)  # the form may not leave it as it is
JOINS_PREVIOUS = cython.declare(cython.const[uint], 1 << 9)  # it is the second of some composition
DECOMPOSITION_SHIFT = cython.declare(cython.const[uint], 10)
CLASS_SHIFT = cython.declare(cython.const[uint], 24)  # where an edit keeps its character's combining class

FIRST_SYLLABLE = cython.declare(cython.const[uint], 0xAC00)
FIRST_LEADING_JAMO = cython.declare(cython.const[uint], 0x1100)
FIRST_VOWEL_JAMO = cython.declare(cython.const[uint], 0x1161)
NO_TRAILING_JAMO = cython.declare(cython.const[uint], 0x11A7)
LEADING_JAMOS = cython.declare(cython.const[uint], 19)
VOWEL_JAMOS = cython.declare(cython.const[uint], 21)
TRAILING_JAMOS = cython.declare(cython.const[uint], 28)
SYLLABLES = cython.declare(cython.const[uint], 19 * 21 * 28)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def combining_class(edit: ulonglong) -> uint:
    return edit >> CLASS_SHIFT & 0xFF


@cython.final
@cython.cclass
class UnicodeFormStage(Rewriter):
    chars: p_uint
    decompositions: p_uint
    compositions: Pairs
    composes: cython.bint
    unsorted: Buffer

    def prepare(self, tables: "UnicodeFormTables") -> None:
        self.chars = cython.cast(p_uint, address_of(tables["chars"]))
        self.decompositions = cython.cast(p_uint, address_of(tables["decompositions"]))
        self.compositions = open_pairs(tables["compositions"])
        self.composes = tables["composes"]
        self.unsorted = Buffer()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        if not flags & self.bit or self.is_normal(text, size):
            return self.next.feed(text, size, spans, flags)
        self.decompose(text, size)
        self.reorder()
        if self.composes:
            self.compose()
        self.apply_edits(text, size, spans, 0)
        return self.pass_on(spans, flags)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def is_normal(self, text: p_uchar, size: Py_ssize_t) -> cython.bint:
        at: Py_ssize_t = 0
        previous: uint = 0
        while at < size:
            entry: uint = look_up(self.chars, read_char(text, cython.address(at)))
            if entry & UNSTABLE or (entry & 0xFF and entry & 0xFF < previous):
                return False
            # A composite may end in a mark that a following mark must pass.
            previous = 0xFF if entry >> DECOMPOSITION_SHIFT else entry & 0xFF
        return True

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def add_char(self, char: uint, first: cython.bint) -> cython.int:
        return self.add_edit(first * CONSUMES_ONE | (look_up(self.chars, char) & 0xFF) << CLASS_SHIFT | char)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def decompose(self, text: p_uchar, size: Py_ssize_t) -> cython.int:
        at: Py_ssize_t = 0
        index: uint
        while at < size:
            char: uint = read_char(text, cython.address(at))
            syllable: uint = char - FIRST_SYLLABLE
            where: uint = look_up(self.chars, char) >> DECOMPOSITION_SHIFT
            if syllable < SYLLABLES:
                self.add_char(FIRST_LEADING_JAMO + syllable // (VOWEL_JAMOS * TRAILING_JAMOS), True)
                self.add_char(FIRST_VOWEL_JAMO + syllable // TRAILING_JAMOS % VOWEL_JAMOS, False)
                if syllable % TRAILING_JAMOS:
                    self.add_char(NO_TRAILING_JAMO + syllable % TRAILING_JAMOS, False)
            elif where:
                for index in range(self.decompositions[where]):
                    self.add_char(self.decompositions[where + 1 + index], index == 0)
            else:
                self.add_char(char, True)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def reorder(self) -> cython.int:
        edits: p_ulonglong = cython.cast(p_ulonglong, self.edits.data)
        start: Py_ssize_t = 0
        while start < self.edits.size:
            end: Py_ssize_t = start + 1
            ordered: cython.bint = True
            while end < self.edits.size and combining_class(edits[end]):
                ordered &= combining_class(edits[end - 1]) <= combining_class(edits[end])
                end += 1
            if not ordered:
                self.sort_marks(edits + start, end - start)
            start = end
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def sort_marks(self, marks: p_ulonglong, count: Py_ssize_t) -> cython.int:
        """A counting sort, which is stable and stays linear on a run of any length."""
        places = cython.declare("Py_ssize_t[257]")
        memset(places, 0, cython.sizeof(places))
        self.unsorted.reserve(8 * count)
        unsorted: p_ulonglong = cython.cast(p_ulonglong, memcpy(self.unsorted.data, marks, 8 * count))
        index: Py_ssize_t
        for index in range(count):
            places[combining_class(marks[index]) + 1] += 1
        for index in range(256):
            places[index + 1] += places[index]
        for index in range(count):
            marks[places[combining_class(unsorted[index])]] = unsorted[index]
            places[combining_class(unsorted[index])] += 1
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def composite(self, first: uint, second: uint) -> uint:
        """The composite of two characters, or 0."""
        if not look_up(self.chars, second) & JOINS_PREVIOUS:
            return 0
        leading: uint = first - FIRST_LEADING_JAMO
        vowel: uint = second - FIRST_VOWEL_JAMO
        if leading < LEADING_JAMOS and vowel < VOWEL_JAMOS:
            return FIRST_SYLLABLE + (leading * VOWEL_JAMOS + vowel) * TRAILING_JAMOS
        syllable: uint = first - FIRST_SYLLABLE
        trailing: uint = second - NO_TRAILING_JAMO
        if syllable < SYLLABLES and syllable % TRAILING_JAMOS == 0 and 0 < trailing < TRAILING_JAMOS:
            return first + trailing
        found: ulonglong = found_value(seek_pair(self.compositions, first, second))
        return 0 if found == NO_PAIR else found

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def compose(self) -> cython.void:
        edits: p_ulonglong = cython.cast(p_ulonglong, self.edits.data)
        starter: Py_ssize_t = -1
        kept: Py_ssize_t = 0
        index: Py_ssize_t
        for index in range(self.edits.size):
            edit: ulonglong = edits[index]
            if starter >= 0 and (starter == kept - 1 or combining_class(edits[kept - 1]) < combining_class(edit)):
                joined: uint = self.composite(edits[starter] & EDIT_CHAR, edit & EDIT_CHAR)
                if joined:
                    edits[starter] = ((edits[starter] >> 32) + (edit >> 32)) << 32 | joined
                    continue
            if not combining_class(edit):
                starter = kept
            edits[kept] = edit
            kept += 1
        self.edits.size = kept
