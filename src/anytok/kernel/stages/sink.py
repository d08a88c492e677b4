"""Where the model writes its tokens."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, p_ulonglong, uint, ulonglong

if not cython.compiled:
    from anytok.kernel.base.memory import Buffer, address_of, copy_in_blocks
    from anytok.kernel.base.utf8 import count_chars, skip_backward, skip_forward
    from anytok.kernel.tables import TrimTables

# The kinds of record, each of which is also its number of words: an id; then its span's start and end; and then, where
# offsets are trimmed, how many blanks the token starts and ends with.
ID_RECORD = cython.declare(cython.const[Py_ssize_t], 1)
SPAN_RECORD = cython.declare(cython.const[Py_ssize_t], 3)
TRIMMED_RECORD = cython.declare(cython.const[Py_ssize_t], 5)
LOW_HALF = cython.declare(cython.const[ulonglong], 0xFFFFFFFF)


@cython.final
@cython.cclass
class Trace:
    """What `Engine.explain` tells beside the ids, by the index of a token."""

    word_starts: Buffer  # of uint32
    spellings: list[tuple[int, bytes]]  # of the tokens that the reference spells as their text

    def __init__(self) -> None:
        self.word_starts, self.spellings = Buffer(), []

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def start_word(self, token: Py_ssize_t) -> cython.int:
        self.word_starts.reserve(self.word_starts.size + 4)
        cython.cast(p_uint, self.word_starts.data + self.word_starts.size)[0] = token
        self.word_starts.size += 4
        return 0


@cython.final
@cython.cclass
class Sink:
    """Collects one record for each token."""

    records: Buffer
    length: Py_ssize_t  # in words
    width: Py_ssize_t  # the kind of record
    tables: "TrimTables | None"
    token_blanks: p_uint
    blank_chars: p_uint
    trace: Trace  # or None

    def __init__(self, with_spans: cython.bint, trimming: "TrimTables | None") -> None:
        self.records, self.tables = Buffer(), trimming
        self.width = SPAN_RECORD if with_spans else ID_RECORD
        if with_spans and trimming is not None:
            self.width = TRIMMED_RECORD
            self.token_blanks = cython.cast(p_uint, address_of(trimming["token_blanks"]))
            self.blank_chars = cython.cast(p_uint, address_of(trimming["blank_chars"]))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def has_spans(self) -> cython.bint:
        return self.width != ID_RECORD

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def words(self) -> p_uint:
        return cython.cast(p_uint, self.records.data)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def make_room(self, words: Py_ssize_t) -> cython.int:
        return self.records.reserve(4 * (self.length + words))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def swap_records(self, other: Buffer, length: Py_ssize_t) -> cython.void:
        """Go on in the memory of `other`, which has `length` words, and leave the records so far there."""
        self.records.data, other.data = other.data, self.records.data
        self.records.capacity, other.capacity = other.capacity, self.records.capacity
        self.length = length

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def extend(self, words: p_uint, count: Py_ssize_t) -> cython.int:
        self.make_room(count)
        copy_in_blocks(self.records.data + 4 * self.length, cython.cast(p_uchar, words), 4 * count)
        self.length += count
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def emit_id(self, token: uint) -> cython.int:
        """The same as `emit`, where records are known to be ids alone."""
        self.make_room(1)
        self.words()[self.length] = token
        self.length += 1
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def emit(self, token: uint, spans: p_ulonglong, start: Py_ssize_t, end: Py_ssize_t) -> cython.int:
        """Record `token` for the bytes of a piece from `start` to `end`."""
        self.make_room(TRIMMED_RECORD)
        record: p_uint = self.words() + self.length
        record[0] = token
        if self.has_spans():
            record[1] = spans[start] & LOW_HALF
            record[2] = spans[end - 1] >> 32
        if self.width == TRIMMED_RECORD:
            record[3] = self.token_blanks[2 * token]
            record[4] = self.token_blanks[2 * token + 1]
        self.length += self.width
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def emit_as_text(
        self, token: uint, text: p_uchar, spans: p_ulonglong, start: Py_ssize_t, end: Py_ssize_t
    ) -> cython.int:
        """Record a token that the reference spells as the text that it covers."""
        self.emit(token, spans, start, end)
        if self.width == TRIMMED_RECORD:
            record: p_uint = self.words() + self.length - self.width
            record[3] = count_chars(text + start, skip_forward(self.blank_chars, text, start, end) - start)
            blanks_from: Py_ssize_t = skip_backward(self.blank_chars, text, end, start)
            record[4] = count_chars(text + blanks_from, end - blanks_from)
        if self.trace is not None:
            with cython.gil:
                self.trace.spellings.append((self.length // self.width - 1, text[start:end]))
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def start_word(self) -> cython.int:
        return self.trace.start_word(self.length // self.width) if cython.unlikely(self.trace is not None) else 0
