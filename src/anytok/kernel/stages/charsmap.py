"""SentencePiece's character map, applied as SentencePiece does or as tokenizers does.

The map is a trie of 32-bit units in the layout of darts-clone, and a run of NUL-terminated replacements.
"""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, p_ulonglong, uint, ulonglong

if not cython.compiled:
    from anytok.kernel.base.memory import address_of
    from anytok.kernel.base.trie import longest_prefix
    from anytok.kernel.base.utf8 import char_at, char_width, count_chars, look_up, read_char
    from anytok.kernel.stages.rewriting import CONSUMES_ONE, Rewriter
    from anytok.kernel.tables import CharsmapTables
    from anytok.support.compiled.darts import HAS_VALUE, LABEL_BITS, VALUE_BITS, children_of


# A character's entry: its grapheme class in the low four bits, then these flags.
GRAPHEME_CLASS = cython.declare(cython.const[uint], 15)
PICTOGRAPHIC = cython.declare(cython.const[uint], 1 << 4)
CONSONANT = cython.declare(cython.const[uint], 1 << 5)
LINKER = cython.declare(cython.const[uint], 1 << 6)
CONJUNCT_EXTEND = cython.declare(cython.const[uint], 1 << 7)
ENDS_RULE = cython.declare(cython.const[uint], 1 << 8)  # text with no such character stays as it is
EXTEND_CLASS = cython.declare(cython.const[uint], 1)
ZWJ_CLASS = cython.declare(cython.const[uint], 2)
REGIONAL_CLASS = cython.declare(cython.const[uint], 3)
WHOLE_GRAPHEME_BYTES = cython.declare(cython.const[Py_ssize_t], 5)


@cython.final
@cython.cclass
class CharsmapStage(Rewriter):
    units: p_uint
    unit_count: uint
    replacements: p_uchar
    chars: p_uint
    joined_classes: p_uchar
    protected: p_ulonglong
    longest_match: cython.bint
    dropped_at_start: Py_ssize_t

    def prepare(self, tables: "CharsmapTables") -> None:
        self.units = cython.cast(p_uint, address_of(tables["units"]))
        self.unit_count = len(tables["units"]) // 4
        self.replacements = cython.cast(p_uchar, address_of(tables["replacements"]))
        self.chars = cython.cast(p_uint, address_of(tables["chars"]))
        self.joined_classes = cython.cast(p_uchar, address_of(tables["joined_classes"]))
        self.protected = cython.cast(p_ulonglong, address_of(tables["protected"]))
        self.longest_match = tables["longest_match"]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        at: Py_ssize_t = 0
        seen: uint = 0
        while flags & self.bit and at < size:
            seen |= look_up(self.chars, read_char(text, cython.address(at)))
        if not seen & ENDS_RULE:
            return self.next.feed(text, size, spans, flags)
        self.dropped_at_start = at = 0
        while at < size:
            at += (
                self.map_longest(text + at, size - at)
                if self.longest_match
                else self.map_grapheme(text + at, size - at)
            )
        if self.dropped_at_start and not self.longest_match:
            # tokenizers forgets what it drops at the start of a piece, so that all later spans slip back.
            self.dropped_at_start = 0
            self.context.skewed = True
            self.context.uncacheable |= self.sink.has_spans()
        self.apply_edits(text, size, spans, self.dropped_at_start)
        return self.pass_on(spans, flags)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def find_rule(self, text: p_uchar, size: Py_ssize_t, replacement: cython.pointer[p_uchar]) -> Py_ssize_t:
        """The length of the shortest rule, or the longest, that `text` starts with; 0 if there is none."""
        base: uint = children_of(self.units, 0)
        length: Py_ssize_t = 0
        at: Py_ssize_t
        for at in range(size):
            index: uint = base ^ text[at]
            if text[at] == 0 or index >= self.unit_count or self.units[index] & LABEL_BITS != text[at]:
                break
            base = children_of(self.units, index)
            if self.units[index] & HAS_VALUE:
                length = at + 1
                replacement[0] = self.replacements + (self.units[base] & VALUE_BITS)
                if not self.longest_match:
                    break
        return length

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def replace(self, text: p_uchar, size: Py_ssize_t, replacement: p_uchar) -> cython.int:
        """Each new character consumes an old one, and the last edit so far consumes those left over."""
        old: ulonglong = count_chars(text, size)
        at: Py_ssize_t = 0
        while replacement[at]:
            self.add_edit((old > 0) * CONSUMES_ONE | read_char(replacement, cython.address(at)))
            old -= old > 0
        if self.edits.size:
            cython.cast(p_ulonglong, self.edits.data)[self.edits.size - 1] += old * CONSUMES_ONE
        else:
            self.dropped_at_start += size
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def map_longest(self, text: p_uchar, size: Py_ssize_t) -> Py_ssize_t:
        """Map the start of `text`, and return how many bytes that took."""
        replacement: p_uchar = cython.NULL
        unused: uint = 0
        length: Py_ssize_t = longest_prefix(self.protected, self.protected[0], text, size, cython.address(unused))
        if length == 0:
            length = self.find_rule(text, size, cython.address(replacement))
            if length:
                self.replace(text, length, replacement)
                return length
        at: Py_ssize_t = 0
        while at < max(length, 1):
            self.add_edit(CONSUMES_ONE | read_char(text, cython.address(at)))
        return at

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def map_grapheme(self, text: p_uchar, size: Py_ssize_t) -> Py_ssize_t:
        """Map the first grapheme of `text`, and return its length."""
        replacement: p_uchar = cython.NULL
        end: Py_ssize_t = self.grapheme_end(text, size)
        if end <= WHOLE_GRAPHEME_BYTES and self.find_rule(text, end, cython.address(replacement)):
            self.replace(text, end, replacement)
            return end
        at: Py_ssize_t = 0
        while at < end:
            start: Py_ssize_t = at
            char: uint = read_char(text, cython.address(at))
            if look_up(self.chars, char) & ENDS_RULE and self.find_rule(
                text + start, at - start, cython.address(replacement)
            ):
                self.replace(text + start, at - start, replacement)
            else:
                self.add_edit(CONSUMES_ONE | char)
        return end

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def grapheme_end(self, text: p_uchar, size: Py_ssize_t) -> Py_ssize_t:
        """Where the first extended grapheme cluster ends, by Unicode Standard Annex 29."""
        at: Py_ssize_t = 0
        last: uint = look_up(self.chars, read_char(text, cython.address(at)))
        odd_flag_half: cython.bint = False
        in_emoji: cython.bint = False  # a pictograph, any extenders, then perhaps one joiner
        in_conjunct: cython.bint = False
        linked: cython.bint = False
        joiners: uint = 0
        while at < size:
            kind: uint = last & GRAPHEME_CLASS
            odd_flag_half = kind == REGIONAL_CLASS and not odd_flag_half
            in_emoji = last & PICTOGRAPHIC != 0 or (in_emoji and not joiners and EXTEND_CLASS <= kind <= ZWJ_CLASS)
            joiners = kind == ZWJ_CLASS
            in_conjunct = last & CONSONANT != 0 or (in_conjunct and last & (LINKER | CONJUNCT_EXTEND) != 0)
            linked = in_conjunct and not last & CONSONANT and (linked or last & LINKER != 0)
            last = look_up(self.chars, char_at(text, at))
            if not (
                self.joined_classes[kind << 4 | last & GRAPHEME_CLASS]
                or (odd_flag_half and last & GRAPHEME_CLASS == REGIONAL_CLASS)
                or (in_emoji and joiners and last & PICTOGRAPHIC)
                or (linked and last & CONSONANT)
            ):
                break
            at += char_width(text[at])
        return at
