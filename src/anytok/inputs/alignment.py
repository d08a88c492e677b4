"""Where the tokens of a batch came from. Nothing here is worked out until it is asked for."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any, TypeVar, overload

from anytok.core import Core
from anytok.inputs.padding import Layout
from anytok.inputs.rows import Rows
from anytok.inputs.sequences import Sequences
from anytok.support.memo import cached_property

T = TypeVar("T")


class Alignment:
    """One row, token by token. A template's tokens and padding have no text and no word, and the span (0, 0)."""

    def __init__(self, batch: Alignments, row: int) -> None:
        self._batch, self._rows, self._row = batch, batch.rows, row

    def __getstate__(self) -> dict[str, Any]:
        """The values themselves, since a batch that a data loader sends should not carry the tokenizer along."""
        names = [name for name in dir(type(self)) if isinstance(getattr(type(self), name), cached_property)]
        return {name: getattr(self, name) for name in names}

    def _padded(self, runs: list[Sequence[T]], fill: T) -> list[T]:
        layout = self._batch.layout
        padding = [fill] * (layout.target - layout.lengths[self._row])
        return list(chain(padding, *runs) if layout.side == "left" else chain(*runs, padding))

    def _by_entry(self, values: Sequence[T], fill: T) -> list[T]:
        counts = self._rows.counts(self._row)
        return self._padded([[value] * count for value, count in zip(values, counts, strict=True)], fill)

    @cached_property
    def sequence_ids(self) -> list[int | None]:
        return self._by_entry(self._rows.template.texts, None)

    @cached_property
    def word_ids(self) -> list[int | None]:
        runs: list[Sequence[int | None]] = self._rows.runs(self._row, Sequences.word_ids, lambda _: None)
        return self._padded(runs, None)

    @cached_property
    def offsets(self) -> list[tuple[int, int]]:
        return self._padded([[(start, end) for start, end in self._rows.offsets([self._row]).tolist()]], (0, 0))

    @cached_property
    def tokens(self) -> list[str]:
        spelt = self._batch.core.vocabulary.unnormalized
        runs = self._rows.runs(self._row, Sequences.tokens, spelt)
        return self._padded(runs, "" if self._batch.pad_id is None else spelt(self._batch.pad_id))


class Alignments(Sequence[Alignment]):
    """Each row's `Alignment`, made on demand."""

    row_type = Alignment

    def __init__(self, core: Core, rows: Rows, layout: Layout, pad_id: int | None) -> None:
        self.core, self.rows, self.layout, self.pad_id = core, rows, layout, pad_id
        self._made: dict[int, Alignment] = {}

    def __len__(self) -> int:
        return len(self.layout.lengths)

    @overload
    def __getitem__(self, index: int) -> Alignment: ...
    @overload
    def __getitem__(self, index: slice) -> list[Alignment]: ...
    def __getitem__(self, index: int | slice) -> Alignment | list[Alignment]:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        row = range(len(self))[index]
        if row not in self._made:
            self._made[row] = self.row_type(self, row)
        return self._made[row]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)
