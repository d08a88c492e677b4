"""From a block of records to their ids.

A block goes from Arrow's buffers straight to the engine. If anything in it is amiss, it is read again a record at a
time, which finds the lines at fault and accepts the oddities that Arrow does not.
"""

import json
from codecs import BOM_UTF8
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.json
from numpy.typing import NDArray

from anytok import limits
from anytok.corpus.blocks import Block
from anytok.corpus.manifest import Options
from anytok.errors import TokenizerError
from anytok.tokenizer import Tokenizer


class Encoded(NamedTuple):
    """`bad` has the line, counted from 1 within the block, and the reason of each record that was left out."""

    ids: NDArray[Any]
    lengths: NDArray[np.int32]
    lines: int
    bad: list[tuple[int, str]]


class _IrregularError(Exception):
    pass


def encode_block(tokenizer: Tokenizer, options: Options, block: Block) -> Encoded:
    if block.kind == "too long":
        reason = f"it is longer than {limits.MAX_DOCUMENT_BYTES >> 20} MiB"
        return Encoded(np.empty(0, options.dtype), np.empty(0, np.int32), 1, [(1, reason)])
    with suppress(_IrregularError, pa.ArrowInvalid, TokenizerError):
        data, bounds, lines = _texts(block, options.field)
        ids, starts = tokenizer.core.encode_utf8(memoryview(data), bounds.data, True, False, 1)
        lengths = np.diff(np.frombuffer(starts, np.int64)).astype(np.int32)
        return Encoded(np.frombuffer(ids, np.uint32).astype(options.dtype), lengths, lines, [])
    return _encode_each(tokenizer, options, block)


def _texts(block: Block, field: str) -> tuple[Any, NDArray[np.int64], int]:
    """The UTF-8 of all the texts, their bounds in it, and the number of lines."""
    content = block.content
    if block.kind == "column":
        return *_buffers(content), len(content)
    if block.kind == "file":
        return content, np.array([0, len(content)], np.int64), _count_lines(content)
    if block.kind == "lines":
        lines = _split_lines(content)
        texts = [line for line in lines if line.strip()]
        return b"".join(texts), np.cumsum([0, *map(len, texts)], dtype=np.int64), len(lines)
    if not content.removeprefix(BOM_UTF8).startswith(b"{"):
        # Some releases of Arrow crash on a block that starts with `null`.
        raise _IrregularError
    table = pyarrow.json.read_json(
        pa.BufferReader(content),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1),
        pyarrow.json.ParseOptions(pa.schema([(field, pa.large_string())]), unexpected_field_behavior="ignore"),
    )
    ends = np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n"))
    # Arrow takes no notice of line ends, so check that there are as many records as lines that are not blank.
    if len(table) != np.count_nonzero(np.diff(ends, prepend=-1, append=len(content)) > len(b"\r\n")):
        raise _IrregularError
    column = table.column(0)
    texts = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return *_buffers(texts), len(ends) + (not content.endswith(b"\n"))


def _buffers(column: Any) -> tuple[Any, NDArray[np.int64]]:
    if column.null_count:
        raise _IrregularError
    _, offsets, data = column.buffers()
    return data or b"", np.frombuffer(offsets, np.int64, len(column) + 1, 8 * column.offset)


def _count_lines(text: bytes) -> int:
    return text.count(b"\n") + (not text.endswith(b"\n"))


def _split_lines(content: bytes) -> list[bytes]:
    """Any line may have a byte-order mark, since files get joined end to end."""
    lines = content.removesuffix(b"\n").split(b"\n") if content else []
    return [line.removeprefix(BOM_UTF8).removesuffix(b"\r") for line in lines]


def _encode_each(tokenizer: Tokenizer, options: Options, block: Block) -> Encoded:
    records: Sequence[Any]
    read: Callable[[Any], str] = _plain_text
    if block.kind == "column":
        records = block.content.to_pylist()
    elif block.kind == "file":
        records = [block.content]
    else:
        records = _split_lines(block.content)
        if block.kind == "jsonl":
            read = partial(_json_text, options.field)
    rows, bad = [np.empty(0, np.uint32)], []
    for line, record in enumerate(records, 1):
        if block.kind in ("jsonl", "lines") and not record.strip():
            continue
        try:
            rows.append(np.frombuffer(tokenizer.core.encode_rows((read(record),), True, False, 1)[0], np.uint32))
        except UnicodeDecodeError as error:
            within = record.count(b"\n", 0, error.start) if block.kind == "file" else 0
            hint = "" if block.kind == "column" else "; --encoding can name another"
            bad.append((line + within, f"it is not UTF-8 (byte 0x{record[error.start]:02x}{hint})"))
        except TokenizerError as error:
            bad.append((line, str(error)))
    lengths = np.array([len(row) for row in rows[1:]], np.int32)
    lines = _count_lines(block.content) if block.kind == "file" else len(records)
    return Encoded(np.concatenate(rows).astype(options.dtype), lengths, lines, bad)


def _plain_text(record: bytes | None) -> str:
    if record is None:
        raise TokenizerError("its text is null")
    return record.decode()


def _json_text(field: str, line: bytes) -> str:
    text = _json_field(field, line.decode(errors="replace"))
    # Like Arrow, mind invalid bytes only where they are in the text.
    if "\ufffd" in text and text != _json_field(field, line.decode(errors="ignore")):
        line.decode()
    return text


def _json_field(field: str, line: str) -> str:
    if line.startswith("["):
        raise TokenizerError("it starts a JSON array (`jq -c '.[]'` makes JSON Lines of one)")
    try:
        record = json.loads(line, parse_int=float)
    except json.JSONDecodeError as error:
        raise TokenizerError(f"it is not one JSON object ({error.msg}: column {error.colno})") from None
    except RecursionError:
        raise TokenizerError("it is nested too deeply") from None
    if not isinstance(record, dict):
        raise TokenizerError("it is not a JSON object")
    if field not in record:
        raise TokenizerError(f"it has no field {field!r} (--field can name another, of {str(list(record))[:200]})")
    text = record[field]
    if not isinstance(text, str):
        raise TokenizerError(f"its {field!r} is {'null' if text is None else 'not a string'}")
    return text
