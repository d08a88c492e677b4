"""The options that commands share."""

from __future__ import annotations

import argparse

import anytok

DEFAULT_TOKENIZER = "gpt-2"


def add_tokenizer(parser: argparse.ArgumentParser) -> None:
    """Add `-t` and `--revision`, which `load_tokenizer` reads."""
    parser.add_argument(
        "-t",
        "--tokenizer",
        default=DEFAULT_TOKENIZER,
        metavar="NAME",
        help="a short name, a Hub repository, a folder or a file (default: %(default)s)",
    )
    add_revision(parser)


def add_tokenizers(parser: argparse.ArgumentParser, default: str) -> None:
    """Add a `-t` that takes several, and sets `args.tokenizers`. `default` is only for the help."""
    parser.add_argument(
        "-t",
        "--tokenizer",
        dest="tokenizers",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help=f"short names, Hub repositories, folders or files (default: {default})",
    )


def add_revision(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--revision", help="the branch, tag or commit of a Hub repository")


def load_tokenizer(args: argparse.Namespace) -> anytok.Tokenizer:
    return anytok.load(args.tokenizer, revision=args.revision)


def add_accept(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--accept",
        action="extend",
        type=lambda names: names.split(","),
        default=[],
        metavar="DIFFERENCE",
        help="write it despite this difference, which a refusal names",
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="write JSON, for scripts")


def print_json(value: object) -> None:
    """Write `value` as one line of ASCII, which is safe on a terminal too."""
    import json

    print(json.dumps(value))


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", type=_text_encoding, help="how the input is encoded (default: UTF-8)")


def _text_encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise argparse.ArgumentTypeError(f"{name!r} is not a text encoding, such as utf-16 or cp1252") from None
    return name


def add_special_switches(parser: argparse.ArgumentParser, default: bool | None = None) -> None:
    """Add the switches that set `args.add_special_tokens` and `args.parse_special`, by default as `encode` has them."""
    adds, parses = {None: ("yes", "as the format's reference does"), True: ("yes", "yes"), False: ("no", "no")}[default]
    parser.add_argument(
        "--special-tokens",
        dest="add_special_tokens",
        action=argparse.BooleanOptionalAction,
        default=default is not False,
        help=f"put the model's own tokens, such as [CLS], around the text (default: {adds})",
    )
    parser.add_argument(
        "--parse-special",
        action=argparse.BooleanOptionalAction,
        default=default,
        help=f"read text such as <|endoftext|> as that token (default: {parses})",
    )
