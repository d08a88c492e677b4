"""`anytok corpus`: training shards from JSON Lines, Parquet and text files."""

import argparse
import sys
from typing import Any

import msgspec

from anytok.cli import options
from anytok.support.terminal import complain

_PASSED_ON = ("field", "input_format", "encoding", "lines", "skip_bad", "threads", "ray")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="files, globs, folders or fsspec URLs")
    options.add_tokenizer(parser)
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("-o", "--output", metavar="DIR", help="the folder for the shards and their manifest")
    target.add_argument("--count-only", action="store_true", help="give the totals and write nothing")
    parser.add_argument(
        "--format",
        choices=["megatron", "nanogpt", "datatrove", "parquet"],
        default="megatron",
        help="the layout of the shards (default: %(default)s)",
    )
    parser.add_argument("--field", default="text", help="the field or column of the text (default: %(default)s)")
    parser.add_argument("--input-format", choices=["jsonl", "parquet", "text"], help="(default: by each file's name)")
    options.add_encoding(parser)
    parser.add_argument("--lines", action="store_true", help="make each line of a text file a document")
    affix = "a token, an id or a role (such as bos) to put {} each document; repeat it for more (default: {})"
    parser.add_argument("--prefix", action="append", default=[], metavar="TOKEN", help=affix.format("before", "none"))
    suffix = parser.add_mutually_exclusive_group()
    suffix.add_argument("--suffix", action="append", metavar="TOKEN", help=affix.format("after", "eos"))
    suffix.add_argument("--no-suffix", dest="suffix", action="store_const", const=[], help="put nothing after it")
    parser.add_argument(
        "--shard-size", default="256MiB", metavar="SIZE", help="input for each shard (default: %(default)s)"
    )
    parser.add_argument("--skip-bad", action="store_true", help="leave out bad records, and list them in the manifest")
    means = parser.add_mutually_exclusive_group()
    means.add_argument("--threads", type=int, metavar="N", help="how many cores encode (default: all)")
    means.add_argument("--ray", metavar="ADDRESS", help="run on this Ray cluster, such as auto or host:6379")
    parser.add_argument(
        "--progress", action=argparse.BooleanOptionalAction, help="show a progress bar (default: on a terminal)"
    )
    options.add_json(parser)


def _affix(words: list[str]) -> list[str | int]:
    return [int(word) if word.isdecimal() else word for word in words]


def run(args: argparse.Namespace) -> None:
    from anytok.corpus import Manifest, Totals, count_tokens, write_shards

    tokenizer = options.load_tokenizer(args)
    shared: dict[str, Any] = {
        **{name: getattr(args, name) for name in _PASSED_ON},
        "prefix": _affix(args.prefix),
        "suffix": None if args.suffix is None else _affix(args.suffix),
        "progress": sys.stderr.isatty() if args.progress is None else args.progress,
    }
    result: Manifest | Totals
    if args.count_only:
        result = count_tokens(args.inputs, tokenizer, **shared)
    else:
        result = write_shards(
            args.inputs, tokenizer, args.output, format=args.format, shard_size=args.shard_size, **shared
        )
    totals = {"documents": result.documents, "tokens": result.tokens}
    if isinstance(result, Manifest):
        totals["shards"] = len(result.shards)
    if args.json:
        options.print_json({**totals, "skipped": msgspec.to_builtins(result.skipped)})
        return
    print(", ".join(f"{count:,} {name.removesuffix('s' * (count == 1))}" for name, count in totals.items()))
    if result.skipped:
        first = result.skipped[0]
        where = "--json lists them" if args.count_only else "the manifest lists them"
        message = f"bad records left out: {len(result.skipped):,}, from {first.file}:{first.line} on; {where}"
        complain(message)
