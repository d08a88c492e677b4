"""Maps a pair of ids, or of characters, to a number.

Merging is one look-up after another, so the table is dense, to stay in the processor's caches, and a search is a few
instructions with no branch. It is a perfect hash: each small bucket of pairs has a seed that sends them all to slots
of their own. A slot is one word: 21 bits for each of the pair, then 22 for the value.
"""

import cython
from cython import Py_ssize_t, p_uint, p_ulonglong, p_ushort, uint, ulonglong
from cython.cimports.anytok.kernel.base.cpu import prefetch
from cython.cimports.libc.string import memset

from anytok.errors import UnsupportedError

if not cython.compiled:
    from anytok.kernel.base.hashing import ALL_BITS, MIX_A, MIX_B
    from anytok.kernel.base.memory import Buffer, address_of
    from anytok.kernel.tables import PairTables


NO_PAIR = cython.declare(cython.const[ulonglong], (1 << 22) - 1)  # also the mask of a value
SEEDS = cython.declare(cython.const[uint], 1 << 16)

if cython.compiled:
    Pairs = cython.struct(slots=p_ulonglong, slot_count=ulonglong, seeds=p_ushort, bucket_count=ulonglong)
    PairSearch = cython.struct(slot=p_ulonglong, wanted=ulonglong)
else:

    class Pairs:
        slots: p_ulonglong
        slot_count: ulonglong
        seeds: p_ushort
        bucket_count: ulonglong

    class PairSearch:
        slot: p_ulonglong
        wanted: ulonglong


@cython.cfunc
def open_pairs(tables: "PairTables") -> Pairs:
    pairs = cython.declare(Pairs)
    pairs.slots, pairs.slot_count = cython.cast(p_ulonglong, address_of(tables["slots"])), len(tables["slots"]) // 8
    pairs.seeds, pairs.bucket_count = cython.cast(p_ushort, address_of(tables["seeds"])), len(tables["seeds"]) // 2
    return pairs


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def pair_key(left: ulonglong, right: ulonglong) -> ulonglong:
    return left << 21 | right


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def pair_bucket(pairs: Pairs, key: ulonglong) -> ulonglong:
    return (key * MIX_A >> 32) * pairs.bucket_count >> 32


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def pair_slot(pairs: Pairs, key: ulonglong, seed: ulonglong) -> p_ulonglong:
    return pairs.slots + (((key * MIX_A ^ seed) * MIX_B >> 32) * pairs.slot_count >> 32)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def seek_pair(pairs: Pairs, left: uint, right: uint) -> PairSearch:
    """Start to fetch the only slot that can have a pair."""
    search = cython.declare(PairSearch)
    key: ulonglong = pair_key(left, right)
    search.slot, search.wanted = pair_slot(pairs, key, pairs.seeds[pair_bucket(pairs, key)]), key << 22
    prefetch(search.slot)
    return search


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def found_value(search: PairSearch) -> ulonglong:
    """The pair's value, or NO_PAIR."""
    return min(search.slot[0] ^ search.wanted, NO_PAIR)


@cython.final
@cython.cclass
class PairTableBuilder:
    """Its `tables` are sparse, and can be searched while they fill. `compact` gives dense ones."""

    tables: "PairTables"
    pairs: Pairs
    entries: p_ulonglong  # numbered from 1
    count: uint
    # Each bucket's entries, as a linked list.
    latest: p_uint
    earlier: p_uint
    space: Buffer

    def __init__(self, capacity: Py_ssize_t, dense: bool = False) -> None:
        slots, buckets = (capacity * 8 // 7 + 64, capacity // 3 + 1) if dense else (capacity * 2 + 64, capacity + 1)
        self.tables = {"slots": bytearray(b"\xff") * (8 * slots), "seeds": bytearray(2 * buckets)}
        self.pairs = open_pairs(self.tables)
        self.space = Buffer()
        self.space.reserve(12 * (capacity + 1) + 4 * buckets)
        self.entries = cython.cast(p_ulonglong, self.space.data)
        self.earlier = cython.cast(p_uint, self.entries + capacity + 1)
        self.latest = self.earlier + capacity + 1
        memset(self.latest, 0, 4 * buckets)

    @cython.cfunc
    def put(self, left: uint, right: uint, value: uint) -> cython.int:
        key: ulonglong = pair_key(left, right)
        bucket: ulonglong = pair_bucket(self.pairs, key)
        slot: p_ulonglong = pair_slot(self.pairs, key, self.pairs.seeds[bucket])
        entry: uint = self.latest[bucket]
        if slot[0] >> 22 == key:
            while self.entries[entry] >> 22 != key:
                entry = self.earlier[entry]
            self.entries[entry] = slot[0] = key << 22 | value
            return 0
        self.add_to_bucket(key << 22 | value)
        if slot[0] == ALL_BITS:
            slot[0] = key << 22 | value
            return 0
        self.vacate(entry, 0, self.pairs.seeds[bucket])
        return self.place_bucket(bucket)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def add_to_bucket(self, entry: ulonglong) -> ulonglong:
        bucket: ulonglong = pair_bucket(self.pairs, entry >> 22)
        self.count += 1
        self.entries[self.count], self.earlier[self.count] = entry, self.latest[bucket]
        self.latest[bucket] = self.count
        return bucket

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def vacate(self, entry: uint, end: uint, seed: uint) -> cython.void:
        """Empty the slots of a bucket's entries, from `entry` down its list to `end`."""
        while entry != end:
            pair_slot(self.pairs, self.entries[entry] >> 22, seed)[0] = ALL_BITS
            entry = self.earlier[entry]

    @cython.cfunc
    def place_bucket(self, bucket: ulonglong) -> cython.int:
        """Find a seed that gives each of a bucket's entries an empty slot."""
        seed: uint
        for seed in range(SEEDS):
            entry: uint = self.latest[bucket]
            while entry:
                slot: p_ulonglong = pair_slot(self.pairs, self.entries[entry] >> 22, seed)
                if slot[0] != ALL_BITS:
                    break
                slot[0] = self.entries[entry]
                entry = self.earlier[entry]
            if entry == 0:
                self.pairs.seeds[bucket] = seed
                return 0
            self.vacate(self.latest[bucket], entry, seed)
        raise UnsupportedError("the merges collide in the hash table as no real vocabulary's do")

    def compact(self) -> "PairTables":
        """The largest buckets are placed first, while there is most room."""
        dense: PairTableBuilder = PairTableBuilder(self.count, dense=True)
        size_bytes = bytearray(4 * dense.pairs.bucket_count)
        sizes: p_uint = cython.cast(p_uint, address_of(size_bytes))
        size: uint = 0
        index: Py_ssize_t
        for index in range(self.count):
            bucket: ulonglong = dense.add_to_bucket(self.entries[index + 1])
            sizes[bucket] += 1
            size = max(size, sizes[bucket])
        while size:
            for bucket in range(dense.pairs.bucket_count):
                if sizes[bucket] == size:
                    dense.place_bucket(bucket)
            size -= 1
        return dense.tables


def build_pair_table(values: dict[tuple[int, int], int]) -> "PairTables":
    builder: PairTableBuilder = PairTableBuilder(len(values))
    for (left, right), value in values.items():
        builder.put(left, right, value)
    return builder.compact()
