"""`anytok prune`: a tokenizer without the tokens that some text needs least."""

import argparse

import anytok
from anytok.cli import options, vocabularies


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_tokenizer(parser)
    parser.add_argument("--vocab-size", type=int, required=True, metavar="N", help="how many tokens to keep")
    vocabularies.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    old = options.load_tokenizer(args)
    vocabularies.make_and_report(args, old, lambda text: anytok.prune(old, text, args.vocab_size), old)
