"""What every reader of a vocabulary checks before the compiler trusts it."""

import math
from collections.abc import Iterable, Sequence

from anytok import limits
from anytok.errors import TokenizerError, UnsupportedError


def check_size(count: int) -> None:
    """Refuses a vocabulary of `count` ids before any memory is spent on it."""
    if count > limits.MAX_VOCAB_SIZE:
        raise UnsupportedError(f"it has {count} ids, and the limit is {limits.MAX_VOCAB_SIZE}")


def check_tokens(tokens: Sequence[str] | Sequence[bytes]) -> None:
    """Refuses too many tokens, or one that is too long."""
    check_size(len(tokens))
    # A character takes at most four bytes, so most vocabularies need no encoding.
    if max(map(len, tokens), default=0) * 4 > limits.MAX_TOKEN_BYTES:
        longest = max(len(token.encode() if isinstance(token, str) else token) for token in tokens)
        if longest > limits.MAX_TOKEN_BYTES:
            raise UnsupportedError(f"it has a token of {longest} bytes, and the limit is {limits.MAX_TOKEN_BYTES}")


def check_distinct(tokens: Sequence[object]) -> None:
    if len(set(tokens)) < len(tokens):
        first_ids: dict[object, int] = {}
        for id, token in enumerate(tokens):
            if first_ids.setdefault(token, id) != id:
                raise damaged(f"the token {token!r:.60} is listed twice")


def check_scores(scores: Iterable[float]) -> None:
    if not all(map(math.isfinite, scores)):
        raise damaged("a token's score is not a finite number")


def damaged(fault: str) -> TokenizerError:
    return TokenizerError(f"{fault}; the file is damaged or cut off, so get a fresh copy")
