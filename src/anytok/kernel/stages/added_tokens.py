"""The stage that takes added tokens out of the text."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, p_ulonglong, uint, ulonglong

if not cython.compiled:
    from anytok.kernel.base.memory import address_of
    from anytok.kernel.base.trie import longest_prefix
    from anytok.kernel.base.utf8 import char_at, char_before, look_up, skip_backward, skip_forward
    from anytok.kernel.stages.stage import NO_SPECIALS, Stage
    from anytok.kernel.tables import AddedTokensTables


# A value in the trie is a token's id below these flags.
ADDED_ID_BITS = cython.declare(cython.const[uint], (1 << 24) - 1)
IS_SPECIAL = cython.declare(cython.const[uint], 1 << 24)
SINGLE_WORD = cython.declare(cython.const[uint], 1 << 25)
STRIPS_LEFT = cython.declare(cython.const[uint], 1 << 26)
STRIPS_RIGHT = cython.declare(cython.const[uint], 1 << 27)


@cython.final
@cython.cclass
class AddedTokensStage(Stage):
    trie: p_ulonglong
    word_chars: p_uint
    space_chars: p_uint
    longest: Py_ssize_t

    def prepare(self, tables: "AddedTokensTables") -> None:
        self.trie = cython.cast(p_ulonglong, address_of(tables["trie"]))
        self.word_chars = cython.cast(p_uint, address_of(tables["word_chars"]))
        self.space_chars = cython.cast(p_uint, address_of(tables["space_chars"]))
        self.longest = tables["longest"]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def touches_word(self, text: p_uchar, size: Py_ssize_t, start: Py_ssize_t, end: Py_ssize_t) -> cython.bint:
        return (start > 0 and look_up(self.word_chars, char_at(text, char_before(text, start))) != 0) or (
            end < size and look_up(self.word_chars, char_at(text, end)) != 0
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        if not flags & self.bit:
            return self.next.feed(text, size, spans, flags)
        rest: Py_ssize_t = 0
        spaces_end: Py_ssize_t = 0
        at: Py_ssize_t = 0
        token: uint = 0
        while at < size:
            start: Py_ssize_t = at
            end: Py_ssize_t = at + longest_prefix(self.trie, self.trie[0], text + at, size - at, cython.address(token))
            # A match that is turned down is not searched for shorter ones, and stripped spaces are searched.
            at = max(end, at + 1)
            self.interrupts.tick(self.longest >> 4)
            if (
                end == start
                or (token & IS_SPECIAL and flags & NO_SPECIALS)
                or (token & SINGLE_WORD and self.touches_word(text, size, start, end))
            ):
                continue
            if token & STRIPS_LEFT:
                start = max(rest, skip_backward(self.space_chars, text, start, rest))
            if token & STRIPS_RIGHT:
                end = spaces_end = skip_forward(self.space_chars, text, max(end, spaces_end), size)
            self.pass_slice(text, size, spans, flags, rest, start)
            rest = end
            if start < end:
                self.sink.start_word()
                self.sink.emit_as_text(token & ADDED_ID_BITS, text, spans, start, end)
                self.context.score_sum.restart(0, self.sink.length)
                self.context.uncacheable |= self.context.score_sum.is_kept
        return self.pass_slice(text, size, spans, flags, rest, size)
