"""The streaming encoder."""

from anytok._kernel import Encoder


class EncodeStream:
    """Encodes a text that comes in parts. It holds back only the text after the last cut."""

    def __init__(self, encoder: Encoder, prefix: list[int], suffix: list[int], parse_special: bool, keep_ids: bool):
        self._encoder, self._engine = encoder, encoder._engine
        self._prefix, self._suffix = prefix, suffix
        self._parse_special = parse_special
        self._keep_ids = keep_ids
        self.reset()

    def reset(self) -> None:
        """Forget everything, ready for a new text."""
        self.ids: list[int] = []
        self._held: list[str] = []
        self._opens = True
        self._total = 0.0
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
        ids, self._total = self._encoder._encode_part(
            text, parse_special=self._parse_special, opens=self._opens, closes=closes, total=self._total
        )
        if self._opens:
            ids[:0] = self._prefix
            self._opens = False
        if closes:
            ids += self._suffix
        if self._keep_ids:
            self.ids += ids
        return ids
