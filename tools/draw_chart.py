"""Draws docs/images/bulk.svg from the table under "Bulk encoding" in docs/performance.md."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
LABELS, PANEL, ROW, TOP = 96, 200, 30, 58
OURS, PEER, INK = "#2563eb", "#a8b1bd", "#1f2937"


def read_table():
    """The corpora, and for each tokenizer its speed and the fastest peer's on each."""
    section = (DOCS / "performance.md").read_text(encoding="utf-8").split("## Bulk encoding")[1].split("\n## ")[0]
    header, _, *rows = [line.strip("|").split("|") for line in section.splitlines() if line.startswith("|")]
    speeds = {name.strip(): [re.findall(r"[\d.]+", cell)[:2] for cell in cells] for name, *cells in rows}
    return [title.strip() for title in header[1:]], speeds


def text(x, y, content, style=""):
    return f'<text x="{x:.0f}" y="{y}" {style}>{content}</text>'


def bar(x, y, width, colour):
    return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="11" rx="2" fill="{colour}"/>'


def main():
    corpora, speeds = read_table()
    width, height = LABELS + PANEL * len(corpora), TOP + ROW * len(speeds) + 8
    parts = [
        f'<rect width="{width}" height="{height}" fill="white"/>',
        *(bar(LABELS, 10, 14, OURS), text(LABELS + 20, 20, "anytok")),
        *(bar(LABELS + 80, 10, 14, PEER), text(LABELS + 100, 20, "the fastest peer, in MB/s on two cores")),
        *(text(LABELS - 8, TOP + ROW * row + 16, name, 'text-anchor="end"') for row, name in enumerate(speeds)),
    ]
    for column, corpus in enumerate(corpora):
        left = LABELS + PANEL * column
        pairs = [cells[column] for cells in speeds.values()]
        scale = (PANEL - 44) / max(float(speed) for pair in pairs for speed in pair)
        parts.append(text(left, TOP - 10, corpus, 'font-weight="bold"'))
        for row, pair in enumerate(pairs):
            for offset, colour, speed in zip((0, 12), (OURS, PEER), pair, strict=True):
                top, length = TOP + ROW * row + offset, float(speed) * scale
                parts += [bar(left, top, length, colour), text(left + length + 4, top + 9, speed, 'font-size="10"')]
    style = f'font-family="sans-serif" font-size="12" fill="{INK}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" {style}>'
    (DOCS / "images" / "bulk.svg").write_text("\n".join([start, *parts, "</svg>\n"]), encoding="utf-8")


if __name__ == "__main__":
    main()
