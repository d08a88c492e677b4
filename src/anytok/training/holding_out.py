"""Sets a share of the files aside, to judge the result on text that it was not learnt from."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from anytok.corpus.reading.records import Texts

# A line is divided only to take at least this many bytes from it.
LEAST_PART_OF_LINE = 4096


class HeldOut:
    """Takes the end of each batch of one unit, so what it takes depends on the inputs alone."""

    def __init__(self, share: float, texts: list[tuple[str, str]]) -> None:
        """Each text that is taken is added to `texts`, after the name of its file."""
        self.share, self.texts = share, texts
        self._owed = 0.0

    def take_from(self, batch: Texts) -> Any:
        """Returns the bounds of the documents that are left."""
        bounds, data = batch.bounds, batch.data
        self._owed += self.share * (bounds[-1] - bounds[0])
        start = max(int(bounds[-1] - self._owed + 1), int(bounds[0]))
        if start >= bounds[-1]:
            return bounds
        first = int(bounds.searchsorted(start))
        end = int(bounds[first])
        if first == len(bounds) - 1:
            end = _break_from(bytes(data[start:end])) + start
        left = bounds[: first + 1].copy()
        left[-1] = end
        taken = [end, *bounds[first:].tolist()]
        self.texts += [(batch.file, str(data[start:end], "utf-8")) for start, end in pairwise(taken) if start < end]
        self._owed -= bounds[-1] - left[-1]
        return left


def _break_from(tail: bytes) -> int:
    """Where in the tail of a document a line starts, or else a character, or its length if it is too short for that."""
    if line_start := tail.find(b"\n", 0, -1) + 1:
        return line_start
    return len(tail) - (len(tail.decode(errors="ignore").encode()) if len(tail) >= LEAST_PART_OF_LINE else 0)
