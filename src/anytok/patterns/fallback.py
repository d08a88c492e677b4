"""Matches by backtracking the patterns that no automaton expresses."""

from functools import lru_cache
from time import thread_time

import regex

from anytok import limits
from anytok.errors import TokenizerError


def find_spans(source: str, text: str) -> list[tuple[int, int]]:
    """The character spans of successive matches of `source`, which comes from `fallback_source`.

    As in the references, an empty match that touches the previous match is dropped, and the search then goes on one
    character later. Empty text has no match.
    """
    search = _compile(source).search
    deadline = thread_time() + limits.BACKTRACKING_SECONDS + limits.BACKTRACKING_SECONDS_PER_CHAR * len(text)
    spans: list[tuple[int, int]] = []
    position, previous_end = 0, -1
    try:
        while text and position <= len(text):
            seconds = deadline - thread_time()
            if seconds <= 0:
                raise TimeoutError
            match = search(text, position, timeout=seconds)
            if match is None:
                break
            start, end = match.span()
            if start == end == previous_end:
                position += 1
            else:
                spans.append((start, end))
                position = previous_end = end
    except TimeoutError:
        raise TokenizerError(
            f"the tokenizer's pattern backtracks too much on this text of {len(text)} characters; "
            "encode the text in shorter parts, or simplify the pattern"
        ) from None
    return spans


@lru_cache(maxsize=limits.MAX_STEPS)
def _compile(source: str) -> "regex.Pattern[str]":
    return regex.compile(source, regex.VERSION1)
