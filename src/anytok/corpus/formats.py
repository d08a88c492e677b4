"""The layouts of shards. All numbers are little-endian."""

import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from anytok.corpus.drafts import Draft
from anytok.corpus.manifest import Options, TokenizerRecord
from anytok.errors import TokenizerError, UnsupportedError


class Writer:
    """Writes one shard. By itself it writes bare ids."""

    # The ids are in the first. They appear in the reverse order, so whoever sees the ids finds the rest.
    suffixes: ClassVar[tuple[str, ...]]
    # Each type of id, after the largest vocabulary for which it is chosen.
    dtypes: ClassVar[tuple[tuple[int, str], ...]]

    def __init__(self, drafts: list[Draft], options: Options, tokenizer: TokenizerRecord) -> None:
        self.drafts, self.tokenizer = drafts, tokenizer
        self.width = np.dtype(options.dtype).itemsize
        self.lengths: list[NDArray[np.int32]] = []

    def add(self, ids: NDArray[Any], lengths: NDArray[np.int32]) -> None:
        self.drafts[0].write(ids.data)
        self.lengths.append(lengths)

    def finish(self) -> None:
        pass

    def abandon(self) -> None:
        pass

    def _write_ends(self, draft: Draft, convert: Callable[[NDArray[np.int64], NDArray[np.int32]], Any]) -> int:
        """Write what `convert` makes of each document's end and length, and return the last end."""
        total = 0
        for lengths in self.lengths:
            ends = np.cumsum(lengths, dtype=np.int64) + total
            draft.write(convert(ends, lengths).data)
            total = int(ends[-1])
        return total


class NanoGPT(Writer):
    suffixes = (".bin",)
    dtypes = ((1 << 16, "uint16"),)


class Megatron(Writer):
    suffixes = (".bin", ".idx")
    dtypes = ((65_499, "uint16"), (1 << 31, "int32"))

    def finish(self) -> None:
        index = self.drafts[1]
        count = sum(map(len, self.lengths))
        index.write(struct.pack("<9sQBQQ", b"MMIDIDX", 1, 8 if self.width == 2 else 4, count, count + 1))
        for lengths in self.lengths:
            index.write(lengths.data)
        self._write_ends(index, lambda ends, lengths: (ends - lengths) * self.width)
        # Each document is one sequence.
        for start in range(0, count + 1, 1 << 20):
            index.write(np.arange(start, min(start + (1 << 20), count + 1), dtype=np.int64).data)


class Datatrove(Writer):
    suffixes = (".ds", ".ds.index", ".ds.metadata")
    dtypes = ((1 << 16, "uint16"), (1 << 32, "uint32"))

    def finish(self) -> None:
        total = self._write_ends(self.drafts[1], lambda ends, _: ends)
        # Readers split the first line at "|". The last is for people: the count in millions of tokens.
        name = " ".join(self.tokenizer.name.replace("|", " ").splitlines())
        self.drafts[2].write(f"{name}|{self.width}\n{total}\n{total / 1e6:.2f} MT".encode())


class Parquet(Writer):
    suffixes = (".parquet",)
    dtypes = ((1 << 31, "int32"),)
    SCHEMA = pa.schema([("input_ids", pa.list_(pa.int32()))])
    ROW_GROUP_BYTES = 16 << 20

    def __init__(self, drafts: list[Draft], options: Options, tokenizer: TokenizerRecord) -> None:
        super().__init__(drafts, options, tokenizer)
        self.parquet = pq.ParquetWriter(drafts[0], self.SCHEMA, compression="zstd", write_statistics=False)
        self.rows: list[Any] = []
        self.waiting = 0

    def add(self, ids: NDArray[Any], lengths: NDArray[np.int32]) -> None:
        starts = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
        self.rows.append(pa.ListArray.from_arrays(starts, ids))
        self.waiting += ids.nbytes + starts.nbytes
        if self.waiting >= self.ROW_GROUP_BYTES:
            self._write_row_group()

    def _write_row_group(self) -> None:
        if self.rows:
            self.parquet.write_table(pa.table([pa.chunked_array(self.rows)], schema=self.SCHEMA))
        self.rows, self.waiting = [], 0

    def finish(self) -> None:
        self._write_row_group()
        self.parquet.close()

    def abandon(self) -> None:
        # Otherwise it would write its footer when it is collected, to a file that is closed by then.
        with suppress(OSError, pa.ArrowException):
            self.parquet.close()
        self.parquet.is_open = False


FORMATS: dict[str, type[Writer]] = {
    "megatron": Megatron,
    "nanogpt": NanoGPT,
    "datatrove": Datatrove,
    "parquet": Parquet,
}


def choose_dtype(format: str, vocab_size: int) -> str:
    if format not in FORMATS:
        raise TokenizerError(f"there is no shard format {format!r}; choose from {', '.join(FORMATS)}")
    for most, dtype in FORMATS[format].dtypes:
        if vocab_size <= most:
            return dtype
    raise UnsupportedError(
        f"the {format} format holds {most:,} different ids, but this tokenizer has {vocab_size:,}; "
        "choose megatron, datatrove or parquet"
    )
