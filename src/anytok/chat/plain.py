"""Copies of the caller's data that are made of JSON's types alone, so that a template can reach none of its methods."""

import dataclasses
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from anytok.chat.jinja.authorship import Authored
from anytok.errors import TokenizerError


class Opaque:
    """Stands for an object that is not data, such as an image. A template may pass it by, but not write it."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def __repr__(self) -> str:
        raise TokenizerError(f"the chat template writes a value of type {self._kind}; give it as a str")


_KEPT = frozenset([str, int, float, bool, type(None), Opaque, Authored])


def plain(value: Any) -> Any:
    if type(value) in _KEPT:
        return value
    if type(value) is dict or (type(value) is not list and isinstance(value, Mapping)):
        copy = {}
        for key, item in value.items():
            copy[key if type(key) is str else plain(key)] = item if type(item) in _KEPT else plain(item)
        return copy
    if isinstance(value, list):
        return list(map(plain, value))
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if callable(getattr(value, "model_dump", None)):
        return plain(value.model_dump())
    # pandas gives lists as arrays. One of more dimensions, or of floats, holds an image or a sound.
    is_numpy = type(value).__module__ == "numpy" and hasattr(value, "tolist")
    if is_numpy and (value.ndim == 0 or (value.ndim == 1 and value.dtype.kind != "f")):
        return plain(value.tolist())
    return Opaque(type(value).__name__)
