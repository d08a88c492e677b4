"""Divides the inputs into units of work.

The division depends on the inputs and the unit size alone, never on the machine, so every run gives the same bytes.
"""

from collections.abc import Iterator
from hashlib import sha256
from itertools import pairwise
from typing import NamedTuple

from xxhash import xxh3_128

from anytok.corpus.reading.columns import Columnar
from anytok.corpus.reading.source import Reading, Source
from anytok.support.text_files import COLUMNAR_FORMATS, compression_of

# How much input is parsed and encoded at a time. A shard can end only between blocks.
BLOCK_BYTES = 2 << 20


class Piece(NamedTuple):
    """Number `part` of the `parts` of an input: the lines that start from byte `start` up to `end`, or those groups of
    rows. `size` is in bytes."""

    input: int
    source: Source
    start: int
    end: int
    size: int
    part: int
    parts: int

    def checksum(self) -> str:
        """Of this piece's share of a local file's bytes. In a store, the file's tag does as much."""
        if self.source.system is not None:
            return ""
        size, checksum = self.source.input.size or 0, xxh3_128()
        start, end = size * self.part // self.parts, size * (self.part + 1) // self.parts
        with self.source.open() as file:
            file.seek(start)
            for at in range(start, end, 1 << 20):
                checksum.update(file.read(min(1 << 20, end - at)))
        return checksum.hexdigest()


class Unit(NamedTuple):
    number: int
    pieces: list[Piece]

    @property
    def size(self) -> int:
        return sum(piece.size for piece in self.pieces)


def plan_units(sources: list[Source], reading: Reading, size: int, first_input: int = 0, first: int = 0) -> list[Unit]:
    """The inputs are numbered from `first_input`, and the units from `first`."""
    units = [Unit(first, [])]
    filled = 0
    for index, source in enumerate(sources, first_input):
        parts = list(_divide(source, reading, size))
        for part, (start, end, piece_size) in enumerate(parts):
            if units[-1].pieces and (filled + piece_size > size or part):
                units.append(Unit(first + len(units), []))
                filled = 0
            units[-1].pieces.append(Piece(index, source, start, end, piece_size, part, len(parts)))
            filled += piece_size
    return units


def plan_digest(units: list[Unit]) -> str:
    """Keeps a release that divides the work differently from finishing another's run."""
    layout = [[(piece.input, piece.start, piece.end) for piece in unit.pieces] for unit in units]
    return sha256(repr((BLOCK_BYTES, layout)).encode()).hexdigest()


def has_line_records(source: Source, reading: Reading) -> bool:
    return source.input.format == "jsonl" or (source.input.format == "text" and reading.lines)


def _divide(source: Source, reading: Reading, most: int) -> Iterator[tuple[int, int, int]]:
    size = source.input.size
    if source.input.format in COLUMNAR_FORMATS and size != 0:
        with source.open() as file:
            sizes = Columnar(source, file, reading).group_sizes()
        yield from _divide_groups(sizes, most)
    elif size is None or compression_of(source.input.name) or reading.encoding or not has_line_records(source, reading):
        yield 0, size or 0, size or 0
    elif size or not reading.as_first_version:
        count = -(-size // most) or 1
        yield from ((start, end, end - start) for start, end in pairwise(size * at // count for at in range(count + 1)))


def _divide_groups(sizes: list[int], most: int) -> Iterator[tuple[int, int, int]]:
    start = filled = 0
    for index, size in enumerate(sizes):
        if filled and filled + size > most:
            yield start, index, filled
            start, filled = index, 0
        filled += size
    yield start, len(sizes), filled
