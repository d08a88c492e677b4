"""A pickled tokenizer is its compressed `Spec`, so it opens on any machine, and at once where its tables are cached."""

import zlib
from collections.abc import Callable
from typing import Any, TypeVar

from anytok.table_cache import cached

T = TypeVar("T")


def pack(spec: bytes) -> bytes:
    return zlib.compress(spec, 1)


def unpack(make: Callable[[dict[str, Any], str], T], packed: bytes, source: str) -> T:
    def build() -> dict[str, Any]:
        from anytok.compiler import compile_spec
        from anytok.spec import Spec

        return compile_spec(Spec.from_bytes(zlib.decompress(packed)))

    return make(cached(b"spec " + packed, build), source)
