"""What a template does with messages, as far as made-up conversations show it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from anytok.chat.jinja.authorship import vouched
from anytok.chat.jinja.sandbox import RejectedError
from anytok.chat.messages import ROLES, Message
from anytok.chat.outline import Outline
from anytok.chat.template import MisfitError, Template
from anytok.core.controls import any_of
from anytok.errors import TokenizerError
from anytok.spec import AddedToken
from anytok.support.memo import cached_property

_PROBE = "ANYTOKPROBE"
_CALL_ID = "123456789"


def _message(role: str, content: Any = "?") -> Message:
    return {"role": ROLES[role], "content": content}


def _call_and_result(role: str, content: Any = "?") -> list[Message]:
    call = {"id": _CALL_ID, "type": "function", "function": {"name": "f", "arguments": {}}}
    return [_message("assistant", "") | {"tool_calls": [call]}, _message(role, content) | {"tool_call_id": _CALL_ID}]


class Habits:
    """Each is found out when it is first needed."""

    def __init__(self, template: Template, variables: dict[str, Any], controls: list[AddedToken]) -> None:
        self._template, self._variables, self._controls = template, variables, controls
        self._takes_parts: dict[str, bool] = {}
        self._structural_names = [token.content for token in controls if not token.special]
        self.structural = any_of(self._structural_names) if self._structural_names else None

    def takes_parts(self, role: str) -> bool:
        """Whether the template writes the text of a list of parts, rather than failing or printing the list."""
        role = role if role in ROLES else "user"
        if role not in self._takes_parts:
            parts = [{"type": "text", "text": _PROBE}]
            user, probe = _message("user"), _message(role, parts)
            around = {"user": [probe], "system": [probe, user], "developer": [probe, user], "assistant": [user, probe]}
            messages = around.get(role, [user, *_call_and_result(role, parts)])
            try:
                text = self._template.fit(messages, self._variables)[1].text
            except (MisfitError, RejectedError):
                text = ""
            self._takes_parts[role] = _PROBE in text and not re.search(f"text.: .{_PROBE}", text)
        return self._takes_parts[role]

    def vouch(self, text: str) -> str:
        """`text` with its structural tokens counted as the template's own, but for those that open or close a turn."""
        return vouched(text, self._within_turns) if self.structural and self.structural.search(text) else text

    @cached_property
    def _within_turns(self) -> re.Pattern[str]:
        # What comes before the first turn may start with BOS, which would hide the token that opens it.
        variables = self._variables | {"bos_token": ""}
        # The assistant's is never the last message, where a template may add a block for reasoning.
        ending = [_message("assistant"), _message("user")]
        framing: set[str] = set()
        for opening in [_message("user")], [_message("system"), _message("user")]:
            for middle in [], _call_and_result("tool"):
                # Many templates take no system message, or no tools.
                with suppress(TokenizerError):
                    messages, _ = self._template.fit([*opening, *middle, *ending], variables)
                    framing.update(self._framing(messages, Outline(self._template, messages, variables)))
        return any_of(name for name in self._structural_names if name not in framing)

    def _framing(self, messages: list[Message], outline: Outline) -> Iterator[str]:
        """The control tokens with which what was written for a message starts or ends."""
        own = outline.text.own
        control = any_of(token.content for token in self._controls if token.content in own)
        if not outline.turns:
            # With nothing to tell the turns by, any token may frame one.
            yield from control.findall(own)
            return
        # A system message is often written before the loop over the others.
        turns = {0: [(0, min(spans[0][0] for spans in outline.turns.values()))]} | outline.turns
        for number, spans in turns.items():
            # A token that closes a call may come last without closing the turn.
            for start, end in () if "tool_calls" in messages[number] else spans:
                pieces = control.split(own[start:end].strip())
                yield from pieces[1:2] if not pieces[0] else ()
                yield from pieces[-2:-1] if not pieces[-1] else ()
