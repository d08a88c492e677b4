"""Finds the conversation in a record, and checks it against the template that will render it."""

import re
from collections.abc import Iterable
from typing import Any

from anytok.chat.records import SETTING_FIELDS, Conversation, parsed, read_conversation, read_messages
from anytok.corpus.reading.records import member
from anytok.errors import TokenizerError

_USUAL_ROLES = ("system", "developer", "user", "assistant", "tool")
_REMEDY = " (--field can name a list of messages; a question and its answer must be named 'prompt' and 'completion')"


def find_conversation(record: dict[str, Any], field: str) -> Conversation:
    """`field` names the messages, or an object that has them, unless it is empty."""
    if not field:
        if "role" in record and "content" in record:
            raise TokenizerError("it is one message (if each line is a list of them, pass --input-format jsonl)")
        return read_conversation(record, None, _REMEDY)
    if isinstance(value := parsed(member(record, field), field), dict):
        return read_conversation(_with_settings(value, record), None, _REMEDY)
    if field not in record and isinstance(holder := parsed(member(record, field.rpartition(".")[0]), field), dict):
        record = _with_settings(holder, record)
    return read_conversation(record, read_messages(value, field))


def _with_settings(inner: dict[str, Any], record: dict[str, Any]) -> dict[str, Any]:
    """What goes with the messages may stand beside them, in `inner`, or at the top of the record."""
    outer = {name: record[name] for name in SETTING_FIELDS if record.get(name) is not None}
    for name, value in outer.items():
        if inner.get(name) not in (None, value):
            raise TokenizerError(f"it has two different fields {name!r}")
    return inner | outer


def check_names(conversation: Conversation, templates: Iterable[str]) -> None:
    """Many templates write any role as it is, so "Assistant" or "gpt" would be a turn that is never learnt."""
    for name in conversation.setting.get("variables", ()):
        if not any(re.search(rf"\b{re.escape(name)}\b", template) for template in templates):
            raise TokenizerError(f"the chat template has no variable {name[:50]!r} (--no-strict allows that)")
    for number, message in enumerate(conversation.messages):
        role = message["role"]
        if role in _USUAL_ROLES or not isinstance(role, str):
            continue
        if not any(f"'{role}'" in template or f'"{role}"' in template for template in templates):
            raise TokenizerError(
                f"message {number} has the role {role[:50]!r}, which the chat template does not name "
                f"(the usual ones are {', '.join(_USUAL_ROLES)}; --no-strict takes any)"
            )
