"""The result of `encode_with_offsets`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from anytok._kernel import list_ids
from anytok.core.spans import token_spans
from anytok.support.imports import importing
from anytok.support.memo import cached_property

if TYPE_CHECKING:
    from anytok.core import Core


class Tokenization:
    """A text's tokens with their places in it.

    `offsets[i]` is the start and end of token `i`, as indices of `text`. Tokens that share a character share its span,
    and those put around the text have (0, 0). All else is worked out when it is first asked for.
    """

    def __init__(self, core: Core, text: str, add_special_tokens: bool, parse_special: bool | None) -> None:
        self.text = text
        self._core = core
        self._add_special_tokens, self._parse_special = add_special_tokens, parse_special
        self.id_buffer, self.offsets = token_spans(core, text, add_special_tokens, parse_special)

    def __len__(self) -> int:
        return len(self.offsets)

    def __repr__(self) -> str:
        return f"<anytok.Tokenization of {len(self)} tokens>"

    def __reduce__(self) -> tuple[object, ...]:
        return Tokenization, (self._core, self.text, self._add_special_tokens, self._parse_special)

    def _repr_html_(self) -> str:
        with importing:
            from anytok.encoding import html, pieces

        layout = pieces.Layout(self._core, self.text, self._add_special_tokens, self._parse_special)
        return html.tokens(layout, html.NOTEBOOK_CHARS)

    @cached_property
    def ids(self) -> list[int]:
        return list_ids(self.id_buffer)

    @cached_property
    def text_tokens(self) -> range:
        """The indices of the text's own tokens, without those put around it."""
        prefix, suffix = self._core.affixes(self._add_special_tokens)
        return range(len(prefix), len(self) - len(suffix))

    @cached_property
    def _explained(self) -> tuple[list[int], list[int], list[tuple[int, bytes]]]:
        return self._core.engine.explain(self.text, self._core.parses(self._parse_special))

    @cached_property
    def word_ids(self) -> list[int | None]:
        """For each token, the number of the piece that the pre-tokenizers gave it; None for those around the text."""
        own = self.text_tokens
        words = np.searchsorted(self._explained[1], np.arange(len(own)), side="right") - 1
        return [*[None] * own.start, *words.tolist(), *[None] * (len(self) - own.stop)]

    @cached_property
    def tokens(self) -> list[str]:
        """Each token as the vocabulary spells it. Added tokens, and Unigram's unknowns, show the text they cover."""
        tokens = list(map(self._core.vocabulary.unnormalized, self.ids))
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
