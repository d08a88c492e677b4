"""Parquet and Arrow files, whose rows come in groups."""

import json
from collections.abc import Callable, Iterator
from io import BufferedReader
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from anytok.chat.records import CHAT_FIELDS
from anytok.corpus.reading.source import Reading, Source
from anytok.errors import TokenizerError
from anytok.support import lfs
from anytok.support.text_files import compression_of

# A column that repeats its texts is stored in far fewer bytes than it has once read.
_MOST_ROWS = 2048
_TEXT_TYPES = ("string", "large_string", "binary", "large_binary", "null")


class Columnar:
    """An Arrow stream has no index, so all of it is one group."""

    def __init__(self, source: Source, file: BufferedReader, reading: Reading) -> None:
        self._source, self._reading = source, reading
        self._parquet = None
        head = file.read(64)
        lfs.refuse_pointer(head, source.input.name)
        if compression_of(source.input.name):
            raise TokenizerError(f"{source.input.name} cannot be read while it is compressed; decompress it")
        file.seek(0)
        if source.input.format == "parquet":
            self._parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            schema = self._parquet.schema_arrow
        elif head.startswith(b"ARROW1"):
            indexed = pa.ipc.open_file(file)
            schema, self._batches = indexed.schema, map(indexed.get_batch, range(indexed.num_record_batches))
        else:
            self._batches = pa.ipc.open_stream(file)
            schema = self._batches.schema  # type: ignore[attr-defined]
        self._path = [reading.field] if reading.field in schema.names else reading.field.split(".")
        self._names = [name for name in schema.names if name == self._path[0] or (reading.chat and name in CHAT_FIELDS)]
        if not self._names or len(set(self._names)) < len(self._names):
            wanted = "column of conversations" if reading.chat and not reading.field else f"column {reading.field!r}"
            raise TokenizerError(f"{source.input.name} has no single {wanted}; choose from {schema.names} with --field")
        self.gives_texts = not reading.chat and self._leads_to_text(schema.field(self._path[0]).type)

    def _leads_to_text(self, kind: Any) -> bool:
        """False if the path goes through a list, a map or JSON, which are followed a row at a time."""
        name, field = self._source.input.name, self._reading.field
        for key in self._path[1:]:
            if not pa.types.is_struct(kind):
                return False
            if kind.get_field_index(key) < 0:
                raise TokenizerError(f"{name} has no column {field!r}; choose from {kind.names} for {key!r} in --field")
            kind = kind.field(key).type
        if not str(kind.value_type if pa.types.is_dictionary(kind) else kind).startswith(_TEXT_TYPES):
            raise TokenizerError(
                f"the column {field!r} of {name} holds {kind}; choose text with --field, or pass --chat"
            )
        return True

    def group_sizes(self) -> list[int]:
        """The uncompressed bytes of the wanted columns in each group."""
        if self._parquet is None:
            return [self._source.input.size or 0]
        starts = tuple(f"{name}." for name in self._names)
        leaves = [at for at, leaf in enumerate(self._parquet.schema) if f"{leaf.path}.".startswith(starts)]
        groups = map(self._parquet.metadata.row_group, range(self._parquet.num_row_groups))
        return [sum(group.column(leaf).total_uncompressed_size for leaf in leaves) for group in groups]

    def batches(self, groups: range, block_bytes: int) -> Iterator[tuple[Any, int]]:
        """Record batches of the wanted columns, each with its share of the groups' size."""
        if self._parquet is None:
            for whole in self._batches:
                row_bytes = whole.nbytes / max(len(whole), 1)
                rows = _rows(block_bytes, row_bytes)
                for start in range(0, len(whole), rows):
                    # A copy, since a slice would keep all of its batch in memory.
                    batch = pa.concat_batches([whole.select(self._names).slice(start, rows)])
                    yield batch, int(len(batch) * row_bytes)
            return
        sizes = self.group_sizes()
        for group in groups:
            row_bytes = sizes[group] / max(self._parquet.metadata.row_group(group).num_rows, 1)
            rows = _rows(block_bytes, row_bytes)
            for batch in self._parquet.iter_batches(rows, row_groups=[group], columns=self._names, use_threads=False):
                yield batch, int(len(batch) * row_bytes)

    def texts(self, batch: Any) -> Any:
        column = batch.column(self._path[0])
        for key in self._path[1:]:
            # Unlike `field`, this makes the members of a null struct null.
            column = column.flatten()[column.type.get_field_index(key)]
        return column.cast(pa.large_binary())


def _rows(block_bytes: int, row_bytes: float) -> int:
    return max(1, min(int(block_bytes / max(row_bytes, 1)), _MOST_ROWS))


def restorer(kind: Any) -> Callable[[Any], Any]:
    """What turns a value of this Arrow type back into the JSON that it was made from.

    A struct has every key that any row has, so a tool call would gain the arguments of all other tools, as nulls.
    """
    restore: Callable[[Any], Any]
    if getattr(kind, "extension_name", None) == "arrow.json":
        restore = json.loads
    elif pa.types.is_struct(kind):
        members = {member.name: restorer(member.type) for member in kind}
        return lambda row: row and {key: members[key](value) for key, value in row.items() if value is not None}
    elif pa.types.is_map(kind):
        item = restorer(kind.item_type)
        restore = lambda pairs: {key: item(value) for key, value in pairs}  # noqa: E731
    elif pa.types.is_nested(kind) and hasattr(kind, "value_type"):
        item = restorer(kind.value_type)
        restore = lambda values: list(map(item, values))  # noqa: E731
    else:
        return lambda value: value
    return lambda value: None if value is None else restore(value)
