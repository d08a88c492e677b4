"""Works out a template's `Format` from made-up replies."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from anytok.chat.replies.formats import Format
from anytok.chat.replies.inference.blocks import calls_in, infer_blocks
from anytok.chat.replies.inference.calls import infer_calls
from anytok.chat.replies.inference.probes import (
    CONTENT,
    LAST_KEY,
    LAST_TEXT,
    REASONING,
    SECOND,
    SEQUEL,
    SWITCHES,
    WORDS,
    Message,
    Probes,
    Sample,
    UnknownError,
    call,
    gap,
    lead,
)
from anytok.chat.replies.markers import (
    MARKS,
    Pieces,
    after_pieces,
    find,
    is_mark,
    is_sign,
    pieces,
    shared_start,
    without_end,
    without_start,
)

_MAX_ANCHOR = 8


class Inference:
    """What all replies and generation prompts start with is the header. The rest is learnt from what follows it."""

    def __init__(self, probes: Probes, tags: tuple[Pieces, Pieces], ends: Iterable[str]) -> None:
        """`tags` are those of reasoning as far as their names tell, and `ends` the marks of roles such as eos."""
        self._probes = probes
        samples = (probes.reply({"content": CONTENT}, switch) for switch in SWITCHES)
        answers = [each for each in samples if each and CONTENT in each.text]
        if not answers:
            raise UnknownError("it does not write the content of a made-up reply")
        prompts = [pieces(prompt) for prompt in probes.prompts()]
        thoughts, acts = list(self._thoughts()), list(self._acts())
        header = shared_start(*prompts, *(lead(each.text) for each in answers + thoughts + acts))
        self._header = header = header[: min((at for tag in tags if (at := find(header, tag)) >= 0), default=None)]
        self._prefills = [prompt[len(header) :] for prompt in prompts]
        self._answers, self._thinking, acts = (list(map(self._past_header, each)) for each in (answers, thoughts, acts))
        texts = [each.text for each in self._answers + self._thinking + acts]
        self._blocks = None if lead(texts[0]) == tags[0] else infer_blocks(header, texts)
        # Some templates give the calls a turn of their own, after that of the content.
        self._acting = [
            each
            for each in acts
            if self._blocks or find(lead(each.text) + gap(each.text, CONTENT), header) < 0 or CONTENT not in each.text
        ]
        self._opener, self._closer = self._reasoning(tags)
        # With reasoning switched on, a template may expect the content to close it.
        self._answers[1:] = [each for each in self._answers[1:] if lead(each.text) != self._opener]
        leads = (without_start(lead(each.text), self._opener, self._closer) for each in self._answers)
        self._wrappers = [] if self._blocks else [each for each in leads if each]
        # No token that comes before the last word of some reply can be one that ends replies.
        inner = "".join(part for each in self.samples() for part in WORDS.split(each.text)[:-1])
        self._inner = {*re.findall(f"[{MARKS}]", inner), *self._opener, *self._closer}
        self._ends = set(ends) - self._inner
        self._endings: list[Pieces] = []
        self._find_ends()

    def samples(self, more: Iterable[Message] = ()) -> list[Sample]:
        """Those that the format was learnt from, and those of `more`, each from the end of the header on."""
        others = map(self._past_header, filter(None, map(self._probes.reply, more)))
        return [*self._answers, *self._thinking, *self._acting, *others]

    def _thoughts(self) -> Iterator[Sample]:
        """Some templates write reasoning only before a call, when it is switched on, or if it is given as a block."""
        thinking = dict.fromkeys(["reasoning_content", "reasoning"], REASONING)
        blocks = {"blocks": [{"type": "thoughts", "text": REASONING}, {"type": "response", "text": CONTENT}]}
        for message in {**thinking, "content": CONTENT}, {**thinking, "tool_calls": [call()]}, {"content": blocks}:
            for switch in SWITCHES[:2]:
                sample = self._probes.reply(message, switch)
                if sample and REASONING in sample.text and "thoughts" not in sample.text:
                    content = CONTENT if CONTENT in sample.text else ""
                    yield sample._replace(message={**sample.message, **thinking, "content": content})
                    break

    def _acts(self) -> Iterator[Sample]:
        for content, calls in ("", [call()]), (CONTENT, [call()]), ("", [call(), call(SECOND)]):
            sample = self._probes.reply({"content": content, "tool_calls": calls})
            if sample and content in sample.text and sample.text.count(LAST_KEY) >= len(calls):
                yield sample

    def _past_header(self, sample: Sample) -> Sample:
        return sample._replace(text=after_pieces(sample.text, len(self._header)))

    def _reasoning(self, tags: tuple[Pieces, Pieces]) -> tuple[Pieces, Pieces]:
        """What opens it and what closes it."""
        if blocks := self._blocks:
            closer = next(iter(blocks.closers), blocks.restart)
            return (blocks.reasoning[0], closer) if blocks.reasoning else ((), ())
        if not self._thinking:
            # A prompt that switches reasoning off shows an empty block of it.
            empty = next((each for each in self._prefills if each[1:] and is_sign(each[0]) and is_sign(each[-1])), ())
            return tags if tags[0] else (empty[:-1], empty[-1:])
        gaps = {gap(each.text, REASONING) for each in self._thinking}
        closer = shared_start(*gaps)
        if not closer:
            raise UnknownError("it writes nothing between the reasoning and the answer")
        if len(gaps) == 1 and is_sign(closer[0]) and not "".join(closer[1:2]).isalpha():
            closer = closer[:1]
        left_open = (each for each in self._prefills if each and find(each, closer) < 0)
        return lead(self._thinking[0].text) or next(left_open, ()), closer

    def _find_ends(self) -> None:
        tails = [gap(self._answers[0].text, CONTENT)]
        self._ends.update(self._outer_marks(tails[0]))
        # Some templates close a turn only when another follows, and some by opening the next.
        if followed := self._probes.reply({"content": CONTENT}, then="user"):
            tails.append(gap(followed.text, CONTENT))
            self._ends.update(self._outer_marks(tails[1])[:1])
        for ending in filter(None, map(self._before_end, tails)):
            self._endings += [ending, ending[:1]] if is_sign(ending[0]) else [ending]

    def _outer_marks(self, several: Pieces) -> list[str]:
        return [piece for piece in several if is_mark(piece) and piece not in self._inner]

    def _before_end(self, tail: Pieces) -> Pieces:
        return tail[: next((at for at, piece in enumerate(tail) if piece in self._ends), None)]

    def format(self) -> Format:
        """The format of all but calls."""
        opener, blocks = self._opener, self._blocks
        known = Format(
            ends=frozenset(self._ends),
            endings=tuple(dict.fromkeys(self._endings)),
            anchors=(self._header[-_MAX_ANCHOR:],),
            reasoning_open=opener,
            reasoning_close=self._closer,
            wrappers=tuple(dict.fromkeys(self._wrappers)),
            blocks=blocks and blocks._replace(recipient=None),
        )
        if opener and lead(self._answers[0].text) == opener:
            # Content too comes after the opening tag, so only the closing one shows what was reasoning.
            return known._replace(
                unopened="always", reasoning_open=(), anchors=(known.anchors[0] + opener, *known.anchors)
            )
        if self._thinking and not lead(self._thinking[0].text):
            return known._replace(unopened="always")
        return known._replace(unopened="without a prompt") if opener and self._prefills[0] == opener else known

    def format_with_calls(self) -> Format:
        if not self._acting:
            raise UnknownError("it does not write the calls of a message")
        answered = self._probes.reply({"tool_calls": [call()]}, then="tool")
        self._find_end_of_calls(answered)
        anchors = []
        if answered and find(sequel := gap(answered.text, SEQUEL), self._header[-1:]) < 0:
            # The reply goes on after a result, with no header.
            anchors = [(mark,) for mark in self._outer_marks(sequel)[-1:]]
        calls = infer_calls(self._write, is_named=bool(self._blocks and self._blocks.recipient is not None))
        for sample in () if self._blocks else self._acting:
            closing = gap(sample.text, CONTENT)
            if (at := find(closing, calls.section_open + calls.open)) > 0:
                self._wrappers.append(closing[:at])
        known = self.format()
        return known._replace(calls=calls, blocks=self._blocks, anchors=(*known.anchors, *anchors))

    def _find_end_of_calls(self, answered: Sample | None) -> None:
        """A reply that calls a tool may end with a token of its own, or with the one that opens the result."""
        tail = gap(self._acting[0].text, LAST_TEXT)
        if self._before_end(tail) != tail or any(tail[-len(each) :] == each for each in self._endings):
            return
        sequel = gap(answered.text, LAST_TEXT)[len(tail) :] if answered else ()
        stop = tuple(self._outer_marks(tail[-1:] + sequel)[:1])
        if self._blocks and stop:
            self._blocks = self._blocks._replace(closers=(*self._blocks.closers, stop))
        else:
            self._ends.update(stop)

    def _write(self, calls: list[dict[str, Any]]) -> str:
        sample = self._probes.reply({"tool_calls": calls})
        text = self._past_header(sample).text if sample else ""
        exits: list[Pieces] = [(end,) for end in self._ends]
        if self._blocks:
            text = calls_in(text, self._blocks)
            exits += self._blocks.closers
        else:
            opening = without_start(lead(text), self._opener, self._closer)
            if self._wrappers and opening != (unwrapped := without_start(opening, self._wrappers[0])):
                opening = without_start(unwrapped, *self._endings)
            text = after_pieces(text, len(lead(text)) - len(opening))
        start = max((word.end() for word in WORDS.finditer(text)), default=0)
        tail = pieces(text[start:])
        tail = tail[: min((at for each in exits if (at := find(tail, each)) >= 0), default=None)]
        for ending in self._endings:
            tail = without_end(tail, ending)
        return text[: len(text) - len(after_pieces(text[start:], len(tail)))]
