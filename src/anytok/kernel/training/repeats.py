"""The substrings that Unigram training starts from.

They are the maximal repeats: those that are neither always preceded nor always followed by the same character, where
a word's edge differs from everything. Any other substring occurs only inside one of these, which would serve better.
The occurrences of a substring are grouped by the character that follows, and each group again, as in a radix sort.
"""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, pointer, uint, ulonglong
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from typing import Any

    from anytok.kernel.base.hashing import hash_bytes
    from anytok.kernel.base.memory import Buffer, address_of
    from anytok.kernel.base.utf8 import char_at, char_before, char_width, read_char
    from anytok.kernel.training.segments import CODE_POINTS, SEGMENT_END, Segment, Segments

NO_FOLLOWER = cython.declare(cython.const[uint], 0x110000)

if cython.compiled:
    Occurrence = cython.struct(start=uint, count=cython.float)
    Repeat = cython.struct(count=ulonglong, hash=ulonglong, start=uint, size=cython.ushort, chars=cython.ushort)
else:

    class Occurrence:
        """A place in the segments' text, and its word's count, which need not be exact.

        The count is negated at an edge: at a segment's start, and after each piece of the greatest length from there
        on, so that a frequent word that is too long for one piece gets several.
        """

        start: uint
        count: cython.float

    class Repeat:
        """A substring, by one of its places. The hash orders equal counts, whatever the order of the words."""

        count: ulonglong
        hash: ulonglong
        start: uint
        size: cython.ushort
        chars: cython.ushort


REPEAT_FIELDS = [("count", "u8"), ("hash", "u8"), ("start", "u4"), ("size", "u2"), ("chars", "u2")]


@cython.final
@cython.cclass
class Occurrences:
    """Every place in the segments, grouped by its character."""

    segments: Segments
    most_chars: Py_ssize_t  # of a piece
    store: Buffer
    # Each character that occurs, with the start and the end of its group.
    groups = cython.declare(dict, visibility="readonly")

    def __init__(self, segments: Segments, most_chars: Py_ssize_t) -> None:
        self.segments, self.most_chars, self.store, self.groups = segments, most_chars, Buffer(), {}
        self.store.resize(segments.chars * cython.sizeof(Occurrence))
        table = bytearray(4 * CODE_POINTS)
        places: p_uint = cython.cast(p_uint, address_of(table))
        self.scatter(places, False)
        start: uint = 0
        char: Py_ssize_t
        for char in range(CODE_POINTS):
            if places[char]:
                self.groups[chr(char)] = start, start + places[char]
                places[char], start = start, start + places[char]
        self.scatter(places, True)

    @cython.cfunc
    @cython.inline
    def scatter(self, places: p_uint, writing: cython.bint) -> cython.int:
        """Move each character's place on past its occurrences."""
        text: p_uchar = self.segments.text.data
        occurrences: pointer[Occurrence] = cython.cast(pointer[Occurrence], self.store.data)
        index: Py_ssize_t
        for index in range(self.segments.length):
            segment: Segment = self.segments.segments()[index]
            count: cython.float = segment.count
            at: Py_ssize_t = segment.first_byte
            until_edge: Py_ssize_t = 0
            while text[at] != SEGMENT_END:
                start: Py_ssize_t = at
                place: p_uint = places + read_char(text, cython.address(at))
                if writing:
                    occurrences[place[0]].start = start
                    occurrences[place[0]].count = count if until_edge else -count
                    until_edge = (until_edge or self.most_chars) - 1
                place[0] += 1
            if index % 1024 == 0:
                PyErr_CheckSignals()
        return 0


@cython.final
@cython.cclass
class RepeatFinder:
    """One thread's search. It collects `found`, an array of `Repeat` that has each single character too."""

    occurrences: Occurrences
    text: p_uchar
    least_count: ulonglong
    found = cython.declare(Buffer, visibility="readonly")
    places: p_uint  # by character; all 0 between uses
    followers: Buffer  # the distinct characters that follow the group in hand
    copies: Buffer
    marks: Buffer

    def __init__(self, occurrences: Occurrences, least_count: ulonglong) -> None:
        self.occurrences, self.least_count, self.text = occurrences, least_count, occurrences.segments.text.data
        self.found, self.followers, self.copies, self.marks = Buffer(), Buffer(), Buffer(), Buffer()
        self.followers.reserve(4 * (len(occurrences.groups) + 2))
        self.places = cython.cast(p_uint, calloc(NO_FOLLOWER + 1, 4))
        if self.places == cython.NULL:
            raise MemoryError

    def __dealloc__(self) -> None:
        free(self.places)

    def __call__(self, char: str) -> None:
        """Find the repeats that start with `char`."""
        start: Py_ssize_t
        end: Py_ssize_t
        start, end = self.occurrences.groups[char]
        group: pointer[Occurrence] = cython.cast(pointer[Occurrence], self.occurrences.store.data) + start
        with cython.nogil:
            self.copies.reserve((end - start) * cython.sizeof(Occurrence))
            self.marks.reserve(4 * (end - start))
            self.search(group, cython.cast(p_uint, self.marks.data), end - start, 0, 1)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def search(
        self, group: pointer[Occurrence], marks: p_uint, length: Py_ssize_t, size: Py_ssize_t, chars: Py_ssize_t
    ) -> cython.int:
        """Search on from a substring of `chars` characters, which has `size` bytes before its last one."""
        count: ulonglong = 0
        index: Py_ssize_t
        for index in range(length):
            count += cython.cast(cython.longlong, abs(group[index].count))
        start: uint = group[0].start
        size += char_width(self.text[start + size])
        if chars == 1:
            self.note(start, size, chars, count)
        if count < self.least_count or not self.varies_before(group, length):
            return 0
        while chars < self.occurrences.most_chars and not self.divide(group, marks, length, size):
            size += char_width(self.text[start + size])
            chars += 1
        if chars > 1:
            self.note(start, size, chars, count)
        index = 0
        while index < length and chars < self.occurrences.most_chars:
            part: Py_ssize_t = marks[index]
            if self.text[group[index].start + size] != SEGMENT_END:
                self.search(group + index, marks + index, part, size, chars + 1)
            index += part
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def varies_before(self, group: pointer[Occurrence], length: Py_ssize_t) -> cython.bint:
        first: uint = 0
        index: Py_ssize_t
        for index in range(length):
            if group[index].count < 0:
                return True
            char: uint = char_at(self.text, char_before(self.text, group[index].start))
            if index and char != first:
                return True
            first = char
        return False

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def divide(self, group: pointer[Occurrence], marks: p_uint, length: Py_ssize_t, size: Py_ssize_t) -> cython.bint:
        """Sort a group into parts by what follows its `size` bytes, unless that is always the same character.

        The mark at the start of each part is then its length.
        """
        places: p_uint = self.places
        followers: p_uint = cython.cast(p_uint, self.followers.data)
        text: p_uchar = self.text + size
        parts: Py_ssize_t = 0
        index: Py_ssize_t
        for index in range(length):
            start: uint = group[index].start
            char: uint = NO_FOLLOWER if text[start] == SEGMENT_END else char_at(text, start)
            marks[index] = followers[parts] = char
            parts += places[char] == 0
            places[char] += 1
        if parts == 1:
            marks[0], places[followers[0]] = length, 0
            return followers[0] == NO_FOLLOWER
        start = 0
        for index in range(parts):
            places[followers[index]], start = start, start + places[followers[index]]
        copies: pointer[Occurrence] = cython.cast(pointer[Occurrence], self.copies.data)
        memcpy(copies, group, length * cython.sizeof(Occurrence))
        for index in range(length):
            group[places[marks[index]]] = copies[index]
            places[marks[index]] += 1
        start = 0
        for index in range(parts):
            marks[start] = places[followers[index]] - start
            start, places[followers[index]] = places[followers[index]], 0
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def note(self, start: uint, size: Py_ssize_t, chars: Py_ssize_t, count: ulonglong) -> cython.int:
        self.found.reserve(self.found.size + cython.sizeof(Repeat))
        repeat: pointer[Repeat] = cython.cast(pointer[Repeat], self.found.data + self.found.size)
        repeat[0].count, repeat[0].hash = count, hash_bytes(self.text + start, size)
        repeat[0].start, repeat[0].size, repeat[0].chars = start, size, chars
        self.found.size += cython.sizeof(Repeat)
        return 0


def spell_repeats(segments: Segments, repeats: "Any") -> list[bytes]:
    """The text of each of a contiguous array of repeats."""
    found: pointer[Repeat] = cython.cast(pointer[Repeat], address_of(repeats))
    text: p_uchar = segments.text.data
    return [text[found[index].start : found[index].start + found[index].size] for index in range(len(repeats))]
