"""`train`: a new vocabulary in the pipeline of an existing tokenizer."""

from collections.abc import Iterable
from functools import partial
from typing import Unpack

from msgspec.structs import replace

from anytok._kernel import Segmenter, WordCounts
from anytok.compiler.models import compile_model
from anytok.compiler.pipeline import Pipeline
from anytok.core import Core
from anytok.errors import TokenizerError
from anytok.limits import MAX_TOKEN_BYTES
from anytok.loading import load
from anytok.spec import BPE, Model, Spec, Unigram, WordLevel, WordPiece, steps
from anytok.spec.checks import check_size
from anytok.support.imports import importing
from anytok.support.options import check_count
from anytok.tokenizer import Tokenizer
from anytok.training.counting import count_words, require_words
from anytok.training.dividing import with_pattern
from anytok.training.goal import Goal, Options
from anytok.training.merging import learn_merges, letters, word_pieces
from anytok.training.outline import DEFAULT_SPEC, joined, outline
from anytok.training.text import Documents, Path, Reading, TrainingText


def train(
    texts: Documents | TrainingText | None = None,
    vocab_size: int | None = None,
    like: Tokenizer | Path | None = None,
    special_tokens: Iterable[str] | None = None,
    *,
    min_frequency: int = 0,
    max_token_length: int | None = None,
    pattern: str | None = None,
    character_coverage: float = 1.0,
    alphabet: Iterable[str] = (),
    allow_fewer: bool = False,
    **reading: Unpack[Reading],
) -> Tokenizer:
    """Learns a tokenizer of exactly `vocab_size` tokens from `texts`, which are read once, or from `files=`.

    It has the pipeline, kind of model, special tokens, roles, affixes and chat template of `like`, or else is
    byte-level BPE. `special_tokens` are added to those. docs/training.md explains the other options.
    """
    if vocab_size is None:
        raise TypeError("train needs a vocab_size")
    check_size(size := check_count("vocab_size", vocab_size, 1))
    text = TrainingText.of(texts, **reading)
    if like is not None and not isinstance(like, Tokenizer):
        like = load(like)
    spec = outline(DEFAULT_SPEC if like is None else like.core.read_spec(), special_tokens)
    if pattern is not None:
        spec = with_pattern(spec, pattern)
    options = Options(spec, min_frequency, max_token_length, character_coverage, alphabet)
    fixed = {token for token in spec.model.vocab if token}
    if isinstance(spec.model, Unigram) and not options.byte_level:
        # `_unigram` keeps text from spelling these tokens by giving it a better way, which takes their characters.
        options.required.update(*fixed)
    _check_room(len(fixed | options.required), size, "")
    words = count_words(_for_counting(spec), text)
    if not allow_fewer:
        require_words(words)
    characters = options.characters(words)
    goal = options.goal(size - len(fixed), sorted(characters.keys() - fixed), fixed - characters.keys(), text)
    model: Model
    match spec.model:
        case BPE() | WordPiece():
            first = letters(words, spec.model, characters, options.required)
            model = replace(spec.model, vocab=joined(spec.model.vocab, first))
            _check_room(len(model.vocab), size, ", or a lower character_coverage")
            model = _merged(model, words, goal, size - len(model.vocab), Pipeline(spec).feeds_bytes)
        case Unigram():
            _check_room(len(fixed) + len(goal.alphabet), size, ", or a lower character_coverage")
            model = _unigram(spec.model, words, replace(goal, taken=fixed))
        case WordLevel():
            model = _word_level(spec.model, words, goal, set(characters))
    if len(model.vocab) < size and not allow_fewer:
        raise TokenizerError(
            f"the text can give only {len(model.vocab)} tokens, not {size}; ask for fewer, or give more text"
            + " or a lower min_frequency" * (min_frequency > 1)
        )
    return Tokenizer.later(partial(Core.of, replace(spec, model=model), "(trained)"))


def _for_counting(spec: Spec) -> Spec:
    """A WordPiece that lacks the marker of a word's start would take over the step that puts it there."""
    match spec.model, spec.pre_tokenizers:
        case WordPiece(), [*_, steps.Prepend(marker)]:
            return replace(spec, model=replace(spec.model, vocab=[*spec.model.vocab, marker]))
    return spec


def _check_room(needed: int, size: int, remedy: str) -> None:
    if needed > size:
        raise TokenizerError(
            f"the special tokens and the alphabet alone take {needed} tokens, not {size}; "
            f"pass a larger vocab_size{remedy}"
        )


def _merged(model: BPE | WordPiece, words: WordCounts, goal: Goal, count: int, takes_bytes: bool) -> Model:
    if isinstance(model, BPE):
        merges = learn_merges(words, model, Segmenter(compile_model(model, takes_bytes), takes_bytes), goal, count)
        return replace(model, vocab=merges.vocab, merges=merges.triples())
    by_letter = BPE(model.vocab, unk_id=model.unk_id, continuing_subword_prefix=model.continuing_subword_prefix)
    pieces = word_pieces(words, model, Segmenter(compile_model(by_letter, False)), goal, count)
    return replace(model, vocab=model.vocab + pieces)


def _unigram(model: Unigram, words: WordCounts, goal: Goal) -> Unigram:
    with importing:
        from anytok.formats.huggingface.tokenizer_json import UNKNOWN_PENALTY
        from anytok.training.unigram import learn_pieces

    pieces = learn_pieces(words, goal)
    # A tokenizer.json can't hide a token from its model. But one that scores below its characters is never chosen.
    lowest = min(pieces.values(), default=0.0)
    scores = [float(int(lowest - 1) * len(token or "")) for token in model.vocab] + list(pieces.values())
    return replace(model, vocab=[*model.vocab, *pieces], scores=scores, unk_score=min(scores) - UNKNOWN_PENALTY)


def _word_level(model: WordLevel, words: WordCounts, goal: Goal, characters: set[str]) -> WordLevel:
    counted = sorted((-count, word.decode()) for word, count in words.items() if count >= goal.min_frequency)
    longest = min(goal.max_token_length or MAX_TOKEN_BYTES, MAX_TOKEN_BYTES // 4)
    fitting = [word for _, word in counted if len(word) <= longest and characters.issuperset(word)]
    return replace(model, vocab=joined(model.vocab, fitting)[: len(model.vocab) + goal.count])
