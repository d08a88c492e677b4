"""`anytok inspect`: one tokenizer's steps, roles and pitfalls; a search of its vocabulary; a text's way through it."""

import argparse
from collections.abc import Iterator
from typing import Any

from anytok import inspection
from anytok.cli import options, sources
from anytok.errors import TokenizerError
from anytok.support.terminal import escape

_MOST_MATCHES = 50


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="a short name, a Hub repository, a folder or a file")
    parser.add_argument("text", nargs="?", metavar="TEXT", help="show this text after each stage")
    parser.add_argument("-t", "--tokenizer", metavar="NAME", help="another way to give the name")
    parser.add_argument("-s", "--search", metavar="PART", help="list the tokens that hold this text")
    parser.set_defaults(argument=None, files=[], encoding=None, usage_error=parser.error)
    options.add_revision(parser)
    options.add_special_switches(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    given = [value for value in (args.tokenizer, args.name, args.text) if value is not None]
    if len(given) not in (1, 2):
        args.usage_error("give one tokenizer, and at most one text")
    args.tokenizer, args.text = [*given, None][:2]
    if args.search == "":
        raise TokenizerError("--search is empty; give a part of a token")
    tokenizer = options.load_tokenizer(args)
    report = inspection.overview(tokenizer)
    if args.text is not None:
        [(_, blocks)] = sources.texts(args)
        report["stages"] = inspection.stages(tokenizer, "".join(blocks), args.add_special_tokens, args.parse_special)
    if args.search is not None:
        report["matches"] = inspection.search(tokenizer, args.search)
    if args.json:
        options.print_json(report)
        return
    sections = [] if args.search is not None else [_overview(report)]
    if "stages" in report:
        sections.append(_labelled([(row["stage"], [" ".join(map(repr, row["pieces"]))]) for row in report["stages"]]))
    if "matches" in report:
        sections.append(_matches(report["matches"]))
    print("\n\n".join("\n".join(map(escape, section)) for section in sections))


def _overview(report: dict[str, Any]) -> Iterator[str]:
    sizes = "{vocab_size:,} ids, {added_tokens:,} added, {special_tokens:,} special".format_map(report)
    roles = [f"{role:5} {named['token']} ({named['id']})" for role, named in report["roles"].items()]
    return _labelled(
        [
            ("source", [report["source"]]),
            ("model", [f"{report['algorithm']}; {sizes}"]),
            ("normalizers", report["normalizers"]),
            ("pre-tokenizers", report["pre_tokenizers"]),
            ("one text", [report["single"]]),
            ("a pair", [report["pair"]]),
            ("decoders", report["decoders"]),
            ("chat templates", report["chat_templates"]),
            ("max length", [f"{report['model_max_length']:,}"] if report["model_max_length"] else []),
            ("roles", roles),
            ("pitfalls", report["pitfalls"]),
        ]
    )


def _labelled(rows: list[tuple[str, list[str]]]) -> Iterator[str]:
    width = max(len(label) for label, _ in rows)
    for label, lines in rows:
        for number, line in enumerate(lines or ["none"]):
            yield f"{'' if number else label:{width}}  {line}"


def _matches(matches: list[dict[str, Any]]) -> Iterator[str]:
    for match in matches[:_MOST_MATCHES]:
        text = bytes.fromhex(match["bytes"]).decode(errors="backslashreplace")
        yield f'{match["id"]:7}  {match["token"]:24}  "{text}"'
    if len(matches) > _MOST_MATCHES:
        yield f"and {len(matches) - _MOST_MATCHES:,} more, which --json lists"
    if not matches:
        yield "no token holds that text"
