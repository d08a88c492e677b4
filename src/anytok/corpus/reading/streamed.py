"""CSV and JSON arrays, in which a record may have several lines, so that they can only be read from the start.

Each reader gives every record, or the error that stands for it, with its size. None is a row that holds no record.
"""

import csv
import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, TextIO

from anytok import limits
from anytok.chat.records import CHAT_FIELDS
from anytok.corpus.reading.source import Reading
from anytok.errors import TokenizerError

Records = Iterator[tuple[Any, int]]

# Excel's way to name the separator, and how far down a header is looked for.
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*')
_HEADER_ROWS = 20
_BLANKS = re.compile(r"[ \t\r\n\ufeff]*")


def csv_records(text: TextIO, name: str, format: str, reading: Reading) -> Records:
    """Rows are counted as a spreadsheet numbers them."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_DOCUMENT_BYTES))
    lines = iter(lambda: text.readline(limits.MAX_DOCUMENT_BYTES + 1), "")
    head = list(islice(lines, _HEADER_ROWS))
    if not "".join(head).strip():
        return
    separators = {"csv": [*",;\t|"], "tsv": [*"\t,;|"], "plain-tsv": ["\t"]}[format]
    if named := _SEPARATOR_LINE.fullmatch(head[0]):
        separators, head = [named[1]], head[1:]
    # A spreadsheet has no nested fields, but the JSON in a cell may.
    wanted = [reading.field, reading.field.partition(".")[0]] if reading.field else CHAT_FIELDS[:4]
    dialect, above, names = _find_header(head, separators, list(wanted), name)
    if format == "plain-tsv":
        dialect = {"delimiter": dialect["delimiter"], "quoting": csv.QUOTE_NONE}
    used = {*wanted, *(CHAT_FIELDS if reading.chat else ())}
    if twice := [column for column in used if column and names.count(column) > 1]:
        raise TokenizerError(f"{name} has several columns {twice[0]!r}; rename all but one")
    least = max(at for at, column in enumerate(names) if column) + 1
    number, may_be_plain = 0, format == "tsv"
    try:
        for number, cells in enumerate(csv.reader(chain(head, lines), strict=True, **dialect), 1):
            if may_be_plain and "\n" in (row := "\t".join(cells)):
                _check_one_row(row, len(cells), f"{name}, row {number}")
                may_be_plain = False
            if number <= above + 1 or not any(map(str.strip, cells)):
                yield None, 0
            elif len(cells) < least or any(cells[len(names) :]):
                cause = f"it has {len(cells)} cells and the header {len(names)}; a text with a separator needs quotes"
                # Where spreadsheets use semicolons, they leave commas bare, and one column shows no separator.
                hint = " (or if commas are text, pass --input-format tsv)" * (len(names) == 1 and format == "csv")
                yield TokenizerError(cause + hint), 0
            else:
                # An empty cell is how a table says null, as in a row of totals.
                record = {column: cell or None for column, cell in zip(names, cells, strict=False) if column in used}
                is_empty = not reading.chat and not any(record.values())
                yield TokenizerError(f"its {reading.field!r} is empty") if is_empty else record, sum(map(len, cells))
    except csv.Error as error:
        cause = "a cell is too long" if "limit" in str(error) else "its quotes do not enclose whole cells"
        hint = ", or if no cell is quoted pass --input-format plain-tsv" * (dialect["delimiter"] == "\t")
        raise TokenizerError(f"{name}, row {number + 1}: {cause}; mend the file{hint}") from None


def _check_one_row(row: str, cells: int, place: str) -> None:
    """If quotation marks were text, each of its lines would be a whole row. One that is not shows that they quote."""
    if all(line.count("\t") == cells - 1 for line in row.split("\n")):
        raise TokenizerError(
            f"{place}: either a quoted cell has several lines, or a quotation mark is text; "
            "pass --input-format csv if cells may be quoted, or plain-tsv if none is"
        )


def _find_header(head: list[str], separators: list[str], wanted: list[str], name: str) -> tuple[Any, int, list[str]]:
    """The dialect in which a wanted column appears, the rows above the header, and the names of the columns."""
    spelt = {column.casefold(): column for column in (*CHAT_FIELDS, *wanted)}
    for separator in separators:
        has_title = False
        rows = csv.reader(head, delimiter=separator)
        for above, cells in enumerate(rows):
            names = [cell if cell in wanted else spelt.get(cell.strip().strip('"').casefold(), cell) for cell in cells]
            if exact := {cell for cell in cells if cell in wanted}:
                names = [cell if new in exact else new for cell, new in zip(cells, names, strict=True)]
            filled = sum(map(bool, cells))
            # Under a title, a lone cell may as well be a text.
            if any(column in names for column in wanted) and (filled > 1 or not has_title):
                has_spaced_header = filled > 1 and all(cell.startswith(" ") for cell in cells[1:] if cell)
                is_spaced = has_spaced_header and any(cell.startswith(" ") for cell in next(rows, [])[1:])
                return {"delimiter": separator, "skipinitialspace": is_spaced}, above, names
            if filled > 1:
                break
            has_title = has_title or filled > 0
    first = next(line.strip() for line in [*head, "?"] if line.strip())
    raise TokenizerError(
        f"{name} has no column {wanted[0]!r}; choose one with --field from its header, {first[:200]!r}"
    )


def json_records(text: TextIO, name: str) -> Records:
    """The items of an array, or objects that follow one another. Files may have been joined end to end."""
    window = _Window(text)
    try:
        while start := window.peek():
            if start != "[":
                yield window.value()
                continue
            window.take("[")
            while window.peek() != "]":
                yield window.value()
                if window.peek() != "]":
                    window.take(",")
            window.take("]")
    except json.JSONDecodeError as error:
        line = window.lines_before + error.lineno
        raise TokenizerError(f"{name}, line {line}: it is not JSON ({error.msg}); mend the file") from None
    except (RecursionError, ValueError) as error:
        if isinstance(error, UnicodeError):
            raise
        raise TokenizerError(f"{name} has a record that is nested too deeply, or too long a number") from None


class _Window:
    """The part of a JSON text that is in memory."""

    def __init__(self, text: TextIO) -> None:
        self._text, self._decode = text, json.JSONDecoder().raw_decode
        self._held, self._at, self.lines_before = "", 0, 0

    def _read_on(self) -> bool:
        rest = len(self._held) - self._at
        more = self._text.read(max(1 << 18, rest)) if rest <= limits.MAX_DOCUMENT_BYTES else ""
        if more:
            self.lines_before += self._held.count("\n", 0, self._at)
            self._held, self._at = self._held[self._at :] + more, 0
        elif rest > limits.MAX_DOCUMENT_BYTES:
            cause = f"a record is damaged, or has over {limits.MAX_DOCUMENT_BYTES >> 20} MiB"
            raise json.JSONDecodeError(cause, self._held, self._at)
        return bool(more)

    def peek(self) -> str:
        """The next character that is not blank, or "" at the end."""
        while True:
            self._at = _BLANKS.match(self._held, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._held) or not self._read_on():
                return self._held[self._at : self._at + 1]

    def take(self, char: str) -> None:
        if self.peek() != char:
            raise json.JSONDecodeError(f"Expecting {char!r}", self._held, self._at)
        self._at += 1

    def value(self) -> tuple[Any, int]:
        while True:
            try:
                value, end = self._decode(self._held, self._at)
            except json.JSONDecodeError:
                if not self._read_on():
                    raise
                continue
            # A number may go on in what is not read yet.
            if len(self._held) - end > 2 or not self._read_on():
                size, self._at = end - self._at, end
                return TokenizerError("it is null") if value is None else value, size
