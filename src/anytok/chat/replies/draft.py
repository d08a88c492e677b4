"""The message as it grows. Whatever is added to it is a delta too, so the two can't disagree."""

import json
from typing import Any

Delta = dict[str, Any]
# A delta takes in more of its call's arguments up to this length, past which the copying would add up.
_MAX_JOINED = 4096


class Prose:
    """The content or the reasoning. Blanks wait for more text, so that those at either end can be left out."""

    def __init__(self, key: str, deltas: list[Delta]) -> None:
        self.key, self.strips = key, True
        self.parts: list[str] = []
        self._deltas = deltas
        self._blanks: list[str] = []
        # What goes before the next text, if that starts a passage.
        self._separator: str | None = ""

    def write(self, text: str) -> None:
        if (text[-1].isspace() or self._blanks or self._separator is not None) and self.strips:
            kept = text.rstrip()
            if not kept:
                self._blanks.append(text)
                return
            blanks, self._blanks = self._blanks, [text[len(kept) :]] if len(kept) < len(text) else []
            text = "".join(blanks) + kept if self._separator is None else self._separator + kept.lstrip()
            self._separator = None
        self.parts.append(text)
        self._deltas.append({self.key: text})

    def separate(self, separator: str | None = None) -> None:
        """What follows is another passage. By default a blank line comes between, where blanks are not kept."""
        if self.parts and self.strips:
            self._separator = "\n\n" if separator is None else separator
        elif self.parts and separator:
            self.write(separator)


class Draft:
    def __init__(self) -> None:
        self.deltas: list[Delta] = []
        self.content, self.reasoning = Prose("content", self.deltas), Prose("reasoning_content", self.deltas)
        # What a response_template adds to a message.
        self.others: dict[str, Any] = {}
        # Whether the text that comes now is reasoning, and whether the time for reasoning is past.
        self.thinking = self.thought = False
        self.calls: list[dict[str, Any]] = []
        self._invalid: list[dict[str, Any]] = []
        self._index = -1
        # Of the call that is being read.
        self.name: str | None = None
        self._id: str | None = None
        self._arguments: list[str] = []
        self._latest: Delta | None = None

    def begin_call(self, name: str) -> None:
        self._index += 1
        self.thought = True
        self.content.separate()
        self.name = name
        identity = {} if self._id is None else {"id": self._id}
        self._send({**identity, "type": "function", "function": {"name": name, "arguments": ""}})

    def identify_call(self, id_: str) -> None:
        self._id = id_
        if self.name is not None:
            self.deltas.append({"tool_calls": [{"index": self._index, "id": id_}]})

    def write_arguments(self, text: str) -> None:
        self._arguments.append(text)
        deltas = self.deltas
        if deltas and deltas[-1] is self._latest and len(self._function["arguments"]) < _MAX_JOINED:
            self._function["arguments"] += text
        else:
            self._function: dict[str, str] = {"arguments": text}
            self._latest = {"tool_calls": [{"index": self._index, "function": self._function}]}
            deltas.append(self._latest)

    def end_call(self) -> None:
        identity = {} if self._id is None else {"id": self._id}
        function = {"name": self.name, "arguments": json.loads("".join(self._arguments))}
        self.calls.append({**identity, "type": "function", "function": function})
        self.forget_call()

    def reject_call(self, cut_off: bool, reason: str, text: str) -> None:
        index = None if self.name is None else self._index
        self.content.separate()
        error = "cut_off" if cut_off else "malformed"
        self._invalid.append({"error": error, "reason": reason, "text": text, "name": self.name, "index": index})
        self.deltas.append({"invalid_tool_calls": [self._invalid[-1].copy()]})
        self.forget_call()

    def forget_call(self) -> None:
        self.name, self._id, self._arguments = None, None, []

    def _send(self, call: dict[str, Any]) -> None:
        self._function, self._latest = call["function"], {"tool_calls": [{"index": self._index, **call}]}
        self.deltas.append(self._latest)

    def message(self) -> dict[str, Any]:
        optional = {
            "reasoning_content": "".join(self.reasoning.parts),
            "tool_calls": self.calls.copy(),
            "invalid_tool_calls": self._invalid.copy(),
        }
        message = {"role": "assistant", "content": "", **self.others}
        return message | {
            key: value for key, value in {"content": "".join(self.content.parts), **optional}.items() if value
        }
