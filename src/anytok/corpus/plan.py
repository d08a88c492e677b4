"""Divides the inputs into units of work.

The division depends on the inputs and the shard size alone, never on the machine, so every run gives the same bytes.
"""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from anytok.corpus.inputs import Source
from anytok.corpus.manifest import Options
from anytok.errors import TokenizerError
from anytok.support import lfs

# How much input is parsed and encoded at a time. A shard can end only between blocks.
BLOCK_BYTES = 2 << 20


class Piece(NamedTuple):
    """The lines that start from byte `start` up to `end` of an input, or those row groups. `size` is in bytes."""

    input: int
    source: Source
    start: int
    end: int
    size: int


class Unit(NamedTuple):
    number: int
    pieces: list[Piece]

    @property
    def size(self) -> int:
        return sum(piece.size for piece in self.pieces)


def plan_units(sources: list[Source], options: Options) -> list[Unit]:
    units = [Unit(0, [])]
    filled = 0
    for index, source in enumerate(sources):
        for start, end, size in _divide(source, options):
            pieces = units[-1].pieces
            if pieces and (filled + size > options.shard_size or pieces[-1].input == index):
                units.append(Unit(len(units), []))
                filled = 0
            units[-1].pieces.append(Piece(index, source, start, end, size))
            filled += size
    return units


def plan_digest(units: list[Unit]) -> str:
    """Keeps a release that divides the work differently from finishing another's run."""
    layout = [[(piece.input, piece.start, piece.end) for piece in unit.pieces] for unit in units]
    return sha256(repr((BLOCK_BYTES, layout)).encode()).hexdigest()


def _divide(source: Source, options: Options) -> Iterator[tuple[int, int, int]]:
    size = source.input.size
    if source.input.format == "parquet":
        yield from _divide_row_groups(source, options)
    elif source.compression or options.encoding or (source.input.format == "text" and not options.lines):
        yield 0, size, size
    else:
        count = -(-size // options.shard_size)
        for index in range(count):
            start, end = size * index // count, size * (index + 1) // count
            yield start, end, end - start


def _divide_row_groups(source: Source, options: Options) -> Iterator[tuple[int, int, int]]:
    with source.open() as file:
        lfs.refuse_pointer(file.read(64), source.input.name)
        sizes = row_group_sizes(source, pq.ParquetFile(file), options.field)
    start = filled = 0
    for index, size in enumerate(sizes):
        if filled and filled + size > options.shard_size:
            yield start, index, filled
            start, filled = index, 0
        filled += size
    yield start, len(sizes), filled


def row_group_sizes(source: Source, parquet: Any, field: str) -> list[int]:
    """The uncompressed bytes that the column `field` has in each row group."""
    schema = parquet.schema_arrow
    if schema.names.count(field) != 1:
        raise TokenizerError(
            f"{source.input.name} has no single column {field!r}; choose from {schema.names} with --field"
        )
    kind = schema.field(field).type
    values = kind.value_type if pa.types.is_dictionary(kind) else kind
    if not str(values).startswith(("string", "large_string", "binary", "large_binary", "null")):
        raise TokenizerError(f"the column {field!r} of {source.input.name} holds {kind}; choose text with --field")
    column = [leaf.path for leaf in parquet.schema].index(field)
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    return [group.column(column).total_uncompressed_size for group in groups]
