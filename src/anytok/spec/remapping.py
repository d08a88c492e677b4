"""Drops tokens from a `Spec`, and numbers the others anew. Every field that holds an id is named here."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from msgspec.structs import replace

from anytok.spec import BPE, Model, Slot, Spec, Unigram, WordPiece
from anytok.spec.steps import DummyPrefix


def named_ids(spec: Spec) -> set[int]:
    """The ids that have a part to play besides spelling text, and so can't be dropped."""
    model = spec.model
    found = {token.id for token in spec.added_tokens} | set(spec.roles.values())
    found.update(*(slot.content for slot in spec.single + spec.pair if isinstance(slot.content, tuple)))
    found.update(*(decoder.after for decoder in spec.decoders or () if isinstance(decoder, DummyPrefix)))
    if model.unk_id is not None:
        found.add(model.unk_id)
    if not isinstance(model, WordPiece):
        found.update(model.reserved)
    if isinstance(model, BPE):
        found.update(model.expansions, *model.expansions.values(), *model.lacking_chars.values())
    return found


def keeping(spec: Spec, ids: Iterable[int]) -> Spec:
    """`spec` with only these tokens, in their old order. They must include its `named_ids`."""
    new = {old: new for new, old in enumerate(sorted(ids))}
    return renumbered(spec, new, _model(spec.model, new))


def renumbered(spec: Spec, new: Mapping[int, int], model: Model) -> Spec:
    """`spec` around another model, in which the tokens that stay have `new` ids. Those of roles and affixes must."""

    def slots(template: tuple[Slot, ...]) -> tuple[Slot, ...]:
        return tuple(
            slot if isinstance(slot.content, str) else replace(slot, content=_mapped(slot.content, new))
            for slot in template
        )

    return replace(
        spec,
        model=model,
        added_tokens=tuple(replace(token, id=new[token.id]) for token in spec.added_tokens if token.id in new),
        single=slots(spec.single),
        pair=slots(spec.pair),
        decoders=spec.decoders
        and tuple(
            replace(decoder, after=_mapped(decoder.after, new)) if isinstance(decoder, DummyPrefix) else decoder
            for decoder in spec.decoders
        ),
        surfaces={new[id_]: text for id_, text in spec.surfaces.items() if id_ in new},
        roles={role: new[id_] for role, id_ in spec.roles.items()},
    )


def _model(model: Model, new: Mapping[int, int]) -> Model:
    kept = [id_ for id_ in new if id_ < len(model.vocab)]
    unk_id = None if model.unk_id is None else new[model.unk_id]
    model = replace(model, vocab=[model.vocab[id_] for id_ in kept], unk_id=unk_id)
    if not isinstance(model, WordPiece):
        model = replace(model, reserved=_mapped(model.reserved, new))
    if isinstance(model, Unigram):
        return replace(model, scores=[model.scores[id_] for id_ in kept])
    if isinstance(model, BPE):
        ids = [new.get(id_, -1) for id_ in array("I", model.merges)]
        triples = zip(ids[::3], ids[1::3], ids[2::3], strict=True)
        return replace(
            model,
            merges=array("I", chain.from_iterable(triple for triple in triples if -1 not in triple)).tobytes(),
            ranks=model.ranks and [model.ranks[id_] for id_ in kept],
            expansions={new[id_]: _mapped(ids, new) for id_, ids in model.expansions.items()},
            lacking_chars={char: _mapped(ids, new) for char, ids in model.lacking_chars.items()},
        )
    return model


def _mapped(ids: Sequence[int], new: Mapping[int, int]) -> tuple[int, ...]:
    return tuple(new[id_] for id_ in ids if id_ in new)
