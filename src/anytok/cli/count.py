"""`anytok count`: the number of tokens in each input, laid out as `wc` does."""

from __future__ import annotations

import argparse
import os
import re
import sys
from array import array
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import accumulate
from threading import Thread

from anytok.cli import options, sources
from anytok.cli.encode import encode_blocks
from anytok.cli.files import Files
from anytok.errors import TokenizerError
from anytok.support.cores import available_cores
from anytok.support.terminal import escape

TYPE_CHECKING = False
if TYPE_CHECKING:
    from anytok import Tokenizer

# How many small files are counted together, on all cores.
BATCH_FILES = 512


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="FILE", help="files, folders, or a text of several words (default: standard input)"
    )
    parser.add_argument("--text", help="count this text")
    parser.set_defaults(argument=None)
    sources.add_files(parser)
    sources.add_records(parser)
    options.add_tokenizer(parser)
    options.add_special_switches(parser)
    options.add_json(parser)


def _is_prose(argument: str) -> bool:
    """Several words that name no file, and don't look like a mistyped name either."""
    has_folder = re.search(r"\S[/\\]|[/\\]\S", argument) and not re.search(r"[,.!?;:](\s|$)", argument)
    looks_like_path = (
        has_folder or os.path.splitext(argument)[1][1:].isalnum() or os.path.isdir(os.path.dirname(argument))
    )
    return len(argument.split()) > 1 and not looks_like_path and not os.path.lexists(argument)


def run(args: argparse.Namespace) -> None:
    if len(args.paths) == 1 and args.text is None and _is_prose(args.paths[0]):
        args.text = args.paths.pop()
    args.files = args.paths + args.files
    counts: list[tuple[str | None, int]]
    has_folder = False
    if args.text is not None or not args.files:
        [(_, blocks)] = sources.texts(args)
        counts = [(None, sum(map(len, encode_blocks(options.load_tokenizer(args), blocks, args))))]
    else:
        files = Files(args.files, args, "to count those words themselves, pass --text before them")
        counts, has_folder = _count_files(files, options.load_tokenizer(args), args), files.has_folder
        files.report()
    if has_folder:
        counts.sort(key=lambda counted: -counted[1])
    total = sum(count for _, count in counts)
    if args.json:
        options.print_json({"count": total, "inputs": [{"file": name, "count": count} for name, count in counts]})
    elif len(counts) == 1 and not has_folder:
        print(total)
    else:
        width = len(str(total))
        lines = (
            f"{count:{width}} {_shown(name or sources.STANDARD_INPUT)}\n" for name, count in [*counts, ("total", total)]
        )
        sys.stdout.write("".join(lines))


def _shown(name: str) -> str:
    return name if name.isascii() and name.isprintable() else escape(name)


def _count_files(files: Files, tokenizer: Tokenizer, args: argparse.Namespace) -> list[tuple[str | None, int]]:
    def count_rows(data: memoryview, bounds: memoryview) -> memoryview:
        """Where each text's tokens start, and the last one's end."""
        starts = tokenizer.core.encode_utf8(data, bounds, args.add_special_tokens, args.parse_special, None, False)[1]
        return memoryview(starts).cast("B").cast("q")

    def count_alone(path: str) -> int | None:
        if files.is_dataset(path):
            return sum(count_rows(texts.data, texts.bounds.data)[-1] for texts in files.batches(path))
        if not files.is_binary(path):
            with files.skipping(path):
                return sum(map(len, encode_blocks(tokenizer, sources.read_file(path, args.encoding), args)))
        return None

    def count_together(first: int, contents: list[bytes | None]) -> None:
        """A file that has no content here is left to be counted alone, and so are all if any is not UTF-8."""
        plain = [content or b"" for content in contents]
        with suppress(TokenizerError, MemoryError):
            starts = count_rows(memoryview(b"".join(plain)), memoryview(array("q", [0, *accumulate(map(len, plain))])))
            for at, content in enumerate(contents):
                found[first + at] = None if content is None else starts[at + 1] - starts[at]

    found: list[int | None] = [None] * len(files.paths)
    counting = None
    for first in range(0, len(found), BATCH_FILES):
        # Opening the files takes as long as counting them, so one batch is counted while the next is read.
        contents = list(map(files.plain_content, files.paths[first : first + BATCH_FILES]))
        if counting:
            counting.join()
        counting = _in_background(partial(count_together, first, contents), first + BATCH_FILES < len(found))
    counts = (
        (path, count_alone(path) if count is None else count) for path, count in zip(files.paths, found, strict=True)
    )
    return [(None if path == sources.STANDARD_INPUT else path, count) for path, count in counts if count is not None]


def _in_background(work: Callable[[], None], is_worth_a_thread: bool) -> Thread | None:
    if is_worth_a_thread and available_cores() > 1:
        with suppress(RuntimeError):
            (thread := Thread(target=work)).start()
            return thread
    work()
    return None
