"""The markers to watch for in each part of a call, compiled once for a format."""

import re
from itertools import starmap
from typing import NamedTuple

from anytok.chat.replies.cursor import word_before
from anytok.chat.replies.formats import Calls, Envelope, Pairs, Value
from anytok.chat.replies.literals import Syntax
from anytok.chat.replies.markers import END, NAME, Marker, Pieces, Watch, is_mark, is_sign, watch
from anytok.chat.replies.schemas import NULLS


class TextMarkers(NamedTuple):
    padding: Watch
    null: Watch
    end: Watch


def _is_distinct(pieces: Pieces) -> bool:
    """Whether text is unlikely to hold `pieces` by chance."""
    return any(is_mark(piece) or re.search(r"\w", piece) for piece in pieces)


class Grammar:
    def __init__(self, calls: Calls, exits: tuple[Pieces, ...] = ()) -> None:
        """`exits` are the delimiters that end the message which holds the calls."""
        self.calls, self._exits = calls, exits
        opening, body = calls.section_open + calls.open, calls.body
        # With only brackets to announce it, a call can't be told from content until its function is known.
        self.is_bare = not _is_distinct(opening)
        own_triggers = self._triggers(calls.open) if calls.open else []
        self.triggers = self._triggers(opening) + (own_triggers if _is_distinct(calls.open) else [])
        self.next_call = watch(*(Marker("call", each) for each in own_triggers))
        closers = {"call closed": calls.close, "section closed": calls.section_close}
        within = [piece for value in body.values for piece in value.close] if isinstance(body, Pairs) else []
        # The last tag of a closer is enough to go by, unless arguments have it too.
        closers = {
            kind: each[-1:] if is_sign(each[-1]) and each[-1] not in within else each
            for kind, each in closers.items()
            if _is_distinct(each)
        }
        self._breaks = tuple(each[0] for each in closers.values() if len(each) == 1 and is_mark(each[0]))
        self.syntax = Syntax(calls.dialect._replace(breaks=self._breaks))
        self.recovery = watch(
            *starmap(Marker, closers.items()),
            *(Marker("exit", each) for each in ((END,), *exits, *([] if self.is_bare else self.triggers))),
        )
        starts = [body.open, calls.close] if isinstance(body, Pairs) else [("{",)]
        self.words = [
            word_before(" \t\r" + "".join(each[0][0] for each in ([slot.then] if slot.then else starts) if each))
            for slot in calls.head
        ]
        if isinstance(body, Pairs):
            # The first tag of what closes a call shows that no more arguments come.
            tags = (at + 1 for at, piece in enumerate(calls.close) if piece[-1] in ">)")
            self.closer = calls.close[: next(tags, None)]
            self.pairs_end = watch(Marker("end", self.closer))
            self.key = word_before("".join(value.open[0][0] for value in body.values) + "".join(body.separator[:1]))
            self.values = watch(*(Marker(str(at), value.open) for at, value in enumerate(body.values)))
            self.texts = {value: self._text_markers(body, value) for value in body.values}

    def _triggers(self, opening: Pieces) -> list[Pieces]:
        """What tells that a call starts: its first token that has no other use, or else all of its opening."""
        head, body = self.calls.head, self.calls.body
        elsewhere = [*self._exits, self.calls.close, body.open if isinstance(body, Pairs) else ()]
        for at, piece in enumerate(opening):
            if is_mark(piece) and not any(piece in each for each in elsewhere):
                return [opening[: at + 1]]
        if isinstance(body, Envelope):
            keys = [body.name, body.arguments, body.id, *body.wrappers, "type"] if self.is_bare and body.name else []
            return [(*opening, "{", f'"{key}"', ":") for key in keys if key] or [(*opening, "{")]
        return [(*opening, NAME, *head[0].then)] if self.is_bare and head else [opening]

    def _text_markers(self, pairs: Pairs, value: Value) -> TextMarkers:
        """A text may hold its own closer, unless that is a token. So only one counts after which the call goes on."""
        calls = self.calls
        if value.close and is_mark(value.close[-1]):
            sequels: list[Pieces] = [()]
        elif _is_distinct(self.closer):
            sequels = [(END,), self.closer, pairs.separator + (pairs.open or (NAME, value.open[0]))]
        else:
            sequels = [(END,), (*pairs.separator, *pairs.open, NAME, value.open[0]), (*calls.close, END)]
            sequels += [calls.close + calls.section_close] if calls.section_close else []
            sequels += [(*calls.close, *calls.separator, *calls.open, NAME, *slot.then) for slot in calls.head[:1]]
        ends = [Marker("close", value.close + sequel, value.padding[1]) for sequel in sequels]
        return TextMarkers(
            watch(Marker("padding", value.padding[:1] if value.padding[0] else (), blanks=False)),
            watch(*(Marker("null", (word, *value.close)) for word in NULLS)),
            watch(*ends, *(Marker("break", (mark,)) for mark in (END, *self._breaks))),
        )
