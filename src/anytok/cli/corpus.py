"""`anytok corpus`: training shards from any dataset."""

import argparse
import logging
import re
import sys
from typing import Any

import anytok
from anytok.cli import options, sources
from anytok.errors import TokenizerError
from anytok.support.terminal import complain

_PASSED_ON = (
    *("format", "shard_size", "parse_special", "chat", "strict", "max_length", "overlong", "pack", "shuffle"),
    *("validation", "template", "allow_loss", "threads", "ray"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="files, globs, folders or fsspec URLs")
    parser.add_argument(
        "-t", "--tokenizer", metavar="NAME", help="a short name, a Hub repository, a folder or a file (needed to write)"
    )
    options.add_revision(parser)
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("-o", "--output", metavar="DIR", help="the folder or URL for the shards and their manifest")
    target.add_argument("--count-only", action="store_true", help="give the totals and the lengths, and write nothing")
    parser.add_argument(
        "--format",
        choices=["megatron", "parquet", "datatrove", "nanogpt", "llmc"],
        help="the layout of the shards (default: megatron, and with --chat parquet)",
    )
    parser.add_argument(
        "--shard-size", default="256MiB", metavar="SIZE", help="input for each shard (default: %(default)s)"
    )
    sources.add_dataset(parser)
    sources.add_means(parser)
    options.add_json(parser)

    text = parser.add_argument_group("text")
    affix = "a token, an id or a role (such as bos) to put {} each document; repeat it for more (default: {})"
    for name, side, default in (("prefix", "before", "the model's own"), ("suffix", "after", "eos")):
        choice = text.add_mutually_exclusive_group()
        choice.add_argument(f"--{name}", action="append", metavar="TOKEN", help=affix.format(side, default))
        choice.add_argument(f"--no-{name}", dest=name, action="store_const", const=[], help=f"put nothing {side} it")
    text.add_argument("--parse-special", action="store_true", help="read control tokens, in text that is templated")
    text.add_argument("--allow-loss", action="store_true", help="go on if the tokenizer loses over 1%% of the text")

    chat = parser.add_argument_group("conversations")
    chat.add_argument("--chat", action="store_true", help="take conversations, and write their loss masks too")
    chat.add_argument("--template", help="a file of Jinja, or the name of one of the model's chat templates")
    chat.add_argument(
        "--no-strict", dest="strict", action="store_false", help="take any role, and let the template leave parts out"
    )

    rows = parser.add_argument_group("rows")
    rows.add_argument("--max-length", type=int, metavar="N", help="the most tokens in a row")
    rows.add_argument("--overlong", choices=["drop", "truncate"], help="what to do with a longer one (default: drop)")
    rows.add_argument("--pack", action="store_true", help="fill rows of --max-length with several documents each")
    rows.add_argument("--shuffle", type=int, metavar="SEED", help="shuffle the documents of the whole corpus")
    rows.add_argument("--validation", type=float, metavar="SHARE", help="hold out this share, such as 0.01")


def _affix(words: list[str] | None) -> list[str | int] | None:
    return words and [int(word) if word.isdecimal() else word for word in words]  # type: ignore[return-value]


def _with_options(message: str) -> str:
    """The advice of `chat` names its keywords."""
    return re.sub(r"template=(?!\w)", "--template", message).replace("strict=False", "--no-strict")


class _Complaints(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(record.getMessage())


def run(args: argparse.Namespace) -> None:
    from anytok.cli import summary
    from anytok.corpus import Manifest, Totals, count_tokens, write_shards
    from anytok.corpus.settings import stored_tokenizer

    name = args.tokenizer or (options.DEFAULT_TOKENIZER if args.count_only else None)
    if args.revision and not name:
        raise TokenizerError("--revision is that of a tokenizer; name it with -t")
    tokenizer = None if name is None else anytok.load(name, revision=args.revision)
    shared: dict[str, Any] = {
        **{name: getattr(args, name) for name in _PASSED_ON},
        **sources.dataset_options(args),
        "prefix": _affix(args.prefix),
        "suffix": _affix(args.suffix),
        "progress": sources.shows_progress(args),
    }
    log, complaints = logging.getLogger("anytok.corpus"), _Complaints()
    log.addHandler(complaints)
    result: Manifest | Totals
    try:
        if args.count_only and tokenizer:
            result = count_tokens(args.inputs, tokenizer, **shared)
        else:
            result = write_shards(args.inputs, tokenizer, args.output, **shared)
    except TokenizerError as error:
        raise TokenizerError(_with_options(str(error))) from None
    finally:
        log.removeHandler(complaints)
    if args.json:
        options.print_json(summary.as_json(result))
        return
    if tokenizer is None and result.tokenizer:
        tokenizer = stored_tokenizer(result.tokenizer)
    print(summary.headline(result), *summary.details(result, tokenizer), sep="\n")
    if isinstance(result, Totals):
        print(*summary.length_lines(result.lengths), sep="\n")
    if result.skipped:
        first = result.skipped[0]
        where = "--json lists them" if args.count_only else "the manifest lists them"
        sys.stdout.flush()
        complain(f"bad records left out: {len(result.skipped):,}, from {first.file}:{first.line} on; {where}")
