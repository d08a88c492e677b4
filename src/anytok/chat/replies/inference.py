"""Works out a template's `Format` from made-up replies, and checks it by reading them back."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from anytok.chat.replies.call_inference import NESTED, OTHERS, UnknownError, infer_calls
from anytok.chat.replies.formats import Blocks, Format
from anytok.chat.replies.markers import (
    MARKS,
    Pieces,
    after_pieces,
    is_mark,
    is_sign,
    pieces,
    shared_start,
    without_end,
    without_start,
)
from anytok.chat.replies.probes import (
    AWKWARD,
    CONTENT,
    FIRST,
    IDS,
    KEY,
    LAST_KEY,
    REASONING,
    SECOND,
    SEQUEL,
    SWITCHES,
    WORDS,
    Message,
    Probes,
    Sample,
    call,
)

# Templates that never write reasoning back still name its tags, to open it in the prompt or to cut it out.
REASONING_TAG = re.compile(r"</?([\w:]*(?:think|thinking|thought|reasoning))>|\[/?(THINK(?:ING)?)\]")
_MAX_ANCHOR = 8


def _lead(text: str) -> Pieces:
    return pieces(WORDS.split(text, 1)[0])


def _gap(text: str, word: str) -> Pieces:
    """What follows `word`, up to the next made-up one."""
    return _lead(text.partition(word)[2])


def _find(whole: Pieces, part: Pieces) -> int:
    return next((at for at in range(len(whole)) if part and whole[at : at + len(part)] == part), -1)


class Inference:
    def __init__(self, probes: Probes, tags: tuple[Pieces, Pieces], ends: Iterable[str]) -> None:
        """`tags` are those of reasoning as far as their names tell, and `ends` the marks of roles such as eos."""
        self._probes = probes
        self._prompts = [pieces(prompt) for switch in SWITCHES if (prompt := probes.prompt(switch)) is not None]
        answers = [each for switch in SWITCHES if (each := probes.reply({"content": CONTENT}, switch))]
        if not answers or CONTENT not in answers[0].text:
            raise UnknownError("it does not write the content of a made-up reply")
        thoughts, acts = list(self._thoughts()), list(self._acts())
        starts = [*self._prompts, *(_lead(each.text) for each in answers + thoughts + acts)]
        header = shared_start(*starts)
        self._header = header[: min((at for tag in tags if (at := _find(header, tag)) >= 0), default=None)]
        self._answer = self._past_header(answers[0])
        self._thinking, self._acting = list(map(self._past_header, thoughts)), list(map(self._past_header, acts))
        self._blocks = self._find_blocks()
        self._opener, self._closer = self._reasoning(tags)
        self._content_open = () if self._blocks else without_start(_lead(self._answer.text), self._opener, self._closer)
        inner = [WORDS.split(each.text)[:-1] for each in [self._answer, *self._thinking, *self._acting]]
        self._inner = {*re.findall(f"[{MARKS}]", "".join(map("".join, inner))), *self._opener, *self._closer}
        self._ends = set(ends) - self._inner
        self._endings: list[Pieces] = []
        self._find_ends()

    def _thoughts(self) -> Iterator[Sample]:
        """Some templates write reasoning only before a call, when it is switched on, or if it is given as a block."""
        blocks = [{"type": "thoughts", "text": REASONING}, {"type": "response", "text": CONTENT}]
        thinking = {"reasoning_content": REASONING}
        for message in (
            {**thinking, "content": CONTENT},
            {**thinking, "tool_calls": [call()]},
            {"content": {"blocks": blocks}},
        ):
            for switch in SWITCHES[:2]:
                sample = self._probes.reply(message, switch)
                if sample and REASONING in sample.text and "thoughts" not in sample.text:
                    yield sample._replace(
                        message=sample.message | thinking | {"content": CONTENT * (CONTENT in sample.text)}
                    )
                    break

    def _acts(self) -> Iterator[Sample]:
        for content, calls in ("", [call()]), (CONTENT, [call()]), ("", [call(), call(SECOND)]):
            sample = self._probes.reply({"content": content, "tool_calls": calls})
            if sample and content in sample.text and sample.text.count(LAST_KEY) >= len(calls):
                yield sample

    def _past_header(self, sample: Sample) -> Sample:
        return sample._replace(text=after_pieces(sample.text, len(self._header)))

    def _find_blocks(self) -> Blocks | None:
        """A reply is made of blocks if the end of the header comes again before its second part."""
        header, samples = self._header, [self._answer, *self._thinking, *self._acting]
        gaps = [
            _gap(each.text, word)
            for each in samples
            for word in (REASONING, CONTENT)
            if WORDS.search(each.text.partition(word)[2])
        ]
        endings = (header[start:] for start in range(len(header)))
        restart = next((each for each in endings if any(_find(gap, each) >= 0 for gap in gaps)), ())
        if not _lead(self._answer.text) or not (any(map(is_mark, restart)) or len(restart) > 1):
            return None
        self._restart = re.compile(r"\s*".join(map(re.escape, restart)))
        headers: dict[str, dict[Pieces, None]] = {REASONING: {}, CONTENT: {}}
        header_ends: dict[str, None] = {}
        recipient = None
        for block in (block for each in samples for block in self._restart.split(each.text)):
            word = WORDS.search(block)
            if word and word[0] in headers and pieces(before := block[: word.start()]) not in headers[REASONING]:
                headers[word[0]][pieces(before)] = None
                header_ends[before.rstrip(" ")[-1:]] = None
            elif word and word[0] == FIRST:
                recipient = block[: word.start()].lstrip()
                if end := self._header_end(block):
                    header_ends[block[end - 1]] = None
        closers = {gap[:at]: None for gap in gaps if (at := _find(gap, restart)) > 0}
        reasoning, content = tuple(headers[REASONING]), tuple(headers[CONTENT])
        return Blocks(restart, tuple(filter(None, header_ends)), tuple(closers), reasoning, content, recipient)

    @staticmethod
    def _header_end(block: str) -> int:
        """A call's header runs to the last token before the arguments, or else to the end of its line."""
        found = re.match(rf"[^<{{]*[{MARKS}]|.*\n", block.partition(KEY)[0])
        return found.end() if found else 0

    def _reasoning(self, tags: tuple[Pieces, Pieces]) -> tuple[Pieces, Pieces]:
        if self._blocks:
            reasoning, closers = self._blocks.reasoning, self._blocks.closers
            return (reasoning[0], closers[0]) if reasoning and closers else ((), ())
        rests = [prompt[len(self._header) :] for prompt in self._prompts]
        if not self._thinking:
            # A prompt that switches reasoning off shows an empty block of it.
            empty = next((rest for rest in rests if len(rest) > 1 and is_sign(rest[0]) and is_sign(rest[-1])), ())
            return tags if tags[0] else (empty[:-1], empty[-1:])
        gaps = {_gap(each.text, REASONING) for each in self._thinking}
        closer = shared_start(*gaps)
        if not closer:
            raise UnknownError("it writes nothing between the reasoning and the answer")
        closer = closer[:1] if len(gaps) == 1 and is_sign(closer[0]) and not "".join(closer[1:2]).isalpha() else closer
        opener = _lead(self._thinking[0].text)
        return opener or next((rest for rest in rests if rest and _find(rest, closer) < 0), ()), closer

    def _find_ends(self) -> None:
        tails = [_gap(self._answer.text, CONTENT)]
        self._ends |= set(filter(is_mark, tails[0])) - self._inner
        # Some templates close a turn only when another follows, and some by opening the next.
        if followed := self._probes.reply({"content": CONTENT}, then="user"):
            tails.append(_gap(followed.text, CONTENT))
            self._ends.update([piece for piece in tails[1] if is_mark(piece) and piece not in self._inner][:1])
        for tail in tails:
            ending = self._before_end(tail)
            self._endings += [ending, ending[:1]] if ending and is_sign(ending[0]) else [ending]

    def _before_end(self, tail: Pieces) -> Pieces:
        return tail[: next((at for at, piece in enumerate(tail) if piece in self._ends), None)]

    def format(self) -> Format:
        """The format of all but calls."""
        opens_in_prompt = bool(self._opener) and self._prompts[0][-len(self._opener) :] == self._opener
        unopened = self._thinking and not _lead(self._thinking[0].text)
        return Format(
            ends=frozenset(self._ends),
            endings=tuple(dict.fromkeys(filter(None, self._endings))),
            anchors=(self._header[-_MAX_ANCHOR:],),
            unopened="always" if unopened else "without a prompt" if opens_in_prompt else "never",
            reasoning_open=self._opener,
            reasoning_close=self._closer,
            wrappers=(self._content_open,) if self._content_open else (),
            blocks=self._blocks and self._blocks._replace(recipient=None),
        )

    def format_with_calls(self) -> Format:
        if not self._acting:
            raise UnknownError("it does not write the calls of a message")
        blocks, anchors, wrappers = self._blocks, [], []
        tail = _gap(self._acting[0].text, "zqtextb")
        answered = self._probes.reply({"tool_calls": [call()]}, then="tool")
        if self._before_end(tail) == tail and not any(tail[-len(each) :] == each for each in self._endings if each):
            # A reply that calls a tool ends with a token of its own, or else with the one that opens the result.
            sequel = _gap(answered.text, "zqtextb")[len(tail) :] if answered else ()
            stops = [piece for piece in tail[-1:] + sequel if is_mark(piece) and piece not in self._inner][:1]
            if blocks:
                blocks = self._blocks = blocks._replace(closers=(*blocks.closers, tuple(stops)))
            else:
                self._ends.update(stops)
        if answered and _find(after := _gap(answered.text, SEQUEL), self._header[-1:]) < 0:
            # The reply goes on after a result, with no header.
            anchors = [(piece,) for piece in after if is_mark(piece) and piece not in self._inner][-1:]
        calls = infer_calls(self._write, is_named=bool(blocks))
        for sample in self._acting:
            gap = _gap(sample.text, CONTENT)
            if not blocks and CONTENT in sample.text and (at := _find(gap, (calls.section_open + calls.open)[:1])) > 0:
                wrappers.append(gap[:at])
        known = self.format()
        return known._replace(
            calls=calls, blocks=blocks, anchors=(*known.anchors, *anchors), wrappers=(*known.wrappers, *wrappers)
        )

    def _write(self, calls: list[dict[str, Any]]) -> str:
        sample = self._probes.reply({"tool_calls": calls})
        if not sample:
            return ""
        text = self._past_header(sample).text
        exits: list[Pieces] = [(end,) for end in self._ends]
        if self._blocks:
            text = next((block for block in self._restart.split(text) if FIRST in block), "")
            text = text[self._header_end(text) :]
            exits += self._blocks.closers
        else:
            lead = _lead(text)
            rest = without_start(lead, self._opener, self._closer, self._content_open)
            rest = without_start(rest, *self._endings) if self._content_open else rest
            text = after_pieces(text, len(lead) - len(rest))
        start = max((word.end() for word in WORDS.finditer(text) if word[0] != IDS[FIRST]), default=0)
        tail = pieces(text[start:])
        kept = tail[: min((at for each in exits if (at := _find(tail, each)) >= 0), default=None)]
        for ending in self._endings:
            kept = without_end(kept, ending)
        return text[: len(text) - len(after_pieces(text[start:], len(kept)))]

    def check(self, read: Callable[[str, Message], Message], with_calls: bool) -> None:
        """`read` gives the message of a sample's text."""
        samples = [self._answer, *self._thinking, *self._acting]
        if with_calls:
            arguments: list[dict[str, Any]] = [{}, NESTED, {KEY: AWKWARD}, *({KEY: value} for value, _ in OTHERS)]
            more = (self._probes.reply({"tool_calls": [call(FIRST, each)]}) for each in arguments)
            samples += [self._past_header(each) for each in more if each]
        for message, text in samples:
            if "tool_calls" in message and not with_calls:
                continue
            wanted, got = _essence(message), _essence(read(text, message))
            # Harmony writes what is said before a call as reasoning.
            if self._blocks and wanted["calls"] and got["reasoning"] == CONTENT:
                continue
            for part in wanted:
                if wanted[part] != got[part]:
                    raise UnknownError(f"the {part} of a made-up reply can't be read back")


def _essence(message: Message) -> dict[str, Any]:
    calls = [
        [
            each["function"]["name"].replace(IDS[FIRST], FIRST).replace(IDS[SECOND], SECOND),
            each["function"]["arguments"],
        ]
        for each in message.get("tool_calls", [])
    ]
    return {
        "calls": calls + message.get("invalid_tool_calls", []),
        "content": message["content"],
        "reasoning": message.get("reasoning_content"),
    }
