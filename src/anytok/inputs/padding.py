"""Padding, and turning rows into lists, arrays or tensors. Every kind of batch goes through here."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anytok._kernel import list_column, pad_column
from anytok.errors import TokenizerError
from anytok.inputs.batch import Batch
from anytok.inputs.options import Padding, Side, Tensors, read_padding
from anytok.support.imports import importing
from anytok.support.options import check_choice, check_count


class Layout:
    """Where the tokens of rows of the given `lengths` stand once they are padded.

    `padding` is False, True or "longest", or "max_length". A row that is longer than `max_length` stays as it is.
    """

    def __init__(
        self,
        lengths: list[int],
        padding: Padding = False,
        max_length: int | None = None,
        pad_to_multiple_of: int | None = None,
        padding_side: Side = "right",
        return_tensors: Tensors = None,
    ) -> None:
        check_choice("padding_side", padding_side, ("right", "left"))
        check_choice("return_tensors", return_tensors, (None, "np", "pt"))
        self.lengths, self.side, self.return_tensors = lengths, padding_side, return_tensors
        longest = max(lengths) if lengths else 0
        self.target = _target_length(longest, padding, max_length, pad_to_multiple_of)
        self.width = max(self.target, longest)
        if return_tensors and self.target < longest and min(lengths) < longest:
            remedy = "truncation=True" if padding else "padding=True"
            raise TokenizerError(f"rows of {min(self.widths())} to {longest} ids make no tensor; pass {remedy}")

    def widths(self) -> list[int]:
        return [max(length, self.target) for length in self.lengths]

    def column(self, values: Any, fill: int) -> Any:
        """`values`, a buffer with an int64 for each token of one row after another, as rows padded with `fill`."""
        padded = pad_column(values, self.lengths, self.target, self.side == "left", fill)
        if self.return_tensors:
            return self._converted(np.ndarray((len(self.lengths), self.width), np.int64, padded))
        return list_column(padded, self.lengths, self.target)

    def attention_mask(self) -> Any:
        if self.return_tensors or self.target < self.width:
            return self.column(None, 0)
        # Every row is a slice of one list, which is quicker to copy than to fill.
        width = self.width
        if self.side == "left":
            step = [0] * width + [1] * width
            return [step[length : length + width] for length in self.lengths]
        step = [1] * width + [0] * width
        return [step[width - length : 2 * width - length] for length in self.lengths]

    def spans(self, values: NDArray[np.int64]) -> Any:
        """The same for a start and an end for each token."""
        starts, ends = (self.column(np.ascontiguousarray(values[:, edge]), 0) for edge in range(2))
        if self.return_tensors:
            return self._converted(np.stack([starts, ends], axis=2))
        return [list(zip(*row, strict=True)) for row in zip(starts, ends, strict=True)]

    def per_row(self, values: list[int]) -> Any:
        """One number for each row, in the type that was asked for."""
        return self._converted(np.array(values, np.int64)) if self.return_tensors else values

    def _converted(self, array: NDArray[np.int64]) -> Any:
        return _torch().from_numpy(array) if self.return_tensors == "pt" else array


def _target_length(longest: int, padding: Padding, max_length: int | None, multiple: int | None) -> int:
    if not padding:
        if multiple is not None:
            raise TokenizerError("pad_to_multiple_of does nothing without padding; pass padding=True")
        return 0
    if padding == "max_length" and max_length is None:
        raise TokenizerError('padding="max_length" needs a length; pass max_length')
    target = check_count("max_length", max_length) if padding == "max_length" else longest
    return target if multiple is None else target + -target % check_count("pad_to_multiple_of", multiple, least=1)


def _torch() -> Any:
    try:
        with importing:
            import torch
    except ModuleNotFoundError as error:
        raise TokenizerError('return_tensors="pt" needs PyTorch; run: pip install torch') from error
    return torch


def pad_id(roles: Mapping[str, int]) -> int:
    if roles.get("pad") is None:
        choice = "pad=tok.roles.eos" if "eos" in roles else 'pad="<pad>", add_missing=True'
        raise TokenizerError(f"this tokenizer has no pad token; choose one with tok = tok.with_roles({choice})")
    return roles["pad"]


def pad_rows(
    roles: Mapping[str, int],
    input_ids: Sequence[Sequence[int]],
    columns: Mapping[str, tuple[Sequence[Sequence[int]], int]] | None = None,
    *,
    padding: Padding = True,
    max_length: int | None = None,
    pad_to_multiple_of: int | None = None,
    padding_side: Side = "right",
    return_tensors: Tensors = None,
) -> Batch:
    """A batch of `input_ids`, their `attention_mask`, and further `columns`: each one's rows and what pads them.

    For example, `columns={"labels": (labels, -100)}`.
    """
    lengths, padding = [len(row) for row in input_ids], read_padding(padding)
    layout = Layout(lengths, padding, max_length, pad_to_multiple_of, padding_side, return_tensors)

    def padded(name: str, rows: Sequence[Sequence[int]], fill: int) -> Any:
        if [len(row) for row in rows] != lengths:
            raise TokenizerError(f"{name} must have one entry for each token of input_ids")
        return layout.column(np.fromiter(chain.from_iterable(rows), np.int64, sum(lengths)), fill)

    batch = Batch(input_ids=padded("input_ids", input_ids, pad_id(roles) if padding else 0))
    batch["attention_mask"] = layout.attention_mask()
    batch.update((name, padded(name, rows, fill)) for name, (rows, fill) in (columns or {}).items())
    return batch
