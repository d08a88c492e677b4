"""Lets a parser be written as if it had the whole text: it is a generator, which yields when it needs more."""

import re
from collections.abc import Callable, Generator, Mapping
from typing import NoReturn, TypeAlias, TypeVar

from anytok.chat.replies.markers import END, MARKS, MAX_WORD, Pieces, Watch, watch_one, written

T = TypeVar("T")
Parser: TypeAlias = Generator[None, None, T]
Sink = Callable[[str], object]

_FILLED = re.compile(r"\S")


class BrokenError(Exception):
    """The text is not what was expected. It is `cut_off` if it was, as far as it went."""

    def __init__(self, reason: str, cut_off: bool) -> None:
        self.reason, self.cut_off = reason, cut_off


def word_before(stops: str) -> re.Pattern[str]:
    """For `Cursor.word`: the text up to a mark, the end of the line or one of `stops`."""
    return re.compile(f"[^{MARKS}\n{re.escape(stops)}]{{0,{MAX_WORD}}}")


class Cursor:
    def __init__(self, spellings: Mapping[int, str]) -> None:
        """`spellings` has the text of each mark, by its code point."""
        self.text, self.at = "", 0
        self._spellings = spellings
        self._marker_end = 0
        # Where the last `peek` failed only because the text ended.
        self._ran_out = False
        # While a parser waits with nothing held back, text that passes this test goes straight to its sink.
        self._is_plain: Callable[[str], object] | None = None
        self._sink: Sink = len
        # While a parser waits for more of a short text, it is not woken as long as that passes this test.
        self._is_unfinished: Callable[[str], object] | None = None
        self._record: list[str] | None = None

    def start(self, parser: Parser[None]) -> None:
        self._parser = parser
        next(parser, None)

    def feed(self, text: str, has_marks: bool = False) -> None:
        if self._record is not None:
            self._record.append(text)
        if self._is_plain and not has_marks and self._is_plain(text):
            self._sink(text)
            return
        self.text, self.at = self.text[self.at :] + text, 0
        if not (self._is_unfinished and self._is_unfinished(self.text)):
            self._is_plain = self._is_unfinished = None
            next(self._parser, None)

    def spelt(self, text: str) -> str:
        return text if text.isascii() else text.translate(self._spellings)

    def shown(self, pieces: Pieces) -> str:
        return repr(self.spelt(written(pieces)))

    def record(self) -> None:
        self._record = [self.text[self.at :]]

    def recorded(self) -> str:
        """The text that was passed since `record`."""
        text = "".join(self._record or ())
        return self.spelt(text[: len(text) - len(self.text) + self.at])

    def stop_recording(self) -> None:
        self._record = None

    def until(self, markers: Watch, sink: Sink) -> Parser[str]:
        """Gives `sink` the text before the first of `markers`, stops there, and returns its kind."""
        while True:
            text, at = self.text, self.at
            found = markers.search(text, at)
            self.at = found.start() if found else len(text)
            if self.at > at:
                sink(self.spelt(text[at : self.at]))
            if not found and markers.is_plain:
                self._is_plain, self._sink = markers.is_plain, sink
            elif found and found.lastindex:
                self._marker_end = found.end()
                return markers.kinds[found.lastindex]
            yield

    def run(self, pattern: re.Pattern[str], sink: Sink) -> Parser[str]:
        """Gives `sink` all that `pattern` takes, which is never a mark, and returns the character after that."""
        while True:
            if found := pattern.match(self.text, self.at):
                self.at = found.end()
                sink(found[0])
            if self.at < len(self.text):
                return self.text[self.at]
            self._is_plain, self._sink = pattern.fullmatch, sink
            yield

    def peek(self, markers: Watch, past_blanks: bool = True) -> Parser[str]:
        """The kind of the marker that comes next, or "" if none does."""
        if past_blanks and not self.text[self.at : self.at + 1].strip():
            yield from self.char()
        while True:
            found = markers.match(self.text, self.at)
            if found and found.lastindex:
                self._marker_end = found.end()
                return markers.kinds[found.lastindex]
            if not found and self.at < len(self.text):
                self._ran_out = self.text[-1] == END and bool(markers.match(self.text, self.at, len(self.text) - 1))
                return ""
            yield

    def skip(self) -> str:
        """Passes the marker that `until` or `peek` found, and returns it."""
        start, self.at = self.at, self._marker_end
        return self.text[start : self.at]

    def accept(self, pieces: Pieces) -> Parser[bool]:
        """Passes `pieces`, if they come next."""
        if pieces:
            if not (yield from self.peek(watch_one(pieces))):
                return False
            self.at = self._marker_end
        return True

    def accept_or_end(self, pieces: Pieces) -> Parser[bool]:
        """Passes `pieces`, or as much of them as there is before the end."""
        if (yield from self.accept(pieces)):
            return True
        if self.ran_out:
            self.pass_the_rest()
        return self.ended

    def pass_the_rest(self) -> None:
        """For a text that has ended."""
        self.at = len(self.text) - 1

    def expect(self, pieces: Pieces) -> Parser[None]:
        if not (yield from self.accept(pieces)):
            self.fail_peek(self.shown(pieces))

    def char(self) -> Parser[str]:
        """Passes blanks, and returns the character that comes next."""
        if char := self.text[self.at : self.at + 1].strip():
            return char
        while not (found := _FILLED.search(self.text, self.at)):
            self.at, self._is_plain, self._sink = len(self.text), str.isspace, len
            yield
        self.at = found.start()
        return found[0]

    def word(self, pattern: re.Pattern[str]) -> Parser[str]:
        """Passes a bounded run of characters, which may be empty, once it is known to be whole."""
        while (found := pattern.match(self.text, self.at)) and found.end() == len(self.text):
            self._is_unfinished = pattern.fullmatch
            yield
        assert found
        self.at = found.end()
        return found[0]

    def group(self, pattern: re.Pattern[str], start: re.Pattern[str]) -> Parser[str | None]:
        """Passes `pattern` if it comes next, and returns its group. `start` matches each of its proper beginnings."""
        while start.fullmatch(self.text, self.at):
            self._is_unfinished = start.fullmatch
            yield
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found and found[1]

    @property
    def ended(self) -> bool:
        return self.text.startswith(END, self.at)

    @property
    def ran_out(self) -> bool:
        """Whether the text ended before the last `peek` could succeed."""
        return self._ran_out or self.ended

    def fail(self, expected: str) -> NoReturn:
        raise BrokenError(f"expected {expected}", self.ended)

    def fail_peek(self, expected: str) -> NoReturn:
        raise BrokenError(f"expected {expected}", self.ran_out)
