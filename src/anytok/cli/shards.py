"""`anytok shards`: what a folder of shards holds, whether it is whole, and one of its rows as the model sees it."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

import anytok
from anytok.cli import options
from anytok.errors import TokenizerError
from anytok.support.terminal import escape, wants_colour

if TYPE_CHECKING:
    from anytok.corpus import Manifest, Row


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a folder or URL that `anytok corpus` wrote")
    parser.add_argument(
        "--verify",
        action=argparse.BooleanOptionalAction,
        help="check every file against its checksum (default: unless --show)",
    )
    parser.add_argument("--show", type=int, metavar="ROW", help="show this row, counted from 0, with what is learnt")
    parser.add_argument(
        "--split", choices=["train", "validation"], help="the split to show or verify (default: train, or both)"
    )
    parser.add_argument("-t", "--tokenizer", metavar="NAME", help="where the tokenizer is, if it has moved")
    options.add_revision(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    from anytok.cli import summary
    from anytok.corpus import open_shards
    from anytok.corpus.manifest import SPLITS
    from anytok.corpus.settings import stored_tokenizer
    from anytok.corpus.shards import verify_splits

    shards = open_shards(args.folder, args.split or "train")
    manifest = shards.manifest
    tokenizer = _given_tokenizer(args, manifest) if args.tokenizer else stored_tokenizer(manifest.tokenizer)
    verifies = args.show is None if args.verify is None else args.verify
    if verifies:
        verify_splits(shards.folder, manifest, [args.split] if args.split else SPLITS)
    if args.show is None:
        if args.json:
            options.print_json(summary.as_json(manifest) | {"format": manifest.options.format, "verified": verifies})
        else:
            checked = f"{'checksums':<11}{'all right' if verifies else 'not checked'}"
            checked += f", in the {len(shards):,} rows of {args.split}" if args.split else ""
            print(summary.headline(manifest), *summary.details(manifest, tokenizer), checked, sep="\n")
        return
    if not -len(shards) <= args.show < len(shards):
        raise TokenizerError(f"there is no row {args.show}; that split has {len(shards):,}, counted from 0")
    row = shards[args.show]
    if args.json:
        text = tokenizer and tokenizer.decode(row.ids)
        options.print_json(
            {
                "ids": row.ids.tolist(),
                "mask": row.mask.astype(int).tolist(),
                "starts": row.starts.tolist(),
                "text": text,
            }
        )
    elif tokenizer is None:
        raise TokenizerError(f"the tokenizer is no longer at {manifest.tokenizer.name}; name it with -t")
    else:
        print(*_row_lines(row, tokenizer, manifest.options.chat), sep="\n")


def _given_tokenizer(args: argparse.Namespace, manifest: Manifest) -> anytok.Tokenizer:
    tokenizer = options.load_tokenizer(args)
    if tokenizer.fingerprint != manifest.tokenizer.fingerprint:
        raise TokenizerError(
            f"{args.tokenizer} is not the tokenizer of these shards, which was {manifest.tokenizer.name}"
        )
    return tokenizer


def _row_lines(row: Row, tokenizer: anytok.Tokenizer, has_mask: bool) -> Iterator[str]:
    opening, closing = ("\x1b[4;32m", "\x1b[0m") if wants_colour() else ("⟦", "⟧")
    for start, end in pairwise([*row.starts.tolist(), len(row.ids)]):
        ids, mask = row.ids[start:end].tolist(), row.mask[start:end].tolist()
        yield f"── tokens {start:,} to {end:,}" + f", of which {sum(mask):,} are learnt" * has_mask
        stream, parts, learning = tokenizer.decoder(), [], False
        for id_, learnt in zip(ids, mask, strict=True):
            if has_mask and learnt != learning:
                parts.append(opening if learnt else closing)
                learning = learnt
            parts.append(escape(stream.next(id_), keep="\n\t"))
        yield "".join(parts) + escape(stream.flush(), keep="\n\t") + closing * learning
