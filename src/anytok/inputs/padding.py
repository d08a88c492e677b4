"""Padding, and turning rows into lists, arrays or tensors. Every kind of batch goes through here."""

from collections.abc import Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from anytok.errors import TokenizerError
from anytok.inputs.batch import Batch
from anytok.inputs.options import Padding, Side, Tensors, check_choice, check_count


class Layout:
    """Where the tokens of rows of the given `lengths` stand once they are padded.

    `padding` is False, True or "longest", or "max_length". A row that is longer than `max_length` stays as it is.
    """

    def __init__(
        self,
        lengths: NDArray[np.int64],
        padding: Padding = False,
        max_length: int | None = None,
        pad_to_multiple_of: int | None = None,
        padding_side: Side = "right",
        return_tensors: Tensors = None,
    ) -> None:
        check_choice("padding", padding, (False, True, "longest", "max_length"))
        check_choice("padding_side", padding_side, ("right", "left"))
        check_choice("return_tensors", return_tensors, (None, "np", "pt"))
        self.lengths, self.side, self.return_tensors = lengths, padding_side, return_tensors
        each = lengths.tolist()
        shortest, longest = min(each, default=0), max(each, default=0)
        target = _target_length(longest, padding, max_length, pad_to_multiple_of)
        self.width = max(target, longest)
        self.widths = np.maximum(lengths, target)
        self.is_rectangular = max(shortest, target) == self.width
        if return_tensors and not self.is_rectangular:
            remedy = "truncation=True" if padding else "padding=True"
            raise TokenizerError(f"rows of {max(shortest, target)} to {longest} ids make no tensor; pass {remedy}")
        # Runs of tokens and of padding take turns.
        first = int(padding_side == "left")
        runs, kinds = np.empty(2 * len(each), np.int64), np.zeros(2 * len(each), np.bool_)
        runs[first::2], runs[1 - first :: 2], kinds[first::2] = lengths, self.widths - lengths, True
        self._is_token = kinds.repeat(runs)

    def column(self, values: NDArray[Any], fill: int) -> Any:
        """`values` has an entry for each token, row after row. They come back as rows, padded with `fill`."""
        padded = np.empty(self._is_token.shape + values.shape[1:], np.int64)
        padded.fill(fill)
        padded[self._is_token] = values
        return self._as_rows(padded)

    def attention_mask(self) -> Any:
        return self._as_rows(self._is_token.astype(np.int64))

    def per_row(self, values: ArrayLike) -> Any:
        """One number for each row, in the type that was asked for."""
        return self._converted(np.array(values, np.int64))

    def _as_rows(self, flat: NDArray[np.int64]) -> Any:
        if self.is_rectangular:
            return self._converted(flat.reshape(len(self.lengths), self.width, *flat.shape[1:]))
        values = flat.tolist()
        return [values[start:end] for start, end in pairwise([0, *self.widths.cumsum().tolist()])]

    def _converted(self, array: NDArray[np.int64]) -> Any:
        if self.return_tensors == "pt":
            return _torch().from_numpy(array)
        return array if self.return_tensors else array.tolist()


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
        import torch
    except ModuleNotFoundError as error:
        raise TokenizerError('return_tensors="pt" needs PyTorch; run: pip install torch') from error
    return torch


def pad_id(roles: Mapping[str, int], padding: Padding) -> int:
    """The id to pad with. Where there is no `padding` it is never written."""
    if padding and "pad" not in roles:
        choice = "pad=tok.roles.eos" if "eos" in roles else 'pad="<pad>", add_missing=True'
        raise TokenizerError(f"this tokenizer has no pad token; choose one with tok = tok.with_roles({choice})")
    return roles.get("pad", 0)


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
    lengths = [len(row) for row in input_ids]
    layout = Layout(np.array(lengths, np.int64), padding, max_length, pad_to_multiple_of, padding_side, return_tensors)

    def padded(name: str, rows: Sequence[Sequence[int]], fill: int) -> Any:
        if [len(row) for row in rows] != lengths:
            raise TokenizerError(f"{name} must have one entry for each token of input_ids")
        return layout.column(np.fromiter(chain.from_iterable(rows), np.int64, sum(lengths)), fill)

    batch = Batch(input_ids=padded("input_ids", input_ids, pad_id(roles, padding)))
    batch["attention_mask"] = layout.attention_mask()
    batch.update((name, padded(name, rows, fill)) for name, (rows, fill) in (columns or {}).items())
    return batch
