"""What `train`, `extend` and `prune` share: their inputs, and the closing report on held-out text."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Any

from anytok.cli import options, sources
from anytok.errors import TokenizerError
from anytok.sources.files import USUAL_NAMES, Files
from anytok.support.terminal import complain, escape, wants_colour

if TYPE_CHECKING:
    from anytok.comparison import Table
    from anytok.corpus import Dataset
    from anytok.tokenizer import Tokenizer
    from anytok.training.text import TrainingText

HELD_OUT_SHARE, MOST_HELD_OUT_BYTES = 0.02, 2 << 20
MOST_ROWS = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="files, globs, folders or fsspec URLs")
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="the folder to save the tokenizer in")
    parser.add_argument("--force", action="store_true", help="replace a tokenizer that is in the folder")
    parser.add_argument(
        "--weights", type=_weights, metavar="W,W", help="how many times each input counts, such as 1,2.5"
    )
    sources.add_dataset(parser)
    held_out = parser.add_mutually_exclusive_group()
    held_out.add_argument(
        "--held-out",
        action="append",
        metavar="INPUT",
        help="report on this text, and learn from all of the inputs (default: set 2%% of them aside, up to 2 MB)",
    )
    held_out.add_argument(
        "--no-held-out", dest="held_out", action="store_const", const=[], help="set nothing aside, and give no report"
    )
    options.add_accept(parser)
    sources.add_means(parser)
    options.add_json(parser)


def add_learning(parser: argparse.ArgumentParser) -> None:
    """Add the options that `learning_options` reads."""
    parser.add_argument("--min-frequency", type=int, default=0, metavar="N", help="learn no token that is rarer")
    parser.add_argument("--max-token-length", type=int, metavar="N", help="a limit on a token's characters, or bytes")
    parser.add_argument(
        "--character-coverage",
        type=float,
        default=1.0,
        metavar="SHARE",
        help="give tokens only to the commonest characters, which make up this share of the text (default: 1)",
    )
    parser.add_argument("--alphabet", default="", metavar="CHARS", help="give these characters tokens in any case")


def learning_options(args: argparse.Namespace) -> dict[str, Any]:
    return {
        name: getattr(args, name) for name in ("min_frequency", "max_token_length", "character_coverage", "alphabet")
    }


def make_and_report(
    args: argparse.Namespace, old: Tokenizer | None, make: Callable[[TrainingText], Tokenizer], draft: Tokenizer
) -> None:
    """Saves what `make` gives. `draft` is the same but for its vocabulary, so it shows whether saving will work."""
    from anytok import export
    from anytok.corpus import Dataset
    from anytok.training.text import TrainingText

    _check_output(os.path.expanduser(args.output), draft, args.force)
    export.tokenizer_json(draft.spec, args.accept)
    reading = sources.dataset_options(args)
    means: dict[str, Any] = {"threads": args.threads, "ray": args.ray, "progress": sources.shows_progress(args)}
    text = TrainingText.of(None, files=args.inputs, weights=args.weights, **means, **reading)
    own = Dataset(args.held_out, **reading) if args.held_out else None
    if own is not None:
        _check_apart(own, text)
    if args.held_out is None:
        size = sum(data.size for data, _ in text.datasets)
        text.held_out_share = min(HELD_OUT_SHARE, MOST_HELD_OUT_BYTES / max(size, 1))
    new = make(text)
    export.save(new.spec, args.output, args.accept, overwrite=args.force)
    if own is None:
        samples: Iterable[tuple[str, list[str]]] = (
            (file, [part for _, part in parts]) for file, parts in groupby(text.held_out, lambda each: each[0])
        )
    else:
        samples = ((texts.file, texts.strings()) for texts in own.batches())
    table = _compare(samples, {"new": new} if old is None else {"before": old, "after": new})
    if args.json:
        totals = {total.name: total.figures() for total in table.totals} if table.rows else None
        options.print_json(
            {"folder": args.output, "vocab_size": new.vocab_size, "held_out": totals, "skipped": len(text.skipped)}
        )
    else:
        print(f"saved {new.vocab_size:,} tokens in {escape(args.output)}")
        if args.held_out != []:
            print(*_report(table), sep="\n")
    if skipped := text.skipped + (own.skipped if own else []):
        complain(f"bad records left out: {len(skipped):,}, from {skipped[0].file}:{skipped[0].line} on")


def _weights(listed: str) -> list[float]:
    try:
        return [float(weight) for weight in listed.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{listed!r} is not a list of numbers, such as 1,2.5") from None


def _check_output(folder: str, draft: Tokenizer, force: bool) -> None:
    """Before the work, so that none is lost."""
    existing = os.path.abspath(folder)
    while not os.path.lexists(existing):
        existing = os.path.dirname(existing)
    if not (os.path.isdir(existing) and os.access(existing, os.W_OK)):
        raise TokenizerError(f"cannot write to {folder}; choose another folder")
    for name in (*USUAL_NAMES, "tokenizer_config.json"):
        if not force and os.path.lexists(path := os.path.join(folder, name)):
            raise TokenizerError(f"{path} belongs to another tokenizer; choose another folder, or pass --force")
    templates = Files(os.path.join(folder, "tokenizer.json")).templates()
    if templates and not (force and templates.keys() == draft.spec.chat_templates.keys()):
        raise TokenizerError(f"{min(templates.values())} is another tokenizer's; remove it, or choose another folder")


def _check_apart(held_out: Dataset, text: TrainingText) -> None:
    learnt_from = {piece.source.identity for data, _ in text.datasets for unit in data.units() for piece in unit.pieces}
    for name, unit in held_out.files():
        if unit.pieces[0].source.identity in learnt_from:
            raise TokenizerError(
                f"{name} is among the inputs, so it can't be held out; move it, or leave it out of them"
            )


def _compare(samples: Iterable[tuple[str, list[str]]], tokenizers: dict[str, Tokenizer]) -> Table:
    """A row for each file."""
    from anytok.comparison import Table, compare_texts
    from anytok.comparison.results import add_up

    parts = compare_texts(((file, "\n".join(texts)) for file, texts in samples), tokenizers)
    rows = []
    for file, group in groupby(parts.rows, lambda row: row[0]):
        columns = zip(*(cells for _, cells in group), strict=True)
        totals = [add_up(name, column) for name, column in zip(parts.names, columns, strict=True)]
        rows.append((file.removeprefix(os.getcwd() + os.sep), totals))
    return Table(parts.names, rows)


def _report(table: Table) -> Iterator[str]:
    from anytok.comparison import text_view

    if not table.rows:
        yield "there was too little text to hold any out; for a report, pass some with --held-out"
        return
    yield "\non text that it was not learnt from:"
    colour = wants_colour()
    by_file = len(table.names) > 1 and 1 < len(table.rows) <= MOST_ROWS
    yield from text_view.table(table, colour) if by_file else text_view.summaries(table.totals, colour)
    before, after = table.totals[0].count, table.totals[-1].count
    if len(table.names) > 1 and before and after:
        yield f"{abs(after / before - 1):.1%} {'more' if after > before else 'fewer'} tokens"
