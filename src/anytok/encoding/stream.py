"""The streaming encoder."""

from anytok.core import Core
from anytok.core.cursor import AT_START


class EncodeStream:
    """Encodes a text that comes in parts. It holds back only the text after the last cut."""

    def __init__(self, core: Core, add_special_tokens: bool, parse_special: bool | None, keep_ids: bool) -> None:
        self._core, self._engine = core, core.engine
        self._prefix, self._suffix = core.affixes(add_special_tokens)
        self._parse_special = core.parses(parse_special)
        self._keep_ids = keep_ids
        self.reset()

    def reset(self) -> None:
        """Forget everything, ready for a new text."""
        self.ids: list[int] = []
        self._held: list[str] = []
        self._cursor = AT_START
        self._flushed = False

    def feed(self, text: str) -> list[int]:
        """The further ids that no later text can change."""
        if self._flushed:
            raise ValueError("the text has ended with flush(); call reset() to start another")
        cut = self._engine.previous_cut(text, len(text))
        if cut or (self._held and text and self._engine.previous_cut(self._held[-1][-1] + text[0], 1)):
            ready, self._held = "".join([*self._held, text[:cut]]), [text[cut:]]
            return self._encode(ready, closes=False)
        if text:
            self._held.append(text)
        return []

    def flush(self) -> list[int]:
        """End the text, and return the rest of its ids."""
        if self._flushed:
            return []
        rest, self._held, self._flushed = "".join(self._held), [], True
        return self._encode(rest, closes=True)

    def _encode(self, text: str, closes: bool) -> list[int]:
        is_first = self._cursor is AT_START
        ids, self._cursor = self._cursor.encode(self._core, text, self._parse_special, closes)
        if is_first:
            ids[:0] = self._prefix
        if closes:
            ids += self._suffix
        if self._keep_ids:
            self.ids += ids
        return ids
