"""What becomes of the text between a field's delimiters."""

import json
from typing import Any

from anytok.chat.replies.cursor import Sink
from anytok.chat.replies.declared.calls import CALL_LIST, LiveCalls
from anytok.chat.replies.declared.fields import PLACEHOLDER, Field, value_of
from anytok.chat.replies.draft import Draft, Prose
from anytok.chat.replies.formats import Calls, Envelope
from anytok.chat.replies.grammar import Grammar
from anytok.chat.replies.markers import SPELT
from anytok.chat.replies.schemas import Schemas
from anytok.errors import TokenizerError

REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")


class Shape:
    """What a field's transform shows of its calls before they are whole."""

    def __init__(self, field: Field, opening_groups: set[str]) -> None:
        function = field.transform.get("function") if isinstance(field.transform, dict) else None
        if function == "{content}":
            function = {"name": "{content.name}", "arguments": "{content.arguments}"}
        is_plain = isinstance(function, dict) and field.transform.keys() <= {"type", "function"}
        name, arguments = (
            _placeholder(function.get(key)) if is_plain and function else "" for key in ("name", "arguments")
        )
        # The group of the opening delimiter that is the function's name.
        self.name_group = name if name in opening_groups and not field.transform_each else None
        self.grammar: Grammar | None = None
        calls = Calls((), None, field.content_args.dialect)
        if field.content == "python-call-list" and field.transform_each and (name, arguments) == ("name", "arguments"):
            self.grammar = CALL_LIST
        elif field.content != "json" or field.content_args.allow_non_json or not name or not arguments:
            return
        elif self.name_group and arguments == "content":
            self.grammar = Grammar(calls)
        elif field.transform_each and name not in opening_groups and "." not in name + arguments:
            listed = calls._replace(section_open=("[",), separator=(",",), section_close=("]",))
            self.grammar = Grammar(listed._replace(body=Envelope(name, arguments)))
        elif all(path.startswith("content.") and path.count(".") == 1 for path in (name, arguments)):
            envelope = Envelope(name.removeprefix("content."), arguments.removeprefix("content."))
            self.grammar = Grammar(calls._replace(body=envelope))


def _placeholder(value: Any) -> str:
    return value[1:-1] if isinstance(value, str) and PLACEHOLDER.fullmatch(value) else ""


class Region:
    """A field that has a value only once it is whole."""

    def __init__(self, name: str, field: Field, draft: Draft) -> None:
        self._name, self._field, self._draft = name, field, draft
        self._parts: list[str] = []
        # Takes text in which no token is spelt out.
        self.write_plain: Sink = self._parts.append

    def write(self, text: str) -> None:
        self.write_plain(text)

    def close(self, captures: dict[str, str], closer: str | None) -> None:
        """`closer` is None if the reply ends inside the region."""
        field, others = self._field, self._draft.others
        name = "reasoning_content" if self._name in REASONING_FIELDS else self._name
        try:
            value = value_of(field, "".join(self._parts), captures)
            if field.join is not None:
                others[name] = others[name] + field.join + value if name in others else "" + value
            elif field.repeats:
                others.setdefault(name, []).append(value)
            elif value not in (None, "", [], {}):
                others[name] = value
        except (ValueError, TypeError) as error:
            raise TokenizerError(f"the reply's {name!r} is not as the response_template says ({error})") from None
        self._draft.deltas.append({name: value})


class ProseRegion(Region):
    def __init__(self, prose: Prose, field: Field, draft: Draft) -> None:
        self.write_plain, self._draft = prose.write, draft
        prose.strips = field.content_args.strip
        if field.join is not None or field.open or field.open_pattern is not None:
            prose.separate(field.join)
        draft.thinking = prose is draft.reasoning

    def write(self, text: str) -> None:
        if text := text.replace(SPELT, ""):
            self.write_plain(text)

    def close(self, captures: dict[str, str], closer: str | None) -> None:
        draft = self._draft
        draft.thinking, draft.thought = False, draft.thought or draft.thinking


class CallRegion(Region):
    def __init__(
        self, field: Field, shape: Shape, draft: Draft, schemas: Schemas, opener: str, captures: dict[str, str]
    ) -> None:
        super().__init__("tool_calls", field, draft)
        self._schemas, self._opener = schemas, opener
        name = captures.get(shape.name_group or "")
        name = name and name.replace(SPELT, "")
        self.live = shape.grammar and LiveCalls(shape.grammar, draft, schemas, name)
        if self.live:
            self.write_plain = self.live.write
        elif name:
            draft.begin_call(name)

    def close(self, captures: dict[str, str], closer: str | None, leftover: str = "") -> None:
        """`leftover` is the start of a closer that the reply ends in."""
        reason, cut_off = None, closer is None
        if self.live:
            if error := self.live.close():
                reason, cut_off = error.reason, cut_off and error.cut_off
        elif cut_off and self._field.content not in ("json", "python-call-list"):
            reason = "expected the end of the call"
        else:
            try:
                self._add(value_of(self._field, "".join(self._parts), captures))
            except ValueError as error:
                reason = str(error)
        if reason:
            text = "".join([self._opener, *([self.live.text] if self.live else self._parts), closer or leftover])
            self._draft.reject_call(cut_off, reason, text.replace(SPELT, "").strip())

    def _add(self, value: Any) -> None:
        draft, field = self._draft, self._field
        for call in value if isinstance(value, list) else [value]:
            function = call.get("function", call) if isinstance(call, dict) else None
            name, arguments = (
                (function.get("name"), function.get("arguments", {})) if isinstance(function, dict) else (None, None)
            )
            if not isinstance(name, str) or not isinstance(arguments, dict):
                raise ValueError("expected a function's name and its arguments")
            # With `value_parser_by`, the model itself says of what type each value is.
            if not field.content_args.value_parser_by:
                was_quoted = field.content in ("json", "python-call-list")
                arguments = {key: self._schemas.typed(name, key, each, was_quoted) for key, each in arguments.items()}
            if isinstance(call.get("id"), str):
                draft.identify_call(call["id"])
            if draft.name is None:
                draft.begin_call(name)
            draft.write_arguments(json.dumps(arguments, ensure_ascii=False))
            draft.end_call()
