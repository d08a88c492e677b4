"""`prune`: a smaller vocabulary, without the tokens that a text needs least.

Tokens go one at a time, always that one without which the text would grow least, and its uses pass to the tokens that
then spell it. In BPE only a leaf can go: a token from which no other is made (Purason and others, arXiv 2512.03989).
"""

from array import array
from collections import Counter
from heapq import heappop, heappush
from itertools import chain
from typing import Unpack

from msgspec.structs import replace

from anytok._kernel import Segmenter, count_tokens
from anytok.compiler.models import find_merges
from anytok.core import Core
from anytok.errors import TokenizerError, UnsupportedError
from anytok.spec import BPE, Model, Spec, Unigram, WordLevel, WordPiece
from anytok.spec.remapping import keeping, named_ids
from anytok.spec.steps import ByteFallback
from anytok.support.imports import importing
from anytok.support.options import check_count
from anytok.tokenizer import Tokenizer
from anytok.training.counting import count_words, require_words
from anytok.training.dividing import space_marker
from anytok.training.spelling import Speller
from anytok.training.text import Documents, Reading, TrainingText
from anytok.training.ties import with_ties_broken

# For each token that merging makes, the tokens that it is made from.
Parts = dict[int, list[int]]


def prune(
    tokenizer: Tokenizer,
    texts: Documents | TrainingText | None = None,
    vocab_size: int | None = None,
    **reading: Unpack[Reading],
) -> Tokenizer:
    """`tokenizer` with exactly `vocab_size` tokens: those that `texts` or `files=` need most. Options are `train`'s.

    Any text still encodes, and the special and added tokens stay. Tokens keep their order, but not their ids.
    """
    if not isinstance(tokenizer, Tokenizer):
        raise TypeError(f"prune takes a Tokenizer first, not {type(tokenizer).__name__}; make one with anytok.load")
    if vocab_size is None:
        raise TypeError("prune needs a vocab_size")
    vocab_size = check_count("vocab_size", vocab_size, 1)
    text = TrainingText.of(texts, **reading)
    core, spec = tokenizer.core, with_ties_broken(tokenizer.spec)
    segmenter, speller = Segmenter(core.model_tables), Speller(spec)
    parts = _parts(spec.model) if isinstance(spec.model, BPE) else {}
    required = _with_their_parts(named_ids(spec) | _alphabet(spec, speller), parts)
    kept = required | {id_ for id_, token in enumerate(spec.model.vocab) if token is not None}
    if vocab_size > len(kept):
        raise TokenizerError(f"the tokenizer has only {len(kept)} tokens, so it can't be pruned to {vocab_size}")
    if vocab_size < len(required):
        raise TokenizerError(
            f"vocab_size must be at least {len(required)}, not {vocab_size}: that many tokens are special or added, "
            "or are needed for any text to encode"
        )
    words = count_words(spec, text, core.model_tables["adjacent"])
    require_words(words)
    uses = count_tokens(segmenter, words, core.vocab_size)
    del words
    queue = _Queue(spec.model, speller, parts, uses, _order(core, segmenter, parts), kept - required)
    kept.difference_update([queue.drop_next() for _ in range(len(kept) - vocab_size)])
    spec = keeping(spec, kept)
    if isinstance(spec.model, Unigram):
        with importing:
            from anytok.formats.huggingface.tokenizer_json import UNKNOWN_PENALTY

        spec = replace(spec, model=replace(spec.model, unk_score=min(spec.model.scores) - UNKNOWN_PENALTY))
    return Tokenizer(Core.of(spec, f"{tokenizer.source} (pruned)"))


def _parts(model: BPE) -> Parts:
    merging = find_merges(model, byte_level=False)
    keys, listed_products = merging.keys, array("I", model.merges)[2::3]
    ids = {key: id_ for id_, key in enumerate(keys)} if model.ranks else {}
    parts: Parts = {}
    size = len(model.vocab)  # lacking characters are numbered from there on
    for rank, left, right in merging.builder.list_merges():
        merged = ids[keys[left] + keys[right]] if model.ranks else listed_products[rank]
        parts.setdefault(merged, []).extend(id_ for id_ in (left, right) if id_ < size)
    return parts


def _with_their_parts(ids: set[int], parts: Parts) -> set[int]:
    found = set(ids)
    while ids := {part for id_ in ids for part in parts.get(id_, ())} - found:
        found |= ids
    return found


def _alphabet(spec: Spec, speller: Speller) -> set[int]:
    """The tokens without which some text would become unknown, or would decode differently."""
    model, ids = spec.model, speller.ids
    found = set(speller.byte_ids.values())
    if isinstance(model, WordLevel):
        if model.unk_id is None and len(found) < 256:
            raise UnsupportedError("a WordLevel model with no unknown token can't be pruned: some texts would fail")
        return found
    falls_back = (
        any(isinstance(decoder, ByteFallback) for decoder in spec.decoders or ())
        and not (spec.is_byte_level or speller.marks)
        and (isinstance(model, BPE) or model.unk_id is not None)
    )
    marker, longest_char = space_marker(spec), len(speller.marks) + 1
    for token, id_ in ids.items():
        if len(token) <= longest_char and len(speller.bounds(token)) == 2:
            if not falls_back or token.isascii() or token in marker or not speller.fallback(token):
                found.add(id_)
        # Only BPE builds every token from its characters. Elsewhere this one may be all that covers one of them.
        elif not isinstance(model, BPE):
            chars = speller.characters(token) if speller.marks else token
            if not all(char in ids or (falls_back and speller.fallback(char)) for char in chars):
                found.add(id_)
    return found


def _order(core: Core, segmenter: Segmenter, parts: Parts) -> list[int]:
    """The ids as they go at equal losses: those that no text gives, and then the rarest in the model's training."""
    model = core.spec.model
    tokens = [token or "" for token in model.vocab]
    rarest_first = list(reversed(range(len(tokens))))
    if isinstance(model, Unigram):
        reached = [segmenter.ids_of(token.encode()) == [id_] for id_, token in enumerate(tokens)]
        rarest_first.sort(key=model.scores.__getitem__)
    elif isinstance(model, BPE):
        reached = [model.ignore_merges or id_ in parts or len(token) == 1 for id_, token in enumerate(tokens)]
    elif isinstance(model, WordPiece) and (prefix := model.continuing_subword_prefix):
        reached = [token.startswith(prefix) or id_ in core.encode(token, False) for id_, token in enumerate(tokens)]
    else:
        return rarest_first
    return sorted(rarest_first, key=reached.__getitem__)


class _Queue:
    """The tokens that can go next. Dropping others raises a token's loss, so it is worked out again in its turn."""

    def __init__(
        self, model: Model, speller: Speller, parts: Parts, uses: list[int], order: list[int], spare: set[int]
    ) -> None:
        self._model, self._speller, self._parts, self._uses, self._order = model, speller, parts, uses, order
        self._places = {id_: place for place, id_ in enumerate(order) if id_ in spare}
        self._dependants = Counter(chain.from_iterable(parts.values()))
        self._heap = sorted(self._entry(id_, uses[id_]) for id_ in self._places if id_ not in self._dependants)

    def drop_next(self) -> int:
        while True:
            if not self._heap:
                raise UnsupportedError("the remaining merges depend on each other in a circle, so none can go")
            known_loss, place = divmod(heappop(self._heap), len(self._order))
            id_ = self._order[place]
            uses = self._uses[id_]
            spelling = self._spelling(id_) if uses else []
            loss = uses * max(len(spelling) - 1, 1)
            if loss <= known_loss:
                break
            heappush(self._heap, self._entry(id_, loss))
        if self._speller.ids.get(token := self._model.vocab[id_] or "") == id_:
            del self._speller.ids[token]
        for other in spelling:
            self._uses[other] += uses
        for part in self._parts.get(id_, ()):
            self._dependants[part] -= 1
            if not self._dependants[part] and part in self._places:
                heappush(self._heap, self._entry(part, self._uses[part]))
        return id_

    def _entry(self, id_: int, loss: int) -> int:
        """One number, since a heap of those is several times quicker than one of tuples."""
        return loss * len(self._order) + self._places[id_]

    def _spelling(self, id_: int) -> list[int]:
        if isinstance(self._model, WordLevel):
            return []
        parts = self._parts.get(id_, [])
        return parts if len(parts) == 2 else self._speller.spell(self._model.vocab[id_] or "")
