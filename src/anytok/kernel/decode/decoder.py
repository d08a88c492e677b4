"""Ids to text, through the tables of compiler/decoding.py.

A table has a slot of 16 bytes for each id, and one more that stands for every id beyond. A plain slot is a length
below 16, then the bytes, then zeros. Any other is a byte of flags, the uint32 length at 4, and at 8 the uint64 offset
of the bytes in the table. There is a table for each position: in the middle, first, last, and both.
"""

import cython
from cython import Py_ssize_t, p_char, p_uchar, p_uint, uchar, uint, ulonglong
from cython.cimports.anytok.kernel.base.python_api import decode_any_utf8
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.libc.string import memcpy, memmove, memset

from anytok.errors import TokenizerError

if not cython.compiled:
    from typing import Any

    from anytok.kernel.base.memory import Buffer, address_of
    from anytok.kernel.base.utf8 import char_at, continues_char
    from anytok.kernel.decode.ids import decode_read_id, decode_read_ids
    from anytok.kernel.decode.stream import DecodeStream
    from anytok.kernel.decode.text import DECODE_EACH_BYTE, decode_utf8
    from anytok.kernel.tables import DecodingTables


DECODE_FLAGGED = cython.declare(cython.const[uchar], 128)
DECODE_UNKNOWN = cython.declare(cython.const[uchar], 1)
DECODE_SPECIAL = cython.declare(cython.const[uchar], 2)
# The next token is in the same position as this one.
DECODE_STAYS = cython.declare(cython.const[uchar], 4)
# The next token is first, even if this one is skipped.
DECODE_RESTARTS = cython.declare(cython.const[uchar], 8)
# No character spans this token, even if it is skipped.
DECODE_SPLITS = cython.declare(cython.const[uchar], 16)
# No character spans this token, unless it is skipped.
DECODE_ENDS_RUN = cython.declare(cython.const[uchar], 32)

DECODE_RUN = cython.declare(cython.const[Py_ssize_t], 4096)
DECODE_KEPT_SCRATCH = cython.declare(cython.const[Py_ssize_t], 1 << 21)


def decode_pack(forms: list[bytes], flags: dict[int, int]) -> bytes:
    """The table of each id's bytes and flags. `flags` also has those of the slot for all ids beyond."""
    table: Buffer = Buffer()
    table.size = 16 * (len(forms) + 1)
    table.reserve(table.size)
    memset(table.data, 0, table.size)
    index: Py_ssize_t
    for index, flag in flags.items():
        if not 0 <= index <= len(forms):
            raise TokenizerError(f"the decoder names the id {index}, which is not in the vocabulary")
        table.data[16 * index] = DECODE_FLAGGED | flag
    for index in range(len(forms) + 1):
        form: bytes = forms[index] if index < len(forms) else b""
        size: uint = len(form)
        slot: p_uchar = table.data + 16 * index
        if size < 16 and not slot[0]:
            slot[0] = size
            memcpy(slot + 1, cython.cast(p_uchar, form), size)
        else:
            offset: ulonglong = table.size
            slot[0] |= DECODE_FLAGGED
            memcpy(slot + 4, cython.address(size), 4)
            memcpy(slot + 8, cython.address(offset), 8)
            decode_append(table, cython.cast(p_uchar, form), size)
    return table.data[: table.size]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def decode_slot_size(slot: p_uchar) -> Py_ssize_t:
    if slot[0] < DECODE_FLAGGED:
        return slot[0]
    size: uint = 0
    memcpy(cython.address(size), slot + 4, 4)
    return size


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def decode_slot_data(table: p_uchar, slot: p_uchar) -> p_uchar:
    if slot[0] < DECODE_FLAGGED:
        return slot + 1
    offset: ulonglong = 0
    memcpy(cython.address(offset), slot + 8, 8)
    return table + offset


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def decode_slot_flags(slot: p_uchar) -> uchar:
    return slot[0] if slot[0] >= DECODE_FLAGGED else 0


@cython.cfunc
@cython.inline
@cython.exceptval(-1, check=False)
def decode_append(buffer: Buffer, data: p_uchar, size: Py_ssize_t) -> cython.int:
    buffer.reserve(buffer.size + size)
    memcpy(buffer.data + buffer.size, data, size)
    buffer.size += size
    return 0


@cython.final
@cython.cclass
class DecodeCursor:
    """One decoding under way: where it stands, and the bytes that are not yet text."""

    tables = cython.declare("unsigned char *[4]")
    errors: bytes
    skipped: uchar
    first: cython.bint
    pending: Buffer
    # Text that a split has closed, or with `by_token` the text of each token. It comes before `pending`.
    closed: list[str]
    by_token: cython.bint

    def __cinit__(self) -> None:
        self.pending = Buffer()
        self.closed = []

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def flags(self, id: Py_ssize_t) -> uchar:
        return decode_slot_flags(self.tables[0] + 16 * id)

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def take(self, id: Py_ssize_t, last: cython.bint) -> cython.int:
        """Decode one id of any kind, but for an unknown one that is not to be skipped."""
        table: p_uchar = self.tables[self.first + 2 * last]
        slot: p_uchar = table + 16 * id
        flags: uchar = decode_slot_flags(slot)
        shown: cython.bint = not flags & self.skipped
        if self.pending.size and (flags & DECODE_SPLITS or (shown and flags & DECODE_ENDS_RUN)):
            self.closed.append(self.drain(True))
        if shown:
            decode_append(self.pending, decode_slot_data(table, slot), decode_slot_size(slot))
            if self.by_token:
                self.closed.append(self.drain(True))
            if not flags & DECODE_STAYS:
                self.first = False
        if flags & DECODE_RESTARTS:
            self.first = True
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def take_plain(self, ids: p_uint, count: Py_ssize_t) -> Py_ssize_t:
        """Decode ids in the middle of the text while their slots are plain. Returns how many were."""
        self.pending.reserve(self.pending.size + 15 * count)
        table: p_uchar = self.tables[0]
        out: p_uchar = self.pending.data + self.pending.size
        i: Py_ssize_t = 0
        while i < count:
            slot: p_uchar = table + 16 * cython.cast(Py_ssize_t, ids[i])
            size: uchar = slot[0]
            if cython.unlikely(size >= DECODE_FLAGGED):
                break
            memcpy(out, slot + 1, 8)
            memcpy(out + 7, slot + 8, 8)
            out += size
            i += 1
        self.pending.size = out - self.pending.data
        return i

    @cython.cfunc
    def drain(self, final: cython.bint) -> str:
        """Take the text of the pending bytes. An unfinished character stays, unless `final`."""
        size: Py_ssize_t = self.pending.size
        data: p_uchar = self.pending.data
        # Byte-level vocabularies cut many CJK characters up. After these leads, any two trailing bytes are valid.
        if 0 < size <= 3 and 0xE1 <= data[0] <= 0xEC and continues_char(data[1]) | (size < 2):
            if size < 3 and not final:
                return ""
            if size == 3 and continues_char(data[2]):
                self.pending.size = 0
                return chr(char_at(data, 0))
        used: Py_ssize_t = size
        text: str = decode_any_utf8(
            cython.cast(p_char, data), size, self.errors, cython.NULL if final else cython.address(used)
        )
        # An error handler may have let another thread move the buffer.
        memmove(self.pending.data, self.pending.data + used, size - used)
        self.pending.size = size - used
        return text


@cython.final
@cython.cclass
class DecodeScratch:
    """What one call of `decode` works in."""

    cursor: DecodeCursor
    ids: Buffer

    def __cinit__(self) -> None:
        self.cursor = DecodeCursor()
        self.ids = Buffer()


@cython.final
@cython.cclass
class Decoder:
    """Turns ids into text. Threads may share it."""

    source: "DecodingTables"
    size: Py_ssize_t
    middle: p_uchar
    tables = cython.declare("unsigned char *[4]")
    has_last_forms: cython.bint
    by_token: cython.bint
    starts_first: cython.bint
    errors: bytes
    # Starts the steps that tables can't hold, or is None if there are none.
    start_tail: "Any"
    # A call takes this for itself and puts it back, so that calls which overlap each have their own.
    spare: DecodeScratch
    has_spare: cython.bint
    # The cache of decode_stream.py, made by the first stream.
    recent: "Any"

    def __init__(self, tables: "DecodingTables", start_tail: "Any") -> None:
        self.source = tables
        self.size = tables["size"]
        middle, (first, last, only) = tables["middle_forms"], tables["edge_forms"]
        self.middle = cython.cast(p_uchar, address_of(middle))
        self.has_last_forms = last is not None
        self.by_token = tables["pieces"] is not None
        middle = tables["pieces"] or middle
        for position, table in enumerate((middle, first or middle, last or middle, only or last or first or middle)):
            self.tables[position] = cython.cast(p_uchar, address_of(table))
        self.starts_first = tables["starts_first"]
        self.errors = DECODE_EACH_BYTE if tables["replace_each_byte"] else b"replace"
        self.start_tail = start_tail

    def decode(self, ids: "Any", skip_special_tokens: cython.bint = False, skip_unknown: cython.bint = False) -> str:
        return self.to_text(ids, decode_skipped(skip_special_tokens, skip_unknown), self.errors)

    def decode_bytes(
        self, ids: "Any", skip_special_tokens: cython.bint = False, skip_unknown: cython.bint = False
    ) -> bytes:
        text = self.to_text(ids, decode_skipped(skip_special_tokens, skip_unknown), b"surrogateescape")
        return text.encode("utf-8", "surrogateescape")

    def decode_batch(
        self, rows: "Any", skip_special_tokens: cython.bint = False, skip_unknown: cython.bint = False
    ) -> "list[str]":
        skipped: uchar = decode_skipped(skip_special_tokens, skip_unknown)
        texts: list[str] = []
        for ids in rows:
            try:
                texts.append(self.to_text(ids, skipped, self.errors))
            except TokenizerError as error:
                raise TokenizerError(f"row {len(texts)}: {error}") from None
            PyErr_CheckSignals()
        return texts

    def token_bytes(self, id: "Any") -> bytes:
        slot: p_uchar = self.middle + 16 * decode_read_id(id, self.size)
        if decode_slot_flags(slot) & DECODE_UNKNOWN:
            raise TokenizerError(f"id {id} is not in the vocabulary, {self.describe_range(id)}")
        return decode_slot_data(self.middle, slot)[: decode_slot_size(slot)]

    def stream(
        self,
        prompt_ids: "Any" = (),
        stop: "Any" = (),
        stop_ids: "Any" = (),
        skip_special_tokens: cython.bint = False,
        skip_unknown: cython.bint = False,
        keep_history: cython.bint = True,
    ) -> DecodeStream:
        skipped: uchar = decode_skipped(skip_special_tokens, skip_unknown)
        return DecodeStream(self, prompt_ids, stop, stop_ids, skipped, keep_history)

    def describe_range(self, id: "Any") -> str:
        return "which leaves it unused" if 0 <= id < self.size else f"whose ids run from 0 to {self.size - 1}"

    def unknown_id(self, id: "Any", position: Py_ssize_t) -> TokenizerError:
        return TokenizerError(
            f"id {id} at position {position} is not in the vocabulary, {self.describe_range(id)}; "
            "check that it came from this tokenizer, or skip unknown ids with skip_unknown"
        )

    @cython.cfunc
    def start(self, cursor: DecodeCursor, skipped: uchar, errors: bytes) -> cython.void:
        memcpy(cursor.tables, self.tables, cython.sizeof(self.tables))
        cursor.errors = errors
        cursor.skipped = skipped
        cursor.first = self.starts_first
        cursor.by_token = self.by_token
        cursor.pending.size = 0
        if cursor.closed:
            cursor.closed = []

    @cython.cfunc
    def to_text(self, ids: "Any", skipped: uchar, errors: bytes) -> str:
        with cython.critical_section(self):
            scratch: DecodeScratch = self.spare if self.has_spare else DecodeScratch()
            self.has_spare = False
        cursor: DecodeCursor = scratch.cursor
        self.start(cursor, skipped, errors)
        ids = decode_read_ids(ids, self.size, scratch.ids)
        position: Py_ssize_t = self.walk(cursor, cython.cast(p_uint, scratch.ids.data), scratch.ids.size)
        if position < scratch.ids.size:
            raise self.unknown_id(ids[position], position)
        text: str = decode_utf8(cursor.pending, errors, scratch.ids)
        if cursor.closed or self.start_tail is not None:
            parts = cursor.closed if self.by_token else [*cursor.closed, text]
            cursor.closed = []
            text = "".join(parts) if self.start_tail is None else self.start_tail().feed(parts, True)
        if cursor.pending.capacity + scratch.ids.capacity < DECODE_KEPT_SCRATCH:
            with cython.critical_section(self):
                self.spare, self.has_spare = scratch, True
        return text

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def walk(self, cursor: DecodeCursor, ids: p_uint, count: Py_ssize_t) -> Py_ssize_t:
        """Decode `ids`, and return their count or the position of the first unknown one."""
        last: Py_ssize_t = count
        if self.has_last_forms:
            last = max(count - 1, 0)
            while last and cursor.flags(ids[last]) & cursor.skipped:
                last -= 1
        i: Py_ssize_t = 0
        unchecked: Py_ssize_t = 0
        while i < count:
            if i - unchecked >= DECODE_RUN:
                PyErr_CheckSignals()
                unchecked = i
            if not cursor.first and not self.by_token and i < last:
                i += cursor.take_plain(ids + i, min(last - i, DECODE_RUN))
                if i == count:
                    break
            if cursor.flags(ids[i]) & DECODE_UNKNOWN & ~cursor.skipped:
                break
            cursor.take(ids[i], i == last)
            i += 1
        return i


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def decode_skipped(special: cython.bint, unknown: cython.bint) -> uchar:
    """The flags of the ids to leave out."""
    return (DECODE_SPECIAL if special else 0) | (DECODE_UNKNOWN if unknown else 0)
