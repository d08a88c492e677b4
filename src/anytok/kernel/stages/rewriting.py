"""Stages that rewrite text character by character or at its ends."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, p_ulonglong, uint, ulonglong
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from anytok.kernel.base.hashing import same_bytes
    from anytok.kernel.base.memory import Buffer, address_of, check_unbroken
    from anytok.kernel.base.utf8 import char_width, look_up, read_char, skip_backward, skip_forward, write_char
    from anytok.kernel.stages.sink import LOW_HALF
    from anytok.kernel.stages.stage import CLOSES, OPENS, PIECE_FLAGS, STARTS_TEXT, Stage
    from anytok.kernel.tables import AffixTables, CharMapTables, SpellBytesTables, StripTables


# An edit is a character of the output, in the low bits, and how many characters of the input it consumes, in the
# high half. It takes the span of the first of those, or if there are none that of the last one consumed.
EDIT_CHAR = cython.declare(cython.const[ulonglong], (1 << 21) - 1)
CONSUMES_ONE = cython.declare(cython.const[ulonglong], 0x100000000)
SAME_CHAR = cython.declare(cython.const[uint], 0xFF)  # in a replacement, stands for the character replaced


@cython.cclass
class Rewriter(Stage):
    """A stage that builds a new piece."""

    out: Buffer
    out_spans: Buffer
    edits: Buffer

    def __cinit__(self) -> None:
        self.out, self.out_spans, self.edits = Buffer(), Buffer(), Buffer()

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def make_room(self, size: Py_ssize_t) -> cython.int:
        if cython.unlikely(self.out.size + size > self.out.capacity):
            self.context.growth.check(self.out.size)
            check_unbroken((self.out.size + size) // 4)
            self.out.grow(self.out.size + size)
            self.context.growth.longest_rewrite = max(self.context.growth.longest_rewrite, self.out.capacity)
        return 0

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def advance(self, size: Py_ssize_t, spans: p_ulonglong, source: Py_ssize_t) -> cython.int:
        """Accept `size` bytes just written, all of which stand for the input's byte at `source`."""
        at: Py_ssize_t
        if spans != cython.NULL:
            self.out_spans.reserve(8 * (self.out.size + size))
            span: ulonglong = spans[source] if source >= 0 else (spans[0] & LOW_HALF) * (CONSUMES_ONE + 1)
            for at in range(self.out.size, self.out.size + size):
                cython.cast(p_ulonglong, self.out_spans.data)[at] = span
        self.out.size += size
        return 0

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def insert(self, content: p_uchar, size: Py_ssize_t, spans: p_ulonglong, source: Py_ssize_t) -> cython.int:
        self.make_room(size)
        memcpy(self.out.data + self.out.size, content, size)
        return self.advance(size, spans, source)

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def keep(self, text: p_uchar, spans: p_ulonglong, start: Py_ssize_t, end: Py_ssize_t) -> cython.int:
        self.make_room(end - start)
        memcpy(self.out.data + self.out.size, text + start, end - start)
        if spans != cython.NULL:
            self.out_spans.reserve(8 * (self.out.size + end - start))
            memcpy(self.out_spans.data + 8 * self.out.size, spans + start, 8 * (end - start))
        self.out.size += end - start
        return 0

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def add_edit(self, edit: ulonglong) -> cython.int:
        self.edits.reserve(8 * self.edits.size + 8)
        cython.cast(p_ulonglong, self.edits.data)[self.edits.size] = edit
        self.edits.size += 1
        return self.interrupts.tick_at(self.edits.size)

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def apply_edits(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, at: Py_ssize_t) -> cython.int:
        """Write the edits, which consume the input from `at` on."""
        edits: p_ulonglong = cython.cast(p_ulonglong, self.edits.data)
        index: Py_ssize_t
        self.make_room(4 * self.edits.size)
        for index in range(self.edits.size):
            self.interrupts.tick_at(index)
            consumed: ulonglong = edits[index] >> 32
            width: Py_ssize_t = write_char(self.out.data + self.out.size, edits[index] & EDIT_CHAR)
            self.advance(width, spans, min(at, size - 1) if consumed else at - 1)
            while spans != cython.NULL and consumed and at < size:
                at += char_width(text[at])
                consumed -= 1
        self.edits.size = 0
        return 0

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def pass_on(self, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        """Feed on the new piece, and be ready for another."""
        size: Py_ssize_t = self.out.size
        if size == 0:
            return 0
        self.out.size = 0
        if spans != cython.NULL:
            spans = cython.cast(p_ulonglong, self.out_spans.data)
        self.context.growth.check(size)
        self.context.growth.allowance -= size
        self.interrupts.tick(size)
        return self.next.feed(
            self.out.data, size, spans, flags & PIECE_FLAGS | self.context.stages_for(self.out.data, size)
        )


@cython.final
@cython.cclass
class CharMapStage(Rewriter):
    """Replaces characters one by one. The table gives 0 to keep one, or else where its replacement's length stands."""

    chars: p_uint
    replacements: p_uchar

    def prepare(self, tables: "CharMapTables") -> None:
        self.chars = cython.cast(p_uint, address_of(tables["chars"]))
        self.replacements = cython.cast(p_uchar, address_of(tables["replacements"]))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        if not flags & self.bit:
            return self.next.feed(text, size, spans, flags)
        at: Py_ssize_t = 0
        kept_from: Py_ssize_t = 0
        index: Py_ssize_t
        while at < size:
            self.interrupts.tick_at(at)
            start: Py_ssize_t = at
            char: uint = read_char(text, cython.address(at))
            entry: uint = look_up(self.chars, char)
            if entry:
                if kept_from < start:
                    self.keep(text, spans, kept_from, start)
                kept_from = at
                replacement: p_uchar = self.replacements + entry
                self.make_room(replacement[0] + 4)
                out: p_uchar = self.out.data + self.out.size
                written: Py_ssize_t = 0
                for index in range(1, replacement[0] + 1):
                    out[written] = replacement[index]
                    written += write_char(out + written, char) if replacement[index] == SAME_CHAR else 1
                self.advance(written, spans, start)
        if kept_from == 0:
            return self.next.feed(text, size, spans, flags)
        self.keep(text, spans, kept_from, size)
        return self.pass_on(spans, flags)


@cython.final
@cython.cclass
class SpellBytesStage(Rewriter):
    alphabet: p_uint

    def prepare(self, tables: "SpellBytesTables") -> None:
        self.alphabet = cython.cast(p_uint, address_of(tables["alphabet"]))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        at: Py_ssize_t
        self.make_room(2 * size)
        for at in range(size):
            self.advance(write_char(self.out.data + self.out.size, self.alphabet[text[at]]), spans, at)
        return self.pass_on(spans, flags)


@cython.final
@cython.cclass
class AffixStage(Rewriter):
    """Puts a string before a piece or after it."""

    content: p_uchar
    size: Py_ssize_t
    after: cython.bint
    unless_present: cython.bint
    first_only: cython.bint

    def prepare(self, tables: "AffixTables") -> None:
        self.content = cython.cast(p_uchar, address_of(tables["content"]))
        self.size = tables["size"]
        self.after = tables["after"]
        self.unless_present = tables["unless_present"]
        self.first_only = tables["first_only"]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        if (
            not flags & (CLOSES if self.after else OPENS)
            or (self.unless_present and size >= self.size and same_bytes(text, self.content, self.size))
            or (self.first_only and not (flags & STARTS_TEXT and spans[0] & LOW_HALF == 0))
        ):
            return self.next.feed(text, size, spans, flags)
        if not self.after:
            self.insert(self.content, self.size, spans, 0)
        self.keep(text, spans, 0, size)
        if self.after:
            self.insert(self.content, self.size, spans, size - 1)
        return self.pass_on(spans, flags)


@cython.final
@cython.cclass
class StripStage(Stage):
    chars: p_uint
    edges: ulonglong

    def prepare(self, tables: "StripTables") -> None:
        self.chars = cython.cast(p_uint, address_of(tables["chars"]))
        self.edges = (OPENS if tables["left"] else 0) | (CLOSES if tables["right"] else 0)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        start: Py_ssize_t = skip_forward(self.chars, text, 0, size) if flags & self.edges & OPENS else 0
        end: Py_ssize_t = skip_backward(self.chars, text, size, start) if flags & self.edges & CLOSES else size
        return self.pass_slice(text, size, spans, flags, start, end)
