"""One reply as vLLM hands it over, in chunks of text and ids, read by `tok.reply_stream`."""

from __future__ import annotations

import secrets
import string
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from vllm.entrypoints.generate.base.protocol import DeltaFunctionCall, DeltaMessage, DeltaToolCall

from anytok.chat.replies import ReplyStream
from anytok.tokenizer import Tokenizer


class Reply:
    def __init__(
        self, tokenizer: Tokenizer, start: Callable[[Sequence[int]], ReplyStream], prompt: Sequence[int], request: Any
    ) -> None:
        """`start` makes a stream for a prompt."""
        self._start, self._request = start, request
        self._begin(prompt, 0)
        self._gate = _StopGate(tokenizer, prompt) if getattr(request, "stop", None) else None
        self.reasoning_tokens = 0
        # The indices of the calls that were begun, and proved to be cut off or malformed.
        self.broken_calls: set[int] = set()

    def _begin(self, prompt: Sequence[int], first_call: int) -> None:
        self._stream = self._start(prompt)
        self._stream.prefill()  # the client has that part already
        self._first_call = self._next_call = first_call

    def read(self, text: str, ids: Sequence[int], finished: bool) -> DeltaMessage:
        if self._gate:
            ids = self._gate.shown(text, ids, finished)
        elif finished and ids and ids[-1] in (getattr(self._request, "stop_token_ids", None) or ()):
            ids = ids if self._request.include_stop_str_in_output else ids[:-1]
        parts = _Parts()
        for id_ in ids:
            if self._stream.stopped:
                # The model goes on past the end of its turn, as with `ignore_eos`.
                self._begin((), self._next_call)
            was_reasoning = self._stream.reasoning
            self._collect(self._stream.next(id_), parts)
            self.reasoning_tokens += was_reasoning and self._stream.reasoning
        if finished:
            self._collect(self._stream.flush(), parts)
        return parts.message()

    def _collect(self, deltas: list[dict[str, Any]], parts: _Parts) -> None:
        for delta in deltas:
            if "content" in delta:
                parts.content.append(delta["content"])
            elif "reasoning_content" in delta:
                parts.reasoning.append(delta["reasoning_content"])
            for call in delta.get("tool_calls", ()):
                index = self._first_call + call["index"]
                self._next_call = index + 1
                parts.add_call(index, call)
            for invalid in delta.get("invalid_tool_calls", ()):
                # OpenAI's API has no place for such a call, so its text is content, as with vLLM's own parsers.
                parts.content.append(invalid["text"])
                if invalid["index"] is not None:
                    self.broken_calls.add(self._first_call + invalid["index"])


class _Parts:
    """The deltas of one chunk."""

    def __init__(self) -> None:
        self.content: list[str] = []
        self.reasoning: list[str] = []
        self._calls: dict[int, tuple[dict[str, Any], list[str]]] = {}

    def add_call(self, index: int, delta: dict[str, Any]) -> None:
        fields, arguments = self._calls.setdefault(index, ({}, []))
        fields |= delta | delta.get("function", {})
        arguments.append(delta.get("function", {}).get("arguments", ""))

    def message(self) -> DeltaMessage:
        """vLLM sends every field that was set, so only those that hold something are."""
        calls = [_call(index, fields, "".join(arguments)) for index, (fields, arguments) in self._calls.items()]
        fields = {"content": "".join(self.content), "reasoning": "".join(self.reasoning), "tool_calls": calls}
        return DeltaMessage(**{name: value for name, value in fields.items() if value})


def _call(index: int, fields: dict[str, Any], arguments: str) -> DeltaToolCall:
    if "name" not in fields:
        return DeltaToolCall(index=index, function=DeltaFunctionCall(arguments=arguments))
    # The id comes back in the next request, and Mistral's templates take only nine letters or digits.
    id_ = fields.get("id") or "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(9))
    function = DeltaFunctionCall(name=fields["name"], arguments=arguments)
    return DeltaToolCall(index=index, id=id_, type="function", function=function)


class _StopGate:
    """With stop strings, vLLM holds text back and cuts it, but not the ids. Here each id waits for its text."""

    def __init__(self, tokenizer: Tokenizer, prompt: Sequence[int]) -> None:
        self._tokenizer = tokenizer
        self._decoder = tokenizer.decoder(prompt, skip_unknown=True, keep_history=False)
        # Ids with their text, and then those whose character is not yet whole.
        self._held: deque[tuple[list[int], str]] = deque()
        self._partial: list[int] = []
        self._text = ""

    def shown(self, text: str, ids: Sequence[int], finished: bool) -> list[int]:
        for id_ in ids:
            self._partial.append(id_)
            if piece := self._decoder.next(id_):
                self._held.append((self._partial, piece))
                self._partial = []
        text, at, shown = self._text + text, 0, []
        while self._held and text.startswith(self._held[0][1], at):
            released, piece = self._held.popleft()
            shown += released
            at += len(piece)
        self._text = text[at:]
        if finished and self._text:
            shown += self._spelt(self._text)
        return shown

    def _spelt(self, text: str) -> list[int]:
        """Ids for the start of a token in which a stop string begins. `encode` might put a space before it."""
        lead = self._tokenizer.encode("\n", add_special_tokens=False)
        ids = self._tokenizer.encode("\n" + text, add_special_tokens=False, parse_special=False)
        if ids[: len(lead)] == lead:
            return ids[len(lead) :]
        return self._tokenizer.encode(text, add_special_tokens=False, parse_special=False)
