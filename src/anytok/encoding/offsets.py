"""The result of `encode_with_offsets`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from anytok._kernel import TokenizationFields, list_ids
from anytok.support.imports import importing
from anytok.support.memo import cached_property

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from anytok.core import Core


class Tokenization(TokenizationFields):
    """A text's tokens with their places in it.

    `offsets[i]` is the start and end of token `i`, as indices of `text`. Tokens that share a character share its span,
    and those put around the text have (0, 0). All else is worked out when it is first asked for.
    """

    text: str
    offsets: NDArray[np.int64]
    id_buffer: bytearray
    made_with: tuple[Core, str, bool, bool | None]

    def __len__(self) -> int:
        return len(self.offsets)

    def __repr__(self) -> str:
        return f"<anytok.Tokenization of {len(self)} tokens>"

    def __reduce__(self) -> tuple[object, ...]:
        return Tokenization, self.made_with

    def _repr_html_(self) -> str:
        with importing:
            from anytok.encoding import html, pieces

        return html.tokens(pieces.Layout(*self.made_with), html.NOTEBOOK_CHARS)

    @cached_property
    def ids(self) -> list[int]:
        return list_ids(self.id_buffer)

    @cached_property
    def text_tokens(self) -> range:
        """The indices of the text's own tokens, without those put around it."""
        core, _, add_special_tokens, _ = self.made_with
        prefix, suffix = core.affixes(add_special_tokens)
        return range(len(prefix), len(self) - len(suffix))

    @cached_property
    def _explained(self) -> tuple[list[int], list[int], list[tuple[int, bytes]]]:
        core, text, _, parse_special = self.made_with
        return core.engine.explain(text, core.parses(parse_special))

    @cached_property
    def word_ids(self) -> list[int | None]:
        """For each token, the number of the piece that the pre-tokenizers gave it; None for those around the text."""
        own = self.text_tokens
        words = np.searchsorted(self._explained[1], np.arange(len(own)), side="right") - 1
        return [*[None] * own.start, *words.tolist(), *[None] * (len(self) - own.stop)]

    @cached_property
    def tokens(self) -> list[str]:
        """Each token as the vocabulary spells it. Added tokens, and Unigram's unknowns, show the text they cover."""
        tokens = list(map(self.made_with[0].vocabulary.unnormalized, self.ids))
        for index, spelling in self._explained[2]:
            tokens[self.text_tokens.start + index] = spelling.decode()
        return tokens

    def token_range(self, start: int, end: int) -> range:
        """The indices of the tokens that overlap `text[start:end]`. It is empty if no token does."""
        if not 0 <= start <= end <= len(self.text):
            raise ValueError(f"({start}, {end}) is not a span of a text of {len(self.text)} characters")
        own = self.text_tokens
        spans = self.offsets[own.start : own.stop]
        first = int(spans[:, 1].searchsorted(start, side="right"))
        last = int(spans[:, 0].searchsorted(end)) if start < end else first
        return own[first : max(first, last)]
