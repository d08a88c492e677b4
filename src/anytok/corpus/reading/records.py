"""From a block to its records.

Texts go from Arrow's buffers straight to the engine. If anything in a block is amiss, it is read again a record at a
time, which finds the lines at fault and accepts the oddities that Arrow does not.
"""

import json
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.json
from numpy.typing import NDArray

from anytok.corpus.reading.blocks import Block
from anytok.corpus.reading.columns import restorer
from anytok.errors import TokenizerError

T = TypeVar("T")


class Parsed(NamedTuple, Generic[T]):
    """What a block's good records gave, and its number of lines. `bad` has each other's line, from 1, and reason."""

    content: T
    lines: int
    bad: list[tuple[int, str]]


class Texts:
    """Documents in UTF-8, which lie in `data` between successive `bounds`. A `Dataset` sets `file` and `progress`."""

    file = ""
    progress = 0

    def __init__(self, data: Any, bounds: NDArray[np.int64]) -> None:
        self.data, self.bounds = memoryview(data).cast("B"), bounds

    @classmethod
    def of(cls, texts: Sequence[bytes]) -> "Texts":
        return cls(b"".join(texts), np.cumsum([0, *map(len, texts)], dtype=np.int64))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, index: int) -> str:
        return str(self.data[self.bounds[index] : self.bounds[index + 1]], "utf-8")

    def strings(self) -> list[str]:
        return [str(self.data[start:end], "utf-8") for start, end in pairwise(self.bounds.tolist())]

    def check_utf8(self) -> "Texts":
        buffers = [None, pa.py_buffer(self.bounds), pa.py_buffer(self.data)]
        pa.Array.from_buffers(pa.large_string(), len(self), buffers).validate(full=True)
        return self


class _IrregularError(Exception):
    pass


def read_texts(block: Block, field: str, use: Callable[[Texts], T]) -> Parsed[T]:
    """What `use` makes of a block's texts. It must raise for bytes that are not UTF-8, and may for any other text."""
    with suppress(_IrregularError, pa.ArrowInvalid, TokenizerError):
        texts, lines = _all_texts(block, field)
        return Parsed(use(texts), lines, [])
    read = partial(_text, block, field)
    each = _each(block, read)
    try:
        return Parsed(use(Texts.of(each.content)), each.lines, each.bad)
    except TokenizerError:

        def usable(record: Any) -> bytes:
            use(Texts.of([text := read(record)]))
            return text

        each = _each(block, usable)
        return Parsed(use(Texts.of(each.content)), each.lines, each.bad)


def read_conversations(block: Block, use: Callable[[dict[str, Any]], T]) -> Parsed[list[T]]:
    """What `use` makes of each record, or list of messages. One for which it raises a `TokenizerError` is bad."""

    def read(record: Any) -> T:
        value = _json(record) if block.kind == "jsonl" else record
        is_turns = isinstance(value, list) and value and isinstance(value[0], dict) and {"role", "from"} & {*value[0]}
        return use({"messages": value} if is_turns else _object(value, block))

    return _each(block, read)


def member(record: dict[str, Any], field: str) -> Any:
    """`a.b` is the member `b` of `a`, unless a field has that very name. `a.0` is the first item of a list."""
    if field in record:
        return record[field]
    value: Any = record
    for key in field.split("."):
        if isinstance(value, str):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            names = list(value if isinstance(value, dict) else record)
            raise TokenizerError(f"it has no field {field!r} (--field can name another, of {str(names)[:200]})")
    return value


def _all_texts(block: Block, field: str) -> tuple[Texts, int]:
    content = block.content
    if block.kind == "column":
        return _of_column(content), len(content)
    if block.kind == "file":
        return Texts.of([content]), _count_lines(content)
    if block.kind == "lines":
        lines = _split_lines(content)
        return Texts.of([line for line in lines if line.strip()]), len(lines)
    # Some releases of Arrow crash on a block that starts with `null`.
    if block.kind != "jsonl" or not content.startswith((b"{", BOM_UTF8 + b"{")):
        raise _IrregularError
    first, *deeper = field.split(".")
    nested = reduce(lambda kind, key: pa.struct([(key, kind)]), reversed(deeper), pa.large_string())
    table = pyarrow.json.read_json(
        pa.BufferReader(content),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1),
        pyarrow.json.ParseOptions(
            pa.schema({field: pa.large_string(), first: nested}), unexpected_field_behavior="ignore"
        ),
    )
    ends = np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n"))
    # Arrow takes no notice of line ends, so check that there are as many records as lines that are not blank.
    if len(table) != np.count_nonzero(np.diff(ends, prepend=-1, append=len(content)) > len(b"\r\n")):
        raise _IrregularError
    column = table.column(0)
    if deeper and column.null_count == len(table):
        column = reduce(lambda struct, _: struct.flatten()[0], deeper, table.column(1))
    texts = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return _of_column(texts), len(ends) + (not content.endswith(b"\n"))


def _of_column(column: Any) -> Texts:
    if column.null_count:
        raise _IrregularError
    _, offsets, data = column.buffers()
    return Texts(data or b"", np.frombuffer(offsets, np.int64, len(column) + 1, 8 * column.offset))


def _count_lines(text: bytes) -> int:
    return text.count(b"\n") + (not text.endswith(b"\n"))


def _split_lines(content: bytes) -> list[bytes]:
    """Any line may have a byte-order mark, since files get joined end to end."""
    lines = content.removesuffix(b"\n").split(b"\n") if content else []
    return [line.removeprefix(BOM_UTF8).removesuffix(b"\r") for line in lines]


def _records(block: Block) -> Iterable[Any]:
    """For each line or row, its record, the error that stands for it, or None if it is blank."""
    if block.kind == "column":
        return [TokenizerError("its text is null") if text is None else text for text in block.content.to_pylist()]
    if block.kind == "rows":
        return map(restorer(pa.struct(block.content.schema)), block.content.to_pylist())
    if block.kind in ("jsonl", "lines"):
        return [line if line.strip() else None for line in _split_lines(block.content)]
    return [block.content] if block.kind == "file" else list(block.content)


def _each(block: Block, read: Callable[[Any], T]) -> Parsed[list[T]]:
    results, bad, line = [], [], 0
    for line, record in enumerate(_records(block), 1):
        try:
            if isinstance(record, TokenizerError):
                bad.append((line, str(record)))
            elif record is not None:
                results.append(read(record))
        except UnicodeDecodeError as error:
            within = record.count(b"\n", 0, error.start) if block.kind == "file" else 0
            hint = "" if block.kind == "column" else "; --encoding can name another"
            bad.append((line + within, f"it is not UTF-8 (byte 0x{error.object[error.start]:02x}{hint})"))
        except TokenizerError as error:
            bad.append((line, str(error)))
    return Parsed(results, _count_lines(block.content) if block.kind == "file" else line, bad)


def _text(block: Block, field: str, record: Any) -> bytes:
    if block.kind == "jsonl":
        text = _string(field, _json(record, "replace"), block)
        # Like Arrow, mind invalid bytes only where they are in the text.
        if "\ufffd" in text and text != _string(field, _json(record, "ignore"), block):
            record.decode()
    else:
        text = record.decode() if isinstance(record, bytes) else _string(field, record, block)
    return utf8(text)


def utf8(text: str) -> bytes:
    """As in `encode`, a lone surrogate is U+FFFD."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def _json(line: bytes, errors: str = "strict") -> Any:
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(line)
    # Python's parser also takes NaN and lone surrogates, and says where the fault is.
    try:
        return json.loads(line.decode(errors=errors), parse_int=lambda digits: (float, int)[len(digits) < 999](digits))
    except json.JSONDecodeError as error:
        hint = "; for records of several lines, pass --input-format json" if line.strip() in (b"[", b"{") else ""
        raise TokenizerError(f"it is not one JSON object ({error.msg}: column {error.colno}{hint})") from None
    except RecursionError:
        raise TokenizerError("it is nested too deeply") from None


def _object(record: Any, block: Block) -> dict[str, Any]:
    if isinstance(record, list) and block.kind == "jsonl":
        raise TokenizerError("it is a JSON array, not an object (if that is the whole file, pass --input-format json)")
    if not isinstance(record, dict):
        raise TokenizerError("it is not a JSON object")
    return record


def _string(field: str, record: Any, block: Block) -> str:
    text = member(_object(record, block), field)
    if not isinstance(text, str):
        raise TokenizerError(f"its {field!r} is {'null' if text is None else 'not a string'}")
    return text
