"""The merge loop of byte-pair encoding.

Each merge waits for the look-ups of the one before. So several rows of symbols are merged together, one merge of each
in a round. A round starts all its look-ups before it reads any, and their waits overlap.
"""

import cython
from cython import Py_ssize_t, double, p_double, p_uint, p_ulonglong, pointer, uint, ulonglong
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from anytok.kernel.base.interrupts import Interrupts
    from anytok.kernel.base.lexicon import NO_ID
    from anytok.kernel.base.memory import Buffer, address_of
    from anytok.kernel.base.pair_table import NO_PAIR, Pairs, PairSearch, found_value, open_pairs, seek_pair
    from anytok.kernel.stages.sink import LOW_HALF
    from anytok.kernel.tables import PairTables, Table


# A merge's priority is its rank above its symbol's number, so that the least is also the leftmost. With this bit set,
# priorities are ordinary positive doubles in the same order, and the least of two takes one instruction.
PRIORITY_BIT = cython.declare(cython.const[ulonglong], 1 << 62)
NO_MERGE = cython.declare(cython.const[ulonglong], 1 << 62 | ((1 << 22) - 1) << 32)  # that of NO_PAIR
# The next merge is found in a tree of minima, each of one group of entries, so a merge costs O(log n). The top level,
# which is all that a short piece has, is a plain scan.
GROUP = cython.declare(cython.const[Py_ssize_t], 16)
MOST_SCANNED = cython.declare(cython.const[Py_ssize_t], 64)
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
def least_of_group(priorities: p_double) -> double:
    first: double = priorities[0]
    second: double = priorities[GROUP // 2]
    index: Py_ssize_t
    for index in range(1, GROUP // 2):
        first, second = min(priorities[index], first), min(priorities[GROUP // 2 + index], second)
    return min(first, second)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def groups_for(entries: Py_ssize_t) -> Py_ssize_t:
    return (entries + GROUP - 1) // GROUP


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def set_priority(priority: p_double, bits: ulonglong) -> cython.void:
    memcpy(priority, cython.address(bits), 8)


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
def clear_group(priorities: p_double) -> cython.void:
    index: Py_ssize_t
    for index in range(GROUP):
        set_priority(priorities + index, NO_MERGE)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def build_levels(priorities: p_double, entries: Py_ssize_t) -> cython.void:
    """Each level of the tree stands after the one that it sums up."""
    index: Py_ssize_t
    while entries > MOST_SCANNED:
        entries = groups_for(entries)
        minima: p_double = priorities + GROUP * entries
        clear_group(minima + GROUP * (groups_for(entries) - 1))
        for index in range(entries):
            minima[index] = least_of_group(priorities + GROUP * index)
        priorities = minima


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def least_of_row(priorities: p_double, row: pointer[Row]) -> double:
    """Carry the changes that a row's last merge made up its tree, and scan the top level."""
    entries: Py_ssize_t = row[0].count
    priorities += row[0].first
    if cython.unlikely(entries > MOST_SCANNED):
        before: Py_ssize_t = max(row[0].before, row[0].first) - row[0].first
        left: Py_ssize_t = row[0].left - row[0].first
        right: Py_ssize_t = row[0].right - row[0].first
        while entries > MOST_SCANNED:
            entries, before, left, right = groups_for(entries), before // GROUP, left // GROUP, right // GROUP
            minima: p_double = priorities + GROUP * entries
            minima[before] = least_of_group(priorities + GROUP * before)
            if left != before:
                minima[left] = least_of_group(priorities + GROUP * left)
            if right != left:
                minima[right] = least_of_group(priorities + GROUP * right)
            priorities = minima
    least: double = least_of_group(priorities)
    while entries > GROUP:
        priorities += GROUP
        entries -= GROUP
        least = min(least, least_of_group(priorities))
    return least


@cython.final
@cython.cclass
class Merger:
    """Rows stand one after another, each between two NO_ID, which merge with nothing."""

    tables: object
    pairs: Pairs
    # NO_MERGE, then by a pair's value the high half of its priority above its product. NULL if the value can stand for
    # both rank and product, as it can when ids are in the order of merging.
    merges: p_ulonglong
    interrupts: Interrupts
    symbol_space: Buffer
    link_space: Buffer
    row_space: Buffer
    searches: Buffer
    row_count: Py_ssize_t
    used: Py_ssize_t
    symbols: p_uint
    links: pointer[Link]
    products: p_uint  # what each symbol would become with the one that follows it
    priorities: p_double
    highest_rank: uint  # of the merges last made; only kept while there are `merges`

    def __init__(self, pairs: "PairTables", merges: "Table", interrupts: Interrupts) -> None:
        self.tables = pairs, merges
        self.pairs = open_pairs(pairs)
        self.merges = cython.cast(p_ulonglong, address_of(merges)) if merges else cython.NULL
        self.interrupts = interrupts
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
        self.used += 1 + GROUP * groups_for(count)
        while count > MOST_SCANNED:
            count = groups_for(count)
            self.used += GROUP * groups_for(count)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def note_merge(self, left: Py_ssize_t, search: PairSearch, by_id: cython.bint) -> cython.void:
        value: ulonglong = found_value(search)
        if by_id:
            set_priority(self.priorities + left, value << 32 | PRIORITY_BIT | left)
        else:
            merge: ulonglong = self.merges[(value + 1) & NO_PAIR]
            self.products[left] = cython.cast(uint, merge)
            set_priority(self.priorities + left, merge & ~LOW_HALF | left)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def find_first_merges(self, rows: pointer[Row], by_id: cython.bint) -> cython.int:
        """Link the symbols, and look each up with the one that follows it."""
        length: Py_ssize_t = (self.used + GROUP | 1) + 1
        self.link_space.reserve(24 * length)
        self.priorities = cython.cast(p_double, self.link_space.data)
        self.links = cython.cast(pointer[Link], self.priorities + length)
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
                self.interrupts.tick_at(index)
            end += count - 1
            clear_group(self.priorities + first + count - 1)
        pairs: Pairs = self.pairs
        symbols: p_uint = self.symbols
        searches: pointer[PairSearch] = cython.cast(pointer[PairSearch], self.searches.data)
        while lefts < end:
            count = min(end - lefts, SEARCHES_AT_ONCE)
            for index in range(count):
                searches[index] = seek_pair(pairs, symbols[lefts[index]], (symbols + 1)[lefts[index]])
            for index in range(count):
                self.note_merge(lefts[index], searches[index], by_id)
            lefts += count
            self.interrupts.tick(4 * count)
        for row in range(self.row_count):
            if cython.unlikely(rows[row].count > MOST_SCANNED):
                build_levels(self.priorities + rows[row].first, rows[row].count)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def choose_merges(
        self, rows: pointer[Row], count: Py_ssize_t, by_id: cython.bint, later: cython.bint
    ) -> Py_ssize_t:
        """Find each row's next merge. Keep only the rows that have one, and return how many they are."""
        priorities: p_double = self.priorities
        kept: pointer[Row] = rows
        index: Py_ssize_t
        for index in range(count):
            row: pointer[Row] = rows + index
            if later:
                self.note_merge(row[0].before, row[0].with_before, by_id)
                self.note_merge(row[0].left, row[0].with_after, by_id)
            least: double = least_of_row(priorities, row)
            best: ulonglong = 0
            memcpy(cython.address(best), cython.address(least), 8)
            kept[0].first, kept[0].count = row[0].first, row[0].count
            kept[0].left, kept[0].rank = best & LOW_HALF, best >> 32 & NO_PAIR
            kept += best < NO_MERGE
        return kept - rows

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def make_merges(self, rows: pointer[Row], count: Py_ssize_t, by_id: cython.bint) -> cython.void:
        pairs: Pairs = self.pairs
        symbols: p_uint = self.symbols
        links: pointer[Link] = self.links
        priorities: p_double = self.priorities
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
            set_priority(priorities + right, NO_MERGE)
            row[0].with_before = seek_pair(pairs, symbols[before], product)
            row[0].with_after = seek_pair(pairs, product, symbols[after])

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def merge_all(self, by_id: cython.bint) -> cython.int:
        rows: pointer[Row] = cython.cast(pointer[Row], self.row_space.data)
        self.find_first_merges(rows, by_id)
        count: Py_ssize_t = self.choose_merges(rows, self.row_count, by_id, False)
        self.row_count = self.used = self.highest_rank = 0
        while count:
            self.interrupts.tick(8 * count)
            self.make_merges(rows, count, by_id)
            count = self.choose_merges(rows, count, by_id, True)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def merge_rows(self) -> cython.int:
        """Merge all the rows in place, and be ready for new ones. Constant arguments get loops made for them."""
        return self.merge_all(True) if self.merges == cython.NULL else self.merge_all(False)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def merge(self, count: Py_ssize_t) -> cython.int:
        """Merge the only row. What remains is linked from 1 to past `count`."""
        self.close_row(count)
        return self.merge_rows()
