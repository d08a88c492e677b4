"""Checks of the values that options are given."""

from operator import index
from typing import Any

from anytok.errors import TokenizerError


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise TokenizerError(f"{name} can't be {value!r}; pass one of {', '.join(map(repr, choices))}")


def check_count(name: str, value: Any, least: int = 0) -> int:
    count = index(value)
    if count < least:
        raise TokenizerError(f"{name} must be at least {least}, not {count}")
    return count
