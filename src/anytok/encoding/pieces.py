"""Lays a text's tokens over the text itself, so that no token has to be shown as broken bytes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from anytok.core.spans import token_spans
from anytok.errors import TokenizerError
from anytok.spec.steps import Metaspace
from anytok.support.memo import cached_property

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from anytok.core import Core

_STARTS_WITH_MARK, _IS_MARK = 1, 2


class Piece(Struct, frozen=True, gc=False):
    """`text[start:end]` and its ids: one, or several that share a character. For BOS and the like it is empty."""

    text: str
    start: int
    end: int
    ids: list[int]
    unknown: bool = False


class Layout:
    """Where one tokenizer's tokens lie in one text."""

    def __init__(self, core: Core, text: str, add_special_tokens: bool, parse_special: bool | None) -> None:
        ids, self._spans = token_spans(core.memo(_untrimmed), text, add_special_tokens, parse_special)
        self.core, self.text = core, text
        self.ids: NDArray[np.uint32] = np.frombuffer(ids, np.uint32)
        prefix, suffix = core.affixes(add_special_tokens)
        self._own = slice(len(prefix), len(self.ids) - len(suffix))
        self._spans[self._own.stop :] = len(text)
        if (marks := core.memo(_word_marks)) is not None:
            _return_spaces(text, self._spans[self._own], marks[self.ids[self._own]])

    @cached_property
    def decoded(self) -> str:
        decode, own = self.core.decoder.decode, self.ids[self._own]
        decoded = decode(own)
        if decoded.startswith(" ") and decoded[1:] == self.text:
            # In llama2.c it is BOS that takes the dummy space away again.
            prefix = self.core.affixes(True)[0]
            return decode(prefix + own.tolist()).removeprefix(decode(prefix))
        return decoded

    @cached_property
    def unknown(self) -> list[int]:
        """The indices of the unknown tokens. Where the text spells that token out, nothing is unknown."""
        unk_id = self.core.spec.model.unk_id
        if unk_id is None:
            return []
        found = np.flatnonzero(self.ids[self._own] == unk_id) + self._own.start
        spelling = self.core.vocabulary.token(unk_id)
        spans = zip(found.tolist(), self._spans[found].tolist(), strict=True)
        return [index for index, (start, end) in spans if self.text[start:end] != spelling]

    @cached_property
    def _skipped(self) -> frozenset[str]:
        """The characters of the text that may have no token: blanks, and those that the tokenizer deletes."""
        if self.decoded == self.text:
            return frozenset()
        # Alone, a deleted character could still get the token that marks a word's start.
        encode = self.core.encode
        letter = "a" if "a" in self.core.spec.model.vocab else ""
        plain = encode(letter, False, False)

        def is_deleted(char: str) -> bool:
            try:
                return encode(letter + char, False, False) == plain
            except TokenizerError:  # it reached a model that has no unknown token
                return False

        return frozenset(char for char in set(self.text) if char.isspace() or is_deleted(char))

    @cached_property
    def lost(self) -> int:
        """How many characters, blanks apart, are deleted or lie under an unknown token."""
        known, at = [], 0
        for start, end in self._spans[self.unknown].tolist():
            known.append(self.text[at:start])
            at = max(at, end)
        deleted = dict.fromkeys(map(ord, self._skipped))
        if not known and all(char.isspace() for char in self._skipped):
            return 0
        return _count_visible(self.text) - _count_visible("".join([*known, self.text[at:]]).translate(deleted))

    @cached_property
    def _groups(self) -> tuple[NDArray[np.intp], NDArray[np.int64], NDArray[np.int64]]:
        """Each piece's first token (then the number of tokens), its start and its end."""
        starts = np.minimum.accumulate(self._spans[::-1, 0])[::-1]
        ends = np.maximum.accumulate(self._spans[:, 1])
        apart = np.ones(len(starts) + 1, bool)
        apart[1:-1] = starts[1:] >= ends[:-1]
        firsts = np.flatnonzero(apart)
        return firsts, starts[firsts[:-1]], ends[firsts[1:] - 1]

    def pieces(self, start: int = 0, end: int | None = None, *, gaps: bool = False) -> Iterator[Piece]:
        """The pieces that reach into `text[start:end]`. With `gaps`, text that has no token is a piece with no ids."""
        text = self.text
        firsts, starts, ends = self._groups
        start, end = min(start, len(text)), len(text) if end is None else min(end, len(text))
        low = int(ends.searchsorted(start, side="right" if start < len(text) else "left")) if start else 0
        high = max(low, int(starts.searchsorted(end))) if end < len(text) else len(starts)
        ids = self.ids[firsts[low] : firsts[high]].tolist()
        bounds = (firsts[low : high + 1] - firsts[low]).tolist()
        edges = [*starts[low : high + 1].tolist(), len(text)]
        unknown = set((firsts.searchsorted(self.unknown, side="right") - 1 - low).tolist())

        if gaps and start < (stop := min(edges[0], end)):
            yield Piece(text[start:stop], start, stop, [])
        for index, covered in enumerate(ends[low:high].tolist()):
            left, following = edges[index], edges[index + 1]
            right = self._last_kept(covered, following) if left < covered < following else covered
            yield Piece(text[left:right], left, right, ids[bounds[index] : bounds[index + 1]], index in unknown)
            if gaps and right < following and right < (stop := min(following, end)):
                yield Piece(text[right:stop], right, stop, [])

    def _last_kept(self, start: int, end: int) -> int:
        """A normalizer that composes characters leaves all but the first outside the token's span, yet keeps them."""
        while end > start and self.text[end - 1] in self._skipped:
            end -= 1
        return end


def _count_visible(text: str) -> int:
    return sum(map(len, text.split()))


def _untrimmed(core: Core) -> Core:
    """The same tokenizer, with spans that include a token's spaces. RoBERTa's own offsets leave them out."""
    return core.derive(trim_offsets=()) if core.spec.trim_offsets else core


def _word_marks(core: Core) -> NDArray[np.uint8] | None:
    """By id, how a token bears the mark that `Metaspace` puts before a word; None if there is no such step."""
    mark = next((step.replacement for step in core.spec.pre_tokenizers if isinstance(step, Metaspace)), None)
    if mark is None:
        return None
    tokens = (token or "" for token in core.spec.tokens())
    kinds = [_IS_MARK if token == mark else _STARTS_WITH_MARK * token.startswith(mark) for token in tokens]
    return np.array(kinds, np.uint8)


def _return_spaces(text: str, spans: NDArray[np.int64], marks: NDArray[np.uint8]) -> None:
    """T5 drops the space before a word and then puts a mark there. This gives the space to the token with the mark."""
    starts, ends = spans[1:, 0], spans[1:, 1]
    chars = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    moved = np.flatnonzero((marks[1:] > 0) & (starts > np.maximum.accumulate(spans[:-1, 1])))
    moved = moved[chars[starts[moved] - 1] == ord(" ")]
    # A mark that is a token by itself was given the span of the word's first character.
    alone = moved[(marks[1:][moved] == _IS_MARK) & (np.append(starts[1:], -1)[moved] == starts[moved])]
    ends[alone] = starts[alone]
    starts[moved] -= 1
