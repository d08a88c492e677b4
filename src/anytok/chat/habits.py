"""Which shapes of message a template takes, as far as made-up conversations show it."""

import json
import re
from contextlib import suppress
from functools import lru_cache
from itertools import product
from typing import Any

from anytok.chat import probes
from anytok.chat.jinja.authorship import vouched
from anytok.chat.losses import Inputs
from anytok.chat.messages import REASONING_FIELDS, RESULT_ROLES, ROLES, Message, Reader, is_media
from anytok.chat.structure import InlineResults, find_inline_results, tokens_within_turns
from anytok.chat.template import Output, Template
from anytok.core.controls import any_of
from anytok.errors import TokenizerError
from anytok.spec import AddedToken
from anytok.support.memo import cached_property

_NUMBER = 271828
_BLANKS: list[Message] = [{}, {"content": None}, {"content": ""}]


class Habits:
    """Each is found out when it is first needed, and depends on no real conversation."""

    def __init__(self, template: Template, variables: dict[str, Any], controls: list[AddedToken]) -> None:
        self.template, self.variables, self.controls = template, variables, controls
        structural = [token.content for token in controls if not token.special]
        self.structural = any_of(structural) if structural else None
        remember = lru_cache(maxsize=256)
        self.takes_parts = remember(self._takes_parts)
        self.wants_parts = remember(self._wants_parts)
        self.tells_results_by = remember(self._tells_results_by)
        self.writes_value = remember(self._writes_value)
        self.call_shape = remember(self._call_shape)
        self.media_type = remember(self._media_type)
        self.media_left_out = remember(self._media_left_out)

    def probe(self, messages: list[Message], variables: dict[str, Any]) -> Output | None:
        """What the template makes of a made-up conversation, which is read as a real one is. None if it fails."""
        try:
            return self._render(Reader(self, Inputs(), adapts=True, strict=False).read(messages), variables)
        except TokenizerError:
            return None

    def _render(self, messages: list[Message], variables: dict[str, Any]) -> Output | None:
        # Some templates fail without tools, and some without a system message.
        for opening, tools in product(([], [probes.message("system")]), (variables["tools"], probes.TOOLS)):
            with suppress(TokenizerError):
                return self.template.render(variables | {"messages": opening + messages, "tools": tools})
        return None

    def _text_with(self, role: str, content: Any, is_last: bool = True) -> str:
        """The text of a conversation in which a message of this role has this content, or nothing if that fails."""
        role = role if role in ROLES else "user"
        messages = probes.ending_with(role, content)
        if role in ("system", "developer"):
            messages.append(probes.message("user"))
        elif not is_last:
            messages += [probes.message(each) for each in ("assistant", "user")[role == "assistant" :]]
        if len(messages) > 1 and self.wants_parts("user"):
            messages = [each | {"content": _text_parts("?")} if each["content"] == "?" else each for each in messages]
        if role in RESULT_ROLES:
            messages[1] = _calling(*self.call_shape("", False))
        output = self._render(messages, self.variables)
        return output.text if output else ""

    # Roles and content.

    @cached_property
    def wants_system(self) -> bool:
        """Whether instructions must come as a system message, because a developer's would be lost."""
        return not self._takes_role("developer") and self._takes_role("system")

    @cached_property
    def roles_as_given(self) -> dict[str, str]:
        """Those of the usual roles whose messages can go to the template as they are, with a string for content."""
        return {role: ROLES[role] for role in ("system", "user", "assistant") if not self.wants_parts(role)}

    def _takes_role(self, role: str) -> bool:
        return probes.TEXT in self._text_with(role, probes.TEXT) or self.takes_parts(role)

    def _takes_parts(self, role: str) -> bool:
        """Whether the template writes the text of a list of parts, rather than failing or printing the list."""
        text = self._text_with(role, _text_parts(probes.TEXT))
        return probes.TEXT in text and not re.search(f"text.: .{probes.TEXT}", text)

    def _wants_parts(self, role: str) -> bool:
        return probes.TEXT not in self._text_with(role, probes.TEXT) and self.takes_parts(role)

    @cached_property
    def needs_content(self) -> bool:
        """Whether it fails on an answer that has none, as when all of it is reasoning."""
        return self._render([probes.message("user"), {"role": ROLES["assistant"]}], self.variables) is None

    @cached_property
    def takes_reasoning_part(self) -> bool:
        parts = [{"type": "thinking", "thinking": probes.TEXT}, *_text_parts("?")]
        return self.takes_parts("assistant") and probes.TEXT in self._text_with("assistant", parts)

    @cached_property
    def wants_reasoning_part(self) -> bool:
        """Whether it takes reasoning only as a part of the content."""
        if not self.takes_reasoning_part:
            return False
        answer = probes.message("assistant") | dict.fromkeys(REASONING_FIELDS, probes.TEXT)
        output = self._render([probes.message("user"), answer], self.variables)
        return output is not None and probes.TEXT not in output.text

    def _writes_value(self, role: str, kind: str) -> bool:
        """Whether it writes content such as a number or an empty dictionary, which has no text to tag."""
        sample = {"dict": {"a": _NUMBER}, "list": [_NUMBER], "tuple": [_NUMBER]}.get(kind, _NUMBER)
        return str(_NUMBER) in self._text_with(role, sample)

    # Images, sounds and the like, of which a template writes only a placeholder.

    def _media_type(self, role: str, kind: str) -> str:
        """The name by which the template knows this type of part, such as `image` for `image_url`."""
        medium = kind.removeprefix("input_").removesuffix("_url")
        names = (name for name in (kind, medium, f"{medium}_url") if self.media_left_out(role, (name,), True) is None)
        return next(names, kind)

    def _media_left_out(self, role: str, kinds: tuple[str, ...], is_last: bool) -> int | None:
        """The index of a part without which a message of parts of these types would read the same."""

        def words(kinds: tuple[str, ...]) -> str:
            parts = [{"type": kind, kind: {"url": "?"} if kind.endswith("_url") else "?"} for kind in kinds]
            return "".join(self._text_with(role, [*parts, *_text_parts("?")] if padded else parts, is_last).split())

        # An empty list of parts may be rejected, which would pass for a difference.
        padded = len(kinds) == 1
        whole = words(kinds)
        last = {kind: at for at, kind in enumerate(kinds) if is_media(kind)}
        for at in sorted({*last.values(), *map(kinds.index, last)}):
            if not whole or words(kinds[:at] + kinds[at + 1 :]) == whole:
                return at
        return None

    # Tool calls.

    def _call_shape(self, content: str | None, is_text: bool) -> tuple[Message, bool]:
        """For a call with no, empty or some content: the content to give it, and whether its arguments must be JSON.

        Both stay as they are if the template writes the call rightly.
        """
        given: Message = {} if content is None else {"content": content}
        question = probes.message("user", _text_parts("?") if self.wants_parts("user") else "?")

        def text(blank: Message, as_text: bool) -> str:
            output = self._render([question, _calling(blank, as_text)], self.variables)
            return output.text if output and probes.FUNCTION in output.text and probes.ARGUMENT in output.text else ""

        def fails(blank: Message) -> bool:
            """A template may read the content of only those calls that are not the last message."""
            sequel = [probes.result(), probes.message("assistant")]
            tried = ([question, _calling(blank, as_text), *sequel] for as_text in (False, True))
            return not any(self._render(messages, self.variables) for messages in tried)

        if content is None and self._closes_only_with_content(question):
            given = {"content": ""}
        blanks = [given] if content else sorted([given, *_BLANKS], key=fails)
        for blank in blanks:
            from_dict, from_text = text(blank, False), text(blank, True)
            if from_dict and from_text:
                # A template takes JSON if it writes that where it would write the dictionary.
                takes_text = from_text in (from_dict, from_dict.replace(repr(probes.ARGUMENTS), _JSON))
                return blank, is_text and takes_text
            if from_dict or from_text:
                return blank, bool(from_text)
        return blanks[0], is_text

    def _closes_only_with_content(self, question: Message) -> bool:
        """Whether a call that has no content leaves its own turn open, or the results before it."""

        def text(*messages: Message) -> str:
            output = self._render([question, *messages], self.variables)
            return output.text if output else ""

        calls = _calling({}, False), _calling({"content": ""}, False)
        before = calls[1], probes.result()
        bare, whole = (text(*before, call) for call in calls)
        history = text(*before)
        is_cut = len(bare.rstrip()) < len(whole.rstrip()) and whole.startswith(bare)
        return bool(bare) and (is_cut or (whole.startswith(history) and not bare.startswith(history)))

    def _tells_results_by(self, field: str) -> bool:
        """Whether the text shows what this field of a result holds, by writing it or by ordering the results."""
        blank, as_text = self.call_shape("", False)
        opening = [probes.message("user"), _calling(blank, as_text, count=2)]
        results = [probes.result(content=f"?{at}", number=at) | {"name": f"f{at}"} for at in (0, 1)]
        swapped = [one | {field: other[field]} for one, other in (results, results[::-1])]
        first, second = (self._render(opening + each, self.variables) for each in (results, swapped))
        return first is None or second is None or first.text != second.text

    # Control tokens.

    @cached_property
    def inline_results(self) -> InlineResults | None:
        return find_inline_results(self)

    def vouch(self, text: str) -> str:
        """`text` with its structural tokens counted as the template's own, but for those that could make a turn."""
        return vouched(text, self._within_turns) if self.structural and self.structural.search(text) else text

    @cached_property
    def _within_turns(self) -> re.Pattern[str]:
        return any_of(tokens_within_turns(self))


_JSON = json.dumps(probes.ARGUMENTS)


def _text_parts(text: str) -> list[dict[str, str]]:
    return [{"type": "text", "text": text}]


def _calling(blank: Message, as_text: bool, count: int = 1) -> Message:
    call = probes.calling(count=count, arguments=_JSON if as_text else probes.ARGUMENTS)
    return {"role": call["role"], "tool_calls": call["tool_calls"], **blank}
