"""The pairs of tokens that may be merged next, and the places where each stands."""

import cython
from cython import Py_ssize_t, p_uint, pointer, uint, ulonglong

if not cython.compiled:
    from anytok.kernel.base.memory import Buffer
    from anytok.kernel.training.word_counts import fill_with_zeros

LEVEL_STEP = cython.declare(cython.const[ulonglong], 6)  # the level falls by one part in this many

if cython.compiled:
    QueuedPair = cython.struct(count=ulonglong, tokens=ulonglong, start=Py_ssize_t, length=uint, counted_at=uint)
    Neighbour = cython.struct(count=ulonglong, cursor=Py_ssize_t)
    Sighting = cython.struct(place=uint, token=uint)
else:

    class QueuedPair:
        """`count` and the places from `start` on were right when the vocabulary had the size `counted_at`."""

        count: ulonglong
        tokens: ulonglong  # the left one in the high half
        start: Py_ssize_t
        length: uint
        counted_at: uint

    class Neighbour:
        """`cursor` first counts a token's sightings, and then says where the next one goes."""

        count: ulonglong
        cursor: Py_ssize_t

    class Sighting:
        place: uint
        token: uint


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def merges_before(first: pointer[QueuedPair], second: pointer[QueuedPair]) -> cython.bint:
    """The more frequent pair, and of two as frequent that with the lower ids, as in tokenizers."""
    return first[0].count + (first[0].tokens < second[0].tokens) > second[0].count


@cython.final
@cython.cclass
class PairQueue:
    """Pairs whose counts reach `level` are in a binary heap, from index 1. Rarer ones wait in no order.

    Most of those never get their turn. Pairs whose counts are below `floor` are not kept at all.
    """

    space: Buffer
    pairs: pointer[QueuedPair]
    length: Py_ssize_t
    level: ulonglong
    waiting: Buffer  # `size` counts pairs
    due: Buffer
    floor: ulonglong
    places: Buffer  # `size` counts places

    def __init__(self) -> None:
        self.space, self.waiting, self.due, self.places = Buffer(), Buffer(), Buffer(), Buffer()

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def places_from(self, start: Py_ssize_t) -> p_uint:
        return cython.cast(p_uint, self.places.data) + start

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def push(self, pair: QueuedPair) -> cython.int:
        if pair.count < self.level:
            self.waiting.reserve((self.waiting.size + 1) * cython.sizeof(QueuedPair))
            cython.cast(pointer[QueuedPair], self.waiting.data)[self.waiting.size] = pair
            self.waiting.size += pair.count >= self.floor
            return 0
        self.length += 1
        self.space.reserve((self.length + 2) * cython.sizeof(QueuedPair))
        self.pairs = cython.cast(pointer[QueuedPair], self.space.data)
        at: Py_ssize_t = self.length
        while at > 1 and merges_before(cython.address(pair), self.pairs + (at >> 1)):
            self.pairs[at] = self.pairs[at >> 1]
            at >>= 1
        self.pairs[at] = pair
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def drop_top(self) -> cython.void:
        pairs: pointer[QueuedPair] = self.pairs
        last: pointer[QueuedPair] = pairs + self.length
        self.length -= 1
        at: Py_ssize_t = 1
        while 2 * at <= self.length:
            child: Py_ssize_t = 2 * at
            child += merges_before(pairs + child + 1, pairs + child)
            if not merges_before(pairs + child, last):
                break
            pairs[at] = pairs[child]
            at = child
        pairs[at] = last[0]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def lower_level(self) -> Py_ssize_t:
        """Move the waiting pairs that reach the next level to `due`, and return how many they are."""
        waiting: pointer[QueuedPair] = cython.cast(pointer[QueuedPair], self.waiting.data)
        self.level = max(self.level - self.level // LEVEL_STEP - 1, self.floor)
        highest: ulonglong = 0
        taken: Py_ssize_t = 0
        index: Py_ssize_t = 0
        while index < self.waiting.size:
            highest = max(highest, waiting[index].count)
            if waiting[index].count < self.level:
                index += 1
                continue
            self.due.reserve((taken + 1) * cython.sizeof(QueuedPair))
            cython.cast(pointer[QueuedPair], self.due.data)[taken] = waiting[index]
            taken += 1
            self.waiting.size -= 1
            waiting[index] = waiting[self.waiting.size]
        if not taken:
            self.level = highest + 1
        return taken


@cython.final
@cython.cclass
class Neighbours:
    """The tokens that stand on one side of one token. A counting sort by them gives each pair its places."""

    spaces: tuple[Buffer, Buffer]
    by_token: pointer[Neighbour]
    seen: p_uint
    seen_count: Py_ssize_t
    sighting_space: Buffer
    sightings: pointer[Sighting]
    word_edge: uint  # in place of a token where there is none
    on_left: cython.bint

    def __init__(self, word_edge: uint, on_left: cython.bint) -> None:
        self.on_left = on_left
        by_token: Buffer = Buffer()
        seen: Buffer = Buffer()
        fill_with_zeros(by_token, (word_edge + 1) * cython.sizeof(Neighbour))
        seen.reserve(4 * (word_edge + 2))
        self.spaces, self.sighting_space, self.word_edge = (by_token, seen), Buffer(), word_edge
        self.by_token, self.seen = cython.cast(pointer[Neighbour], by_token.data), cython.cast(p_uint, seen.data)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def expect(self, count: Py_ssize_t) -> cython.int:
        self.sighting_space.reserve(count * cython.sizeof(Sighting))
        self.sightings = cython.cast(pointer[Sighting], self.sighting_space.data)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def note(self, index: Py_ssize_t, token: uint, place: uint, count: ulonglong) -> cython.void:
        neighbour: pointer[Neighbour] = self.by_token + token
        self.sightings[index].place, self.sightings[index].token = place, token
        self.seen[self.seen_count] = token
        self.seen_count += neighbour[0].cursor == 0
        neighbour[0].cursor += 1
        neighbour[0].count += count

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def enqueue(
        self, queue: PairQueue, sighted: Py_ssize_t, token: ulonglong, start: Py_ssize_t, counted_at: uint
    ) -> Py_ssize_t:
        """Queue the pairs of `token` with its neighbours, their places from `start` on. Returns where those end."""
        pair = cython.declare(QueuedPair)
        pair.counted_at = counted_at
        self.by_token[self.word_edge].count = 0
        neighbour: pointer[Neighbour]
        index: Py_ssize_t
        for index in range(self.seen_count):
            other: ulonglong = self.seen[index]
            neighbour = self.by_token + other
            pair.count, pair.start, pair.length = neighbour[0].count, start, neighbour[0].cursor
            # From here on `count` is the cursor's step. The places of a pair that is left out all go to the unused 0.
            neighbour[0].count = pair.count >= queue.floor
            neighbour[0].cursor = start * neighbour[0].count
            if neighbour[0].count:
                pair.tokens = other << 32 | token if self.on_left else token << 32 | other
                queue.push(pair)
                start += pair.length
        queue.places.reserve(4 * start)
        places: p_uint = queue.places_from(0)
        for index in range(sighted):
            neighbour = self.by_token + self.sightings[index].token
            places[neighbour[0].cursor] = self.sightings[index].place
            neighbour[0].cursor += neighbour[0].count
        for index in range(self.seen_count):
            self.by_token[self.seen[index]].count = self.by_token[self.seen[index]].cursor = 0
        self.seen_count = 0
        return start
