"""The merge loop of byte-pair encoding."""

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
FINALISTS = cython.declare(cython.const[Py_ssize_t], 64)
LONG_STRETCH = cython.declare(cython.const[Py_ssize_t], 1 << 16)

if cython.compiled:
    Link = cython.struct(preceding=uint, following=uint)
else:

    class Link:
        preceding: uint
        following: uint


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
def withdraw_eight(bids: p_double) -> cython.void:
    index: Py_ssize_t
    for index in range(8):
        set_bid(bids + index, NO_BID)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def replay_rounds(bids: p_double, entrants: Py_ssize_t, index: Py_ssize_t) -> cython.void:
    """Carry a change of one bid up to the final. Each round's winners stand after its entrants."""
    while entrants > FINALISTS:
        entrants = (entrants + 7) >> 3
        index >>= 3
        bids[8 * entrants + index] = least_of_eight(bids + 8 * index)
        bids += 8 * entrants


@cython.final
@cython.cclass
class Merger:
    """Merges a row of symbols. They are numbered from 1, between two that never merge."""

    tables: object
    pairs: Pairs
    # NO_BID, then by a pair's value the high half of its bid above its product. NULL if the value can stand for
    # both rank and product, as it can when ids are in the order of merging.
    merges: p_ulonglong
    sink: Sink
    space: Buffer
    capacity: Py_ssize_t
    symbols: p_uint
    links: pointer[Link]
    products: p_uint  # what each symbol would become with the one that follows it
    bids: p_double
    highest_bid: ulonglong

    def __init__(self, pairs: "dict[str, Any]", merges: "bytes | bytearray", sink: Sink) -> None:
        self.tables = pairs, merges
        self.pairs = open_pairs(pairs)
        self.merges = cython.cast(p_ulonglong, address_of(merges)) if merges else cython.NULL
        self.sink = sink
        self.space = Buffer()

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def make_room(self, count: Py_ssize_t) -> cython.int:
        """Prepare for up to `count` symbols, forgetting those in hand."""
        if cython.unlikely(count > self.capacity):
            length: Py_ssize_t = 2 * (count // 2 + 128)
            self.space.reserve(26 * length)
            self.capacity = length - 128
            self.symbols = cython.cast(p_uint, self.space.data)
            self.products = self.symbols + length
            self.links = cython.cast(pointer[Link], self.products + length)
            self.bids = cython.cast(p_double, self.links + length)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def bid(self, pairs: Pairs, index: Py_ssize_t, left: uint, right: uint, by_id: cython.bint) -> cython.void:
        value: ulonglong = find_pair(pairs, left, right)
        merge: ulonglong = value if by_id else self.merges[(value + 1) & NO_PAIR]
        self.products[index] = cython.cast(uint, merge)
        set_bid(self.bids + index, (value << 32 | BID_BIT if by_id else merge & ~LOW_HALF) | index)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def merge(self, count: Py_ssize_t) -> cython.int:
        """Merge `count` symbols. Those that remain are linked from 1 to past `count`."""
        # Constant arguments get loops made for them.
        if self.merges == cython.NULL and count <= FINALISTS:
            return self.merge_row(count, True, False)
        if count <= FINALISTS:
            return self.merge_row(count, False, False)
        return self.merge_row(count, self.merges == cython.NULL, True)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def merge_row(self, count: Py_ssize_t, by_id: cython.bint, is_long: cython.bint) -> cython.int:
        pairs: Pairs = self.pairs
        symbols: p_uint = self.symbols
        links: pointer[Link] = self.links
        symbols[0] = symbols[count + 1] = NO_ID
        left: Py_ssize_t
        for left in range(1, count):
            links[left].preceding, links[left].following = left - 1, left + 1
            self.bid(pairs, left, symbols[left], symbols[left + 1], by_id)
            if is_long and left % LONG_STRETCH == 0:
                self.sink.tick(4 * LONG_STRETCH)
        links[count].preceding, links[count].following = count - 1, count + 1
        final: p_double = self.bids + 1
        finalists: Py_ssize_t = count
        index: Py_ssize_t
        withdraw_eight(final + count - 1)
        while is_long and finalists > FINALISTS:
            finalists = (finalists + 7) >> 3
            for index in range(finalists):
                final[8 * finalists + index] = least_of_eight(final + 8 * index)
            final += 8 * finalists
            withdraw_eight(final + finalists)
        self.highest_bid = BID_BIT
        while True:
            least: double = least_of_eight(final)
            index = 8
            while index < finalists:
                least = min(least, least_of_eight(final + index))
                index += 8
            best: ulonglong = 0
            memcpy(cython.address(best), cython.address(least), 8)
            if best >= NO_BID:
                return 0
            self.highest_bid = max(self.highest_bid, best)
            left = best & LOW_HALF
            before: Py_ssize_t = links[left].preceding
            right: Py_ssize_t = links[left].following
            after: Py_ssize_t = links[right].following
            product: uint = self.products[left]
            symbols[left] = product
            links[left].following, links[after].preceding = after, left
            set_bid(self.bids + right, NO_BID)
            self.bid(pairs, before, symbols[before], product, by_id)
            self.bid(pairs, left, product, symbols[after], by_id)
            if is_long:
                replay_rounds(self.bids + 1, count, max(before, 1) - 1)
                replay_rounds(self.bids + 1, count, left - 1)
                replay_rounds(self.bids + 1, count, right - 1)
                self.sink.tick(8)
