"""Where a template puts its control tokens, as far as made-up conversations show it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby, pairwise, zip_longest
from typing import TYPE_CHECKING, NamedTuple

from anytok.chat import probes
from anytok.chat.jinja.authorship import OWN_RUN
from anytok.chat.losses import OTHER_TAG
from anytok.chat.messages import Message
from anytok.chat.template import Output
from anytok.core.controls import any_of, is_barred

if TYPE_CHECKING:
    from anytok.chat.habits import Habits

_TAG = re.compile(r"<[^<>\s\0]+>|\[[^\[\]\s\0]+\]")
_UNCLOSED_TAG = re.compile(r"[<\[][^<>\[\]\s\0]*\Z")
_USER, _ASSISTANT = probes.message("user"), probes.message("assistant")


@lru_cache(maxsize=1024)
def shared_start(text: str, other: str) -> int:
    """How much of `text` the `other` starts with, in whole tags."""
    length = next((at for at, (one, two) in enumerate(zip_longest(text, other)) if one != two), len(text))
    if length < len(text) and (unclosed := _UNCLOSED_TAG.search(text, max(length - 64, 0), length)):
        return unclosed.start()
    return length


class InlineResults(NamedTuple):
    """What stands around a tool's result that a template writes inside the assistant's turn. Either may be empty."""

    opener: str
    closer: str
    # Whether the model stops by writing the opener, since nothing else has closed its turn.
    opener_stops: bool


def find_inline_results(habits: Habits) -> InlineResults | None:
    def turn(*messages: Message) -> str:
        output = habits.probe([_USER, *messages], habits.variables)
        return next(_written(output, "assistant"), "") if output else ""

    call = probes.calling("?")
    alone = turn(call).rstrip()
    responses = {"tool_responses": [{"name": probes.FUNCTION, "response": "?"}]}
    for answered in turn(call, probes.result()), turn(call | responses):
        if not (results := list(OTHER_TAG.finditer(answered))):
            continue
        start = shared_start(answered, alone)
        ends_alike = start == len(alone)
        after = OWN_RUN.match(answered, results[-1].end())
        closers = [tag for tag in _TAG.findall(after[0] if after else "") if tag not in alone]
        closer = closers[-1] if closers else ""
        opening = _TAG.search(answered, start, results[0].start())
        if opening and not (ends_alike and answered[start : opening.start()].strip()):
            return InlineResults(opening[0], closer, not ends_alike)
        last = [tag for tag in _TAG.findall(alone)[-1:] if ends_alike and alone.endswith(tag)]
        return InlineResults("".join(last), closer, True)
    return None


def tokens_within_turns(habits: Habits) -> set[str]:
    """The control tokens that an assistant may write in its turn, without the special ones.

    None of them opens or closes a message. One with bars, which may open a kind of message that is not tried here, must
    also be seen in an assistant's turn.
    """
    special = {token.content for token in habits.controls if token.special}
    # What comes before the first turn may start with BOS, which would hide the token that opens it.
    variables = habits.variables | {"bos_token": ""}
    calls = [probes.calling(count=2), probes.result(), probes.result(number=1)]
    middles: list[list[Message]] = [[], [probes.calling(), probes.result()], calls]
    framing: set[str] = set()
    inside: set[str] = set()

    def controls_of(output: Output) -> re.Pattern[str]:
        return any_of(token.content for token in habits.controls if token.content in output.text)

    for opening in [_USER], [probes.message("system"), _USER]:
        for middle in middles:
            # The assistant's is never the last message, where a template may add a block for reasoning.
            if output := habits.probe([*opening, *middle, _ASSISTANT, _USER], variables):
                framing.update(_framing(output, controls_of(output), special))
        for last in _ASSISTANT | {"reasoning_content": "?"}, calls[0], probes.calling():
            if output := habits.probe([*opening, last], variables):
                inside.update(*map(controls_of(output).findall, _written(output, "assistant")))
        plain, prompted = (habits.probe(opening, variables | {"add_generation_prompt": flag}) for flag in (False, True))
        if plain and prompted:
            header = controls_of(prompted).findall(prompted.own, shared_start(prompted.own, plain.own))
            # A generation prompt may go on to open the reasoning, and be written as the end of the user's turn.
            framing -= {name for opener in header[1:] for name in (opener, opener.replace("<", "</", 1))}
            framing.update(header[:1])
    if inline := habits.inline_results:
        framing |= {inline.opener, inline.closer}
    names = {token.content for token in habits.controls} - special - framing
    return {name for name in names if name in inside or not is_barred(name)}


def _stretches(output: Output) -> Iterator[tuple[Message, str]]:
    """The whole output in order: each message that a loop was at, or an empty one, with what was written meanwhile."""
    for (start, item), (end, _) in pairwise([(0, None), *output.passes, (len(output.parts), None)]):
        if (own := output.own_between(start, end)).strip():
            yield item if type(item) is dict else {}, own


def _written(output: Output, role: str) -> Iterator[str]:
    return (own for message, own in _stretches(output) if message.get("role") == role)


def _framing(output: Output, control: re.Pattern[str], special: set[str]) -> Iterator[str]:
    """The control tokens with which what was written for a message starts or ends."""
    if not any(_written(output, "assistant")):
        # With nothing to tell the turns by, any token may frame one.
        yield from control.findall(output.own)
        return
    # Several results in a row may share one turn.
    for (role, has_calls), run in groupby(
        _stretches(output), lambda pair: (pair[0].get("role"), "tool_calls" in pair[0])
    ):
        # A token that closes a call may come last without closing the turn.
        if has_calls:
            continue
        pieces = control.split("".join(own for _, own in run))
        is_enclosed = not pieces[0].strip() and pieces[1] in special
        for side in pieces, pieces[::-1]:
            for before, name in zip(side[::2], side[1::2], strict=False):
                if before.strip():
                    break
                yield name
                # The tokens next to the outermost can't make a message unless that one can be left out.
                if is_enclosed or role == "assistant":
                    break
