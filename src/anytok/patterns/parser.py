"""Reads a pattern as Oniguruma does for tokenizers, or as fancy-regex does for tiktoken."""

from anytok import limits
from anytok.patterns.classes import known_class, read_class, read_escape, with_other_cases
from anytok.patterns.nodes import (
    Atomic,
    Chars,
    Choice,
    Look,
    Node,
    Repeat,
    SearchStart,
    Sequence,
    can_be_empty,
    char,
    children,
    walk,
)
from anytok.patterns.rewrites import unsound_rewrite
from anytok.patterns.scanner import DIGITS, Scanner
from anytok.spec.steps import Exact, Regex
from anytok.unicode import charset_of, complement, union
from anytok.unicode.tables import case_expansions, case_variants

ANY = Chars(complement(()))
NEWLINE = char("\n")
NOT_NEWLINE = Chars(complement(NEWLINE.charset))
TEXT_START = Look(ANY, behind=True, negated=True)
TEXT_END = Look(ANY, negated=True)
LINE_START = Look(NOT_NEWLINE, behind=True, negated=True)
LINE_END = Look(NOT_NEWLINE, negated=True)
LINE_BREAK = Choice(
    (
        Sequence((char("\r"), Atomic(Repeat(NEWLINE, 0, 1)))),
        Chars(charset_of(map(ord, "\n\v\f\x85\u2028\u2029"))),
    )
)

QUANTIFIERS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
LOOKS = {"?=": (False, False), "?!": (False, True), "?<=": (True, False), "?<!": (True, True)}
# Each dialect's letters, as the flags that they set. Oniguruma's m is everyone else's s.
FLAGS = {"oniguruma": {"i": "i", "m": "s", "x": "x"}, "fancy": {flag: flag for flag in "imsxUu"}}
SPACES = {"oniguruma": frozenset(" \t\n\r\f"), "fancy": frozenset(" \t\n\r")}


def parse(pattern: Exact | Regex) -> Node:
    """Raises UnsupportedError for what cannot be reproduced exactly, and TokenizerError for bad syntax."""
    parser = _Parser(Regex(pattern.text) if isinstance(pattern, Exact) else pattern)
    if len(parser.source) > limits.MAX_PATTERN_LENGTH:
        raise parser.unsupported(f"more than {limits.MAX_PATTERN_LENGTH} characters")
    if isinstance(pattern, Exact):
        return _sequence([char(character) for character in pattern.text])
    node = parser.read_choice()
    if parser.peek():
        raise parser.invalid("a ')' closes nothing")
    parser.check_whole(node)
    return node


def _sequence(items: list[Node]) -> Node:
    return items[0] if len(items) == 1 else Sequence(tuple(items))


class _Parser(Scanner):
    # The folding of the latest case-insensitive letters, to find those that one character could match together.
    folded = ""

    def check_whole(self, node: Node) -> None:
        self.ranges = 0
        self.count_ranges(self._written_size(node))
        if self.fancy and (shape := unsound_rewrite(node)):
            raise self.unsupported(shape)

    def _written_size(self, node: Node) -> int:
        """The ranges in a node with its least repeats written out, as the backtracking matcher compiles them."""
        if isinstance(node, Chars):
            return len(node.charset) or 1
        self.descend()
        size = sum(map(self._written_size, children(node)))
        self.depth -= 1
        return size * max(node.least, 1) if isinstance(node, Repeat) else size

    def read_choice(self) -> Node:
        self.descend()
        before = self.folded
        options = [self._read_sequence()]
        while self.take("|"):
            self.folded = before
            options.append(self._read_sequence())
        self.depth -= 1
        if len(options) == 1:
            return options[0]
        charsets = [option.charset for option in options if isinstance(option, Chars)]
        if len(charsets) < len(options):
            return Choice(tuple(options))
        self.count_ranges(sum(map(len, charsets)))
        return Chars(union(*charsets))

    def _read_sequence(self) -> Node:
        items: list[Node] = []
        self._skip_comments()
        while self.peek() not in ("", "|", ")"):
            if (atom := self._read_atom()) is not None:
                items.append(self._read_quantifiers(atom))
            self._skip_comments()
        return _sequence(items)

    def _skip_comments(self) -> None:
        while True:
            if self.take("(?#"):
                while (character := self.take_char()) != ")":
                    if character == "\\":
                        self.take_char()
            elif "x" in self.flags and self.take("#"):
                self.position = self.source.find("\n", self.position) + 1 or len(self.source)
            elif "x" not in self.flags or not self.take_while(SPACES[self.dialect]):
                return

    def _read_quantifiers(self, atom: Node) -> Node:
        node, count = atom, 0
        while True:
            self._skip_comments()
            start = self.position
            if not (bounds := self._read_bounds()):
                return node
            count += 1
            # Oniguruma drops the {1} of (?:ab){1}? along with the brackets, and so reads ab?.
            drops_group = isinstance(atom, Sequence) and isinstance(node, Repeat) and node.least == node.most == 1
            if count > 2 or (count == 2 and (self.fancy or drops_group)):
                raise self.unsupported("a quantifier straight after another")
            node = self._repeat(node, *bounds, spelling=self.source[start : self.position])

    def _repeat(self, item: Node, least: int, most: int | None, spelling: str) -> Node:
        """Reads the ? or + that may follow a quantifier."""
        if (most is None or most > 1) and can_be_empty(item):
            # Engines disagree on whether such a loop goes on after an empty turn.
            raise self.unsupported("a repeat of something that can be empty")
        if self.fancy:
            self._skip_comments()
            repeat = Repeat(item, least, most, greedy=self.take("?") == ("U" in self.flags))
            return Atomic(repeat) if self.take("+") else repeat
        # To Oniguruma, x{1,3}+ is a repeated x{1,3}, and x{2}? is an optional x{2}.
        if spelling in QUANTIFIERS and self.take("+"):
            return Atomic(Repeat(item, least, most))
        lazy = (spelling in QUANTIFIERS or "," in spelling) and self.take("?")
        return Repeat(item, least, most, greedy=not lazy)

    def _read_bounds(self) -> tuple[int, int | None] | None:
        """The counts of the quantifier here, if there is one. A brace that opens none is an ordinary character."""
        if self.peek() in QUANTIFIERS:
            return QUANTIFIERS[self.take_char()]
        start = self.position
        if not self.take("{"):
            return None
        low = self.take_while(DIGITS)
        comma = self.take(",")
        high = self.take_while(DIGITS) if comma else low
        if self.fancy and (self.at("(?#") or ("x" in self.flags and self.at("#", *SPACES["fancy"]))):
            raise self.unsupported("a space or a comment inside a repeat count")
        if not (low or high or (comma and self.fancy)) or not self.take("}"):
            self.position = start
            return None
        if any(len(count) > 9 or int(count or 0) > limits.MAX_PATTERN_REPEAT for count in (low, high)):
            raise self.unsupported(f"a repeat count above {limits.MAX_PATTERN_REPEAT}")
        if high and int(high) < int(low or 0):
            raise self.unsupported("a repeat whose counts run backwards")
        return int(low or 0), int(high) if high else None

    def _read_atom(self) -> Node | None:
        if not (self.fancy and self.at("{")) and self._read_bounds():
            raise self.invalid("a quantifier has nothing to repeat")
        match character := self.take_char():
            case "(":
                return self._read_group()
            case "[":
                return self._set(Chars(read_class(self)))
            case ".":
                return self._set(ANY if "s" in self.flags else NOT_NEWLINE)
            case "^" if self.fancy:
                return LINE_START if "m" in self.flags else TEXT_START
            case "^":
                return Choice((TEXT_START, Sequence((Look(NEWLINE, behind=True), Look(ANY)))))
            case "$":
                return TEXT_END if self.fancy and "m" not in self.flags else LINE_END
            case "\\":
                return self._read_escape()
        return self._literal(character)

    def _read_escape(self) -> Node:
        match self.take_char():
            case "A":
                return TEXT_START
            case "z":
                return TEXT_END
            case "Z":
                return Look(Sequence((Repeat(NEWLINE, 0, None if self.fancy else 1), TEXT_END)))
            case "G" if not self.fancy:
                return SearchStart()
            case "R":
                return LINE_BREAK
            case "N":
                return NOT_NEWLINE
            case "O":
                return ANY
            case "b" | "B" as letter:
                if self.fancy and self.at("{"):
                    raise self.unsupported(f"the boundary \\{letter}{{...}}")
                word = Chars(known_class(self, r"\w"))
                after_word = Sequence((Look(word, behind=True), Look(word, negated=letter == "b")))
                elsewhere = Sequence((Look(word, behind=True, negated=True), Look(word, negated=letter == "B")))
                return Choice((after_word, elsewhere))
        self.position -= 1
        escaped = read_escape(self, in_class=False)
        return self._literal(escaped) if isinstance(escaped, str) else self._set(Chars(escaped))

    def _set(self, node: Chars) -> Chars:
        self.folded = ""
        return node

    def _literal(self, character: str) -> Chars:
        if "i" not in self.flags:
            return self._set(char(character))
        if not self.fancy:
            self._refuse_long_folding(character)
        return Chars(with_other_cases(self, char(character).charset))

    def _refuse_long_folding(self, character: str) -> None:
        """Oniguruma lets ß match ss, and ss match ß, by rules that depend on how it happens to divide the string."""
        expansions = case_expansions()
        if character in expansions:
            raise self.unsupported(f"a case-insensitive {character!r}, whose folding is longer")
        self.folded = self.folded[-2:] + character
        variants = case_variants(self.dialect)
        cases = [variants.get(letter, letter) for letter in self.folded]
        for single, letters in expansions.items():
            if (
                letters[-1] in cases[-1]
                and len(letters) <= len(cases)
                and all(letter in group for letter, group in zip(letters, cases[-len(letters) :], strict=True))
            ):
                raise self.unsupported(f"a case-insensitive {letters!r}, the folding of {single!r}")

    def _read_group(self) -> Node | None:
        if self.at("*"):
            raise self.unsupported("a (*...) verb")
        for opener, (behind, negated) in LOOKS.items():
            if self.take(opener):
                item = self._read_group_body()
                if behind and any(isinstance(part, Atomic | SearchStart) for part in walk(item)):
                    raise self.unsupported("an atomic group or \\G inside a look-behind")
                return Look(item, behind, negated)
        if self.take("?>"):
            return Atomic(self._read_group_body())
        if self.take("?<") or (self.fancy and self.take("?P<")):
            self._read_name(">")
        elif self.take("?'"):
            self._read_name("'")
        elif self.take("?"):
            return self._read_flags()
        return self._read_group_body()

    def _read_name(self, closer: str) -> None:
        if not self.take_until(closer).isidentifier():
            raise self.unsupported("a group name that is not a plain word")

    def _read_group_body(self) -> Node:
        flags = self.flags
        node = self.read_choice()
        if not self.take(")"):
            raise self.invalid("a ')' is missing")
        # In fancy-regex, a flag set inside a group outlasts it, unless the group is a (?:...) or a (?flags:...).
        if not self.fancy:
            self.flags = flags
        return node

    def _read_flags(self) -> Node | None:
        outer, start = self.flags, self.position
        letters = FLAGS[self.dialect]
        turned_on = {letters[letter] for letter in self.take_while(letters)}
        turned_off = {letters[letter] for letter in self.take_while(letters)} if self.take("-") else set()
        if "u" in turned_off or not (self.at(":") or (self.at(")") and (turned_on or turned_off))):
            raise self.unsupported(f"the group {'(?' + self.source[start : self.position] + self.take_char()!r}")
        self.flags = (outer | turned_on) - turned_off
        if self.take(":"):
            node = self._read_group_body()
            self.flags = outer
            return node
        self.take(")")
        # Oniguruma makes a group of all that follows, later options included: a(?i)b|c is a(?i:b|c).
        return None if self.fancy else self.read_choice()
