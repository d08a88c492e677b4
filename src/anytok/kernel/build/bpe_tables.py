"""Fills a BPE model's tables, by running the model on its own tokens."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, p_ulonglong, uint, ulonglong
from cython.cimports.libc.string import memcpy, memset

if not cython.compiled:
    from anytok.kernel.models.bpe import BpeStage
    from anytok.kernel.tables import BpeTables
    from anytok.kernel.base.memory import Buffer
    from anytok.kernel.stages.context import Context
    from anytok.kernel.base.lexicon import NO_ID
    from anytok.kernel.models.merging import NO_MERGE
    from anytok.kernel.base.pair_table import NO_PAIR
    from anytok.kernel.models.bpe_symbols import PREMERGED_CHARS
    from anytok.kernel.models.merging import PRIORITY_BIT
    from anytok.kernel.base.pair_table import PairTableBuilder
    from anytok.kernel.tables import PairTables
    from anytok.kernel.stages.sink import Sink
    from anytok.kernel.base.memory import address_of
    from anytok.kernel.base.utf8 import char_width
    from anytok.kernel.base.utf8 import continues_char
    from anytok.kernel.base.utf8 import write_char

NO_RANK = cython.declare(cython.const[uint], 0xFFFFFFFF)


@cython.cfunc
def filled_words(count: Py_ssize_t, byte: cython.int) -> Buffer:
    words: Buffer = Buffer()
    words.reserve(4 * count)
    memset(words.data, byte, 4 * count)
    return words


def merges_any(merges: bytes, tokens: list[int]) -> bool:
    """Whether some merge has one of `tokens` as an operand."""
    triples: p_uint = cython.cast(p_uint, address_of(merges))
    marks = bytearray(max(tokens, default=0) + 1)
    for token in tokens:
        marks[token] = True
    rank: Py_ssize_t
    side: Py_ssize_t
    for rank in range(len(merges) // 12):
        for side in range(3 * rank, 3 * rank + 2):
            if triples[side] < len(marks) and marks[triples[side]]:
                return True
    return False


@cython.final
@cython.cclass
class BpeBuilder:
    """Writes into `tables`, which are still blank and have room for `capacity` merges."""

    model: BpeStage
    pairs: PairTableBuilder
    merges: p_ulonglong  # by a pair's value; 0 where there is none
    keys: list[bytes]
    vocab_size: uint

    def __init__(self, tables: "BpeTables", keys: list[bytes], capacity: Py_ssize_t) -> None:
        self.pairs = PairTableBuilder(capacity)
        tables["pairs"] = self.pairs.tables
        self.model = BpeStage(tables, Context(Sink(False, None), b"", False))
        self.keys = keys
        self.vocab_size = len(keys)
        self.merges = self.model.merger.merges + 1
        self.model.merger.merges[0] = NO_MERGE

    def add_all_merges(self, merges: bytes) -> None:
        triples: p_uint = cython.cast(p_uint, address_of(merges))
        rank: uint
        for rank in range(len(merges) // 12):
            self.add_merge(triples[3 * rank], triples[3 * rank + 1], rank, triples[3 * rank + 2], rank)

    def add_live_merges(self, merges: bytes, ranks: "list[int] | None") -> bytearray:
        """Add only the merges that can ever happen, and return a mark for each token that is its own encoding.

        Wherever a token is formed, the merges within it are those that encode it alone. So it has at most one live
        merge, the last of those, and the live merges of shorter tokens are enough to find it.
        """
        triples: p_uint = cython.cast(p_uint, address_of(merges))
        latest_words: Buffer = filled_words(self.vocab_size, 0xFF)
        earlier_words: Buffer = filled_words(len(merges) // 12, 0)
        latest: p_uint = cython.cast(p_uint, latest_words.data)
        earlier: p_uint = cython.cast(p_uint, earlier_words.data)
        rank: uint
        for rank in range(len(merges) // 12):
            earlier[rank] = latest[triples[3 * rank + 2]]
            latest[triples[3 * rank + 2]] = rank
        whole = bytearray(self.vocab_size)
        text: Buffer = filled_words(self.model.longest_token, 0)
        order: Buffer = self.shortest_first()
        index: uint
        for index in range(self.vocab_size):
            token: uint = cython.cast(p_uint, order.data)[index]
            key: bytes = self.keys[token]
            size: Py_ssize_t = len(key)
            memcpy(text.data, cython.cast(p_uchar, key), size)
            if size == 0 or self.model.spell_out(text.data, size):
                continue
            self.model.merger.merge(self.model.count)
            second: uint = self.model.merger.links[1].following
            left: uint = self.model.merger.symbols[1]
            if second > self.model.count:
                if left == token:
                    whole[token] = True
            elif self.model.merger.links[second].following > self.model.count:
                right: uint = self.model.merger.symbols[second]
                rank = latest[token] if ranks is None else ranks[token]
                while (
                    ranks is None and rank != NO_RANK and (triples[3 * rank] != left or triples[3 * rank + 1] != right)
                ):
                    rank = earlier[rank]
                if rank != NO_RANK:
                    self.add_merge(left, right, rank, token, token)
                    whole[token] = True
        return whole

    def compact_pairs(self) -> "PairTables":
        return self.pairs.compact()

    def list_merges(self) -> list[tuple[int, int, int]]:
        """The rank, the left id and the right id of each merge that was added."""
        index: uint
        return [
            (self.rank_of(entry), entry >> 43, entry >> 22 & NO_ID)
            for entry in [self.pairs.entries[index + 1] for index in range(self.pairs.count)]
        ]

    @cython.cfunc
    def rank_of(self, entry: ulonglong) -> uint:
        return self.merges[entry & NO_PAIR] >> 32 & NO_PAIR

    def ranks_by_id(self) -> bool:
        """Whether the live merges' ranks ascend with their products, so that ids can stand for ranks."""
        last: ulonglong = 0
        token: uint
        for token in range(self.vocab_size):
            if self.merges[token]:
                if self.merges[token] >> 32 <= last:
                    return False
                last = self.merges[token] >> 32
        return True

    @cython.cfunc
    def shortest_first(self) -> Buffer:
        place_words: Buffer = filled_words(self.model.longest_token + 2, 0)
        places: p_uint = cython.cast(p_uint, place_words.data)
        order: Buffer = filled_words(self.vocab_size, 0)
        token: uint
        size: Py_ssize_t
        for token in range(self.vocab_size):
            places[len(self.keys[token]) + 1] += 1
        for size in range(self.model.longest_token):
            places[size + 1] += places[size]
        for token in range(self.vocab_size):
            size = len(self.keys[token])
            cython.cast(p_uint, order.data)[places[size]] = token
            places[size] += 1
        return order

    @cython.cfunc
    def add_merge(self, left: uint, right: uint, rank: ulonglong, product: uint, value: uint) -> cython.int:
        self.merges[value] = PRIORITY_BIT | rank << 32 | product
        return self.pairs.put(left, right, value)

    @cython.cfunc
    def survey_merges(self) -> Buffer:
        """Fill in the crossing ranks, and return for each id the lowest rank of a merge that takes it."""
        first_use_words: Buffer = filled_words(self.vocab_size, 0xFF)
        first_uses: p_uint = cython.cast(p_uint, first_use_words.data)
        index: uint
        for index in range(self.pairs.count):
            entry: ulonglong = self.pairs.entries[index + 1]
            left: uint = entry >> 43
            right: uint = entry >> 22 & NO_ID
            rank: uint = self.rank_of(entry)
            first_uses[left] = min(first_uses[left], rank)
            first_uses[right] = min(first_uses[right], rank)
            if self.model.byte_level:
                self.note_crossing(self.keys[left], self.keys[right], rank)
        return first_use_words

    @cython.cfunc
    def note_crossing(self, left: bytes, right: bytes, rank: uint) -> cython.int:
        """Record a merge across two characters that takes only a part of one of them."""
        head: p_uchar = cython.cast(p_uchar, left)
        lead: uint = cython.cast(p_uchar, right)[0]
        at: Py_ssize_t = 0
        while at < len(left) and continues_char(head[at]):
            at += 1
        if not continues_char(lead) and (at == len(left) or len(right) < char_width(lead)):
            junction: uint = lead << 8 | head[len(left) - 1]
            self.model.crossing_ranks[junction] = min(self.model.crossing_ranks[junction], rank)
        return 0

    def premerge_chars(self) -> bytearray:
        first_uses: Buffer = self.survey_merges()
        table = bytearray(16 * PREMERGED_CHARS)
        premerged: p_uint = cython.cast(p_uint, address_of(table))
        text: Buffer = Buffer()
        char: uint
        index: Py_ssize_t
        for char in range(PREMERGED_CHARS):
            entry: p_uint = premerged + 4 * char
            size: Py_ssize_t = write_char(text.data, char)
            if self.model.spell_out(text.data, size) and (
                self.model.byte_level or self.model.count != size or self.model.merger.symbols[1] == self.model.unk_id
            ):
                continue
            self.model.merger.merge(self.model.count)
            highest: uint = self.model.merger.highest_rank
            first_use: uint = cython.cast(p_uint, first_uses.data)[self.model.merger.symbols[1]]
            if (
                self.model.count > 1
                and self.model.merger.links[1].following > self.model.count
                and first_use <= highest
            ):
                # The character's token would take part in a merge before its time, so it stays in bytes.
                entry[0] = size
                for index in range(size):
                    entry[1 + index] = self.model.byte_ids[text.data[index]]
                continue
            entry[0] = highest << 2
            index = 1
            while index <= self.model.count:
                entry[0] += 1
                entry[entry[0] & 3] = self.model.merger.symbols[index]
                index = self.model.merger.links[index].following
        return table
