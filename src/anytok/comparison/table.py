"""Several tokenizers on several texts."""

from dataclasses import dataclass, field, replace
from typing import Any

from anytok.comparison import csv_view, html_view, text_view
from anytok.comparison.results import Failure, Summary, Switches, add_up, fewest
from anytok.errors import TokenizerError


@dataclass(repr=False)
class Table:
    """`rows` has each text's label and, in the order of `names`, each tokenizer's figures for it."""

    names: list[str]
    rows: list[tuple[str, list[Summary | Failure]]]
    # The label of the text whose counts the others are divided by.
    baseline: str | None = None
    switches: Switches = field(default_factory=lambda: Switches(add_special_tokens=False, parse_special=False))

    def relative_to(self, label: str) -> "Table":
        """The same table, with each count also as a multiple of the same tokenizer's count for one text."""
        if label not in dict(self.rows):
            raise TokenizerError(f"{label} is not among the texts compared; give one of them as the baseline")
        return replace(self, baseline=label)

    @property
    def totals(self) -> list[Summary | Failure]:
        return [add_up(name, [row[column] for _, row in self.rows]) for column, name in enumerate(self.names)]

    @property
    def ratios(self) -> list[list[float | None]]:
        """Row by row, each count over the baseline's. It is None where there is none to divide by."""
        bases = [cell.count for cell in dict(self.rows)[self.baseline]] if self.baseline is not None else None
        return [
            [
                cell.count / base if cell.count is not None and base else None
                for cell, base in zip(row, bases or [None] * len(row), strict=True)
            ]
            for _, row in self.rows
        ]

    def to_list(self) -> list[dict[str, Any]]:
        """Plain data, fit for JSON: for each tokenizer its totals, and under "files" its figures for each text."""
        rows = [
            [
                {
                    "file": label,
                    **cell.figures(),
                    "ratio": ratio,
                    "fewest": wins,
                    "baseline": self.baseline,
                    **self.switches,
                }
                for cell, ratio, wins in zip(row, ratios, fewest(row), strict=True)
            ]
            for (label, row), ratios in zip(self.rows, self.ratios, strict=True)
        ]
        return [
            {**total.figures(), **self.switches, "files": [row[at] for row in rows]}
            for at, total in enumerate(self.totals)
        ]

    def to_csv(self) -> str:
        return csv_view.write([cell for total in self.to_list() for cell in total["files"]])

    def to_html(self) -> str:
        return html_view.page(self._repr_html_())

    def __repr__(self) -> str:
        return "\n".join(text_view.table(self))

    def _repr_html_(self) -> str:
        return html_view.table(self)
