"""The values that a batch's options may have."""

from operator import index
from typing import Any, Literal

from anytok.errors import TokenizerError

Side = Literal["right", "left"]
Padding = bool | Literal["longest", "max_length", "do_not_pad"]
Strategy = Literal["longest_first", "only_first", "only_second", "do_not_truncate"]
Tensors = Literal["np", "pt"] | None


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise TokenizerError(f"{name} can't be {value!r}; pass one of {', '.join(map(repr, choices))}")


def read_padding(padding: Padding) -> Padding:
    """`padding`, in a spelling that is false if there is none."""
    check_choice("padding", padding, (False, True, "longest", "max_length", "do_not_pad"))
    return padding != "do_not_pad" and padding


def check_count(name: str, value: Any, least: int = 0) -> int:
    count = index(value)
    if count < least:
        raise TokenizerError(f"{name} must be at least {least}, not {count}")
    return count
