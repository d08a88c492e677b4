"""The BPE model: a piece is one token, or else its symbols are merged."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, p_ulonglong, pointer, uint, ulonglong

if not cython.compiled:
    from anytok.kernel.base.lexicon import NO_ID, Lexicon
    from anytok.kernel.base.memory import Buffer, address_of, copy_in_blocks
    from anytok.kernel.models.bpe_symbols import BpeSpeller, spelt_width
    from anytok.kernel.models.merging import Link
    from anytok.kernel.tables import BpeTables


# In a draft, this plus a piece's number stands for its ids.
POSTPONED = cython.declare(cython.const[uint], 1 << 30)
MOST_SYMBOLS_TOGETHER = cython.declare(cython.const[Py_ssize_t], 768)  # so that they stay in the nearest cache

if cython.compiled:
    Piece = cython.struct(code=ulonglong, text_at=uint, size=uint, start=uint, count=uint)
else:

    class Piece:
        """A postponed piece: its text in `texts`, and its ids, which are in the merger first and then in `tokens`."""

        code: ulonglong
        text_at: uint
        size: uint
        start: uint
        count: uint


@cython.final
@cython.cclass
class BpeStage(BpeSpeller):
    wholes: Lexicon  # the pieces that are one token
    longest_token: Py_ssize_t
    expansions: p_uint  # by id, 0 or where a count and then the ids to write in its place stand
    spelt_spans: Buffer
    piece_space: Buffer
    piece_count: Py_ssize_t
    turns: Buffer
    texts: Buffer
    tokens: Buffer

    def prepare(self, tables: "BpeTables") -> None:
        BpeSpeller.prepare(self, tables)
        self.wholes = Lexicon(tables["wholes"])
        self.longest_token = tables["longest_token"]
        self.expansions = cython.cast(p_uint, address_of(tables["expansions"])) if tables["expansions"] else cython.NULL
        self.spelt_spans, self.piece_space, self.turns = Buffer(), Buffer(), Buffer()
        self.texts, self.tokens = Buffer(), Buffer()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        if self.context.drafting and self.expansions == cython.NULL:
            return self.postpone(text, size)
        return self.encode_piece(text, size, spans)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def encode_piece(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong) -> cython.int:
        self.sink.start_word()
        token: uint = self.wholes.find(text, size) if size <= self.longest_token else NO_ID
        if token != NO_ID:
            return self.sink.emit(token, spans, 0, size)
        was_premerged: cython.int = self.spell(text, size)
        if self.count == 0:
            return 0
        self.merger.merge(self.count)
        if self.sink.has_spans() and self.byte_level and not was_premerged:
            size = self.spell_spans(text, size, spans)
            spans = cython.cast(p_ulonglong, self.spelt_spans.data)
        return self.emit_merged(size, spans)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def pieces(self) -> pointer[Piece]:
        return cython.cast(pointer[Piece], self.piece_space.data)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def postpone(self, text: p_uchar, size: Py_ssize_t) -> cython.int:
        self.piece_space.reserve((self.piece_count + 1) * cython.sizeof(Piece))
        self.texts.reserve(self.texts.size + size)
        piece: pointer[Piece] = self.pieces() + self.piece_count
        piece[0].code, piece[0].text_at, piece[0].size = self.wholes.expect(text, size), self.texts.size, size
        copy_in_blocks(self.texts.data + self.texts.size, text, size)
        self.texts.size += size
        self.piece_count += 1
        return self.sink.emit_id(POSTPONED + self.piece_count - 1)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def finish_drafts(self) -> cython.int:
        """The pieces that may be whole tokens take their turns last, while their slots are fetched."""
        count: Py_ssize_t = self.piece_count
        self.turns.reserve(4 * count)
        turns: p_uint = cython.cast(p_uint, self.turns.data)
        split: Py_ssize_t = 0
        turn: Py_ssize_t
        for turn in range(count):
            turns[split] = turns[count - 1 - (turn - split)] = turn
            split += not self.wholes.may_have(self.pieces()[turn].code)
        self.piece_count = self.texts.size = self.tokens.size = 0
        waiting: Py_ssize_t = 0  # the merger's rows, whose pieces are listed over the turns that are past
        for turn in range(count):
            piece: pointer[Piece] = self.pieces() + turns[turn]
            text: p_uchar = self.texts.data + piece[0].text_at
            token: uint = self.wholes.find(text, piece[0].size) if turn >= split else NO_ID
            if token != NO_ID:
                self.tokens.reserve(4 * (self.tokens.size + 1))
                cython.cast(p_uint, self.tokens.data)[self.tokens.size] = token
                piece[0].start, piece[0].count = self.tokens.size, 1
                self.tokens.size += 1
                continue
            self.spell(text, piece[0].size)
            piece[0].start, piece[0].count = self.merger.used + 1 if self.count else 0, self.count
            if self.count:
                self.merger.close_row(self.count)
                turns[waiting] = turns[turn]
                waiting += 1
            if self.merger.used > MOST_SYMBOLS_TOGETHER:
                self.merge_pieces(turns, waiting)
                waiting = 0
        return self.merge_pieces(turns, waiting) if waiting else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def merge_pieces(self, numbers: p_uint, count: Py_ssize_t) -> cython.int:
        self.tokens.reserve(4 * (self.tokens.size + self.merger.used))
        self.merger.merge_rows()
        tokens: p_uint = cython.cast(p_uint, self.tokens.data)
        symbols: p_uint = self.merger.symbols
        links: pointer[Link] = self.merger.links
        written: Py_ssize_t = self.tokens.size
        index: Py_ssize_t
        for index in range(count):
            piece: pointer[Piece] = self.pieces() + numbers[index]
            at: uint = piece[0].start
            end: uint = at + piece[0].count
            piece[0].start = written
            while at < end:
                tokens[written] = symbols[at]
                written += 1
                at = links[at].following
            piece[0].count = written - piece[0].start
        self.tokens.size = written
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def accept(self, draft: p_uint, count: Py_ssize_t) -> cython.int:
        index: Py_ssize_t
        for index in range(count):
            if draft[index] >= POSTPONED:
                piece: pointer[Piece] = self.pieces() + (draft[index] - POSTPONED)
                self.sink.extend(cython.cast(p_uint, self.tokens.data) + piece[0].start, piece[0].count)
            else:
                self.sink.emit_id(draft[index])
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def spell_spans(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong) -> Py_ssize_t:
        """Make the spans of the piece as GPT-2's alphabet spells it, and return how many they are."""
        self.spelt_spans.reserve(16 * size)
        spelt: p_ulonglong = cython.cast(p_ulonglong, self.spelt_spans.data)
        length: Py_ssize_t = 0
        at: Py_ssize_t
        for at in range(size):
            self.interrupts.tick_at(at)
            spelt[length] = spelt[length + 1] = spans[at]
            length += spelt_width(text[at])
        return length

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def emit_merged(self, size: Py_ssize_t, spans: p_ulonglong) -> cython.int:
        """Write the merged symbols with their spans and expansions."""
        at: Py_ssize_t
        with_spans: cython.bint = self.sink.has_spans()
        ends: p_uint = cython.cast(p_uint, self.ends.data)
        first_record: Py_ssize_t = self.sink.length
        index: Py_ssize_t = 1
        while index <= self.count:
            self.interrupts.tick(4)
            token: uint = self.merger.symbols[index]
            start: Py_ssize_t = min(cython.cast(Py_ssize_t, ends[index - 1]), size - 1) if with_spans else 0
            index = self.merger.links[index].following
            end: Py_ssize_t = min(cython.cast(Py_ssize_t, ends[index - 1]), size) if with_spans else 0
            where: uint = self.expansions[token] if self.expansions != cython.NULL else 0
            for at in range(self.expansions[where] if where else 1):
                if where:
                    token = self.expansions[where + 1 + at]
                if token == self.unk_id and self.fuse_unk and self.expansions != cython.NULL:
                    self.emit_fused_unk(first_record, spans, start, end)
                else:
                    self.sink.emit(token, spans, start, end)
        return 0
