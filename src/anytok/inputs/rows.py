"""Rows: a template filled with windows of the encoded texts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from anytok.inputs.sequences import Sequences
from anytok.inputs.truncation import Truncation
from anytok.spec import Slot

T = TypeVar("T")


class Template:
    """A `Spec`'s slots as arrays, with an entry for each text and for each fixed id."""

    def __init__(self, slots: tuple[Slot, ...], add_special_tokens: bool) -> None:
        # Which text stands in each entry, or None for a fixed id.
        self.texts: list[int | None] = []
        ids, type_ids = [], []
        for slot in slots:
            contents = [slot.content] if isinstance(slot.content, str) else slot.content * add_special_tokens
            for content in contents:
                self.texts.append("AB".index(content) if isinstance(content, str) else None)
                ids.append(0 if isinstance(content, str) else content)
                type_ids.append(slot.type_id)
        self.ids, self.type_ids = np.array(ids, np.uint32), np.array(type_ids, np.int64)
        self.is_fixed = np.array([text is None for text in self.texts], np.int64)
        self.fixed_count = self.texts.count(None)
        # With no fixed ids, a pair's types are a default that no model was trained on.
        self.uses_types = any(slot.type_id for slot in slots) and any(slot.content not in ("A", "B") for slot in slots)


template_of = lru_cache(maxsize=64)(Template)


class Rows:
    """Entry `j` of row `i` has `counts[i, j]` tokens. A text's are its own from `firsts[i, j]` on."""

    def __init__(self, template: Template, sides: list[Sequences], truncation: Truncation | None) -> None:
        self.template, self.sides = template, sides
        # The input that each row came from.
        self.samples = np.arange(len(sides[0].lengths))
        starts: list[Any] = [0] * len(sides)
        counts = [side.lengths for side in sides]
        if truncation is not None:
            too_long = ((counts[0] if len(sides) == 1 else counts[0] + counts[1]) > truncation.room).nonzero()[0]
            if len(too_long):
                starts, counts = self._truncate(truncation, too_long)
        self.counts = np.ones((len(self.samples), len(template.texts)), np.int64)
        self.firsts = np.zeros(self.counts.shape, np.int64)
        self.lengths = np.full(len(self.samples), template.fixed_count)
        for entry, text in enumerate(template.texts):
            if text is not None:
                self.firsts[:, entry], self.counts[:, entry] = starts[text], counts[text]
                self.lengths += counts[text]

    def _truncate(self, truncation: Truncation, too_long: NDArray[np.intp]) -> tuple[list[Any], list[Any]]:
        lengths = np.stack([side.lengths for side in self.sides], axis=1)
        cut = [truncation.rows(sample) for sample in lengths[too_long].tolist()]
        repeats, is_cut = np.ones(len(lengths), np.int64), np.zeros(len(lengths), np.bool_)
        repeats[too_long], is_cut[too_long] = [len(rows) for rows in cut], True
        self.samples = self.samples.repeat(repeats)
        windows = np.stack([np.zeros_like(lengths), lengths], axis=2)[self.samples]
        windows[is_cut[self.samples]] = [row for rows in cut for row in rows]
        return list(windows[:, :, 0].T), list(windows[:, :, 1].T)

    def ids(self) -> NDArray[np.uint32]:
        """All the rows' ids, gathered at once from a pool of the template's and the texts'."""
        pool = [self.template.ids, *(side.ids for side in self.sides)]
        sources = self.firsts + np.arange(len(pool[0]))
        for entry, text in enumerate(self.template.texts):
            if text is not None:
                sources[:, entry] += self.sides[text].starts[self.samples] + (sum(map(len, pool[: text + 1])) - entry)
        counts = self.counts.ravel()
        # A token is as far from its source as the first of its entry is.
        shifts = (sources.ravel() + counts - counts.cumsum()).repeat(counts)
        shifts += np.arange(len(shifts))
        ids: NDArray[np.uint32] = np.concatenate(pool).take(shifts)
        return ids

    def by_entry(self, values: NDArray[np.int64]) -> NDArray[np.int64]:
        """For each token of all the rows, the value of its entry in the template."""
        return values[None].repeat(len(self.counts), axis=0).ravel().repeat(self.counts.ravel())

    def runs(self, row: int, of_text: Callable[[int, int], Any], of_fixed: Callable[[int], T]) -> list[Sequence[T]]:
        """One row's values, entry by entry: windows of `of_text(side, sample)`, and `of_fixed(id)`."""
        sample = int(self.samples[row])
        firsts, counts = self.firsts[row].tolist(), self.counts[row].tolist()
        runs: list[Sequence[T]] = []
        for entry, text in enumerate(self.template.texts):
            if text is None:
                runs.append([of_fixed(int(self.template.ids[entry]))])
            else:
                first = firsts[entry] + self.sides[text].skipped(sample)
                runs.append(of_text(text, sample)[first : first + counts[entry]])
        return runs

    def offsets(self, rows: Sequence[int]) -> NDArray[np.int64]:
        def of_text(side: int, sample: int) -> NDArray[np.int64]:
            return self.sides[side].offsets(sample)

        runs: list[Any] = [run for row in rows for run in self.runs(row, of_text, lambda _: (0, 0))]
        return np.concatenate([np.empty((0, 2), np.int64), *runs])
