"""Stored pickles of a tokenizer name this function, so it must stay here."""

from collections.abc import Callable
from typing import TypeVar

from anytok.core import Core

T = TypeVar("T")


def unpack(make: Callable[[Core], T], packed: bytes, source: str) -> T:
    return make(Core.unpacked(packed, source))
