"""Reads the calls in one region of a reply as they come, where a field has a shape that `CallReader` knows."""

from typing import Any

from anytok.chat.replies.calls import CallReader
from anytok.chat.replies.cursor import BrokenError, Cursor, Parser
from anytok.chat.replies.draft import Draft
from anytok.chat.replies.formats import Calls, Pairs, Slot, Value
from anytok.chat.replies.grammar import Grammar
from anytok.chat.replies.literals import Dialect
from anytok.chat.replies.markers import END, SPELT, watch_one
from anytok.chat.replies.schemas import Schemas

CALL_LIST = Grammar(
    Calls(
        head=(Slot("name", ("(",)),),
        body=Pairs(open=(), values=(Value("literal", ("=",), ()),), separator=(",",)),
        dialect=Dialect(python=True),
        section_open=("[",),
        close=(")",),
        separator=(",",),
        section_close=("]",),
    )
)


class LiveCalls:
    def __init__(self, grammar: Grammar, draft: Draft, schemas: Schemas, name: str | None) -> None:
        self._cursor = Cursor({ord(SPELT): ""})
        self._error: BrokenError | None = None
        self.write = self._cursor.feed
        self._cursor.record()
        self._cursor.start(self._read(CallReader(self._cursor, grammar, draft, schemas), grammar.calls, draft, name))

    @property
    def text(self) -> str:
        return self._cursor.recorded()

    def close(self) -> BrokenError | None:
        self._cursor.feed(END, has_marks=True)
        return self._error

    def _read(self, reader: CallReader, calls: Calls, draft: Draft, name: str | None) -> Parser[None]:
        cursor = self._cursor
        try:
            yield from cursor.expect(calls.section_open)
            more = not (calls.section_close and (yield from cursor.accept(calls.section_close)))
            while more:
                yield from reader.call(name)
                more = bool(calls.separator) and (yield from cursor.accept(calls.separator))
                if not more and not (
                    (yield from cursor.accept_or_end(calls.section_close)) and (yield from cursor.char()) == END
                ):
                    cursor.fail("nothing after the call")
                draft.end_call()
        except BrokenError as error:
            self._error = error
            yield from cursor.until(watch_one((END,)), len)


def read_call_list(text: str) -> list[dict[str, Any]]:
    draft = Draft()
    calls = LiveCalls(CALL_LIST, draft, Schemas(None), None)
    calls.write(text)
    if error := calls.close():
        raise ValueError(error.reason)
    return [each["function"] for each in draft.calls]
