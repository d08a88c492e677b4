"""Which tokens of a text or a pair are kept, and how little of a long text must be read to find them."""

from __future__ import annotations

from itertools import chain, product
from typing import NamedTuple

from anytok.core import Core
from anytok.core.cursor import AT_CUT, AT_START
from anytok.errors import TokenizerError
from anytok.inputs.options import Side, Strategy

# A text is read in parts only if it has this many characters for each token wanted. A shorter one is quicker whole.
LONG_CHARS_PER_TOKEN = 16
# The first part has this many, which is enough for most prose.
FIRST_CHARS_PER_TOKEN = 5

# The index of its first token, and how many it has.
Window = tuple[int, int]


class Truncation(NamedTuple):
    # How many tokens the texts of a row may have together, once the template has its own.
    room: int
    strategy: Strategy
    side: Side
    overflows: bool
    stride: int

    def can_shorten(self, inputs: list[list[str]]) -> bool:
        """Whether any of the first texts or the second ones is long enough to be read in part."""
        return not self.overflows and max(map(len, chain(*inputs)), default=0) > self.longest_read_whole

    @property
    def longest_read_whole(self) -> int:
        return LONG_CHARS_PER_TOKEN * (self.room + 1)

    def rows(self, lengths: list[int]) -> list[tuple[Window, ...]]:
        """The rows that a text or a pair of these lengths makes if it does not fit, each with a window of each text."""
        windows = [self._windows(length, kept) for length, kept in zip(lengths, self._shares(lengths), strict=True)]
        rows = list(product(*windows))
        # As in transformers, the rows that have the first text's first window and a later one of the second come last.
        of_first = len(rows) // len(windows[0])
        return [rows[0], *rows[of_first:], *rows[1:of_first]]

    def _shares(self, lengths: list[int]) -> list[int]:
        if len(lengths) == 1:
            if self.strategy == "only_second":
                raise TokenizerError('truncation="only_second" needs second texts; pass pairs, or truncation=True')
            return [self.room]
        first, second = lengths
        if self.strategy == "longest_first":
            shorter = min(first, second, self.room // 2)
            return [shorter, self.room - shorter] if first <= second else [self.room - shorter, shorter]
        whole = second if self.strategy == "only_first" else first
        if whole >= self.room:
            raise TokenizerError(
                f'truncation="{self.strategy}" leaves nothing of that text, as the other fills the row; '
                'raise max_length, or pass truncation="longest_first"'
            )
        return [self.room - whole, whole] if self.strategy == "only_first" else [whole, self.room - whole]

    def _windows(self, length: int, size: int) -> list[Window]:
        if length <= size or not self.overflows:
            starts = range(1)
        elif self.stride < size:
            starts = range(0, length - self.stride, size - self.stride)
        else:
            raise TokenizerError(
                f"a stride of {self.stride} can't advance windows of {size} tokens; lower it or raise max_length"
            )
        if self.side == "right":
            return [(start, min(size, length - start)) for start in starts]
        return [(max(length - start - size, 0), min(size, length - start)) for start in starts]


def shortened(core: Core, inputs: list[list[str]], truncation: Truncation, parse_special: bool) -> list[list[str]]:
    """The first texts and any second ones, less what `truncation` is sure to drop from those that are long."""
    longest_whole = truncation.longest_read_whole
    # An odd token goes to the longer of a pair, so it must stay plain which one that is.
    compares = len(inputs) == 2 and truncation.strategy == "longest_first" and truncation.room % 2

    def enough(side: int, sample: int) -> str:
        text, count = inputs[side][sample], truncation.room + 1
        if compares:
            other = inputs[1 - side][sample]
            if len(other) >= len(text):
                return text
            count = max(count, core.count(other, False, parse_special) + 1)
        return _enough_of(core, text, count, truncation.side, parse_special)

    return [
        [enough(side, sample) if len(text) > longest_whole else text for sample, text in enumerate(texts)]
        for side, texts in enumerate(inputs)
    ]


def _enough_of(core: Core, text: str, count: int, side: Side, parse_special: bool) -> str:
    """A head of `text` with the same first `count` tokens, or if the left `side` is to go, a tail with the same last.

    It runs one cut further than those tokens, because a pipeline may treat the very edge of a text differently.
    """
    engine = core.engine
    if side == "left" and engine.sums:
        return text
    found, cursor, step = 0, AT_START if side == "right" else AT_CUT, FIRST_CHARS_PER_TOKEN * count + 1
    edge = 0 if side == "right" else len(text)
    while found < count:
        if side == "right":
            start, end = edge, (edge := engine.next_cut(text, edge + step))
        else:
            end, start = edge, (edge := engine.previous_cut(text, edge - step))
        if edge in (0, len(text)):
            return text
        ids, after = cursor.encode(core, text[start:end], parse_special, closes=end == len(text))
        # A tail is read backwards, so each of its parts starts at a cut.
        cursor = after if side == "right" else AT_CUT
        found += len(ids)
        step = (count - found) * FIRST_CHARS_PER_TOKEN + step // 2
    return text[: engine.next_cut(text, edge + 1)] if side == "right" else text[engine.previous_cut(text, edge - 1) :]
