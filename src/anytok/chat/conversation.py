"""`chat` and `chat_batch`."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from anytok.chat.jinja.authorship import authored
from anytok.chat.masks import assistant_mask
from anytok.chat.messages import Message, plain, read_messages, read_tools
from anytok.chat.rendering import Renderer, Rendering
from anytok.errors import TokenizerError
from anytok.support.imports import importing
from anytok.support.memo import cached_property

if TYPE_CHECKING:
    from anytok.core import Core
    from anytok.inputs.batch import Batch

IGNORED_LABEL = -100
_INSTRUCTING_ROLES = ("system", "developer")


class Chat:
    """A conversation's `text` and `ids`. `dropped` counts the messages that were left out to fit `max_tokens`."""

    _mask_error: TokenizerError | None = None

    def __init__(self, renderer: Renderer, rendering: Rendering, add_special_tokens: bool, parse_special: bool) -> None:
        self._renderer, self._rendering = renderer, rendering
        self._encoded = renderer.encode(rendering, parse_special)
        self.text, self.ids, self.dropped = rendering.text, self._encoded.ids, 0
        self._before = self._after = 0
        if add_special_tokens:
            prefix, suffix = renderer.core.affixes(True)
            self._before = 0 if self.ids[: len(prefix)] == prefix else len(prefix)
            self._after = 0 if self.ids[len(self.ids) - len(suffix) :] == suffix else len(suffix)
            self.ids = prefix[: self._before] + self.ids + suffix[: self._after]

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<anytok.Chat of {len(self)} tokens>"

    def __getstate__(self) -> dict[str, Any]:
        """A compiled template can't be pickled, so the mask is worked out first."""
        state = {"text": self.text, "ids": self.ids, "dropped": self.dropped}
        try:
            return state | {"assistant_mask": self.assistant_mask}
        except TokenizerError as error:
            return state | {"_mask_error": error}

    @cached_property
    def assistant_mask(self) -> list[int]:
        """1 for each token that the model must learn to produce, its end of turn included, and 0 for the others."""
        if self._mask_error:
            raise self._mask_error
        return [0] * self._before + assistant_mask(self._renderer, self._rendering, self._encoded) + [0] * self._after

    @property
    def labels(self) -> list[int]:
        """The ids under the assistant mask, and -100 elsewhere."""
        return [id_ if learnt else IGNORED_LABEL for id_, learnt in zip(self.ids, self.assistant_mask, strict=True)]


def chat(
    core: Core,
    given: Iterable[Any],
    tools: Iterable[Any] | None,
    add_generation_prompt: bool,
    continue_final_message: bool,
    template: str | None,
    max_tokens: int | None,
    add_special_tokens: bool,
    parse_special: bool,
    variables: Mapping[str, Any] | None,
    named: dict[str, Any],
) -> Chat:
    if add_generation_prompt and continue_final_message:
        raise TokenizerError("add_generation_prompt starts a message and continue_final_message doesn't; pass only one")
    schemas = read_tools(tools)
    renderer = core.memo(Renderer, _choose(core, template, schemas is not None))
    others = _read_variables(renderer, variables, named) if variables or named else {}
    context = renderer.variables(schemas, add_generation_prompt, others)
    messages = read_messages(given, renderer.habits)

    def encode(kept: list[Message]) -> Chat:
        rendering = renderer.render(kept, context, continue_final_message)
        if schemas:
            _check_tools_shown(renderer, schemas, rendering.text)
        result = Chat(renderer, rendering, add_special_tokens, parse_special)
        result.dropped = len(messages) - len(kept)
        return result

    result = encode(messages)
    if max_tokens is None or len(result) <= max_tokens:
        return result
    # A turn starts at a user's message, unless that continues the one before.
    roles = [message["role"] for message in messages]
    starts = [at for at in range(1, len(roles)) if roles[at] == "user" and roles[at - 1] != "user"]

    def from_turn(start: int) -> Chat:
        return encode([*(kept for kept in messages[:start] if kept["role"] in _INSTRUCTING_ROLES), *messages[start:]])

    first = bisect_left(starts, True, key=lambda start: len(from_turn(start)) <= max_tokens)
    if first == len(starts):
        least = len(from_turn(starts[-1]) if starts else result)
        raise TokenizerError(
            f"the system message and the last turn alone take {least} tokens; shorten them, or raise max_tokens"
            f" from {max_tokens}"
        )
    return from_turn(starts[first])


def pad_chats(core: Core, chats: list[Chat], labels: bool, **padding: Any) -> Batch:
    with importing:
        from anytok.inputs.padding import pad_rows

    if padding["max_length"] is not None and padding["padding"] != "max_length":
        raise TokenizerError('max_length does nothing alone; pass padding="max_length", or max_tokens to drop turns')
    padding["padding_side"] = padding["padding_side"] or core.spec.conventions.get("padding_side", "right")
    columns = {}
    if labels:
        columns["assistant_mask"] = [each.assistant_mask for each in chats], 0
        columns["labels"] = [each.labels for each in chats], IGNORED_LABEL
    return pad_rows(core.roles, [each.ids for each in chats], columns, **padding)


def _choose(core: Core, template: str | None, has_tools: bool) -> str:
    templates = core.spec.chat_templates
    if template is None:
        template = "tool_use" if has_tools and "tool_use" in templates else "default"
    if template in templates:
        return templates[template]
    if "{" in template:
        return template
    if not templates:
        raise TokenizerError(f"{core.source} has no chat template; pass the Jinja source of one as template=")
    raise TokenizerError(f"there is no chat template {template!r}; pass as template= one of {sorted(templates)}")


def _read_variables(renderer: Renderer, variables: Mapping[str, Any] | None, named: dict[str, Any]) -> dict[str, Any]:
    for name in named.keys() - renderer.template.variables:
        raise TypeError(
            f"{name!r} is neither an option of chat nor a variable of this template;"
            f" to offer it to any template that may read it, pass variables={{{name!r}: ...}}"
        )
    read: dict[str, Any] = plain({**(variables or {}), **named})
    for name in read.keys() & {"messages", "tools", "add_generation_prompt"}:
        raise TypeError(f"{name} is an argument of chat; take it out of variables")
    # A variable such as `bos_token` stands in for the tokenizer's own.
    return {
        name: authored(value) if type(value) is str and str(name).endswith("_token") else value
        for name, value in read.items()
    }


def _check_tools_shown(renderer: Renderer, schemas: list[dict[str, Any]], text: str) -> None:
    function = schemas[0].get("function", schemas[0])
    name = function.get("name") if type(function) is dict else None
    # A template may escape or respell any name but a plain one.
    hidden = type(name) is str and name.isascii() and name.isidentifier() and name not in text
    if hidden or "tools" not in renderer.template.variables:
        raise TokenizerError(
            "the chat template ignores tools; describe them in a message, or pass another as template="
        )
