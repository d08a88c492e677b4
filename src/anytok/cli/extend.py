"""`anytok extend`: more tokens for an existing tokenizer, learnt from a corpus."""

import argparse

import anytok
from anytok.cli import options, vocabularies


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_tokenizer(parser)
    parser.add_argument("--count", type=int, required=True, metavar="N", help="how many tokens to add")
    vocabularies.add_learning(parser)
    vocabularies.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    old = options.load_tokenizer(args)
    learning = vocabularies.learning_options(args)
    vocabularies.make_and_report(args, old, lambda text: anytok.extend(old, text, args.count, **learning), old)
