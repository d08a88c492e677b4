"""Rows: a template filled with windows of the encoded texts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from anytok._kernel import RowTable
from anytok.core import Core
from anytok.inputs.sequences import Sequences
from anytok.inputs.truncation import Truncation

T = TypeVar("T")


class Template:
    """A `Spec`'s slots as lists, with an entry for each text and for each fixed id."""

    def __init__(self, core: Core, is_pair: bool, add_special_tokens: bool) -> None:
        slots = core.spec.pair if is_pair else core.spec.single
        # Which text stands in each entry, or None for a fixed id.
        self.texts: list[int | None] = []
        self.ids: list[int] = []
        self.type_ids: list[int] = []
        for slot in slots:
            contents = [slot.content] if isinstance(slot.content, str) else slot.content * add_special_tokens
            for content in contents:
                self.texts.append("AB".index(content) if isinstance(content, str) else None)
                self.ids.append(0 if isinstance(content, str) else content)
                self.type_ids.append(slot.type_id)
        self.is_fixed = [int(text is None) for text in self.texts]
        self.fixed_count = sum(self.is_fixed)
        # With no fixed ids, a pair's types are a default that no model was trained on.
        self.uses_types = any(slot.type_id for slot in slots) and any(slot.content not in ("A", "B") for slot in slots)


class Rows:
    """`table` gives whole columns at once. The methods here are for what is worked out text by text."""

    def __init__(self, template: Template, sides: list[Sequences], truncation: Truncation | None) -> None:
        self.template, self.sides = template, sides
        room, cut = (truncation.room, truncation.rows) if truncation else (0, None)
        self.table = RowTable(template.texts, [(side.ids, side.starts) for side in sides], room, cut)

    def counts(self, row: int) -> list[int]:
        """How many tokens each entry of the template has in one row."""
        windows = self.table.windows(row)[1]
        return [1 if text is None else windows[text][1] for text in self.template.texts]

    def runs(
        self, row: int, of_text: Callable[[Sequences, int], Any], of_fixed: Callable[[int], T]
    ) -> list[Sequence[T]]:
        """One row's values, entry by entry: `of_fixed(id)`, or a window of the whole text's `of_text(side, sample)`."""
        sample, windows = self.table.windows(row)
        runs: list[Sequence[T]] = []
        for text, id_ in zip(self.template.texts, self.template.ids, strict=True):
            if text is None:
                runs.append([of_fixed(id_)])
            else:
                side, (first, count) = self.sides[text], windows[text]
                first += side.skipped(sample)
                runs.append(of_text(side, sample)[first : first + count])
        return runs

    def offsets(self, rows: Iterable[int]) -> NDArray[np.int64]:
        runs: list[Any] = [run for row in rows for run in self.runs(row, Sequences.offsets, lambda _: (0, 0))]
        return np.concatenate([np.empty((0, 2), np.int64), *runs])
