"""The result of `encode_batch`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, overload

from anytok._kernel import RaggedFields, list_ids
from anytok.support.imports import LazyModule
from anytok.support.memo import cached_property

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
else:
    # It takes 50 ms to import, and then starts threads that compete with the next batch.
    np = LazyModule("numpy")


class Ragged(RaggedFields, Sequence["NDArray[np.uint32]"]):
    """Rows of ids in one flat array: row `i` is `ids[starts[i] : starts[i + 1]]`."""

    id_buffer: Any
    start_buffer: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return Ragged, (self.ids, self.starts)

    @cached_property
    def ids(self) -> NDArray[np.uint32]:
        return np.frombuffer(self.id_buffer, np.uint32)

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return np.frombuffer(self.start_buffer, np.int64)

    @property
    def lengths(self) -> NDArray[np.int64]:
        return self.starts[1:] - self.starts[:-1]

    def __len__(self) -> int:
        return memoryview(self.start_buffer).nbytes // 8 - 1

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
        ids, starts = memoryview(self.id_buffer).cast("B"), memoryview(self.start_buffer).cast("B").cast("q")
        return [list_ids(ids[4 * start : 4 * end]) for start, end in pairwise(starts)]
