"""Which parts of a rendering the assistant must learn to produce.

An assistant's span is what the template wrote in one pass of its loop over the messages. The generation prompt that
opens it, the blanks after its last control token and any tool's result are taken out.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Container, Hashable
from itertools import accumulate
from typing import Any, NamedTuple

from anytok.chat import probes
from anytok.chat.habits import Habits
from anytok.chat.jinja.authorship import OWN_RUN
from anytok.chat.losses import ASSISTANT_TAG, OTHER_TAG
from anytok.chat.messages import ROLES, Message
from anytok.chat.structure import InlineResults, shared_start
from anytok.chat.template import Output
from anytok.core.controls import Encoded
from anytok.errors import TokenizerError
from anytok.support.memo import cached_property

Span = tuple[int, int]
_MOST_HEADERS = 256


class Learnt(NamedTuple):
    spans: list[Span]
    # Whether the last span has no special token of its own turn at its end, nor the first token of the next.
    lacks_stop: bool = False


# What was written for an assistant's message: its places among the parts, its outline, the message, the role before.
_Turn = tuple[int, int, str, Message, str]


def token_ranges(spans: list[Span], encoded: Encoded, controls: Container[int]) -> list[range]:
    """The indices of the tokens that overlap each of `spans`, with those that meet made one."""
    if not spans:
        return []
    offsets, ids, count = encoded.spans(), encoded.ids, len(encoded.ids)
    starts, ends = offsets[:, 0].data, offsets[:, 1].data
    ranges: list[range] = []
    last = 0
    for start, end in spans:
        first = bisect_right(ends, start, last and last - 1)
        # A header's last token may strip spaces that are the assistant's, and stays the header's all the same.
        if first < count and ids[first] in controls and starts[first] < start:
            first += 1
        if ranges and first <= last:
            first = ranges.pop().start
        last = bisect_right(ends, end, first and first - 1)
        if last < count and starts[last] < end:
            last += 1
        if first < last:
            ranges.append(range(first, last))
    return ranges


def _unknown(cause: str) -> TokenizerError:
    return TokenizerError(
        f"the assistant mask can't be worked out, because {cause}; pass a template= with {{% generation %}} tags"
    )


class Masks:
    """For one template and tokenizer. It needs no second rendering of a conversation, only of a few made-up ones."""

    def __init__(self, habits: Habits, written: Container[str]) -> None:
        """`written` has the control tokens that the template is known to write, which are tried first."""
        self._habits = habits
        tokens = sorted(habits.controls, key=lambda token: token.content not in written)
        self._special = tuple(token.content.strip() for token in tokens if token.special and token.content.strip())
        self._structural = tuple(token.content.strip() for token in tokens if not token.special)
        self._headers: dict[Hashable, dict[str, str]] = {}
        self._stops: dict[bool, str] = {}

    def find(self, messages: list[Message], variables: dict[str, Any], output: Output) -> Learnt:
        answers = [number for number, message in enumerate(messages) if message["role"] == "assistant"]
        if not answers and (strange := [each["role"] for each in messages if each["role"] not in ROLES]):
            raise TokenizerError(f'no message has the role "assistant"; if {strange[-1]!r} stands for it, rename it')
        unlearnt = _unlearnt(messages)
        places = list(accumulate(map(len, output.parts), initial=0))
        turns = _turns(output)
        is_one_each = len(turns) == len(answers)
        if not is_one_each and not output.generated and not (turns and _holds_every_answer(turns, output)):
            return self._from_prefixes([at for at in answers if at not in unlearnt], messages, variables, output)
        if unlearnt and not is_one_each:
            raise _unknown("the chat template does not write each assistant message apart, which weights need")
        kept = [turn for turn, at in zip(turns, answers, strict=True) if at not in unlearnt] if unlearnt else turns
        if output.generated:
            blocks = list(zip(output.generated[::2], output.generated[1::2], strict=True))
            if unlearnt:
                edges = [edge for turn in kept for edge in turn[:2]]
                blocks = [block for block in blocks if bisect_right(edges, block[0]) % 2]
            return Learnt([(places[first], places[last]) for first, last in blocks if places[first] < places[last]])
        return self._from_turns(kept, places, output, self._switches(messages[0]), variables)

    def stop(self, after_calls: bool) -> str:
        """What a last answer lacks of the stop token that it would have if the conversation went on."""
        if after_calls not in self._stops:
            user = probes.message("user")
            answer, reply = (probes.calling(), probes.result()) if after_calls else (probes.message("assistant"), user)
            (last, lacks_stop), (followed, _) = self._ending([user, answer]), self._ending([user, answer, reply])
            self._stops[after_calls] = followed[len(last) :] if lacks_stop and followed.startswith(last) else ""
        return self._stops[after_calls]

    def _ending(self, messages: list[Message]) -> tuple[str, bool]:
        """What is learnt after the assistant's own words in a made-up conversation, and whether that lacks a stop."""
        output = self._habits.probe(messages, self._habits.variables)
        learnt = self.find(messages, self._habits.variables, output) if output else Learnt([])
        if not (output and learnt.spans):
            return "", False
        return ASSISTANT_TAG.split(output.own[slice(*learnt.spans[-1])])[-1], learnt.lacks_stop

    def _from_turns(
        self, turns: list[_Turn], places: list[int], output: Output, switches: list[str], variables: dict[str, Any]
    ) -> Learnt:
        headers = self._known_headers(switches, variables)
        spans: list[Span] = []
        lacks_stop = False
        for turn in turns:
            first, last, own, message, role_before = turn
            if (header := headers.get(role_before)) is None:
                header = headers[role_before] = self._header(role_before, switches, variables)
            skipped = len(header) if header and own.startswith(header) else _header_length(header, own, role_before)
            start, end = places[first] + skipped, places[last]
            if ("tool_calls" in message or "tool_responses" in message) and (inline := self._habits.inline_results):
                own = output.own_between(first, last)
                *before, (skipped, _) = _around_results(own, skipped, inline)
                spans += [(places[first] + left, places[first] + right) for left, right in before]
                start = places[first] + skipped
                if before and not own[skipped:].strip():
                    lacks_stop = False
                    continue
            if OTHER_TAG.search(own, skipped):
                raise _unknown("the chat template writes another's text in the assistant's turn")
            # Some templates write the generation prompt in the last pass of their loop.
            if header and own.endswith(header, skipped):
                own, end, last = own[: -len(header)], end - len(header), len(places)
            end, lacks_stop = self._closed(own[skipped:], end, output, last)
            if start < end:
                spans.append((start, end))
        return Learnt(spans, lacks_stop)

    @cached_property
    def _turn_ends(self) -> tuple[str, ...]:
        """Where nothing closes a plain answer, a tag such as `</tool_call>` ends no turn, even if it is special."""
        user, variables = probes.message("user"), self._habits.variables
        output = self._habits.probe([user, probes.message("assistant"), user], variables)
        if not output or all(turn[2].rstrip().endswith(self._special) for turn in _turns(output)):
            return self._special
        return tuple(name for name in self._special if not name.startswith("</") or name == variables.get("eos_token"))

    def _closed(self, own: str, end: int, output: Output, next_part: int | None) -> tuple[int, bool]:
        """Where a turn that ends as `own` does stops being learnt, and whether it lacks a stop token there."""
        stripped = own.rstrip()
        if stripped.endswith(self._turn_ends):
            return end - len(own) + len(stripped), False
        is_closed = stripped.endswith(self._structural + self._special)
        # Where no special token closes a turn, the model stops by opening the next.
        following = output.own[end : end + 256] if next_part is None else output.own_from(next_part)
        opening = following.lstrip()
        names = self._special if is_closed else self._special + self._structural
        if opening.startswith(names):
            return end + len(following) - len(opening) + len(next(filter(opening.startswith, names))), False
        return end - len(own) + len(stripped) if is_closed else end, True

    def _known_headers(self, switches: list[str], variables: dict[str, Any]) -> dict[str, str]:
        """The generation prompts that are known so far for conversations like this one, by the role before them."""
        settings = [value if isinstance(value, str | int | float) else bool(value) for value in variables.values()]
        key = (*variables, *settings, *switches)
        if len(self._headers) >= _MOST_HEADERS:
            self._headers.clear()
        return self._headers.setdefault(key, {})

    def _switches(self, first_message: Message) -> list[str]:
        """The words that the template looks for and the system message has, such as /no_think."""
        sought = self._habits.template.sought
        if not sought or first_message["role"] != "system":
            return []
        content = first_message.get("content")
        parts = content if isinstance(content, list) else [{"text": content}]
        texts = [part["text"] for part in parts if type(part) is dict and isinstance(part.get("text"), str)]
        return [word for word in sought if any(word in text for text in texts)]

    def _header(self, role_before: str, switches: list[str], variables: dict[str, Any]) -> str:
        """As much of the generation prompt as would stand in the assistant's own pass of the loop."""
        before = [probes.message("system", " ".join(switches))] if switches and role_before != "system" else []
        before += probes.ending_with(role_before)
        unprompted = variables | {"add_generation_prompt": False}
        prompted = self._habits.probe(before, variables | {"add_generation_prompt": True})
        if prompted is None:
            if role_before == "user":
                raise _unknown("the chat template gives no generation prompt after a user's message")
            return self._header("user", switches, variables)
        plain = self._habits.probe(before, unprompted)
        added = prompted.own[shared_start(prompted.own, plain.own) :] if plain else ""
        answered = self._habits.probe([*before, probes.message("assistant")], unprompted)
        if answered and (turns := _turns(answered)):
            history = "".join(answered.parts[: turns[-1][0]])
            if prompted.text.startswith(history):
                if header := prompted.own[len(history) :]:
                    # What follows the messages may be a reminder that is written with or without the prompt.
                    return max(header, added, key=lambda each: shared_start(each, turns[-1][2]))
                # A template may prompt with nothing after a result, and yet open a new turn there.
                return "" if role_before == "user" else self._header("user", switches, variables)
        # The earlier messages are written otherwise once there is an answer.
        after_loop = prompted.own_between(prompted.passes[-1][0], len(prompted.parts)) if prompted.passes else ""
        return after_loop or added

    def _from_prefixes(
        self, answers: list[int], messages: list[Message], variables: dict[str, Any], output: Output
    ) -> Learnt:
        """For a template that does not write each message in one pass of a loop. This takes quadratic time."""

        def text(count: int, prompting: bool) -> str:
            changes = {"messages": messages[:count], "add_generation_prompt": prompting}
            return self._habits.template.render(variables | changes).text

        spans, lacks_stop = [], False
        for number in answers:
            prompt, answered = text(number, True) if number else None, text(number + 1, False)
            if prompt is None or not (answered.startswith(prompt) and output.text.startswith(answered)):
                raise _unknown(f"the chat template writes message {number} differently as the conversation goes on")
            if not (own := output.own[len(prompt) : len(answered)]):
                raise _unknown(f"the chat template leaves out message {number}")
            if OTHER_TAG.search(own):
                raise _unknown(f"the chat template writes another's text in message {number}")
            end, lacks_stop = self._closed(own, len(answered), output, None)
            spans.append((len(prompt), end))
        return Learnt(spans, lacks_stop)


def _unlearnt(messages: list[Message]) -> set[int]:
    """The numbers of the assistant's messages that have a weight of 0."""
    numbers = set()
    for number, message in enumerate(messages):
        if "weight" in message:
            is_assistant = message["role"] == "assistant"
            if message["weight"] not in ((0, 1) if is_assistant else (0,)):
                raise TokenizerError(
                    f"message {number} has the weight {message['weight']!r}, which a mask can't give;"
                    " use 0 for a message that is not learnt, and 1 only for an assistant's that is"
                )
            if is_assistant and not message["weight"]:
                numbers.add(number)
    return numbers


def _turns(output: Output) -> list[_Turn]:
    """Goes by the role of a loop's item, since a template may loop over its own copies of the messages."""
    turns: list[_Turn] = []
    outline, first = output.outline, 0
    before: Any = None
    message: Message | None = None
    # Each pass ends where the next one starts.
    for last, item in output.passes:
        role = message.get("role") if message else None
        if role == "assistant" and message and (own := "".join(outline[first:last])) and not own.isspace():
            turns.append((first, last, own, message, before if isinstance(before, str) and before in ROLES else "user"))
        first, before, message = last, role, item if type(item) is dict else None
    return turns


def _holds_every_answer(turns: list[_Turn], output: Output) -> bool:
    edges = [0, *(edge for turn in turns for edge in turn[:2]), len(output.parts)]
    between = ("".join(output.outline[start:end]) for start, end in zip(edges[::2], edges[1::2], strict=True))
    return not any(map(ASSISTANT_TAG.search, between))


def _header_length(header: str, own: str, role_before: str) -> int:
    """For a turn that does not start with the whole generation prompt."""
    if not header:
        if (opening := OWN_RUN.match(own)) and "assistant" in opening[0].lower():
            raise _unknown("the chat template has no generation prompt to tell its header by")
        return 0
    # The generation prompt may go on to open a reasoning block that past turns lack.
    length = shared_start(header, own[: len(header)])
    if not length and role_before in ("system", "developer", "user"):
        raise _unknown("an assistant's message does not start as the generation prompt does")
    return length


def _around_results(own: str, start: int, inline: InlineResults) -> list[Span]:
    """The spans of `own` from `start` that are not tools' results. The last one reaches its end, and may be empty."""
    opener, closer, opener_stops = inline
    spans = []
    while True:
        result = OTHER_TAG.search(own, start)
        opens = own.find(opener, start) if opener else result.start() if result else -1
        if opens < 0 or not (closer or result):
            break
        if closer:
            if (end := own.find(closer, opens) + len(closer)) < len(closer):
                break
        else:
            end = max(found.end() for found in OTHER_TAG.finditer(own, start))
        # Of several results in a row, the model opens only the first.
        if own[start:opens].strip():
            spans.append((start, opens + len(opener) * opener_stops))
        start = end
    return [*spans, (start, len(own))]
