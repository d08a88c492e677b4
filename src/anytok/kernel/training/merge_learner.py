"""Learns BPE merges: again and again, the most frequent pair of neighbouring tokens becomes a token.

The distinct words lie in one array, a cell for each of their first tokens. A merged token covers several cells, and
its id stands in the first and the last, so both of its neighbours are found at once, however long the word is.

A pair's count never rises once the pair exists. So no merge updates the counts of the pairs that it breaks: a pair is
counted again when its turn is near. Rare pairs are not queued at all, and if the queue runs out, all pairs are listed
afresh with a lower floor.
"""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, p_ulonglong, pointer, uint, ulonglong
from cython.cimports.anytok.kernel.base.cpu import prefetch
from cython.cimports.cpython.exc import PyErr_CheckSignals

from anytok.errors import UnsupportedError

if not cython.compiled:
    from collections.abc import Callable, Set
    from typing import Any

    from anytok.kernel.base.hashing import ALL_BITS
    from anytok.kernel.base.memory import Buffer, address_of
    from anytok.kernel.training.pair_queue import Neighbours, PairQueue, QueuedPair
    from anytok.kernel.training.segmenter import Segmenter
    from anytok.kernel.training.word_counts import WordCounts, fill_with_zeros

# The words in a block of 2**this cells have the same count, which is kept once.
COUNT_BLOCK_BITS = cython.declare(cython.const[uint], 5)
MOST_CELLS = cython.declare(cython.const[Py_ssize_t], 1 << 32)
PLACES_AHEAD = cython.declare(cython.const[Py_ssize_t], 24)
# In common text, the last merge's count is above the text's size over this many times the number of merges.
FLOOR_DIVISOR = cython.declare(cython.const[ulonglong], 100)

if cython.compiled:
    LearntToken = cython.struct(width=uint, merged_leftwards_at=uint, merged_rightwards_at=uint)
else:

    class LearntToken:
        """Its width in cells, and the vocabulary's size after the last merge that joined it to each side."""

        width: uint
        merged_leftwards_at: uint
        merged_rightwards_at: uint


@cython.final
@cython.cclass
class MergeLearner:
    vocab = cython.declare(list, visibility="readonly")
    counts = cython.declare(list, visibility="readonly")  # of each merge
    triple_space: Buffer
    spellings: "set[str | None]"  # that a new token may not have
    cell_space: Buffer  # `size` counts cells
    count_space: Buffer
    token_space: Buffer
    tokens: pointer[LearntToken]
    token_count: uint
    word_edge: uint  # an id past all tokens, for the cells between words
    min_frequency: ulonglong
    queue: PairQueue
    lefts: Neighbours
    rights: Neighbours

    def __init__(
        self,
        words: WordCounts,
        segmenter: Segmenter,
        vocab: "list[str | None]",
        taken: "Set[str]",
        merge_count: int,
        min_frequency: int,
    ) -> None:
        """At most `merge_count` tokens will follow `vocab`. No merge takes or makes a token that is `taken`."""
        self.vocab, self.spellings, self.counts = list(vocab), {*vocab, *taken}, []
        self.triple_space = Buffer()
        self.triple_space.reserve(12 * merge_count)
        mergeable = bytes([spelling not in taken for spelling in vocab])
        self.token_count = len(vocab)
        self.word_edge = self.token_count + merge_count
        self.min_frequency = max(min_frequency, 1)
        self.cell_space, self.count_space, self.token_space = Buffer(), Buffer(), Buffer()
        fill_with_zeros(self.token_space, (self.word_edge + 1) * cython.sizeof(LearntToken))
        self.tokens = cython.cast(pointer[LearntToken], self.token_space.data)
        token: Py_ssize_t
        for token in range(self.word_edge + 1):
            self.tokens[token].width = 1
        self.queue = PairQueue()
        self.lefts, self.rights = Neighbours(self.word_edge, True), Neighbours(self.word_edge, False)
        words.group_by_count()
        flags: p_uchar = cython.cast(p_uchar, address_of(mergeable))
        total: ulonglong = 0
        index: Py_ssize_t
        with cython.nogil:
            self.add_edge()
            for index in range(words.length):
                length: Py_ssize_t = segmenter.segment(words.text_of(index), words.size_of(index))
                self.add_word(segmenter.ids(), length, words.count_of(index), flags)
                total += length * words.count_of(index)
        self.list_pairs(max(total // (FLOOR_DIVISOR * max(merge_count, 1)), 2 * words.unit))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def cells(self) -> p_uint:
        return cython.cast(p_uint, self.cell_space.data)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def block_counts(self) -> p_ulonglong:
        return cython.cast(p_ulonglong, self.count_space.data)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def add_edge(self) -> cython.void:
        self.cells()[self.cell_space.size] = self.word_edge
        self.cell_space.size += 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def add_word(self, ids: p_uint, length: Py_ssize_t, count: ulonglong, mergeable: p_uchar) -> cython.int:
        end: Py_ssize_t = self.cell_space.size + (1 << COUNT_BLOCK_BITS) + length + 1
        if cython.unlikely(end >= MOST_CELLS):
            with cython.gil:
                raise UnsupportedError("the text's distinct words have over 4 billion letters; train on a sample of it")
        self.cell_space.reserve(4 * end)
        self.count_space.reserve(8 * (1 + (end >> COUNT_BLOCK_BITS)))
        if self.cell_space.size == 1 or self.block_counts()[self.cell_space.size >> COUNT_BLOCK_BITS] != count:
            while self.cell_space.size & ((1 << COUNT_BLOCK_BITS) - 1):
                self.add_edge()
        start: Py_ssize_t = self.cell_space.size
        cells: p_uint = self.cells() + start
        index: Py_ssize_t
        for index in range(length):
            cells[index] = ids[index] if mergeable[ids[index]] else self.word_edge
        self.cell_space.size += length
        self.add_edge()
        for index in range(start >> COUNT_BLOCK_BITS, (self.cell_space.size >> COUNT_BLOCK_BITS) + 1):
            self.block_counts()[index] = count
        return 0

    @cython.cfunc
    def list_pairs(self, floor: ulonglong) -> cython.int:
        """Queue every pair whose count reaches `floor`: sort the places by token, and each token's by neighbour."""
        self.queue.floor, self.queue.level = max(floor, self.min_frequency), ALL_BITS
        end_space: Buffer = Buffer()
        fill_with_zeros(end_space, 4 * (self.word_edge + 2))
        ends: p_uint = cython.cast(p_uint, end_space.data)
        with cython.nogil:
            self.sort_places(ends)
        cells: p_uint = self.cells()
        counts: p_ulonglong = self.block_counts()
        rights: Neighbours = self.rights
        start: Py_ssize_t = 1
        free: Py_ssize_t = 1
        token: uint
        index: Py_ssize_t
        for token in range(self.token_count):
            PyErr_CheckSignals()
            places: p_uint = self.queue.places_from(start)
            length: Py_ssize_t = ends[token] - start
            following: p_uint = cells + self.tokens[token].width
            rights.expect(length)
            for index in range(length):
                prefetch(following + places[min(index + PLACES_AHEAD, length - 1)])
                place: uint = places[index]
                rights.note(index, following[place], place, counts[place >> COUNT_BLOCK_BITS])
            free = rights.enqueue(self.queue, length, token, free, self.token_count)
            start = ends[token]
        self.queue.places.size = free
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def sort_places(self, ends: p_uint) -> cython.int:
        """Write the places of each token in turn, from index 1 on, and where each token's end."""
        cells: p_uint = self.cells()
        size: Py_ssize_t = self.cell_space.size
        unmerged: cython.bint = self.queue.places.size == 0
        at: Py_ssize_t = 0
        while at < size:
            ends[cells[at] + 1] += 1
            at += 1 if unmerged else self.tokens[cells[at]].width
        ends[0] = 1
        for at in range(self.word_edge + 1):
            ends[at + 1] += ends[at]
        self.queue.places.reserve(4 * cython.cast(Py_ssize_t, ends[self.word_edge + 1]))
        places: p_uint = self.queue.places_from(0)
        at = 0
        while at < size:
            token: uint = cells[at]
            places[ends[token]] = at
            ends[token] += 1
            at += 1 if unmerged else self.tokens[token].width
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def recount(self, pair: pointer[QueuedPair]) -> cython.void:
        """Keep the places where the pair still stands."""
        left: uint = pair[0].tokens >> 32
        right: uint = cython.cast(uint, pair[0].tokens)
        cells: p_uint = self.cells()
        following: p_uint = cells + self.tokens[left].width
        counts: p_ulonglong = self.block_counts()
        places: p_uint = self.queue.places_from(pair[0].start)
        length: Py_ssize_t = pair[0].length
        count: ulonglong = 0
        kept: Py_ssize_t = 0
        index: Py_ssize_t
        for index in range(length):
            prefetch(cells + places[min(index + PLACES_AHEAD, length - 1)])
            place: uint = places[index]
            stands: ulonglong = (cells[place] ^ left) | (following[place] ^ right) == 0
            places[kept] = place
            kept += stands
            count += stands * counts[place >> COUNT_BLOCK_BITS]
        pair[0].count, pair[0].length, pair[0].counted_at = count, kept, self.token_count

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def is_current(self, pair: pointer[QueuedPair]) -> cython.bint:
        """Only a merge that takes its left token leftwards, or its right one rightwards, can break a pair."""
        left: pointer[LearntToken] = self.tokens + (pair[0].tokens >> 32)
        right: pointer[LearntToken] = self.tokens + cython.cast(uint, pair[0].tokens)
        return max(left[0].merged_leftwards_at, right[0].merged_rightwards_at) <= pair[0].counted_at

    @cython.cfunc
    def admit_due_pairs(self) -> cython.int:
        """Count the next level's pairs together, so that their waits for memory overlap."""
        count: Py_ssize_t = self.queue.lower_level()
        due: pointer[QueuedPair] = cython.cast(pointer[QueuedPair], self.queue.due.data)
        index: Py_ssize_t
        for index in range(count):
            PyErr_CheckSignals()
            prefetch(self.queue.places_from(due[min(index + 6, count - 1)].start))
            self.fetch_first_cells(due + min(index + 2, count - 1))
            if not self.is_current(due + index):
                self.recount(due + index)
            self.queue.push(due[index])
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def fetch_first_cells(self, pair: pointer[QueuedPair]) -> cython.void:
        places: p_uint = self.queue.places_from(pair[0].start)
        index: Py_ssize_t
        for index in range(min(pair[0].length, PLACES_AHEAD)):
            prefetch(self.cells() + places[index])

    @cython.cfunc
    def find_next(self) -> cython.bint:
        """Bring the next pair to the top of the queue, and say whether any is frequent enough."""
        queue: PairQueue = self.queue
        while True:
            PyErr_CheckSignals()
            if queue.length:
                if self.is_current(queue.pairs + 1):
                    return True
                top: QueuedPair = queue.pairs[1]
                self.fetch_first_cells(cython.address(top))
                queue.drop_top()
                self.recount(cython.address(top))
                queue.push(top)
            elif queue.waiting.size:
                self.admit_due_pairs()
            elif queue.floor > self.min_frequency:
                self.list_pairs(queue.floor // 4)
            else:
                return False

    def learn(
        self, total: Py_ssize_t, prefix_length: Py_ssize_t, short: Py_ssize_t, fits: "Callable[[str], bool]"
    ) -> None:
        """Merge until there are `total` merges, or no pair is left.

        A pair's right token starts with a prefix of `prefix_length`, which their merged token does not repeat.
        A token of over `short` characters is made only if it `fits`.
        """
        vocab: list[Any] = self.vocab
        while len(self.counts) < total and self.token_count < self.word_edge and self.find_next():
            pair: QueuedPair = self.queue.pairs[1]
            self.fetch_first_cells(cython.address(pair))
            self.queue.drop_top()
            left: uint = pair.tokens >> 32
            right: uint = cython.cast(uint, pair.tokens)
            token: str = cython.cast(str, vocab[left]) + cython.cast(str, vocab[right])[prefix_length:]
            if token not in self.spellings and (len(token) <= short or fits(token)):
                triple: p_uint = cython.cast(p_uint, self.triple_space.data) + 3 * len(self.counts)
                triple[0], triple[1], triple[2] = left, right, self.token_count
                self.counts.append(pair.count)
                self.spellings.add(token)
                vocab.append(token)
                self.merge(pair)

    @cython.cfunc
    def merge(self, pair: QueuedPair) -> cython.int:
        """The pair becomes the token with the next id. Its places ascend, so a run merges from its left end."""
        left: uint = pair.tokens >> 32
        right: uint = cython.cast(uint, pair.tokens)
        merged: uint = self.token_count
        tokens: pointer[LearntToken] = self.tokens
        middle: Py_ssize_t = tokens[left].width
        end: Py_ssize_t = middle + tokens[right].width
        tokens[merged].width = end
        self.token_count += 1
        tokens[left].merged_rightwards_at = tokens[right].merged_leftwards_at = self.token_count
        cells: p_uint = self.cells()
        counts: p_ulonglong = self.block_counts()
        places: p_uint = self.queue.places_from(pair.start)
        length: Py_ssize_t = pair.length
        lefts: Neighbours = self.lefts
        rights: Neighbours = self.rights
        lefts.expect(length)
        rights.expect(length)
        done: Py_ssize_t = 0
        index: Py_ssize_t
        for index in range(length):
            prefetch(cells + places[min(index + PLACES_AHEAD, length - 1)])
            place: uint = places[index]
            here: p_uint = cells + place
            # In a run of one token, the last merge may have taken this one.
            if here[0] == left:
                here[0] = here[middle] = here[end - 1] = merged
                count: ulonglong = counts[place >> COUNT_BLOCK_BITS]
                before: uint = cells[place - 1]
                lefts.note(done, before, place - tokens[before].width, count)
                rights.note(done, here[end], place, count)
                done += 1
        lefts.enqueue(self.queue, done, merged, pair.start, merged)
        self.queue.places.size = rights.enqueue(self.queue, done, merged, self.queue.places.size, merged)
        return 0

    def triples(self) -> bytes:
        """The merges, as `BPE.merges` holds them."""
        return self.triple_space.data[: 12 * len(self.counts)]

    def token_counts(self) -> list[int]:
        """How often each token now stands in the words."""
        space: Buffer = Buffer()
        fill_with_zeros(space, 8 * (self.word_edge + 1))
        totals: p_ulonglong = cython.cast(p_ulonglong, space.data)
        at: Py_ssize_t = 1 << COUNT_BLOCK_BITS
        while at < self.cell_space.size:
            token: uint = self.cells()[at]
            totals[token] += self.block_counts()[at >> COUNT_BLOCK_BITS]
            at += self.tokens[token].width
        return [totals[at] for at in range(self.token_count)]
