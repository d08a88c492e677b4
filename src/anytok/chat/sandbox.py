"""What a template can reach: Jinja's sandbox, narrowed to the filters, tests and methods whose cost is known."""

import json
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import wraps
from string import Formatter
from types import BuiltinMethodType, MethodType
from typing import Any

from jinja2 import filters, nodes, pass_environment, tests
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import LoopContext, Macro, Undefined
from jinja2.sandbox import ImmutableSandboxedEnvironment, safe_range
from jinja2.utils import Cycler, Joiner

from anytok.chat import operations
from anytok.chat.authorship import Authored, part_of
from anytok.chat.operations import as_text, listed, refusal, rewritten, string_method
from anytok.chat.work import ITEM_COST, Namespace, compared, small, spend, weigh
from anytok.errors import TokenizerError

Function = Callable[..., Any]
LOOP_FIELDS = frozenset(["index", "index0", "revindex", "revindex0", "first", "last", "length"])
_COLLECTION_METHODS = frozenset(["get", "items", "keys", "values", "copy", "index", "count"])


class RejectedError(TokenizerError):
    """The template itself turned the conversation down."""


class ListLoop(LoopContext):
    """The `loop` over a list, which need not look ahead as it goes."""

    def __init__(self, items: list[Any]) -> None:
        self._iterable = self._items = items
        self._length = len(items)
        self.depth0 = 0

    def __iter__(self) -> Any:
        for self.index0, item in enumerate(self._items):  # noqa: B020
            yield item, self

    @property
    def last(self) -> bool:
        return self.index == self._length

    @property
    def previtem(self) -> Any:
        return self._items[self.index0 - 1] if self.index0 else Undefined("there is no previous item")

    @property
    def nextitem(self) -> Any:
        return Undefined("there is no next item") if self.last else self._items[self.index]


def loop_over(items: Any, undefined: type[Undefined]) -> LoopContext:
    return ListLoop(items) if type(items) is list else LoopContext(items, undefined)


def attribute(value: Any, name: str) -> Any:
    if type(value) is Namespace:
        return value.values[name] if name in value.values else Undefined(obj=value, name=name)
    return ENVIRONMENT.getattr(value, name)


def item(value: Any, key: Any) -> Any:
    if type(key) is int and type(value) in (list, Authored) and -len(value) <= key < len(value):
        return value[key] if type(value) is list else part_of(value, key)
    if type(value) is Namespace and isinstance(key, str):
        return attribute(value, compared(key))
    return ENVIRONMENT.getitem(value, compared(key))


def call_method(owner: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    if isinstance(owner, str) and hasattr(str, name):
        if name == "format":
            return operations.formatted(Formatter(), owner, args, kwargs)
        return string_method(owner, name, *args, **kwargs)
    if type(owner) in (dict, list, tuple) and name in _COLLECTION_METHODS and hasattr(owner, name):
        if name in ("index", "count", "copy"):
            compared(owner)
        if args:
            compared(args[0])
        return getattr(owner, name)(*args, **kwargs)
    if isinstance(owner, LoopContext | Cycler) and name in ("cycle", "changed", "next", "reset"):
        return getattr(owner, name)(*compared(args), **kwargs)
    callee = attribute(owner, name)
    if isinstance(callee, BuiltinMethodType | MethodType) and callee.__self__ is owner:
        raise refusal(f"the method {name}")
    return call(callee, *args, **kwargs)


def call(callee: Any, /, *args: Any, **kwargs: Any) -> Any:
    if isinstance(callee, BuiltinMethodType | MethodType):
        return call_method(callee.__self__, callee.__name__, *args, **kwargs)
    if not (isinstance(callee, Macro | Joiner | Undefined) or any(callee is known for known in GLOBALS.values())):
        raise TypeError(f"a {type(callee).__name__} can't be called")
    spend(ITEM_COST)
    if callee is dict or callee is Namespace:
        args = tuple(map(operations.searched, args))
        spend(ITEM_COST * sum(map(len, args)))
    return callee(*args, **kwargs)


def _raise_exception(message: Any) -> None:
    raise RejectedError(f"the chat template rejects this conversation: {as_text(message)[:300]!r}")


def _strftime_now(format: str) -> str:
    # Python gives up on a result of more than 256 times the format's length.
    spend(256 * len(format))
    return datetime.now().strftime(format)


GLOBALS: dict[str, Any] = {
    "range": safe_range,
    "dict": dict,
    "namespace": Namespace,
    "cycler": Cycler,
    "joiner": Joiner,
    "raise_exception": _raise_exception,
    "strftime_now": _strftime_now,
}


def _tojson(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> Any:
    def dump(value: Any) -> str:
        return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)

    per_item = ITEM_COST + sum(map(len, separators or ()))
    return rewritten("tojson", dump, value, per_item=per_item, per_level=_width(indent or 0))


def _width(indent: Any) -> int:
    return len(indent) if isinstance(indent, str) else max(int(indent), 0)


def _indent(text: Any, width: Any = 4, first: bool = False, blank: bool = False) -> Any:
    if isinstance(width, str) and width.strip():
        raise refusal("an indent that is not blank")
    spend((_width(width) + 1) * (len(string_method(text, "splitlines")) + 1))
    return rewritten("indent", lambda value: filters.do_indent(value, width, first, blank), text)


@pass_environment
def _join(environment: Any, value: Any, d: Any = "", attribute: Any = None) -> Any:
    items = listed(value, ITEM_COST + len(as_text(attribute or "")))
    if attribute is not None:
        items = list(map(filters.make_attrgetter(environment, attribute), items))
    return operations.join(as_text(d), list(map(as_text, items)))


def _replace(text: Any, old: Any, new: Any, count: int | None = None) -> Any:
    return operations.replaced(as_text(text), as_text(old), as_text(new), -1 if count is None else count)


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


class _Generation(Extension):
    """`{% generation %}`, with which a template marks what the assistant writes. It parses to a `Scope`."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        next(parser.stream)
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True))


class _Environment(ImmutableSandboxedEnvironment):
    concat = staticmethod(operations.captured)  # type: ignore[assignment]

    def wrap_str_format(self, value: Any) -> None:
        """`call` takes every method to `call_method`, which formats safely."""


ENVIRONMENT = _Environment(
    trim_blocks=True, lstrip_blocks=True, optimized=False, extensions=[_Generation, loopcontrols]
)
ENVIRONMENT.filters = _narrowed(
    filters.FILTERS,
    "abs count d default first items last length",
    {
        _for_items: "list map reject rejectattr reverse select selectattr",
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
    "replace": _replace,
    "round": _round,
    "string": as_text,
    "tojson": _tojson,
    "trim": operations.trimmed,
}
ENVIRONMENT.tests = _narrowed(
    tests.TESTS,
    "boolean callable defined escaped false float integer iterable mapping none number sameas sequence string true"
    " undefined",
    {
        _for_comparing: "!= < <= == > >= eq equalto filter ge greaterthan gt in le lessthan lt ne test",
        _for_all: "lower upper",
        _for_numbers: "divisibleby even odd",
    },
)
