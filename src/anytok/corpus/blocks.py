"""Reads a piece of an input as blocks of whole records, which any thread can then parse and encode."""

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from io import BufferedReader
from typing import Any, Literal, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from anytok import limits
from anytok.corpus.manifest import Options
from anytok.corpus.plan import BLOCK_BYTES, Piece, row_group_sizes
from anytok.errors import TokenizerError
from anytok.support import lfs

# A column that repeats its texts is stored in far fewer bytes than it has once read.
_MOST_ROWS = 2048


class Block(NamedTuple):
    """`content` is bytes, or an Arrow array for a "column". `progress` is its share of the piece's size."""

    piece: Piece
    kind: Literal["jsonl", "lines", "file", "column", "too long"]
    content: Any
    size: int
    progress: int


def read_blocks(piece: Piece, options: Options) -> Iterator[Block]:
    source = piece.source
    block_bytes = min(BLOCK_BYTES, options.shard_size // 4 + 1)
    with source.open() as file:
        if source.input.format == "parquet":
            yield from _column_blocks(piece, file, options.field, block_bytes)
            return
        stream = file
        if piece.start == 0:
            lfs.refuse_pointer(file.peek(), source.input.name)
            if source.compression:
                stream = BufferedReader(pa.CompressedInputStream(file, source.compression), 1 << 16)
            _check_start(piece, stream.peek(), options)
            if options.encoding:
                recoded = pa.transcoding_input_stream(pa.PythonFile(stream, "r"), options.encoding, "utf-8")
                stream = BufferedReader(recoded, 1 << 16)
        if source.input.format == "text" and not options.lines:
            yield _file_block(piece, stream)
        else:
            yield from _line_blocks(piece, file, stream, block_bytes)
        if stream is not file:
            stream.close()


def _check_start(piece: Piece, head: bytes, options: Options) -> None:
    name = piece.source.input.name
    is_wide = head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or b"\0" in head[:2]
    if is_wide and not (options.encoding or "").startswith(("utf-16", "utf-32")):
        raise TokenizerError(f"{name} is UTF-16 or binary; if it is text, name its encoding, as in --encoding utf-16")
    if head.startswith((b"\x1f\x8b", b"\x28\xb5\x2f\xfd")):
        raise TokenizerError(f"{name} is compressed, but its name does not say so; end it with .gz or .zst")


def _file_block(piece: Piece, stream: BufferedReader) -> Block:
    parts, size = [], 0
    while size <= limits.MAX_DOCUMENT_BYTES and (part := stream.read(1 << 16)):
        parts.append(part)
        size += len(part)
    if size > limits.MAX_DOCUMENT_BYTES:
        raise TokenizerError(
            f"{piece.source.input.name} would be one document of over {limits.MAX_DOCUMENT_BYTES >> 20} MiB; "
            "divide it, or pass --lines to make each line a document"
        )
    return Block(piece, "file", b"".join(parts).removeprefix(BOM_UTF8), size, piece.size)


def _line_blocks(piece: Piece, file: BufferedReader, stream: BufferedReader, block_bytes: int) -> Iterator[Block]:
    """`stream` is `file` itself, or else its content, decompressed and in UTF-8."""
    kind: Literal["jsonl", "lines"] = "jsonl" if piece.source.input.format == "jsonl" else "lines"
    if piece.start:
        # The line that reaches into this piece belongs to an earlier one.
        file.seek(piece.start - 1)
        while file.tell() < piece.end and file.readline(BLOCK_BYTES)[-1:] not in (b"\n", b""):
            pass
    reported = piece.start
    while (wanted := min(block_bytes, piece.end - file.tell()) if stream is file else block_bytes) > 0:
        if not (data := stream.read(wanted)):
            break
        whole = data.rfind(b"\n") + 1
        room = limits.MAX_DOCUMENT_BYTES - (len(data) - whole)
        rest = stream.readline(max(room + 1, 0)) if whole < len(data) else b""
        position = min(file.tell(), piece.end)
        if len(rest) > room and not rest.endswith(b"\n"):
            while stream.readline(BLOCK_BYTES)[-1:] not in (b"\n", b""):
                pass
            yield Block(piece, kind, data[:whole], whole, 0)
            yield Block(piece, "too long", b"", 0, position - reported)
        else:
            yield Block(piece, kind, data + rest, len(data) + len(rest), position - reported)
        reported = position


def _column_blocks(piece: Piece, file: BufferedReader, field: str, block_bytes: int) -> Iterator[Block]:
    parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    sizes = row_group_sizes(piece.source, parquet, field)
    for group in range(piece.start, piece.end):
        row_bytes = sizes[group] / max(parquet.metadata.row_group(group).num_rows, 1)
        rows = max(1, min(int(block_bytes / max(row_bytes, 1)), _MOST_ROWS))
        for batch in parquet.iter_batches(rows, row_groups=[group], columns=[field], use_threads=False):
            column = batch.column(field).cast(pa.large_binary())
            yield Block(piece, "column", column, column.total_values_length, int(len(column) * row_bytes))
