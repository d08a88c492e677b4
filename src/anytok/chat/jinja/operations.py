"""A template's operators and string methods, each metered and keeping track of authorship."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import chain
from string import Formatter
from typing import Any

from anytok.chat.jinja.authorship import (
    OWN_RUN,
    Authored,
    Given,
    authored,
    disowned,
    followed,
    given,
    joined,
    own_of,
    part_of,
    pieces_of,
    separated,
    tags_in,
)
from anytok.chat.jinja.work import ITEM_COST, SCANNED_PER_UNIT, WORK, compared, small, spend, weigh
from anytok.errors import UnsupportedError

TEXT_TYPES = frozenset([str, Authored, Given])
_PERCENT_FLAGS = re.compile(r"[%)]([-#+ .*\d]+)")
# Where a format string takes in other text.
_PERCENT_FIELD = re.compile(r"(%(?:\([^)%]*\))?[-#+ .\d]*.?)")
_BRACE_FIELD = re.compile(r"(\{\{|\{[^{}]*\}?)")
STRIPS = frozenset(["strip", "lstrip", "rstrip"])
_SPLITS = frozenset(["split", "rsplit", "splitlines"])
_BACKWARD = frozenset(["rsplit", "rfind", "rindex", "rpartition"])
_PADS = frozenset(["center", "ljust", "rjust", "zfill"])
_CASES = frozenset(["lower", "upper", "title", "capitalize", "casefold", "swapcase"])
_QUERIES = frozenset(
    ["startswith", "endswith", "find", "index", "count", *(name for name in dir(str) if name.startswith("is"))]
)
_CUTS = _SPLITS | _BACKWARD | {"partition", "removeprefix", "removesuffix"}


def refusal(what: str) -> UnsupportedError:
    return UnsupportedError(f"the chat template uses {what}, which anytok does not run; pass another as template=")


def rewritten(name: str, operation: Callable[[Any], Any], value: Any, **weights: int) -> Any:
    """The text that `operation` makes of `value`, for an operation that neither cuts text nor multiplies it."""
    sources = weigh(value, **weights)
    result = operation(value)
    spend(len(result))
    if not sources:
        return result
    owns = [source.own for source in sources if type(source) is Authored and OWN_RUN.search(source.own)]
    if type(value) is Authored and type(result) is str and value.own == value and len(result) == len(value):
        return authored(result)
    tags = tags_in(sources)
    if len(tags) > 1:
        WORK.get().mixed.update(tags)
    if owns:
        if (traced := followed(result, operation, value, tags)) is not None:
            return traced
        WORK.get().lost.append((name, "\0".join(owns), result))
    if type(result) is not str and tags:
        # Text that is marked safe must stay of its type, which has no room for tags.
        WORK.get().marked_safe.update(tags)
        return result
    return given(result, tags) if tags else result


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    # A number can't hold a token's text, but a template may build a token's name with one.
    if type(value) is int:
        return authored(str(value))
    text: str = rewritten("a list or a dictionary as text", str, value)
    return text


def concatenate(*parts: str) -> str:
    if len(parts) == 1 and type(parts[0]) in TEXT_TYPES:
        return parts[0]
    spend(sum(map(len, parts)))
    return joined(parts)


def captured(outputs: Iterable[tuple[str, ...]]) -> str:
    """The text of a macro or a block."""
    return concatenate(*filter(None, chain.from_iterable(outputs)))


def add(*terms: Any) -> Any:
    size = 0
    for term in terms:
        if type(term) not in TEXT_TYPES:
            return reduce(_add_two, terms)
        size += len(term)
    spend(size)
    return joined(terms)


def written_sum(*terms: Any) -> str:
    """A sum that is output. If one term is marked safe, Jinja escapes the others."""
    marked: Any = next((term for term in terms if isinstance(term, str) and hasattr(term, "__html__")), None)
    if marked is None or not all(isinstance(term, str) for term in terms):
        return as_text(add(*terms))
    return concatenate(*(rewritten("+", lambda term: str(marked.escape(term)), term) for term in terms))


def _add_two(left: Any, right: Any) -> Any:
    if isinstance(left, str) and isinstance(right, str):
        return rewritten("+ on escaped text", lambda pair: pair[0] + pair[1], (left, right))
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        spend(2 * (len(left) + len(right)))
    return small(left + right)


def subtract(left: Any, right: Any) -> Any:
    return small(compared(left) - compared(right))


def multiply(left: Any, right: Any) -> Any:
    repeated, times = (right, left) if isinstance(left, int) else (left, right)
    if isinstance(repeated, str | list | tuple) and isinstance(times, int):
        spend(len(repeated) * max(times, 0) * (1 if isinstance(repeated, str) else 2))
        if type(repeated) is Authored or type(repeated) is Given:
            return authored(repeated * times, own_of(repeated) * times)
    return small(left * right)


def power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int) and exponent > 0:
        spend(base.bit_length() * exponent * ITEM_COST)
    return small(base**exponent)


def modulo(left: Any, right: Any) -> Any:
    if not isinstance(left, str):
        return left % right
    spend(ITEM_COST * (left.count("%") + left.count(")")))
    _pay_for_fields(left.count("%"), _PERCENT_FLAGS.findall(left), right)
    return rewritten("%", lambda pair: operator.mod(*pair), (_with_fields(left, _PERCENT_FIELD), right))


def formatted(formatter: Formatter, text: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    spend(ITEM_COST * text.count("{"))
    fields = [(name, spec or "") for _, name, spec, _ in formatter.parse(text) if name is not None]
    if any("." in name or "[" in name for name, _ in fields):
        raise refusal("a look-up inside a format string")
    _pay_for_fields(len(fields), [spec for _, spec in fields], (args, kwargs))
    return rewritten(
        "format", lambda given: formatter.vformat(*given), (_with_fields(text, _BRACE_FIELD), args, kwargs)
    )


def _with_fields(text: str, field: re.Pattern[str]) -> str:
    return disowned(text, field) if type(text) is Authored else text


def _pay_for_fields(count: int, specs: list[str], values: Any) -> None:
    if any("*" in spec or "{" in spec for spec in specs):
        raise refusal("a computed width in a format string")
    spend(sum(int(width) for spec in specs for width in re.findall(r"\d+", spec)))
    for _ in range(count):
        weigh(values)


def sliced(value: Any, start: Any, stop: Any, step: Any) -> Any:
    where = slice(start, stop, step)
    result = part_of(value, where) if isinstance(value, str) else value[where]
    spend(len(result) * (1 if isinstance(result, str) else 2))
    if isinstance(value, str) and len(result) < len(value):
        WORK.get().note_cut(value)
    return result


def _note_cut(text: str, separator: str | None) -> None:
    work = WORK.get()
    work.note_cut(text)
    work.note_separator(separator)


def listed(value: Any, cost: int) -> list[Any]:
    """The items of `value`, at `cost` each."""
    items = list(value) if isinstance(value, Iterator) else value
    spend(len(items) * (cost + ITEM_COST * isinstance(items, str)))
    if isinstance(items, str):
        return [part_of(items, at) for at in range(len(items))]
    return items if type(items) is list else list(items)


def listed_unpaid(value: Any) -> Any:
    """For a loop that pays as it goes."""
    return value if type(value) in (list, range) else listed(value, 1)


def searched(container: Any) -> Any:
    """The right side of `in`."""
    if type(container) is dict or (type(container) is Given and len(container) <= 256):
        return container
    return compared(list(container) if isinstance(container, Iterator) else container)


def string_method(text: str, name: str, /, *args: Any, **kwargs: Any) -> Any:
    if name in _QUERIES:
        for argument in args:
            compared(argument)
        answer = getattr(compared(text), name)(*args, **kwargs)
        if answer is True and args and type(args[0]) is Authored:
            # What a text is found to start or end with may be sliced off next.
            WORK.get().note_separator(args[0])
        return answer
    if name in STRIPS:
        return stripped(text, name, *args, **kwargs)
    if name in _CUTS:
        return _cut(text, name, args, kwargs)
    if name in _CASES or name in _PADS:
        spend(max(operator.index(args[0]), 0) if args else 0)
        return rewritten(name, lambda value: getattr(value, name)(*args, **kwargs), text)
    if name == "replace":
        return replaced(text, *args, **kwargs)
    if name == "join":
        return join(text, *args, **kwargs)
    raise refusal(f"the string method {name}")


def stripped(text: str, name: str, chars: Any = None, /) -> str:
    # This may compare each character of the text with each of `chars`.
    spend(len(text) * (1 + len(chars or "") // SCANNED_PER_UNIT) + len(chars or ""))
    result: str = getattr(text, name)(chars)
    if len(result) == len(text):
        return text
    return given(result, text.tag) if type(text) is Given else pieces_of(text, [result])[0]


def _cut(text: str, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    sought = args[0] if args else kwargs.get("sep")
    width = len(sought) if isinstance(sought, str) else 0
    # These may compare each character of the text with each one sought.
    cost = len(text) * (1 + width // SCANNED_PER_UNIT if name in _BACKWARD else 1)
    if name in _SPLITS:
        cost += ITEM_COST * text.count(sought) if sought else ITEM_COST // 4 * len(text)
    spend(cost + width)
    result = getattr(text, name)(*args, **kwargs)
    if type(text) not in (Authored, Given) or isinstance(result, int):
        return result
    if sought is None or sought in text:
        _note_cut(text, sought if type(sought) in TEXT_TYPES else None)
    if name == "removeprefix":
        return part_of(text, slice(len(text) - len(result), None))
    if isinstance(result, str):
        return pieces_of(text, [result])[0]
    return type(result)(pieces_of(text, result, width if name in _SPLITS else 0))


def trimmed(value: Any, chars: Any = None) -> Any:
    """The filter `trim`, which many templates apply to every message."""
    if type(value) is Given and chars is None and not (value[0].isspace() or value[-1].isspace()):
        return value
    return stripped(as_text(value), "strip", chars)


def replaced(text: str, old: str, new: str, count: int = -1) -> Any:
    spend(len(text) + len(old) + (ITEM_COST + len(new)) * text.count(old))
    if type(text) not in TEXT_TYPES:
        return rewritten("replace", lambda pair: pair[0].replace(old, pair[1], count), (text, new))
    if old and old in text:
        _note_cut(text, old)
    pieces = text.split(old, count) if old else ["", *text, ""]
    if not old and 0 <= count <= len(text):
        pieces[count:] = ["".join(pieces[count:])]
    return separated(new, pieces_of(text, pieces, len(old)))


def join(separator: str, items: Any) -> Any:
    parts = listed(items, ITEM_COST + len(separator))
    spend(sum(map(len, parts)))
    if type(separator) not in TEXT_TYPES:
        return rewritten("join", lambda pair: pair[0].join(pair[1]), (separator, parts))
    return separated(separator, parts)
