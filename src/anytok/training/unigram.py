"""Learns the pieces of a Unigram model (Kudo, arXiv 1804.10959).

It starts from several times as many frequent substrings as are wanted. Each round estimates their probabilities by
expectation-maximization, and drops those without which the text would grow by the fewest tokens.
"""

from collections.abc import Callable, Iterable, Set
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import compress
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from anytok._kernel import (
    REPEAT_FIELDS,
    SEGMENT_FIELDS,
    Expectation,
    Lattice,
    Occurrences,
    RepeatFinder,
    Segments,
    WordCounts,
    spell_repeats,
)
from anytok.spec import Unigram
from anytok.training.goal import Goal

Floats = NDArray[np.float64]
Worker = TypeVar("Worker", bound=Callable[[Any], object])

DEFAULT_PIECE_CHARS = 16
MOST_PIECE_CHARS = 256
SEEDS_PER_PIECE = 5
LEAST_SEEDS = 100_000
MOST_SEED_BYTES = 12 << 20  # so that they fit in a trie
SURPLUS_KEPT = 0.4  # in each round
# New text has a rare piece less often than the training text, by about this many occurrences.
DISCOUNT = 0.7
# The occurrences that a piece is credited with at least: while training, and in the result.
LEAST_COUNT, LEAST_FINAL_COUNT = 0.01, 0.3
LEAST_SCORE = -100.0
# How much likelier than its best other spelling a piece must be, for rounding not to put it out of reach.
REACHING_MARGIN = 1.05
# tokenizers reads a number with few digits exactly, and some others never. It also hides how a logarithm was rounded.
SCORE_DECIMALS = 5


def learn_pieces(words: WordCounts, goal: Goal) -> dict[str, float]:
    """The pieces with their log probabilities, the likeliest first."""
    return _learn(words, goal, {})


def extend_pieces(model: Unigram, words: WordCounts, goal: Goal) -> dict[str, float]:
    """The same for pieces to add to `model`, whose own scores stay."""
    reserved = set(model.reserved)
    usable = [bool(piece) and id_ not in reserved for id_, piece in enumerate(model.vocab)]
    old = dict(compress(zip(map(str, model.vocab), model.scores, strict=True), usable))
    lowest = min(old.values(), default=-np.inf)  # which rounding must not pass
    return {piece: max(score, lowest) for piece, score in _learn(words, goal, old).items()}


def _learn(words: WordCounts, goal: Goal, old: dict[str, float]) -> dict[str, float]:
    segments = Segments(words, "".join([*goal.alphabet, *(piece for piece in old if len(piece) == 1)]))
    once, counted_chars = _survey(segments)
    pieces, counts = _seeds(segments, goal, once, old.keys())
    sizes = _sizes_by_round(len(pieces), goal.count)
    with goal.bar("Learning pieces", len(sizes) + 1) as advance:
        estimator = _Estimator(segments, pieces, old, once, counted_chars, goal.threads)
        counts = estimator.expect(counts / once)
        advance(1)
        for size in sizes:
            kept = estimator.keep_best(counts, size)
            pieces = list(compress(pieces, kept.tolist()))
            counts = estimator.expect(counts[kept])
            advance(1)
    scores = estimator.scores(counts)
    del estimator, segments
    scored = zip(map(bytes.decode, pieces), scores.tolist(), strict=True)
    return dict(sorted(scored, key=lambda item: (-item[1], item[0])))


def _survey(segments: Segments) -> tuple[int, float]:
    """The count of a word that occurs once, and how many characters the whole text has.

    Weights and repeated documents multiply counts, so the first is taken to be the count that most characters have.
    """
    entries = _array(segments.entries, SEGMENT_FIELDS)
    counts, which = np.unique(entries["count"][:-1], return_inverse=True)
    chars = np.bincount(which, np.diff(entries["first_char"]))
    return (int(counts[chars.argmax()]), float((chars * counts).sum())) if len(counts) else (1, 1.0)


def _seeds(segments: Segments, goal: Goal, once: int, old: Set[str]) -> tuple[list[bytes], Floats]:
    """The alphabet and the most promising substrings, each with the number of characters that it covers in the text."""
    taken = {piece.encode() for piece in (*goal.taken, *old)}
    wanted = max(SEEDS_PER_PIECE * goal.count, LEAST_SEEDS)
    # What occurs only once serves only to fill a vocabulary that is too large for its text.
    for least in (2 * once, 1):
        repeats = _best(_repeats(segments, goal, max(least, goal.min_frequency)), once, wanted + len(taken))
        repeats = repeats[: max(np.searchsorted(repeats["size"].cumsum(), MOST_SEED_BYTES), goal.count + len(taken))]
        pieces = spell_repeats(segments, repeats)
        absent = sorted(set(map(str.encode, goal.alphabet)).difference(pieces))
        is_new = [piece not in taken for piece in pieces]
        pieces = [*absent, *compress(pieces, is_new)][:wanted]
        if len(pieces) >= goal.count:
            break
    covered = repeats["count"].astype(float) * repeats["chars"]
    return pieces, np.concatenate([np.zeros(len(absent)), covered[is_new]])[:wanted]


def _repeats(segments: Segments, goal: Goal, least: int) -> NDArray[np.void]:
    occurrences = Occurrences(segments, min(goal.max_token_length or DEFAULT_PIECE_CHARS, MOST_PIECE_CHARS))
    make_finder = partial(RepeatFinder, occurrences, min(least, 1 << 63))
    found = [finder.found for finder in _in_threads(make_finder, occurrences.groups, goal.threads)]
    del occurrences, make_finder  # the largest table of all
    return np.concatenate([_array(each, REPEAT_FIELDS) for each in found])


def _best(repeats: NDArray[np.void], once: int, most: int) -> NDArray[np.void]:
    """The single characters, and then the best first."""
    # Length counts for little, since a long substring is mostly spelt by a few other pieces.
    worth = (repeats["count"].astype(np.float32) - once) * np.sqrt(np.sqrt(repeats["chars"] - np.float32(1)))
    worth[repeats["chars"] == 1] = np.inf
    if len(repeats) > most:
        contending = worth >= np.partition(worth, -most)[-most]
        repeats, worth = repeats[contending], worth[contending]
    best: NDArray[np.void] = repeats[np.lexsort((repeats["hash"], -worth))[:most]]
    return best


def _sizes_by_round(size: int, goal: int) -> list[int]:
    """They close in on a little less than the goal, so as to reach it."""
    sizes = []
    while size > goal:
        size = max(goal, int(0.9 * goal + (size - 0.9 * goal) * SURPLUS_KEPT))
        sizes.append(size)
    return sizes


class _Estimator:
    """Its methods take and give arrays by new piece, with counts in occurrences. In the lattice the old ones follow."""

    def __init__(
        self, segments: Segments, pieces: list[bytes], old: dict[str, float], once: int, chars: float, threads: int
    ) -> None:
        self._lattice = Lattice(segments, [*pieces, *map(str.encode, old)])
        self._blocks, self._threads = range(len(segments.blocks) - 1), threads
        self._old = np.exp(np.clip(np.array(list(old.values())), LEAST_SCORE, 0))
        self._old_uses = 0.0
        self._scale, self._once = 2.0**61 / chars, once
        _in_threads(lambda: self._lattice.match, self._blocks, threads)
        self._lattice.locate()

    def expect(self, counts: Floats) -> Floats:
        """One step of expectation-maximization."""
        self._set(self._probabilities(counts, LEAST_COUNT))
        parts = _in_threads(lambda: Expectation(self._lattice, self._scale), self._blocks, self._threads)
        sums = np.sum([_array(part.sums, np.int64) for part in parts], axis=0)
        expected: Floats = sums / (self._scale * self._once)
        self._old_uses = expected[len(counts) :].sum()
        return expected[: len(counts)]

    def keep_best(self, counts: Floats, size: int) -> NDArray[np.bool_]:
        """Drops all but `size` pieces, and marks those."""
        _, lengths = self._respell(self._probabilities(counts, LEAST_COUNT))
        losses = np.maximum(counts - DISCOUNT, counts * LEAST_COUNT) * (lengths - 1)
        losses[lengths == 0] = np.inf
        kept = np.zeros(len(counts), bool)
        kept[np.argsort(-losses, kind="stable")[:size]] = True
        self._lattice.keep(np.concatenate([kept, np.ones(len(self._old), bool)]))
        return kept

    def scores(self, counts: Floats) -> Floats:
        """Each is high enough for the piece to be the best spelling of its own text."""
        probabilities = self._probabilities(counts, LEAST_FINAL_COUNT)
        if len(self._old):
            # The score of an unknown character follows from the lowest one, so that stays the lowest.
            probabilities = np.maximum(probabilities, self._old.min())
        while ((floors := self._respell(probabilities)[0] * REACHING_MARGIN) > probabilities).any():
            probabilities = np.maximum(probabilities, floors)
        scores: Floats = np.log(probabilities).round(SCORE_DECIMALS)
        return scores

    def _probabilities(self, counts: Floats, least: float) -> Floats:
        counts = np.maximum(counts - DISCOUNT, least)
        probabilities: Floats = counts / (counts.sum() + self._old_uses)
        return probabilities

    def _set(self, probabilities: Floats) -> None:
        self._lattice.set_probabilities(np.concatenate([probabilities, self._old]))

    def _respell(self, probabilities: Floats) -> tuple[Floats, Floats]:
        """The probability and the length of each piece's best spelling by others; 0 for a single character."""
        self._set(probabilities)
        others, lengths = np.empty((2, len(probabilities)))
        self._lattice.respell(others, lengths)
        return others, lengths


def _array(buffer: Any, dtype: DTypeLike) -> NDArray[Any]:
    return np.frombuffer(buffer, dtype)


def _in_threads(make_worker: Callable[[], Worker], tasks: Iterable[Any], threads: int) -> list[Worker]:
    """Each thread makes a worker, and calls it with tasks until none is left. This one waits, so Ctrl-C reaches it."""
    waiting = list(tasks)
    next_tasks = iter(waiting)

    def work() -> Worker:
        worker = make_worker()
        for task in next_tasks:
            worker(task)
        return worker

    pool = ThreadPoolExecutor(threads, "anytok")
    futures: list[Future[Worker]] = []
    try:
        with suppress(RuntimeError):  # the system allows no more threads
            while len(futures) < min(threads, len(waiting)):
                futures.append(pool.submit(work))
        return [future.result() for future in futures] or [work()]
    finally:
        waiting.clear()
        pool.shutdown(wait=False)
