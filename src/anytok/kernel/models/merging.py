"""The merge loop of byte-pair encoding.

Each merge waits for the look-ups of the one before. So several rows of symbols are merged together, one merge of each
in a round. A round starts all its look-ups before it reads any, and their waits overlap.
"""

import cython
from cython import Py_ssize_t, double, p_double, p_uint, p_ulonglong, pointer, uint, ulonglong
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from typing import Any

    from anytok.kernel.base.lexicon import NO_ID
    from anytok.kernel.base.memory import Buffer, address_of
    from anytok.kernel.base.pair_table import NO_PAIR, Pairs, PairSearch, found_value, open_pairs, seek_pair
    from anytok.kernel.stages.stage import LOW_HALF, Sink

# A bid is a merge's rank above its symbol's number, so that the least is also the leftmost. With this bit set, bids
# are ordinary positive doubles in the same order, and the least of two takes one instruction.
BID_BIT = cython.declare(cython.const[ulonglong], 1 << 62)
NO_BID = cython.declare(cython.const[ulonglong], 1 << 62 | ((1 << 22) - 1) << 32)  # that of NO_PAIR
# The next merge is the winner of a tournament in heats, so a merge costs O(log n). A short piece has only the final,
# which is a plain scan.
HEAT = cython.declare(cython.const[Py_ssize_t], 16)
FINALISTS = cython.declare(cython.const[Py_ssize_t], 64)
SEARCHES_AT_ONCE = cython.declare(cython.const[Py_ssize_t], 128)

if cython.compiled:
    Link = cython.struct(preceding=uint, following=uint)
    Row = cython.struct(
        first=uint,
        count=uint,
        rank=uint,
        before=uint,
        left=uint,
        right=uint,
        with_before=PairSearch,
        with_after=PairSearch,
    )
else:

    class Link:
        preceding: uint
        following: uint

    class Row:
        """Where a row's symbols stand, the pair that it is merging, and the searches for the two pairs this makes."""

        first: uint
        count: uint
        rank: uint
        before: uint
        left: uint
        right: uint
        with_before: PairSearch
        with_after: PairSearch


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def winner_of_heat(bids: p_double) -> double:
    first: double = bids[0]
    second: double = bids[HEAT // 2]
    index: Py_ssize_t
    for index in range(1, HEAT // 2):
        first, second = min(bids[index], first), min(bids[HEAT // 2 + index], second)
    return min(first, second)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def heats_for(entrants: Py_ssize_t) -> Py_ssize_t:
    return (entrants + HEAT - 1) // HEAT


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def set_bid(bid: p_double, bits: ulonglong) -> cython.void:
    memcpy(bid, cython.address(bits), 8)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def link_eight(links: pointer[Link], numbers: p_uint, first: uint) -> cython.void:
    index: uint
    for index in range(8):
        links[index].preceding, links[index].following = first + index - 1, first + index + 1
    for index in range(8):
        numbers[index] = first + index


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def withdraw_heat(bids: p_double) -> cython.void:
    index: Py_ssize_t
    for index in range(HEAT):
        set_bid(bids + index, NO_BID)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def play_rounds(bids: p_double, entrants: Py_ssize_t) -> cython.void:
    """Each round's winners stand after its entrants."""
    index: Py_ssize_t
    while entrants > FINALISTS:
        entrants = heats_for(entrants)
        winners: p_double = bids + HEAT * entrants
        withdraw_heat(winners + HEAT * (heats_for(entrants) - 1))
        for index in range(entrants):
            winners[index] = winner_of_heat(bids + HEAT * index)
        bids = winners


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def winner_of_row(bids: p_double, row: pointer[Row]) -> double:
    """Carry the changes that a row's last merge made up to its final, and play that."""
    entrants: Py_ssize_t = row[0].count
    bids += row[0].first
    if cython.unlikely(entrants > FINALISTS):
        before: Py_ssize_t = max(row[0].before, row[0].first) - row[0].first
        left: Py_ssize_t = row[0].left - row[0].first
        right: Py_ssize_t = row[0].right - row[0].first
        while entrants > FINALISTS:
            entrants, before, left, right = heats_for(entrants), before // HEAT, left // HEAT, right // HEAT
            winners: p_double = bids + HEAT * entrants
            winners[before] = winner_of_heat(bids + HEAT * before)
            if left != before:
                winners[left] = winner_of_heat(bids + HEAT * left)
            if right != left:
                winners[right] = winner_of_heat(bids + HEAT * right)
            bids = winners
    least: double = winner_of_heat(bids)
    while entrants > HEAT:
        bids += HEAT
        entrants -= HEAT
        least = min(least, winner_of_heat(bids))
    return least


@cython.final
@cython.cclass
class Merger:
    """Rows stand one after another, each between two NO_ID, which merge with nothing."""

    tables: object
    pairs: Pairs
    # NO_BID, then by a pair's value the high half of its bid above its product. NULL if the value can stand for
    # both rank and product, as it can when ids are in the order of merging.
    merges: p_ulonglong
    sink: Sink
    symbol_space: Buffer
    link_space: Buffer
    row_space: Buffer
    searches: Buffer
    row_count: Py_ssize_t
    used: Py_ssize_t
    symbols: p_uint
    links: pointer[Link]
    products: p_uint  # what each symbol would become with the one that follows it
    bids: p_double
    highest_rank: uint  # of the merges last made; only kept while there are `merges`

    def __init__(self, pairs: "dict[str, Any]", merges: "bytes | bytearray", sink: Sink) -> None:
        self.tables = pairs, merges
        self.pairs = open_pairs(pairs)
        self.merges = cython.cast(p_ulonglong, address_of(merges)) if merges else cython.NULL
        self.sink = sink
        self.symbol_space, self.link_space, self.row_space, self.searches = Buffer(), Buffer(), Buffer(), Buffer()
        self.searches.reserve(SEARCHES_AT_ONCE * cython.sizeof(PairSearch))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def open_row(self, most: Py_ssize_t) -> cython.int:
        """Make room for a row of up to `most` symbols, which the caller writes from `symbols[used + 1]` on."""
        self.symbol_space.reserve(4 * (self.used + most + 2))
        self.symbols = cython.cast(p_uint, self.symbol_space.data)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def close_row(self, count: Py_ssize_t) -> cython.int:
        self.row_space.reserve((self.row_count + 1) * cython.sizeof(Row))
        row: pointer[Row] = cython.cast(pointer[Row], self.row_space.data) + self.row_count
        self.row_count += 1
        self.symbols[self.used] = self.symbols[self.used + count + 1] = NO_ID
        row[0].first = row[0].before = row[0].left = row[0].right = self.used + 1
        row[0].count = count
        self.used += 1 + HEAT * heats_for(count)
        while count > FINALISTS:
            count = heats_for(count)
            self.used += HEAT * heats_for(count)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def place_bid(self, left: Py_ssize_t, search: PairSearch, by_id: cython.bint) -> cython.void:
        value: ulonglong = found_value(search)
        if by_id:
            set_bid(self.bids + left, value << 32 | BID_BIT | left)
        else:
            merge: ulonglong = self.merges[(value + 1) & NO_PAIR]
            self.products[left] = cython.cast(uint, merge)
            set_bid(self.bids + left, merge & ~LOW_HALF | left)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def open_bidding(self, rows: pointer[Row], by_id: cython.bint) -> cython.int:
        """Link the symbols, and look each up with the one that follows it."""
        length: Py_ssize_t = (self.used + HEAT | 1) + 1
        self.link_space.reserve(24 * length)
        self.bids = cython.cast(p_double, self.link_space.data)
        self.links = cython.cast(pointer[Link], self.bids + length)
        self.products = cython.cast(p_uint, self.links + length)
        lefts: p_uint = self.products + length
        end: p_uint = lefts
        index: Py_ssize_t
        row: Py_ssize_t
        for row in range(self.row_count):
            first: Py_ssize_t = rows[row].first
            count: Py_ssize_t = rows[row].count
            for index in range(0, count, 8):
                link_eight(self.links + first + index, end + index, first + index)
                self.sink.tick_at(index)
            end += count - 1
            withdraw_heat(self.bids + first + count - 1)
        pairs: Pairs = self.pairs
        symbols: p_uint = self.symbols
        searches: pointer[PairSearch] = cython.cast(pointer[PairSearch], self.searches.data)
        while lefts < end:
            count = min(end - lefts, SEARCHES_AT_ONCE)
            for index in range(count):
                searches[index] = seek_pair(pairs, symbols[lefts[index]], (symbols + 1)[lefts[index]])
            for index in range(count):
                self.place_bid(lefts[index], searches[index], by_id)
            lefts += count
            self.sink.tick(4 * count)
        for row in range(self.row_count):
            if cython.unlikely(rows[row].count > FINALISTS):
                play_rounds(self.bids + rows[row].first, rows[row].count)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def choose_merges(
        self, rows: pointer[Row], count: Py_ssize_t, by_id: cython.bint, later: cython.bint
    ) -> Py_ssize_t:
        """Find each row's next merge. Keep only the rows that have one, and return how many they are."""
        bids: p_double = self.bids
        kept: pointer[Row] = rows
        index: Py_ssize_t
        for index in range(count):
            row: pointer[Row] = rows + index
            if later:
                self.place_bid(row[0].before, row[0].with_before, by_id)
                self.place_bid(row[0].left, row[0].with_after, by_id)
            least: double = winner_of_row(bids, row)
            best: ulonglong = 0
            memcpy(cython.address(best), cython.address(least), 8)
            kept[0].first, kept[0].count = row[0].first, row[0].count
            kept[0].left, kept[0].rank = best & LOW_HALF, best >> 32 & NO_PAIR
            kept += best < NO_BID
        return kept - rows

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def make_merges(self, rows: pointer[Row], count: Py_ssize_t, by_id: cython.bint) -> cython.void:
        pairs: Pairs = self.pairs
        symbols: p_uint = self.symbols
        links: pointer[Link] = self.links
        bids: p_double = self.bids
        index: Py_ssize_t
        for index in range(count):
            row: pointer[Row] = rows + index
            left: uint = row[0].left
            product: uint = row[0].rank if by_id else self.products[left]
            if not by_id:
                self.highest_rank = max(self.highest_rank, row[0].rank)
            before: uint = links[left].preceding
            right: uint = links[left].following
            after: uint = links[right].following
            row[0].before, row[0].right = before, right
            symbols[left] = product
            links[left].following, links[after].preceding = after, left
            set_bid(bids + right, NO_BID)
            row[0].with_before = seek_pair(pairs, symbols[before], product)
            row[0].with_after = seek_pair(pairs, product, symbols[after])

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def play_out(self, by_id: cython.bint) -> cython.int:
        rows: pointer[Row] = cython.cast(pointer[Row], self.row_space.data)
        self.open_bidding(rows, by_id)
        count: Py_ssize_t = self.choose_merges(rows, self.row_count, by_id, False)
        self.row_count = self.used = self.highest_rank = 0
        while count:
            self.sink.tick(8 * count)
            self.make_merges(rows, count, by_id)
            count = self.choose_merges(rows, count, by_id, True)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def merge_rows(self) -> cython.int:
        """Merge all the rows in place, and be ready for new ones. Constant arguments get loops made for them."""
        return self.play_out(True) if self.merges == cython.NULL else self.play_out(False)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def merge(self, count: Py_ssize_t) -> cython.int:
        """Merge the only row. What remains is linked from 1 to past `count`."""
        self.close_row(count)
        return self.merge_rows()
