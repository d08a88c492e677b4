"""The shapes in which datasets keep a conversation."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from anytok.corpus.reading.columns import SETTING_FIELDS
from anytok.corpus.reading.records import member
from anytok.errors import TokenizerError

Message = dict[str, Any]

_MESSAGE_FIELDS = ("messages", "conversations", "conversation")
_USUAL_ROLES = ("system", "developer", "user", "assistant", "tool")
# How ms-swift, axolotl and torchtune mark a message, and the value that says it is learnt.
_LEARNING_SWITCHES = {"loss": True, "loss_scale": True, "train": True, "training": True, "masked": False}
# ShareGPT's speakers, and those that LLaMA-Factory added for tools.
_ROLES = {
    **dict.fromkeys(["human", "user"], "user"),
    **dict.fromkeys(["gpt", "chatgpt", "bard", "bing", "model", "assistant", "function_call"], "assistant"),
    **dict.fromkeys(["observation", "tool", "function_response"], "tool"),
    "system": "system",
}


class Conversation(NamedTuple):
    """`setting` has what `chat` takes besides the messages."""

    messages: list[Message]
    setting: dict[str, Any]


def read_conversation(record: dict[str, Any], field: str) -> Conversation:
    """`field` names where the messages are, unless it is empty."""
    if not field:
        messages = _usual_messages(record)
    elif isinstance(value := _parsed(member(record, field), field), dict):
        messages, record = _usual_messages(value), _with_members(record, value)
    else:
        messages = _messages(value, field)
        if field not in record:
            record = _with_members(record, _parsed(member(record, field.rpartition(".")[0]), field))
    if len(record) == 1:
        return Conversation(messages, {})
    if system := record.get("system"):
        if not messages or messages[0].get("role") != "system":
            messages = [{"role": "system", "content": system}, *messages]
        elif messages[0].get("content") != system:
            raise TokenizerError("it has both a field 'system' and another system message")
    setting: dict[str, Any] = {}
    for name, keyword in (("functions", "tools"), ("tools", "tools"), ("documents", "documents")):
        if record.get(name) and (items := _objects(record[name], name)):
            setting[keyword] = [*setting.get(keyword, ()), *items]
    if variables := _parsed(record.get("chat_template_kwargs") or {}, "chat_template_kwargs"):
        if not isinstance(variables, dict):
            raise TokenizerError("its 'chat_template_kwargs' is not an object")
        setting["variables"] = variables
    return Conversation(messages, setting)


def _with_members(record: dict[str, Any], inner: Any) -> dict[str, Any]:
    """What goes with the messages may stand beside them, in `inner`, or at the top of the record."""
    beside = {name: inner[name] for name in SETTING_FIELDS if inner.get(name)} if isinstance(inner, dict) else {}
    for name in beside:
        if record.get(name) and record[name] != beside[name]:
            raise TokenizerError(f"it has two different fields {name!r}")
    return record | beside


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


def _usual_messages(record: dict[str, Any]) -> list[Message]:
    found = [name for name in (*_MESSAGE_FIELDS, "completion") if record.get(name) not in (None, "")]
    if len(found) > 1:
        raise TokenizerError(f"it has both {found[0]!r} and {found[1]!r} (--field can name the one with the messages)")
    if found and found != ["completion"]:
        return _messages(record[found[0]], found[0])
    if record.get("prompt") is None or record.get("completion") is None:
        raise TokenizerError(_no_messages(record))
    prompt, completion = _turns(record, "prompt", "user"), _turns(record, "completion", "assistant")
    return [
        message | {"weight": 0} if message.get("role") == "assistant" else message for message in prompt
    ] + completion


def _no_messages(record: dict[str, Any]) -> str:
    if "role" in record or {"from", "value"} <= record.keys():
        return "it is one message, not a conversation (if each line is a list of them, pass --input-format jsonl)"
    for name in (*_MESSAGE_FIELDS, "prompt", "completion"):
        if name in record and record[name] in (None, ""):
            return f"its {name!r} is null or empty"
    return (
        f"it has no 'messages', no 'conversations', and no 'prompt' with a 'completion', but {str(list(record))[:200]} "
        "(--field can name a list of messages; a question and its answer must be named 'prompt' and 'completion')"
    )


def _turns(record: dict[str, Any], name: str, role: str) -> list[Message]:
    value = record[name]
    return [{"role": role, "content": value}] if isinstance(value, str) else _messages(value, name)


def _messages(value: Any, name: str) -> list[Message]:
    messages = [message if "role" in message else _from_sharegpt(message) for message in _objects(value, name)]
    if max(map(len, messages), default=0) < 3 and all("content" in message for message in messages):
        return messages
    if any(message.get("function_call") for message in messages):
        messages = list(map(_with_tool_calls, messages))
    return list(map(_with_weight, messages))


def _with_tool_calls(message: Message) -> Message:
    """OpenAI's earlier shape has one `function_call`, whose result has the role `function`."""
    if message["role"] == "function":
        return message | {"role": "tool"}
    if not message.get("function_call") or message.get("tool_calls"):
        return message
    rest = {key: value for key, value in message.items() if key != "function_call"}
    call = {"type": "function", "function": _parsed(message["function_call"], "function_call")}
    return rest | {"tool_calls": [call]}


def _with_weight(message: Message) -> Message:
    for name, learns in _LEARNING_SWITCHES.items():
        if (value := message.get(name)) is not None:
            if value not in (0, 1):
                raise TokenizerError(f"a message's {name!r} is {str(value)[:50]!r}, not true or false")
            weight, earlier = int(value == learns), message.get("weight")
            if earlier not in (None, weight):
                raise TokenizerError(f"a message's {name!r} contradicts its weight")
            message = {key: item for key, item in message.items() if key != name} | {"weight": weight}
    return message


def _from_sharegpt(turn: Message) -> Message:
    speaker = turn.get("from")
    if not isinstance(speaker, str) or "value" not in turn:
        raise TokenizerError(f"a message has neither 'role' nor 'from' and 'value', but {str(list(turn))[:200]}")
    if speaker.lower() not in _ROLES:
        raise TokenizerError(f"a message is from {speaker[:50]!r}, which is none of {', '.join(_ROLES)}")
    message = {"role": _ROLES[speaker.lower()], **{key: turn[key] for key in turn if key not in ("from", "value")}}
    if speaker.lower() != "function_call":
        return message | {"content": turn["value"]}
    calls = _parsed(turn["value"], "function_call")
    calls = _objects(calls if isinstance(calls, list) else [calls], "function_call")
    return message | {"content": "", "tool_calls": [{"type": "function", "function": call} for call in calls]}


def _objects(value: Any, name: str) -> list[dict[str, Any]]:
    if isinstance(value := _parsed(value, name), list):
        items = [item if type(item) is dict else _parsed(item, name) for item in value]
        if all(type(item) is dict for item in items):
            return items
    raise TokenizerError(f"its {name!r} is not a list of objects")


def _parsed(value: Any, name: str) -> Any:
    """A table's cell holds as JSON what has no fixed shape."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise TokenizerError(f"its {name!r} is a string that is not JSON") from None
