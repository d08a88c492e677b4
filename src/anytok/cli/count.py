"""`anytok count`: the number of tokens in each input, laid out as `wc` does."""

from __future__ import annotations

import argparse
import os
import re
import sys
from array import array
from codecs import BOM_UTF8
from itertools import accumulate, pairwise

from anytok.cli import options, sources
from anytok.cli.encode import encode_blocks
from anytok.cli.files import Files
from anytok.errors import TokenizerError
from anytok.support.terminal import escape
from anytok.support.text_files import is_plain_start

TYPE_CHECKING = False
if TYPE_CHECKING:
    from anytok import Tokenizer

# Files up to the first size are read whole, and counted together on all cores once they have the second.
SMALL_FILE_BYTES, BATCH_BYTES = 1 << 16, 4 << 20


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
    counts: dict[int, int] = {}
    batch: dict[int, bytes] = {}

    def count_rows(data: memoryview, bounds: memoryview) -> memoryview:
        """Where each text's tokens start, and the last one's end."""
        starts = tokenizer.core.encode_utf8(data, bounds, args.add_special_tokens, args.parse_special, None)[1]
        return memoryview(starts).cast("B").cast("q")

    def count_alone(index: int) -> None:
        path = files.paths[index]
        if files.is_dataset(path):
            counts[index] = sum(count_rows(texts.data, texts.bounds.data)[-1] for texts in files.batches(path))
        else:
            with files.skipping(path):
                counts[index] = sum(map(len, encode_blocks(tokenizer, sources.read_file(path, args.encoding), args)))

    def count_batch() -> None:
        bounds = array("q", accumulate(map(len, batch.values()), initial=0))
        try:
            starts = count_rows(memoryview(b"".join(batch.values())), memoryview(bounds))
            counts.update(zip(batch, (end - start for start, end in pairwise(starts)), strict=True))
        except TokenizerError:
            for index in batch:
                count_alone(index)
        batch.clear()

    held = 0
    for index, path in enumerate(files.paths):
        content = files.head(path, SMALL_FILE_BYTES + 1)
        if content is not None and files.is_binary(path, content):
            continue
        if content is None or len(content) > SMALL_FILE_BYTES or args.encoding or not is_plain_start(content):
            count_alone(index)
            continue
        batch[index] = content.removeprefix(BOM_UTF8)
        if (held := held + len(content)) >= BATCH_BYTES:
            held = 0
            count_batch()
    count_batch()
    named = ((files.paths[index], counts[index]) for index in sorted(counts))
    return [(None if path == sources.STANDARD_INPUT else path, count) for path, count in named]
