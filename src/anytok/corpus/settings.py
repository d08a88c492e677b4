"""Checks the options of a run that people write in words."""

import codecs
import re
from numbers import Real

from anytok.errors import TokenizerError


def shard_bytes(size: int | str) -> int:
    """A number of bytes, or a size such as "500MB" or "2GiB"."""
    count = 0.0
    if isinstance(size, Real):
        count = float(size)
    elif found := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", str(size).lower()):
        number, scale, binary = found.groups()
        count = float(number) * (1024 if binary else 1000) ** " kmgt".index(scale or " ")
    if not 1 <= count < 1 << 63:
        raise TokenizerError(f"the shard size is {size!r}; give a number of bytes, or a size such as 500MB or 2GiB")
    return round(count)


def other_encoding(name: str | None) -> str | None:
    """The one name that Python has for an encoding, or None for UTF-8."""
    if name is None:
        return None
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise TokenizerError(f"{name!r} is not a text encoding; name one such as utf-16 or cp1252") from None
    name = codecs.lookup(name).name
    return None if name in ("utf-8", "utf-8-sig") else name
