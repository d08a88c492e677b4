"""What every reader of a vocabulary checks before the compiler trusts it."""

import math
from collections.abc import Iterable, Sequence

from anytok import limits
from anytok.errors import TokenizerError, UnsupportedError


def check_limit(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise UnsupportedError(f"{what} is {amount:,}, past anytok's limit of {limit:,}")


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


def checked_ids(tokens: Sequence[str]) -> dict[str, int]:
    """The id of each token, which is its position."""
    check_tokens(tokens)
    ids = dict(zip(tokens, range(len(tokens)), strict=True))
    if len(ids) < len(tokens):
        repeated = next(token for id, token in enumerate(tokens) if ids[token] != id)
        raise damaged(f"the token {repeated[:40]!r} is listed twice")
    if "" in ids:
        raise damaged(f"token {ids['']} is empty")
    return ids


def decoded(texts: Iterable[bytes]) -> list[str]:
    try:
        return list(map(bytes.decode, texts))
    except UnicodeDecodeError as error:
        raise damaged(f"the text {error.object[:40]!r} is not valid UTF-8") from None


def check_scores(scores: Iterable[float]) -> None:
    if not all(map(math.isfinite, scores)):
        raise damaged("a token's score is not a finite number")


def damaged(fault: str) -> TokenizerError:
    return TokenizerError(f"{fault}; the file is cut off or damaged, so get an intact copy")
