"""From paths, globs, folders and URLs to a list of files."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from typing import Any, NamedTuple

import fsspec
from fsspec.implementations.local import LocalFileSystem

from anytok.corpus.manifest import Input
from anytok.errors import TokenizerError

INPUT_FORMATS = {
    "jsonl": (".jsonl", ".json", ".ndjson", ".jsonlines"),
    "parquet": (".parquet", ".pq"),
    "text": (".txt", ".text", ".md"),
}
_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}
# What stands beside the data in a data set's folder.
_NOT_DATA = re.compile(r"(README|LICEN[CS]E)(\.md|\.txt)?|_SUCCESS|_(common_)?metadata|dataset_infos?\.json")
# Under which key each file system says what version of a file it has, the most telling first.
_STAMPS = ("ETag", "etag", "blob_id", "CRC", "mtime", "LastModified", "Last-Modified", "last_modified", "created")


class Source(NamedTuple):
    """An input, and the way to read it."""

    input: Input
    system: Any
    path: str
    compression: str | None

    @property
    def is_thread_safe(self) -> bool:
        """An archive or an FTP session, for instance, has one position for all of its files."""
        return isinstance(self.system, LocalFileSystem) or self.system.async_impl

    @contextmanager
    def open(self) -> Iterator[BufferedReader]:
        with _reading(self.input.name), self.system.open(self.path, "rb") as file:
            yield BufferedReader(file, 1 << 16)
            if _version(self.system.info(self.path)) != (self.input.size, self.input.stamp):
                raise TokenizerError(f"{self.input.name} changed during the run; start again once it is complete")


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """Each file system, and each decoder, has errors of its own."""
    try:
        yield
    except (TokenizerError, MemoryError):
        raise
    except UnicodeError as error:
        reason = getattr(error, "reason", error)
        raise TokenizerError(f"cannot decode {name} ({reason}); check --encoding") from error
    except Exception as error:
        reason = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        message = f"cannot read {name} ({_public(reason)}); check that it is whole and within reach"
        raise TokenizerError(message) from error


def find_sources(
    patterns: Iterable[str | os.PathLike[str]], input_format: str | None, is_output: Callable[[str], bool]
) -> list[Source]:
    """The files in the order of `patterns`, those of one glob or folder sorted by name."""
    if input_format is not None and input_format not in INPUT_FORMATS:
        raise TokenizerError(f"there is no input format {input_format!r}; choose from {', '.join(INPUT_FORMATS)}")
    sources = []
    for pattern in map(os.fsdecode, patterns):
        with _reading(_public(pattern)):
            system, path = fsspec.url_to_fs(pattern) if "://" in pattern else (LocalFileSystem(), pattern)
            local = isinstance(system, LocalFileSystem)
            paths = [found for found in _expand(system, path) if not (local and is_output(found))] if path else []
            if not paths:
                raise TokenizerError(f"found no input file at {_public(pattern)!r}; check the path")
            sources += [_describe(system, found, input_format) for found in paths]
    if not sources:
        raise TokenizerError("there are no inputs; name at least one file or folder")
    return sources


def _expand(system: Any, path: str) -> Iterator[str]:
    """A name that exists is taken as it stands, even if it looks like a glob."""
    if system.isfile(path):
        yield path
    elif system.exists(path):
        yield from _walk(system, path)
    else:
        for match in sorted(system.glob(path)):
            # As in a shell, a wildcard passes over hidden names.
            if _hidden_parts(match) <= _hidden_parts(system._strip_protocol(path)):
                yield from _walk(system, match)


def _hidden_parts(path: str) -> int:
    return sum(part.startswith(".") and part not in (".", "..") for part in path.split("/"))


def _walk(system: Any, path: str) -> Iterator[str]:
    """Unlike `system.find`, this follows links to folders, and fails at a folder that it cannot list."""
    if system.isfile(path) or not system.isdir(path):
        yield path
        return
    for entry in sorted(name.rstrip("/") for name in system.ls(path, detail=False)):
        name = entry.rpartition("/")[2]
        if entry != path.rstrip("/") and not name.startswith(".") and not _NOT_DATA.fullmatch(name):
            yield from _walk(system, entry)


def _describe(system: Any, path: str, input_format: str | None) -> Source:
    if isinstance(system, LocalFileSystem):
        path = name = os.path.realpath(os.path.dirname(path)) + os.sep + os.path.basename(path)
        if not os.path.isfile(path):
            raise TokenizerError(f"{name} is not a regular file; a pipe or a broken link cannot be an input")
    else:
        name = _public(system.unstrip_protocol(path))
    stem, suffix = os.path.splitext(name.lower())
    if compression := _COMPRESSIONS.get(suffix):
        suffix = os.path.splitext(stem)[1]
    found = input_format or next((kind for kind, suffixes in INPUT_FORMATS.items() if suffix in suffixes), None)
    if found is None:
        raise TokenizerError(
            f"the name of {name} does not say that it is JSON Lines, Parquet or text (plain, .gz or .zst); "
            "pass --input-format, or leave the file out"
        )
    printable = name.encode(errors="backslashreplace").decode()
    return Source(Input(printable, found, *_version(system.info(path))), system, path, compression)


def _version(info: dict[str, Any]) -> tuple[int, str]:
    if info.get("islink"):
        info = LocalFileSystem().info(os.path.realpath(info["name"]))
    return int(info["size"]), next((str(info[key]) for key in _STAMPS if info.get(key) is not None), "")


def _public(text: str) -> str:
    """`text` without its URLs' passwords and signed queries, since it goes into messages and the manifest."""
    return re.sub(r"(https?://[^?\s]*)\?\S*", r"\1", re.sub(r"(?<=://)[^/]*:[^/]*@", "", text))
