"""Parses JSON files, and turns every way in which that can fail into a `TokenizerError`."""

from codecs import BOM_UTF8
from collections.abc import Callable
from mmap import mmap
from typing import Any, TypeVar

import msgspec

from anytok.errors import TokenizerError

Buffer = bytes | mmap
T = TypeVar("T")


def parse(data: Buffer | msgspec.Raw, shape: type[T], float_hook: Callable[[str], Any] | None = None) -> T:
    view = memoryview(data)
    try:
        return msgspec.json.Decoder(shape, float_hook=float_hook).decode(
            view[3:] if bytes(view[:3]) == BOM_UTF8 else view
        )
    except msgspec.ValidationError as error:
        raise TokenizerError(f"a field is missing or wrong ({error!s:.160}); get an intact copy of the file") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise TokenizerError(f"the JSON is cut off or damaged ({error}); get an intact copy of the file") from None
