"""Which part of a rendering was written for which message."""

from typing import Any

from anytok.chat.jinja.authorship import joined
from anytok.chat.jinja.codegen import GENERATION, Landmark
from anytok.chat.messages import Message
from anytok.chat.template import Template

Span = tuple[int, int]


class Outline:
    """One rendering, with the spans that loops wrote for each message and that `{% generation %}` blocks wrote."""

    def __init__(self, template: Template, messages: list[Message], variables: dict[str, Any]) -> None:
        parts = template.render(variables | {"messages": messages}, landmarks=True).parts
        self.text = joined(parts)
        self.turns: dict[int, list[Span]] = {}
        self.generated: list[Span] = []
        numbers = {id(message): number for number, message in enumerate(messages)}
        # The open blocks that are about a message or are generation, from the outermost in.
        writing: dict[int, int] = {}
        generating: set[int] = set()
        at = 0
        for part in parts:
            if type(part) is Landmark:
                writing.pop(part.block, None)
                generating.discard(part.block)
                if id(part.subject) in numbers:
                    writing[part.block] = numbers[id(part.subject)]
                elif part.subject is GENERATION:
                    generating.add(part.block)
            elif part:
                if writing:
                    _extend(self.turns.setdefault(next(reversed(writing.values())), []), at, at + len(part))
                if generating:
                    _extend(self.generated, at, at + len(part))
                at += len(part)


def _extend(spans: list[Span], start: int, end: int) -> None:
    spans.append((spans.pop()[0] if spans and spans[-1][1] == start else start, end))
