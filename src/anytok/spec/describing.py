"""The parts of a `Spec` in words."""

from msgspec import structs

from anytok.spec import BPE, Slot, Spec
from anytok.spec.steps import Exact, Part, Regex


def algorithm(spec: Spec) -> str:
    if isinstance(spec.model, BPE) and spec.is_byte_level:
        return "byte-level BPE"
    return type(spec.model).__name__ + " with byte fallback" * getattr(spec.model, "byte_fallback", False)


def part(value: object) -> str:
    """A step or a setting on one line. A pattern is written out, and a table is only measured."""
    match value:
        case Exact():
            return repr(value.text)
        case Regex():
            return f"/{value.source}/"
        case Part():
            settings = ", ".join(f"{name}={part(setting)}" for name, setting in structs.asdict(value).items())
            return type(value).__name__ + (f"({settings})" if settings else "")
        case bytes():
            return f"<{len(value):,} bytes>"
        case dict() | list() | tuple() if len(value) > 8:
            return f"<{len(value):,} entries>"
        case tuple():
            return f"[{', '.join(map(part, value))}]"
    return repr(value)


def template(slots: tuple[Slot, ...], tokens: list[str | None]) -> str:
    """As tokenizers writes it, such as "[CLS] $A [SEP] $B:1 [SEP]:1"."""
    return " ".join(
        f"{word}:{slot.type_id}" if slot.type_id else f"{word}"
        for slot in slots
        for word in ([f"${slot.content}"] if isinstance(slot.content, str) else [tokens[id_] for id_ in slot.content])
    )
