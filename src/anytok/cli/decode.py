"""`anytok decode`: the text of a list of ids."""

import argparse
import sys
from collections.abc import Iterable, Iterator

from anytok import Tokenizer
from anytok.cli import options, sources
from anytok.errors import TokenizerError
from anytok.support.terminal import escape

_SEPARATORS = str.maketrans("[],", "   ")
_LONGEST_ID = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="ids, or a JSON list of them (default: standard input)")
    sources.add_files(parser)
    options.add_tokenizer(parser)
    parser.add_argument("--skip-special-tokens", action="store_true", help="leave out tokens such as [CLS]")
    parser.add_argument("--skip-unknown", action="store_true", help="leave out ids that the vocabulary lacks")
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    if args.ids and args.files:
        raise TokenizerError("give either ids or files, not both")
    paths = args.files or [sources.STANDARD_INPUT]
    inputs: list[Iterable[str]] = [sources.read_file(path, args.encoding) for path in paths]
    tokenizer = options.load_tokenizer(args)
    for blocks in [[" ".join(args.ids)]] if args.ids else inputs:
        _write(_decode_blocks(tokenizer, blocks, args), args.json)


def _decode_blocks(tokenizer: Tokenizer, blocks: Iterable[str], args: argparse.Namespace) -> Iterator[str]:
    stream = tokenizer.decoder(
        skip_special_tokens=args.skip_special_tokens, skip_unknown=args.skip_unknown, keep_history=False
    )
    for ids in _read_ids(blocks):
        yield "".join(map(stream.next, ids))
    yield stream.flush()


def _read_ids(blocks: Iterable[str]) -> Iterator[list[int]]:
    unfinished = ""
    for block in blocks:
        text = unfinished + block.translate(_SEPARATORS)
        words = text.split()
        unfinished = words.pop() if words and not text[-1].isspace() and len(words[-1]) <= _LONGEST_ID else ""
        yield list(map(_parse_id, words))
    if unfinished:
        yield [_parse_id(unfinished)]


def _parse_id(word: str) -> int:
    if len(word) > _LONGEST_ID or not word.removeprefix("-").isdecimal():
        raise TokenizerError(
            f"{word[:_LONGEST_ID]!r} is not an id; give whole numbers between spaces or commas, or -f and a file"
        )
    return int(word)


def _write(parts: Iterable[str], as_json: bool) -> None:
    """A pipe or a file gets the exact text. A terminal gets it with controls escaped, and a final line end."""
    if as_json:
        import json

        opening = '"'
        for part in parts:
            sys.stdout.write(opening + json.dumps(part)[1:-1])
            opening = ""
        print('"')
    elif sys.stdout.isatty():
        sys.stdout.writelines(escape(part, keep="\n\t") for part in parts)
        print()
    else:
        sys.stdout.writelines(parts)
