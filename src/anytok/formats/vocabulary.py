"""Checked vocabularies and merge lists, as the readers of Hugging Face's formats need them."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import count
from operator import add, eq, itemgetter

from anytok import limits
from anytok.errors import TokenizerError
from anytok.spec import Vocab
from anytok.spec.checks import check_limit, check_size, check_tokens


def tokens_by_id(ids: dict[str, int]) -> Vocab:
    """Turns a mapping from token to id inside out, with None in its gaps."""
    tokens = list(ids)
    check_tokens(tokens)
    if all(map(eq, ids.values(), count())):
        return [*tokens]  # as most files list them
    size = max(ids.values(), default=-1) + 1
    check_size(size)
    vocab: Vocab = [None] * size
    for token, token_id in ids.items():
        if token_id < 0:
            raise TokenizerError(f"the token {token!r} has the negative id {token_id}; get an intact copy of the file")
        if vocab[token_id] is not None:
            raise TokenizerError(
                f"the tokens {vocab[token_id]!r} and {token!r} share the id {token_id}; give each an id of its own"
            )
        vocab[token_id] = token
    return vocab


def split_merges(lines: list[str]) -> tuple[list[str], list[str]]:
    """The left and the right tokens of merges that are written "left right"."""
    lines = [line for line in lines if not line.startswith("#version")]
    check_limit(len(lines), limits.MAX_MERGES, "the number of merges")
    sides = " ".join(lines).split(" ") if lines else []
    if len(sides) != 2 * len(lines) or not all(" " in line for line in lines):
        rank, line = next((rank, line) for rank, line in enumerate(lines, 1) if line.count(" ") != 1)
        raise TokenizerError(
            f"merge {rank} ({line[:40]!r}) is not two tokens with a space between; get an intact copy of the file"
        )
    return sides[::2], sides[1::2]


def merge_triples(ids: dict[str, int], lefts: Sequence[str], rights: Sequence[str], prefix: str = "") -> bytes:
    """The `merges` of a `BPE`. A merge's result leaves out as many bytes of its right token as `prefix` has."""
    check_limit(len(lefts), limits.MAX_MERGES, "the number of merges")
    tails: Iterable[str] = rights
    if prefix:
        cut = itemgetter(slice(len(prefix.encode()), None))
        tails = (cut(right.encode()).decode(errors="surrogateescape") for right in rights)
    triples = array("I", bytes(12 * len(lefts)))
    try:
        for column, tokens in enumerate((lefts, rights, map(add, lefts, tails))):
            triples[column::3] = array("I", list(map(ids.__getitem__, tokens)))
    except KeyError as missing:
        raise TokenizerError(
            f"a merge needs the token {missing.args[0][:40]!r}, which the vocabulary lacks; "
            "use the vocabulary and the merges of one tokenizer"
        ) from None
    return triples.tobytes()
