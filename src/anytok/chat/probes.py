"""Made-up messages, with which a template is tried to learn its ways."""

from typing import Any

from anytok.chat.messages import RESULT_ROLES, ROLES, Message

# Each is a word that no template holds.
TEXT, ARGUMENT, FUNCTION = "ANYTOKPROBE", "ANYTOKARGUMENT", "anytok_function"
ARGUMENTS = {"a": ARGUMENT}
_PARAMETERS = {"type": "object", "properties": {"a": {"type": "string", "description": "?"}}, "required": ["a"]}
TOOLS = [{"type": "function", "function": {"name": "f", "description": "?", "parameters": _PARAMETERS}}]


def message(role: str, content: Any = "?") -> Message:
    return {"role": ROLES[role], "content": content}


def calling(content: Any = "", count: int = 1, arguments: Any = ARGUMENTS) -> Message:
    calls = [
        {"id": _call_id(number), "type": "function", "function": {"name": FUNCTION, "arguments": arguments}}
        for number in range(count)
    ]
    return message("assistant", content) | {"tool_calls": calls}


def result(role: str = "tool", content: Any = "?", number: int = 0) -> Message:
    return message(role, content) | {"tool_call_id": _call_id(number), "name": FUNCTION}


def ending_with(role: str, content: Any = "?") -> list[Message]:
    """The shortest usual conversation that ends with a message of this role."""
    if role in RESULT_ROLES:
        return [message("user"), calling(), result(role, content)]
    return [message("user"), message(role, content)] if role == "assistant" else [message(role, content)]


def _call_id(number: int) -> str:
    # Some templates insist on nine characters.
    return f"12345678{number}"
