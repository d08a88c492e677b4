"""Lays a text's tokens over the text itself, so that no token has to be shown as broken bytes."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from anytok.errors import TokenizerError
from anytok.spec.steps import Metaspace
from anytok.support.memo import cached_property

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from anytok.core import Core

_STARTS_WITH_MARK, _IS_MARK = 1, 2
# Pieces are made this many at a time, so that reading a few, or all in turn, takes little memory.
_BATCH = 1024


class Piece(Struct, frozen=True, gc=False):
    """`text[start:end]` and its ids: one, or several that share a character. For BOS and the like it is empty."""

    text: str
    start: int
    end: int
    ids: list[int]
    unknown: bool = False


class Layout:
    """Where one tokenizer's tokens lie in one text. `own` is the slice of `ids` without those put around it."""

    def __init__(self, core: Core, text: str, add_special_tokens: bool, parse_special: bool | None) -> None:
        ids, self._spans = core.memo(_untrimmed).encode_spans(text, add_special_tokens, parse_special)
        self.core, self.text = core, text
        self.ids: NDArray[np.uint32] = np.frombuffer(ids, np.uint32)
        prefix, suffix = core.affixes(add_special_tokens)
        self.own = slice(len(prefix), len(self.ids) - len(suffix))
        self._spans[self.own.stop :] = len(text)
        if (marks := core.memo(_word_marks)) is not None:
            _return_spaces(text, self._spans[self.own], marks[self.ids[self.own]])

    @cached_property
    def decoded(self) -> str:
        decode, own = self.core.decoder.decode, self.ids[self.own]
        decoded = decode(own)
        if decoded.startswith(" ") and decoded[1:] == self.text:
            # In llama2.c it is BOS that takes the dummy space away again.
            prefix = self.core.affixes(True)[0]
            return decode(prefix + own.tolist()).removeprefix(decode(prefix))
        return decoded

    @cached_property
    def unknown(self) -> NDArray[np.bool_]:
        """Which tokens are the unknown token. Where the text spells that token out, nothing is unknown."""
        found = np.zeros(len(self.ids), bool)
        if (unk_id := self.core.spec.model.unk_id) is None:
            return found
        found[self.own] = self.ids[self.own] == unk_id
        if (spelling := self.core.vocabulary.token(unk_id)) in self.text:
            for index in np.flatnonzero(found):
                found[index] = self.text[slice(*self._spans[index])] != spelling
        return found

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

        distinct = map(chr, np.unique(_code_points(self.text)))
        return frozenset(char for char in distinct if char.isspace() or is_deleted(char))

    @cached_property
    def lost(self) -> int:
        """How many characters, blanks apart, are deleted or lie under an unknown token."""
        blanks = [ord(char) for char in self._skipped if char.isspace()]
        if len(blanks) == len(self._skipped) and not self.unknown.any():
            return 0
        chars = _code_points(self.text)
        # For each character, the furthest end of an unknown token that starts no later.
        reach = np.zeros(len(chars) + 1, np.uint32)
        reach[self._spans[:, 0][self.unknown]] = self._spans[:, 1][self.unknown]
        is_hidden = np.maximum.accumulate(reach, out=reach)[:-1] > np.arange(len(chars), dtype=np.uint32)
        is_hidden |= _is_among(chars, list(map(ord, self._skipped)))
        return int(np.count_nonzero(is_hidden & ~_is_among(chars, blanks)))

    @cached_property
    def _groups(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.uint32]]:
        """Each piece's first token (then the number of tokens), its start and its end."""
        starts, ends = self._spans[:, 0].astype(np.uint32), self._spans[:, 1].astype(np.uint32)
        np.minimum.accumulate(starts[::-1], out=starts[::-1])
        np.maximum.accumulate(ends, out=ends)
        apart = np.ones(len(starts) + 1, bool)
        apart[1:-1] = starts[1:] >= ends[:-1]
        starts, ends = starts[apart[:-1]], ends[apart[1:]]
        return np.arange(len(apart), dtype=np.uint32)[apart], starts, ends

    def _reaching(self, start: int, end: int | None) -> range:
        """The numbers of the pieces that reach into `text[start:end]`."""
        _, starts, ends = self._groups
        size = len(self.text)
        low = (bisect_right(ends, start) if start < size else bisect_left(ends, size)) if start else 0
        return range(low, len(starts) if end is None or end >= size else max(low, bisect_left(starts, end)))

    def tokens(self, start: int = 0, end: int | None = None) -> range:
        """The indices of the tokens of `pieces(start, end)`."""
        firsts, reaching = self._groups[0], self._reaching(start, end)
        return range(firsts[reaching.start], firsts[reaching.stop])

    def pieces(self, start: int = 0, end: int | None = None, *, gaps: bool = False) -> Iterator[Piece]:
        """The pieces that reach into `text[start:end]`. With `gaps`, text that has no token is a piece with no ids."""
        text, reaching = self.text, self._reaching(start, end)
        firsts, starts, ends = self._groups
        end = len(text) if end is None else min(end, len(text))
        if gaps and start < (stop := min([end, *starts[reaching.start :][:1].tolist()])):
            yield Piece(text[start:stop], start, stop, [])
        for low in reaching[::_BATCH]:
            high = min(low + _BATCH, reaching.stop)
            tokens, bounds = slice(firsts[low], firsts[high]), firsts[low : high + 1] - firsts[low]
            ids, cuts = self.ids[tokens].tolist(), bounds.tolist()
            unknown = np.logical_or.reduceat(self.unknown[tokens], bounds[:-1]).tolist()
            edges = [*starts[low : high + 1].tolist(), len(text)]
            for index, covered in enumerate(ends[low:high].tolist()):
                left, following = edges[index], edges[index + 1]
                right = self._last_kept(covered, following) if left < covered < following else covered
                yield Piece(text[left:right], left, right, ids[cuts[index] : cuts[index + 1]], unknown[index])
                if gaps and right < following and right < (stop := min(following, end)):
                    yield Piece(text[right:stop], right, stop, [])

    def _last_kept(self, start: int, end: int) -> int:
        """A normalizer that composes characters leaves all but the first outside the token's span, yet keeps them."""
        while end > start and self.text[end - 1] in self._skipped:
            end -= 1
        return end


def _code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def _is_among(chars: NDArray[np.uint32], wanted: list[int]) -> NDArray[np.bool_]:
    """As `np.isin`, which takes several times the memory."""
    table = np.zeros(int(chars.max(initial=0)) + 1, bool)
    table[wanted] = True
    return table[chars]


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
    moved = np.flatnonzero((marks[1:] > 0) & (starts > np.maximum.accumulate(spans[:-1, 1])))
    moved = moved[_code_points(text)[starts[moved] - 1] == ord(" ")]
    # A mark that is a token by itself was given the span of the word's first character.
    alone = moved[(marks[1:][moved] == _IS_MARK) & np.append(starts[1:] == starts[:-1], False)[moved]]
    ends[alone] = starts[alone]
    starts[moved] -= 1
