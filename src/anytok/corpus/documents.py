"""Encoded documents, as they pass from the encoder to the shards."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anytok.corpus.manifest import Options

# The ids of a conversation carry their mask in this bit, so it follows them through splitting, shuffling and packing.
LEARNT = np.uint32(1 << 31)
IGNORED_LABEL = -100


def working_dtype(options: Options) -> np.dtype[Any]:
    return np.dtype("uint32" if options.chat else options.dtype)


class Documents(NamedTuple):
    """All the ids end to end, and each document's number of them. If packed, also the documents in each row."""

    ids: NDArray[Any]
    lengths: NDArray[np.int32]
    per_row: NDArray[np.int32] | None = None

    @property
    def bounds(self) -> NDArray[np.int64]:
        return bounds_of(self.lengths)

    @property
    def row_lengths(self) -> NDArray[np.int32]:
        return self.lengths if self.per_row is None else np.diff(self.bounds[bounds_of(self.per_row)]).astype(np.int32)

    def take(self, indices: NDArray[Any] | Sequence[int]) -> "Documents":
        chosen = np.asarray(indices, np.intp)
        return self.slices(self.bounds[chosen], self.lengths[chosen])

    def slices(self, starts: NDArray[Any], lengths: NDArray[Any]) -> "Documents":
        ids = self.ids.data
        joined = b"".join(
            [ids[start:end] for start, end in zip(starts.tolist(), (starts + lengths).tolist(), strict=True)]
        )
        return Documents(np.frombuffer(joined, self.ids.dtype), lengths.astype(np.int32))

    def count_each(self, marked: NDArray[np.bool_]) -> NDArray[np.int64]:
        """How many of each document's ids are marked."""
        return np.diff(np.flatnonzero(marked).searchsorted(self.bounds))


def joined(parts: Sequence[Documents]) -> Documents:
    return Documents(np.concatenate([part.ids for part in parts]), np.concatenate([part.lengths for part in parts]))


def bounds_of(lengths: NDArray[Any]) -> NDArray[np.int64]:
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=bounds[1:])
    return bounds
