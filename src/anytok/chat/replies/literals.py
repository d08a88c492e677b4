"""Reads a value that is written as JSON, as Python or in a dialect between them, and writes it as JSON meanwhile."""

import json
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from json.encoder import encode_basestring as quoted
from typing import Any, NamedTuple

from anytok.chat.replies.cursor import BrokenError, Cursor, Parser, Sink, word_before
from anytok.chat.replies.markers import END, MARKS, MAX_WORD, Marker, Pieces, watch

MAX_DEPTH = 100
_SCALAR = re.compile(r"[\w.+-]{0,1000}")
_JSON_SCALAR = re.compile(r"true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
_PYTHON_SCALARS = {"True": "true", "False": "false", "None": "null"}
# For each quote: the rest of a triple one that opens a string, and one that may close it.
_QUOTE_RUNS = {quote: (re.compile(f"{quote}{{0,2}}"), re.compile(f"{quote}{{0,3}}")) for quote in "\"'"}
_BARE_KEY = word_before(":,{}[]\"'")
# Most keys and names have no escape, and are read in one step.
_UNCLOSED = rf'\s{{0,64}}+"([^"\\\0-\x1f{MARKS}]{{0,{MAX_WORD}}}+)'
_PLAIN_STRING = re.compile(f'{_UNCLOSED}"'), re.compile(rf"{_UNCLOSED}|\s{{0,64}}")
_PLAIN_KEY = re.compile(f'{_UNCLOSED}":'), re.compile(rf'{_UNCLOSED}"?|\s{{0,64}}')
# What may follow a backslash, or the start of that.
_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{0,4}|x[0-9a-fA-F]{0,2}|U[0-9a-fA-F]{0,8}|[^\ud800-\udfff])?")
_JSON_ESCAPE = re.compile(r'\\(?:["\\/bfnrt]|u.{4})')
_PYTHON_ESCAPE = re.compile(r"\\(?:x..|U000.{5}|U0010.{4})")
_PYTHON_LETTERS = {"\\'": "'", "\\a": "\a", "\\v": "\v", "\\0": "\0"}


class Dialect(NamedTuple):
    # Python's quotes, escapes, constants, numbers and tuples, line breaks in strings, and a comma after the last item.
    python: bool = False
    bare_keys: bool = False
    # What opens and what closes a string in which nothing is escaped.
    quotes: tuple[tuple[str, str], ...] = ()
    # Marks that no string holds, so that one which is never closed does not swallow the calls after it.
    breaks: Pieces = ()


def escaping(sink: Sink) -> Sink:
    """Takes text for the inside of a JSON string."""
    return lambda text: sink(quoted(text)[1:-1])


class Syntax:
    """What the readers of a dialect share."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        breaks = [Marker("break", (mark,)) for mark in (END, *dialect.breaks)]
        self.breaks = {END, *dialect.breaks, *(() if dialect.python else map(chr, range(32)))}
        # For each quote, the text that is the same in JSON.
        self.escaped = {
            quote: re.compile(rf'(?:[^{quote}"\\\0-\x1f{MARKS}]++|\\["\\/bfnrt])++')
            for quote in ("\"'" if dialect.python else '"')
        }
        self.verbatim = {start: watch(Marker("close", (end,), blanks=False), *breaks) for start, end in dialect.quotes}
        self.quotes = watch(*(Marker(start, (start,), blanks=False) for start in self.verbatim))
        self.initials = self.quotes.initials | self.escaped.keys()


class Literals:
    def __init__(self, cursor: Cursor, syntax: Syntax) -> None:
        self._cursor, self._syntax, self._dialect = cursor, syntax, syntax.dialect

    def at_string(self) -> Parser[bool]:
        return (yield from self._cursor.char()) in self._syntax.initials

    def whole(self) -> Parser[Any]:
        """The next value as Python's."""
        has_other_quotes = self._dialect.python or self._dialect.quotes
        if not has_other_quotes and (text := (yield from self._cursor.group(*_PLAIN_STRING))) is not None:
            return text
        parts: list[str] = []
        yield from self.value(parts.append)
        return json.loads("".join(parts))

    def value(self, sink: Sink, depth: int = 0) -> Parser[None]:
        cursor = self._cursor
        char = yield from cursor.char()
        if char in self._syntax.initials:
            yield from self._string(char, sink)
        elif char not in ("[{(" if self._dialect.python else "[{"):
            word = yield from cursor.word(_SCALAR)
            if self._dialect.python and not _JSON_SCALAR.fullmatch(word):
                word = _PYTHON_SCALARS.get(word) or _python_number(word)
            if not _JSON_SCALAR.fullmatch(word):
                cursor.fail("a value")
            sink(word)
        elif depth == MAX_DEPTH:
            cursor.fail(f"at most {MAX_DEPTH} levels of lists and objects")
        elif char == "{":
            yield from self.object(sink, lambda _: self.value(sink, depth + 1))
        elif char == "[":
            sink("[")
            yield from self._items(sink, depth, "]", (yield from self._open("]")))
        elif not (yield from self._open(")")):
            sink("[]")
        else:
            # Only a comma after the first value makes a tuple.
            first: list[str] = []
            yield from self.value(first.append, depth + 1)
            is_tuple = (yield from cursor.char()) == ","
            more = yield from self._go_on(")")
            sink("[" * is_tuple + "".join(first) + ", " * more)
            if is_tuple:
                yield from self._items(sink, depth, ")", more)

    def _items(self, sink: Sink, depth: int, closer: str, more: bool) -> Parser[None]:
        while more:
            yield from self.value(sink, depth + 1)
            if more := (yield from self._go_on(closer)):
                sink(", ")
        sink("]")

    def object(self, sink: Sink, member: Callable[[str], Parser[None]]) -> Parser[None]:
        """`member` reads the value of each key."""
        cursor = self._cursor
        if (yield from cursor.char()) != "{":
            cursor.fail("'{'")
        sink("{")
        more, separator = (yield from self._open("}")), ""
        while more:
            if self._syntax.verbatim or (key := (yield from cursor.group(*_PLAIN_KEY))) is None:
                key = yield from self._key()
                if (yield from cursor.char()) != ":":
                    cursor.fail("':'")
                cursor.at += 1
            sink(f"{separator}{quoted(key)}: ")
            yield from member(key)
            more, separator = (yield from self._go_on("}")), ", "
        sink("}")

    def _key(self) -> Parser[str]:
        char = yield from self._cursor.char()
        if char in self._syntax.initials:
            parts: list[str] = []
            yield from self._string(char, parts.append)
            key = "".join(parts)
            return str(json.loads(key)) if "\\" in key else key[1:-1]
        if not self._dialect.bare_keys or not (key := (yield from self._cursor.word(_BARE_KEY)).rstrip()):
            self._cursor.fail("a key")
        return key

    def _open(self, closer: str) -> Parser[bool]:
        """Passes a bracket or a comma, and `closer` if it follows. Returns whether an item does."""
        cursor = self._cursor
        cursor.at += 1
        more = (yield from cursor.char()) != closer
        cursor.at += not more
        return more

    def _go_on(self, closer: str) -> Parser[bool]:
        cursor = self._cursor
        char = yield from cursor.char()
        if char == "," and self._dialect.python:
            return (yield from self._open(closer))
        if char not in (",", closer):
            cursor.fail(f"',' or {closer!r}")
        cursor.at += 1
        return char == ","

    def _string(self, char: str, sink: Sink) -> Parser[None]:
        cursor, syntax = self._cursor, self._syntax
        if syntax.verbatim and (quote := (yield from cursor.peek(syntax.quotes))):
            cursor.skip()
            sink('"')
            if (yield from cursor.until(syntax.verbatim[quote], escaping(sink))) != "close":
                cursor.fail("the end of the string")
            cursor.skip()
        elif char in syntax.escaped:
            cursor.at += 1
            sink('"')
            opening = 1
            if self._dialect.python:
                opening += len((yield from cursor.word(_QUOTE_RUNS[char][0])))
            # Two quotes are a whole string.
            while opening != 2:
                other = yield from cursor.run(syntax.escaped[char], sink)
                if other == char and opening == 1:
                    cursor.at += 1
                    break
                if other in syntax.breaks:
                    cursor.fail("the end of the string")
                if other == char:
                    if len(quotes := (yield from cursor.word(_QUOTE_RUNS[char][1]))) == opening:
                        break
                    sink(quoted(quotes)[1:-1])
                elif other == "\\":
                    sink(self._as_json((yield from cursor.word(_ESCAPE))))
                else:
                    cursor.at += 1
                    sink(quoted(cursor.spelt(other))[1:-1])
        else:
            cursor.fail_peek("a value")
        sink('"')

    def _as_json(self, escape: str) -> str:
        if _JSON_ESCAPE.fullmatch(escape):
            return escape
        if not self._dialect.python:
            self._cursor.fail("one of JSON's escapes")
        if _PYTHON_ESCAPE.fullmatch(escape):
            return json.dumps(chr(int(escape[2:], 16)))[1:-1]
        # Python keeps the backslash of an escape that it doesn't know.
        return quoted(_PYTHON_LETTERS.get(escape, escape))[1:-1]


def _python_number(word: str) -> str:
    """Such as `.5`, `+1`, `1_000` or `0xff` as JSON. Anything else comes back as it is."""
    with suppress(ValueError):
        return str(int(word, 0))
    with suppress(ValueError):
        if not word.lstrip("+-").isdecimal() and math.isfinite(number := float(word)):
            return repr(number)
    return word


def read_literal(text: str, syntax: Syntax, spellings: Mapping[int, str] | None = None) -> tuple[Any, int]:
    """The value that `text` starts with, and where it ends. Raises ValueError if there is none."""
    cursor = Cursor(spellings or {})
    cursor.text = text + END
    try:
        next(Literals(cursor, syntax).whole())
    except StopIteration as done:
        return done.value, cursor.at
    except BrokenError as error:
        raise ValueError(error.reason) from None
    raise AssertionError("no parser reads past the end")


def loads(text: str, syntax: Syntax) -> Any:
    value, end = read_literal(text, syntax)
    if text[end:].strip():
        raise ValueError("expected nothing after the value")
    return value


PYTHON = Syntax(Dialect(python=True))
