"""Renders made-up replies, to see how the template writes each part of one."""

import re
from collections.abc import Callable
from itertools import product
from os.path import commonprefix
from typing import Any, NamedTuple

from anytok.chat.replies.markers import Pieces, pieces
from anytok.chat.replies.schemas import TYPE_NAMES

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

_SCHEMAS: dict[type, dict[str, Any]] = {kind: {"type": name} for kind, name in TYPE_NAMES.items()}
_SCHEMAS |= {list: {"type": "array", "items": {"type": "string"}}}
_SCHEMAS |= {dict: {"type": "object", "additionalProperties": {"type": "string"}}}


class UnknownError(Exception):
    """The template writes something that can't be read back. The message says what."""


def lead(text: str) -> Pieces:
    """What comes before the first made-up word."""
    return pieces(WORDS.split(text, 1)[0])


def gap(text: str, word: str) -> Pieces:
    """What follows `word`, up to the next made-up one."""
    return lead(text.partition(word)[2])


def call(name: str = FIRST, arguments: dict[str, Any] | None = None) -> dict[str, Any]:
    arguments = {KEY: TEXT, LAST_KEY: LAST_TEXT} if arguments is None else arguments
    return {"id": IDS[name], "type": "function", "function": {"name": name, "arguments": arguments}}


def tools_for(calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
    tools = []
    for function in (each["function"] for each in calls):
        types = {key: {**_SCHEMAS[type(value)], "description": "Any"} for key, value in function["arguments"].items()}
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

    def prompts(self) -> list[str]:
        """The generation prompt for each switch. Where the template has none, all that follows the user's text."""
        frames = (self._frame(None, switch) or self._frame(tools_for([call()]), switch) for switch in SWITCHES)
        return [prompt or between for between, prompt in filter(None, frames)]

    def reply(
        self, message: Message, variables: dict[str, Any] | None = None, then: str | None = None
    ) -> Sample | None:
        """`then` is the role of a message to put after it."""
        message = {"role": "assistant", "content": "", **message}
        calls = message.get("tool_calls", [])
        result = {"name": FIRST, "tool_call_id": IDS[FIRST]} if then == "tool" else {}
        sequel = [{"role": then, "content": SEQUEL, **result}] if then else []
        offers = [tools_for(calls)] if calls else [None, tools_for([call()])]
        # Some templates can't do without tools or a field for reasoning.
        for blank, tools in product([{}, {"reasoning_content": ""}], offers):
            messages = [{"role": "user", "content": QUESTION}, blank | message, *sequel]
            frame = self._frame(tools, variables or {})
            if frame and (text := self._after_question(messages, tools, bool(then), variables or {})) is not None:
                between, prompt = frame
                start = len(between) if text.startswith(between) else text.find(prompt.lstrip()[:1])
                return Sample(message, text[max(start, 0) :] if prompt else text)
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
