"""Counted words, laid out for Unigram training."""

import cython
from cython import Py_ssize_t, p_uchar, pointer, uint, ulonglong
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.libc.string import memcpy

from anytok.errors import UnsupportedError

if not cython.compiled:
    from anytok.kernel.base.memory import Buffer, address_of
    from anytok.kernel.base.utf8 import read_char
    from anytok.kernel.training.word_counts import WordCounts

SEGMENT_END = cython.declare(cython.const[uint], 0xFF)  # a byte that UTF-8 never has
CODE_POINTS = cython.declare(cython.const[Py_ssize_t], 0x110000)
# A longer word is divided, which bounds scratch space and loses next to nothing.
MOST_SEGMENT_CHARS = cython.declare(cython.const[Py_ssize_t], 4096)
MOST_SEGMENTS_BYTES = cython.declare(cython.const[Py_ssize_t], 0x7FFF0000)
BLOCK_CHARS = cython.declare(cython.const[Py_ssize_t], 1 << 16)

if cython.compiled:
    Segment = cython.struct(first_byte=uint, first_char=uint, count=ulonglong)
else:

    class Segment:
        first_byte: uint
        first_char: uint
        count: ulonglong


SEGMENT_FIELDS = [("first_byte", "u4"), ("first_char", "u4"), ("count", "u8")]


@cython.final
@cython.cclass
class Segments:
    """The stretches of words that have only characters of the alphabet. No piece reaches beyond its segment.

    In `text` each stands between two SEGMENT_END. An entry past the last segment marks where that one ends.
    """

    text: Buffer
    entries = cython.declare(Buffer, visibility="readonly")  # an array of `Segment`
    length: Py_ssize_t
    chars: Py_ssize_t
    # Where each block of segments starts, and where the last one ends. A block is one task for a thread.
    blocks = cython.declare(list[int], visibility="readonly")

    def __init__(self, words: WordCounts, alphabet: str) -> None:
        self.text, self.entries = Buffer(), Buffer()
        marks = bytearray(CODE_POINTS)
        for char in alphabet:
            marks[ord(char)] = True
        known: p_uchar = cython.cast(p_uchar, address_of(marks))
        self.blocks = [0]
        self.text.data[0] = SEGMENT_END
        self.text.size = self.segments()[0].first_byte = 1
        self.segments()[0].first_char = 0
        index: Py_ssize_t
        for index in range(words.length):
            self.add_word(words.text_of(index), words.size_of(index), words.count_of(index), known)
        self.blocks.append(self.length)
        self.entries.size = (self.length + 1) * cython.sizeof(Segment)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def segments(self) -> pointer[Segment]:
        return cython.cast(pointer[Segment], self.entries.data)

    @cython.cfunc
    def add_word(self, word: p_uchar, size: Py_ssize_t, count: ulonglong, known: p_uchar) -> cython.int:
        at: Py_ssize_t = 0
        while at < size:
            start: Py_ssize_t = at
            end: Py_ssize_t = at
            chars: Py_ssize_t = 0
            while at < size and chars < MOST_SEGMENT_CHARS and known[read_char(word, cython.address(at))]:
                end = at
                chars += 1
            if chars:
                self.add_segment(word + start, end - start, chars, count)
        return 0

    @cython.cfunc
    def add_segment(self, text: p_uchar, size: Py_ssize_t, chars: Py_ssize_t, count: ulonglong) -> cython.int:
        if self.text.size + size > MOST_SEGMENTS_BYTES:
            raise UnsupportedError("the text's distinct words have over 2 GiB, too much for Unigram; use a sample")
        if (self.chars + chars) // BLOCK_CHARS > self.chars // BLOCK_CHARS:
            self.blocks.append(self.length)
            PyErr_CheckSignals()
        self.text.reserve(self.text.size + size + 1)
        memcpy(self.text.data + self.text.size, text, size)
        self.text.data[self.text.size + size] = SEGMENT_END
        self.text.size += size + 1
        self.chars += chars
        self.entries.reserve((self.length + 2) * cython.sizeof(Segment))
        self.segments()[self.length].count = count
        self.length += 1
        self.segments()[self.length].first_byte = self.text.size
        self.segments()[self.length].first_char = self.chars
        return 0
