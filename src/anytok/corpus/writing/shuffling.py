"""Shuffles a corpus that is larger than memory, in two passes.

The first writes what would be each shard as a run: a file of its documents in random order. In the second, each shard
takes an equal share of every run, and shuffles that. Only the documents' lengths are ever held in memory.
"""

import tempfile
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anytok.corpus.documents import Documents, bounds_of
from anytok.corpus.manifest import Run
from anytok.corpus.writing.folder import Draft, Folder

_BATCH_TOKENS = 1 << 19


def random_numbers(count: int, *seed: int) -> NDArray[np.uint64]:
    """NumPy keeps the raw stream of a bit generator the same in every release, unlike that of its methods."""
    return np.random.PCG64(list(seed)).random_raw(count)


class Spool:
    """Documents that wait in a temporary file."""

    def __init__(self, folder: Folder, dtype: np.dtype[Any]) -> None:
        self._file = tempfile.TemporaryFile(dir=folder.scratch)  # noqa: SIM115
        self._dtype = dtype
        self._lengths = [np.empty(0, np.int32)]

    def add(self, documents: Documents) -> None:
        self._file.write(documents.ids.data)
        self._lengths.append(documents.lengths)

    def shuffled(self, *seed: int) -> Iterator[Documents]:
        self._file.flush()
        raw, width = self._file.raw, self._dtype.itemsize

        def read(start: int, length: int) -> bytes:
            raw.seek(start * width)
            return raw.read(length * width)

        lengths = np.concatenate(self._lengths)
        order = random_numbers(len(lengths), *seed).argsort(kind="stable")
        starts, lengths = bounds_of(lengths)[order], lengths[order]
        cuts = np.flatnonzero(np.diff(bounds_of(lengths)[:-1] // _BATCH_TOKENS)) + 1
        for some_starts, some in zip(np.split(starts, cuts), np.split(lengths, cuts), strict=True):
            yield Documents(np.frombuffer(b"".join(map(read, some_starts.tolist(), some.tolist())), self._dtype), some)

    def close(self) -> None:
        self._file.close()


def write_run(draft: Draft, split: str, batches: Iterator[Documents]) -> Run:
    """The ids, and after them the bounds of the documents."""
    lengths = []
    for documents in batches:
        draft.write(documents.ids.data)
        lengths.append(documents.lengths)
    bounds = bounds_of(np.concatenate(lengths))
    draft.write(bounds.data)
    return Run(split, draft.seal(), len(bounds) - 1, int(bounds[-1]))


def read_share(folder: Folder, run: Run, share: int, shares: int, dtype: np.dtype[Any]) -> Iterator[Documents]:
    first, last = run.documents * share // shares, run.documents * (share + 1) // shares
    if first == last:
        return
    name, width = run.file.name, dtype.itemsize
    table = run.tokens * width
    bounds = np.frombuffer(folder.read(name, table + 8 * first, table + 8 * (last + 1)), np.int64)
    cuts = [0, *(np.flatnonzero(np.diff(bounds[:-1] // (8 * _BATCH_TOKENS))) + 1).tolist(), last - first]
    for start, end in pairwise(cuts):
        ids = folder.read(name, int(bounds[start]) * width, int(bounds[end]) * width)
        yield Documents(np.frombuffer(ids, dtype), np.diff(bounds[start : end + 1]).astype(np.int32))
