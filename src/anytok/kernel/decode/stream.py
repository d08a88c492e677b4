"""Decode one id at a time."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, uchar
from cython.cimports.libc.string import memset

from anytok.errors import TokenizerError

if not cython.compiled:
    from typing import Any

    from anytok.kernel.base.memory import Buffer
    from anytok.kernel.decode.decoder import (
        DECODE_UNKNOWN,
        DecodeCursor,
        Decoder,
        decode_append,
        decode_slot_data,
        decode_slot_size,
    )
    from anytok.kernel.decode.ids import decode_as_sequence, decode_read_id, decode_whole_number


DECODE_RECENT = cython.declare(cython.const[Py_ssize_t], 1 << 15)


@cython.final
@cython.cclass
class DecodeRecent:
    """The text of recently streamed tokens, by the low bits of their ids. A decoder's streams share it."""

    ids: Buffer
    texts: list[str]

    def __cinit__(self) -> None:
        self.ids = Buffer()
        self.ids.reserve(4 * DECODE_RECENT)
        memset(self.ids.data, 0xFF, 4 * DECODE_RECENT)
        self.texts = [""] * DECODE_RECENT

    @cython.cfunc
    @cython.inline
    def get(self, id: Py_ssize_t) -> str | None:
        place: Py_ssize_t = id & (DECODE_RECENT - 1)
        with cython.critical_section(self):
            return self.texts[place] if cython.cast(p_uint, self.ids.data)[place] == id else None

    @cython.cfunc
    @cython.inline
    def put(self, id: Py_ssize_t, text: str) -> cython.void:
        place: Py_ssize_t = id & (DECODE_RECENT - 1)
        with cython.critical_section(self):
            cython.cast(p_uint, self.ids.data)[place] = id
            self.texts[place] = text


@cython.final
@cython.cclass
class DecodeStops:
    """Lets text through until a stop string, holding back what may be the start of one."""

    strings: tuple[str, ...]
    initials: frozenset[str]
    longest: Py_ssize_t
    held: str
    found: "str | None"

    def __init__(self, strings: "tuple[str, ...]") -> None:
        if not all([isinstance(string, str) and string for string in strings]):  # noqa: C419
            raise TokenizerError("each stop string must be a str that is not empty; pass ids as stop_ids")
        self.strings = tuple(map(str, strings))
        self.initials = frozenset([string[0] for string in strings])
        self.longest = max(map(len, strings)) if strings else 0
        self.held = ""

    @cython.cfunc
    def feed(self, text: str, final: cython.bint) -> str:
        if not self.held and self.initials.isdisjoint(text):
            return text
        text = self.held + text
        end: Py_ssize_t = len(text)
        for string in self.strings:
            start: Py_ssize_t = text.find(string)
            if 0 <= start < end:
                end, self.found = start, string
        if self.found is not None or final:
            self.held = ""
            return text[:end]
        for start in range(max(end - self.longest + 1, 0), len(text)):
            if text[start] in self.initials and self.may_become_one(text[start:]):
                end = start
                break
        self.held = text[end:]
        return text[:end]

    @cython.cfunc
    def may_become_one(self, text: str) -> cython.bint:
        string: str
        for string in self.strings:  # noqa: SIM110
            if string.startswith(text):
                return True
        return False


@cython.final
@cython.cclass
class DecodeStream:
    """Turns ids into text as they come. What `next` and `flush` return, joined, is what `decode` gives."""

    stopped = cython.declare(cython.bint, visibility="readonly")
    decoder: Decoder
    cursor: DecodeCursor
    recent: DecodeRecent
    prompt_ids: "Any"
    stops: DecodeStops
    stop_ids: "Any"
    tail: "Any"
    # Whether a token's text goes straight out, with no stop string, tail or last form to consider.
    direct: cython.bint
    # The latest token, while its text depends on whether it is the last, and how much of that text has been taken.
    open_id: Py_ssize_t
    open_first: cython.bint
    open_taken: Py_ssize_t
    # The end of the prompt's text, where it was held back: it is not new when it comes out.
    owed: str
    count: Py_ssize_t
    keep_history: cython.bint
    kept_ids: list[object]
    kept_parts: list[str]

    def __init__(
        self,
        decoder: Decoder,
        prompt_ids: "Any",
        stop: "Any",
        stop_ids: "Any",
        skipped: uchar,
        keep_history: cython.bint,
    ) -> None:
        self.decoder = decoder
        with cython.critical_section(decoder):
            if decoder.recent is None:
                decoder.recent = DecodeRecent()
            self.recent = decoder.recent
        self.cursor = DecodeCursor()
        self.cursor.skipped = skipped
        strings = (stop,) if isinstance(stop, str) else tuple(stop or ())
        self.stops = DecodeStops(strings)
        self.stop_ids = frozenset(decode_id_tuple(stop_ids)) or None
        self.keep_history = keep_history
        self.direct = not strings and decoder.start_tail is None and not decoder.has_last_forms
        self.prompt_ids = ()
        self.reset(prompt_ids)

    @property
    def text(self) -> str:
        """All that `next` and `flush` have returned."""
        self.kept_parts = ["".join(self.kept_parts)]
        return self.kept_parts[0]

    @property
    def ids(self) -> "list[Any]":
        """The ids given to `next`, up to the one that stopped the stream."""
        return list(self.kept_ids)

    @property
    def stop_string(self) -> "str | None":
        """The stop string that ended the text, if one did."""
        return self.stops.found

    @cython.critical_section
    def reset(self, prompt_ids: "Any" = None) -> None:
        """Start again, after the same prompt or a new one."""
        self.restart(prompt_ids)

    @cython.binding(False)
    @cython.critical_section
    def next(self, id: "Any", /) -> str:
        """The text that `id` settles, which may be none."""
        return self.step(id)

    @cython.critical_section
    def flush(self) -> str:
        """End the text, and return what was held back."""
        return self.finish()

    @cython.cfunc
    def restart(self, prompt_ids: "Any") -> cython.void:
        decoder: Decoder = self.decoder
        if prompt_ids is not None:
            prompt_ids = decode_id_tuple(prompt_ids)
            # An unknown id raises here, before anything has changed.
            if prompt_ids:
                decoder.to_text(prompt_ids, self.cursor.skipped, decoder.errors)
            self.prompt_ids = prompt_ids
        decoder.start(self.cursor, self.cursor.skipped, decoder.errors)
        self.tail = None if decoder.start_tail is None else decoder.start_tail()
        self.stops.held, self.stops.found = "", None
        self.stopped = False
        self.open_id = -1
        self.count = 0
        self.kept_ids, self.kept_parts = [], []
        self.owed = ""
        for id in self.prompt_ids:
            self.advance(decode_read_id(id, decoder.size))
        settled: str = self.collect(False) if self.prompt_ids else ""
        if self.prompt_ids and not self.direct:
            whole: str = decoder.to_text(self.prompt_ids, self.cursor.skipped, decoder.errors)
            self.owed = whole[len(settled) :].rstrip("\ufffd")

    @cython.cfunc
    @cython.inline
    def step(self, id: "Any") -> str:
        if self.stopped:
            return ""
        cursor: DecodeCursor = self.cursor
        number: Py_ssize_t = decode_read_id(id, self.decoder.size)
        if type(id) is not int:
            id = decode_whole_number(id)
        if self.stop_ids is not None and id in self.stop_ids:
            self.record(id)
            rest: str = self.finish()
            self.stopped = True
            return rest
        if self.direct and not cursor.first:
            text = None if cursor.pending.size else self.recent.get(number)
            if text is None and not cursor.flags(number):
                text = self.next_plain(number)
            if text is not None:
                self.record(id)
                return self.keep(text)
        if cursor.flags(number) & DECODE_UNKNOWN & ~cursor.skipped:
            raise self.decoder.unknown_id(id, self.count)
        self.record(id)
        self.advance(number)
        return self.emit(self.collect(False), False)

    @cython.cfunc
    def finish(self) -> str:
        if self.stopped:
            return ""
        self.close_token(True)
        return self.emit(self.collect(True), True)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1, check=False)
    def record(self, id: "Any") -> cython.int:
        self.count += 1
        if self.keep_history:
            self.kept_ids.append(id)
        return 0

    @cython.cfunc
    @cython.inline
    def next_plain(self, id: Py_ssize_t) -> str:
        pending: Buffer = self.cursor.pending
        alone: cython.bint = not pending.size
        slot: p_uchar = self.cursor.tables[0] + 16 * id
        decode_append(pending, slot + 1, slot[0])
        text: str = self.cursor.drain(False)
        if alone and not pending.size:
            self.recent.put(id, text)
        return text

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def advance(self, id: Py_ssize_t) -> cython.int:
        """Decode `id`, but of a token that has a last form only as much as both forms share."""
        cursor: DecodeCursor = self.cursor
        if not self.decoder.has_last_forms or cursor.flags(id) & cursor.skipped:
            return cursor.take(id, False)
        self.close_token(False)
        self.open_id, self.open_first = id, cursor.first
        cursor.take(id, False)
        inner: p_uchar = cursor.tables[self.open_first]
        outer: p_uchar = cursor.tables[self.open_first + 2]
        inner_data: p_uchar = decode_slot_data(inner, inner + 16 * id)
        outer_data: p_uchar = decode_slot_data(outer, outer + 16 * id)
        limit: Py_ssize_t = min(decode_slot_size(inner + 16 * id), decode_slot_size(outer + 16 * id))
        shared: Py_ssize_t = 0
        while shared < limit and inner_data[shared] == outer_data[shared]:
            shared += 1
        self.open_taken = shared
        cursor.pending.size -= decode_slot_size(inner + 16 * id) - shared
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def close_token(self, last: cython.bint) -> cython.int:
        if self.open_id < 0:
            return 0
        table: p_uchar = self.cursor.tables[self.open_first + 2 * last]
        slot: p_uchar = table + 16 * self.open_id
        self.open_id = -1
        rest: p_uchar = decode_slot_data(table, slot) + self.open_taken
        return decode_append(self.cursor.pending, rest, decode_slot_size(slot) - self.open_taken)

    @cython.cfunc
    def collect(self, final: cython.bint) -> str:
        """The text that the ids so far have settled."""
        cursor: DecodeCursor = self.cursor
        text: str = cursor.drain(final)
        if not cursor.closed and self.tail is None:
            return text
        parts = cursor.closed if cursor.by_token else [*cursor.closed, text]
        cursor.closed = []
        return "".join(parts) if self.tail is None else self.tail.feed(parts, final)

    @cython.cfunc
    def emit(self, text: str, final: cython.bint) -> str:
        if self.owed and text:
            shared: Py_ssize_t = 0
            while shared < min(len(text), len(self.owed)) and text[shared] == self.owed[shared]:
                shared += 1
            text = text[shared:]
            self.owed = "" if text else self.owed[shared:]
        if self.stops.longest:
            text = self.stops.feed(text, final)
            self.stopped = self.stops.found is not None
        return self.keep(text)

    @cython.cfunc
    @cython.inline
    def keep(self, text: str) -> str:
        if self.keep_history:
            self.kept_parts.append(text)
        return text


@cython.cfunc
def decode_id_tuple(ids: "Any") -> "tuple[Any, ...]":
    if ids is None:
        return ()
    return tuple(map(decode_whole_number, decode_as_sequence(ids)))
