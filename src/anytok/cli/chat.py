"""`anytok chat`: conversations as the model sees them."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from anytok.chat.records import read_conversation
from anytok.chat.result import Chat
from anytok.cli import options, sources
from anytok.errors import TokenizerError
from anytok.support.terminal import escape, plural, wants_colour
from anytok.support.text_files import read_template

# What is put around a control token, and around a learnt span.
_BRACKETS = ("⟦", "⟧"), ("«", "»")
_COLOURS = ("\x1b[1;7m", "\x1b[22;27m"), ("\x1b[32m", "\x1b[39m")
# The same marks in a message's text are written as escapes, so that they can't pass for ours.
_ESCAPED_BRACKETS = {ord(mark): f"\\u{ord(mark):04x}" for pair in _BRACKETS for mark in pair}
_SHAPE = 'a list of messages, or an object with "messages"'


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=f"JSON or JSON Lines, each value {_SHAPE}; - is standard input")
    options.add_tokenizer(parser)
    add = parser.add_argument
    add("--template", metavar="NAME", help="one of the model's templates, a Jinja file, or a tokenizer_config.json")
    add(
        "--var",
        dest="variables",
        action="append",
        default=[],
        type=_variable,
        metavar="NAME=VALUE",
        help="a template variable, such as enable_thinking=false",
    )
    add("--add-generation-prompt", action="store_true", help="end with the header of a new assistant message")
    add(
        "--continue-final-message",
        nargs="?",
        const="content",
        default=False,
        metavar="FIELD",
        help="end inside the last message's content, or another field of it",
    )
    add("--add-stop-token", action="store_true", help="close a last answer that only the next turn would close")
    add("--max-tokens", type=int, metavar="N", help="drop the oldest turns until the rest fits")
    add("--no-strict", dest="strict", action="store_false", help="let the template leave parts of messages out")
    options.add_special_switches(parser, default=False)
    options.add_encoding(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    records = list(_records("".join(sources.read_file(args.file, args.encoding)), args.file))
    tokenizer = options.load_tokenizer(args)
    template = args.template
    if template is not None and template not in tokenizer.spec.chat_templates:
        template = read_template(template)
    for number, record in enumerate(records, 1):
        try:
            messages, setting = read_conversation(record)
            chat = tokenizer.chat(
                messages,
                add_generation_prompt=args.add_generation_prompt,
                continue_final_message=args.continue_final_message,
                template=template,
                strict=args.strict,
                max_tokens=args.max_tokens,
                add_special_tokens=args.add_special_tokens,
                add_stop_token=args.add_stop_token,
                parse_special=args.parse_special,
                **setting,
                **dict(args.variables),
            )
            if args.json:
                options.print_json({"text": chat.text, "ids": chat.ids, "labels": chat.labels})
            else:
                _show(chat, separate=number > 1)
        except (TokenizerError, TypeError) as error:
            cause = str(error).replace("strict=False", "--no-strict").replace("template=", "--template")
            raise TokenizerError(f"conversation {number}: {cause}" if len(records) > 1 else cause) from None


def _variable(setting: str) -> tuple[str, Any]:
    name, equals, value = setting.partition("=")
    if not (equals and name.isidentifier()):
        raise argparse.ArgumentTypeError(f"{setting!r} is not NAME=VALUE")
    try:
        return name, {"True": True, "False": False}[value] if value in ("True", "False") else json.loads(value)
    except ValueError:
        return name, value


def _records(text: str, name: str) -> Iterator[dict[str, Any]]:
    values = list(_json_values(text, name))
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    if not values:
        raise TokenizerError(f"{name} holds no conversation; give {_SHAPE}")
    if all(isinstance(value, dict) and "role" in value for value in values):
        values = [values]
    for number, value in enumerate(values, 1):
        if not isinstance(value, dict | list):
            raise TokenizerError(f"value {number} of {name} is no conversation; give {_SHAPE}")
        yield value if isinstance(value, dict) else {"messages": value}


def _json_values(text: str, name: str) -> Iterator[Any]:
    decoder, at = json.JSONDecoder(), 0
    while (at := json.decoder.WHITESPACE.match(text, at).end()) < len(text):  # type: ignore[attr-defined]
        try:
            value, at = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            raise TokenizerError(f"{name} is not JSON or JSON Lines ({error})") from None
        yield value


def _show(chat: Chat, separate: bool) -> None:
    try:
        pieces, unknown = chat.pieces(), None
    except TokenizerError as error:
        pieces, unknown = chat.pieces(mask=False), error
    colour = wants_colour()
    control, learnt = _COLOURS if colour else _BRACKETS
    shown = ["\n"] * separate
    for is_learnt, run in groupby(pieces, lambda piece: piece.learnt):
        texts = []
        for piece in run:
            text = escape(piece.text if colour else piece.text.translate(_ESCAPED_BRACKETS), keep="\n\t")
            texts.append(text.join(control) if piece.control else text)
        shown.append("".join(texts).join(learnt) if is_learnt else "".join(texts))
    text = "".join(shown)
    print(text, end="" if text.endswith("\n") else "\n", flush=True)
    if unknown:
        raise unknown
    counts = [
        plural(len(chat), "token"),
        f"{sum(map(len, chat.learnt)):,} {'learnt'.join(learnt)}",
        f"{sum(piece.control for piece in pieces):,} {'control'.join(control)}",
        f"{sum(len(piece.ids) for piece in pieces if piece.template):,} written by the template",
        *[f"{plural(chat.dropped, 'message')} dropped"] * bool(chat.dropped),
    ]
    print(", ".join(counts))
