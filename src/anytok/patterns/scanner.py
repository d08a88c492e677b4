"""A position in a pattern's text, with the flags in force there."""

from collections.abc import Container

from anytok import limits
from anytok.errors import TokenizerError, UnsupportedError
from anytok.spec.steps import Regex

DIGITS = frozenset("0123456789")


class Scanner:
    def __init__(self, pattern: Regex) -> None:
        self.source = pattern.source
        self.dialect = pattern.dialect
        self.fancy = pattern.dialect == "fancy"
        self.position = 0
        self.flags: frozenset[str] = frozenset()
        self.depth = 0
        self.ranges = 0
        self.last_range_over_ascii = -1

    def peek(self) -> str:
        """The next character, or "" at the end."""
        return self.source[self.position : self.position + 1]

    def at(self, *texts: str) -> bool:
        return self.source.startswith(texts, self.position)

    def take(self, text: str) -> bool:
        found = self.source.startswith(text, self.position)
        if found:
            self.position += len(text)
        return found

    def take_char(self) -> str:
        character = self.peek()
        if not character:
            raise self.invalid("it ends too soon")
        self.position += 1
        return character

    def take_while(self, allowed: Container[str], most: int = limits.MAX_PATTERN_LENGTH) -> str:
        start = self.position
        while self.position - start < most and self.peek() in allowed:
            self.position += 1
        return self.source[start : self.position]

    def take_until(self, closer: str) -> str:
        end = self.source.find(closer, self.position)
        if end < 0:
            raise self.invalid(f"a {closer!r} is missing")
        text = self.source[self.position : end]
        self.position = end + len(closer)
        return text

    def descend(self) -> None:
        self.depth += 1
        if self.depth > limits.MAX_PATTERN_DEPTH:
            raise self.unsupported(f"nesting more than {limits.MAX_PATTERN_DEPTH} deep")

    def count_ranges(self, count: int) -> None:
        self.ranges += count
        if self.ranges > limits.MAX_PATTERN_RANGES:
            raise self.unsupported(f"more than {limits.MAX_PATTERN_RANGES} ranges of characters")

    def invalid(self, cause: str) -> TokenizerError:
        return TokenizerError(f"{self._place()} is not valid: {cause}; correct it")

    def unsupported(self, construct: str) -> UnsupportedError:
        return UnsupportedError(f"{self._place()} has {construct}, which anytok does not support; rewrite that part")

    def _place(self) -> str:
        start, end = max(self.position - 40, 0), self.position + 20
        excerpt = "..." * (start > 0) + self.source[start:end] + "..." * (end < len(self.source))
        return f"the pattern {excerpt!r}, near character {self.position},"
