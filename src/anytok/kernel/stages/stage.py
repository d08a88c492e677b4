"""The general path: a chain of stages, each of which feeds pieces to the next, ending in a model and a sink.

A piece is never empty. Where offsets are wanted it comes with spans, one for each of its bytes: the range of the
chunk's characters that the byte came from, the start in the low half of a word and the end in the high half.
"""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, p_ulonglong, uint, ulonglong
from cython.cimports.cpython.exc import PyErr_CheckSignals

from anytok.errors import TokenizerError, UnsupportedError
from anytok.limits import MAX_TEXT_GROWTH

if not cython.compiled:
    from typing import Any

    from anytok.kernel.base.lexicon import NO_ID
    from anytok.kernel.base.memory import Buffer, address_of, copy_in_blocks
    from anytok.kernel.base.utf8 import count_chars, skip_backward, skip_forward

# A piece's flags. An edge that is neither opening nor closing is a cut: the true piece goes on beyond it.
OPENS = cython.declare(cython.const[ulonglong], 1)
CLOSES = cython.declare(cython.const[ulonglong], 2)
STARTS_TEXT = cython.declare(cython.const[ulonglong], 4)  # its chunk is the first of the whole text
NO_SPECIALS = cython.declare(cython.const[ulonglong], 8)
# The higher bits name the stages that some byte of the piece concerns. The others pass it on unread.
PIECE_FLAGS = cython.declare(cython.const[ulonglong], 15)
LOW_HALF = cython.declare(cython.const[ulonglong], 0xFFFFFFFF)
MOST_GROWTH = cython.declare(Py_ssize_t, MAX_TEXT_GROWTH)
SIGNAL_INTERVAL = cython.declare(cython.const[Py_ssize_t], 1 << 22)


@cython.final
@cython.cclass
class Sink:
    """Collects one record of `width` words for each token.

    A record is the id; with offsets, also the start and end; and where offsets are trimmed, also the number of
    leading and trailing blanks.
    """

    records: Buffer
    length: Py_ssize_t  # in words
    width: Py_ssize_t
    tables: object
    wakes: p_ulonglong
    token_blanks: p_uint
    blank_chars: p_uint
    # The chunk's result depends on more than its own bytes, so it must not be cached.
    uncacheable: cython.bint
    # The reference's offsets slip from here to the end of the piece, so they can't be had chunk by chunk.
    skewed: cython.bint
    # The sum of the scores of the first `summed` words of records, for a model that sums over the whole text.
    sums: cython.bint
    total: cython.float
    summed: Py_ssize_t
    unsettled: cython.bint  # that sum can't be trusted, so the chunks in hand must be computed afresh
    # When set: where each word's tokens start, and the tokens that are spelt as their text and not as their id.
    details: cython.bint
    word_starts: Buffer
    spellings: list[tuple[int, bytes]]
    # The model may put off its work until `finish_drafts`, and write words of its own in place of ids.
    drafting: cython.bint
    allowance: Py_ssize_t  # how many more bytes the stages may write for the chunk in hand
    longest_rewrite: Py_ssize_t  # about the longest piece that a stage has ever written
    work: Py_ssize_t
    cancelled: cython.bint  # set by another thread, to end this one's call

    def __init__(self, tables: "dict[str, Any]") -> None:
        self.records, self.word_starts = Buffer(), Buffer()
        self.tables = tables
        self.wakes = cython.cast(p_ulonglong, address_of(tables["wakes"]))
        self.token_blanks = cython.cast(p_uint, address_of(tables["token_blanks"]))
        self.blank_chars = cython.cast(p_uint, address_of(tables["blank_chars"]))
        self.sums = tables["sums"]
        self.width = 1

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
        self.make_room(5)
        record: p_uint = self.words() + self.length
        record[0] = token
        if self.width > 1:
            record[1] = spans[start] & LOW_HALF
            record[2] = spans[end - 1] >> 32
        if self.width > 3:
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
        if self.width > 3:
            record: p_uint = self.words() + self.length - self.width
            record[3] = count_chars(text + start, skip_forward(self.blank_chars, text, start, end) - start)
            blanks_from: Py_ssize_t = skip_backward(self.blank_chars, text, end, start)
            record[4] = count_chars(text + blanks_from, end - blanks_from)
        if self.details:
            with cython.gil:
                self.spellings.append((self.length // self.width - 1, text[start:end]))
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def start_word(self) -> cython.int:
        if cython.unlikely(self.details):
            self.word_starts.reserve(self.word_starts.size + 4)
            cython.cast(p_uint, self.word_starts.data + self.word_starts.size)[0] = self.length // self.width
            self.word_starts.size += 4
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def restart_sum(self, total: cython.float) -> cython.void:
        self.total = total
        self.summed = self.length

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def woken_by(self, text: p_uchar, size: Py_ssize_t) -> ulonglong:
        woken: ulonglong = 0
        at: Py_ssize_t
        for at in range(size):
            woken |= self.wakes[text[at]]
        return woken

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def check_allowance(self, size: Py_ssize_t) -> cython.int:
        """Steps that each lengthen the text would together do so exponentially."""
        if cython.unlikely(size > self.allowance):
            with cython.gil:
                raise UnsupportedError(
                    f"the tokenizer's steps write more than {MAX_TEXT_GROWTH} times the text that they are given; "
                    "shorten their replacements"
                )
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def tick(self, work: Py_ssize_t) -> cython.int:
        """Count work done, and now and then let Ctrl-C through."""
        self.work += work
        return self.check_signals() if cython.unlikely(self.work > SIGNAL_INTERVAL) else 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def tick_at(self, index: Py_ssize_t) -> cython.int:
        """The same at less cost, for one pass over a piece whose `index` moves by at most eight at a time."""
        return self.check_signals() if cython.unlikely((index + 8) & (SIGNAL_INTERVAL - 8) == 0) else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def check_signals(self) -> cython.int:
        self.work = 0
        with cython.gil:
            if self.cancelled:
                raise InterruptedError
            return PyErr_CheckSignals()


@cython.cclass
class Consumer:
    """Takes pieces. It holds the scratch space of one worker, and points into tables that all workers share."""

    tables: object
    sink: Sink

    def __init__(self, tables: "dict[str, Any]", sink: Sink) -> None:
        self.tables = tables
        self.sink = sink
        self.prepare(tables)

    def prepare(self, tables: "dict[str, Any]") -> None:
        raise NotImplementedError

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        with cython.gil:
            raise NotImplementedError


@cython.cclass
class Stage(Consumer):
    """One step of the pipeline."""

    next: Consumer
    bit: ulonglong

    def __init__(self, tables: "dict[str, Any]", following: Consumer, sink: Sink) -> None:
        self.next = following
        self.bit = tables["bit"]
        Consumer.__init__(self, tables, sink)

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def pass_slice(
        self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong, start: Py_ssize_t, end: Py_ssize_t
    ) -> cython.int:
        """Feed on the part of a piece from `start` to `end`, as a piece of its own."""
        if start >= end:
            return 0
        flags |= (start > 0) * OPENS | (end < size) * CLOSES
        return self.next.feed(text + start, end - start, spans + start if spans != cython.NULL else spans, flags)


@cython.cclass
class ModelStage(Consumer):
    """The last stage, which turns a piece into tokens."""

    unk_id: uint

    def __init__(self, tables: "dict[str, Any]", sink: Sink) -> None:
        self.unk_id = NO_ID if tables["unk_id"] is None else tables["unk_id"]
        Consumer.__init__(self, tables, sink)

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def require_unk(self, text: p_uchar, size: Py_ssize_t) -> cython.int:
        if self.unk_id == NO_ID:
            with cython.gil:
                sample = text[: min(size, 40)].decode(errors="ignore")
                raise TokenizerError(
                    f"cannot encode {sample!r}: the vocabulary lacks it and has no unknown token; add one to the model"
                )
        return 0

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def emit_fused_unk(
        self, first_record: Py_ssize_t, spans: p_ulonglong, start: Py_ssize_t, end: Py_ssize_t
    ) -> cython.int:
        """Record the unknown token, or lengthen it if the piece's records, from `first_record` on, end with one."""
        last: Py_ssize_t = self.sink.length - self.sink.width
        if last < first_record or self.sink.words()[last] != self.unk_id:
            return self.sink.emit(self.unk_id, spans, start, end)
        if self.sink.width > 1:
            self.sink.words()[last + 2] = spans[end - 1] >> 32
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def settle(self) -> cython.void:
        """Bring the sink's sum up to date with the tokens that were recalled from the cache."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def finish_drafts(self) -> cython.int:
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def accept(self, draft: p_uint, count: Py_ssize_t) -> cython.int:
        """Give the sink the ids of one of the drafts that were last finished."""
        return self.sink.extend(draft, count)
