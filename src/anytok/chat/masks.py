"""Which tokens of a conversation the assistant must learn to produce."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import deque
from typing import TYPE_CHECKING

from anytok.chat.jinja.authorship import FOREIGN
from anytok.chat.messages import ROLES, Message
from anytok.chat.outline import Outline, Span
from anytok.core.controls import any_of
from anytok.errors import TokenizerError

if TYPE_CHECKING:
    from anytok.chat.rendering import Renderer, Rendering
    from anytok.core.controls import Encoded

_UNCLOSED_TAG = re.compile(r"[<\[][^<>\[\]\s\0]*\Z")


def assistant_mask(renderer: Renderer, rendering: Rendering, encoded: Encoded) -> list[int]:
    spans = _Survey(renderer, rendering).assistant_spans()
    ends = [end for _, end in spans]
    mask = []
    for id_, (trimmed, end) in zip(encoded.ids, encoded.spans().tolist(), strict=True):
        # A token of blanks may have had its span trimmed to its end.
        start = min(trimmed, end - 1)
        index = bisect_right(ends, start)
        # A header's last token may strip spaces that are the assistant's, and stays the header's all the same.
        reach = start + 1 if id_ in renderer.controls.by_id else end
        mask.append(int(index < len(spans) and spans[index][0] < reach))
    return mask


def _unknown(cause: str) -> TokenizerError:
    return TokenizerError(
        f"the assistant mask can't be worked out, because {cause}; pass a template= with {{% generation %}} tags"
    )


def _shared_length(first: str, second: str) -> int:
    differing = (at for at, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differing, min(len(first), len(second)))


class _Survey:
    """An assistant's span is what the template wrote for its message, less the generation prompt that opens it and
    the blanks after its last control token.
    """

    def __init__(self, renderer: Renderer, rendering: Rendering) -> None:
        self._renderer, self._messages, self._variables = renderer, rendering.messages, rendering.variables
        self._length = len(rendering.text)
        self._outline = Outline(renderer.template, self._messages, self._variables)
        self._own = self._outline.text.own
        self._headers: dict[str, str] = {}
        self._special = {each.content: each.special for each in renderer.controls.tokens if each.content in self._own}
        self._control = any_of(self._special)
        if self._outline.text != rendering.output.text:
            raise _unknown("the chat template now gives another text, as one that shows the time does")

    def assistant_spans(self) -> list[Span]:
        roles = [message["role"] for message in self._messages]
        if strange := [role for role in roles if role not in ROLES and "assistant" not in roles]:
            raise TokenizerError(f'no message has the role "assistant"; if {strange[-1]!r} stands for it, rename it')
        spans = self._outline.generated or [self._span(at) for at, role in enumerate(roles) if role == "assistant"]
        return sorted((start, min(end, self._length)) for start, end in spans if start < min(end, self._length))

    def _span(self, number: int) -> Span:
        written = self._outline.turns.get(number, [])
        start, end = self._from_loop(number, *written[0]) if len(written) == 1 else self._from_prefixes(number)
        last = deque(self._control.finditer(self._own, start, end), maxlen=1)
        closed = bool(last) and not self._own[last[0].end() : end].strip()
        # Where no special token closes a turn, the model stops by opening the next.
        following = self._control.match(self._own, end)
        if following and (not closed or self._special[following[0]] > self._special[last[0][0]]):
            return start, following.end()
        return start, last[0].end() if closed else end

    def _from_loop(self, number: int, start: int, end: int) -> Span:
        if number + 1 < len(self._messages) and number + 1 not in self._outline.turns:
            # The next message, such as a tool's result, may have been written in this one's turn of the loop.
            alone = self._render(self._messages[: number + 1], prompting=False)
            if len(spans := alone.turns.get(number, [])) != 1:
                raise _unknown(f"the chat template runs message {number} together with the next")
            end = start + self._shared(alone.text.own[slice(*spans[0])], start, end)
        header = self._header(number)
        # The generation prompt may go on to open a reasoning block that past turns lack.
        shared = self._shared(header, start, end)
        if header and not shared and self._messages[number - 1]["role"] != "tool":
            raise _unknown(f"message {number} does not start as the generation prompt does")
        if not header and "assistant" in self._own[start:end].partition(FOREIGN)[0].lower():
            raise _unknown("the chat template has no generation prompt to tell its header by")
        start += shared
        if header and self._own.endswith(header, start, end):
            end -= len(header)
        return start, end

    def _shared(self, other: str, start: int, end: int) -> int:
        """How much of the span `other` starts with, in whole tags."""
        length = _shared_length(other, self._own[start:end])
        if length < len(other) and (unclosed := _UNCLOSED_TAG.search(other, max(length - 64, 0), length)):
            return unclosed.start()
        return length

    def _header(self, number: int) -> str:
        """The generation prompt, which depends on the role before it."""
        before = self._messages[:number] or [{"role": ROLES["user"], "content": "?"}]
        role = before[-1]["role"]
        if role not in self._headers:
            prompted = self._render(before, prompting=True)
            last = max((end for spans in prompted.turns.values() for _, end in spans), default=len(prompted.text))
            if last == len(prompted.text):
                last = _shared_length(prompted.text, self._render(before, prompting=False).text)
            self._headers[role] = prompted.text.own[last:]
        return self._headers[role]

    def _from_prefixes(self, number: int) -> Span:
        """For a template that does not write each message in one turn of a loop."""
        prompt = self._render(self._messages[:number], prompting=True).text if number else None
        answered = self._render(self._messages[: number + 1], prompting=False).text
        if prompt is None or not (answered.startswith(prompt) and self._outline.text.startswith(answered)):
            raise _unknown(f"the chat template writes message {number} differently as the conversation goes on")
        if len(answered) == len(prompt):
            raise _unknown(f"the chat template leaves out message {number}")
        return len(prompt), len(answered)

    def _render(self, messages: list[Message], prompting: bool) -> Outline:
        return Outline(self._renderer.template, messages, self._variables | {"add_generation_prompt": prompting})
