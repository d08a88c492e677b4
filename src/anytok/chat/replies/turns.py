"""Reads a reply by a `Format`."""

import re
from collections.abc import Iterable, Mapping

from anytok.chat.replies.calls import CallReader
from anytok.chat.replies.cursor import Cursor, Parser
from anytok.chat.replies.draft import Draft, Prose
from anytok.chat.replies.formats import Blocks, Format
from anytok.chat.replies.grammar import Grammar
from anytok.chat.replies.markers import (
    END,
    MARKS,
    MAX_WORD,
    NAME,
    Marker,
    find,
    is_mark,
    is_sign,
    pieces,
    watch,
    written,
)
from anytok.chat.replies.schemas import Schemas


class Inferred:
    """A format with its markers compiled. `marks` has the mark of each control token's id, and `spellings` its text."""

    def __init__(self, format_: Format, marks: Mapping[int, str], spellings: Mapping[int, str]) -> None:
        self.format, self.marks, self.spellings = format_, marks, spellings
        self.controls = {id_: spellings[ord(mark)] for id_, mark in marks.items()}
        self.end_ids = frozenset(id_ for id_, mark in marks.items() if mark in format_.ends)
        opener, closer, blocks = format_.reasoning_open, format_.reasoning_close, format_.blocks
        exits = list(format_.endings)
        ends = [Marker("end", (*ending, END)) for ending in ((), *format_.endings)]
        if blocks:
            exits += [*blocks.closers, blocks.restart]
            ends += [Marker("closed", each) for each in blocks.closers]
            # A restart of plain text counts only before a header, which stays to be read.
            sequel = () if any(map(is_mark, blocks.restart)) else (NAME, *blocks.header_ends[:1])
            ends.append(Marker("restart", blocks.restart + sequel, blanks=not sequel))
            stops = [*blocks.header_ends, *(each[0] for each in (*blocks.closers, blocks.restart) if is_mark(each[0]))]
            self.header = re.compile(f"[^{re.escape(''.join(stops))}{END}]{{0,{MAX_WORD}}}")
            self.recipient = _recipient_pattern(blocks.recipient)
        self.grammar = Grammar(format_.calls, tuple(exits)) if format_.calls else None
        triggers = self.grammar.triggers if self.grammar and not (blocks and blocks.recipient is not None) else []
        calls = [Marker("calls", each) for each in triggers]
        self.at_calls = watch(*calls)
        if calls and self.grammar and self.grammar.is_bare:
            # A model may announce such a call with a token that the template has no use for there.
            calls += [
                Marker("announced", (*each, *call.pieces))
                for each in format_.endings
                if len(each) == 1
                for call in calls
            ]
        skipped = [Marker("wrapper", each) for each in format_.wrappers]
        opening = [] if blocks else [Marker("think", opener)]
        # A reply may repeat the header, or start inside it.
        header = format_.anchors[0]
        headers = [Marker("header", header[at:]) for at, piece in enumerate(header) if not at or is_mark(piece)]
        self.at_start = watch(*opening, Marker("thought", () if blocks else closer), *skipped, *headers)
        inside = [each for each in opening if any(map(is_mark, each.pieces))]
        self.in_content = watch(*ends, *calls, *inside, *(each for each in skipped if any(map(is_sign, each.pieces))))
        self.in_reasoning = watch(*ends, Marker("thought", () if blocks else closer))
        self.in_doubt = watch(*ends, *calls, Marker("thought", closer))
        self._anchors = watch(*(Marker("anchor", each) for each in format_.anchors))
        self._end = re.compile(f"[{''.join(format_.ends)}{END}]")

    @property
    def reasoning_markers(self) -> tuple[str, str] | None:
        markers = self.format.reasoning_open, self.format.reasoning_close
        opener, closer = (written(each).translate(self.spellings) for each in markers)
        return (opener, closer) if closer else None

    def spell(self, parts: Iterable[str | int]) -> str:
        return "".join([part if isinstance(part, str) else self.marks[part] for part in parts])

    def prefill(self, prompt: str, is_whole: bool) -> str | None:
        """What the end of a prompt holds of the reply, or None if that may start further back."""
        start, text = -1, prompt + END
        while (found := self._anchors.search(text, max(start, 0))) and found.lastindex:
            start = found.end()
        if start >= 0 and not self._end.search(prompt, start):
            return prompt[start:]
        if not is_whole and not self._end.search(prompt):
            return None
        opener = self.format.reasoning_open
        return "".join(opener) if opener and pieces(prompt[-MAX_WORD:])[-len(opener) :] == opener else ""

    def reader(self, draft: Draft, schemas: Schemas, prefill: str | None) -> "TurnReader":
        return TurnReader(self, draft, schemas, prefill)


def _recipient_pattern(prefix: str | None) -> re.Pattern[str]:
    """Tools that are built into a model are in no namespace, so that part of `to=functions.` may be missing."""
    if not prefix:
        return re.compile("(?!)" if prefix is None else rf"^\s*([^\s{MARKS}]+)\s*$")
    namespace = re.search(r"(?<==)\w+\.$", prefix)
    start = namespace.start() if namespace else len(prefix)
    return re.compile(rf"{re.escape(prefix[:start])}(?:{re.escape(prefix[start:])})?([^\s{MARKS}]*)")


class TurnReader:
    def __init__(self, rules: Inferred, draft: Draft, schemas: Schemas, prefill: str | None) -> None:
        """`prefill` is None if there is no prompt."""
        self._rules, self._format, self._draft = rules, rules.format, draft
        self._cursor = cursor = Cursor(rules.spellings)
        self._calls = rules.grammar and CallReader(cursor, rules.grammar, draft, schemas)
        self.text = cursor.feed
        draft.thought = not self._format.reasoning_close
        cursor.start(self._blocks(self._format.blocks) if self._format.blocks else self._turn(prefill is not None))
        if prefill:
            cursor.feed(prefill, has_marks=True)

    def token(self, id_: int) -> None:
        if id_ not in self._rules.end_ids:
            self._cursor.feed(self._rules.marks[id_], True)

    def close(self) -> None:
        self._cursor.feed(END, has_marks=True)

    def _turn(self, has_prompt: bool) -> Parser[None]:
        cursor, rules, unopened = self._cursor, self._rules, self._format.unopened
        may_be_thinking = unopened == "always" or (unopened == "without a prompt" and not has_prompt)
        while (kind := (yield from cursor.peek(rules.at_start))) or may_be_thinking:
            may_be_thinking &= kind == "header"
            if not kind:
                yield from self._think_in_doubt()
                if self._draft.content.parts:
                    break
                continue
            cursor.skip()
            if kind == "think":
                yield from self._think()
            self._draft.thought |= kind != "header"
        yield from self._content()

    def _think(self) -> Parser[str]:
        cursor, draft = self._cursor, self._draft
        draft.thinking = True
        draft.reasoning.separate()
        if not self._format.blocks:
            # A model may open it again after the prompt.
            yield from cursor.accept(self._format.reasoning_open)
        kind = yield from cursor.until(self._rules.in_reasoning, draft.reasoning.write)
        if kind == "thought":
            cursor.skip()
        draft.thinking, draft.thought = False, True
        return kind

    def _think_in_doubt(self) -> Parser[None]:
        """Holds the text back until it is closed as reasoning, or is not."""
        held: list[str] = []
        kind = yield from self._cursor.until(self._rules.in_doubt, held.append)
        if held:
            (self._draft.reasoning if kind == "thought" else self._draft.content).write("".join(held))

    def _content(self) -> Parser[str]:
        """Returns the kind of the marker that ends it."""
        cursor, content = self._cursor, self._draft.content
        while True:
            kind = yield from cursor.until(self._rules.in_content, content.write)
            if kind in ("calls", "announced") and self._calls:
                cursor.record()
                cursor.at += kind == "announced"
                yield from self._calls.section()
            elif kind in ("think", "wrapper"):
                cursor.skip()
                if kind == "think":
                    yield from self._think()
            else:
                return kind

    def _blocks(self, blocks: Blocks) -> Parser[None]:
        cursor, draft = self._cursor, self._draft
        kind = "restart"
        while kind != "end":
            if kind == "closed":
                cursor.skip()
            if (yield from cursor.accept_or_end(blocks.restart)) and (yield from cursor.char()) == END:
                return
            is_calls = yield from cursor.peek(self._rules.at_calls)
            if not is_calls and (yield from self._header(blocks)) is draft.reasoning:
                kind = yield from self._think()
            else:
                kind = yield from self._content()

    def _header(self, blocks: Blocks) -> Parser[Prose]:
        """Reads a header, and the call if it is one's. Returns what the text after that belongs to."""
        cursor, draft = self._cursor, self._draft
        draft.content.separate()
        cursor.record()
        text = yield from cursor.word(self._rules.header)
        is_whole = cursor.text[cursor.at] in blocks.header_ends
        header = pieces(text + cursor.text[cursor.at] * is_whole)
        cursor.at += is_whole
        known = blocks.reasoning + blocks.content
        recipient = None if header in known else self._rules.recipient.search(text)
        is_cut_short = cursor.ended and any("".join(each).startswith("".join(header)) for each in known)
        target = draft.content
        if recipient and recipient[1] and is_whole and self._calls:
            yield from self._calls.section(recipient[1])
        elif recipient and cursor.ended and not is_cut_short:
            draft.reject_call(True, "expected the end of the header", cursor.recorded().strip())
        elif is_whole and (header in known or any(map(is_mark, header))):
            # A model may add to a header, as in `<|channel|>analysis code<|message|>`.
            if any(find(header, each[:-1] if each[2:] else each) == 0 for each in blocks.reasoning):
                target = draft.reasoning
        elif text and not is_cut_short:
            draft.content.write(cursor.recorded())
        cursor.stop_recording()
        return target
