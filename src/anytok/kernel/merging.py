"""The merge loop of byte-pair encoding.

Each merge waits for the look-ups of the one before. So several rows of symbols are merged together, one merge of each
in a round, and all of a round's look-ups are made in one short loop, where their waits overlap.
"""

import cython
from cython import Py_ssize_t, double, p_double, p_uint, p_ulonglong, pointer, uint, ulonglong
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from typing import Any

    from anytok.kernel.lexicon import NO_ID
    from anytok.kernel.memory import Buffer, address_of
    from anytok.kernel.pair_table import NO_PAIR, Pairs, find_pair, open_pairs
    from anytok.kernel.stage import LOW_HALF, Sink

# A bid is a merge's rank above its symbol's number, so that the least is also the leftmost. With this bit set, bids
# are ordinary positive doubles in the same order, and the least of two takes one instruction.
BID_BIT = cython.declare(cython.const[ulonglong], 1 << 62)
NO_BID = cython.declare(cython.const[ulonglong], 1 << 62 | ((1 << 22) - 1) << 32)  # that of NO_PAIR
# The next merge is the winner of a tournament in groups of eight, so a merge costs O(log n). A short piece has
# only the final, which is a plain scan.
FINALISTS = cython.declare(cython.const[Py_ssize_t], 32)
LONG_STRETCH = cython.declare(cython.const[Py_ssize_t], 1 << 16)  # look-ups between checks for signals

if cython.compiled:
    Link = cython.struct(preceding=uint, following=uint)
    Row = cython.struct(first=uint, count=uint, final=uint, finalists=uint, left=uint, right=uint)
else:

    class Link:
        preceding: uint
        following: uint

    class Row:
        """Where a row's symbols stand, where the bids of its final do, and the pair that it merged last."""

        first: uint
        count: uint
        final: uint
        finalists: uint
        left: uint
        right: uint


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def least_of_eight(bids: p_double) -> double:
    first: double = min(bids[0], bids[1], bids[2], bids[3])
    second: double = min(bids[4], bids[5], bids[6], bids[7])
    return min(first, second)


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
def link_four(links: pointer[Link], numbers: p_uint, first: uint) -> cython.void:
    index: uint
    for index in range(4):
        links[index].preceding, links[index].following = first + index - 1, first + index + 1
        numbers[index] = first + index


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def withdraw_eight(bids: p_double) -> cython.void:
    index: Py_ssize_t
    for index in range(8):
        set_bid(bids + index, NO_BID)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def play_rounds(bids: p_double, entrants: Py_ssize_t) -> cython.void:
    """Each round's winners stand after its entrants."""
    index: Py_ssize_t
    while entrants > FINALISTS:
        entrants = (entrants + 7) >> 3
        for index in range(entrants):
            bids[8 * entrants + index] = least_of_eight(bids + 8 * index)
        bids += 8 * entrants
        withdraw_eight(bids + entrants)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def replay_rounds(bids: p_double, entrants: Py_ssize_t, index: Py_ssize_t) -> cython.void:
    """Carry a change of one bid up to the final."""
    while entrants > FINALISTS:
        entrants = (entrants + 7) >> 3
        index >>= 3
        bids[8 * entrants + index] = least_of_eight(bids + 8 * index)
        bids += 8 * entrants


@cython.final
@cython.cclass
class Merger:
    """Rows stand one after another. A symbol that has been merged into its left becomes NO_ID."""

    tables: object
    pairs: Pairs
    # NO_BID, then by a pair's value the high half of its bid above its product. NULL if the value can stand for
    # both rank and product, as it can when ids are in the order of merging.
    merges: p_ulonglong
    sink: Sink
    symbol_space: Buffer
    link_space: Buffer
    row_space: Buffer
    row_count: Py_ssize_t
    used: Py_ssize_t
    symbols: p_uint
    links: pointer[Link]
    products: p_uint  # what each symbol would become with the one that follows it
    bids: p_double
    changed: p_uint  # the symbols whose bids are out of date
    highest_bid: ulonglong

    def __init__(self, pairs: "dict[str, Any]", merges: "bytes | bytearray", sink: Sink) -> None:
        self.tables = pairs, merges
        self.pairs = open_pairs(pairs)
        self.merges = cython.cast(p_ulonglong, address_of(merges)) if merges else cython.NULL
        self.sink = sink
        self.symbol_space, self.link_space, self.row_space = Buffer(), Buffer(), Buffer()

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
        row[0].first = row[0].final = self.used + 1
        row[0].count, row[0].left = count, 0
        while count > FINALISTS:
            count = (count + 7) >> 3
            row[0].final += 8 * count
        row[0].finalists = count
        self.used = row[0].final + count + 8
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def place_bids(self, lefts: p_uint, count: Py_ssize_t, by_id: cython.bint) -> cython.void:
        """Look up each of these symbols with the one that follows it."""
        pairs: Pairs = self.pairs
        symbols: p_uint = self.symbols
        links: pointer[Link] = self.links
        products: p_uint = self.products
        bids: p_double = self.bids
        index: Py_ssize_t
        for index in range(count):
            left: Py_ssize_t = lefts[index]
            value: ulonglong = find_pair(pairs, symbols[left], symbols[links[left].following])
            merge: ulonglong = value if by_id else self.merges[(value + 1) & NO_PAIR]
            products[left] = cython.cast(uint, merge)
            set_bid(bids + left, (value << 32 | BID_BIT if by_id else merge & ~LOW_HALF) | left)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def open_bidding(self, rows: pointer[Row]) -> Py_ssize_t:
        """Link the symbols, and list those that have a pair to look up. Returns how many they are."""
        length: Py_ssize_t = (self.used | 1) + 1
        self.link_space.reserve(24 * length)
        self.bids = cython.cast(p_double, self.link_space.data)
        self.links = cython.cast(pointer[Link], self.bids + length)
        self.products = cython.cast(p_uint, self.links + length)
        self.changed = self.products + length
        links: pointer[Link] = self.links
        changed: p_uint = self.changed
        index: Py_ssize_t
        row: Py_ssize_t
        for row in range(self.row_count):
            first: Py_ssize_t = rows[row].first
            count: Py_ssize_t = rows[row].count
            index = 0
            while index < count:
                link_four(links + first + index, changed + index, first + index)
                index += 4
            changed += count - 1
            withdraw_eight(self.bids + first + count - 1)
        return changed - self.changed

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def best_bid(self, row: pointer[Row]) -> ulonglong:
        if cython.unlikely(row[0].count > FINALISTS):
            bids: p_double = self.bids + row[0].first
            if row[0].left:
                replay_rounds(bids, row[0].count, max(self.links[row[0].left].preceding, row[0].first) - row[0].first)
                replay_rounds(bids, row[0].count, row[0].left - row[0].first)
                replay_rounds(bids, row[0].count, row[0].right - row[0].first)
            else:
                play_rounds(bids, row[0].count)
        least: double = least_of_eight(self.bids + row[0].final)
        index: Py_ssize_t = 8
        while index < row[0].finalists:
            least = min(least, least_of_eight(self.bids + row[0].final + index))
            index += 8
        best: ulonglong = 0
        memcpy(cython.address(best), cython.address(least), 8)
        return best

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def merge_rows(self) -> cython.int:
        """Merge all the rows in place, and be ready for new ones."""
        rows: pointer[Row] = cython.cast(pointer[Row], self.row_space.data)
        changes: Py_ssize_t = self.open_bidding(rows)
        count: Py_ssize_t = self.row_count
        self.row_count = self.used = 0
        self.highest_bid = BID_BIT
        symbols: p_uint = self.symbols
        links: pointer[Link] = self.links
        changed: p_uint = self.changed
        index: Py_ssize_t
        while count:
            index = 0
            while index < changes:
                stretch: Py_ssize_t = min(changes - index, LONG_STRETCH)
                self.sink.tick(4 * stretch)
                if self.merges == cython.NULL:
                    self.place_bids(changed + index, stretch, True)
                else:
                    self.place_bids(changed + index, stretch, False)
                index += stretch
            unfinished: Py_ssize_t = 0
            changes = 0
            for index in range(count):
                best: ulonglong = self.best_bid(rows + index)
                if best >= NO_BID:
                    continue
                self.highest_bid = max(self.highest_bid, best)
                row: Row = rows[index]
                left: uint = best & LOW_HALF
                before: uint = links[left].preceding
                right: uint = links[left].following
                after: uint = links[right].following
                symbols[left], symbols[right] = self.products[left], NO_ID
                links[left].following, links[after].preceding = after, left
                set_bid(self.bids + left, NO_BID)
                set_bid(self.bids + right, NO_BID)
                changed[changes] = before
                changes += before >= row.first
                changed[changes] = left
                changes += after < row.first + row.count
                row.left, row.right = left, right
                rows[unfinished] = row
                unfinished += 1
            count = unfinished
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def merge(self, count: Py_ssize_t) -> cython.int:
        """Merge the only row. What remains is linked from 1 to past `count`."""
        self.close_row(count)
        return self.merge_rows()
