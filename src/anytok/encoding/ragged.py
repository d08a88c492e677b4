"""The result of `encode_batch`."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, Self, overload

import numpy as np
from numpy.typing import NDArray

from anytok._kernel import list_ids


class Ragged(Sequence[NDArray[np.uint32]]):
    """Rows of ids in one flat array: row `i` is `ids[starts[i] : starts[i + 1]]`."""

    __slots__ = ("ids", "starts")

    def __init__(self, ids: NDArray[np.uint32], starts: NDArray[np.int64]) -> None:
        self.ids = ids
        self.starts = starts

    @classmethod
    def of_buffers(cls, ids: Any, starts: Any) -> Self:
        return cls(np.frombuffer(ids, np.uint32), np.frombuffer(starts, np.int64))

    @property
    def lengths(self) -> NDArray[np.int64]:
        return self.starts[1:] - self.starts[:-1]

    def __len__(self) -> int:
        return len(self.starts) - 1

    @overload
    def __getitem__(self, index: int) -> NDArray[np.uint32]: ...
    @overload
    def __getitem__(self, index: slice) -> list[NDArray[np.uint32]]: ...
    def __getitem__(self, index: int | slice) -> NDArray[np.uint32] | list[NDArray[np.uint32]]:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        row = range(len(self))[index]
        return self.ids[self.starts[row] : self.starts[row + 1]]

    def __iter__(self) -> Iterator[NDArray[np.uint32]]:
        return (self.ids[start:end] for start, end in pairwise(self.starts.tolist()))

    def __repr__(self) -> str:
        return f"<anytok.Ragged of {len(self)} rows and {len(self.ids)} ids>"

    def tolist(self) -> list[list[int]]:
        ids = self.ids.data
        return [list_ids(ids[start:end]) for start, end in pairwise(self.starts.tolist())]
