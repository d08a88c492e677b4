"""Messages, tools and variables as a template gets them: fresh copies of plain data."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import product
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from anytok.chat.jinja.authorship import authored
from anytok.errors import TokenizerError

if TYPE_CHECKING:
    from anytok.chat.habits import Habits

Message = dict[str, Any]
# A template may build a token's name from one of these, as in `'<|' + role + '|>'`, so they count as its own text.
ROLES = {
    role: authored(role)
    for role in ("system", "developer", "user", "assistant", "tool", "function", "ipython", "observation")
}
_PART_TYPES = {kind: authored(kind) for kind in ("image", "audio", "video")}
# In these roles' content, structural tokens such as `<think>` are meant as tokens.
_STRUCTURED_ROLES = frozenset(["system", "developer", "assistant"])
_REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")


class _Opaque:
    """Stands for an object that is not data, such as an image. A template may pass it by, but not write it."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def __repr__(self) -> str:
        raise TokenizerError(f"the chat template writes a value of type {self._kind}; give it as a str")


def plain(value: Any) -> Any:
    """`value` made of JSON's types alone, so that a template can reach no method of the caller's objects."""
    if value is None or type(value) in (str, int, float, bool, _Opaque):
        return value
    if isinstance(value, dict | Mapping):
        return {plain(key): item if type(item) is str else plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return tuple(map(plain, value)) if isinstance(value, tuple) else list(map(plain, value))
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if callable(getattr(value, "model_dump", None)):
        return plain(value.model_dump())
    # pandas gives lists as arrays. One of more dimensions, or of floats, holds an image or a sound.
    is_numpy = type(value).__module__ == "numpy" and hasattr(value, "tolist")
    if is_numpy and (value.ndim == 0 or (value.ndim == 1 and value.dtype.kind != "f")):
        return plain(value.tolist())
    return _Opaque(type(value).__name__)


def read_tools(tools: Iterable[Any] | None) -> list[dict[str, Any]] | None:
    if tools is None:
        return None
    schemas = list(map(plain, tools))
    if not all(type(schema) is dict for schema in schemas):
        raise TokenizerError("tools must be a list of JSON schemas; describe each function with a dictionary")
    return schemas


def read_messages(given: Iterable[Any], habits: Habits) -> list[Message]:
    structural = habits.structural
    messages: list[Message] = []
    for message in given:
        # The usual message needs nothing but a copy.
        if (
            type(message) is dict
            and len(message) == 2
            and type(content := message.get("content")) is str
            and type(role := message.get("role")) is str
            and role in ROLES
            and not (structural and role in _STRUCTURED_ROLES and structural.search(content))
        ):
            messages.append({**message, "role": ROLES[role]})
        else:
            messages.append(_read(message, len(messages), habits))
    if not messages:
        raise TokenizerError("the conversation is empty; give at least one message")
    return messages


def _read(given: Any, number: int, habits: Habits) -> Message:
    fields = plain(given)
    if type(fields) is list:
        raise TokenizerError("chat takes one conversation; for several, call chat_batch")
    if type(fields) is not dict or type(role := fields.get("role")) is not str:
        raise TokenizerError(f'message {number} has no role; give a list of {{"role": ..., "content": ...}}')

    def vouch(text: Any) -> Any:
        return habits.vouch(text) if role in _STRUCTURED_ROLES and type(text) is str else text

    # As in transformers, a field that is None is left out, and reasoning goes by each name that templates know.
    message = {key: value for key, value in fields.items() if value is not None}
    message["role"] = ROLES.get(role, role)
    if reasonings := {key: vouch(message[key]) for key in _REASONING_FIELDS if key in message}:
        first = next(iter(reasonings.values()))
        message = {"thinking": first, **message, **reasonings, "reasoning_content": first}
    content = message.get("content")
    if type(content) is _Opaque:
        raise TokenizerError(
            f"the content of message {number} is of type {content._kind}; give a str or a list of parts"
        )
    if isinstance(content, list | tuple) and all(type(part) is dict and "type" in part for part in content):
        if not habits.takes_parts(role):
            message["content"] = vouch(_text_of(content, number))
            return message
        for part in content:
            part["type"] = _PART_TYPES.get(str(part["type"]), part["type"])
            if "text" in part:
                part["text"] = vouch(part["text"])
    elif content is not None:
        message["content"] = vouch(content)
    return message


def _text_of(parts: Iterable[dict[str, Any]], number: int) -> str:
    for part in parts:
        if type(part.get("text")) is not str:
            raise TokenizerError(
                f"message {number} has a part of type {part['type']!r}, but the template takes only text; remove it"
            )
    return "".join(part["text"] for part in parts)


def reshaped(messages: list[Message]) -> Iterator[list[Message]]:
    """The same conversation with its tool calls in each other shape that some template insists on."""
    if not any("tool_calls" in message for message in messages):
        return
    blanks: list[Message] = [{}, {"content": None}, {"content": ""}]
    for blank, flip in list(product(blanks, (False, True)))[1:]:
        yield [_reshape(message, blank, flip) if "tool_calls" in message else message for message in messages]


def _reshape(message: Message, blank: Message, flip: bool) -> Message:
    calls = plain(message["tool_calls"])
    for call in calls if flip and type(calls) is list else ():
        function = call.get("function", call) if type(call) is dict else None
        if type(function) is dict and (arguments := function.get("arguments")) is not None:
            with suppress(TypeError, ValueError):
                flipped = json.loads(arguments) if type(arguments) is str else json.dumps(arguments, ensure_ascii=False)
                function["arguments"] = flipped
    return blank | message | {"tool_calls": calls}
