"""`tok.sample`: a random segmentation of a text, by BPE dropout or Unigram sampling."""

import os
from array import array
from itertools import chain, compress
from operator import index
from typing import Any

from xxhash import xxh3_64_intdigest

from anytok._kernel import Sampler, index_merges
from anytok.core import Core
from anytok.errors import TokenizerError, UnsupportedError
from anytok.limits import MAX_MERGES
from anytok.spec import BPE, Unigram
from anytok.spec.checks import check_limit
from anytok.spec.merge_rule import merges_by_rank

# What both papers recommend.
DEFAULT_STRENGTH = 0.1
MOST_ALPHA = 1e6


def sample(
    core: Core,
    text: str,
    dropout: float | None,
    alpha: float | None,
    seed: int | None,
    add_special_tokens: bool,
    parse_special: bool | None,
) -> list[int]:
    model = core.spec.model
    if not isinstance(text, str):
        raise TypeError(f"sample takes one str, not {type(text).__name__}")
    if isinstance(model, BPE):
        if alpha is not None:
            raise TokenizerError("alpha is for Unigram models, and this one is BPE; pass dropout")
        strength = _checked("dropout", dropout, 1)
        if not strength:
            return core.encode(text, add_special_tokens, parse_special)
    elif isinstance(model, Unigram):
        if dropout is not None:
            raise TokenizerError("dropout is for BPE models, and this one is Unigram; pass alpha")
        strength = _checked("alpha", alpha, MOST_ALPHA)
    else:
        raise UnsupportedError(f"a {type(model).__name__} model has no way to sample; only BPE and Unigram have")
    if seed is None:
        state = int.from_bytes(os.urandom(8))
    else:
        # With the text, so that one seed for a whole epoch does not give every text the same lots.
        state = xxh3_64_intdigest(text.encode(errors="surrogatepass"), index(seed) % 2**64)
    prefix, suffix = core.affixes(add_special_tokens)
    return prefix + core.memo(_sampler).sample(text, core.parses(parse_special), strength, state) + suffix


def _checked(name: str, value: float | None, most: float) -> float:
    if value is not None and not 0 <= value <= most:
        raise TokenizerError(f"{name} must be from 0 to {most:,.0f}, not {value}")
    return DEFAULT_STRENGTH if value is None else value


def _sampler(core: Core) -> Sampler:
    model = core.spec.model
    if isinstance(model, BPE):
        return Sampler(core.engine, _dropout_tables(model, core.spec.is_byte_level))
    return Sampler(core.engine, {"kind": "unigram_sampling", "sums": False})


def _dropout_tables(model: BPE, byte_level: bool) -> dict[str, Any]:
    """SentencePiece's models follow sentencepiece. A rank file follows tokenizers, on the file that `save` writes."""
    if model.expansions:
        raise UnsupportedError("dropout is not supported for a SentencePiece model with unused pieces")
    merges = _listed_merges(model) if model.ranks is None else _ranked_merges(model, model.ranks)
    check_limit(len(merges) // 3, MAX_MERGES, "the number of merges")
    ranks = array("I", range(len(merges) // 3))
    retries = model.ranks is None or byte_level
    if model.ranks is not None and not retries:
        # Merges of equal score are made from left to right.
        first: dict[int, int] = {}
        ranks = array("I", map(first.setdefault, map(model.ranks.__getitem__, merges[2::3]), ranks))
    triples = merges.tobytes()
    return {
        "kind": "bpe_dropout",
        "all_pairs": index_merges(triples),
        "all_merges": triples,
        "ranks": ranks.tobytes(),
        "retries": retries,
    }


def _listed_merges(model: BPE) -> "array[int]":
    merges, reserved = array("I", model.merges), set(model.reserved)
    if not reserved:
        return merges
    triples = zip(merges[::3], merges[1::3], merges[2::3], strict=True)
    return array("I", chain.from_iterable(compress(triples, [id_ not in reserved for id_ in merges[2::3]])))


def _ranked_merges(model: BPE, ranks: list[int]) -> "array[int]":
    reserved = set(model.reserved)
    # The compiled model numbers lacking characters after the vocabulary.
    tokens = enumerate([*model.vocab, *model.lacking_chars])
    ids = {token: id_ for id_, token in tokens if token and id_ not in reserved}
    pairs = merges_by_rank({token: ranks[id_] if id_ < len(ranks) else 0 for token, id_ in ids.items()})
    return array("I", [ids[token] for left, right in pairs for token in (left, right, left + right)])
