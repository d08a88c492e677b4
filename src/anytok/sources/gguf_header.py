"""The key-value pairs at the start of a GGUF file. The tensors after them are never touched.

The `gguf` package builds a numpy array for each string, which takes seconds for one vocabulary.
"""

import struct
from mmap import mmap
from typing import Any, TypeVar

from anytok import limits
from anytok.errors import TokenizerError, UnsupportedError
from anytok.sources.files import GGUF_MAGIC
from anytok.spec.checks import damaged, decoded

_STRING, _ARRAY = 8, 9
# The `struct` code of each of the other types.
_CODES = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_LENGTH = struct.Struct("<Q")
_MAX_KEYS = 1 << 16
T = TypeVar("T")


class CutOffError(TokenizerError):
    def __init__(self, message: str = str(damaged("the header ends early"))) -> None:
        super().__init__(message)


class Header:
    def __init__(self, data: bytes | mmap) -> None:
        self._data = data
        self._position = len(GGUF_MAGIC)
        self._values: dict[str, Any] = {}
        try:
            self._read_pairs()
        except (struct.error, OverflowError):
            raise CutOffError from None

    @property
    def size(self) -> int:
        return self._position

    @property
    def keys(self) -> list[str]:
        return list(self._values)

    def number(self, key: str) -> int | None:
        return self._typed(key, int)

    def flag(self, key: str, default: bool) -> bool:
        value = self._typed(key, bool)
        return default if value is None else value

    def text(self, key: str) -> str:
        return decoded([self._typed(key, bytes) or b""])[0]

    def texts(self, key: str) -> list[str] | None:
        values = self._typed(key, list)
        return None if values is None else decoded(values)

    def numbers(self, key: str) -> tuple[Any, ...]:
        return self._typed(key, tuple) or ()

    def integers(self, key: str) -> tuple[int, ...]:
        values = self.numbers(key)
        if values and type(values[0]) is not int:
            raise damaged(f"{key} has the wrong type")
        return values

    def _typed(self, key: str, expected: type[T]) -> T | None:
        value = self._values.get(key)
        if value is not None and type(value) is not expected:
            raise damaged(f"{key} has the wrong type")
        return value

    def _read_pairs(self) -> None:
        version, _tensor_count, pair_count = self._unpack("IQQ")
        if version not in (2, 3):
            kind = f"version {version}" if version & 0xFFFF else "in big-endian order"
            raise UnsupportedError(f"GGUF {kind} is not supported; convert the model again with llama.cpp")
        _check_plausible(pair_count, _MAX_KEYS, "the number of keys")
        for _ in range(pair_count):
            [key] = decoded(self._strings(1))
            [kind] = self._unpack("I")
            if key in self._values:
                raise damaged(f"the key {key[:60]!r} is there twice")
            self._values[key] = self._items(*self._unpack("IQ")) if kind == _ARRAY else self._items(kind, 1)[0]

    def _items(self, kind: int, count: int) -> list[bytes] | tuple[Any, ...]:
        _check_plausible(count, limits.MAX_MERGES, "the length of an array")
        if count > len(self._data) - self._position:
            raise CutOffError
        if kind == _STRING:
            return self._strings(count)
        if kind == _ARRAY:
            raise UnsupportedError("its header has an array of arrays, which llama.cpp does not read either")
        if kind not in _CODES:
            raise damaged(f"a value has the unknown type {kind}")
        return self._unpack(f"{count}{_CODES[kind]}")

    def _unpack(self, codes: str) -> tuple[Any, ...]:
        layout = struct.Struct("<" + codes)
        start = self._position
        self._move_to(start + layout.size)
        return layout.unpack_from(self._data, start)

    def _strings(self, count: int) -> list[bytes]:
        data, end, length_at = self._data, self._position, _LENGTH.unpack_from
        last = min(len(data), limits.MAX_FILE_BYTES)
        strings = []
        for _ in range(count):
            start = end + 8
            end = start + length_at(data, end)[0]
            if end > last:
                break
            strings.append(data[start:end])
        self._move_to(end)
        return strings

    def _move_to(self, position: int) -> None:
        _check_plausible(position, limits.MAX_FILE_BYTES, "the size of the header")
        if position > len(self._data):
            raise CutOffError
        self._position = position


def _check_plausible(number: int, limit: int, what: str) -> None:
    """No real header comes near these limits, but the numbers of a damaged one are often far past them."""
    if number > limit:
        raise damaged(f"{what} is {number:,}, past anytok's limit of {limit:,}")
