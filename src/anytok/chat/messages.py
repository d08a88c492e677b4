"""Messages as a template gets them: fresh copies of plain data, with each text tagged, in the shape that it takes."""

from __future__ import annotations

import json
from contextlib import suppress
from itertools import takewhile
from math import isnan
from typing import TYPE_CHECKING, Any

from anytok.chat.jinja.authorship import Given, authored, separated
from anytok.chat.losses import ASSISTANT_TAGS, CONTENT, MOST_INPUTS, OTHER_TAGS, REASONING, Inputs, has_text, left_out
from anytok.chat.plain import Opaque, plain
from anytok.errors import TokenizerError

if TYPE_CHECKING:
    from anytok.chat.habits import Habits

Message = dict[str, Any]
RESULT_ROLES = ("tool", "function", "ipython", "observation")
# A template may build a token's name from one of these, as in `'<|' + role + '|>'`, so they count as its own text.
ROLES = {role: authored(role) for role in ("system", "developer", "user", "assistant", *RESULT_ROLES)}
_PART_TYPES = {kind: authored(kind) for kind in ("image", "audio", "video")}
_MEDIA = (*_PART_TYPES, "file")
# In these roles' content, structural tokens such as `<think>` are meant as tokens.
_STRUCTURED_ROLES = frozenset(["system", "developer", "assistant"])
REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")
_KNOWN_FIELDS = frozenset(["role", "content", "tool_calls", "weight", "id", *REASONING_FIELDS])
# These only say which call a result belongs to, as its place does.
_RESULT_FIELDS = _KNOWN_FIELDS | {"name", "tool_call_id"}
_CALL_FIELDS = frozenset(["name", "arguments", "id", "type", "index"])
# These must be written. Any other field that a template reads may be only a switch.
_SPOKEN_FIELDS = frozenset(["name", "refusal", "function_call", "tool_plan", "tool_responses", "tools"])


class Reader:
    """Reads one conversation, and notes its texts in `inputs`.

    If it `adapts`, it gives each message the shape that the template wants. If it is `strict`, it refuses a part
    that has no text to follow, such as an image, unless the template is known to write such parts.
    """

    def __init__(self, habits: Habits, inputs: Inputs, adapts: bool, strict: bool) -> None:
        self._habits, self._inputs, self._adapts, self._strict = habits, inputs, adapts, strict
        # The numbers of the messages that have several calls.
        self._parallel: list[int] = []

    def read(self, conversation: list[Any]) -> list[Message]:
        if not conversation:
            raise TokenizerError("the conversation is empty; give at least one message")
        inputs, structural = self._inputs, self._habits.structural
        roles = self._habits.roles_as_given if self._adapts else ROLES
        messages: list[Message] = []
        for number, message in enumerate(conversation):
            # The usual message needs only a copy and a tag, which is `Inputs.add` written out.
            if (
                type(message) is dict
                and len(message) == 2
                and type(content := message.get("content")) is str
                and type(role := message.get("role")) is str
                and content
                and role in roles
                and (count := len(inputs)) < MOST_INPUTS
                and not (structural and role in _STRUCTURED_ROLES and structural.search(content))
            ):
                text = Given(content)
                text.tag = tag = chr((ASSISTANT_TAGS if role == "assistant" else OTHER_TAGS) + count)
                inputs[tag] = number, CONTENT, text
                copy = message.copy()
                copy["role"], copy["content"] = roles[role], text
                messages.append(copy)
            else:
                messages.append(self._message(message, number, number + 1 == len(conversation)))
        for number in self._parallel:
            self._order_results(messages, number)
        return messages

    def _order_results(self, messages: list[Message], number: int) -> None:
        """Where only its place shows which call a result answers, results must stand in the order of the calls."""
        following = map(messages.__getitem__, range(number + 1, len(messages)))
        results = list(takewhile(lambda message: message["role"] in RESULT_ROLES, following))
        calls = messages[number]["tool_calls"]
        ids, names = [call.get("id") for call in calls], [call.get("function", call).get("name") for call in calls]
        keys = {"tool_call_id": ids, "name": names}
        orders = {field: order for field in keys if (order := _places(results, field, keys[field]))}
        order, in_turn = next(iter(orders.values()), None), list(range(len(results)))
        if order is None or order == in_turn or any(map(self._habits.tells_results_by, orders)):
            return
        if sorted(order) == in_turn:
            for place, result in zip(order, results, strict=True):
                messages[number + 1 + place] = result
        elif self._strict:
            stray = next(at for at in in_turn if order[at] != at)
            raise TokenizerError(
                f"message {number + 1 + stray} answers tool call {order[stray]} of message {number}, but the chat"
                " template pairs results with calls by their order; give one result for each call, or pass strict=False"
            )

    def _message(self, given: Any, number: int, is_last: bool) -> Message:
        fields = plain(given)
        if type(fields) is list:
            raise TokenizerError("chat takes one conversation; for several, call chat_batch")
        if type(fields) is not dict or not isinstance(role := fields.get("role"), str):
            raise TokenizerError(f'message {number} has no role; give a list of {{"role": ..., "content": ...}}')
        if role == "developer" and self._adapts and self._habits.wants_system:
            role = "system"
        # As in transformers, a field that is None is left out, and reasoning goes by each name that templates know.
        message: Message = {key: value for key, value in fields.items() if value is not None}
        if self._adapts and float in map(type, message.values()):
            message = _without_gaps(message)
        message["role"] = ROLES.get(role, role)
        if not (known := _RESULT_FIELDS if role in RESULT_ROLES else _KNOWN_FIELDS).issuperset(message):
            self._tag_fields(message, known, number)
        if self._adapts and role == "assistant":
            self._adapt_reasoning(message)
        if not message.keys().isdisjoint(REASONING_FIELDS):
            message = self._with_reasoning(message, number)
        if message.get("tool_calls"):
            self._read_calls(message, number)
        elif self._adapts and role == "assistant" and len(message) > 1 and self._habits.needs_content:
            message.setdefault("content", "")
        if message.get("content") is not None:
            message["content"] = self._content(message["content"], role, number, is_last)
        return message

    def _text(self, text: Any, role: str, number: int, name: str) -> Any:
        if role in _STRUCTURED_ROLES and isinstance(text, str):
            text = self._habits.vouch(text)
        return self._inputs.add(text, number, name, role == "assistant")

    def _tag_fields(self, message: Message, known: frozenset[str], number: int) -> None:
        role = message["role"]
        for key in [key for key in message if key not in known and message[key] not in (False, "", [], {})]:
            if not str(key).endswith("_id") and (key in _SPOKEN_FIELDS or key not in self._habits.template.names):
                assistants = role == "assistant" and key != "tool_responses"
                message[key] = self._inputs.add(message[key], number, f"the field {key!r}", assistants)

    def _adapt_reasoning(self, message: Message) -> None:
        """Moves it between a field and the first part of the content."""
        content = message.get("content") or []
        given = [message[key] for key in REASONING_FIELDS if message.get(key)]
        if given:
            if all(each == given[0] for each in given) and self._habits.wants_reasoning_part:
                parts = content if type(content) is list else [{"type": "text", "text": content}]
                message["content"] = [{"type": "thinking", "thinking": given[0]}, *parts]
                for key in REASONING_FIELDS:
                    message.pop(key, None)
        elif type(content) is list and content and type(part := content[0]) is dict:
            text = part.get(part["type"], part.get("text")) if part.get("type") in REASONING_FIELDS else None
            if isinstance(text, str) and not self._habits.takes_reasoning_part:
                message["content"] = content[1:] or ""
                message.update(dict.fromkeys(REASONING_FIELDS & message.keys() | {"reasoning_content"}, text))

    def _with_reasoning(self, message: Message, number: int) -> Message:
        tagged: dict[str, Any] = {}
        for key in filter(message.__contains__, REASONING_FIELDS):
            same = [text for text in tagged.values() if text == message[key]]
            tagged[key] = (
                same[0] if same else message[key] and self._text(message[key], message["role"], number, REASONING)
            )
        first = next(iter(tagged.values()))
        return {"thinking": first, **message, **tagged, "reasoning_content": first}

    def _read_calls(self, message: Message, number: int) -> None:
        calls, add, assistants = message["tool_calls"], self._inputs.add, message["role"] == "assistant"
        functions = [call.get("function", call) for call in calls if type(call) is dict] if type(calls) is list else []
        if not functions or len(functions) < len(calls) or not all(type(each) is dict for each in functions):
            message["tool_calls"] = add(calls, number, "the tool calls", assistants)
            return
        if self._adapts:
            self._adapt_calls(message, functions, number)
            if len(functions) > 1:
                self._parallel.append(number)
        for index, function in enumerate(functions):
            name = f"tool call {index}"
            if not function.get("name"):
                function.update(add(function, number, name, assistants))
                continue
            function["name"] = add(function["name"], number, name, assistants)
            arguments = function.get("arguments")
            if not arguments or arguments == "{}":
                # They may stand under another name, such as `parameters`.
                for key in [key for key in function if key not in _CALL_FIELDS and has_text(function[key])]:
                    function[key] = add(function[key], number, f"the field {key!r} of {name}", assistants)
            name = f"an argument of {name}"
            if type(arguments) is dict:
                tagged = function["arguments"] = {}
                for key, value in arguments.items():
                    # Some templates write only the values, and a number has no characters to tag.
                    if type(value) is str and value.strip():
                        tagged[key] = add(value, number, name, assistants)
                    else:
                        tagged[add(key, number, name, assistants) if type(key) is str else key] = value
            elif isinstance(arguments, str | list) and arguments not in ("{}", []):
                function["arguments"] = add(arguments, number, name, assistants)

    def _adapt_calls(self, message: Message, functions: list[dict[str, Any]], number: int) -> None:
        content = message.get("content")
        kind = None if content is None else "?" if content else ""
        for index, function in enumerate(functions):
            arguments = function.get("arguments")
            if function.get("name") and (arguments is None or (type(arguments) is str and not arguments.strip())):
                arguments = function["arguments"] = {}
            blank, wants_text = self._habits.call_shape(kind, type(arguments) is str)
            if wants_text and type(arguments) is dict:
                with suppress(TypeError):
                    function["arguments"] = json.dumps(arguments, ensure_ascii=False)
            elif type(arguments) is str and not wants_text:
                with suppress(ValueError, RecursionError):
                    if type(parsed := json.loads(arguments)) is dict:
                        function["arguments"] = parsed
                if self._strict and function["arguments"] is arguments:
                    raise TokenizerError(
                        f"the arguments of tool call {index} of message {number} are not a JSON object, which the chat"
                        " template needs; correct them, or pass strict=False"
                    )
        if not content:
            if "content" not in blank:
                message.pop("content", None)
            message.update(blank)

    def _content(self, content: Any, role: str, number: int, is_last: bool) -> Any:
        if isinstance(content, str):
            name = CONTENT if role in ROLES else f"{CONTENT}, in the role {role!r},"
            text = self._text(content, role, number, name) if content else content
            return [{"type": "text", "text": text}] if self._adapts and self._habits.wants_parts(role) else text
        if type(content) is Opaque:
            raise TokenizerError(
                f"the content of message {number} is of type {content._kind}; give a str or a list of parts"
            )
        if isinstance(content, list | tuple) and all(type(part) is dict and "type" in part for part in content):
            if self._adapts and not self._habits.takes_parts(role):
                return self._joined_parts(content, role, number)
            return self._parts(content, role, number, is_last)
        if has_text(content):
            return self._inputs.add(content, number, CONTENT, role == "assistant")
        if self._strict and not self._habits.writes_value(role, type(content).__name__):
            raise left_out(number, CONTENT)
        return content

    def _joined_parts(self, parts: Any, role: str, number: int) -> Any:
        for part in parts:
            if not isinstance(part.get("text"), str) or part["type"] in REASONING_FIELDS:
                raise TokenizerError(
                    f"message {number} has a part of type {part['type']!r}, but the template takes only text; remove it"
                )
        texts = [part["text"] for part in parts]
        text = "".join(texts) if all(type(text) is str for text in texts) else separated("", texts)
        return self._text(text, role, number, CONTENT)

    def _parts(self, parts: Any, role: str, number: int, is_last: bool) -> Any:
        has_media = False
        for index, part in enumerate(parts):
            kind = str(part["type"])
            name = REASONING if kind in REASONING_FIELDS else f"part {index} ({kind!r})"
            if is_media(kind):
                has_media = True
                if self._adapts and (known := self._habits.media_type(role, kind)) != kind:
                    source = part.get(kind)
                    part.setdefault(known, source.get("url", source) if type(source) is dict else source)
                    kind = known
                part["type"] = _PART_TYPES.get(kind, kind)
            elif field := next((key for key in ("text", kind) if isinstance(part.get(key), str)), None):
                part[field] = self._text(part[field], role, number, name)
                if self._adapts and kind in ("input_text", "output_text"):
                    part["type"] = "text"
            else:
                part.update(
                    self._inputs.add(
                        {key: part[key] for key in part if key != "type"}, number, name, role == "assistant"
                    )
                )
        if has_media and self._strict:
            kinds = tuple(str(part["type"]) for part in parts)
            if (lost := self._habits.media_left_out(role, kinds, is_last)) is not None:
                raise left_out(number, f"part {lost} ({kinds[lost]!r})")
        return parts


def _places(results: list[Message], field: str, keys: list[Any]) -> list[int] | None:
    """The index of each result's call, if `field` holds one of the calls' `keys` and that tells them all apart."""
    places = {key: at for at, key in enumerate(keys) if isinstance(key, str | int)}
    order = [places[key] for each in results if isinstance(key := each.get(field), str | int) and key in places]
    return order if len(places) == len(keys) and len(set(order)) == len(results) else None


def _without_gaps(message: Message) -> Message:
    """pandas has NaN for a field that only other messages have. A tool may really return it."""
    kept = "content" if message["role"] in RESULT_ROLES else None
    return {key: value for key, value in message.items() if key == kept or not (type(value) is float and isnan(value))}


def is_media(kind: str) -> bool:
    return any(word in _MEDIA for word in kind.split("_"))
