"""Tools as JSON schemas. A Python function is described as transformers' `get_json_schema` describes it."""

import inspect
import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from anytok.chat.plain import plain
from anytok.errors import TokenizerError

Schema = dict[str, Any]
_SCALARS: dict[Any, str] = {int: "integer", float: "number", str: "string", bool: "boolean", NoneType: "null"}
_TYPES = _SCALARS | {list: "array", tuple: "array", dict: "object"}
# Told by name, so that neither library is imported.
_MEDIA = {"PIL.Image.Image": "image", "torch.Tensor": "audio"}
_HEADING = re.compile("(Args|Returns|Raises):")
_ARGUMENT = re.compile(r"(\s*)(\w+)\s*(?:\([^()]*\))?:(.*)")
_CHOICES = re.compile(r"\(choices:(.*)\)\Z", re.IGNORECASE)


def read_tools(tools: Iterable[Any] | None) -> list[Schema] | None:
    if tools is None:
        return None
    schemas = [_describe(tool) if inspect.isfunction(tool) or inspect.ismethod(tool) else plain(tool) for tool in tools]
    if not all(type(schema) is dict for schema in schemas):
        raise TokenizerError("tools must be a list of JSON schemas, as dictionaries, or of Python functions")
    return schemas


def _describe(function: Callable[..., Any]) -> Schema:
    try:
        return {"type": "function", "function": _function_schema(function)}
    except (ValueError, NameError) as error:
        raise TokenizerError(
            f"the function {function.__name__} can't be a tool ({error}); correct it, or give its JSON schema"
        ) from None


def _function_schema(function: Callable[..., Any]) -> Schema:
    if not (docstring := inspect.getdoc(function)):
        raise ValueError("it has no docstring")
    summary, *rest = _HEADING.split(docstring)
    sections = dict(zip(rest[::2], rest[1::2], strict=True))
    described, hints = _argument_descriptions(sections.get("Args", "")), get_type_hints(function)
    properties, required = {}, []
    for at, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if name not in hints:
            if at == 0 and name in ("self", "cls"):
                continue
            raise ValueError(f"{name} has no type hint")
        if name not in described:
            raise ValueError(f"its docstring does not describe {name} under Args:")
        properties[name] = _type_schema(hints[name]) | _description(described[name])
        if parameter.default is parameter.empty:
            required.append(name)
    parameters = {"type": "object", "properties": properties} | ({"required": required} if required else {})
    schema = {"name": function.__name__, "description": summary.strip(), "parameters": parameters}
    # The model never writes what is returned, so a type that JSON lacks does no harm there.
    with suppress(KeyError, ValueError):
        returned = {"description": sections["Returns"].strip()} if "Returns" in sections else {}
        schema["return"] = _type_schema(hints["return"]) | returned
    return schema


def _argument_descriptions(section: str) -> dict[str, str]:
    """Each `name: text`, with the lines that go on from it."""
    lines: dict[str, list[str]] = {}
    current: list[str] = []
    indent = len(section)
    for line in filter(str.strip, section.split("\n")):
        if (argument := _ARGUMENT.fullmatch(line)) and len(argument[1]) <= indent:
            indent = len(argument[1])
            current = lines[argument[2]] = [argument[3].strip()]
        else:
            current.append(line.strip())
    return {name: " ".join(parts).strip() for name, parts in lines.items()}


def _description(text: str) -> Schema:
    if not (choices := _CHOICES.search(text)):
        return {"description": text}
    values = [value.strip() if isinstance(value, str) else value for value in json.loads(choices[1])]
    return {"enum": values, "description": text[: choices.start()].strip()}


def _type_schema(hint: Any) -> Schema:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if hint is Any:
        return {}
    if origin in (Union, UnionType):
        return _union([_type_schema(each) for each in arguments if each is not NoneType], NoneType in arguments)
    if origin is Literal:
        return _enumeration(list(arguments))
    if isinstance(origin, type) and issubclass(origin, Enum):
        return _enumeration([member.value for member in origin])
    name = _TYPES.get(origin) or _MEDIA.get(f"{getattr(hint, '__module__', '')}.{getattr(hint, '__name__', '')}")
    if name is None or (origin is tuple and (len(arguments) == 1 or ... in arguments)):
        raise ValueError(f"JSON has no type for {hint}")
    schema: Schema = {"type": name}
    if arguments and origin is tuple:
        schema["prefixItems"] = list(map(_type_schema, arguments))
    elif arguments:
        schema["items" if origin is list else "additionalProperties"] = _type_schema(arguments[-1])
    return schema


def _union(options: list[Schema], nullable: bool) -> Schema:
    if len(options) == 1:
        schema = options[0]
    elif all(list(option) == ["type"] and isinstance(option["type"], str) for option in options):
        schema = _one_of(sorted(option["type"] for option in options))
    else:
        schema = {"anyOf": options}
    return schema | {"nullable": True} if nullable else schema


def _enumeration(values: list[Any]) -> Schema:
    if not values or not all(type(value) in _SCALARS for value in values):
        raise ValueError(f"JSON can't offer a choice among {values}")
    return _one_of([_SCALARS[type(value)] for value in values]) | {"enum": values}


def _one_of(types: list[str]) -> Schema:
    distinct = list(dict.fromkeys(types))
    return {"type": distinct if len(distinct) > 1 else distinct[0]}
