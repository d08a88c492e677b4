"""`chat` and `chat_batch`."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from anytok.chat.jinja.sandbox import RejectedError
from anytok.chat.losses import Inputs, left_out
from anytok.chat.messages import Reader
from anytok.chat.plain import plain
from anytok.chat.records import Conversation, read_conversation
from anytok.chat.rendering import Renderer, Rendering, choose
from anytok.chat.result import IGNORED_LABEL
from anytok.chat.result import Chat as Chat
from anytok.chat.template import MisfitError
from anytok.chat.tools import read_tools
from anytok.errors import TokenizerError
from anytok.support.imports import importing

if TYPE_CHECKING:
    from anytok.core import Core
    from anytok.inputs.batch import Batch

_INSTRUCTING_ROLES = ("system", "developer")


class ChatEncoder:
    """`chat` with all but the messages given, so that tools and variables are read once for many conversations."""

    def __init__(
        self,
        core: Core,
        /,
        tools: Iterable[Any] | None = None,
        add_generation_prompt: bool = False,
        *,
        documents: Iterable[Any] | None = None,
        continue_final_message: bool | str = False,
        template: str | None = None,
        strict: bool = True,
        max_tokens: int | None = None,
        add_special_tokens: bool = False,
        add_stop_token: bool = False,
        parse_special: bool = False,
        variables: Mapping[str, Any] | None = None,
        **named: Any,
    ) -> None:
        if add_generation_prompt and continue_final_message:
            raise TokenizerError(
                "add_generation_prompt starts a message and continue_final_message doesn't; pass only one"
            )
        field = continue_final_message
        self._continued = (field if isinstance(field, str) else "content") if field else None
        self._closes = add_stop_token and not (add_generation_prompt or field)
        self._strict, self._max_tokens = strict, max_tokens
        self._add_special_tokens, self._parse_special = add_special_tokens, parse_special
        schemas = read_tools(tools)
        self._renderer = core.memo(Renderer, choose(core, template, schemas is not None))
        self._inputs = Inputs()
        others = _read_variables(self._renderer, variables, named) if variables or named else {}
        if schemas and strict:
            self._tag_tools(schemas)
        if documents is not None:
            if "documents" in others:
                raise TypeError("documents is given twice; take it out of variables")
            others["documents"] = self._read_documents(documents)
        self._variables = self._renderer.variables(schemas, add_generation_prompt, others)

    def __call__(self, messages: Iterable[Any]) -> Chat:
        if type(messages) is dict or type(messages) is str:
            raise TokenizerError(f"messages must be a list of messages, not a {type(messages).__name__}")
        given = list(messages)
        result = self._encode(given)
        if self._max_tokens is None or len(result) <= self._max_tokens:
            return result
        return self._within(self._max_tokens, given, result)

    def _tag_tools(self, schemas: list[dict[str, Any]]) -> None:
        if "tools" not in self._renderer.template.variables:
            raise left_out(None, "tools")
        for number, schema in enumerate(schemas):
            function = schema.get("function", schema)
            if type(function) is dict and type(name := function.get("name")) is str:
                function["name"] = self._inputs.add(name, None, f"tools such as {name!r} (tool {number})")

    def _read_documents(self, documents: Iterable[Any]) -> list[dict[str, Any]]:
        read = list(map(plain, documents))
        if not all(type(document) is dict for document in read):
            raise TokenizerError('documents must be a list of dictionaries, such as {"title": ..., "text": ...}')
        for number, document in enumerate(read):
            # Templates differ in which fields they show beside the text, which is the longest.
            if texts := [key for key, value in document.items() if type(value) is str]:
                key = max(texts, key=lambda key: (key == "text", len(document[key])))
                document[key] = self._inputs.add(document[key], None, f"the {key!r} of document {number}")
        return read

    def _encode(self, given: list[Any]) -> Chat:
        try:
            rendering = self._render(given, adapts=self._strict)
        except (MisfitError, RejectedError):
            if self._strict:
                raise
            rendering = self._render(given, adapts=True)
        if self._closes and rendering.messages[-1]["role"] == "assistant":
            rendering = self._renderer.with_stop_token(rendering)
        return Chat(self._renderer, rendering, self._add_special_tokens, self._parse_special)

    def _render(self, given: list[Any], adapts: bool) -> Rendering:
        renderer, inputs = self._renderer, Inputs(self._inputs)
        messages = Reader(renderer.habits, inputs, adapts, self._strict).read(given)
        if self._strict:
            return renderer.render_all(messages, self._variables, self._continued, inputs)
        return renderer.render(messages, self._variables, self._continued)

    def _within(self, max_tokens: int, given: list[Any], whole: Chat) -> Chat:
        """The most turns from the end that fit. One starts at a user's message, unless that follows another."""
        roles = [plain(message)["role"] for message in given]
        starts = [at for at in range(1, len(roles)) if roles[at] == "user" and roles[at - 1] != "user"]

        def from_turn(start: int) -> Chat:
            kept = [given[at] for at in range(len(given)) if at >= start or roles[at] in _INSTRUCTING_ROLES]
            result = self._encode(kept)
            result.dropped = len(given) - len(kept)
            return result

        first = bisect_left(starts, True, key=lambda start: len(from_turn(start)) <= max_tokens)
        if first == len(starts):
            least = len(from_turn(starts[-1]) if starts else whole)
            raise TokenizerError(
                f"the system message and the last turn alone take {least} tokens; shorten them, or raise max_tokens"
                f" from {max_tokens}"
            )
        return from_turn(starts[first])


def chat_batch(
    core: Core, conversations: Iterable[Iterable[Any]], labels: bool, options: dict[str, Any], **padding: Any
) -> Batch:
    options.setdefault("add_stop_token", labels)
    shared = cache(partial(ChatEncoder, core, **options))
    chats = []
    for number, row in enumerate(conversations):
        try:
            messages, setting = _read_row(row) if isinstance(row, Mapping) else (row, {})
            encoder = ChatEncoder(core, **_with_setting(options, setting)) if setting else shared()
            chats.append(chat := encoder(messages))
            if labels:
                _ = chat.learnt
        except TokenizerError as error:
            error.args = (f"conversation {number}: {error}",)
            raise
    if not chats:
        shared()
    return pad_chats(core, chats, labels, **padding)


def _read_row(row: Mapping[str, Any]) -> Conversation:
    record = plain(row)
    if isinstance(tools := row.get("tools"), list | tuple) and any(map(callable, tools)):
        record["tools"] = read_tools(tools)
    return read_conversation(record)


def _with_setting(options: dict[str, Any], setting: dict[str, Any]) -> dict[str, Any]:
    """The options for all conversations, together with the tools, documents and variables of one."""
    own = setting | setting.get("variables", {})
    common = options | dict(options.get("variables") or {})
    for name in own.keys() - {"variables"}:
        if common.get(name) is not None and common[name] != own[name]:
            raise TokenizerError(f"it has its own {name}, and another is given for all conversations; give only one")
    return options | setting | {"variables": {**(options.get("variables") or {}), **setting.get("variables", {})}}


def _read_variables(renderer: Renderer, variables: Mapping[str, Any] | None, named: dict[str, Any]) -> dict[str, Any]:
    for name in named.keys() - renderer.template.variables:
        raise TypeError(
            f"{name!r} is neither an option of chat nor a variable of this template;"
            f" to offer it to any template that may read it, pass variables={{{name!r}: ...}}"
        )
    read: dict[str, Any] = plain({**(variables or {}), **named})
    for name in read.keys() & {"messages", "tools", "add_generation_prompt"}:
        raise TypeError(f"{name} is an argument of chat; take it out of variables")
    return read


def pad_chats(core: Core, chats: list[Chat], labels: bool, **padding: Any) -> Batch:
    with importing:
        from anytok.inputs.padding import pad_rows

    if padding["max_length"] is not None and padding["padding"] != "max_length":
        raise TokenizerError('max_length does nothing alone; pass padding="max_length", or max_tokens to drop turns')
    padding["padding_side"] = padding["padding_side"] or core.spec.conventions.get("padding_side", "right")
    columns = {}
    if labels:
        columns["labels"] = [each.labels for each in chats], IGNORED_LABEL
        columns = {"assistant_mask": ([each.assistant_mask for each in chats], 0)} | columns
    return pad_rows(core.roles, [each.ids for each in chats], columns, **padding)
