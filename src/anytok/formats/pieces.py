"""Scored pieces, which SentencePiece defined and which llama2.c and GGUF took over."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from anytok.spec import Slot
from anytok.spec.checks import damaged

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
MARKER = "▁"
BYTE_PIECES = [f"<0x{byte:02X}>" for byte in range(256)]
_UNKNOWN_PENALTY = 10


def ids_of(kinds: Iterable[int], *wanted: int) -> list[int]:
    return [id for id, kind in enumerate(kinds) if kind in wanted]


def ranks_by_score(scores: Sequence[Any]) -> list[int]:
    """The best score ranks first, and equal scores rank equally."""
    rank_of = {score: rank for rank, score in enumerate(sorted(set(scores), reverse=True))}
    return list(map(rank_of.__getitem__, scores))


def float32(value: float) -> float:
    rounded: float = struct.unpack("f", struct.pack("f", value))[0]
    return rounded


def unknown_score(scores: Sequence[float], kinds: Sequence[int]) -> float:
    """What a character that no piece covers costs in a Unigram model."""
    normal = [score for score, kind in zip(scores, kinds, strict=True) if kind == NORMAL]
    if not normal:
        raise damaged("it has no ordinary piece")
    return float32(min(normal) - _UNKNOWN_PENALTY)


def lacking_characters(tokens: Iterable[str]) -> list[str]:
    """The characters that occur within `tokens` but are not among them."""
    tokens = set(tokens)
    return sorted(set("".join(tokens)) - tokens)


def byte_ids(char: str, ids: Mapping[str, int]) -> tuple[int, ...]:
    return tuple(ids[BYTE_PIECES[byte]] for byte in char.encode())


def template(prefix: Sequence[int], suffix: Sequence[int]) -> tuple[tuple[Slot, ...], tuple[Slot, ...]]:
    """The templates for one text and for two, each text standing between `prefix` and `suffix`."""

    def around(text: Literal["A", "B"], type_id: int) -> tuple[Slot, ...]:
        parts: list[Literal["A", "B"] | tuple[int, ...]] = [tuple(prefix), text, tuple(suffix)]
        return tuple(Slot(part, type_id) for part in parts if part)

    return around("A", 0), around("A", 0) + around("B", 1)
