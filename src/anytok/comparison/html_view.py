"""Comparisons as HTML with no script, for a notebook or a file. Its colours suit a light or a dark page."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from anytok.comparison import text_view
from anytok.comparison.results import Failure, Result, Summary, fewest
from anytok.encoding.html import as_text, tokens
from anytok.support.terminal import plural

if TYPE_CHECKING:
    from anytok.comparison.table import Table

_CELL_STYLE = "padding:2px 10px;text-align:right"


def page(body: str) -> str:
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        '<meta name="color-scheme" content="light dark"><title>anytok compare</title>'
        f'<body style="font:15px/1.5 system-ui,sans-serif;max-width:72em;margin:2em auto;padding:0 1em">{body}</html>\n'
    )


def comparison(results: Sequence[Summary | Failure], most_chars: int | None = None) -> str:
    parts = []
    for result, wins in zip(results, fewest(results), strict=True):
        if isinstance(result, Failure):
            note = _marked(result, f"error: {result.error}")
        else:
            note = f"{plural(result.count, 'token')} · {_marked(result, result.verdict + ', fewest' * wins)}"
        body = ""
        if isinstance(result, Result):
            changes = (f"<div><small>{as_text(line)}</small></div>" for line in text_view.change_lines(result.layout))
            body = tokens(result.layout, most_chars) + "".join(changes)
        parts.append(f'<div style="margin:0 0 1em"><div><b>{as_text(result.name)}</b> · {note}</div>{body}</div>')
    return "".join(parts)


def table(table: Table) -> str:
    rows = ["".join(f'<th style="{_CELL_STYLE}">{as_text(name)}</th>' for name in ["", *table.names])]
    for (label, row), ratios in zip(table.rows, table.ratios, strict=True):
        cells = (_marked(cell, text_view.figure(cell, ratio)) for cell, ratio in zip(row, ratios, strict=True))
        rows.append("".join(f'<td style="{_CELL_STYLE}">{cell}</td>' for cell in [as_text(label), *cells]))
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f"<table>{body}</table><p>{as_text(text_view.key(table))}</p>{comparison(table.totals)}"


def _marked(result: Summary | Failure, text: str) -> str:
    colour = "inherit" if result.equivalent else "#e5484d" if result.lost or result.error else "#b7791f"
    return f'<span style="color:{colour}">{as_text(text)}</span>'
