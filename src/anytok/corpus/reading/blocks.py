"""Reads a piece of an input as blocks of whole records, which any thread can then parse and encode."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from io import BufferedReader, TextIOWrapper
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from anytok import limits
from anytok.corpus.reading.columns import Columnar
from anytok.corpus.reading.plan import BLOCK_BYTES, Piece, has_line_records
from anytok.corpus.reading.source import Reading, Source
from anytok.corpus.reading.streamed import Records, csv_records, json_records
from anytok.errors import TokenizerError
from anytok.support.text_files import COLUMNAR_FORMATS, check_start, decompressed

_LONE_CR = re.compile(rb"\r(?!\n)")


class Block(NamedTuple):
    """`progress` is its share of the piece's size. `content` depends on the `kind`:

    jsonl, lines, file: bytes; column: an Arrow array of texts; rows: an Arrow record batch; records: a list, of which
    an item is a parsed record, the error that stands for a bad one, or None for a blank.
    """

    kind: Literal["jsonl", "lines", "file", "column", "rows", "records"]
    content: Any
    size: int
    progress: int


def read_blocks(piece: Piece, reading: Reading, block_bytes: int = BLOCK_BYTES) -> Iterator[Block]:
    source = piece.source
    name, format = source.input.name, source.input.format
    if format in COLUMNAR_FORMATS:
        if source.input.size != 0:
            yield from _column_blocks(piece, reading, block_bytes)
        return
    with source.open(seeks=piece.parts > 1) as file:
        stream = file if piece.start else content_of(source, file, reading.encoding)
        if has_line_records(source, reading):
            yield from _line_blocks(piece, file, stream, block_bytes, not reading.as_first_version)
        elif format == "text":
            if (block := _file_block(piece, stream)).content or reading.as_first_version:
                yield block
        else:
            text = TextIOWrapper(stream, "utf-8-sig", newline="")
            records = json_records(text, name) if format == "json" else csv_records(text, name, format, reading)
            yield from _record_blocks(records, file, block_bytes)
        if stream is not file:
            stream.close()


def content_of(source: Source, file: BufferedReader, encoding: str | None) -> BufferedReader:
    """A file's text in UTF-8. That is `file` itself, unless it is compressed or in another encoding."""
    stream = decompressed(file, source.input.name)
    check_start(stream.peek(), source.input.name, encoding)
    if encoding is None:
        return stream
    return BufferedReader(pa.transcoding_input_stream(pa.PythonFile(stream, "r"), encoding, "utf-8"), 1 << 16)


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
    return Block("file", b"".join(parts).removeprefix(BOM_UTF8), size, piece.size)


def _line_blocks(piece: Piece, file: BufferedReader, stream: BufferedReader, most: int, cr: bool) -> Iterator[Block]:
    """With `cr`, a CR by itself ends a line too, and is LF in the blocks."""
    kind: Literal["jsonl", "lines"] = "jsonl" if piece.source.input.format == "jsonl" else "lines"
    is_measured = stream is file and piece.source.input.size is not None
    if piece.start:
        # The line that reaches into this piece belongs to an earlier one.
        file.seek(piece.start - 1)
        for _ in _rest_of_line(file, file.read(1), cr):
            if file.tell() >= piece.end:
                return
    reported = piece.start
    while (wanted := min(most, piece.end - file.tell()) if is_measured else most) > 0:
        if not (data := stream.read(wanted)):
            break
        whole = max(data.rfind(b"\n"), data.rfind(b"\r", -limits.MAX_DOCUMENT_BYTES) if cr else -1) + 1
        parts, length = [data], len(data) - whole
        for part in _rest_of_line(stream, data[-1:], cr):
            length += len(part) - part.endswith(b"\n")
            if length <= limits.MAX_DOCUMENT_BYTES:
                parts.append(part)
        is_too_long = length > limits.MAX_DOCUMENT_BYTES
        data = data[:whole] if is_too_long else b"".join(parts)
        if cr and b"\r" in data:
            data = _LONE_CR.sub(b"\n", data)
        position = min(file.tell(), piece.end)
        yield Block(kind, data, len(data), position - reported)
        reported = position
        if is_too_long:
            yield Block("records", [TokenizerError(f"it is longer than {limits.MAX_DOCUMENT_BYTES >> 20} MiB")], 0, 0)


def _rest_of_line(stream: BufferedReader, last: bytes, cr: bool) -> Iterator[bytes]:
    """Reads up to the start of the next line, in parts. `last` is the byte before."""
    while last != b"\n" and (ahead := stream.peek()):
        if cr and last == b"\r":
            if ahead.startswith(b"\n"):
                yield stream.read(1)
            return
        end = ahead.find(b"\n") + 1 or len(ahead)
        part = stream.read((cr and ahead.find(b"\r", 0, end) + 1) or end)
        last = part[-1:]
        yield part


def _record_blocks(records: Records, file: BufferedReader, most: int) -> Iterator[Block]:
    held, size, reported = [], 0, 0
    for record, record_size in records:
        held.append(record)
        size += record_size + 1
        if size >= most:
            yield Block("records", held, size, file.tell() - reported)
            held, size, reported = [], 0, file.tell()
    yield Block("records", held, size, file.tell() - reported)


def _column_blocks(piece: Piece, reading: Reading, most: int) -> Iterator[Block]:
    with piece.source.open() as file:
        table = Columnar(piece.source, file, reading)
        for batch, progress in table.batches(range(piece.start, piece.end), most):
            if table.gives_texts:
                column = table.texts(batch)
                yield Block("column", column, column.total_values_length, progress)
            else:
                yield Block("rows", batch, progress, progress)
