"""BPE and WordPiece, which both grow a vocabulary by merging its most frequent pairs."""

from collections import Counter
from collections.abc import Mapping

from anytok._kernel import MergeLearner, Segmenter, WordCounts
from anytok.limits import MAX_TOKEN_BYTES
from anytok.spec import BPE, Vocab, WordPiece
from anytok.training.goal import Goal

# WordPiece makes this many times the merges that it keeps.
WORD_PIECE_SURPLUS = 1.25
LONGEST_WORD_END = 100
MERGES_PER_REPORT = 256


def learn_merges(words: WordCounts, model: BPE | WordPiece, start: Segmenter, goal: Goal, count: int) -> MergeLearner:
    """At most `count` merges of the tokens that `start` gives. The new ones take the ids after those of `model`."""
    prefix, suffix = affixes_of(model)
    # For BPE the limit is read as tokenizers reads it: a token stays below it, but two characters may always join.
    longest = max((goal.max_token_length or MAX_TOKEN_BYTES + 1) - isinstance(model, BPE), 2)

    def fits(token: str) -> bool:
        return (
            len(token.removeprefix(prefix).removesuffix(suffix)) <= longest and len(token.encode()) <= MAX_TOKEN_BYTES
        )

    with goal.bar("Merging", count) as advance:
        learner = MergeLearner(words, start, model.vocab, goal.taken, count, goal.min_frequency)
        for done in range(0, count, MERGES_PER_REPORT):
            learner.learn(min(done + MERGES_PER_REPORT, count), len(prefix), min(longest, MAX_TOKEN_BYTES // 4), fits)
            advance(max(len(learner.counts) - done, 0))
    return learner


def word_pieces(words: WordCounts, model: WordPiece, start: Segmenter, goal: Goal, count: int) -> Vocab:
    """At most `count` new pieces. WordPiece needs no steps on the way to a piece, so the least used merges go."""
    learner = learn_merges(words, model, start, goal, int(count * WORD_PIECE_SURPLUS))
    uses, vocab = learner.token_counts(), learner.vocab
    del learner
    most_used = sorted(range(len(model.vocab), len(vocab)), key=uses.__getitem__, reverse=True)
    pieces = [vocab[id_] for id_ in sorted(most_used[:count])]
    if len(pieces) < count and goal.min_frequency <= words.unit:
        pieces += _word_ends(words, model, {*vocab, *goal.taken}, goal)[: count - len(pieces)]
    return pieces


def _word_ends(words: WordCounts, model: WordPiece, known: set[str | None], goal: Goal) -> list[str]:
    """The starts and ends of words, the commonest first. Once every word is a piece, these still serve unseen words."""
    counts: Counter[str] = Counter()
    longest = min(goal.max_token_length or MAX_TOKEN_BYTES, model.max_input_chars_per_word, LONGEST_WORD_END)
    prefix = model.continuing_subword_prefix
    for text, count in words.items():
        word = text.decode()
        if known.issuperset([word[0], *(prefix + char for char in set(word[1:]))]):
            for length in range(2, min(len(word), longest + 1)):
                counts[word[:length]] += count
                counts[prefix + word[-length:]] += count
    fitting = sorted(piece for piece, count in counts.items() if piece not in known and count >= goal.min_frequency)
    fitting.sort(key=counts.__getitem__, reverse=True)
    return fitting


def affixes_of(model: BPE | WordPiece) -> tuple[str, str]:
    return model.continuing_subword_prefix, model.end_of_word_suffix if isinstance(model, BPE) else ""


def letters(
    words: WordCounts, model: BPE | WordPiece, characters: Mapping[str, int], required: set[str]
) -> dict[str, int]:
    """The tokens of one character, with their counts: each character bare, and with the affixes that it takes."""
    prefix, suffix = affixes_of(model)
    found = dict(sorted(characters.items()))
    for before in dict.fromkeys(["", prefix]):
        for after in dict.fromkeys(["", suffix]):
            if before or after:
                seen = words.char_counts(not before if prefix else None, bool(after) if suffix else None)
                wanted = sorted(required | seen.keys() & characters.keys())
                found |= {before + char + after: seen.get(char, 0) for char in wanted}
    return found
