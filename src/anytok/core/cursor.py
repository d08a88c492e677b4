"""Encoding a text part by part."""

from __future__ import annotations

from anytok._kernel import FullEncoder


class Cursor:
    """What the engine must know of the text before a part. A cursor never changes: encoding returns the next one.

    Control tokens divide a text into segments, and a pipeline may treat a segment's ends apart, as by putting a space
    first. So a part either `opens` a segment or starts at a cut, and either closes one or ends at a cut.
    """

    __slots__ = ("opens", "starts_text", "total")

    def __init__(self, opens: bool, starts_text: bool, total: float) -> None:
        # `total` is the segment's sum of Unigram scores so far, on which SentencePiece's near ties depend.
        self.opens, self.starts_text, self.total = opens, starts_text, total

    def encode(self, core: FullEncoder, text: str, parse_special: bool, closes: bool) -> tuple[list[int], Cursor]:
        """The ids of the next part, and the cursor after it."""
        ids, total = core.encode_part(text, parse_special, self.opens, closes, self.starts_text, self.total)
        return ids, AFTER_TOKEN if closes else Cursor(False, False, total) if total else AT_CUT


AT_START = Cursor(True, True, 0.0)
AFTER_TOKEN = Cursor(True, False, 0.0)
AT_CUT = Cursor(False, False, 0.0)
