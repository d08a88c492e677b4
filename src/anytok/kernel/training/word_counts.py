"""Distinct words with their counts: all that training keeps of a text."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, p_ulonglong, pointer, uint, ulonglong
from cython.cimports.anytok.kernel.base.cpu import prefetch
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.libc.string import memcpy, memset

from anytok.errors import UnsupportedError

if not cython.compiled:
    from collections.abc import Iterator, Mapping

    from anytok.kernel.base.hashing import KEY_MASKS, MIX_A, MIX_B, hash_bytes, load_word, same_bytes
    from anytok.kernel.base.memory import Buffer, address_of, copy_in_blocks
    from anytok.kernel.base.utf8 import read_char

MASKED_BYTES = cython.declare(cython.const[Py_ssize_t], 15)  # the most that `KEY_MASKS` covers
MOST_WORD_LIST_BYTES = cython.declare(cython.const[Py_ssize_t], 1 << 34)
WORDS_AHEAD = cython.declare(cython.const[Py_ssize_t], 16)
COUNT_BUCKET_BITS = cython.declare(cython.const[uint], 14)

if cython.compiled:
    Word = cython.struct(count=ulonglong, size=uint, code=uint)
else:

    class Word:
        """Its text follows it, padded to eight bytes. `code` is the text's hash."""

        count: ulonglong
        size: uint
        code: uint


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def word_text(word: pointer[Word]) -> p_uchar:
    return cython.cast(p_uchar, word + 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def word_code(text: p_uchar, size: Py_ssize_t) -> uint:
    if cython.unlikely(size > MASKED_BYTES):
        return hash_bytes(text, size) >> 32
    low: ulonglong = (load_word(text) & KEY_MASKS[2 * size]) + size
    high: ulonglong = load_word(text + 8) & KEY_MASKS[2 * size + 1]
    return ((low ^ low >> 29) * MIX_A + high * MIX_B) >> 32


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def word_is(word: pointer[Word], text: p_uchar, size: Py_ssize_t, code: uint) -> cython.bint:
    own: p_uchar = word_text(word)
    if word[0].code != code or word[0].size != size:
        return False
    if cython.unlikely(size > MASKED_BYTES):
        return same_bytes(own, text, size)
    low: ulonglong = (load_word(own) ^ load_word(text)) & KEY_MASKS[2 * size]
    return low | (load_word(own + 8) ^ load_word(text + 8)) & KEY_MASKS[2 * size + 1] == 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def fill_with_zeros(buffer: Buffer, size: Py_ssize_t) -> cython.int:
    buffer.reserve(size)
    memset(buffer.data, 0, size)
    return 0


@cython.cclass
class WordList:
    """Words side by side, in the order in which they came, so that the frequent ones share the processor's cache.

    A word's place is where it starts in `records`, in units of eight bytes. No word has place 0.
    """

    records: Buffer
    places: Buffer
    length: Py_ssize_t

    def __cinit__(self) -> None:
        self.records, self.places = Buffer(), Buffer()
        self.records.size = 8

    def __len__(self) -> int:
        return self.length

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def word_at(self, place: Py_ssize_t) -> pointer[Word]:
        return cython.cast(pointer[Word], self.records.data + 8 * place)

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def word(self, index: Py_ssize_t) -> pointer[Word]:
        return self.word_at(cython.cast(p_uint, self.places.data)[index])

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def text_of(self, index: Py_ssize_t) -> p_uchar:
        return word_text(self.word(index))

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def size_of(self, index: Py_ssize_t) -> Py_ssize_t:
        return self.word(index)[0].size

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def count_of(self, index: Py_ssize_t) -> ulonglong:
        return self.word(index)[0].count

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def append(self, text: p_uchar, size: Py_ssize_t, code: uint, count: ulonglong) -> Py_ssize_t:
        """Returns the word's place."""
        place: Py_ssize_t = self.records.size >> 3
        end: Py_ssize_t = self.records.size + cython.sizeof(Word) + (size + 7 & ~7)
        if cython.unlikely(end > MOST_WORD_LIST_BYTES):
            with cython.gil:
                raise UnsupportedError("the text's distinct words take over 16 GiB; train on a sample of it")
        self.records.reserve(end)
        self.places.reserve(4 * (self.length + 1))
        word: pointer[Word] = self.word_at(place)
        word[0].count, word[0].size, word[0].code = count, size, code
        copy_in_blocks(word_text(word), text, size)
        cython.cast(p_uint, self.places.data)[self.length] = place
        self.records.size = end
        self.length += 1
        return place

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def clear(self) -> cython.void:
        self.records.size, self.length = 8, 0


@cython.final
@cython.cclass
class WordCounts(WordList):
    """A list of distinct words, and a hash table of their places that is at most half full."""

    slots: Buffer
    shift: uint  # the bits of a code above this many choose a slot
    unit = cython.declare(ulonglong, visibility="public")  # the count of one occurrence, at a weight of 1

    def __init__(self, counts: "Mapping[bytes, int] | None" = None) -> None:
        self.slots, self.shift, self.unit = Buffer(), 24, 1
        self.fill_slots()
        for text, count in (counts or {}).items():
            padded = text + bytes(32)
            start: p_uchar = cython.cast(p_uchar, address_of(padded))
            self.add(start, len(text), word_code(start, len(text)), count)

    def __reduce__(self) -> tuple[object, ...]:
        return WordCounts, (), (self.records.data[: self.records.size], self.places.data[: 4 * self.length], self.unit)

    def __setstate__(self, state: tuple[bytes, bytes, int]) -> None:
        records, places, self.unit = state
        self.records.reserve(len(records))
        self.places.reserve(len(places))
        memcpy(self.records.data, address_of(records), len(records))
        memcpy(self.places.data, address_of(places), len(places))
        self.records.size, self.length = len(records), len(places) // 4
        self.fill_slots()

    def items(self) -> "Iterator[tuple[bytes, int]]":
        index: Py_ssize_t
        for index in range(self.length):
            yield self.text_of(index)[: self.size_of(index)], self.count_of(index)

    def update(self, other: WordList) -> None:
        self.add_all(other)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def fill_slots(self) -> cython.int:
        while self.length > 0x7FFFFFFF >> self.shift:
            self.shift -= 1
        self.slots.size = cython.cast(Py_ssize_t, 4) << (32 - self.shift)
        fill_with_zeros(self.slots, self.slots.size)
        slots: p_uint = cython.cast(p_uint, self.slots.data)
        last: uint = cython.cast(uint, -1) >> self.shift
        index: Py_ssize_t
        for index in range(self.length):
            slot: uint = self.word(index)[0].code >> self.shift
            while slots[slot]:
                slot = (slot + 1) & last
            slots[slot] = cython.cast(p_uint, self.places.data)[index]
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def clear(self) -> cython.void:
        WordList.clear(self)
        memset(self.slots.data, 0, self.slots.size)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def home(self, code: uint) -> p_uint:
        return cython.cast(p_uint, self.slots.data) + (code >> self.shift)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def add(self, text: p_uchar, size: Py_ssize_t, code: uint, count: ulonglong) -> cython.int:
        slots: p_uint = cython.cast(p_uint, self.slots.data)
        slot: uint = code >> self.shift
        while slots[slot]:
            word: pointer[Word] = self.word_at(slots[slot])
            if cython.likely(word_is(word, text, size, code)):
                word[0].count += count
                return 0
            slot = (slot + 1) & (cython.cast(uint, -1) >> self.shift)
        slots[slot] = self.append(text, size, code, count)
        return self.fill_slots() if self.length > 0x7FFFFFFF >> self.shift else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def add_all(self, other: WordList) -> cython.int:
        """A word's slot is fetched well before its turn, and the word in that slot a little before."""
        index: Py_ssize_t
        for index in range(other.length):
            if index + 2 * WORDS_AHEAD < other.length:
                prefetch(self.home(other.word(index + 2 * WORDS_AHEAD)[0].code))
                prefetch(self.word_at(self.home(other.word(index + WORDS_AHEAD)[0].code)[0]))
            word: pointer[Word] = other.word(index)
            self.add(word_text(word), word[0].size, word[0].code, word[0].count)
        return 0

    @cython.cfunc
    def group_by_count(self) -> cython.int:
        """Bring words of equal count together, except where two counts have one hash."""
        starts_space: Buffer = Buffer()
        fill_with_zeros(starts_space, 4 * (1 + (1 << COUNT_BUCKET_BITS)))
        starts: p_uint = cython.cast(p_uint, starts_space.data)
        grouped: Buffer = Buffer()
        grouped.reserve(4 * self.length)
        index: Py_ssize_t
        for index in range(self.length):
            starts[1 + (self.count_of(index) * MIX_B >> (64 - COUNT_BUCKET_BITS))] += 1
        for index in range(1 << COUNT_BUCKET_BITS):
            starts[index + 1] += starts[index]
        for index in range(self.length):
            start: p_uint = starts + (self.count_of(index) * MIX_B >> (64 - COUNT_BUCKET_BITS))
            cython.cast(p_uint, grouped.data)[start[0]] = cython.cast(p_uint, self.places.data)[index]
            start[0] += 1
        self.places = grouped
        return 0

    def char_counts(self, first: "bool | None" = None, last: "bool | None" = None) -> dict[str, int]:
        """By code point. `first` and `last` choose the characters that are, or are not, at that end of a word."""
        wanted: uint = 0
        for is_first in (False, True) if first is None else (first,):
            for is_last in (False, True) if last is None else (last,):
                wanted |= 1 << (2 * is_first + is_last)
        table: Buffer = Buffer()
        known: Py_ssize_t = 0
        index: Py_ssize_t
        for index in range(self.length):
            PyErr_CheckSignals()
            word: pointer[Word] = self.word(index)
            at: Py_ssize_t = 0
            while at < word[0].size:
                opening: uint = 2 * (at == 0)
                char: Py_ssize_t = read_char(word_text(word), cython.address(at))
                if char >= known:
                    table.reserve(8 * (char + 1))
                    memset(table.data + 8 * known, 0, 8 * (char + 1 - known))
                    known = char + 1
                if wanted >> (opening + (at == word[0].size)) & 1:
                    cython.cast(p_ulonglong, table.data)[char] += word[0].count
        counts: p_ulonglong = cython.cast(p_ulonglong, table.data)
        return {chr(index): counts[index] for index in range(known) if counts[index]}
