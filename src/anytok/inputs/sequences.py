"""One side of a batch: the first texts or the second, encoded with no tokens around them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anytok.core import Core
from anytok.encoding.offsets import Tokenization


class Sequences:
    """`ids` and `starts` are buffers, as in `Ragged`. With `split`, each text is a list of words.

    If there are `tails`, only they are encoded. Offsets and words are still counted from the start of each text.
    """

    def __init__(
        self,
        core: Core,
        texts: Sequence[Any],
        split: bool,
        parse_special: bool | None,
        tails: Sequence[str] | None = None,
    ) -> None:
        self._has_tails = tails is not None
        self._core, self._split, self._parse_special = core, split, parse_special
        if split and any(isinstance(words, str) for words in texts):
            raise TypeError("with is_split_into_words, each text must be a list of words")
        # A copy, because offsets are worked out later and the caller's lists may change meanwhile.
        self._texts: tuple[Any, ...] = tuple(map(tuple, texts) if split else texts)
        parts = tuple(chain.from_iterable(self._texts)) if split else tuple(tails or self._texts)
        self.ids, self.starts = core.encode_rows(parts, False, parse_special, None)
        if split:
            self._word_starts = np.frombuffer(self.starts, np.int64)
            self._first_words = [0, *accumulate(map(len, self._texts))]
            self.starts = self._word_starts[self._first_words]
        self._encodings: dict[int, list[Tokenization]] = {}

    def _encoded(self, text: int) -> list[Tokenization]:
        """The text's `Tokenization`, or that of each of its words. Overflow asks for it once for every window."""
        if text not in self._encodings:
            parts = self._texts[text] if self._split else [self._texts[text]]
            self._encodings[text] = [Tokenization(self._core, part, False, self._parse_special) for part in parts]
        return self._encodings[text]

    def skipped(self, text: int) -> int:
        """How many more tokens the whole text has than were encoded."""
        if not self._has_tails:
            return 0
        start, end = np.frombuffer(self.starts, np.int64)[text : text + 2].tolist()
        return len(self._encoded(text)[0]) - int(end - start)

    def offsets(self, text: int) -> NDArray[np.int64]:
        spans = [encoding.offsets for encoding in self._encoded(text)]
        return spans[0] if len(spans) == 1 else np.concatenate([np.empty((0, 2), np.int64), *spans])

    def word_ids(self, text: int) -> list[int | None]:
        if not self._split:
            return self._encoded(text)[0].word_ids
        counts = np.diff(self._word_starts[self._first_words[text] : self._first_words[text + 1] + 1])
        word_ids: list[int | None] = np.arange(len(counts)).repeat(counts).tolist()
        return word_ids

    def tokens(self, text: int) -> list[str]:
        spelt = [encoding.tokens for encoding in self._encoded(text)]
        return spelt[0] if len(spelt) == 1 else list(chain.from_iterable(spelt))
