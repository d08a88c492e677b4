"""Works out how calls are written, from the text of made-up ones."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any, Literal

from anytok.chat.replies.formats import Calls, Envelope, Pairs, Slot, Value
from anytok.chat.replies.inference.probes import (
    AWKWARD,
    FIRST,
    IDS,
    KEY,
    LAST_KEY,
    LAST_TEXT,
    SECOND,
    TEXT,
    UnknownError,
    call,
)
from anytok.chat.replies.literals import Dialect, Syntax, read_literal
from anytok.chat.replies.markers import (
    Pieces,
    after_pieces,
    pieces,
    shared_end,
    shared_start,
    without_end,
    without_start,
)

# From calls to their text alone, without the reasoning before or the end of the turn, or "" if they are not written.
Write = Callable[[list[dict[str, Any]]], str]

_NUMBER = 7391
# A value of each other type, and what finds it however it is written.
_OTHERS: list[tuple[Any, str]] = [
    (_NUMBER, str(_NUMBER)),
    (1.5, r"1\.5"),
    (True, "(?i:true)"),
    (None, '(?<!")(?:null|None)'),
]
_OTHERS += [([_NUMBER], rf"\[\s*{_NUMBER}\s*\]"), ({TEXT: _NUMBER}, r"\{.*\}")]
_NESTED = {KEY: [_NUMBER, AWKWARD, True, None, {TEXT: 1.5}], LAST_KEY: False}
_ARGUMENTS: list[dict[str, Any]] = [{}, _NESTED, {KEY: AWKWARD}, *({KEY: each} for each, _ in _OTHERS if each)]
# Replies that a format must be able to read back.
TRIALS = [{"tool_calls": [call(FIRST, arguments)]} for arguments in _ARGUMENTS]
_LENIENT = Dialect(python=True, bare_keys=True)


def between(text: str, first: str, second: str) -> str:
    found = re.search(f"{re.escape(first)}(.*?){re.escape(second)}", text, re.DOTALL)
    if not found:
        raise UnknownError("it leaves out a call's name or arguments, or writes them in another order")
    return found[1]


def infer_calls(write: Write, is_named: bool) -> Calls:
    """`is_named` says that a header gives the function's name, so that the call need not."""
    one, two = write([call()]), write([call(), call(SECOND)])
    if not one:
        raise UnknownError("it does not write the calls of a message")
    if envelope := _envelope(one, FIRST):
        calls, start, end = envelope
        following = (_envelope(two, SECOND) or (None, None))[1]
    else:
        calls, start, end = _headed(write, one, is_named)
        following = min((at for word in (SECOND, IDS[SECOND]) if (at := two.find(word)) >= 0), default=None)
    if not isinstance(calls.body, Pairs):
        calls = _with_dialect(calls, write([call(FIRST, _NESTED)]), start)
    first, last = pieces(one[:start]), pieces(one[end:])
    if following is None or following < end:
        return calls._replace(open=first, close=last)
    gap = pieces(two[end:following])
    close = shared_start(gap, last)
    open_ = shared_end(first, gap[len(close) :])
    return calls._replace(
        section_open=without_end(first, open_),
        open=open_,
        close=close,
        separator=without_end(gap[len(close) :], open_),
        section_close=last[len(close) :],
    )


def _with_dialect(calls: Calls, text: str, start: int) -> Calls:
    """Where the template writes JSON, nothing else will do."""
    with suppress(ValueError):
        json.JSONDecoder().raw_decode(text, text.index("{", start))
        return calls._replace(dialect=Dialect())
    return calls


def _envelope(text: str, name: str) -> tuple[Calls, int, int] | None:
    """The outermost object that is the call of `name`, and its span."""
    syntax, at = Syntax(_LENIENT), text.find(name)
    for brace in re.finditer(r"\{", text[: max(at, 0)]):
        with suppress(ValueError):
            value, length = read_literal(text[brace.start() :], syntax)
            fields = list(_fields(value))
            keys = {str(found): key for key, found in fields}
            arguments = next((key for key, found in fields if isinstance(found, dict) and KEY in found), None)
            arguments = arguments or next(
                (key for key, found in fields if isinstance(found, str) and KEY in found), None
            )
            if arguments and (name in keys or arguments == name):
                envelope = Envelope(
                    name=keys.get(name),
                    arguments="arguments" if arguments == name else arguments,
                    id=keys.get(IDS[name]),
                    wrappers=tuple(key for key, found in fields if isinstance(found, dict) and KEY not in found),
                    ignored=tuple(key for key, _ in fields),
                )
                return Calls((), envelope, _LENIENT), brace.start(), brace.start() + length
    return None


def _fields(value: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, found in value.items():
        yield key, found
        if isinstance(found, dict) and KEY not in found:
            yield from _fields(found)


def _headed(write: Write, text: str, is_named: bool) -> tuple[Calls, int, int]:
    """A call whose name comes before its arguments, and its span."""
    before_key, before_text = between(text, "", KEY), between(text, KEY, TEXT)
    slots = list(re.finditer(f"{FIRST}|{IDS[FIRST]}", before_key))
    if not slots and not is_named:
        raise UnknownError("it does not write a call's name before its arguments")
    kinds: dict[str, Literal["name", "id", "id with name"]]
    kinds = {FIRST: "name", IDS[FIRST]: "id" if FIRST in before_key or is_named else "id with name"}
    head = [Slot(kinds[slot[0]], pieces(text[slot.end() : then.start()])) for slot, then in pairwise(slots)]
    head_end = slots[-1].end() if slots else 0
    quote = before_text.rpartition(":")[2].strip()
    closing = between(text, TEXT, LAST_KEY).partition(",")[0].strip()
    dialect = _LENIENT._replace(quotes=((quote, closing),) if quote not in "\"'" and closing else ())
    try:
        brace = before_key.rindex("{", head_end)
        end = brace + read_literal(text[brace:], Syntax(dialect))[1]
        calls, lead = Calls((), None, dialect), pieces(text[head_end:brace])
        start = brace
    except ValueError:
        body, rest = _pairs(write, text, pieces(before_key[head_end:]))
        calls, end = Calls((), body, _LENIENT), len(text) - len(rest)
        lead = without_end(pieces(before_key[head_end:]), body.open)
        start = len(before_key[: before_key.rfind(body.open[0])] if body.open else before_key)
    if slots:
        head.append(Slot(kinds[slots[-1][0]], lead))
    return calls._replace(head=tuple(head)), slots[0].start() if slots else start, end


def _pairs(write: Write, text: str, lead: Pieces) -> tuple[Pairs, str]:
    """Also returns the text after the last of them."""
    gap = pieces(between(text, TEXT, LAST_KEY))
    rest = text.partition(LAST_TEXT)[2]
    closer = shared_start(gap, pieces(rest))
    open_ = shared_end(lead, gap[len(closer) :])
    separator = without_end(gap[len(closer) :], open_)

    def way(value: Any, pattern: str) -> Value | None:
        """How `value` is written, if `pattern` finds it."""
        written = between(write([call(FIRST, {KEY: value, LAST_KEY: LAST_TEXT})]), KEY, LAST_KEY)
        if not (found := re.search(pattern, written, re.DOTALL)):
            return None
        before, after = written[: found.start()], written[found.end() :]
        padding = before[len(before.rstrip()) :], after[: len(after) - len(after.lstrip())]
        return Value("string", pieces(before), without_end(pieces(after), separator + open_), padding)

    plain, awkward = way(TEXT, TEXT), way(AWKWARD, re.escape(AWKWARD))
    others = [each._replace(kind="literal") for value, pattern in _OTHERS if (each := way(value, pattern))]
    if not plain or not others or not all(each.open for each in (plain, *others)):
        raise UnknownError("it puts nothing between an argument's name and its value, or leaves values out")
    quote = without_start(plain.open, others[0].open)
    values = {each.open: each for each in others}
    # A template that escapes its strings writes literals. Any other writes text, with or without a type.
    for each in (plain, awkward) if awkward else ():
        values[each.open] = each._replace(
            kind="untyped" if any(each.open == other.open for other in others) else "string"
        )
    if not awkward and quote not in (("'",), ('"',)):
        raise UnknownError("it escapes the text of arguments in a way that is neither JSON's nor Python's")
    return Pairs(open_, tuple(values.values()), separator), after_pieces(rest, len(closer))
