"""The bytes of a file, once it is clear that they are not a stand-in for the real ones."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import contextmanager
from mmap import ACCESS_READ, mmap

from anytok.errors import TokenizerError, UnsupportedError, about
from anytok.formats.json_text import Buffer
from anytok.sources.files import GGUF_MAGIC
from anytok.support import lfs


@contextmanager
def opened(path: str) -> Iterator[Buffer]:
    """The content of `path`. A `TokenizerError` raised meanwhile is given the file's name."""
    with open(path, "rb", buffering=0) as file:
        is_huge = file.read(len(GGUF_MAGIC)) == GGUF_MAGIC
        file.seek(0)
        data = mmap(file.fileno(), 0, access=ACCESS_READ) if is_huge else file.read()
    try:
        lfs.refuse_pointer(data[:64], "this")
        if data[:2] in (BOM_UTF16_LE, BOM_UTF16_BE):
            raise TokenizerError("the file is in UTF-16 or UTF-32; save it as UTF-8")
        yield data
    except TokenizerError as error:
        raise about(path, error) from None
    except RecursionError:
        raise about(path, UnsupportedError("its parts are nested too deeply; flatten them")) from None


def refuse_if_empty(data: Buffer) -> None:
    if len(data) < 16 and not data[:].strip(b"\xef\xbb\xbf \t\r\n"):
        raise TokenizerError("the file is empty; get an intact copy")


def text(data: Buffer) -> str:
    try:
        return str(data, "utf-8-sig")
    except UnicodeDecodeError as error:
        raise TokenizerError(
            f"byte {error.start} is not UTF-8; save the file as UTF-8, or get an intact copy"
        ) from None
