"""The shapes in which datasets keep a conversation."""

import json
import re
from typing import Any, NamedTuple

from anytok.errors import TokenizerError

Message = dict[str, Any]

_MESSAGE_FIELDS = ("messages", "conversations", "conversation")
# The fields that go with the messages, and all that are read of a record.
SETTING_FIELDS = ("system", "tools", "functions", "documents", "chat_template_kwargs", "weight", "label")
CHAT_FIELDS = (*_MESSAGE_FIELDS, "prompt", "completion", *SETTING_FIELDS)
# How ms-swift, axolotl and torchtune mark a message, and the value that says it is learnt.
_LEARNING_SWITCHES = {"loss": True, "loss_scale": True, "train": True, "training": True, "masked": False}
_LIST_OF_MESSAGES = re.compile(r"""\s*\[\s*\{\s*["'](role|content|from|value)["']\s*:""")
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


def read_conversation(record: dict[str, Any], messages: list[Message] | None = None, remedy: str = "") -> Conversation:
    """Without `messages`, they are sought in the usual fields. `remedy` ends the error if that fails."""
    if messages is None:
        messages = _usual_messages(record, remedy)
    if len(record) == 1:
        return Conversation(messages, {})
    if system := record.get("system"):
        if not messages or messages[0].get("role") != "system":
            messages = [{"role": "system", "content": system}, *messages]
        elif messages[0].get("content") != system:
            raise TokenizerError("it has both a field 'system' and another system message")
    # In CSV these are strings. A false label marks a bad answer, in data for KTO.
    if record.get("weight") in (0, "0", "0.0") or str(record.get("label")).lower() == "false":
        messages = _unlearnt(messages)
    setting: dict[str, Any] = {}
    for name, keyword in (("functions", "tools"), ("tools", "tools"), ("documents", "documents")):
        if record.get(name) and (items := _objects(record[name], name)):
            setting[keyword] = [*setting.get(keyword, ()), *items]
    if variables := parsed(record.get("chat_template_kwargs") or {}, "chat_template_kwargs"):
        if not isinstance(variables, dict):
            raise TokenizerError("its 'chat_template_kwargs' is not an object")
        setting["variables"] = variables
    return Conversation(messages, setting)


def _usual_messages(record: dict[str, Any], remedy: str) -> list[Message]:
    found = [name for name in (*_MESSAGE_FIELDS, "completion") if record.get(name) not in (None, "")]
    if len(found) > 1:
        raise TokenizerError(f"it has both {found[0]!r} and {found[1]!r}{remedy}")
    if found and found != ["completion"]:
        return read_messages(record[found[0]], found[0])
    if record.get("prompt") is None or record.get("completion") is None:
        raise TokenizerError(_no_messages(record, remedy))
    # After a plain prompt, a completion that looks like messages is an answer about messages.
    has_lists = not isinstance(prompt := record["prompt"], str) or _LIST_OF_MESSAGES.match(prompt) is not None
    return _unlearnt(_turns(record, "prompt", "user", has_lists)) + _turns(record, "completion", "assistant", has_lists)


def _no_messages(record: dict[str, Any], remedy: str) -> str:
    for name in (*_MESSAGE_FIELDS, "prompt", "completion"):
        if name in record and record[name] in (None, ""):
            return f"its {name!r} is null or empty"
    return (
        "it has no 'messages', no 'conversations', and no 'prompt' with a 'completion',"
        f" but {str(list(record))[:200]}{remedy}"
    )


def _unlearnt(messages: list[Message]) -> list[Message]:
    return [message | {"weight": 0} if message.get("role") == "assistant" else message for message in messages]


def _turns(record: dict[str, Any], name: str, role: str, has_lists: bool) -> list[Message]:
    if isinstance(value := record[name], str) and not (has_lists and _LIST_OF_MESSAGES.match(value)):
        return [{"role": role, "content": value}]
    return read_messages(value, name)


def read_messages(value: Any, name: str) -> list[Message]:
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
    call = {"type": "function", "function": parsed(message["function_call"], "function_call")}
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
    calls = parsed(turn["value"], "function_call")
    calls = _objects(calls if isinstance(calls, list) else [calls], "function_call")
    return message | {"content": "", "tool_calls": [{"type": "function", "function": call} for call in calls]}


def _objects(value: Any, name: str) -> list[dict[str, Any]]:
    if isinstance(value := parsed(value, name), list):
        items = [item if type(item) is dict else parsed(item, name) for item in value]
        if all(type(item) is dict for item in items):
            return items
    raise TokenizerError(f"its {name!r} is not a list of objects")


def parsed(value: Any, name: str) -> Any:
    """A table's cell holds as JSON what has no fixed shape."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise TokenizerError(f"its {name!r} is a string that is not JSON") from None
