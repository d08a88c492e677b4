"""One input file, on a disk or in a store, and how to read it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from typing import Any, NamedTuple

from anytok.corpus.manifest import Input
from anytok.errors import TokenizerError

# Under which key each file system says what version of a file it has, the most telling first.
_STAMPS = ("ETag", "etag", "blob_id", "CRC", "mtime", "LastModified", "Last-Modified", "last_modified", "created")


class Reading(NamedTuple):
    """How files become records. With `chat` a record is taken whole; otherwise its `field` is the text.

    With `as_first_version`, only LF ends a line, and an empty text file is a document.
    """

    field: str
    lines: bool = False
    encoding: str | None = None
    chat: bool = False
    as_first_version: bool = False


class Source(NamedTuple):
    """`system` is fsspec's file system, or None for this machine's. Two names of one file have the same `identity`."""

    input: Input
    system: Any
    path: str
    identity: tuple[object, ...]

    @property
    def is_thread_safe(self) -> bool:
        """An archive or an FTP session, for instance, has one position for all of its files."""
        return self.system is None or self.system.async_impl

    @contextmanager
    def open(self, seeks: bool = True) -> Iterator[BufferedReader]:
        """A node of a cluster may have a copy of a local file, with a time of modification of its own."""
        name = self.input.name
        if seeks and self.input.size is None:
            raise TokenizerError(f"the server of {name} gives no length, which its format needs; download it first")
        with explaining(name):
            stamp = self.stamp() if self.system is None else self.input.stamp
            with self._open(seeks) as file:
                yield file
            self.check(stamp)

    def _open(self, seeks: bool) -> BufferedReader:
        if self.system is None:
            return open(self.path, "rb", 1 << 16)  # type: ignore[return-value]
        # One request for the whole, since a web server need not serve ranges.
        options = {"block_size": 0} if not seeks and "http" in self.system.protocol else {}
        return BufferedReader(self.system.open(self.path, "rb", **options), 1 << 16)

    def stamp(self) -> str:
        return version(self.system, self.path)[1]

    def check(self, stamp: str) -> None:
        if version(self.system, self.path) != (self.input.size, stamp):
            raise TokenizerError(f"{self.input.name} changed during the run; start again once it is complete")


def version(system: Any, path: str) -> tuple[int | None, str]:
    """A file's size, if that is known, and its stamp."""
    if system is None:
        status = os.stat(path)
        return status.st_size, str(status.st_mtime)
    info = system.info(path)
    size = None if info.get("size") is None else int(info["size"])
    return size, next((str(info[key]) for key in _STAMPS if info.get(key) is not None), "")


@contextmanager
def explaining(name: str) -> Iterator[None]:
    """Each file system, and each decoder, has errors of its own."""
    try:
        yield
    except (TokenizerError, MemoryError):
        raise
    except UnicodeError as error:
        reason = getattr(error, "reason", error)
        raise TokenizerError(f"cannot decode {name} ({reason}); check --encoding") from error
    except Exception as error:
        raise TokenizerError(
            f"cannot read {name} ({reason_of(error)}); check that it is whole and within reach"
        ) from error


def reason_of(error: Exception) -> str:
    return public(getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__)


def public(text: str) -> str:
    """`text` without its URLs' passwords and signed queries, since it goes into messages and the manifest."""
    return re.sub(r"(https?://[^?\s]*)\?\S*", r"\1", re.sub(r"(?<=://)[^/]*:[^/]*@", "", text))
