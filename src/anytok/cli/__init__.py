"""The `anytok` command.

Each command is the module of its name in this package, imported only when it runs. The module has
`configure(parser)`, which adds its arguments, and `run(args)`, which returns an exit status or None.
"""

from __future__ import annotations

import argparse
import io
import os
import sys
from importlib import import_module

from anytok.errors import TokenizerError
from anytok.support.terminal import complain, escape

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import NoReturn

COMMANDS = {
    "encode": "Turn text into token ids.",
    "decode": "Turn token ids into text.",
    "count": "Count the tokens in files or text.",
    "chat": "Show a conversation as the model sees it, with what is learnt.",
    "compare": "Compare tokenizers on a text or on files.",
    "diff": "Say whether two tokenizers are the same, and where not.",
    "inspect": "Show a tokenizer's steps, roles and pitfalls, or search its vocabulary.",
    "convert": "Write any tokenizer as a tokenizer.json.",
    "corpus": "Turn a corpus into training shards.",
    "shards": "Summarize and verify training shards, or show a row.",
    "train": "Learn a new tokenizer from a corpus.",
    "extend": "Add tokens that a corpus needs to a tokenizer.",
    "prune": "Drop the tokens that a corpus needs least.",
    "ui": "Compare tokenizers in the browser.",
    "names": "List the short names of tokenizers.",
}

# What a shell reports for a program that SIGINT or SIGPIPE ended.
INTERRUPTED, PIPE_CLOSED = 130, 141


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {escape(message)}; see `{self.prog} --help`\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    # On import, NumPy's OpenBLAS starts a thread for each further core, which spins for a tenth of a second.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.stdout is None:
        return _fail("standard output is closed; to discard it, send it to /dev/null")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    try:
        try:
            return _dispatch(sys.argv[1:] if argv is None else argv) or 0
        finally:
            _flush()
    except BrokenPipeError:
        return PIPE_CLOSED
    except KeyboardInterrupt:
        return INTERRUPTED
    except TokenizerError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        return _fail("out of memory; try a smaller input")


def _flush() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        # Python would try again as it exits, and report that too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _fail(message: str) -> int:
    complain(message)
    return 1


def _dispatch(argv: Sequence[str]) -> int | None:
    if not argv or argv[0] not in COMMANDS:
        return _overview(argv[:1])
    name, *arguments = argv
    command = import_module(f"anytok.cli.{name}")
    parser = Parser(prog=f"anytok {name}", description=COMMANDS[name], allow_abbrev=False)
    command.configure(parser)
    status: int | None = command.run(parser.parse_args(arguments))
    return status


def _overview(argv: Sequence[str]) -> int:
    """Answer a command line that names no command."""
    parser = Parser(prog="anytok", description="Load any LLM tokenizer, and get exactly the ids of its reference.")
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    if parser.parse_args(argv).version:
        from importlib.metadata import version

        print("anytok", version("anytok"))
    else:
        parser.print_help()
    return 0
