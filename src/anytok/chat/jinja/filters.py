"""Jinja's filters and tests, narrowed to those whose cost is known, and each made to pay it."""

import json
from collections.abc import Callable, Iterator
from functools import wraps
from pprint import pformat
from typing import Any

from jinja2 import filters, pass_environment, tests

from anytok.chat.jinja import operations
from anytok.chat.jinja.operations import as_text, listed, refusal, rewritten, string_method
from anytok.chat.jinja.work import ITEM_COST, compared, small, spend, weigh

Function = Callable[..., Any]
_dump_plainly = json.JSONEncoder(ensure_ascii=False).encode


def _tojson(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> Any:
    if not (ensure_ascii or sort_keys) and indent is None and separators is None:
        return rewritten("tojson", _dump_plainly, value)

    def dump(value: Any) -> str:
        return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)

    per_item = ITEM_COST + sum(map(len, separators or ()))
    return rewritten("tojson", dump, value, per_item=per_item, per_level=_width(indent or 0))


def _width(indent: Any) -> int:
    return len(indent) if isinstance(indent, str) else max(int(indent), 0)


def _indent(text: Any, width: Any = 4, first: bool = False, blank: bool = False) -> Any:
    if isinstance(width, str) and width.strip():
        raise refusal("an indent that is not blank")
    spend((_width(width) + 1) * (len(string_method(str(text), "splitlines")) + 1))
    return rewritten("indent", lambda value: filters.do_indent(value, width, first, blank), text)


@pass_environment
def _join(environment: Any, value: Any, d: Any = "", attribute: Any = None) -> Any:
    items = listed(value, ITEM_COST + len(as_text(attribute or "")))
    if attribute is not None:
        items = list(map(filters.make_attrgetter(environment, attribute), items))
    return operations.join(as_text(d), list(map(as_text, items)))


def _replace(text: Any, old: Any, new: Any, count: int | None = None) -> Any:
    return operations.replaced(as_text(text), as_text(old), as_text(new), -1 if count is None else count)


@pass_environment
def _truncate(
    environment: Any, text: Any, length: int = 255, killwords: bool = False, end: str = "...", leeway: Any = None
) -> Any:
    result = filters.do_truncate(environment, compared(text), length, killwords, end, leeway)
    if result is text:
        return text
    return operations.add(operations.sliced(text, None, len(result) - len(end), None), end)


def _pprint(value: Any) -> Any:
    _pay_for_pprint(value, 0, 1)
    return rewritten("pprint", pformat, value)


def _pay_for_pprint(value: Any, indent: int, depth: int) -> None:
    """A value is formatted once for each level above it, and each of its words may get a line with the full indent."""
    if type(value) is dict:
        for key, item in value.items():
            _pay_for_pprint(key, indent, depth + 1)
            _pay_for_pprint(item, indent + len(repr(key)), depth + 1)
    elif isinstance(value, list | tuple):
        for item in value:
            _pay_for_pprint(item, indent, depth + 1)
    else:
        weigh(value)
    size = len(value) if isinstance(value, str) else 0
    spend(depth * (size + ITEM_COST) + (1 + size // 2) * indent)


def _round(value: Any, precision: int = 0, method: Any = "common") -> Any:
    operations.power(10, abs(precision))
    return filters.do_round(value + 0, precision, method)


def _rewriting(name: str) -> Function:
    return lambda value: rewritten(name, filters.FILTERS[name], as_text(value))


def _paying(function: Function, pay: Function) -> Function:
    """`function`, with its value put through `pay(value, the other arguments)` first."""
    at = int(hasattr(function, "jinja_pass_arg"))

    @wraps(function)
    def paid(*args: Any, **kwargs: Any) -> Any:
        value = pay(args[at], [*args[at + 1 :], *kwargs.values()])
        return small(function(*args[:at], value, *args[at + 1 :], **kwargs))

    return paid


def _for_items(value: Any, arguments: list[Any]) -> Any:
    cost = ITEM_COST + sum(len(argument) for argument in arguments if isinstance(argument, str))
    if value is None or isinstance(value, int | float):
        return value
    items = listed(value, cost)
    return items if isinstance(value, Iterator) else value


def _for_all(value: Any, arguments: list[Any]) -> Any:
    value = _for_items(value, arguments) if arguments or isinstance(value, Iterator) else value
    weigh((value, arguments))
    return value


def _for_sorting(value: Any, arguments: list[Any]) -> Any:
    return _for_all(_for_items(value, arguments), arguments)


def _for_comparing(value: Any, arguments: list[Any]) -> Any:
    for argument in arguments:
        compared(argument)
    return compared(value)


def _for_numbers(value: Any, arguments: list[Any]) -> Any:
    if isinstance(value, str) or any(isinstance(argument, list | tuple) for argument in arguments):
        raise TypeError("a number is needed")
    return _for_sorting(value, arguments)


def _narrowed(offered: dict[str, Any], free: str, paid: dict[Function, str]) -> dict[str, Any]:
    kept = {name: offered[name] for name in free.split()}
    return kept | {name: _paying(offered[name], pay) for pay, names in paid.items() for name in names.split()}


FILTERS = _narrowed(
    filters.FILTERS,
    "abs count d default first items last length",
    {
        _for_items: "map reject rejectattr reverse select selectattr",
        _for_all: "float int wordcount",
        _for_sorting: "dictsort groupby max min sort unique",
        _for_numbers: "sum",
    },
) | {
    **{name: _rewriting(name) for name in ("capitalize", "e", "escape", "lower", "safe", "title", "upper")},
    "center": lambda value, width=80: string_method(as_text(value), "center", width),
    "format": lambda value, *args, **kwargs: operations.modulo(as_text(value), kwargs or args),
    "indent": _indent,
    "join": _join,
    "list": lambda value: list(listed(value, ITEM_COST)),
    "pprint": _pprint,
    "replace": _replace,
    "round": _round,
    "string": as_text,
    "tojson": _tojson,
    "trim": operations.trimmed,
    "truncate": _truncate,
}
TESTS = _narrowed(
    tests.TESTS,
    "boolean callable defined escaped false float integer iterable mapping none number sameas sequence string true"
    " undefined",
    {
        _for_comparing: "!= < <= == > >= eq equalto filter ge greaterthan gt in le lessthan lt ne test",
        _for_all: "lower upper",
        _for_numbers: "divisibleby even odd",
    },
)
