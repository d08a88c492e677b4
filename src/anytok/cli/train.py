"""`anytok train`: a new tokenizer from a corpus."""

import argparse

import anytok
from anytok.cli import options, vocabularies
from anytok.errors import TokenizerError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--vocab-size", type=int, required=True, metavar="N", help="how many tokens it has in all")
    parser.add_argument(
        "-t",
        "--like",
        "--tokenizer",
        dest="tokenizer",
        metavar="NAME",
        help="take the pipeline, kind of model and special tokens from this tokenizer (default: byte-level BPE)",
    )
    options.add_revision(parser)
    parser.add_argument(
        "--special-token",
        dest="special_tokens",
        action="append",
        metavar="TOKEN",
        help="a special token to add; repeat it for more",
    )
    parser.add_argument("--pattern", metavar="REGEX", help="divide the text into words by this pattern")
    vocabularies.add_learning(parser)
    vocabularies.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.tokenizer is None and args.revision is not None:
        raise TokenizerError("--revision is for the tokenizer that --like names")
    like = None if args.tokenizer is None else options.load_tokenizer(args)
    learning = vocabularies.learning_options(args)
    vocabularies.make_and_report(
        args,
        like,
        lambda text: anytok.train(text, args.vocab_size, like, args.special_tokens, pattern=args.pattern, **learning),
        derives=False,
    )
