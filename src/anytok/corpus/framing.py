"""The tokenizer that a corpus is encoded with: the chosen affixes, and no way for a text to spell a control token."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from anytok import pickling
from anytok.errors import TokenizerError
from anytok.spec import BPE, Model, Spec, Unigram, hiding
from anytok.tokenizer import Tokenizer

Affix = Iterable[str | int]


def framed(tokenizer: Tokenizer, prefix: Affix | None, suffix: Affix | None) -> Tokenizer:
    if suffix is None:
        if tokenizer.roles.eos is None:
            raise TokenizerError(
                "this tokenizer has no EOS token; name the token that ends a document with --suffix, "
                "or pass --no-suffix"
            )
        suffix = [tokenizer.roles.eos]
    tokenizer = tokenizer.with_affixes([] if prefix is None else prefix, suffix)
    before, after = tokenizer._affix_ids(True)
    spec = _text_only(tokenizer.spec, {*before, *after})
    if spec == tokenizer.spec:
        return tokenizer
    return pickling.unpack(Tokenizer, pickling.pack(spec.to_bytes()), tokenizer.source)


def _text_only(spec: Spec, affixes: set[int]) -> Spec:
    """Not parsing special tokens leaves two ways open: an affix that is an added token but not a special one, and a
    model that has the token in its own vocabulary, as T5's has </s>."""
    added = tuple(replace(token, special=True) if token.id in affixes else token for token in spec.added_tokens)
    model = spec.model
    # A single character has no other spelling, and the unknown token marks no boundary.
    controls = {token.id for token in added if token.special and len(token.content) > 1} - ({model.unk_id} - affixes)
    return replace(spec, added_tokens=added, model=_without(model, {id_ for id_ in controls if id_ < len(model.vocab)}))


def _without(model: Model, ids: set[int]) -> Model:
    if isinstance(model, BPE) and model.ranks is None and not model.ignore_merges:
        merged = np.frombuffer(model.merges, np.uint32)[2::3]
        ids = set(merged[np.isin(merged, list(ids))].tolist())
    if not isinstance(model, BPE | Unigram):
        ids -= {model.unk_id}
    return hiding(model, {id_ for id_ in ids if model.vocab[id_] is not None})
