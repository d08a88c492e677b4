"""Measures the text that a tokenizer has no tokens for."""

import numpy as np
from msgspec.structs import replace

from anytok.core import Core
from anytok.corpus.documents import Documents
from anytok.corpus.manifest import Counts
from anytok.corpus.reading.records import Texts
from anytok.spec import BPE
from anytok.spec.byte_alphabet import ALPHABET

# The bytes that start or continue an assigned character other than a control.
_TEXT_BYTES = [*b"\t\n\r", *range(0x20, 0x7F), *range(0x80, 0xC0), *range(0xC2, 0xF1)]


class LossMeter:
    """BPE without an unknown token drops what it lacks. A twin that has one shows how much that is."""

    def __init__(self, core: Core) -> None:
        self._core, self._drops = core, _drops_text(core)
        if self._drops:
            model = core.spec.model
            assert isinstance(model, BPE)
            vocab = [*model.vocab, *[None] * (core.vocab_size - len(model.vocab)), "\0unknown\0"]
            self._core = core.derive(model=replace(model, vocab=vocab, unk_id=core.vocab_size))
        self._unknown = self._core.spec.model.unk_id

    def measure(self, texts: Texts, documents: Documents, parse_special: bool) -> Counts:
        """`documents` are what the tokenizer made of `texts`. As in `compare`, blanks are not counted as lost."""
        data = np.frombuffer(texts.data[texts.bounds[0] : texts.bounds[-1]], np.int8)
        # As signed numbers, the bytes that continue a character are the lowest.
        counts = Counts(characters=int(np.count_nonzero(data >= -64)))
        if self._unknown is None:
            return counts
        if self._drops:
            ids, starts = self._core.encode_utf8(texts.data, texts.bounds.data, False, parse_special, 1)
            documents = Documents(
                np.frombuffer(ids, np.uint32), np.diff(np.frombuffer(starts, np.int64)).astype(np.int32)
            )
        for index in np.flatnonzero(documents.count_each(documents.ids == self._unknown)).tolist():
            text, reached = texts[index], 0
            ids, spans = self._core.encode_spans(text, False, parse_special)
            for start, end in spans[np.frombuffer(ids, np.uint32) == self._unknown].tolist():
                if not (parse_special and self._core.special_ids.get(text[start:end].strip()) == self._unknown):
                    counts.unknown_tokens += not self._drops
                    counts.lost_characters += sum(map(len, text[max(start, reached) : end].split()))
                    reached = max(reached, end)
        return counts


def _drops_text(core: Core) -> bool:
    model = core.spec.model
    if not isinstance(model, BPE) or model.unk_id is not None or model.byte_fallback or model.ranks is not None:
        return False
    return not {ALPHABET[byte] for byte in _TEXT_BYTES}.issubset(model.vocab)
