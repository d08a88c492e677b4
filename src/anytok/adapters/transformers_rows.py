"""A batch's rows with the interface of `tokenizers.Encoding`, which transformers' `BatchEncoding` reads."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from copy import copy

from anytok.inputs.alignment import Alignment, Alignments
from anytok.support.memo import cached_property


class RowEncoding(Alignment):
    _batch: RowEncodings

    def __len__(self) -> int:
        return len(self.sequence_ids)

    @cached_property
    def n_sequences(self) -> int:
        return len(self._rows.sides)

    @cached_property
    def ids(self) -> list[int]:
        return self._batch.ids[self._row]

    @cached_property
    def type_ids(self) -> list[int]:
        return self._by_entry(self._rows.template.type_ids, 0)

    @cached_property
    def attention_mask(self) -> list[int]:
        return self._by_entry([1] * len(self._rows.template.texts), 0)

    @cached_property
    def special_tokens_mask(self) -> list[int]:
        return [int(sequence is None) for sequence in self.sequence_ids]

    @property
    def overflowing(self) -> list[Alignment]:
        """The further windows of the input whose first window this is."""
        sample = self._rows.table.windows(self._row)[0]
        if self._row and self._rows.table.windows(self._row - 1)[0] == sample:
            return []
        windows = self._batch.with_overflow
        return windows[bisect_left(windows.samples, sample) + 1 : bisect_right(windows.samples, sample)]

    def _tokens_of(self, sequence_index: int) -> list[int]:
        return [token for token, sequence in enumerate(self.sequence_ids) if sequence == sequence_index]

    def token_to_sequence(self, token_index: int) -> int | None:
        return self.sequence_ids[token_index] if token_index < len(self) else None

    def token_to_word(self, token_index: int) -> int | None:
        return self.word_ids[token_index] if token_index < len(self) else None

    def token_to_chars(self, token_index: int) -> tuple[int, int] | None:
        return None if self.token_to_sequence(token_index) is None else self.offsets[token_index]

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> tuple[int, int] | None:
        tokens = [token for token in self._tokens_of(sequence_index) if self.word_ids[token] == word_index]
        return (tokens[0], tokens[-1] + 1) if tokens else None

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> tuple[int, int] | None:
        tokens = self.word_to_tokens(word_index, sequence_index)
        return None if tokens is None else (self.offsets[tokens[0]][0], self.offsets[tokens[1] - 1][1])

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        spans = self.offsets
        return next((at for at in self._tokens_of(sequence_index) if spans[at][0] <= char_pos < spans[at][1]), None)

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        token = self.char_to_token(char_pos, sequence_index)
        return None if token is None else self.word_ids[token]


class RowEncodings(Alignments):
    row_type = RowEncoding

    def __init__(self, alignments: Alignments, call_with_overflow: Callable[[], RowEncodings]) -> None:
        super().__init__(alignments.core, alignments.rows, alignments.layout, alignments.pad_id)
        self._call_with_overflow = call_with_overflow

    @cached_property
    def with_overflow(self) -> RowEncodings:
        return self._call_with_overflow()

    @cached_property
    def samples(self) -> list[int]:
        return self.rows.table.samples()

    @cached_property
    def ids(self) -> list[list[int]]:
        as_lists = copy(self.layout)
        as_lists.return_tensors = None
        ids: list[list[int]] = as_lists.column(self.rows.table.column(self.rows.template.ids, True), self.pad_id or 0)
        return ids
