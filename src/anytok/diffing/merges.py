"""A BPE model's merges in a form that does not depend on how its file lists them.

While a text is merged, the merges inside a future token's span are those that the token's own text would get alone.
So of all the pairs that spell a token, only the one that ends its own merging is ever used. Two models that have
those pairs in the same order merge every text alike, whether they list merges or only rank tokens.
"""

from collections.abc import Callable
from typing import NamedTuple

from anytok.spec import BPE
from anytok.spec.merge_rule import merge_steps

Pair = tuple[str, str]


class Merges(NamedTuple):
    # Each pair that can be used, with its place in their order.
    places: dict[Pair, int]
    # The tokens that no merging reaches, and that a whole word becomes nevertheless.
    whole_words: frozenset[str]


def live_merges(model: BPE) -> Merges:
    tokens = {token: id_ for id_, token in enumerate(model.vocab) if token is not None}
    for id_ in model.reserved:
        tokens.pop(model.vocab[id_] or "", None)
    spelling = [token or "" for token in model.vocab]
    flat = memoryview(model.merges).cast("I").tolist()
    listed = {(spelling[flat[at]], spelling[flat[at + 1]]): at for at in range(0, len(flat), 3)}
    rank: Callable[[Pair], int | None] = listed.get
    if model.ranks is not None:
        ranks = {token: model.ranks[id_] for token, id_ in tokens.items()}
        rank = lambda pair: ranks.get(pair[0] + pair[1])  # noqa: E731
    elif _has_stand_ins(model, listed):
        return Merges(listed, frozenset(tokens if model.ignore_merges else ()))

    lasts = {token: _last_merge(token, rank) for token in tokens if len(token) > 1}
    live = {pair: rank(pair) or 0 for pair in lasts.values() if pair}
    places = {value: place for place, value in enumerate(sorted(set(live.values())))}
    unreached = (token for token, pair in lasts.items() if pair is None and model.ignore_merges)
    return Merges({pair: places[value] for pair, value in live.items()}, frozenset(unreached))


def _has_stand_ins(model: BPE, listed: dict[Pair, int]) -> bool:
    """Whether some merge takes a symbol that does not stand for its own spelling, which the argument above needs."""
    stand_ins = {f"<0x{byte:02X}>" for byte in range(256) if model.byte_fallback}
    if model.unk_id is not None:
        stand_ins.add(model.vocab[model.unk_id] or "")
    return bool(model.continuing_subword_prefix or model.end_of_word_suffix) or not all(
        map(stand_ins.isdisjoint, listed)
    )


def _last_merge(token: str, rank: Callable[[Pair], int | None]) -> Pair | None:
    symbols = list(token)
    for _ in merge_steps(symbols, rank):
        if len(symbols) == 2:
            return symbols[0], symbols[1]
    return None
