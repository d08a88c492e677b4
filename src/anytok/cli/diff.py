"""`anytok diff`: whether two tokenizers are the same. As with diff, the status is 0 if so, 1 if not, 2 for trouble."""

import argparse
import gc
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import anytok
from anytok.cli import options
from anytok.diffing import Differences, differences, witness
from anytok.support.terminal import complain, escape

_MOST_LINES = 8


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="a short name, a Hub repository, a folder or a file")
    parser.add_argument("b", metavar="B", help="another")
    options.add_special_switches(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    try:
        a, b = anytok.load(args.a), anytok.load(args.b)
    except anytok.TokenizerError as error:
        complain(str(error))
        return 2
    # What a switch overrides for both is no difference.
    ignore = ["single", "pair"] * (not args.add_special_tokens) + ["parse_special"] * (args.parse_special is not None)
    # The collector would pass over a million tuples, again and again, and find no cycle.
    gc.disable()
    try:
        found = differences(a.spec, b.spec, ignore)
    finally:
        gc.enable()
    switches = args.add_special_tokens, args.parse_special
    text, tried = witness.find(a, b, *switches) if found else (None, 0)
    example = None
    if text is not None:
        example = {"text": text, "a": witness.ids(a, text, *switches), "b": witness.ids(b, text, *switches)}
    if args.json:
        listed = [each._asdict() for each in chain(*found)]
        options.print_json({"same": not found, "differences": listed, "example": example, "tried": tried})
    elif found:
        lines = chain([f"A: {args.a}", f"B: {args.b}"], *map(_part_lines, found), _example_lines(example, tried, a, b))
        print(*map(escape, lines), sep="\n")
    else:
        print(escape(f"{args.a} and {args.b} are the same"))
    return 1 if found else 0


def _part_lines(found: Differences[Any]) -> Iterator[str]:
    yield from ("", f"{found.part} ({len(found):,})")
    for each in islice(found, _MOST_LINES):
        left, right = f"A: {each.a or 'none'}", f"B: {each.b or 'none'}"
        if len(left + right) < 90:
            yield f"  {each.item}  {left}  {right}"
        else:
            yield from (f"  {each.item}", f"    {left}", f"    {right}")
    if len(found) > _MOST_LINES:
        yield f"  and {len(found) - _MOST_LINES:,} more, which --json lists"


def _example_lines(
    example: dict[str, Any] | None, tried: int, a: anytok.Tokenizer, b: anytok.Tokenizer
) -> Iterator[str]:
    yield ""
    if example is None:
        yield f"They differ as listed, but gave the same ids for all {tried:,} texts tried."
        return
    yield f"They encode {example['text']!r} differently:"
    for side, tokenizer in {"A": a, "B": b}.items():
        ids = example[side.lower()]
        yield f"  {side}: " + ("an error" if ids is None else f"{ids} {list(map(tokenizer.id_to_token, ids))}")
