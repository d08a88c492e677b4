"""Where the ids of a text that may go on stop being certain, as tiktoken's `encode_with_unstable` defines it."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Iterator
from itertools import accumulate

from anytok.core import Core
from anytok.errors import UnsupportedError
from anytok.spec import BPE
from anytok.spec.merge_rule import merge_steps
from anytok.unicode import contains, named


def split_unstable(
    core: Core, ids: list[int], special: Collection[int], ranks: dict[bytes, int], tokens: list[bytes]
) -> tuple[list[int], list[list[int]]]:
    """`tokens` are the keys of `ranks`, sorted."""
    model = core.spec.model
    if not (isinstance(model, BPE) and model.ranks and model.ignore_merges):
        raise UnsupportedError("encode_with_unstable needs a rank file; for other formats, use tok.encoder()")
    start = _unstable_start(core, ids, special)
    rest = core.decoder.decode_bytes(ids[start:])
    if not rest:
        return ids, []
    completions: set[tuple[int, ...]] = {(ranks[token],) for token in _starting_with(rest, tokens)}
    for cut in range(max(1, len(rest) - max(map(len, tokens))), len(rest)):
        for token in _starting_with(rest[cut:], tokens):
            try:
                longer = core.encode((rest[:cut] + token).decode(), False, False)
            except UnicodeDecodeError:
                longer = _merge(rest[:cut] + token, ranks)
            ends = list(accumulate(map(len, map(core.decoder.token_bytes, longer))))
            completions.add(tuple(longer[: bisect_left(ends, len(rest)) + 1]))
    # A last blank may part from those before it, to join the word that follows.
    last = rest.decode()[-1]
    if (cut := len(rest) - len(last.encode())) and contains(named("white_space"), ord(last)):
        completions.add((*_merge(rest[:cut], ranks), *_merge(rest[cut:], ranks)))
    return ids[:start], sorted(map(list, completions))


def _unstable_start(core: Core, ids: list[int], special: Collection[int]) -> int:
    """The first id of the last piece, or of the run of blank tokens that it continues."""
    first = max((at + 1 for at, id_ in enumerate(ids) if id_ in special), default=0)
    if first == len(ids):
        return first
    start = first + core.engine.explain(core.decoder.decode(ids[first:]), False)[1][-1]
    while start > first and not core.decoder.decode_bytes(ids[start - 1 : start + 1]).strip(b" \n\t"):
        start -= 1
    return start


def _starting_with(prefix: bytes, tokens: list[bytes]) -> Iterator[bytes]:
    for at in range(bisect_left(tokens, prefix), len(tokens)):
        if not tokens[at].startswith(prefix):
            return
        yield tokens[at]


def _merge(piece: bytes, ranks: dict[bytes, int]) -> list[int]:
    """The engine takes only text, and these bytes may be neither valid UTF-8 nor one piece."""
    parts = [piece[at : at + 1] for at in range(len(piece))]
    for _ in merge_steps(parts, lambda pair: ranks.get(pair[0] + pair[1])):
        pass
    return [ranks[part] for part in parts]
