"""BPE dropout (Provilkov and others, arXiv 1910.13267): each merge that comes up may be skipped.

The references differ. sentencepiece forgets a skipped merge. tokenizers queues it again as soon as another entry is not
skipped, even one that is out of date, so it stops only when it has skipped its whole queue in a row.
"""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, p_ulonglong, pointer, uint, ulonglong

if not cython.compiled:
    from typing import Any

    from anytok.kernel.base.memory import Buffer, address_of
    from anytok.kernel.base.pair_table import NO_PAIR, Pairs, PairTableBuilder, found_value, open_pairs, seek_pair
    from anytok.kernel.encode.chain import MODEL_TYPES
    from anytok.kernel.models.bpe import BpeStage
    from anytok.kernel.models.merging import Link
    from anytok.kernel.tables import PairTables
    from anytok.kernel.training.sampler import RandomStage

# An entry of the queue is a rank, then the number of the left symbol, then a serial number that tells it from that
# symbol's earlier entries.
SERIAL_BITS = cython.declare(cython.const[uint], 10)
SERIAL_MASK = cython.declare(cython.const[ulonglong], (1 << 10) - 1)


def index_merges(merges: bytes) -> "PairTables":
    """A table of the position of each pair among uint32 triples.

    The encoder's own table lacks the merges that can never happen, which after a skipped one they can.
    """
    triples: p_uint = cython.cast(p_uint, address_of(merges))
    builder: PairTableBuilder = PairTableBuilder(len(merges) // 12)
    index: uint
    for index in range(len(merges) // 12):
        builder.put(triples[3 * index], triples[3 * index + 1], index)
    return builder.compact()


@cython.final
@cython.cclass
class MergeQueue:
    """A binary heap with the least entry first, and beside it the entries that were skipped."""

    heap: Buffer
    length: Py_ssize_t
    skipped: Buffer
    skipped_length: Py_ssize_t

    def __init__(self) -> None:
        self.heap, self.skipped = Buffer(), Buffer()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def push(self, entry: ulonglong) -> cython.int:
        self.heap.reserve(8 * (self.length + 1))
        heap: p_ulonglong = cython.cast(p_ulonglong, self.heap.data)
        at: Py_ssize_t = self.length
        while at and heap[(at - 1) >> 1] > entry:
            heap[at] = heap[(at - 1) >> 1]
            at = (at - 1) >> 1
        heap[at] = entry
        self.length += 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def pop(self) -> ulonglong:
        heap: p_ulonglong = cython.cast(p_ulonglong, self.heap.data)
        least: ulonglong = heap[0]
        self.length -= 1
        last: ulonglong = heap[self.length]
        at: Py_ssize_t = 0
        while 2 * at + 1 < self.length:
            child: Py_ssize_t = 2 * at + 1 + (heap[2 * at + 2] < heap[2 * at + 1])
            if heap[child] >= last:
                break
            heap[at], at = heap[child], child
        heap[at] = last
        return least

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def set_aside(self, entry: ulonglong) -> cython.int:
        self.skipped.reserve(8 * (self.skipped_length + 1))
        cython.cast(p_ulonglong, self.skipped.data)[self.skipped_length] = entry
        self.skipped_length += 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def restore(self) -> cython.int:
        while self.skipped_length:
            self.skipped_length -= 1
            self.push(cython.cast(p_ulonglong, self.skipped.data)[self.skipped_length])
        return 0


@cython.final
@cython.cclass
class DropoutStage(RandomStage):
    """The ordinary model makes a piece's symbols, numbered from 1, and writes what is left of them."""

    model: BpeStage
    pairs: Pairs
    triples: p_uint
    ranks: p_uint  # by merge
    retries: cython.bint
    queue: MergeQueue
    scratch: Buffer
    # By symbol: its entry that is up to date, its neighbours, and what it would become with the one that follows.
    entries: p_ulonglong
    links: pointer[Link]
    products: p_uint

    def prepare(self, tables: "Any") -> None:
        self.model = BpeStage(tables, self.context)
        self.pairs = open_pairs(tables["all_pairs"])
        self.triples = cython.cast(p_uint, address_of(tables["all_merges"]))
        self.ranks = cython.cast(p_uint, address_of(tables["ranks"]))
        self.retries = tables["retries"]
        self.queue, self.scratch = MergeQueue(), Buffer()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        self.model.spell_out(text, size)
        count: Py_ssize_t = self.model.count
        self.scratch.reserve((count + 2) * (8 + cython.sizeof(Link) + 4))
        self.entries = cython.cast(p_ulonglong, self.scratch.data)
        self.links = cython.cast(pointer[Link], self.entries + count + 2)
        self.products = cython.cast(p_uint, self.links + count + 2)
        self.queue.skipped_length = 0
        left: uint
        for left in range(1, count + 1):
            self.links[left].preceding, self.links[left].following, self.entries[left] = left - 1, left + 1, 0
            self.enqueue(left)
        while self.queue.length:
            self.interrupts.tick(16)
            entry: ulonglong = self.queue.pop()
            if self.draw() >= self.strength:
                self.queue.restore()
                left = cython.cast(uint, entry >> SERIAL_BITS)
                if self.entries[left] == entry:
                    self.merge(left)
            elif self.retries:
                self.queue.set_aside(entry)
        self.model.merger.links = self.links
        return self.model.emit_merged(size, spans)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def merge(self, left: uint) -> cython.int:
        right: uint = self.links[left].following
        after: uint = self.links[right].following
        self.model.merger.symbols[left] = self.products[left]
        self.links[left].following, self.links[after].preceding, self.entries[right] = after, left, 0
        if self.links[left].preceding:
            self.enqueue(self.links[left].preceding)
        return self.enqueue(left)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def enqueue(self, left: ulonglong) -> cython.int:
        """Put a symbol's earlier entry out of date, and queue its merge with the next symbol if there is one."""
        self.entries[left] = (self.entries[left] + 1) & SERIAL_MASK
        symbols: p_uint = self.model.merger.symbols
        right: uint = self.links[left].following
        if right > self.model.count:
            return 0
        merge: ulonglong = found_value(seek_pair(self.pairs, symbols[left], symbols[right]))
        if merge == NO_PAIR:
            return 0
        self.products[left] = self.triples[3 * merge + 2]
        self.entries[left] |= (cython.cast(ulonglong, self.ranks[merge]) << 32 | left) << SERIAL_BITS
        self.interrupts.tick(16)
        return self.queue.push(self.entries[left])


MODEL_TYPES["bpe_dropout"] = DropoutStage
