"""The merge loop of byte-pair encoding."""

import cython
from cython import Py_ssize_t, p_uint, p_ulonglong, uint, ulonglong

if not cython.compiled:
    from anytok.kernel.lexicon import NO_ID
    from anytok.kernel.memory import Buffer, address_of
    from anytok.kernel.pair_table import NO_PAIR, find_pair
    from anytok.kernel.stage import LOW_HALF, Sink

# The next merge is the winner of a tournament in groups of eight, so a merge costs O(log n). A short piece has
# only the final, which is a plain scan.
FINALISTS = cython.declare(cython.const[Py_ssize_t], 32)
NO_BID = cython.declare(cython.const[ulonglong], ((1 << 22) - 1) << 32)  # the bid of NO_PAIR


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def least_of_eight(bids: p_ulonglong) -> ulonglong:
    first: ulonglong = min(bids[0], bids[1], bids[2], bids[3])
    second: ulonglong = min(bids[4], bids[5], bids[6], bids[7])
    return min(first, second)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def withdraw_eight(bids: p_ulonglong) -> cython.void:
    index: Py_ssize_t
    for index in range(8):
        bids[index] = NO_BID


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def replay_rounds(bids: p_ulonglong, entrants: Py_ssize_t, index: Py_ssize_t) -> cython.void:
    """Carry a change of one bid up to the final."""
    while entrants > FINALISTS:
        entrants = (entrants + 7) // 8
        index //= 8
        bids[8 * entrants + index] = least_of_eight(bids + 8 * index)
        bids += 8 * entrants


@cython.final
@cython.cclass
class Merger:
    """Merges a row of symbols. They are numbered from 1, between two that never merge."""

    tables: object
    merge_count: Py_ssize_t
    pairs: p_ulonglong
    pair_buckets: ulonglong
    # NO_BID, then by a pair's value its rank above its product. NULL if the value can stand for both, as it can
    # when ids are in the order of merging.
    merges: p_ulonglong
    sink: Sink
    space: Buffer
    capacity: Py_ssize_t
    symbols: p_uint
    following: p_uint
    preceding: p_uint
    products: p_uint  # what each symbol would become with the one that follows it
    bids: p_ulonglong  # the rank of that merge above the symbol's number, so that the least is also the leftmost
    highest_rank: uint

    def __init__(self, pairs: "bytes | bytearray", merges: "bytes | bytearray", sink: Sink) -> None:
        self.tables = pairs, merges
        self.pairs = cython.cast(p_ulonglong, address_of(pairs))
        self.pair_buckets = len(pairs) // 16
        self.merges = cython.cast(p_ulonglong, address_of(merges)) if merges else cython.NULL
        self.merge_count = len(merges) // 8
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
            self.following = self.symbols + length
            self.preceding = self.following + length
            self.products = self.preceding + length
            self.bids = cython.cast(p_ulonglong, self.products + length)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def merge_of(self, value: ulonglong) -> ulonglong:
        return value << 32 | value if self.merges == cython.NULL else self.merges[(value + 1) & NO_PAIR]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def bid(self, left: uint, right: uint) -> cython.void:
        merge: ulonglong = self.merge_of(
            find_pair(self.pairs, self.pair_buckets, self.symbols[left], self.symbols[right])
        )
        self.products[left] = merge & LOW_HALF
        self.bids[left] = merge & ~LOW_HALF | left

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def merge(self, count: Py_ssize_t) -> cython.int:
        """Merge `count` symbols. Those that remain are linked through `following`, from 1 to past `count`."""
        left: uint
        self.symbols[0] = self.symbols[count + 1] = NO_ID
        for left in range(count + 1):
            self.following[left] = left + 1
            self.preceding[left + 1] = left
        for left in range(1, count):
            self.bid(left, left + 1)
        final: p_ulonglong = self.bids + 1
        finalists: Py_ssize_t = count
        index: Py_ssize_t
        withdraw_eight(final + count - 1)
        while finalists > FINALISTS:
            finalists = (finalists + 7) // 8
            for index in range(finalists):
                final[8 * finalists + index] = least_of_eight(final + 8 * index)
            final += 8 * finalists
            withdraw_eight(final + finalists)
        self.highest_rank = 0
        while True:
            best: ulonglong = least_of_eight(final)
            for index in range(8, finalists, 8):
                best = min(best, least_of_eight(final + index))
            if best >= NO_BID:
                return 0
            self.highest_rank = max(self.highest_rank, cython.cast(uint, best >> 32))
            left = best & LOW_HALF
            right: uint = self.following[left]
            before: uint = self.preceding[left]
            after: uint = self.following[right]
            self.symbols[left] = self.products[left]
            self.following[left] = after
            self.preceding[after] = left
            self.bids[right] = NO_BID
            self.bid(before, left)
            self.bid(left, after)
            if count > FINALISTS:
                replay_rounds(self.bids + 1, count, max(before, 1) - 1)
                replay_rounds(self.bids + 1, count, left - 1)
                replay_rounds(self.bids + 1, count, right - 1)
                self.sink.tick(8)
