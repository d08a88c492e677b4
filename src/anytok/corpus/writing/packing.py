"""Fills rows of a given length. A packer takes documents in turn, and gives the rows that are ready."""

from bisect import bisect_right
from collections.abc import Iterator

import numpy as np

from anytok.corpus.documents import Documents, joined

# How much is packed at a time: so many tokens, and so many rows.
_WINDOW_TOKENS, _WINDOW_ROWS = 1 << 21, 256
# A row counts as full if it lacks at most this share.
_SLACK = 0.01
# How many of a window's emptiest rows wait for later documents, and how many documents a search for a better fit tries.
_WAITING_ROWS, _CANDIDATES = 8, 96
_SHARES_APART = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.65)


class Slicer:
    """Joins documents end to end, and cuts them into rows of exactly `length`."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.held: list[Documents] = []
        self.held_tokens = 0

    def add(self, documents: Documents) -> Iterator[Documents]:
        self.held.append(documents)
        self.held_tokens += len(documents.ids)
        if self.is_ready():
            yield from self.flush(last=False)

    def is_ready(self) -> bool:
        return self.held_tokens >= self.length

    def flush(self, last: bool) -> Iterator[Documents]:
        """Whatever is `held` afterwards is in no row. With `last`, no more documents will come to join it."""
        if self.held:
            rows, rest = self.divide(joined(self.held), last)
            self.held, self.held_tokens = [rest] if len(rest.ids) else [], len(rest.ids)
            if len(rows.ids):
                yield rows

    def divide(self, documents: Documents, last: bool) -> tuple[Documents, Documents]:
        cuts = np.arange(0, len(documents.ids) + 1, self.length)
        bounds = np.union1d(documents.bounds, cuts)
        lengths, firsts = np.diff(bounds).astype(np.int32), bounds.searchsorted(cuts)
        rows = Documents(documents.ids[: cuts[-1]], lengths[: firsts[-1]], np.diff(firsts).astype(np.int32))
        return rows, Documents(documents.ids[cuts[-1] :], lengths[firsts[-1] :])


class Packer(Slicer):
    """Puts whole documents into rows of at most `length`."""

    def is_ready(self) -> bool:
        return self.held_tokens >= max(_WINDOW_TOKENS, _WINDOW_ROWS * self.length)

    def divide(self, documents: Documents, last: bool) -> tuple[Documents, Documents]:
        lengths = documents.lengths.tolist()
        rows = best_fit(lengths, self.length)
        waiting: list[int] = []
        if not last:
            fills = sorted((sum(lengths[index] for index in row), at) for at, row in enumerate(rows))
            for fill, at in fills[:_WAITING_ROWS]:
                if fill < (1 - _SLACK) * self.length:
                    waiting += rows[at]
                    rows[at] = []
        # Each row goes where its longest document stood, so that rows are not in order of length.
        rows = sorted(filter(None, rows))
        packed = documents.take([index for row in rows for index in row])
        return packed._replace(per_row=np.array(list(map(len, rows)), np.int32)), documents.take(sorted(waiting))


def best_fit(lengths: list[int], capacity: int) -> list[list[int]]:
    """Rows of indices, each starting with that of its longest document.

    If short documents are scarce, the longest use them up and leave the middling ones none. So where the rows are not
    full enough, it also tries packing some of the longest apart from the rest.
    """
    order = np.argsort(lengths, kind="stable").tolist()
    rows = _fill_rows(order[:], lengths, capacity)
    for share in _SHARES_APART:
        if sum(lengths) >= (1 - 2 * _SLACK) * capacity * (len(rows) - 1):
            break
        cut = int(len(order) * (1 - share))
        rows = min(
            rows, _fill_rows(order[:cut], lengths, capacity) + _fill_rows(order[cut:], lengths, capacity), key=len
        )
    return rows


def _fill_rows(order: list[int], lengths: list[int], capacity: int) -> list[list[int]]:
    """Empties `order`, which has indices from the shortest document to the longest.

    A row takes the longest document that is left, and then again and again the one that fits best. Where lengths are
    much alike that leaves a gap, so then it looks for a set of documents that fills the row better.
    """
    left = [lengths[index] for index in order]
    rows = []
    while left:
        room, row = capacity - left.pop(), [order.pop()]
        places = _longest_first(left, room)
        if room - sum(left[place] for place in places) > _SLACK * capacity:
            places = max(places, _subset_sum(left, room), key=lambda chosen: sum(left[place] for place in chosen))
        for place in places:
            del left[place]
            row.append(order.pop(place))
        rows.append(row)
    return rows


def _longest_first(lengths: list[int], room: int) -> list[int]:
    """Places in the sorted `lengths`, in descending order."""
    places, end = [], len(lengths)
    while end := bisect_right(lengths, room, 0, end):
        end -= 1
        places.append(end)
        room -= lengths[end]
    return places


def _subset_sum(lengths: list[int], room: int) -> list[int]:
    """The same, for the fullest set among a spread of candidates. Bit n of `sums` is set if some add up to n."""
    fitting = bisect_right(lengths, room)
    sums, within, tried = 1, (2 << room) - 1, []
    for place in range(fitting - 1, -1, -(fitting // _CANDIDATES + 1)):
        tried.append((place, sums))
        sums |= (sums << lengths[place]) & within
        if sums >> room:
            break
    total, places = sums.bit_length() - 1, []
    for place, before in reversed(tried):
        if not before >> total & 1:
            places.append(place)
            total -= lengths[place]
    return places[::-1]
