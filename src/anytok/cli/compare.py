"""`anytok compare`: several tokenizers on one text, or on many files."""

import argparse
import os
import sys
from collections.abc import Iterator

from anytok.cli import options, sources
from anytok.cli.files import Files
from anytok.comparison import DEFAULT_TOKENIZERS, Comparison, Result, Table, compare, compare_texts, languages
from anytok.comparison.text_view import BOLD, FAINT, change_lines, paint, summaries, table, tokens
from anytok.errors import TokenizerError
from anytok.sources import could_be_name
from anytok.support.terminal import complain, escape, wants_colour

_GIVE_TEXT = "put it after --text or before -t, which takes every word that follows"


def configure(parser: argparse.ArgumentParser) -> None:
    sources.add_text(parser)
    sources.add_records(parser)
    options.add_tokenizers(parser, " ".join(DEFAULT_TOKENIZERS))
    parser.add_argument("--languages", action="store_true", help="compare built-in sentences in several languages")
    parser.add_argument("--relative-to", metavar="FILE", help="give each count as a multiple of this file's")
    options.add_special_switches(parser, default=False)
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="write JSON: one object for each tokenizer")
    formats.add_argument("--csv", action="store_true", help="write the figures as CSV")
    formats.add_argument("--html", action="store_true", help="write a page")


def run(args: argparse.Namespace) -> int:
    has_text = args.argument is not None or args.text is not None
    if args.languages and (has_text or args.files):
        raise TokenizerError("--languages has its own texts; leave out yours, or that option")
    outcome = _compare_many(args) if args.languages or (args.files and not has_text) else _compare_one(args)
    if args.json:
        options.print_json(outcome.to_list())
    elif args.csv or args.html:
        sys.stdout.write(outcome.to_csv() if args.csv else outcome.to_html())
    else:
        print(*_lines(outcome), sep="\n")
    results = list(outcome.totals if isinstance(outcome, Table) else outcome)
    errors = [result.error for result in results if result.error]
    if args.json or args.csv or args.html or not sys.stdout.isatty():
        for error in errors:
            complain(error)
    # A single word after -t may be a misspelt name as well as the text.
    is_piped = args.argument is None and not (has_text or args.files or args.languages)
    if is_piped and args.tokenizers[1:] and results[-1].error:
        complain(f"the text was read from standard input; if you meant {args.tokenizers[-1]!r}, {_GIVE_TEXT}")
    return 1 if errors else 0


def _compare_one(args: argparse.Namespace) -> Comparison:
    if args.relative_to is not None:
        raise TokenizerError("--relative-to is for several texts; pass --file or --languages")
    if args.argument is None and args.text is None:
        # -t takes every word after it, the text too.
        if args.tokenizers[1:] and _is_prose(args.tokenizers[-1]):
            args.argument = args.tokenizers.pop()
        elif sys.stdin and sys.stdin.isatty():
            raise TokenizerError(f"there is no text; {_GIVE_TEXT}, or pass --file or --languages")
    [(_, blocks)] = sources.texts(args)
    return compare("".join(blocks), args.tokenizers or DEFAULT_TOKENIZERS, **_switches(args))


def _is_prose(word: str) -> bool:
    return not (could_be_name(word) or os.path.lexists(word) or word.startswith((os.sep, os.curdir, "~")))


def _compare_many(args: argparse.Namespace) -> Table:
    baseline, tokenizers = args.relative_to, args.tokenizers or DEFAULT_TOKENIZERS
    if args.languages:
        if sources.reads_records(args):
            raise TokenizerError(sources.RECORDS_NEED_FILES)
        outcome = compare_texts(languages.parallel_texts(), tokenizers, **_switches(args))
        return outcome.relative_to(baseline or languages.BASELINE)
    files = Files(args.files, args)
    if baseline is not None:
        same = [path for path in files.paths if os.path.realpath(path) == os.path.realpath(baseline)]
        files = files if same else Files([baseline, *args.files], args)
        baseline = (same or files.paths)[0]
    outcome = compare_texts(_read_all(files), tokenizers, **_switches(args))
    files.report()
    return outcome if baseline is None else outcome.relative_to(baseline)


def _switches(args: argparse.Namespace) -> dict[str, bool]:
    return {"add_special_tokens": args.add_special_tokens, "parse_special": args.parse_special}


def _read_all(files: Files) -> Iterator[tuple[str, str | Iterator[str]]]:
    try:
        for done, (path, text) in enumerate(files.documents()):
            _show_progress(f"{done}/{len(files.paths)} {escape(os.path.basename(path))[:40]}")
            yield path, text
    finally:
        _show_progress("")


def _show_progress(line: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)


def _lines(outcome: Comparison | Table) -> Iterator[str]:
    colour = wants_colour()
    if isinstance(outcome, Table):
        yield from table(outcome, colour)
        return
    for result in outcome:
        if isinstance(result, Result):
            yield from (paint(escape(result.name), BOLD, colour), tokens(result.layout, colour))
            yield from (paint(f"  {line}", FAINT, colour) for line in change_lines(result.layout))
            yield ""
    yield from summaries(outcome, colour)
