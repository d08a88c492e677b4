"""What calling a tokenizer returns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from anytok.errors import TokenizerError
from anytok.support.memo import cached_property

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from anytok.inputs.alignment import Alignment


class Batch(dict[str, Any]):
    """A model's inputs by name, for `model(**batch)`. They are attributes too."""

    # Makes the same batch again, with the alignments that this one was made without.
    lay_out: Callable[[], Batch] | None = None

    @cached_property
    def alignments(self) -> Sequence[Alignment] | None:
        return None if self.lay_out is None else self.lay_out().alignments

    def __getstate__(self) -> dict[str, Any]:
        """Without the tokenizer, which a data loader should not send along."""
        return {"alignments": self.alignments}

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the batch has no {name!r}, only {', '.join(self)}")
        return self[name]

    def to(self, device: Any, *, non_blocking: bool = False) -> Self:
        """Move the batch's PyTorch tensors to `device`, and return it."""
        self.update({name: tensor.to(device, non_blocking=non_blocking) for name, tensor in self.items()})
        return self

    def word_ids(self, row: int = 0) -> list[int | None]:
        """For each token of a row, the number of its word within its own text."""
        return self._alignment(row).word_ids

    def sequence_ids(self, row: int = 0) -> list[int | None]:
        """For each token of a row, 0 if it is from the first text and 1 if from the second."""
        return self._alignment(row).sequence_ids

    def tokens(self, row: int = 0) -> list[str]:
        return self._alignment(row).tokens

    def _alignment(self, row: int) -> Alignment:
        if self.alignments is None:
            raise TokenizerError("this batch was made from ids, so its tokens have no place in a text")
        return self.alignments[row]
