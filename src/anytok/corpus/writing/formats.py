"""The layouts of shards. All numbers are little-endian."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from anytok.corpus.documents import IGNORED_LABEL, LEARNT, Documents, bounds_of
from anytok.corpus.manifest import Options, TokenizerRecord
from anytok.corpus.writing.folder import Draft
from anytok.errors import TokenizerError, UnsupportedError

MEGATRON_HEADER = struct.Struct("<9sQBQQ")
LLMC_HEADER_BYTES = 1024


class Writer:
    """Writes one shard, to a draft for each of its `suffixes`. By itself it writes bare ids."""

    # The ids are in the first. They appear in the reverse order, so whoever sees the ids finds the rest.
    SUFFIXES: ClassVar[tuple[str, ...]]
    # Each type of id, after the largest vocabulary for which it is chosen.
    DTYPES: ClassVar[tuple[tuple[int, str], ...]]
    # Whether its readers take rows, and not one stream of ids which they cut themselves.
    HAS_ROWS = False

    def __init__(self, drafts: dict[str, Draft], options: Options, tokenizer: TokenizerRecord) -> None:
        self.drafts, self.options, self.tokenizer = drafts, options, tokenizer
        self.ids = drafts[self.SUFFIXES[0]]
        self.width = np.dtype(options.dtype).itemsize
        self.lengths: list[NDArray[np.int32]] = []
        self.tokens = 0
        self.start()

    @classmethod
    def suffixes(cls, options: Options) -> tuple[str, ...]:
        return cls.SUFFIXES

    def start(self) -> None:
        pass

    def add(self, documents: Documents) -> None:
        self.ids.write(documents.ids.data)
        self.lengths.append(documents.row_lengths)
        self.tokens += len(documents.ids)

    def finish(self) -> None:
        pass

    def abandon(self) -> None:
        pass

    def bounds(self) -> Iterator[NDArray[np.int64]]:
        """Those of the rows, a part at a time."""
        total = 0
        for lengths in self.lengths:
            yield (bounds := bounds_of(lengths) + total)
            total = int(bounds[-1])


class NanoGPT(Writer):
    SUFFIXES = (".bin",)
    DTYPES = ((1 << 16, "uint16"),)


class LlmC(Writer):
    SUFFIXES = (".bin",)
    DTYPES = ((1 << 16, "uint16"), (1 << 32, "uint32"))
    # By the width of an id, the magic number and the version: those for GPT-2, and those for Llama 3.
    HEADERS: ClassVar = {2: (20240520, 1), 4: (20240801, 7)}

    def start(self) -> None:
        self.ids.write(bytes(LLMC_HEADER_BYTES))

    def finish(self) -> None:
        if self.tokens >= 1 << 31:
            raise UnsupportedError(f"{self.tokens:,} tokens are too many for a shard of llm.c; lower --shard-size")
        self.ids.overwrite_start(struct.pack("<3i", *self.HEADERS[self.width], self.tokens))


class Megatron(Writer):
    SUFFIXES = (".bin", ".idx")
    DTYPES = ((65_499, "uint16"), (1 << 31, "int32"))
    HAS_ROWS = True

    @classmethod
    def suffixes(cls, options: Options) -> tuple[str, ...]:
        return cls.SUFFIXES + (".mask",) * options.chat + (".starts",) * options.pack

    def add(self, documents: Documents) -> None:
        if self.options.chat:
            self.drafts[".mask"].write((documents.ids >= LEARNT).data)
            documents = documents._replace(ids=(documents.ids & ~LEARNT).astype(self.options.dtype))
        if self.options.pack:
            self.drafts[".starts"].write((documents.bounds[:-1] + self.tokens).data)
        super().add(documents)

    def finish(self) -> None:
        index = self.drafts[".idx"]
        count = sum(map(len, self.lengths))
        index.write(MEGATRON_HEADER.pack(b"MMIDIDX", 1, 8 if self.width == 2 else 4, count, count + 1))
        for lengths in self.lengths:
            index.write(lengths.data)
        for bounds in self.bounds():
            index.write((bounds[:-1] * self.width).data)
        # Each of its documents is one sequence.
        for start in range(0, count + 1, 1 << 20):
            index.write(np.arange(start, min(start + (1 << 20), count + 1), dtype=np.int64).data)


class Datatrove(Writer):
    SUFFIXES = (".ds", ".ds.index", ".ds.metadata")
    DTYPES = ((1 << 16, "uint16"), (1 << 32, "uint32"))

    def finish(self) -> None:
        for bounds in self.bounds():
            self.drafts[".ds.index"].write(bounds[1:].data)
        # Readers split the first line at "|". The last is for people: the count in millions of tokens.
        name = " ".join((self.tokenizer.pretrained or self.tokenizer.name).replace("|", " ").splitlines())
        self.drafts[".ds.metadata"].write(f"{name}|{self.width}\n{self.tokens}\n{self.tokens / 1e6:.2f} MT".encode())


class Parquet(Writer):
    """The columns are those of a dataset that TRL has prepared."""

    SUFFIXES = (".parquet",)
    DTYPES = ((1 << 31, "int32"),)
    HAS_ROWS = True
    # A row is read with all of its group, so small groups serve random access.
    GROUP_TOKENS = 1 << 17
    FIRST_VERSION_GROUP_BYTES = 16 << 20

    def start(self) -> None:
        names = ["input_ids"] + ["labels"] * self.options.chat + ["seq_lengths"] * self.options.pack
        self.schema = pa.schema([(name, pa.list_(pa.int32())) for name in names])
        tuning = {} if self.options.rules == 1 else {"use_dictionary": False}
        self.parquet = pq.ParquetWriter(self.ids, self.schema, compression="zstd", write_statistics=False, **tuning)
        self.batches: list[Any] = []
        self.waiting = 0

    def add(self, documents: Documents) -> None:
        bounds, columns = bounds_of(documents.row_lengths).astype(np.int32), [documents.ids]
        if self.options.chat:
            ids = (documents.ids & ~LEARNT).view(np.int32)
            columns = [ids, np.where(documents.ids >= LEARNT, ids, np.int32(IGNORED_LABEL))]
        lists = [_lists(bounds, column) for column in columns]
        if documents.per_row is not None:
            lists.append(_lists(bounds_of(documents.per_row).astype(np.int32), documents.lengths))
        self.batches.append(pa.RecordBatch.from_arrays(lists, schema=self.schema))
        self.waiting += documents.ids.nbytes + bounds.nbytes
        if self.waiting >= (self.FIRST_VERSION_GROUP_BYTES if self.options.rules == 1 else 4 * self.GROUP_TOKENS):
            self._write_groups()

    def _write_groups(self) -> None:
        if self.batches:
            table = pa.Table.from_batches(self.batches)
            groups = max(self.waiting // (4 * self.GROUP_TOKENS), 1)
            self.parquet.write_table(table, None if self.options.rules == 1 else -(-len(table) // groups))
        self.batches, self.waiting = [], 0

    def finish(self) -> None:
        self._write_groups()
        self.parquet.close()

    def abandon(self) -> None:
        # Otherwise it would write its footer when it is collected, to a file that is closed by then.
        with suppress(OSError, pa.ArrowException):
            self.parquet.close()
        self.parquet.is_open = False


def _lists(bounds: NDArray[np.int32], values: NDArray[np.int32]) -> Any:
    """Made from buffers, since `pa.array` imports pandas if it can, which takes longer than a small run."""
    items = pa.Array.from_buffers(pa.int32(), len(values), [None, pa.py_buffer(values)])
    return pa.Array.from_buffers(pa.list_(pa.int32()), len(bounds) - 1, [None, pa.py_buffer(bounds)], children=[items])


FORMATS: dict[str, type[Writer]] = {
    "megatron": Megatron,
    "nanogpt": NanoGPT,
    "llmc": LlmC,
    "datatrove": Datatrove,
    "parquet": Parquet,
}


def choose_dtype(format: str, vocab_size: int) -> str:
    if format not in FORMATS:
        raise TokenizerError(f"there is no shard format {format!r}; choose from {', '.join(FORMATS)}")
    for most, dtype in FORMATS[format].DTYPES:
        if vocab_size <= most:
            return dtype
    raise UnsupportedError(
        f"the {format} format holds {most:,} different ids, but this tokenizer has {vocab_size:,}; "
        "choose megatron, llmc, datatrove or parquet"
    )
