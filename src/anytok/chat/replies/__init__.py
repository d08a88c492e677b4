"""Generated ids back to a message: content, reasoning and tool calls.

A model's `response_template` is read by `declared`. Without one, `inference` works a format out from the chat
template, and `turns` reads by that. Either reader writes to a `draft`, which makes the deltas.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from anytok.chat.rendering import choose
from anytok.chat.replies.declared.fields import read_declaration, unusable
from anytok.chat.replies.declared.reader import Declared
from anytok.chat.replies.declared.regions import REASONING_FIELDS
from anytok.chat.replies.inference import Learnt
from anytok.chat.replies.schemas import Schemas
from anytok.chat.replies.stream import ReplyStream
from anytok.chat.replies.transcript import control_spellings, end_ids
from anytok.chat.replies.turns import Inferred
from anytok.chat.tools import read_tools
from anytok.core import Core

__all__ = ["ReplyStream", "parse_reply", "reply_stream"]


def reply_stream(
    core: Core,
    prompt_ids: Iterable[int] = (),
    tools: Iterable[Any] | None = None,
    template: str | Mapping[str, Any] | None = None,
    stop: str | Iterable[str] = (),
    *,
    calls: bool = True,
    reasoning: bool = True,
) -> ReplyStream:
    """Without `calls` or `reasoning`, that part of a reply is left in the content."""
    schemas = read_tools(tools)
    if template is None:
        template = core.spec.settings.get("response_template")
    rules: Declared | Inferred
    if template is None or isinstance(template, str):
        rules = core.memo(Learnt, choose(core, template, schemas is not None)).rules(bool(schemas), calls, reasoning)
    else:
        try:
            source = json.dumps(template, default=dict, ensure_ascii=False)
        except (TypeError, ValueError) as error:
            raise unusable(error) from None
        rules = core.memo(_declared, source, calls, reasoning)
    return ReplyStream(core, rules, prompt_ids, Schemas(schemas), [stop] if isinstance(stop, str) else list(stop or ()))


def parse_reply(
    core: Core,
    ids: Iterable[int],
    prompt_ids: Iterable[int] = (),
    tools: Iterable[Any] | None = None,
    template: str | Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    stream = reply_stream(core, prompt_ids, tools, template)
    stream.extend(ids)
    stream.flush()
    return stream.message


def _declared(core: Core, source: str, calls: bool, reasoning: bool) -> Declared:
    declaration = read_declaration(source)
    for name in [*(() if calls else ["tool_calls"]), *(() if reasoning else REASONING_FIELDS)]:
        declaration.fields.pop(name, None)
    # Patterns hold tokens with backslashes in them.
    spellings = control_spellings(core, source.replace("\\\\", ""))
    return Declared(declaration, spellings, end_ids(core) & spellings.keys())
