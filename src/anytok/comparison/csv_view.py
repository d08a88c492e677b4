"""Figures as CSV that a spreadsheet shows and does not run."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

from anytok.support.terminal import escape

# A spreadsheet that is set to divide at semicolons starts a cell after each.
_FORMULA_START = re.compile(r"""(^|;)(?=[\s"]*[-=+@＝＋－＠])""")


def write(rows: Sequence[Mapping[str, object]]) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    if rows:
        writer.writerow(rows[0])
    writer.writerows([_cell(value) for value in row.values()] for row in rows)
    return out.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, str):
        return _FORMULA_START.sub(r"\1'", escape(value))
    return round(value, 4) if isinstance(value, float) else value
