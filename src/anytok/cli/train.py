"""`anytok train`: a new tokenizer from a corpus."""

import argparse
from typing import TYPE_CHECKING

import anytok
from anytok.cli import options, vocabularies
from anytok.core.roles import STANDARD_ROLES
from anytok.errors import TokenizerError

if TYPE_CHECKING:
    from anytok.training.text import TrainingText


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
        default=[],
        metavar="TOKEN",
        help="a special token to add; repeat it for more",
    )
    parser.add_argument(
        "--role",
        dest="roles",
        type=_role,
        action="append",
        default=[],
        metavar="ROLE=TOKEN",
        help="add a special token and give it a role, such as 'eos=<|endoftext|>'; repeat it for more",
    )
    parser.add_argument("--pattern", metavar="REGEX", help="divide the text into words by this pattern")
    vocabularies.add_learning(parser)
    vocabularies.add_arguments(parser)


def _role(given: str) -> tuple[str, str]:
    role, _, token = given.partition("=")
    if role not in STANDARD_ROLES or not token:
        raise argparse.ArgumentTypeError(f"{given!r} is not ROLE=TOKEN, with one of {', '.join(STANDARD_ROLES)}")
    return role, token


def run(args: argparse.Namespace) -> None:
    if args.tokenizer is None and args.revision is not None:
        raise TokenizerError("--revision is for the tokenizer that --like names")
    like = None if args.tokenizer is None else options.load_tokenizer(args)
    learning = vocabularies.learning_options(args)
    roles = dict(args.roles)
    for role, token in args.roles:
        if roles[role] != token:
            raise TokenizerError(f"--role gives {role} two tokens, {token!r} and {roles[role]!r}; choose one")
    special_tokens = [*roles.values(), *args.special_tokens]

    def make(text: "TrainingText | list[str]", allow_fewer: bool = False) -> anytok.Tokenizer:
        new = anytok.train(
            text, args.vocab_size, like, special_tokens, pattern=args.pattern, allow_fewer=allow_fewer, **learning
        )
        return new.with_roles(**roles)

    vocabularies.make_and_report(args, like, make, make([], allow_fewer=True))
