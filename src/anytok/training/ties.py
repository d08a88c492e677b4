"""Gives tokens of equal rank an order, so that a vocabulary can change and still be saved exactly."""

from msgspec.structs import replace

from anytok.spec import BPE, Spec
from anytok.support.imports import importing


def with_ties_broken(spec: Spec) -> Spec:
    """The order is that of the saved merges, and is taken only if it provably changes no text's tokens.

    The proof may fail once there are other tokens, and a tokenizer.json has no way to keep a tie.
    """
    model = spec.model
    if not isinstance(model, BPE) or model.ranks is None or model.lacking_chars:
        return spec
    reserved = set(model.reserved)
    ranks = {token: model.ranks[id_] for id_, token in enumerate(model.vocab) if token and id_ not in reserved}
    if len(set(ranks.values())) == len(ranks):
        return spec
    with importing:
        from anytok.export.merges import ties_are_harmless
        from anytok.spec.merge_rule import merges_by_rank

    merges = merges_by_rank(ranks)
    if not ties_are_harmless(ranks, merges):
        return spec
    listed_at = {left + right: place for place, (left, right) in enumerate(merges)}
    order = sorted(ranks, key=lambda token: (ranks[token], listed_at.get(token, 0)))
    places = {token: place for place, token in enumerate(order)}
    return replace(spec, model=replace(model, ranks=[places.get(token or "", 0) for token in model.vocab]))
