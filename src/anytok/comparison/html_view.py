"""Comparisons as HTML with no script, for a notebook or a file. Its colours suit a light or a dark page."""

from __future__ import annotations

import html
from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

from anytok.comparison import text_view
from anytok.comparison.pieces import Layout
from anytok.comparison.results import Failure, Result, Summary, fewest, plural
from anytok.terminal import escape

if TYPE_CHECKING:
    from anytok.comparison.table import Table

# A notebook keeps its output in its file, so it shows only the start of a long text.
NOTEBOOK_CHARS = 5000

# Styles are inline because an untrusted notebook loses its style elements.
_TOKEN_STYLES = [f"background:rgba({rgb},.3)" for rgb in ("66,133,244", "245,166,35", "52,168,83", "161,100,232")]
_LOST_STYLE = "background:#c62828;color:#fff"
_CELL_STYLE = "padding:2px 10px;text-align:right"


def page(body: str) -> str:
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        '<meta name="color-scheme" content="light dark"><title>anytok compare</title>'
        f'<body style="font:15px/1.5 system-ui,sans-serif;max-width:72em;margin:2em auto;padding:0 1em">{body}</html>\n'
    )


def tokens(layout: Layout, most_chars: int | None = None) -> str:
    parts = []
    styles = cycle(_TOKEN_STYLES)
    for piece in layout.pieces(0, most_chars, gaps=True):
        spellings = [layout.tokenizer.id_to_token(id_) for id_ in piece.ids]
        text = _text(piece.text[:most_chars] or spellings[0], keep="\n\t")
        if not piece.ids and piece.text.isspace():
            parts.append(text)
            continue
        text = text.replace("\n", "↵\n").replace("\t", "→\t")
        title = "\n".join(_text(f"{id_} {token}") for id_, token in zip(piece.ids, spellings, strict=True))
        style = _LOST_STYLE if piece.unknown or not piece.ids else next(styles)
        count = f"<sup>{len(piece.ids)}</sup>" if piece.ids[1:] else ""
        parts.append(f'<span style="{style}" title="{title or "deleted"}">{text}{count}</span>')
    if most_chars is not None and len(layout.text) > most_chars:
        parts.append(f"\n… and {plural(len(layout.text) - most_chars, 'more character')}")
    style = "font-family:monospace;line-height:1.7;white-space:pre-wrap;overflow-wrap:anywhere"
    return f'<div dir="auto" style="{style}">{"".join(parts)}</div>'


def comparison(results: Sequence[Summary | Failure], most_chars: int | None = None) -> str:
    parts = []
    for result, wins in zip(results, fewest(results), strict=True):
        if isinstance(result, Failure):
            note = _marked(result, f"error: {result.error}")
        else:
            note = f"{plural(result.count, 'token')} · {_marked(result, result.verdict + ', fewest' * wins)}"
        body = tokens(result.layout, most_chars) if isinstance(result, Result) else ""
        parts.append(f'<div style="margin:0 0 1em"><div><b>{_text(result.name)}</b> · {note}</div>{body}</div>')
    return "".join(parts)


def table(table: Table) -> str:
    rows = ["".join(f'<th style="{_CELL_STYLE}">{_text(name)}</th>' for name in ["", *table.names])]
    for (label, row), ratios in zip(table.rows, table.ratios, strict=True):
        cells = (_marked(cell, text_view.figure(cell, ratio)) for cell, ratio in zip(row, ratios, strict=True))
        rows.append("".join(f'<td style="{_CELL_STYLE}">{cell}</td>' for cell in [_text(label), *cells]))
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f"<table>{body}</table><p>{_text(text_view.key(table))}</p>{comparison(table.totals)}"


def _marked(result: Summary | Failure, text: str) -> str:
    colour = "inherit" if result.lossless else "#e5484d" if result.lost or result.error else "#b7791f"
    return f'<span style="color:{colour}">{_text(text)}</span>'


def _text(text: str, keep: str = "") -> str:
    return html.escape(escape(text, keep))
