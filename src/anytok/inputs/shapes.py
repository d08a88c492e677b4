"""Tells one input from a batch, and texts from pairs and from lists of words."""

from collections.abc import Mapping
from typing import Any

from anytok.errors import TokenizerError


def read_shape(texts: Any, pairs: Any, split: bool) -> tuple[bool, list[list[Any]]]:
    """Whether there is one input and not a batch of them, and the list of first texts and any list of second ones.

    With `split`, a text is a list of words. Second texts may also come zipped with the first.
    """
    texts, pairs = _text_or_list(texts), None if pairs is None else _text_or_list(pairs)
    if _is_one_text(texts, split):
        return True, [[texts]] if pairs is None else [[texts], [pairs]]
    if pairs is not None:
        if isinstance(pairs, str) or len(texts) != len(pairs):
            raise TokenizerError(f"there are {len(texts)} texts, so the second texts must be a list of as many")
        return False, [texts, pairs]
    if not texts or not isinstance(texts[0], tuple | list) or _is_one_text(texts[0], split):
        return False, [texts]
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in texts):
        raise TypeError("a batch must hold only texts or only pairs; for lists of words, pass is_split_into_words=True")
    return False, [list(side) for side in zip(*texts, strict=True)]


def _is_one_text(given: Any, split: bool) -> bool:
    return isinstance(given, str) or (split and (not given or isinstance(given[0], str)))


def _text_or_list(given: Any) -> Any:
    if isinstance(given, str | list):
        return given
    if isinstance(given, Mapping | bytes):
        raise TypeError(f"give a text or a list of texts, not {type(given).__name__}")
    return list(given)
