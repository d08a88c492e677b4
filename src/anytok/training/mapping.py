"""`token_map`: how the tokens of one vocabulary are spelt in another, for carrying embeddings over."""

from array import array
from itertools import accumulate, chain

from anytok.encoding.ragged import Ragged
from anytok.errors import UnsupportedError
from anytok.spec import BPE, Spec
from anytok.tokenizer import Tokenizer
from anytok.training.dividing import space_marker
from anytok.training.spelling import Speller, token_segmenter


def token_map(old: Tokenizer, new: Tokenizer) -> Ragged:
    """For each id of `new`, the ids of `old` that spell its token. A token that both have is one id.

    `new` may come from `extend`, `prune`, `with_tokens`, or `train` with `like=old`.
    """
    for tokenizer in old, new:
        if not isinstance(tokenizer, Tokenizer):
            raise TypeError(f"token_map takes two Tokenizers, not {type(tokenizer).__name__}")
    model, speller = old.spec.model, Speller(old.spec)
    theirs = _conventions(new.spec, Speller(new.spec))
    for name, value in _conventions(old.spec, speller).items():
        if value != theirs[name]:
            raise UnsupportedError(f"token_map needs vocabularies that spell alike, and these differ in {name}")
    tokens, unk_id = new.spec.tokens(), model.unk_id
    unchanged = old.vocab_size if tokens[: old.vocab_size] == old.spec.tokens() else 0
    # In a byte-level vocabulary, an added "é" is not the model's "é".
    model_ids = {token: id_ for id_, token in enumerate(model.vocab)}
    added_ids = {token.content: token.id for token in old.spec.added_tokens}
    newly_added = {token.id for token in new.spec.added_tokens}
    segmenter = token_segmenter(model) if isinstance(model, BPE) and not speller.marks else None

    def spell(id_: int, token: str | None) -> list[int]:
        if id_ < unchanged:
            return [id_]
        if token is None:
            return []
        if id_ in newly_added:
            return [added_ids[token]] if token in added_ids else old.encode(token, add_special_tokens=False)
        if token in model_ids:
            return [model_ids[token]]
        return speller.spell(token) if segmenter is None else segmenter.ids_of(token.encode())

    unknown = [] if unk_id is None else [unk_id]
    rows = [spell(id_, token) or unknown for id_, token in enumerate(tokens)]
    return Ragged(array("I", chain.from_iterable(rows)), array("q", accumulate(map(len, rows), initial=0)))


def _conventions(spec: Spec, speller: Speller) -> dict[str, object]:
    return {
        "whether they spell bytes": spec.is_byte_level,
        "their mark for a space": space_marker(spec),
        "their marks for the parts of a word": (speller.word_start, speller.prefix, speller.suffix),
        "byte fallback": bool(speller.byte_ids),
    }
