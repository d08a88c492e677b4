"""Reads the shards of a folder, in any of the formats."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any, overload

import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray

from anytok.corpus.documents import IGNORED_LABEL, bounds_of
from anytok.corpus.manifest import SPLITS, Manifest, Options, Shard
from anytok.corpus.reading.source import explaining
from anytok.corpus.writing.folder import Folder, read_manifest
from anytok.corpus.writing.formats import LLMC_HEADER_BYTES, MEGATRON_HEADER
from anytok.errors import TokenizerError
from anytok.support.options import check_choice

# Each mapped file holds a descriptor, of which a process may have few.
_OPEN_SHARDS = 48


class Row(dict[str, NDArray[np.int64]]):
    """One document, or one packed row of them.

    `ids` are as they are stored, `mask` is true for each id that is learnt, and `starts` has each document's start.
    As a dictionary it is an example for PyTorch's, transformers' and TRL's collators: `input_ids`, with `labels` if
    there are conversations and `seq_lengths` if they are packed.
    """

    ids: NDArray[Any]
    mask: NDArray[np.bool_]
    starts: NDArray[np.int64]


class Shards(Sequence[Row]):
    """The rows of one split. It is a map-style dataset for PyTorch, and is pickled without its files' content."""

    def __init__(self, folder: Folder, manifest: Manifest, split: str) -> None:
        self.folder, self.manifest, self.split = folder, manifest, split
        self.shards = [shard for shard in manifest.shards if shard.split == split]
        is_undivided = manifest.options.format in ("nanogpt", "llmc") and _separator(manifest.options) is None
        self._firsts = [0, *accumulate(1 if is_undivided else shard.rows for shard in self.shards)]
        self._opened = lru_cache(_OPEN_SHARDS)(self._open)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shards, (self.folder, self.manifest, self.split)

    def __repr__(self) -> str:
        return f"<anytok.corpus.Shards of {len(self)} rows in {self.folder.label!r}>"

    def __len__(self) -> int:
        return self._firsts[-1]

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no row {index} among {len(self)}")
        index = range(len(self))[index]
        number = bisect_right(self._firsts, index) - 1
        with explaining(f"{self.folder.label}/{self.shards[number].name}"):
            ids, mask, starts = self._opened(number).row(index - self._firsts[number])
        row = Row(input_ids=ids.astype(np.int64))
        row.ids = ids
        row.mask = np.ones(len(ids), bool) if mask is None else mask
        row.starts = np.zeros(1, np.int64) if starts is None else starts
        if mask is not None:
            row["labels"] = np.where(mask, row["input_ids"], IGNORED_LABEL)
        if starts is not None:
            row["seq_lengths"] = np.diff(starts, append=len(ids))
        return row

    def __iter__(self) -> Iterator[Row]:
        return map(self.__getitem__, range(len(self)))

    def verify(self) -> bool:
        """Reads every file of the split. Raises a `TokenizerError` that names those whose checksum is wrong."""
        verify_splits(self.folder, self.manifest, [self.split])
        return True

    def _open(self, number: int) -> "_Binary | _Parquet":
        shard, options = self.shards[number], self.manifest.options
        for file in shard.files:
            path = self.folder.path_of(file.name)
            if not self.folder.system.exists(path) or self.folder.system.size(path) != file.size:
                raise _damage(self.folder, self.folder.faults([file]))
        return (_Parquet if options.format == "parquet" else _Binary)(self.folder, shard, options)


def open_shards(folder: str | os.PathLike[str], split: str = "train") -> Shards:
    """The rows of a folder that `write_shards` has completed. `split` is "train" or "validation"."""
    check_choice("split", split, SPLITS)
    place, manifest = Folder(folder), read_manifest(folder)
    if not manifest.complete:
        raise TokenizerError(f"the run into {place.label} is not complete; run the same command again to finish it")
    if split == "validation" and not manifest.options.validation:
        raise TokenizerError(f"{place.label} has no validation split; write one with --validation")
    return Shards(place, manifest, split)


def verify_splits(folder: Folder, manifest: Manifest, splits: Sequence[str]) -> None:
    """Other readers take every file that looks like a shard, so a stray copy would be trained on twice."""
    files = [file for shard in manifest.shards if shard.split in splits for file in shard.files]
    with explaining(folder.label):
        if faults := folder.faults(files):
            raise _damage(folder, faults)
        present = {name for place in ("", *splits) for name in folder.names(place)} - {file.name for file in files}
    if strays := sorted(name for name in present if re.search(r"(^|/)[^./]*shard-\d{6}-\d{5}", name)):
        raise TokenizerError(f"in {folder.label}, {_some(strays)} must be moved away, since the run did not write that")


def _damage(folder: Folder, faults: dict[str, str]) -> TokenizerError:
    listed = _some([f"{name} {fault}" for name, fault in faults.items()])
    return TokenizerError(f"in {folder.label}, {listed}; run `anytok corpus` again as before to repair it")


def _some(files: list[str]) -> str:
    return ", ".join(files[:10]) + f" and {len(files) - 10:,} more files too" * (len(files) > 10)


Parts = tuple[NDArray[Any], NDArray[np.bool_] | None, NDArray[np.int64] | None]


class _Remote:
    """Stands for the memory map of a file in a store: a slice of it is a request for that range."""

    def __init__(self, folder: Folder, name: str, dtype: np.dtype[Any], offset: int, length: int) -> None:
        self._folder, self._name, self._dtype, self._offset, self._length = folder, name, dtype, offset, length

    def __getitem__(self, where: slice) -> NDArray[Any]:
        start, end = (self._offset + at * self._dtype.itemsize for at in where.indices(self._length)[:2])
        return np.frombuffer(self._folder.read(self._name, start, end), self._dtype)


class _Binary:
    def __init__(self, folder: Folder, shard: Shard, options: Options) -> None:
        def mapped(suffix: str, dtype: Any, length: int, offset: int = 0) -> Any:
            if not folder.is_local or not length:
                return _Remote(folder, shard.name + suffix, np.dtype(dtype), offset, length)
            return np.asarray(np.memmap(folder.path_of(shard.name + suffix), dtype, "r", offset, length))

        offset = LLMC_HEADER_BYTES if options.format == "llmc" else 0
        self._ids = mapped(".ds" if options.format == "datatrove" else ".bin", options.dtype, shard.tokens, offset)
        self._mask = mapped(".mask", bool, shard.tokens) if options.chat else None
        self._starts = mapped(".starts", "<i8", shard.documents)[:] if options.pack else None
        # Where each row starts or ends, in units of `_scale` ids. Mapping these keeps the opening of a shard cheap.
        self._tokens, self._scale, self._has_ends = shard.tokens, 1, options.format != "megatron"
        if options.format == "megatron":
            self._places = mapped(".idx", "<i8", shard.rows, MEGATRON_HEADER.size + 4 * shard.rows)[:]
            self._scale = np.dtype(options.dtype).itemsize
        elif options.format == "datatrove":
            self._places = mapped(".ds.index", "<i8", shard.rows)[:]
        else:
            self._places = _ends(self._ids[:], shard, options)

    def row(self, index: int) -> Parts:
        first = index - self._has_ends
        start = int(self._places[first]) // self._scale if first >= 0 else 0
        end = int(self._places[first + 1]) // self._scale if first + 1 < len(self._places) else self._tokens
        starts = self._starts
        if starts is not None:
            starts = starts[starts.searchsorted(start) : starts.searchsorted(end)] - start
        return self._ids[start:end], None if self._mask is None else self._mask[start:end], starts


def _separator(options: Options) -> int | None:
    """The id that shows where the documents are, in a format without an index."""
    if options.parse_special or options.overlong == "truncate":
        return None
    return options.suffix[-1] if options.suffix else next(iter(options.prefix), None)


def _ends(ids: NDArray[Any], shard: Shard, options: Options) -> NDArray[np.int64]:
    if (separator := _separator(options)) is None:
        return np.array([len(ids)])
    places, each = np.flatnonzero(ids == separator), (options.prefix + options.suffix).count(separator)
    if len(places) != each * shard.documents:
        raise TokenizerError(
            f"the documents of {shard.name} cannot be told apart, since their text has the id {separator} too; "
            "write them in a format with an index, such as megatron"
        )
    return places[each - 1 :: each] + 1 if options.suffix else np.append(places[each::each], len(ids))


class _Parquet:
    """Its pages are compressed, so the group of rows that was read last is kept."""

    def __init__(self, folder: Folder, shard: Shard, options: Options) -> None:
        path = folder.path_of(shard.files[0].name)
        self._file = (
            pq.ParquetFile(path, memory_map=True) if folder.is_local else pq.ParquetFile(folder.system.open(path))
        )
        groups = map(self._file.metadata.row_group, range(self._file.num_row_groups))
        self._firsts = [0, *accumulate(group.num_rows for group in groups)]
        self._held: tuple[int, Any] = -1, None

    def row(self, index: int) -> Parts:
        number, table = self._held
        if number != (wanted := bisect_right(self._firsts, index) - 1):
            table = self._file.read_row_group(wanted, use_threads=False)
            self._held = wanted, table
        row = {name: table[name][index - self._firsts[wanted]].values.to_numpy() for name in table.column_names}
        mask = row["labels"] != IGNORED_LABEL if "labels" in row else None
        return row["input_ids"], mask, bounds_of(row["seq_lengths"])[:-1] if "seq_lengths" in row else None
