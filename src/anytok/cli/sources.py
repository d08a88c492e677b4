"""What a command reads: an argument, files or standard input, a block at a time."""

from __future__ import annotations

import argparse
import codecs
import io
import os
import sys

from anytok.cli import options
from anytok.errors import TokenizerError
from anytok.support import lfs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import BinaryIO

STANDARD_INPUT = "-"
BLOCK_BYTES = 1 << 18


def add_files(parser: argparse.ArgumentParser) -> None:
    """Add `-f`, which sets `args.files`, and `--encoding`."""
    parser.add_argument(
        "-f", "--file", dest="files", nargs="+", action="extend", default=[], metavar="FILE", help="read these files"
    )
    options.add_encoding(parser)


def add_text(parser: argparse.ArgumentParser) -> None:
    """Add a positional TEXT, `--text`, `-f` and `--encoding`, which `texts` reads."""
    parser.add_argument("argument", nargs="?", metavar="TEXT", help="the text (default: standard input)")
    parser.add_argument("--text", help="the text, even if a file has that name")
    add_files(parser)


def texts(args: argparse.Namespace) -> list[tuple[str | None, Iterator[str]]]:
    """Each input's file name, if it has one, and its text in blocks."""
    given = [text for text in (args.argument, args.text) if text is not None]
    if len(given) + bool(args.files) > 1:
        raise TokenizerError("give either one text or files, not both")
    if args.argument is not None and os.path.isfile(args.argument):
        raise TokenizerError(f"{args.argument} is a file; pass -f to read it, or --text to take its name as the text")
    if given:
        return [(None, _read_argument(given[0], args.encoding))]
    paths = args.files or [STANDARD_INPUT]
    return [(None if path == STANDARD_INPUT else path, read_file(path, args.encoding)) for path in paths]


def files_under(path: str) -> list[str]:
    """A file itself, or the files of a folder and its subfolders, without hidden ones."""
    if not os.path.isdir(path):
        return [path]

    def fail(error: OSError) -> None:
        raise error

    found = []
    for folder, subfolders, names in os.walk(path, onerror=fail):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        found += [os.path.join(folder, name) for name in sorted(names) if not name.startswith(".")]
    if not (found := list(filter(os.path.isfile, found))):
        raise TokenizerError(f"the folder {path} has no files; name one that holds text")
    return found


def _read_argument(text: str, encoding: str | None) -> Iterator[str]:
    return _read(io.BytesIO(os.fsencode(text)), "the text", encoding or sys.getfilesystemencoding())


def read_file(path: str, encoding: str | None) -> Iterator[str]:
    """The text of a file, or of standard input for "-", in blocks and with its line ends as they are."""
    if path != STANDARD_INPUT:
        with open(path, "rb") as file:
            yield from _read(file, path, encoding)
    elif sys.stdin is None:
        raise TokenizerError("standard input is closed; give the input as an argument, or pass --file")
    else:
        yield from _read(sys.stdin.buffer, "standard input", encoding)


def _read(file: BinaryIO, name: str, encoding: str | None) -> Iterator[str]:
    if isinstance(file, io.BufferedReader):  # a file or a pipe, and not an argument
        lfs.refuse_pointer(file.peek(), name)
    decoder = codecs.getincrementaldecoder(encoding or "utf-8")()
    # A byte-order mark says how the text was saved and is no part of it.
    mark = b"" if encoding else codecs.BOM_UTF8
    try:
        while block := file.read(BLOCK_BYTES):
            yield decoder.decode(block.removeprefix(mark))
            mark = b""
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        reason = getattr(error, "reason", error)
        raise TokenizerError(
            f"{name} is not {encoding or 'UTF-8'} text ({reason}); name its encoding with --encoding, "
            "such as utf-16 or cp1252"
        ) from None
