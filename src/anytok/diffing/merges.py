"""A BPE model's merges in a form that does not depend on how its file lists them.

Two models that have the same live merges in the same order merge every text alike, whether they list merges or only
rank tokens.
"""

from operator import itemgetter
from typing import NamedTuple

from anytok.compiler.models import find_merges
from anytok.spec import BPE

Pair = tuple[str, str]


class Merges(NamedTuple):
    # Each pair that can be used, with its place in their order.
    places: dict[Pair, int]
    # The tokens that no merging reaches, and that a whole word becomes nevertheless.
    whole_words: frozenset[str]


def live_merges(model: BPE) -> Merges:
    merging = find_merges(model, byte_level=False)
    tokens = [token or "" for token in merging.model.vocab]
    merges = sorted(merging.builder.list_merges(), key=itemgetter(0))
    places = {rank: place for place, rank in enumerate(dict.fromkeys(rank for rank, _, _ in merges))}
    unreached = (tokens[id_] for id_, key in enumerate(merging.keys) if key and not merging.reached[id_])
    return Merges(
        {(tokens[left], tokens[right]): places[rank] for rank, left, right in merges},
        frozenset(unreached if model.ignore_merges else ()),
    )
