"""A template together with a tokenizer: from messages to text, and from that text to ids."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from anytok._kernel import marked_ids
from anytok.chat import mistral
from anytok.chat.habits import Habits
from anytok.chat.jinja.authorship import FOREIGN, Authored, authored, joined, own_of
from anytok.chat.losses import Inputs, left_out
from anytok.chat.masks import Learnt, Masks
from anytok.chat.messages import REASONING_FIELDS, ROLES, Message
from anytok.chat.template import Output, compiled
from anytok.core import Core
from anytok.core.controls import Controls, Encoded, any_of
from anytok.core.roles import missing_token
from anytok.errors import TokenizerError, UnsupportedError

# Put after a text that is to be continued. Its space shows whether the template trims.
_STOP = "ANYTOKCONTINUESHERE "
# A noncharacter, which stands in for "<".
_DISGUISE = "\ufdd2"
_ROLE_NAME = re.compile("|".join(ROLES), re.IGNORECASE)
_USUAL_ROLES = ("bos", "eos", "pad", "unk", "sep", "cls", "mask")


class Rendering(NamedTuple):
    # The messages in the shape that the template took, and all its other variables.
    messages: list[Message]
    variables: dict[str, Any]
    output: Output
    # Those of the output, or less if the last message is continued.
    text: str
    parts: list[str]
    outline: str


def choose(core: Core, template: str | None, has_tools: bool) -> str:
    """The source of the template that `chat` uses, or the name of a format of Mistral's."""
    templates = core.spec.chat_templates
    if template is None:
        if not templates and (name := core.memo(mistral.format_of)):
            return name
        template = "tool_use" if has_tools and "tool_use" in templates else "default"
    if template in templates:
        return templates[template]
    if "{" in template or template == core.memo(mistral.format_of):
        return template
    if not templates:
        raise TokenizerError(f"{core.source} has no chat template; pass the Jinja source of one as template=")
    raise TokenizerError(f"there is no chat template {template!r}; pass as template= one of {sorted(templates)}")


class Renderer:
    def __init__(self, core: Core, source: str) -> None:
        self.core = core
        self.template = mistral.MistralTemplate(core, source) if source in mistral.FORMATS else compiled(source)
        spec = core.spec
        self.token_variables = self._token_variables()
        self._literals = FOREIGN.join(["", *self.template.literals, *self.token_variables.values(), ""])
        self._check_none_missing()
        self.controls = Controls(core, self._writes)
        self._control_names = {token.content for token in self.controls.tokens}
        self.habits = Habits(self.template, self.variables(None, False, {}), self.controls.tokens)
        # The tokens that the template is known to write. One whose text is not a token everywhere has no id here.
        self._usual_ids = {
            token.content: None if token.single_word or (token.stage != "raw" and spec.normalizers) else token.id
            for token in self.controls.tokens
            if self._writes(token.content)
        }
        self._usual = any_of(self._usual_ids)
        self.masks = Masks(self.habits, self._usual_ids)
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

    def _check_none_missing(self) -> None:
        """A file that is loaded without the configuration beside it may lack tokens that the template writes."""
        spec = self.core.spec
        for role, token in spec.missing_roles.items():
            if f"{role}_token" in self.template.variables and role not in spec.roles:
                raise missing_token(token)
        for token in spec.missing_tokens:
            if self._writes(token) and token not in self.core.vocabulary:
                raise missing_token(token)

    def _writes(self, name: str) -> bool:
        """Whether the template holds the token's text, whole or as the two sides of a role's name."""
        if role := _ROLE_NAME.search(name):
            before, after = name[: role.start()], name[role.end() :]
            if re.search(f"{re.escape(before)}[\0%{{]", self._literals) and after in self._literals:
                return True
        return name in self._literals

    def variables(self, tools: Any, add_generation_prompt: bool, others: dict[str, Any]) -> dict[str, Any]:
        variables = {**self.token_variables, "tools": tools, "documents": None}
        variables["add_generation_prompt"] = add_generation_prompt
        for name, value in others.items():
            variables[name] = authored(value) if self._stands_for_a_role(name, value) else value
        return variables

    def _stands_for_a_role(self, name: Any, value: Any) -> bool:
        """Whether a variable, such as `eos_token`, names one control token in place of the tokenizer's own."""
        role = str(name).removesuffix("_token")
        is_role = role != name and (role in _USUAL_ROLES or role in self.core.roles)
        return is_role and type(value) is str and value in self._control_names

    def render(self, messages: list[Message], variables: dict[str, Any], continued: str | None) -> Rendering:
        """`continued` is the field of the last message, if any, in which the text is to end."""
        if continued:
            messages = [*messages[:-1], _with_stop(messages[-1], continued)]
        output = self.template.render({**variables, "messages": messages})
        if not continued:
            return _whole(messages, variables, output)
        if (stop := output.text.rfind(_STOP.strip())) < 0:
            raise TokenizerError(
                f"the chat template leaves out the end of the last message's {continued}, so that can't be continued"
            )
        text = output.text[:stop]
        text = text if output.text.startswith(_STOP, stop) else text.rstrip(self.template.trimmed)
        own = output.own[: len(text)]
        return Rendering(messages, variables, output, text, [authored(text, own)], own)

    def with_stop_token(self, rendering: Rendering) -> Rendering:
        """Closes a last answer with the marker that opens the next turn, if nothing else would close it."""
        messages, variables, output = rendering[:3]
        stop = self.masks.stop(bool(messages[-1].get("tool_calls")))
        if not stop or output.text.endswith(stop):
            return rendering
        output.parts.append(authored(stop))
        output.finish()
        return _whole(messages, variables, output)

    def render_all(
        self, messages: list[Message], variables: dict[str, Any], continued: str | None, inputs: Inputs
    ) -> Rendering:
        """As `render`, but refuses to leave out any of `inputs`."""
        last_turn = len(messages) - 1
        if messages[-1]["role"] == "assistant" and variables["add_generation_prompt"]:
            last_turn += 1
        else:
            while last_turn and messages[last_turn]["role"] != "user":
                last_turn -= 1
        rendering = self.render(messages, variables, continued)
        if not (shortened := inputs.check_shown(rendering.parts, rendering.outline, rendering.output.work, last_turn)):
            return rendering
        # The template may have cut a message at a special token that it only mentions, and that is text all the same.
        numbers = {number for number, _ in shortened}
        disguised = [self._disguised(each) if at in numbers else each for at, each in enumerate(messages)]
        again = self.render(disguised, variables, continued)
        added = sum(str(each.get("content")).count(_DISGUISE) for each in disguised)
        is_restorable = _DISGUISE not in rendering.output.text and again.output.text.count(_DISGUISE) == added
        if not is_restorable or inputs.check_shown(again.parts, again.outline, again.output.work, last_turn):
            raise left_out(*shortened[0])
        again.output.parts = [_swapped(part, part.replace(_DISGUISE, "<")) for part in again.output.parts]
        again.output.finish()
        return again._replace(text=again.text.replace(_DISGUISE, "<"))

    def _disguised(self, message: Message) -> Message:
        """With the special tokens in its content respelt, unless it opens with one, as a block of reasoning does."""
        content = message.get("content")
        if not isinstance(content, str) or _DISGUISE in content:
            return message
        names = [token.content for token in self.controls.tokens if token.special and token.content in content]
        if content.lstrip().startswith(tuple(names)):
            return message
        text = any_of(names).sub(lambda found: found[0].replace("<", _DISGUISE), content)
        return message | {"content": _swapped(content, text)}

    def encode(self, rendering: Rendering, parse_special: bool) -> Encoded:
        text, output = rendering.text, rendering.output
        encoded = Encoded(self.core.encode(text, False, True), self.core, text, [])
        if parse_special:
            return encoded
        for operation, own, result in output.work.lost:
            for name in sorted(self._control_names):
                if name in result and name in own:
                    raise UnsupportedError(
                        f"the chat template puts {name!r} through {operation}, after which it can't be told from a"
                        " message's text; if you trust the messages, pass parse_special=True"
                    )
        # Nearly always the ids hold just the control tokens that the template wrote, and there is no more to do.
        written = map(self._usual_ids.__getitem__, self._usual.findall(rendering.outline))
        if marked_ids(encoded.ids, self._control_marks) == list(written):
            return encoded
        return self.controls.encode(text, output.own[: len(text)])

    def learnt(self, rendering: Rendering) -> Learnt:
        learnt = self.masks.find(*rendering[:3])
        if (length := len(rendering.text)) == len(rendering.output.text):
            return learnt
        return Learnt([(start, min(end, length)) for start, end in learnt.spans if start < length])


def _whole(messages: list[Message], variables: dict[str, Any], output: Output) -> Rendering:
    return Rendering(messages, variables, output, output.text, output.parts, "".join(output.outline))


def _swapped(text: str, other: str) -> str:
    """`other`, which is as long as `text`, with the same authorship."""
    return authored(other, own_of(text))


def _with_stop(message: Message, field: str) -> Message:
    value = message.get(field)
    if isinstance(value, str):
        # Reasoning is there under several names, and the template may read any.
        fields = (
            [key for key in REASONING_FIELDS if message.get(key) is value] if field in REASONING_FIELDS else [field]
        )
        return message | dict.fromkeys(fields, joined([value, _STOP]))
    parts = list(value) if isinstance(value, list | tuple) else []
    for index, part in reversed(list(enumerate(parts))):
        if type(part) is dict and isinstance(part.get("text"), str):
            parts[index] = part | {"text": joined([part["text"], _STOP])}
            return message | {field: parts}
    raise TokenizerError(f"the last message has no text to continue in {field!r}; leave out continue_final_message")
