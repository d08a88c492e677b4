"""The tokenizer of a repository that has only GGUF weights, from the header of one file."""

import os
import re

from xxhash import xxh3_128_hexdigest

from anytok.errors import TokenizerError, about
from anytok.sources.files import GGUF_MAGIC
from anytok.sources.gguf_header import CutOffError, Header
from anytok.sources.hub import client
from anytok.sources.hub.cache import CachedCopy
from anytok.sources.place import Place
from anytok.support import table_cache
from anytok.support.atomic import replace_files

_FIRST_BYTES = 4 << 20
_NOT_A_MODEL = re.compile(r"mmproj|imatrix|-(?!00001)\d{5}-of-\d{5}", re.IGNORECASE)
# All from the name of a quantization on.
_VARIANT = re.compile(
    r"(?:^|[-._])(?:UD-|i1-)?(?:[IT]?Q\d|B?FP?(?:8|16|32)|(?:MX|NV)FP4|00001-of-).*|\.gguf$", re.IGNORECASE
)


def choose(place: Place, weights: list[str]) -> str:
    """Any one file, so long as all are quantizations of one model."""
    files = sorted((name for name in weights if not _NOT_A_MODEL.search(name)), key=lambda name: ("/" in name, name))
    models = {_VARIANT.sub("", name.rpartition("/")[2]).lower(): name for name in reversed(files)}
    if len(models) != 1:
        examples = ", ".join(sorted(models.values() or weights)[:8])
        raise TokenizerError(f"{place} does not hold just one model ({examples}); load the address of one file")
    return files[0]


def fetch(place: Place, name: str, token: str | bool | None) -> str:
    """The path of a file that starts as that one does. The revision of `place` is a commit."""
    if os.path.isfile(path := os.path.join(CachedCopy(place).snapshot, name)):
        return os.path.abspath(path)
    # Under this name it is removed, when it has long gone unused, as tables are.
    digest = xxh3_128_hexdigest(ascii((place.repository, place.revision, place.prefix + name)).encode())
    path = os.path.abspath(os.path.join(table_cache.folder(), f"{digest}{table_cache.SUFFIX}.gguf"))
    if not os.path.isfile(path):
        header = _header(place, place.prefix + name, token)
        os.makedirs(table_cache.folder(), 0o700, exist_ok=True)
        replace_files({path: header})
    return path


def _header(place: Place, name: str, token: str | bool | None) -> bytes:
    data = b""
    read = client.range_reader(place, name, token)
    while True:
        data += (more := read(len(data), len(data) or _FIRST_BYTES))
        try:
            if not data.startswith(GGUF_MAGIC):
                raise TokenizerError("it is not a GGUF file; check that it is the right one")
            return data[: Header(data).size]
        except TokenizerError as error:
            if not (more and isinstance(error, CutOffError)):
                raise about(f"{place.repository}/{name}", error) from None
