"""BPE's rule in plain Python, for reasoning about a few tokens. Text is merged by the kernel."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import AnyStr


def merge_steps(symbols: list[AnyStr], rank: Callable[[tuple[AnyStr, AnyStr]], int | None]) -> Iterator[None]:
    """Merges `symbols` in place, the lowest rank first and the leftmost on a tie. Pauses before each merge."""
    ranks = list(map(rank, pairwise(symbols)))
    while (lowest := min((value for value in ranks if value is not None), default=None)) is not None:
        yield
        at = ranks.index(lowest)
        symbols[at : at + 2] = [symbols[at] + symbols[at + 1]]
        del ranks[at]
        for near in range(max(at - 1, 0), min(at + 1, len(ranks))):
            ranks[near] = rank((symbols[near], symbols[near + 1]))


def merges_by_rank(ranks: dict[str, int]) -> list[tuple[str, str]]:
    """Every way to split a token in two, in order of the token's rank."""
    # Among equals the longest comes first, so that a run grows from its left end as it does by rank.
    tokens = sorted(ranks, key=lambda token: (ranks[token], -len(token)))
    return [
        (token[:cut], token[cut:])
        for token in tokens
        for cut in range(1, len(token))
        if token[:cut] in ranks and token[cut:] in ranks
    ]
