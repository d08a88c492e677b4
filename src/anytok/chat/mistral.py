"""The chat formats of Mistral's own files, which have no template: mistral-common builds their prompts in code."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from anytok.chat.jinja.authorship import authored, separated
from anytok.chat.jinja.codegen import Sink
from anytok.chat.jinja.operations import rewritten, string_method
from anytok.chat.jinja.sandbox import RejectedError
from anytok.chat.messages import Message
from anytok.chat.template import Template
from anytok.core import Core
from anytok.errors import UnsupportedError

FORMATS = {f"mistral-v{version}": version for version in (2, 3, 7, 11, 13, 15)}
_NAMES = "INST AVAILABLE_TOOLS TOOL_RESULTS SYSTEM_PROMPT THINK MODEL_SETTINGS"
_PAIRS = {name: (authored(f"[{name}]"), authored(f"[/{name}]")) for name in _NAMES.split()}
_BOS, _EOS, _CALLS, _CALL_ID, _ARGS, _CONTENT = _SINGLES = tuple(
    map(authored, ("<s>", "</s>", "[TOOL_CALLS]", "[CALL_ID]", "[ARGS]", "[TOOL_CONTENT]"))
)
_BREAK = authored("\n\n")


def format_of(core: Core) -> str | None:
    """tekken.json states its version. A SentencePiece file shows it by the control pieces that each version added."""
    spec = core.spec
    if version := spec.settings.get("tekken_version"):
        if f"mistral-{version}" not in FORMATS:
            raise UnsupportedError(f"anytok lacks the chat format of Tekken {version}; pass a Jinja one as template=")
        return f"mistral-{version}"
    if spec.parse_special or spec.is_byte_level or not {"[INST]", "[AVAILABLE_TOOLS]"} <= core.special_ids.keys():
        return None
    return (
        "mistral-v7"
        if _CONTENT in core.special_ids
        else "mistral-v3"
        if "[PREFIX]" in core.special_ids
        else "mistral-v2"
    )


class MistralTemplate(Template):
    trimmed = " "

    def __init__(self, core: Core, name: str) -> None:
        self._version = FORMATS[name]
        self._thinks = self._version >= 13 and "[THINK]" in core.special_ids
        self._effort = (core.spec.settings.get("tekken_model_settings") or {}).get("reasoning_effort")
        self.variables = {"messages", "tools", "add_generation_prompt", *["reasoning_effort"] * bool(self._effort)}
        self.literals = {*_SINGLES, *(token for pair in _PAIRS.values() for token in pair)}
        self.names, self.sought = {"prefix"}, []

    def _write(self, variables: dict[str, Any], sink: Sink) -> None:
        messages = list(self._merged(variables["messages"]))
        system = ""
        if self._version < 7:
            system = _joined([self._text(each) for each in variables["messages"] if each["role"] == "system"])
            if not messages or messages[0]["role"] != "user":
                messages.insert(0, {"role": "user", "content": ""})
        users = [at for at, message in enumerate(messages) if message["role"] == "user"] or [-1]
        parts = sink.parts
        parts.append(_BOS)
        for at, message in enumerate(messages):
            sink.passes.append((len(parts), message))
            role, content = message["role"], message["content"]
            if role == "user":
                if at == users[0 if self._version >= 13 else -1]:
                    parts += self._preamble(variables)
                parts += _between("INST", *([system, _BREAK] if system and at == users[-1] else []), content)
            elif role == "system":
                parts += _between("SYSTEM_PROMPT", content)
            elif self._version == 2 and at < users[-1] and (role == "tool" or message["tool_calls"]):
                continue
            else:
                parts += self._result(message) if role == "tool" else self._answer(message)
        sink.passes.append((len(parts), None))

    def _merged(self, messages: list[Message]) -> Iterator[Message]:
        """Neighbouring messages of the user's, or of the assistant's, become one."""
        call_ids: list[Any] = []
        for (role, _), group in groupby(messages, lambda message: (message["role"], message.get("weight"))):
            run: list[Message] = [message | {"content": self._text(message)} for message in group]
            if role in ("user", "assistant"):
                calls = [call for message in run for call in message.get("tool_calls") or ()]
                call_ids += [call.get("id") for call in calls]
                content = _joined([message["content"] for message in run])
                thoughts = [message["reasoning_content"] for message in run if "reasoning_content" in message]
                if self._thinks and any("reasoning_content" in message for message in run[1:]):
                    raise _rejected("reasoning must come in the first of several assistant messages in a row")
                yield run[-1] | {"content": content, "tool_calls": calls, "thoughts": thoughts * self._thinks}
            elif role == "tool":
                order = {id_: at for at, id_ in enumerate(call_ids)} if self._version >= 11 else {}
                yield from sorted(run, key=lambda message: order.get(message.get("tool_call_id"), len(call_ids)))
                call_ids = []
            elif role != "system":
                raise _rejected(f"there is no role {str(role)!r}")
            elif self._version >= 7:
                yield from run

    def _text(self, message: Message) -> str:
        content = message.get("content") or ""
        if isinstance(content, str):
            return content
        if not all(type(part) is dict and part.get("type") == "text" for part in content):
            raise _rejected("content must be a string or a list of text parts")
        return _joined([part["text"] for part in content], _BREAK if self._version < 15 else "")

    def _preamble(self, variables: dict[str, Any]) -> Iterator[str]:
        if variables["tools"]:
            yield from _between("AVAILABLE_TOOLS", _dumped(list(map(_tool, variables["tools"]))))
        if self._effort and (effort := variables.get("reasoning_effort") or self._effort.get("default")):
            if effort not in self._effort["values"]:
                raise _rejected(f"reasoning_effort must be one of {self._effort['values']}")
            yield from _between("MODEL_SETTINGS", _dumped({"reasoning_effort": effort}))

    def _answer(self, message: Message) -> Iterator[str]:
        content, calls, thoughts = message["content"], message["tool_calls"], message["thoughts"]
        if not (content or calls or thoughts):
            raise _rejected("an assistant's message needs content or tool calls")
        if content and calls and self._version < 7:
            raise _rejected("an assistant's message can't have both content and tool calls")
        for thought in thoughts:
            yield from _between("THINK", thought)
        yield content if thoughts else string_method(content, "rstrip", " ")
        if calls and self._version < 11:
            yield from (_CALLS, _dumped([self._call(call) for call in calls], calls))
        for call in calls if self._version >= 11 else ():
            written = self._call(call)
            named = (_CALL_ID, call["id"]) if self._version == 11 and "id" in written else ()
            yield from (_CALLS, written["name"], *named, _ARGS)
            yield _dumped(written["arguments"], call["function"].get("arguments"))
        if not message.get("prefix"):
            yield _EOS

    def _call(self, call: dict[str, Any]) -> dict[str, Any]:
        written = {"name": call["function"]["name"], "arguments": _parsed(call["function"].get("arguments"))}
        return (
            written | {"id": call["id"]} if self._version > 2 and call.get("id") not in (None, "", "null") else written
        )

    def _result(self, message: Message) -> tuple[str, ...]:
        content, call_id = message["content"], message.get("tool_call_id")
        if self._version == 2:
            return _between(
                "TOOL_RESULTS", _dumped([{"name": message.get("name"), "content": _parsed(content)}], content)
            )
        if call_id is None:
            raise _rejected("a tool's message needs a tool_call_id")
        if self._version == 3:
            return _between("TOOL_RESULTS", _dumped({"content": _parsed(content), "call_id": call_id}, content))
        return _between("TOOL_RESULTS", *((call_id, _CONTENT) if self._version < 13 else ()), content)


def _between(name: str, *parts: str) -> tuple[str, ...]:
    opener, closer = _PAIRS[name]
    return opener, *parts, closer


def _joined(texts: list[str], separator: str = _BREAK) -> str:
    return separated(separator, list(filter(None, texts)))


def _tool(schema: dict[str, Any]) -> dict[str, Any]:
    function = schema.get("function", schema)
    fields = {"description": function.get("description") or "", "parameters": function.get("parameters") or {}}
    return {"type": "function", "function": {"name": function["name"], **fields}}


def _parsed(value: Any) -> Any:
    """A string that holds JSON is written as that JSON, and an empty one as an empty object."""
    if isinstance(value, str):
        with suppress(json.JSONDecodeError):
            return json.loads(value or "{}")
    return {} if value is None else value


def _dumped(value: Any, source: Any = None) -> str:
    """`value` as JSON, with the tags of the `source` that it was parsed from, if any."""
    text: str = rewritten("JSON", lambda _: json.dumps(value, ensure_ascii=False), value if source is None else source)
    return text


def _rejected(cause: str) -> RejectedError:
    return RejectedError(f"Mistral's chat format rejects this conversation: {cause}")
