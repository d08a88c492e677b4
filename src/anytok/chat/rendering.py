"""A template together with a tokenizer: from messages to text, and from that text to ids."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from anytok._kernel import marked_ids
from anytok.chat.habits import Habits
from anytok.chat.jinja.authorship import FOREIGN, Authored, authored, joined
from anytok.chat.messages import ROLES, Message
from anytok.chat.template import Output, compiled
from anytok.core import Core
from anytok.core.controls import Controls, Encoded, any_of
from anytok.errors import TokenizerError, UnsupportedError

# Put after a message that is to be continued. Its space shows whether the template trims.
_STOP = "ANYTOKCONTINUESHERE "
_ROLE_NAME = re.compile("|".join(ROLES), re.IGNORECASE)


class Rendering(NamedTuple):
    # The messages in the shape that the template took, and all its other variables.
    messages: list[Message]
    variables: dict[str, Any]
    output: Output
    # That of the output, or less if the last message is continued.
    text: str


class Renderer:
    def __init__(self, core: Core, source: str) -> None:
        self.core, self.template = core, compiled(source)
        spec = core.spec
        self.token_variables = self._token_variables()
        self._literals = FOREIGN.join(["", *self.template.literals, *self.token_variables.values(), ""])
        self.controls = Controls(core, self._writes)
        self._control_names = [token.content for token in self.controls.tokens]
        self.habits = Habits(self.template, self.variables(None, False, {}), self.controls.tokens)
        # The tokens that the template is known to write. One whose text is not a token everywhere has no id here.
        self._usual_ids = {
            token.content: token.id
            if not token.single_word and (token.stage == "raw" or not spec.normalizers)
            else None
            for token in self.controls.tokens
            if self._writes(token.content)
        }
        self._usual = any_of(self._usual_ids)
        marks = bytearray(core.vocab_size)
        for id_ in self.controls.by_id:
            marks[id_] = True
        self._control_marks = bytes(marks)

    def _token_variables(self) -> dict[str, Authored]:
        added = {token.id: token.content for token in self.core.spec.added_tokens}
        variables = {}
        for role, id_ in self.core.roles.items():
            if f"{role}_token" in self.template.variables:
                if id_ not in added:
                    raise TokenizerError(
                        f"the chat template writes the {role} token, which this tokenizer never finds in text;"
                        f" call with_tokens([{self.core.vocabulary.token(id_)!r}], special=True) first"
                    )
                variables[f"{role}_token"] = authored(added[id_])
        return variables

    def _writes(self, name: str) -> bool:
        """Whether the template holds the token's text, whole or as the two sides of a role's name."""
        if role := _ROLE_NAME.search(name):
            before, after = name[: role.start()], name[role.end() :]
            if re.search(f"{re.escape(before)}[\0%{{]", self._literals) and after in self._literals:
                return True
        return name in self._literals

    def variables(self, tools: Any, add_generation_prompt: bool, others: dict[str, Any]) -> dict[str, Any]:
        standard = {"tools": tools, "documents": None, "add_generation_prompt": add_generation_prompt}
        return self.token_variables | standard | others

    def render(self, messages: list[Message], variables: dict[str, Any], continues: bool) -> Rendering:
        if continues:
            messages = [*messages[:-1], _with_stop(messages[-1])]
        messages, output = self.template.fit(messages, variables)
        text = output.text
        if continues:
            stop = text.rfind(_STOP.strip())
            if stop < 0:
                raise TokenizerError("the chat template leaves out the last message's end, so it can't be continued")
            text = text[:stop] if text.startswith(_STOP, stop) else text[:stop].rstrip()
        return Rendering(messages, variables, output, text)

    def encode(self, rendering: Rendering, parse_special: bool) -> Encoded:
        text, output = rendering.text, rendering.output
        encoded = Encoded(self.core.encode(text, False, True), self.core, text, [])
        if parse_special:
            return encoded
        for operation, own, result in output.lost:
            for name in self._control_names:
                if name in result and name in own:
                    raise UnsupportedError(
                        f"the chat template puts {name!r} through {operation}, after which it can't be told from a"
                        " message's text; if you trust the messages, pass parse_special=True"
                    )
        whole = len(text) == len(output.text)
        if whole:
            own = "".join([part.own if type(part) is Authored else FOREIGN for part in output.parts])
        else:
            own = joined(output.parts).own[: len(text)]
        # Nearly always the ids hold just the control tokens that the template wrote, and there is no more to do.
        written = map(self._usual_ids.__getitem__, self._usual.findall(own))
        if marked_ids(encoded.ids, self._control_marks) == list(written):
            return encoded
        return self.controls.encode(text, joined(output.parts).own if whole else own)


def _with_stop(message: Message) -> Message:
    content = message.get("content")
    if isinstance(content, str):
        return message | {"content": joined([content, _STOP])}
    parts = list(content) if isinstance(content, list | tuple) else []
    for index, part in reversed(list(enumerate(parts))):
        if type(part) is dict and isinstance(part.get("text"), str):
            parts[index] = part | {"text": joined([part["text"], _STOP])}
            return message | {"content": parts}
    raise TokenizerError("the last message has no text to continue; leave out continue_final_message")
