"""A text's tokens as HTML with no script. Its colours suit a light or a dark page."""

import html
from itertools import cycle

from anytok.encoding.pieces import Layout
from anytok.support.terminal import escape, plural

# A notebook keeps its output in its file, so it shows only the start of a long text.
NOTEBOOK_CHARS = 5000

# Styles are inline because an untrusted notebook loses its style elements.
_TOKEN_STYLES = [f"background:rgba({rgb},.3)" for rgb in ("66,133,244", "245,166,35", "52,168,83", "161,100,232")]
_LOST_STYLE = "background:#c62828;color:#fff"


def tokens(layout: Layout, most_chars: int | None = None) -> str:
    parts = []
    styles = cycle(_TOKEN_STYLES)
    for piece in layout.pieces(0, most_chars, gaps=True):
        spellings = [layout.core.vocabulary.token(id_) for id_ in piece.ids]
        text = as_text(piece.text[:most_chars] or spellings[0], keep="\n\t")
        if not piece.ids and piece.text.isspace():
            parts.append(text)
            continue
        text = text.replace("\n", "↵\n").replace("\t", "→\t")
        title = "\n".join(as_text(f"{id_} {token}") for id_, token in zip(piece.ids, spellings, strict=True))
        style = _LOST_STYLE if piece.unknown or not piece.ids else next(styles)
        count = f"<sup>{len(piece.ids)}</sup>" if piece.ids[1:] else ""
        parts.append(f'<span style="{style}" title="{title or "deleted"}">{text}{count}</span>')
    if most_chars is not None and len(layout.text) > most_chars:
        parts.append(f"\n… and {plural(len(layout.text) - most_chars, 'more character')}")
    style = "font-family:monospace;line-height:1.7;white-space:pre-wrap;overflow-wrap:anywhere"
    return f'<div dir="auto" style="{style}">{"".join(parts)}</div>'


def as_text(text: str, keep: str = "") -> str:
    return html.escape(escape(text, keep))
