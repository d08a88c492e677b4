"""`anytok encode`: one line of ids for each input."""

from __future__ import annotations

import argparse
import sys

from anytok.cli import options, sources

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from anytok import Tokenizer


def configure(parser: argparse.ArgumentParser) -> None:
    sources.add_text(parser)
    options.add_tokenizer(parser)
    options.add_special_switches(parser)
    options.add_json(parser)


def encode_blocks(tokenizer: Tokenizer, blocks: Iterable[str], args: argparse.Namespace) -> Iterator[list[int]]:
    """The ids of one text, a part at a time."""
    encoder = tokenizer.encoder(
        add_special_tokens=args.add_special_tokens, parse_special=args.parse_special, keep_ids=False
    )
    yield from map(encoder.feed, blocks)
    yield encoder.flush()


def run(args: argparse.Namespace) -> None:
    inputs = sources.texts(args)
    tokenizer = options.load_tokenizer(args)
    opening, separator, closing = ("[", ", ", "]") if args.json else ("", " ", "")
    for _, blocks in inputs:
        started = False
        for ids in filter(None, encode_blocks(tokenizer, blocks, args)):
            sys.stdout.write((separator if started else opening) + separator.join(map(str, ids)))
            started = True
        print(closing if started else opening + closing)
