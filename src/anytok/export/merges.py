"""Turns a BPE that merges by the rank of the result into one with a list of merges.

Every way to split a token in two becomes a merge, in order of the token's rank. The order among one token's splits is
of no account: the text under a token merges as it would alone, so only one of them ever comes up.
"""

from collections import Counter
from collections.abc import Callable
from itertools import product

from anytok.spec.merge_rule import merge_steps

Merge = tuple[str, str]
# The most characters of pairs of tokens on which ties are tried out.
_MOST_TRIED = 200_000


def ties_are_harmless(ranks: dict[str, int], merges: list[Merge]) -> bool:
    """Whether the list provably gives the same tokens, though it orders merges whose ranks are equal.

    Under either rule, a row of tokens is the encoding of its text just when each neighbouring pair is the encoding of
    its own. So it is enough to try the pairs in which two tied merges can be candidates at once.
    """
    formed = {left + right for left, right in merges}
    shared = {rank for rank, count in Counter(ranks[token] for token in formed).items() if count > 1}
    if not shared:
        return True
    tied = {token for token in formed if ranks[token] in shared}
    earliest = min(shared)
    touched = _built_on(tied, merges)
    # Any other token is whole before the first tie comes up, and then takes no part in one.
    nearby = _built_on({token for token in formed if ranks[token] >= earliest}, merges)
    nearby |= {side for merge in merges if "".join(merge) in tied for side in merge}
    if len(touched) * sum(map(len, nearby)) + len(nearby) * sum(map(len, touched)) > _MOST_TRIED:
        return False
    places = {merge: place for place, merge in enumerate(merges)}

    def traces(text: str) -> tuple[list[list[str]], list[list[str]]]:
        return _trace(text, lambda pair: ranks.get("".join(pair))), _trace(text, places.get)

    texts = {text for one, other in product(touched, nearby) for text in (one + other, other + one)}
    return all(by_rank == by_list for by_rank, by_list in map(traces, touched)) and all(
        by_rank[-1] == by_list[-1] for by_rank, by_list in map(traces, texts)
    )


def _built_on(tokens: set[str], merges: list[Merge]) -> set[str]:
    """`tokens`, and every token that can be formed from one of them."""
    found = set(tokens)
    for left, right in sorted(merges, key=lambda merge: len(merge[0]) + len(merge[1])):
        if left in found or right in found:
            found.add(left + right)
    return found


def _trace(text: str, rank_of: Callable[[Merge], int | None]) -> list[list[str]]:
    """The symbols of `text` at first and after each merge."""
    symbols = list(text)
    return [*(symbols.copy() for _ in merge_steps(symbols, rank_of)), symbols]
