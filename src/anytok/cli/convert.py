"""`anytok convert`: any tokenizer, written as a tokenizer.json with its configuration."""

import argparse

from anytok import export
from anytok.cli import options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", nargs="?", help="a short name, a Hub repository, a folder or a file")
    parser.add_argument("folder", nargs="?", help="the folder to write to")
    parser.add_argument("-t", "--tokenizer", metavar="NAME", help="another way to give the source")
    parser.add_argument("-o", "--output", metavar="FOLDER", help="another way to give the folder")
    options.add_revision(parser)
    options.add_accept(parser)
    parser.add_argument("--force", action="store_true", help="replace a tokenizer that is in the folder")
    options.add_json(parser)
    parser.set_defaults(usage_error=parser.error)


def run(args: argparse.Namespace) -> None:
    given = [value for value in (args.tokenizer, args.source, args.folder, args.output) if value is not None]
    if len(given) != 2:
        args.usage_error("give one tokenizer and one folder")
    args.tokenizer, folder = given
    tokenizer = options.load_tokenizer(args)
    export.save(tokenizer.spec, folder, args.accept, overwrite=args.force)
    if args.json:
        options.print_json({"source": tokenizer.source, "folder": folder})
