"""Reads tool calls."""

import json
from functools import partial
from json.encoder import encode_basestring as quoted
from typing import Any

from anytok.chat.replies.cursor import BrokenError, Cursor, Parser
from anytok.chat.replies.draft import Draft
from anytok.chat.replies.formats import Envelope, Pairs, Value
from anytok.chat.replies.grammar import Grammar
from anytok.chat.replies.literals import PYTHON, Literals, escaping, loads
from anytok.chat.replies.markers import END
from anytok.chat.replies.schemas import Schemas, Types, cast

_ARGUMENTS = ("arguments", "parameters")


class _NoCallError(Exception):
    """What began like a call is ordinary text."""


class CallReader:
    def __init__(self, cursor: Cursor, rules: Grammar, draft: Draft, schemas: Schemas) -> None:
        self._cursor, self._rules, self._calls = cursor, rules, rules.calls
        self._draft, self._schemas = draft, schemas
        self._literals = Literals(cursor, rules.syntax)
        self._write = draft.write_arguments
        # Whether what is being read may yet turn out to be content.
        self._doubted = False
        self._name: str | None = None
        # What an envelope has shown so far: arguments that could not be sent as they came, and keys that are not its.
        self._has_arguments = False
        self._unsent: dict[str, Any] | None = None
        self._strange_keys: list[str] = []

    def section(self, name: str | None = None) -> Parser[None]:
        """Reads the calls that start at the cursor, which is recording. A header may have given the first's `name`."""
        cursor, calls = self._cursor, self._calls
        self._doubted = self._rules.is_bare and name is None
        opening, more = calls.section_open, True
        while more:
            try:
                self._name = None
                # A model may leave out the section's opening, and start with the call's.
                if not (yield from cursor.accept(opening)) and (cursor.ran_out or not calls.open):
                    cursor.fail_peek(cursor.shown(opening))
                yield from self.call(name)
                self._draft.end_call()
            except (BrokenError, _NoCallError) as error:
                more = yield from self._recover(error)
            more = more and (yield from self._has_more())
            opening, name = (), None
            cursor.record()
        cursor.stop_recording()

    def _has_more(self) -> Parser[bool]:
        cursor, calls = self._cursor, self._calls
        if calls.separator:
            more = yield from cursor.accept(calls.separator)
        elif calls.open:
            more = bool((yield from cursor.peek(self._rules.next_call)))
        else:
            more = bool(calls.section_close)
        if more and calls.separator and (yield from cursor.char()) == END:
            return True
        return not (calls.section_close and (yield from cursor.accept_or_end(calls.section_close))) and more

    def _recover(self, error: Exception) -> Parser[bool]:
        """Keeps the text of what was no call, or no good one. Returns whether the section may go on."""
        cursor, draft = self._cursor, self._draft
        if not cursor.ended and not cursor.recorded().strip():
            cursor.at += 1
        is_offered = self._name in self._schemas.parameters
        if not isinstance(error, BrokenError) or (self._doubted and not (error.cut_off and is_offered)):
            draft.forget_call()
            draft.content.write(cursor.recorded() or " ")
            return False
        if error.cut_off:
            cursor.pass_the_rest()
        kind = yield from cursor.until(self._rules.recovery, len)
        if kind != "exit":
            cursor.skip()
        text = cursor.recorded().strip()
        # Only a reply that was cut off ends inside a character.
        draft.reject_call(error.cut_off or (cursor.ended and text.endswith("\ufffd")), error.reason, text)
        return kind == "call closed"

    def call(self, name: str | None = None) -> Parser[None]:
        cursor, calls = self._cursor, self._calls
        self._name = None
        if name is not None and not calls.head and not isinstance(calls.body, Envelope):
            self._begin(name)
        yield from cursor.expect(calls.open)
        yield from self._head()
        close = calls.close
        if isinstance(calls.body, Envelope):
            yield from self._envelope(calls.body)
        elif isinstance(calls.body, Pairs):
            yield from self._pairs(calls.body)
            close = close[len(self._rules.closer) :]
        else:
            yield from self._literals.object(self._write, self._literal)
        # The arguments are whole, so a reply that stops here has lost nothing.
        if not (yield from cursor.accept_or_end(close)):
            cursor.fail(cursor.shown(close))

    def _begin(self, name: str) -> None:
        known = self._schemas.parameters
        if self._doubted and (name not in known if known else self._draft.content.parts):
            raise _NoCallError
        self._doubted = False
        self._draft.begin_call(name)

    def _head(self) -> Parser[None]:
        cursor = self._cursor
        head = self._calls.head
        for slot, pattern in zip(head, self._rules.words, strict=True):
            yield from cursor.char()
            word = yield from cursor.word(pattern)
            if not word or cursor.ended:
                cursor.fail("a call's id" if slot.kind == "id" else "a function's name")
            if slot.kind != "name":
                self._draft.identify_call(word)
            if slot.kind != "id":
                self._name = word if slot.kind == "name" else self._name_in(word)
            # A template may write an id after the name that is the server's to make up, not the model's.
            if slot is not head[-1] and head[-1].kind == "id" and (yield from cursor.accept(head[-1].then)):
                break
            yield from cursor.expect(slot.then)
        if self._name is not None:
            self._begin(self._name)

    def _name_in(self, id_: str) -> str:
        """An id that names no function can still only mean the one that was offered."""
        offered = self._schemas.parameters
        if ":" not in id_ and len(offered) == 1:
            return str(*offered)
        return id_.removeprefix("functions.").rsplit(":", 1)[0]

    def _envelope(self, envelope: Envelope) -> Parser[None]:
        self._unsent, self._has_arguments, self._strange_keys = None, False, []
        yield from self._literals.object(len, partial(self._member, envelope))
        if self._name is None:
            raise BrokenError("expected a function's name", False)
        if self._has_arguments and self._unsent is None:
            return
        if self._doubted and not self._has_arguments:
            raise _NoCallError
        if self._strange_keys and not self._has_arguments:
            raise BrokenError(f"expected {envelope.arguments!r} in place of {self._strange_keys[0]!r}", False)
        if self._draft.name is None:
            self._begin(self._name)
        unsent: dict[str, Any] = self._unsent or {}
        typed = {key: self._schemas.typed(self._name, key, value, True) for key, value in unsent.items()}
        self._write(json.dumps(typed, ensure_ascii=False))

    def _member(self, envelope: Envelope, key: str) -> Parser[None]:
        literals, cursor = self._literals, self._cursor
        if envelope.name is None and self._name is None:
            self._name, key = key, envelope.arguments
        if key in envelope.wrappers:
            yield from literals.object(len, partial(self._member, envelope._replace(wrappers=())))
        elif key == envelope.arguments or key in _ARGUMENTS:
            if self._has_arguments:
                cursor.fail("the arguments only once")
            self._has_arguments = True
            if self._name is None or (yield from cursor.char()) != "{":
                self._unsent = _as_arguments((yield from literals.whole()))
                return
            if self._draft.name is None:
                self._begin(self._name)
            yield from literals.object(self._write, self._literal)
        elif key == envelope.name:
            name = yield from literals.whole()
            if not isinstance(name, str) or not name or self._name is not None:
                raise BrokenError("expected one function's name", False)
            self._name = name
            if not self._doubted:
                self._begin(name)
        else:
            value = yield from literals.whole()
            if key == (envelope.id or "id") and isinstance(value, str):
                self._draft.identify_call(value)
            elif key != "type" and key not in envelope.ignored:
                self._strange_keys.append(key)

    def _literal(self, key: str) -> Parser[None]:
        types = self._schemas.types(self._draft.name, key)
        return self._unquoted(types) if types and "string" not in types else self._literals.value(self._write, 1)

    def _unquoted(self, types: Types) -> Parser[None]:
        """Models put quotes around numbers and lists now and then."""
        if (yield from self._literals.at_string()):
            self._write(json.dumps(cast((yield from self._literals.whole()), types), ensure_ascii=False))
        else:
            yield from self._literals.value(self._write, 1)

    def _pairs(self, pairs: Pairs) -> Parser[None]:
        cursor, rules = self._cursor, self._rules
        self._write("{")
        comma = ""
        while not (yield from cursor.peek(rules.pairs_end)):
            if cursor.ran_out:
                cursor.fail_peek("an argument, or the end of the call")
            if comma and pairs.separator:
                yield from cursor.expect(pairs.separator)
                if (yield from cursor.peek(rules.pairs_end)):
                    break
            yield from cursor.expect(pairs.open)
            yield from cursor.char()
            if not (key := (yield from cursor.word(rules.key)).rstrip()):
                cursor.fail("an argument's name")
            if not (number := (yield from cursor.peek(rules.values))):
                cursor.fail_peek(cursor.shown(pairs.values[0].open))
            cursor.skip()
            self._write(f"{comma}{quoted(key)}: ")
            value = pairs.values[int(number)]
            yield from self._literal(key) if value.kind == "literal" else self._text(key, value)
            yield from cursor.expect(value.close)
            comma = ", "
        cursor.skip()
        self._write("}")

    def _text(self, key: str, value: Value) -> Parser[None]:
        """A text goes out as it comes, unless it may turn out to be of another type."""
        cursor, write = self._cursor, self._write
        markers, types = self._rules.texts[value], self._schemas.types(self._draft.name, key)
        if value.padding[0] and (yield from cursor.peek(markers.padding, past_blanks=False)):
            cursor.skip()
        others = () if value.kind == "string" and "string" in types else {*types} - {"string"}
        if others == {"null"} and not (yield from cursor.peek(markers.null, past_blanks=False)):
            others = ()
        held: list[str] = []
        if not others:
            write('"')
        if (yield from cursor.until(markers.end, held.append if others else escaping(write))) != "close":
            cursor.fail(cursor.shown(value.close))
        write(json.dumps(cast("".join(held), types, _loads_python), ensure_ascii=False) if others else '"')


def _loads_python(text: str) -> Any:
    """Templates that print a list or a dict teach the model Python's spelling of it."""
    try:
        return json.loads(text)
    except ValueError:
        return loads(text, PYTHON)


def _as_arguments(value: Any) -> dict[str, Any]:
    """Models that learnt from OpenAI's messages write them as a string of JSON."""
    value = cast(value, ("object",)) if isinstance(value, str) else {} if value is None else value
    if not isinstance(value, dict):
        raise BrokenError("expected the arguments as an object", False)
    return value
