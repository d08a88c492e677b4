"""Changes to a `Spec` that take more than replacing a field."""

from collections.abc import Set

from msgspec.structs import replace

from anytok.spec import BPE, Model, Unigram


def hiding(model: Model, ids: Set[int]) -> Model:
    """The model with these tokens out of the reach of any text. It is equal to `model` if they already are."""
    hidden = {id_ for id_ in ids if id_ < len(model.vocab) and model.vocab[id_] is not None}
    if isinstance(model, BPE) and model.ranks is None and not model.ignore_merges:
        hidden.intersection_update(memoryview(model.merges).cast("I")[2::3])
    if isinstance(model, BPE | Unigram):
        return replace(model, reserved=(*model.reserved, *sorted(hidden - set(model.reserved))))
    hidden -= {model.unk_id}
    return replace(model, vocab=[None if id_ in hidden else token for id_, token in enumerate(model.vocab)])
