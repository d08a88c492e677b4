"""Stages that act on a pattern's matches: splitting and replacing."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, p_ulonglong, uint, ulonglong
from cython.cimports.libc.string import memset

from anytok.support.imports import importing

if not cython.compiled:
    from anytok.kernel.base.interrupts import Interrupts
    from anytok.kernel.base.memory import Buffer, address_of
    from anytok.kernel.base.utf8 import FIRST_BLOCK, char_width, look_up, read_char
    from anytok.kernel.stages.rewriting import Rewriter
    from anytok.kernel.stages.stage import Stage
    from anytok.kernel.tables import PatternTables, ReplaceTables, SplitTables


# Scans that run this far are remembered, which keeps a search linear when scans look far past their match.
CHECKPOINT_BYTES = cython.declare(cython.const[Py_ssize_t], 512)


@cython.final
@cython.cclass
class Matcher:
    """Finds the successive matches of one pattern in a piece, by an automaton or else by the `regex` package.

    A move is twice the next state's row, plus 1 if a match ends before the character. Row 0 is the dead state.
    """

    classes: p_uint
    moves: p_uint
    row_length: uint  # the classes, and last the end of the piece
    state_count: Py_ssize_t
    interrupts: Interrupts
    source: object
    has_automaton: cython.bint
    # With an automaton, the states seen at each checkpoint; without, the bounds of all the matches.
    memory: Buffer
    taken: Py_ssize_t
    start: Py_ssize_t
    end: Py_ssize_t

    def __init__(self, tables: "PatternTables", interrupts: Interrupts) -> None:
        self.memory, self.interrupts = Buffer(), interrupts
        self.source = tables["source"]
        self.has_automaton = self.source is None
        if self.has_automaton:
            self.classes = cython.cast(p_uint, address_of(tables["classes"]))
            self.moves = cython.cast(p_uint, address_of(tables["moves"]))
            self.row_length = tables["row_length"]
            self.state_count = len(tables["moves"]) // (4 * self.row_length)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def begin(self, text: p_uchar, size: Py_ssize_t) -> cython.int:
        self.end = self.memory.size = 0
        if not self.has_automaton:
            with cython.gil:
                self.list_matches(text, size)
        return 0

    @cython.cfunc
    def list_matches(self, text: p_uchar, size: Py_ssize_t) -> cython.int:
        with importing:
            from anytok.patterns.fallback import find_spans

        spans = find_spans(cython.cast(str, self.source), text[:size].decode())
        self.memory.reserve(8 * len(spans))
        self.taken = 0
        at: Py_ssize_t = 0
        chars: Py_ssize_t = 0
        bound: Py_ssize_t
        for span in spans:
            for bound in span:
                while chars < bound:
                    at += char_width(text[at])
                    chars += 1
                cython.cast(p_uint, self.memory.data)[self.memory.size] = at
                self.memory.size += 1
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def advance(self, text: p_uchar, size: Py_ssize_t) -> cython.int:
        """Set `start` and `end` to the next match, and say whether there is one."""
        if cython.unlikely(not self.has_automaton):
            if self.taken == self.memory.size:
                return False
            self.start = cython.cast(p_uint, self.memory.data)[self.taken]
            self.end = cython.cast(p_uint, self.memory.data)[self.taken + 1]
            self.taken += 2
            return True
        start: Py_ssize_t = self.end
        while start < size:
            end: Py_ssize_t = self.match_end(text, start, size)
            if end > start:
                self.start, self.end = start, end
                return True
            start += char_width(text[start])
            self.interrupts.tick_at(start)
        return False

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def match_end(self, text: p_uchar, at: Py_ssize_t, size: Py_ssize_t) -> Py_ssize_t:
        """The end of the match that starts at `at`, or 0."""
        row: uint = self.row_length
        end: Py_ssize_t = 0
        while True:
            checkpoint: Py_ssize_t = (at | (CHECKPOINT_BYTES - 1)) + 1
            stop: Py_ssize_t = min(size, checkpoint)
            while at < stop:
                here: Py_ssize_t = at
                kind: uint = self.classes[FIRST_BLOCK + text[at]]
                if text[at] < 0x80:
                    at += 1
                else:
                    kind = look_up(self.classes, read_char(text, cython.address(at)))
                move: uint = self.moves[row + kind]
                end = here if move & 1 else end
                row = move >> 1
                if row == 0:
                    return end
            if at >= size:
                return size if self.moves[row + self.row_length - 1] & 1 else end
            if self.was_here(checkpoint // CHECKPOINT_BYTES, row // self.row_length):
                return end

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def was_here(self, checkpoint: Py_ssize_t, state: Py_ssize_t) -> cython.int:
        """Whether an earlier scan passed this way. Its match ended before this scan began, so nothing lies ahead."""
        self.interrupts.tick(CHECKPOINT_BYTES)
        bit: Py_ssize_t = checkpoint * self.state_count + state
        needed: Py_ssize_t = bit // 8 + 1
        if needed > self.memory.size:
            self.memory.reserve(needed)
            memset(self.memory.data + self.memory.size, 0, needed - self.memory.size)
            self.memory.size = needed
        marks: p_uchar = self.memory.data + bit // 8
        seen: cython.int = marks[0] >> bit % 8 & 1
        marks[0] |= 1 << bit % 8
        return seen


@cython.final
@cython.cclass
class SplitStage(Stage):
    """Divides a piece into matches and the gaps between them, then joins or drops some of those stretches."""

    matcher: Matcher
    # Bit (2 * a + b) of `joins`, and bit a of `drops`, where a and b are 1 for a match and 0 for a gap.
    joins: uint
    drops: uint

    def prepare(self, tables: "SplitTables") -> None:
        self.matcher = Matcher(tables["pattern"], self.interrupts)
        self.joins = tables["joins"]
        self.drops = tables["drops"]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        if not flags & self.bit:
            return 0 if self.drops & 1 else self.next.feed(text, size, spans, flags)
        self.matcher.begin(text, size)
        start: Py_ssize_t = 0  # the piece in hand runs from here to `end`, and ends in a stretch of kind `last`
        end: Py_ssize_t = 0
        last: uint = 0
        found: cython.int = self.matcher.advance(text, size)
        while found or end < size:
            kind: uint = found and self.matcher.start == end
            if not self.joins >> (2 * last + kind) & 1:
                if not self.drops >> last & 1:
                    self.pass_slice(text, size, spans, flags, start, end)
                start = end
            last = kind
            self.interrupts.tick(1)
            if kind:
                end = self.matcher.end
                found = self.matcher.advance(text, size)
            else:
                end = self.matcher.start if found else size
        return 0 if self.drops >> last & 1 else self.pass_slice(text, size, spans, flags, start, end)


@cython.final
@cython.cclass
class ReplaceStage(Rewriter):
    matcher: Matcher
    content: p_uchar
    size: Py_ssize_t

    def prepare(self, tables: "ReplaceTables") -> None:
        self.matcher = Matcher(tables["pattern"], self.interrupts)
        self.content = cython.cast(p_uchar, address_of(tables["content"]))
        self.size = len(tables["content"])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        kept_from: Py_ssize_t = 0
        if flags & self.bit:
            self.matcher.begin(text, size)
            while self.matcher.advance(text, size):
                self.keep(text, spans, kept_from, self.matcher.start)
                kept_from = self.matcher.end
                self.insert(self.content, self.size, spans, kept_from - 1)
        if kept_from == 0 and self.out.size == 0:
            return self.next.feed(text, size, spans, flags)
        self.keep(text, spans, kept_from, size)
        return self.pass_on(spans, flags)
