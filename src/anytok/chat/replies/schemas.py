"""The types that tools' JSON schemas give their arguments."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

Types = tuple[str, ...]
TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
NULLS = ("null", "None")


class Schemas:
    def __init__(self, tools: Iterable[dict[str, Any]] | None) -> None:
        functions = [tool.get("function", tool) for tool in tools or ()]
        self.parameters: dict[str | None, Any] = {
            function["name"]: function.get("parameters")
            for function in functions
            if isinstance(function, dict) and isinstance(function.get("name"), str)
        }
        self._types: dict[tuple[str | None, str], Types] = {}

    def types(self, name: str | None, key: str) -> Types:
        """Empty if the schema doesn't say."""
        if (types := self._types.get((name, key))) is None:
            root = self.parameters.get(name)
            types = self._types[name, key] = tuple(_types(_follow(root, ["properties", key]), root, set()))
        return types

    def typed(self, name: str | None, key: str, value: Any, was_quoted: bool) -> Any:
        """A string that the model put in quotes stays one wherever it may."""
        types = self.types(name, key)
        if was_quoted and "string" in types:
            return value
        if isinstance(value, list) and "array" not in types:
            return [cast(item, types) if isinstance(item, str) else item for item in value]
        return cast(value, types) if isinstance(value, str) else value


def cast(text: str, types: Types, loads: Callable[[str], Any] = json.loads) -> Any:
    """`text` as the first of `types` that it spells, or else as it is."""
    for name in types:
        with suppress(ValueError, RecursionError):
            if name == "integer":
                with suppress(ValueError):
                    return int(text)
                if float(text).is_integer():
                    return int(float(text))
            elif name == "number" and math.isfinite(number := float(text)):
                return int(number) if number.is_integer() and "." not in text else number
            elif name == "boolean" and text.strip().lower() in _BOOLEANS:
                return _BOOLEANS[text.strip().lower()]
            elif name == "null" and text.strip() in NULLS:
                return None
            elif name in ("object", "array") and type(value := loads(text)) is (list if name == "array" else dict):
                return value
    return text


def _follow(node: Any, keys: Iterable[str]) -> Any:
    for key in keys:
        node = node.get(key) if isinstance(node, dict) else None
    return node


def _types(schema: Any, root: Any, seen: set[int]) -> Iterator[str]:
    if not isinstance(schema, dict) or id(schema) in seen:
        return
    seen.add(id(schema))
    declared = schema.get("type")
    if declared is None:
        values = [schema["const"]] if "const" in schema else _listed(schema.get("enum"))
        declared = [TYPE_NAMES.get(type(value)) for value in values]
    yield from (
        name for name in ([declared] if isinstance(declared, str) else _listed(declared)) if isinstance(name, str)
    )
    choices = [choice for union in ("anyOf", "oneOf", "allOf") for choice in _listed(schema.get(union))]
    if isinstance(reference := schema.get("$ref"), str) and reference.startswith("#"):
        choices.append(_follow(root, reference.split("/")[1:]))
    for choice in choices:
        yield from _types(choice, root, seen)
    if schema.get("nullable"):
        yield "null"


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []
