"""The first half of the BPE model, where a piece becomes a row of symbols."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, uint
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from anytok.kernel.base.hashing import load_pair
    from anytok.kernel.base.lexicon import NO_ID, Lexicon
    from anytok.kernel.base.memory import Buffer, address_of
    from anytok.kernel.base.utf8 import char_width, read_char
    from anytok.kernel.models.merging import Merger
    from anytok.kernel.stages.stage import ModelStage
    from anytok.kernel.tables import BpeTables


# A premerged character is four words: the highest rank among the merges within it, above a count in the low two bits,
# and then the symbols that those merges leave. Starting from these skips most merges in text that is not Latin.
# It is exact unless a merge with a neighbour can take one of the character's edge bytes at a rank no higher.
# `crossing_ranks` gives the lowest such rank for the two bytes around each junction, as they lie in memory.
# A count of 0 sends the piece the long way.
PREMERGED_CHARS = cython.declare(cython.const[uint], 0x10000)
NO_CROSSING = cython.declare(cython.const[uint], 0xFFFFFFFF)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def spelt_width(byte: uint) -> Py_ssize_t:
    """The length in UTF-8 of a byte's letter in GPT-2's alphabet."""
    return 1 if 0x21 <= byte <= 0x7E else 2


@cython.cclass
class BpeSpeller(ModelStage):
    """Writes `count` symbols into the merger's open row."""

    chars: Lexicon  # the tokens that may be one character with its affixes
    merger: Merger
    byte_level: cython.bint  # symbols start as bytes, not characters
    byte_ids: p_uint  # those symbols, or else the tokens of byte fallback
    premerged: p_uint
    crossing_ranks: p_uint
    fuse_unk: cython.bint
    prefix: p_uchar
    prefix_size: Py_ssize_t
    suffix: p_uchar
    suffix_size: Py_ssize_t
    spelling: Buffer
    ends: Buffer  # where each symbol ends, counted as the reference does: by adding up the symbols' lengths
    count: Py_ssize_t

    def prepare(self, tables: "BpeTables") -> None:
        self.chars = Lexicon(tables["chars"])
        self.merger = Merger(tables["pairs"], tables["merges"], self.interrupts)
        self.byte_level = tables["byte_level"]
        self.byte_ids = cython.cast(p_uint, address_of(tables["byte_ids"]))
        self.premerged = cython.cast(p_uint, address_of(tables["premerged"])) if tables["premerged"] else cython.NULL
        self.crossing_ranks = cython.cast(p_uint, address_of(tables["crossing_ranks"]))
        self.fuse_unk = tables["fuse_unk"]
        self.prefix, self.prefix_size = cython.cast(p_uchar, address_of(tables["prefix"])), len(tables["prefix"])
        self.suffix, self.suffix_size = cython.cast(p_uchar, address_of(tables["suffix"])), len(tables["suffix"])
        self.spelling, self.ends = Buffer(), Buffer()
        self.spelling.reserve(self.prefix_size + 4 + self.suffix_size)

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def spell(self, text: p_uchar, size: Py_ssize_t) -> cython.int:
        """Make a piece's symbols, and say whether they came from premerged characters."""
        was_premerged: cython.int = False
        if self.premerged != cython.NULL:
            # Constant arguments get loops made for them.
            if self.sink.has_spans():
                was_premerged = self.spell_premerged(text, size, self.byte_level, True)
            else:
                was_premerged = (
                    self.spell_premerged(text, size, True, False)
                    if self.byte_level
                    else self.spell_premerged(text, size, False, False)
                )
        if not was_premerged:
            self.spell_out(text, size)
        return was_premerged

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def spell_premerged(
        self, text: p_uchar, size: Py_ssize_t, byte_level: cython.bint, with_spans: cython.bint
    ) -> cython.int:
        """Make the symbols from premerged characters, and say whether all of them were in that table."""
        self.merger.open_row(size)
        premerged: p_uint = self.premerged
        row: p_uint = self.merger.symbols + self.merger.used + 1
        out: p_uint = row
        if with_spans:
            self.ends.reserve(4 * (size + 3))
            cython.cast(p_uint, self.ends.data)[0] = 0
        rank_before: uint = NO_CROSSING
        at: Py_ssize_t = 0
        while at < size:
            self.interrupts.tick_at(at)
            start: Py_ssize_t = at
            char: uint = read_char(text, cython.address(at))
            if cython.unlikely(char >= PREMERGED_CHARS or premerged[4 * char] & 3 == 0):
                return False
            head: uint = premerged[4 * char]
            memcpy(out, premerged + 4 * char + 1, 12)
            count: Py_ssize_t = head & 3
            if byte_level:
                # The byte past the piece's end can only make this more careful than it need be.
                rank_after: uint = self.crossing_ranks[load_pair(text + at - 1)]
                if cython.unlikely(min(rank_before, rank_after) <= head >> 2):
                    count = at - start
                    out[0], out[1] = self.byte_ids[text[start]], self.byte_ids[text[start + 1]]
                    out[2] = self.byte_ids[text[at - 1]]
                rank_before = rank_after
            if with_spans:
                # Only the last symbol's end need be exact, since all the bytes of a character have its span.
                ends: p_uint = cython.cast(p_uint, self.ends.data) + (out - row)
                ends[1] = ends[2] = start + 1
                ends[count] = at
            out += count
        self.count = out - row
        return True

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def add_symbol(self, symbol: uint, length: Py_ssize_t) -> cython.void:
        ends: p_uint = cython.cast(p_uint, self.ends.data)
        self.count += 1
        self.merger.symbols[self.merger.used + self.count] = symbol
        ends[self.count] = ends[self.count - 1] + length

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def spell_out(self, text: p_uchar, size: Py_ssize_t) -> cython.int:
        """Make one symbol for each byte or character, and return how many of those the vocabulary lacks."""
        most: Py_ssize_t = size * (1 + self.prefix_size) + self.suffix_size
        self.merger.open_row(most)
        self.ends.reserve(4 * (most + 1))
        cython.cast(p_uint, self.ends.data)[0] = self.count = 0
        unknown: Py_ssize_t = 0  # the length of an unknown token that waits to be written
        lacking: cython.int = 0
        at: Py_ssize_t = 0
        while at < size:
            self.interrupts.tick_at(at)
            symbol: uint
            length: Py_ssize_t
            if self.byte_level:
                symbol, length = self.byte_ids[text[at]], spelt_width(text[at])
                at += 1
            else:
                length = char_width(text[at])
                symbol = self.find_char(text + at, length, at == 0, at + length == size)
                at += length
            if symbol != NO_ID:
                if unknown:
                    self.add_symbol(self.unk_id, unknown)
                    unknown = 0
                self.add_symbol(symbol, length)
                continue
            lacking += 1
            if (self.byte_level or not self.fall_back()) and self.unk_id != NO_ID:
                if unknown and not self.fuse_unk:
                    self.add_symbol(self.unk_id, unknown)
                    unknown = 0
                unknown += length
        if unknown:
            self.add_symbol(self.unk_id, unknown)
        return lacking

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def find_char(self, char: p_uchar, width: Py_ssize_t, first: cython.bint, last: cython.bint) -> uint:
        """Spell a character with its affixes, and look that up."""
        size: Py_ssize_t = 0
        if self.prefix_size and not first:
            memcpy(self.spelling.data, self.prefix, self.prefix_size)
            size = self.prefix_size
        memcpy(self.spelling.data + size, char, 4)
        size += width
        if self.suffix_size and last:
            memcpy(self.spelling.data + size, self.suffix, self.suffix_size)
            size += self.suffix_size
        self.spelling.size = size
        return self.chars.find(self.spelling.data, size)

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(check=False)
    def fall_back(self) -> cython.bint:
        """Add a byte token for each byte of the last spelling, if all of them exist."""
        at: Py_ssize_t
        for at in range(self.spelling.size):
            if self.byte_ids[self.spelling.data[at]] == NO_ID:
                return False
        for at in range(self.spelling.size):
            self.add_symbol(self.byte_ids[self.spelling.data[at]], 1)
        return True
