"""What a data file's name and first bytes say about it. Every command that reads text goes by this."""

from __future__ import annotations

import codecs
import io
import os
import re
import sys

from anytok.errors import TokenizerError
from anytok.support import lfs
from anytok.support.imports import imported, importing

INPUT_FORMATS = {
    "jsonl": (".jsonl", ".json", ".ndjson", ".jsonlines"),
    # Of the files named .json, those that do not have a record on each line.
    "json": (),
    "parquet": (".parquet", ".pq"),
    "arrow": (".arrow", ".feather"),
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
    # Its cells are never quoted, so a quotation mark is part of the text.
    "plain-tsv": (),
    "text": (".txt", ".text", ".md"),
}
COLUMNAR_FORMATS = ("parquet", "arrow")
_FORMAT_BY_SUFFIX = {suffix: name for name, suffixes in INPUT_FORMATS.items() for suffix in suffixes}
_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".xz": "lzma", ".bz2": "bz2"}
_SIGNATURES = {
    b"\x1f\x8b": "compressed, but its name does not say so; end it with .gz",
    b"\x28\xb5\x2f\xfd": "compressed, but its name does not say so; end it with .zst",
    b"\xfd7zXZ\0": "compressed, but its name does not say so; end it with .xz",
    **{b"BZh%d1AY&SY" % level: "compressed, but its name does not say so; end it with .bz2" for level in range(1, 10)},
    b"PAR1\x15": "a Parquet file, not text; `count`, `compare` and `corpus` read one whose name ends with .parquet",
    b"PK\x03\x04": "a zip archive or a workbook, not text; unpack it, or save it as CSV",
}
_STARTS = tuple(_SIGNATURES)
_BELOW_SPACE = bytes(range(0x20))
_CONTROLS = _BELOW_SPACE.translate(None, b"\t\n\r\x1b")
_SUSPECT_START = re.compile(rb"(?:\xef\xbb\xbf)?version h|BZh|%PDF-|.{0,7}[^\t\n\r -\xff]", re.DOTALL)


def _suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def compression_of(name: str) -> str | None:
    return _COMPRESSIONS.get(_suffix(name))


def plain_name(name: str) -> str:
    """The name that a file has once it is decompressed."""
    return name[: name.rfind(".")] if compression_of(name) else name


def format_of(name: str) -> str | None:
    return _FORMAT_BY_SUFFIX.get(_suffix(plain_name(name)))


def decompressed(file: io.BufferedReader, name: str) -> io.BufferedReader:
    """The content of the file `name`, which is `file` itself unless it is compressed."""
    lfs.refuse_pointer(file.peek(), name)
    compression = compression_of(name)
    if compression is None:
        return file
    if compression != "zstd":
        return io.BufferedReader(imported(compression).open(file), 1 << 16)
    with importing:
        from anytok.support.extras import require

    zstd = require("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd", "corpus")
    # `zstd --long=31` has a window of 2 GiB, and the default allows 128 MiB.
    return io.BufferedReader(zstd.open(file, options={zstd.DecompressionParameter.window_log_max: 31}), 1 << 16)


def check_start(head: bytes, name: str, encoding: str | None) -> None:
    """Refuses what is plainly not text in `encoding`, though it may decode without an error."""
    if head.startswith(_STARTS):
        raise TokenizerError(f"{name} is {next(kind for start, kind in _SIGNATURES.items() if head.startswith(start))}")
    if _is_wide(head[:256]) and not codecs.lookup(encoding or "utf-8").name.startswith(("utf-16", "utf-32")):
        raise TokenizerError(f"{name} is UTF-16 or binary; if it is text, name its encoding, as in --encoding utf-16")


def read_template(path: str | os.PathLike[str]) -> str:
    """A chat template, from a file of Jinja or from JSON such as a tokenizer_config.json."""
    with importing:
        import json

    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read()
    except UnicodeError:
        raise TokenizerError(f"{path} is not UTF-8; save the template as that") from None
    try:
        settings = json.loads(text)
    except (ValueError, RecursionError):
        return text
    if not isinstance(settings, dict) or not isinstance(template := settings.get("chat_template"), str):
        raise TokenizerError(f"{path} is JSON without one chat_template; name a file of Jinja")
    return template


def is_plain(content: bytes) -> bool:
    """A quick test, which is true of a whole file in UTF-8 only if that is no LFS pointer and passes `check_start`."""
    return 0 not in content and _SUSPECT_START.match(content) is None


def _is_wide(head: bytes) -> bool:
    """In UTF-16, every second byte of most alphabets is below that of a space."""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or 0 in head[:2]:
        return True
    if len(head) < 8 or len(head.translate(None, _CONTROLS)) == len(head):
        return False
    return any(len(half.translate(None, _BELOW_SPACE)) * 4 < len(half) for half in (head[::2], head[1::2]))
