"""`extend`: more tokens for an existing tokenizer, learnt by continuing its training.

For BPE that is the method of Purason and others (arXiv 2512.03989): the old merges are applied to the new text, and
merging goes on from there.
"""

from array import array
from collections.abc import Iterable
from functools import partial
from math import inf
from typing import Unpack

from msgspec.structs import replace

from anytok._kernel import MergeLearner, Segmenter, WordCounts
from anytok.compiler.models import compile_model
from anytok.core import Core
from anytok.errors import TokenizerError, UnsupportedError
from anytok.spec import BPE, Model, Spec, Unigram, Vocab, WordLevel, WordPiece
from anytok.spec.checks import check_size
from anytok.support.imports import importing
from anytok.support.options import check_count
from anytok.tokenizer import Tokenizer
from anytok.training.counting import count_words, require_words
from anytok.training.goal import Goal, Options
from anytok.training.merging import learn_merges, letters, word_pieces
from anytok.training.outline import BYTE_TOKENS
from anytok.training.spelling import token_segmenter
from anytok.training.text import Documents, Reading, TrainingText
from anytok.training.ties import with_ties_broken


def extend(
    tokenizer: Tokenizer,
    texts: Documents | TrainingText | None = None,
    count: int | None = None,
    *,
    min_frequency: int = 0,
    max_token_length: int | None = None,
    character_coverage: float = 1.0,
    alphabet: Iterable[str] = (),
    **reading: Unpack[Reading],
) -> Tokenizer:
    """`tokenizer` with exactly `count` more tokens, learnt from `texts` or `files=`. The options are those of `train`.

    Every old id and merge stays, and the new tokens take the ids from `tokenizer.vocab_size` on.
    """
    if not isinstance(tokenizer, Tokenizer):
        raise TypeError(f"extend takes a Tokenizer first, not {type(tokenizer).__name__}; make one with anytok.load")
    if count is None:
        raise TypeError("extend needs a count of tokens to add")
    check_size(size := tokenizer.vocab_size + check_count("count", count))
    spec, core = tokenizer.spec, tokenizer.core
    if isinstance(spec.model, WordLevel):
        raise UnsupportedError("a WordLevel model can't be extended; add words to it with with_tokens")
    if core.model_tables.get("word_start"):
        raise UnsupportedError("a WordPiece model from GGUF can't be extended; load it from its tokenizer.json")
    text = TrainingText.of(texts, **reading)
    options = Options(spec, min_frequency, max_token_length, character_coverage, alphabet)
    words = count_words(spec, text)
    require_words(words)
    old = _padded(with_ties_broken(spec), tokenizer.vocab_size)
    characters = options.characters(words)
    model: Model
    if isinstance(old, Unigram):
        known = {token for token in spec.tokens() if token}
        lacking = _lacking(characters, known, options, count, old.byte_fallback)
        model = _unigram(old, words, options.goal(count, list(lacking), known, text))
    else:
        falls_back = isinstance(old, BPE) and old.byte_fallback
        first = {} if options.byte_level else letters(words, old, characters, options.required)
        lacking = _lacking(first, set(spec.tokens()) if first else set(), options, count, falls_back)
        goal = options.goal(count, list(lacking), _unmergeable(spec), text)
        model = _bpe(old, core, words, goal, lacking) if isinstance(old, BPE) else _word_piece(old, words, goal)
    if len(model.vocab) < size:
        raise TokenizerError(
            f"the text can give only {len(model.vocab) - tokenizer.vocab_size} new tokens, not {count}; "
            "ask for fewer, or give more text" + " or a lower min_frequency" * (min_frequency > 1)
        )
    if not count:
        return tokenizer
    return Tokenizer.later(partial(Core.of, replace(spec, model=model), f"{tokenizer.source} (extended)"))


def _padded(spec: Spec, size: int) -> BPE | WordPiece | Unigram:
    """The model with room for the added tokens above it, so that they keep their ids."""
    model = spec.model
    assert not isinstance(model, WordLevel)
    gap = size - len(model.vocab)
    if isinstance(model, BPE):
        return replace(model, vocab=model.vocab + [None] * gap, ranks=model.ranks and model.ranks + [0] * gap)
    # For these models, tokenizer.json can keep an id only as part of the vocabulary.
    vocab = model.vocab + spec.tokens()[len(model.vocab) :]
    if isinstance(model, WordPiece):
        return replace(model, vocab=vocab)
    return replace(model, vocab=vocab, scores=model.scores + [min(model.scores)] * gap)


def _unmergeable(spec: Spec) -> set[str]:
    """Tokens that stand for something other than the text that spells them, and spellings that are in other use."""
    model = spec.model
    reserved = {model.vocab[id_] or "" for id_ in (() if isinstance(model, WordPiece) else model.reserved)}
    return _stand_ins(model) | reserved | {token.content for token in spec.added_tokens}


def _stand_ins(model: Model) -> set[str]:
    """The tokens that take the place of a character that has none."""
    found = set() if model.unk_id is None else {model.vocab[model.unk_id] or ""}
    return found.union(BYTE_TOKENS) if isinstance(model, BPE) and model.byte_fallback else found


def _lacking(
    counts: dict[str, int], known: Iterable[str | None], options: Options, count: int, falls_back: bool
) -> dict[str, float]:
    """The characters that have no token, and how many tokens each would save: the most first, and at most `count`."""
    lacking = counts.keys() - known
    required = {token for token in lacking if token in options.required or not counts[token]}
    if len(required) > count:
        raise TokenizerError(f"the alphabet alone takes {len(required)} new tokens, not {count}; ask for more")
    # A character that would be lost comes before any saving.
    savings = {
        token: counts[token] * (len(token.encode()) - 1) if falls_back and token not in required else inf
        for token in lacking
    }
    order = sorted(savings, key=lambda token: (token not in required, -savings[token], -counts[token], token))
    return {token: savings[token] for token in order[:count] if savings[token]}


def _bpe(old: BPE, core: Core, words: WordCounts, goal: Goal, lacking: dict[str, float]) -> BPE:
    takes_bytes = bool(core.model_tables.get("byte_level"))
    start = _with_tokens(old, list(lacking), b"")
    compiled = compile_model(start, takes_bytes) if lacking else core.model_tables
    while True:
        merges = learn_merges(words, start, Segmenter(compiled), goal, goal.count)
        model = _best_of(old, lacking, merges, goal.count)
        unusable = set() if old.ranks is None else _unusable(model, len(old.vocab))
        if unusable <= goal.taken:
            return model
        goal = replace(goal, taken=unusable | goal.taken)


def _best_of(old: BPE, lacking: dict[str, float], merges: MergeLearner, count: int) -> BPE:
    """The characters and merges that save the most. A character saves no less than any merge that needs it."""
    kept = sum(
        count - index > len(merges.counts) or saving >= merges.counts[count - index - 1]
        for index, saving in enumerate(lacking.values())
    )
    first_merged, dropped = len(old.vocab) + len(lacking), len(lacking) - kept
    ids = array("I", merges.triples())[: 3 * (count - kept)]
    triples = array("I", [id_ - dropped * (id_ >= first_merged) for id_ in ids])
    tokens = [*list(lacking)[:kept], *merges.vocab[first_merged : first_merged + count - kept]]
    return _with_tokens(old, tokens, triples.tobytes())


def _with_tokens(old: BPE, tokens: Vocab, merges: bytes) -> BPE:
    if old.ranks is None:
        return replace(old, vocab=old.vocab + tokens, merges=old.merges + merges)
    first_rank, new = max(old.ranks) + 1, set(tokens)
    return replace(
        old,
        vocab=old.vocab + tokens,
        ranks=[*old.ranks, *range(first_rank, first_rank + len(tokens))],
        lacking_chars={char: ids for char, ids in old.lacking_chars.items() if char not in new},
    )


def _unusable(model: BPE, first_new: int) -> set[str]:
    """The new tokens that don't work under ranks, where any two tokens that spell a third one merge.

    A stand-in must not merge. And a new token can complete an old one that no merge reached, which then takes a later
    one's parts.
    """
    new = {token: id_ for id_, token in enumerate(model.vocab[first_new:], first_new) if token}
    stand_ins = tuple(_stand_ins(model) - {model.vocab[id_] for id_ in model.reserved})
    if found := {token for token in new if token.startswith(stand_ins) or token.endswith(stand_ins)}:
        return found
    segmenter = token_segmenter(replace(model, ignore_merges=False))
    return {token for token, id_ in new.items() if segmenter.ids_of(token.encode()) != [id_]}


def _word_piece(old: WordPiece, words: WordCounts, goal: Goal) -> WordPiece:
    start = replace(old, vocab=[*old.vocab, *goal.alphabet])
    pieces = word_pieces(words, start, Segmenter(compile_model(start, False)), goal, goal.count - len(goal.alphabet))
    return replace(old, vocab=start.vocab + pieces)


def _unigram(old: Unigram, words: WordCounts, goal: Goal) -> Unigram:
    with importing:
        from anytok.training.unigram import extend_pieces

    pieces = extend_pieces(old, words, goal)
    return replace(old, vocab=[*old.vocab, *pieces], scores=[*old.scores, *pieces.values()])
