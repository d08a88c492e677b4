"""Comparisons as lines for a terminal. Colour only repeats what the characters say."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from typing import TYPE_CHECKING

from anytok.comparison.changes import Change, changes
from anytok.comparison.results import Failure, Summary, fewest
from anytok.encoding.pieces import Layout
from anytok.support.terminal import escape, plural

if TYPE_CHECKING:
    from anytok.comparison.table import Table

BOLD, FAINT, RED, GREEN, YELLOW = "1", "2", "31", "32", "33"
_TOKEN_STYLES = [f"38;5;16;48;5;{background}" for background in (153, 223, 157, 183, 229)]
_LOST_STYLE = "38;5;231;48;5;160"
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_BAR_WIDTH = 16
_MOST_KINDS, _MOST_CHANGES = 8, 10_000

# A cell's text and style.
Cell = tuple[str, str]


def paint(text: str, style: str, colour: bool) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if colour and style and text else text


def tokens(layout: Layout, colour: bool) -> str:
    """The text with its pieces marked. A raised number counts the tokens of a piece, and ⟦⟧ enclose what is lost."""
    parts = []
    styles = cycle(_TOKEN_STYLES)
    for piece in layout.pieces(gaps=True):
        if not piece.ids and piece.text.isspace():
            parts.append("\n" * piece.text.count("\n") or " " * colour)
            continue
        text = escape(piece.text or layout.core.vocabulary.token(piece.ids[0]))
        lost = piece.unknown or not piece.ids
        text = (f"⟦{text}⟧" if lost else text) + (str(len(piece.ids)).translate(_RAISED) if piece.ids[1:] else "")
        parts.append(paint(text, _LOST_STYLE if lost else next(styles), colour))
        parts.append("\n" if piece.text.endswith("\n") else "" if colour else "│")
    return "".join(parts).removesuffix("│").rstrip("\n")


def change_lines(layout: Layout) -> Iterator[str]:
    """Each kind of change, with the line and column of its first place and how often it occurs."""
    found = list(islice(changes(layout), _MOST_CHANGES + 1))
    kinds: dict[tuple[str, str], list[Change]] = {}
    for change in found[:_MOST_CHANGES]:
        kinds.setdefault((change.before, change.after), []).append(change)
    for first, *others in islice(kinds.values(), _MOST_KINDS):
        line = layout.text.count("\n", 0, first.start) + 1
        column = first.start - layout.text.rfind("\n", 0, first.start)
        yield f"line {line}, column {column}: {first}" + f", and {len(others):,} more like it" * bool(others)
    if len(kinds) > _MOST_KINDS:
        yield f"and {plural(len(kinds) - _MOST_KINDS, 'other kind')} of change"
    if len(found) > _MOST_CHANGES:
        yield f"these are of the first {_MOST_CHANGES:,} changes"


def summaries(results: Sequence[Summary | Failure], colour: bool = False) -> Iterator[str]:
    """A line of figures for each result, with a bar that is hollow if the text does not survive."""
    most = max((result.count or 0 for result in results), default=0) or 1
    rows = [[(title, FAINT) for title in ("tokenizer", "tokens", "", "chars/token", "bytes/token", "round trip")]]
    for result, wins in zip(results, fewest(results), strict=True):
        name = (escape(result.name), BOLD)
        if isinstance(result, Failure):
            rows.append([name, ("-", ""), ("", ""), ("-", ""), ("-", ""), (f"error: {escape(result.error)}", RED)])
            continue
        bar = ("█" if result.equivalent else "░") * -(-result.count * _BAR_WIDTH // most)
        rates = [(f"{rate:.2f}" if rate else "-", "") for rate in (result.chars_per_token, result.bytes_per_token)]
        verdict = (result.verdict + ", fewest" * wins, _style(result) or GREEN * wins)
        rows.append([name, (f"{result.count:,}", BOLD), (bar, verdict[1]), *rates, verdict])
    return _aligned(rows, "<><>><", colour)


def table(table: Table, colour: bool = False) -> Iterator[str]:
    """Each count, or its ratio to the baseline, by text and tokenizer; then the totals."""
    rows = [[("", ""), *((escape(name) + " ", BOLD) for name in table.names)]]
    for (label, row), ratios in zip(table.rows, table.ratios, strict=True):
        cells = zip(row, ratios, fewest(row), strict=True)
        rows.append(
            [(escape(label), ""), *((figure(cell, ratio), _style(cell) or GREEN * wins) for cell, ratio, wins in cells)]
        )
    yield from _aligned(rows, "<" + ">" * len(table.names), colour)
    yield paint(key(table), FAINT, colour)
    yield ""
    yield from summaries(table.totals, colour)


def figure(cell: Summary | Failure, ratio: float | None) -> str:
    if isinstance(cell, Failure):
        return "- "
    mark = " " if cell.equivalent else "!" if cell.lost else "~"
    return (f"{cell.count:,}" if ratio is None else f"{ratio:.2f}×") + mark


def key(table: Table) -> str:
    unit = "tokens" if table.baseline is None else f"tokens relative to {escape(table.baseline)}"
    return f"{unit}; ~ the text is changed; ! characters are lost, so the count is too low"


def _style(result: Summary | Failure) -> str:
    return "" if result.equivalent else RED if result.lost or result.error else YELLOW


def _aligned(rows: list[list[Cell]], sides: str, colour: bool) -> Iterator[str]:
    widths = [max(_width(text) for text, _ in column) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = []
        for (text, style), width, side in zip(row, widths, sides, strict=True):
            padding, painted = " " * (width - _width(text)), paint(text, style, colour)
            cells.append(painted + padding if side == "<" else padding + painted)
        yield "  ".join(cells).rstrip()


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text if not unicodedata.combining(char))
