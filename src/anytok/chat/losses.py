"""Tags for the inputs of a rendering, and the check that it leaves none of them out."""

import re
from itertools import filterfalse
from typing import Any

from anytok.chat.jinja.authorship import FOREIGN, TAGS, Authored, Given, authored, given, own_of, pieces_of, tags_in
from anytok.chat.jinja.work import Work
from anytok.errors import TokenizerError, UnsupportedError

# The first half of the tags is for what the assistant says, and the second for everything else.
MOST_INPUTS = len(TAGS) // 2
ASSISTANT_TAGS, OTHER_TAGS = TAGS[0], TAGS[MOST_INPUTS]
ASSISTANT_TAG = re.compile(f"[{chr(ASSISTANT_TAGS)}-{chr(OTHER_TAGS - 1)}]")
OTHER_TAG = re.compile(f"[{chr(OTHER_TAGS)}-{chr(TAGS[-1])}]")
CONTENT, REASONING = "the content", "the reasoning"


class Inputs(dict[str, tuple[int | None, str, Any]]):
    """By tag: the number of the message that an input is in, if any, what it is called, and its tagged value."""

    def add(self, value: Any, number: int | None, name: str, assistants: bool = False) -> Any:
        """`value` with a new tag on its strings."""
        if len(self) >= MOST_INPUTS:
            raise UnsupportedError(f"the conversation has more than {MOST_INPUTS:,} parts; divide it")
        tag = chr((ASSISTANT_TAGS if assistants else OTHER_TAGS) + len(self))
        value = given(value, tag) if type(value) is str else _tagged(value, tag)
        self[tag] = number, name, value
        return value

    def check_shown(self, parts: list[str], outline: str, work: Work, last_turn: int) -> list[tuple[int | None, str]]:
        """Raises if the `parts` of a rendering lack an input, and returns those of which the template cut some off.

        Reasoning may be left out before `last_turn`, the number of the message with which the last turn starts.
        """
        whole = work.marked_safe.union([part.tag for part in parts if type(part) is Given])
        if whole.issuperset(self):
            return []
        shortened = []
        cut, at = set(tags_in(work.cut.values())) - work.mixed, 0
        for tag in filterfalse(whole.__contains__, self):
            # Inputs are nearly always written in order, and that keeps the search linear.
            found = outline.find(tag, at)
            found = found if found >= 0 else outline.rfind(tag, 0, at)
            at = max(found, at)
            if found >= 0 and tag not in cut:
                continue
            number, name, value = self[tag]
            is_earlier = number is not None and number < last_turn
            if name is REASONING and is_earlier:
                continue
            if isinstance(value, str) and tag in cut:
                pieces = _pieces(value, work.separators)
                # A template that cuts an earlier answer at `</think>` is dropping its reasoning.
                if is_earlier and ord(tag) < OTHER_TAGS:
                    pieces = pieces[-1:]
                wanted = sum(own_of(piece).count(tag) for piece in pieces)
                nearby = outline.count(tag, max(found - len(value), 0), found + 2 * len(value))
                if nearby < wanted and outline.count(tag) < wanted:
                    shortened.append((number, name if found < 0 else f"some of {name}"))
            elif found < 0 and not (isinstance(value, str) and _has_no_words(value, tag)):
                raise left_out(number, name)
        return shortened


def left_out(number: int | None, name: str) -> TokenizerError:
    what = f"ignores {name}" if number is None else f"leaves out {name} of message {number}"
    return TokenizerError(f"the chat template {what}; remove that, pass another as template=, or pass strict=False")


def has_text(value: Any) -> bool:
    """Whether there is a string in it, or a key, that can take a tag."""
    if type(value) is dict:
        value = [*value, *value.values()]
    return any(map(has_text, value)) if isinstance(value, list | tuple) else isinstance(value, str) and bool(value)


def _tagged(value: Any, tag: str) -> Any:
    if type(value) is str:
        return given(value, tag)
    if type(value) is Authored:
        return authored(value, value.own.replace(FOREIGN, tag))
    if type(value) is dict:
        # A key stands in for a value that has no text, so that writing only the keys does not pass for writing all.
        return {key if has_text(item) else _tagged(key, tag): _tagged(item, tag) for key, item in value.items()}
    return type(value)(_tagged(item, tag) for item in value) if type(value) in (list, tuple) else value


def _has_no_words(text: str, tag: str) -> bool:
    return not any(tag in own_of(word) for word in pieces_of(text, text.split()))


def _pieces(text: str, separators: set[str | None]) -> list[str]:
    """What stands between the `separators`, without blanks at its ends. None is any run of blanks."""
    pieces = [text]
    for separator in sorted(separators, key=lambda each: (-len(each or ""), each)):
        pieces = [part for piece in pieces for part in pieces_of(piece, piece.split(separator), len(separator or ""))]
    return [pieces_of(piece, [piece.strip()])[0] for piece in pieces]
