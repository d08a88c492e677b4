"""SentencePiece's model files, of all four kinds."""

import math
import re
from itertools import pairwise
from typing import Any

from anytok.errors import UnsupportedError
from anytok.formats.json_text import Buffer
from anytok.formats.pieces import (
    BYTE,
    BYTE_PIECES,
    CONTROL,
    MARKER,
    NORMAL,
    UNKNOWN,
    UNUSED,
    USER_DEFINED,
    byte_ids,
    float32,
    ids_of,
    lacking_characters,
    ranks_by_score,
    unknown_score,
)
from anytok.formats.sentencepiece.normalizer import normalizers
from anytok.spec import BPE, AddedToken, Model, Spec, Unigram, WordLevel
from anytok.spec.checks import check_scores, checked_ids, damaged, decoded
from anytok.spec.steps import ByteFallback, Decoder, DummyPrefix, Exact, Fuse, Replace
from anytok.support.imports import importing

UNIGRAM, _BPE, _WORD, _CHAR = range(1, 5)
# The first piece: its length, its text's length, the text, then the tag of a score, a type or the next piece.
_FIRST_PIECE = re.compile(rb"\n[\x03-\x7f]\n([\x01-\x7f])")
_DEFAULT_ROLES = {"bos": "<s>", "eos": "</s>", "pad": "<pad>"}
# sentencepiece stops splitting unused pieces at this depth.
_MOST_NESTED_UNUSED = 100


def matches(data: Buffer) -> bool:
    start = data[:256]
    first = _FIRST_PIECE.match(start)
    return first is not None and start[4 + start[3] : 5 + start[3]] in (b"\x15", b"\x18", b"\n") and start[1] > start[3]


def read(data: Buffer) -> Spec:
    pieces = Pieces(data)
    file = pieces.file
    if file.denormalizer.precompiled_charsmap:
        raise UnsupportedError("denormalization rules are not supported; remove denormalizer_spec to load the rest")
    kind = file.trainer.model_type
    user_defined = ids_of(pieces.kinds, USER_DEFINED)
    control = ids_of(pieces.kinds, CONTROL)
    added = [AddedToken(id, pieces.texts[id], special=True) for id in ids_of(pieces.kinds, CONTROL, UNKNOWN)]
    if kind in (_BPE, _CHAR):
        added += [AddedToken(id, pieces.texts[id], stage="verbatim") for id in user_defined]
    protected = tuple(pieces.texts[id] for id in user_defined)
    return Spec(
        _model(kind, pieces),
        added_tokens=tuple(added),
        normalizers=normalizers(file.normalizer, file.trainer.treat_whitespace_as_suffix, protected),
        decoders=_decoders(file.normalizer),
        surfaces=_surfaces(file, pieces) | dict.fromkeys(control, ""),
        parse_special=False,
        roles=_roles(file.trainer, pieces),
    )


class Pieces:
    def __init__(self, data: Buffer) -> None:
        with importing:
            from anytok.formats.sentencepiece.proto import parse

        self.file = file = parse(data)
        # Both follow the pieces, so a file that is cut off between two pieces still parses, but lacks them.
        if not (file.HasField("trainer") and file.HasField("normalizer")):
            raise damaged("it has no trainer_spec or no normalizer_spec")
        entries = list(file.pieces)
        self.texts = decoded([entry.piece for entry in entries])
        self.scores: list[float] = [entry.score for entry in entries]
        self.kinds: list[int] = [entry.type for entry in entries]
        self.ids = checked_ids(self.texts)
        self.byte_fallback: bool = file.trainer.byte_fallback
        check_scores(self.scores)
        if not set(self.kinds) <= set(range(NORMAL, BYTE + 1)):
            raise damaged("a piece has an unknown type")
        if self.byte_fallback and "\0" in self.ids:
            self.kinds[self.ids["\0"]] = UNUSED
        if {self.texts[id] for id in ids_of(self.kinds, BYTE)} != set(BYTE_PIECES if self.byte_fallback else ()):
            raise damaged("its byte pieces do not agree with byte_fallback")
        unknown = ids_of(self.kinds, UNKNOWN)
        if len(unknown) > 1 or not (unknown or self.byte_fallback):
            raise damaged(f"it has {len(unknown)} unknown pieces, not one")
        self.unk_id = unknown[0] if unknown else None


def _model(kind: int, pieces: Pieces) -> Model:
    vocab: list[str | None] = [*pieces.texts]
    reserved = tuple(ids_of(pieces.kinds, UNKNOWN, CONTROL, BYTE, UNUSED))
    if kind == UNIGRAM:
        scores = [*pieces.scores]
        for id in ids_of(pieces.kinds, USER_DEFINED):
            scores[id] = float32(0.1 * (len(pieces.texts[id].encode()) - 1))
        unk_score = unknown_score(scores, pieces.kinds)
        return Unigram(vocab, scores, pieces.unk_id, unk_score, pieces.byte_fallback, reserved, summing="text")
    if kind == _BPE:
        return _bpe(pieces)
    if kind == _CHAR:
        return BPE(vocab, unk_id=pieces.unk_id, fuse_unk=True, byte_fallback=pieces.byte_fallback, reserved=reserved)
    if kind == _WORD:
        return WordLevel(vocab, pieces.unk_id, word_start=MARKER, byte_fallback=pieces.byte_fallback, reserved=reserved)
    raise UnsupportedError(f"SentencePiece's model type {kind} is not one that anytok knows")


def _bpe(pieces: Pieces) -> BPE:
    """Symbols merge by their text, so a character need not be a piece to become part of one."""
    # Unlike Python, sentencepiece ranks 0.0 before -0.0.
    ranks = ranks_by_score([score or math.copysign(math.ulp(0), score) for score in pieces.scores])
    unused = [id for id in ids_of(pieces.kinds, UNUSED) if len(pieces.texts[id]) > 1]
    merging = {pieces.texts[id]: id for id in ids_of(pieces.kinds, NORMAL) + unused}

    def written(symbol: str, depth: int = 0) -> tuple[int, ...]:
        id = merging.get(symbol)
        if id is None:
            return byte_ids(symbol, pieces.ids) if pieces.unk_id is None or pieces.byte_fallback else (pieces.unk_id,)
        if pieces.kinds[id] != UNUSED or depth > _MOST_NESTED_UNUSED:
            return (id,)
        halves = _last_merge(symbol, merging, ranks)
        return written(halves[0], depth + 1) + written(halves[1], depth + 1) if halves else (id,)

    return BPE(
        [*pieces.texts],
        ranks=ranks,
        unk_id=pieces.unk_id,
        fuse_unk=True,
        byte_fallback=pieces.byte_fallback,
        reserved=tuple(id for id, text in enumerate(pieces.texts) if text not in merging),
        expansions={id: ids for id in unused if (ids := written(pieces.texts[id])) != (id,)},
        lacking_chars={char: written(char) for char in lacking_characters(merging)},
    )


def _last_merge(piece: str, merging: dict[str, int], ranks: list[int]) -> list[str] | None:
    """The two symbols that form `piece`, which are the same wherever it is formed; None if it never is."""
    if len(piece) > 4 * _MOST_NESTED_UNUSED:
        raise UnsupportedError(f"an unused piece has {len(piece)} characters, too many to split; remove it")
    symbols = list(piece)
    while len(symbols) > 2:
        pairs = enumerate(map("".join, pairwise(symbols)))
        best = min(((ranks[merging[text]], at, text) for at, text in pairs if text in merging), default=None)
        if best is None:
            return None
        symbols[best[1] : best[1] + 2] = [best[2]]
    return symbols


def _decoders(normalizer: Any) -> tuple[Decoder, ...]:
    decoders = (Replace(Exact(MARKER), " "), ByteFallback(split_at_special=True), Fuse())
    if normalizer.add_dummy_prefix or normalizer.remove_extra_whitespaces:
        return (DummyPrefix(MARKER, repeat=normalizer.remove_extra_whitespaces), *decoders)
    return decoders


def _surfaces(file: Any, pieces: Pieces) -> dict[int, str]:
    """The unknown piece has a text of its own, and a piece that is only spelt like a byte stays as it is."""
    surfaces = {id: text for text in BYTE_PIECES if (id := pieces.ids.get(text, -1)) >= 0 and pieces.kinds[id] != BYTE}
    if pieces.unk_id is not None:
        [surfaces[pieces.unk_id]] = decoded([file.trainer.unk_surface])
    return surfaces


def _roles(trainer: Any, pieces: Pieces) -> dict[str, int]:
    roles = {} if pieces.unk_id is None else {"unk": pieces.unk_id}
    for role, default in _DEFAULT_ROLES.items():
        id = pieces.ids.get(decoded([getattr(trainer, f"{role}_piece")])[0] or default)
        if id is not None and pieces.kinds[id] == CONTROL:
            roles[role] = id
    return roles
