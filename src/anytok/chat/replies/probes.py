"""Renders made-up replies, to see how the template writes each part of one."""

import re
from collections.abc import Callable
from os.path import commonprefix
from typing import Any, NamedTuple

from anytok.chat.replies.markers import pieces

Message = dict[str, Any]
# From messages, tools, `add_generation_prompt` and variables to the text with marks, or None if the template refuses.
Render = Callable[[list[Message], list[dict[str, Any]] | None, bool, dict[str, Any]], str | None]

# Words that no template holds, and that no filter changes.
QUESTION, SEQUEL, CONTENT, REASONING = "zqasked", "zqsequel", "zqcontent", "zqreasons"
FIRST, SECOND = "zqfirst", "zqsecond"
# Mistral's templates insist on nine characters.
IDS = {FIRST: "zqcallida", SECOND: "zqcallidb"}
KEY, LAST_KEY, TEXT, LAST_TEXT = "zqkeya", "zqkeyb", "zqtexta", "zqtextb"
AWKWARD = "zqstart 'a' \"b\" \\ <c> &\n  zqstop"
WORDS = re.compile(r"zq[a-z]+")
# The usual switches of reasoning: as the template has it, on, and off.
SWITCHES: list[dict[str, Any]] = [{}, *({"enable_thinking": on, "thinking": on} for on in (True, False))]

_TYPES = {str: "string", int: "integer", bool: "boolean", list: "array", dict: "object"}


def call(name: str = FIRST, arguments: dict[str, Any] | None = None, id_: str | None = None) -> dict[str, Any]:
    arguments = {KEY: TEXT, LAST_KEY: LAST_TEXT} if arguments is None else arguments
    return {"id": id_ or IDS[name], "type": "function", "function": {"name": name, "arguments": arguments}}


def tools_for(calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
    tools = []
    for function in (each["function"] for each in calls):
        types = {
            key: {"type": _TYPES[type(value)], "description": "Any"} for key, value in function["arguments"].items()
        }
        parameters = {"type": "object", "properties": types, "required": list(types)}
        described = {"name": function["name"], "description": "Any", "parameters": parameters}
        tools.append({"type": "function", "function": described})
    return tools


class Sample(NamedTuple):
    message: Message
    # From the start of the assistant's header to the end of the conversation.
    text: str


class Probes:
    def __init__(self, render: Render) -> None:
        self._render = render
        self._frames: dict[str, tuple[str, str] | None] = {}

    def prompt(self, variables: dict[str, Any]) -> str | None:
        """The generation prompt. Where the template has none, all that follows the user's text."""
        frame = self._frame(None, variables) or self._frame(tools_for([call()]), variables)
        return frame and (frame[1] or frame[0])

    def reply(
        self, message: Message, variables: dict[str, Any] | None = None, then: str | None = None
    ) -> Sample | None:
        """`then` is the role of a message to put after it."""
        message = {"role": "assistant", "content": "", **message}
        calls = message.get("tool_calls", [])
        messages = [{"role": "user", "content": QUESTION}, message]
        if then:
            result = {"name": FIRST, "tool_call_id": calls[0]["id"]} if then == "tool" else {}
            messages.append({"role": then, "content": SEQUEL, **result})
        for tools in [tools_for(calls), None] if calls else [None, tools_for([call()])]:
            frame = self._frame(tools, variables or {})
            if frame and (text := self._after_question(messages, tools, bool(then), variables or {})) is not None:
                between, prompt = frame
                if prompt and text.startswith(between):
                    return Sample(message, text[len(between) :])
                return Sample(message, text[max(text.find(pieces(prompt)[0]), 0) :] if prompt else text)
        return None

    def _frame(self, tools: list[dict[str, Any]] | None, variables: dict[str, Any]) -> tuple[str, str] | None:
        """What follows the user's text in any case, and what the generation prompt adds."""
        key = repr((tools, variables))
        if key not in self._frames:
            asked = [{"role": "user", "content": QUESTION}]
            prompted, plain = (self._after_question(asked, tools, prompting, variables) for prompting in (True, False))
            shared = commonprefix([prompted or "", plain or ""])  # noqa: RUF071
            self._frames[key] = None if prompted is None else (shared, prompted[len(shared) :].rstrip())
        return self._frames[key]

    def _after_question(
        self, messages: list[Message], tools: list[dict[str, Any]] | None, prompting: bool, variables: dict[str, Any]
    ) -> str | None:
        _, found, after = (self._render(messages, tools, prompting, variables) or "").rpartition(QUESTION)
        return after if found else None
