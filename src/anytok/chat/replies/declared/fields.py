"""A `response_template`, checked, and the value of each of its fields."""

import json
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, Literal

import msgspec
import regex

from anytok import limits
from anytok.chat.replies.declared.calls import read_call_list
from anytok.chat.replies.literals import Dialect, Syntax, loads
from anytok.chat.replies.markers import SPELT
from anytok.errors import UnsupportedError

PLACEHOLDER = re.compile(r"\{(\w+(?:\.\w+)*)\}")
Kind = Literal["text", "int", "float", "bool", "json", "xml-inline", "kv-lines", "python-call-list"]


class _Strict(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    pass


class ValueParser(_Strict, frozen=True):
    name: Kind = "text"
    args: "Arguments" = msgspec.field(default_factory=lambda: Arguments())  # noqa: PLW0108


class Choice(_Strict, frozen=True):
    group: str
    parsers: dict[str, ValueParser | None]


class Arguments(_Strict, frozen=True):
    strip: bool = True
    unquoted_keys: bool = False
    string_delims: tuple[tuple[str, str], ...] = ()
    allow_non_json: bool = False
    tag_pattern: str | None = None
    value_parser: ValueParser | None = None
    value_parser_by: Choice | None = None
    merge_duplicates: bool = False
    line_sep: str = "\n"
    kv_sep: str = ":"

    @property
    def dialect(self) -> Dialect:
        return Dialect(bare_keys=self.unquoted_keys, quotes=self.string_delims)


class Field(_Strict, frozen=True):
    open: str | list[str] | None = None
    open_pattern: str | None = None
    close: str | list[str] | None = None
    close_pattern: str | None = None
    content: Kind = "text"
    content_args: Arguments = msgspec.field(default_factory=Arguments)
    repeats: bool = False
    join: str | None = None
    optional: bool = True
    transform: Any = None
    transform_each: bool = False


class Declaration(_Strict, frozen=True):
    fields: dict[str, Field]
    version: Literal[1] = 1
    defaults: dict[str, Any] = msgspec.field(default_factory=dict)
    start_anchor: str | list[str] | None = None
    start_anchor_pattern: str | None = None


def unusable(cause: object) -> UnsupportedError:
    return UnsupportedError(f"the response_template can't be used ({cause}); correct it, or pass another as template=")


def read_declaration(source: str) -> Declaration:
    try:
        declaration = msgspec.json.decode(source, type=Declaration)
    except (msgspec.DecodeError, RecursionError) as error:
        raise unusable(error) from None
    if (
        not declaration.fields
        or sum(each.open is each.open_pattern is None for each in declaration.fields.values()) > 1
    ):
        raise unusable("it needs a field, and all but one need `open` or `open_pattern`")
    for name, field in declaration.fields.items():
        if (field.join is not None and not field.repeats) or (field.transform_each and field.transform is None):
            raise unusable(f"in {name!r}, `join` needs `repeats` and `transform_each` needs `transform`")
        _map_strings(field.transform, _check_placeholder)
        _check_parser(ValueParser(field.content, field.content_args))
    return declaration


def _check_placeholder(text: str) -> None:
    if PLACEHOLDER.search(text) and not PLACEHOLDER.fullmatch(text):
        raise unusable(f"the transform {text!r} mixes a placeholder with text")


def _check_parser(parser: ValueParser) -> None:
    args, choice = parser.args, parser.args.value_parser_by
    groups = {"key", choice.group} if choice else {"key"}
    if parser.name == "xml-inline" and not groups <= compiled(args.tag_pattern or "").groupindex.keys():
        raise unusable(f"xml-inline needs a `tag_pattern` with the groups {sorted(groups)}")
    if not all([args.line_sep, args.kv_sep, *(quote for pair in args.string_delims for quote in pair)]):
        raise unusable("a separator or a string's delimiter is empty")
    for inner in filter(None, [args.value_parser, *(choice.parsers.values() if choice else ())]):
        _check_parser(inner)


@lru_cache(maxsize=256)
def compiled(pattern: str) -> "regex.Pattern[str]":
    try:
        return regex.compile(pattern, regex.DOTALL)
    except (regex.error, RecursionError) as error:
        raise unusable(f"the pattern {pattern!r}: {error}") from None


def seconds_for(text: str) -> float:
    return limits.BACKTRACKING_SECONDS + limits.BACKTRACKING_SECONDS_PER_CHAR * len(text)


def value_of(field: Field, text: str, captures: dict[str, str]) -> Any:
    """Raises ValueError if the text is not of the field's kind."""
    value = _parse(text, ValueParser(field.content, field.content_args))
    if field.transform_each:
        if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
            raise ValueError("expected a list of objects")
        value = [_transformed(field.transform, captures | item) for item in value]
    elif field.transform is not None:
        value = _transformed(field.transform, {**captures, "content": value})
    return _map_strings(value, lambda text: text.replace(SPELT, ""), keys=True)


def _map_strings(value: Any, change: Callable[[str], Any], keys: bool = False) -> Any:
    if isinstance(value, dict):
        return {change(key) if keys else key: _map_strings(item, change, keys) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_strings(item, change, keys) for item in value]
    return change(value) if isinstance(value, str) else value


def _transformed(transform: Any, scope: Mapping[str, Any]) -> Any:
    def fill(text: str) -> Any:
        if not PLACEHOLDER.fullmatch(text):
            return text
        value: Any = scope
        for key in text[1:-1].split("."):
            if not isinstance(value, dict) or key not in value:
                raise ValueError(f"expected {key!r}")
            value = value[key]
        return value

    return _map_strings(transform, fill)


_syntax = lru_cache(maxsize=64)(Syntax)


def _parse(text: str, parser: ValueParser | None) -> Any:
    if parser is None:
        return text
    args = parser.args
    bare = text.strip() if args.strip else text
    match parser.name:
        case "text":
            return bare
        case "int":
            return int(bare)
        case "float":
            return float(bare)
        case "bool":
            return bare.lower() in ("true", "1")
        case "json":
            try:
                return loads(text, _syntax(args.dialect)) if any(args.dialect) else json.loads(text)
            except (ValueError, RecursionError) as error:
                if args.allow_non_json:
                    return bare
                raise ValueError(f"expected JSON: {error}") from None
        case "xml-inline":
            return _tagged(text, args)
        case "kv-lines":
            lines = (line.strip() if args.strip else line for line in text.split(args.line_sep))
            pairs = (line.split(args.kv_sep, 1) for line in lines if args.kv_sep in line)
            stripped = (map(str.strip, pair) if args.strip else pair for pair in pairs)
            return {key: _parse(value, args.value_parser) for key, value in stripped}
        case "python-call-list":
            return read_call_list(text)


def _tagged(text: str, args: Arguments) -> dict[str, Any]:
    source, choice = args.tag_pattern or "", args.value_parser_by
    found: dict[str, list[Any]] = {}
    passed, end = [], 0
    for tag in compiled(source).finditer(text, timeout=seconds_for(text)):
        parser = choice.parsers.get(tag[choice.group], args.value_parser) if choice else args.value_parser
        found.setdefault(tag["key"] or "", []).append(_parse(tag.groupdict().get("value") or "", parser))
        passed.append(text[end : tag.start()])
        end = tag.end()
    # An argument that is opened and never closed must not just go missing.
    opener = re.match(r"(?:[^\\()[\]{}.*+?|^$](?![*?{]))*", source)
    if opener and len(opener[0]) > 1 and any(opener[0] in each for each in [*passed, text[end:]]):
        raise ValueError(f"expected the end of an argument that {opener[0]!r} opens")
    return {key: values if args.merge_duplicates and values[1:] else values[-1] for key, values in found.items()}
