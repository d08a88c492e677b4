"""Spells a token with other tokens, for reasoning about a vocabulary. Text is encoded by the kernel."""

from itertools import pairwise
from math import inf

from anytok._kernel import Segmenter
from anytok.compiler.models import compile_model, word_start_of
from anytok.spec import BPE, Spec, Unigram, WordPiece


def token_segmenter(model: BPE) -> Segmenter:
    """It takes a token as the vocabulary writes it. A byte-level one may end inside a character, as no text does."""
    return Segmenter(compile_model(model, False))


class Speller:
    """It uses the tokens in `ids`, which its owner may take tokens out of."""

    def __init__(self, spec: Spec) -> None:
        self._model = model = spec.model
        self.word_start = word_start_of(model, spec.pre_tokenizers)
        self.prefix = model.continuing_subword_prefix if isinstance(model, BPE | WordPiece) else ""
        self.suffix = model.end_of_word_suffix if isinstance(model, BPE) else ""
        self.marks = self.word_start + self.prefix + self.suffix
        self.ids = {token: id_ for id_, token in enumerate(model.vocab) if token}
        # The token of each byte, if the model falls back on those.
        self.byte_ids: dict[int, int] = {}
        if not isinstance(model, WordPiece):
            if model.byte_fallback:
                self.byte_ids = {byte: self.ids[name] for byte in range(256) if (name := f"<0x{byte:02X}>") in self.ids}
            for id_ in model.reserved:
                if self.ids.get(token := model.vocab[id_] or "") == id_:
                    del self.ids[token]

    def bounds(self, token: str) -> list[int]:
        """Where the token's characters start and end. A mark at either end belongs to the character there."""
        mark = self.word_start if self.word_start and token.startswith(self.word_start) else self.prefix
        start = len(mark) if token.startswith(mark) and token != mark else 0
        end = len(token) - len(self.suffix) if token.endswith(self.suffix) else len(token)
        return [0, *range(start + 1, end), len(token)]

    def characters(self, token: str) -> list[str]:
        """Each as the token that it would be in its place."""
        return [self._part(token, start, end) for start, end in pairwise(self.bounds(token))]

    def spell(self, token: str) -> list[int]:
        """Its spelling by other tokens: the likeliest for Unigram, and otherwise the longest first."""
        return self._likeliest(token, self._model) if isinstance(self._model, Unigram) else self._longest_first(token)

    def fallback(self, char: str) -> list[int]:
        """The tokens of its bytes, or none if the model lacks one of them."""
        data = char.encode()
        return [self.byte_ids[byte] for byte in data] if self.byte_ids.keys() >= set(data) else []

    def _part(self, token: str, start: int, end: int) -> str:
        return self.prefix + token[start:end] if start else token[:end]

    def _lacking(self, char: str) -> list[int]:
        return self.fallback(char) or ([] if self._model.unk_id is None else [self._model.unk_id])

    def _longest_first(self, token: str) -> list[int]:
        bounds, found = self.bounds(token), []
        at = 0
        while at < len(bounds) - 1:
            for end in range(len(bounds) - 1, at, -1):
                part = self._part(token, bounds[at], bounds[end])
                if part in self.ids and (at or part != token):
                    found.append(self.ids[part])
                    break
            else:
                found += self._lacking(part)
            at = end
        return found

    def _likeliest(self, token: str, model: Unigram) -> list[int]:
        best: list[tuple[float, list[int]]] = [(0.0, [])]
        for end in range(1, len(token) + 1):
            score, path = -inf, best[-1][1]
            for start in range(end == len(token), end):
                id_ = self.ids.get(token[start:end])
                if id_ is not None and best[start][0] + model.scores[id_] > score:
                    score, path = best[start][0] + model.scores[id_], [*best[start][1], id_]
            if (len(token) == 1 or token[end - 1] not in self.ids) and best[-1][0] + model.unk_score > score:
                score, path = best[-1][0] + model.unk_score, best[-1][1] + self._lacking(token[end - 1])
            best.append((score, path))
        return best[-1][1]
