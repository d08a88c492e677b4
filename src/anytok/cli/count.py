"""`anytok count`: the number of tokens in each input, laid out as `wc` does."""

import argparse
import os

from anytok.cli import options, sources
from anytok.cli.encode import encode_blocks
from anytok.errors import TokenizerError
from anytok.support.terminal import escape


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="FILE", help="the files, or a text of several words (default: standard input)"
    )
    parser.add_argument("--text", help="count this text")
    parser.set_defaults(argument=None)
    sources.add_files(parser)
    options.add_tokenizer(parser)
    options.add_special_switches(parser)
    options.add_json(parser)


def _is_prose(argument: str) -> bool:
    """Several words that name no file, and don't look like a mistyped name either."""
    suffix = os.path.splitext(argument)[1]
    looks_like_path = suffix[1:].isalnum() or os.path.isdir(os.path.dirname(argument))
    return len(argument.split()) > 1 and not looks_like_path and not os.path.lexists(argument)


def run(args: argparse.Namespace) -> None:
    if len(args.paths) == 1 and args.text is None and _is_prose(args.paths[0]):
        args.text = args.paths.pop()
    for path in args.paths:
        if path != sources.STANDARD_INPUT and not os.path.exists(path):
            raise TokenizerError(f"there is no file {path!r}; to count those words themselves, pass --text before them")
    args.files = args.paths + args.files
    inputs = sources.texts(args)
    tokenizer = options.load_tokenizer(args)
    counts = [(name, sum(map(len, encode_blocks(tokenizer, blocks, args)))) for name, blocks in inputs]
    total = sum(count for _, count in counts)
    if args.json:
        options.print_json({"count": total, "inputs": [{"file": name, "count": count} for name, count in counts]})
    elif len(counts) == 1:
        print(total)
    else:
        for name, count in [*counts, ("total", total)]:
            print(f"{count:{len(str(total))}} {escape(name or sources.STANDARD_INPUT)}")
