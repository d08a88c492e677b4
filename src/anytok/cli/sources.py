"""What a command reads: an argument, files or standard input, a block at a time."""

from __future__ import annotations

import argparse
import codecs
import io
import os
import sys

from anytok.cli import options
from anytok.errors import TokenizerError
from anytok.support.text_files import INPUT_FORMATS, check_start, compression_of, decompressed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, BinaryIO

STANDARD_INPUT = "-"
BLOCK_BYTES = 1 << 18
RECORDS_NEED_FILES = "--field, --lines and --input-format are for files; name one, or leave them out"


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


def add_records(parser: argparse.ArgumentParser) -> None:
    """Add the options that say how a file holds many documents."""
    parser.add_argument("--field", help="the field or column of each document, such as text or meta.body")
    parser.add_argument("--input-format", choices=list(INPUT_FORMATS), help="(default: by each file's name)")
    parser.add_argument("--lines", action="store_true", help="make each line of a text file a document")
    parser.add_argument("--skip-bad", action="store_true", help="leave out bad records and empty files, and say so")


def reads_records(args: argparse.Namespace) -> bool:
    return any(getattr(args, name, None) for name in ("field", "input_format", "lines"))


def add_dataset(parser: argparse.ArgumentParser) -> None:
    """Add the options of a command whose inputs are always a dataset, which `dataset_options` reads."""
    add_records(parser)
    options.add_encoding(parser)


def dataset_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `anytok.corpus.Dataset`."""
    return {name: getattr(args, name) for name in ("field", "input_format", "encoding", "lines", "skip_bad")}


def add_means(parser: argparse.ArgumentParser) -> None:
    """Add `--threads`, `--ray`, and `--progress`, which `shows_progress` reads."""
    means = parser.add_mutually_exclusive_group()
    means.add_argument("--threads", type=int, metavar="N", help="how many cores to use (default: all)")
    means.add_argument("--ray", metavar="ADDRESS", help="run on this Ray cluster, such as auto or host:6379")
    parser.add_argument(
        "--progress", action=argparse.BooleanOptionalAction, help="show a progress bar (default: on a terminal)"
    )


def shows_progress(args: argparse.Namespace) -> bool:
    return sys.stderr.isatty() if args.progress is None else bool(args.progress)


def texts(args: argparse.Namespace) -> list[tuple[str | None, Iterator[str]]]:
    """Each input's file name, if it has one, and its text in blocks."""
    given = [text for text in (args.argument, args.text) if text is not None]
    if len(given) + bool(args.files) > 1:
        raise TokenizerError("give either one text or files, not both")
    if reads_records(args):
        raise TokenizerError(RECORDS_NEED_FILES)
    if args.argument is not None and os.path.isfile(args.argument):
        raise TokenizerError(f"{args.argument} is a file; pass -f to read it, or --text to take its name as the text")
    if given:
        return [(None, _read_argument(given[0], args.encoding))]
    paths = args.files or [STANDARD_INPUT]
    return [(None if path == STANDARD_INPUT else path, read_file(path, args.encoding)) for path in paths]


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
        file = decompressed(file, name)
    decoder = codecs.getincrementaldecoder(encoding or "utf-8")()
    # A byte-order mark says how the text was saved and is no part of it.
    mark = b"" if encoding else codecs.BOM_UTF8
    try:
        # To name UTF-8 is to ask for every byte as it is.
        if isinstance(file, io.BufferedReader) and not (encoding and codecs.lookup(encoding).name == "utf-8"):
            check_start(file.peek(), name, encoding)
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
    except Exception as error:
        # Each decompressor has errors of its own.
        if isinstance(error, TokenizerError | MemoryError) or not compression_of(name):
            raise
        raise TokenizerError(f"cannot read {name} ({error}); check that it is whole") from None
