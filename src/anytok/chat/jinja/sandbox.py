"""What a template can reach: Jinja's sandbox, narrowed to the functions and methods whose cost is known."""

from datetime import datetime
from string import Formatter
from types import BuiltinMethodType, MethodType
from typing import Any

from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import LoopContext, Macro, Undefined
from jinja2.sandbox import ImmutableSandboxedEnvironment, safe_range
from jinja2.utils import Cycler, Joiner

from anytok.chat.jinja import operations
from anytok.chat.jinja.authorship import Authored, Given, part_of
from anytok.chat.jinja.filters import FILTERS, TESTS
from anytok.chat.jinja.operations import as_text, refusal, string_method
from anytok.chat.jinja.work import ITEM_COST, Namespace, compared, spend
from anytok.errors import TokenizerError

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
    if type(key) is int and type(value) in (list, Authored, Given) and -len(value) <= key < len(value):
        return value[key] if type(value) is list else part_of(value, key)
    if type(value) is Namespace and isinstance(key, str):
        return attribute(value, compared(key))
    return ENVIRONMENT.getitem(value, compared(key))


def item_of_list(value: Any, index: Any) -> Any:
    return item(value, index) if type(value) is list else None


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
    if name == "fromkeys" and (owner is dict or type(owner) is dict):
        return dict.fromkeys(compared(operations.listed(args[0], ITEM_COST)), *args[1:], **kwargs)
    if isinstance(owner, LoopContext | Cycler) and name in ("cycle", "changed", "next", "reset"):
        return getattr(owner, name)(*compared(args), **kwargs)
    callee = attribute(owner, name)
    if isinstance(callee, BuiltinMethodType | MethodType) and callee.__self__ is owner:
        raise refusal(f"the method {name}")
    return call(callee, *args, **kwargs)


def _get(owner: Any, name: str, /, *args: Any) -> Any:
    return owner.get(*args) if type(owner) is dict else call_method(owner, name, *args)


def _has_affix(owner: Any, name: str, /, *args: Any) -> Any:
    if type(owner) is Given and not getattr(owner, name)(*args):
        return False
    return call_method(owner, name, *args)


def _strip(owner: Any, name: str, /, *args: Any) -> Any:
    return operations.stripped(owner, name, *args) if type(owner) is Given else call_method(owner, name, *args)


# `call_method` for the commonest methods, where the first argument is a constant and so is paid for already.
SHORTCUTS = {"get": _get, "startswith": _has_affix, "endswith": _has_affix} | dict.fromkeys(operations.STRIPS, _strip)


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
ENVIRONMENT.filters, ENVIRONMENT.tests = FILTERS, TESTS
