"""The parts of a pattern that stand for one character: escapes, properties and bracketed classes."""

from anytok.patterns.scanner import Scanner
from anytok.unicode import CODE_POINTS, CharSet, charset_of, complement, contains, intersection, union
from anytok.unicode.tables import case_expansions, case_variants, pattern_class

CONTROLS = {"a": "\a", "e": "\x1b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
HEX_DIGITS = frozenset("0123456789abcdefABCDEF")
OCTAL_DIGITS = frozenset("01234567")
SHORTHANDS = frozenset("dDhHsSwW")
PROPERTY_KEYS = ("gc", "generalcategory", "sc", "script")


def known_class(scanner: Scanner, name: str, in_class: bool = False) -> CharSet:
    if in_class and name in (r"\w", "word"):
        # Oniguruma counts ² and ½ as word characters only outside brackets.
        name = r"[\w]"
    charset = pattern_class(scanner.dialect, name)
    if charset is None:
        raise scanner.unsupported(f"the character property {name[:40]!r}")
    scanner.count_ranges(len(charset))
    return charset


def with_other_cases(scanner: Scanner, charset: CharSet) -> CharSet:
    if "i" not in scanner.flags:
        return charset
    variants = case_variants(scanner.dialect)
    size = sum(last - first + 1 for first, last in charset)
    scanner.count_ranges(min(size, len(variants)))
    if size < len(variants):
        groups = [variants.get(chr(member), "") for first, last in charset for member in range(first, last + 1)]
    else:
        groups = [group for member, group in variants.items() if contains(charset, ord(member))]
    return union(charset, charset_of(map(ord, "".join(groups))))


def read_escape(scanner: Scanner, in_class: bool) -> str | CharSet:
    """The character or the set that follows a backslash."""
    letter = scanner.take_char()
    if letter in SHORTHANDS:
        charset = known_class(scanner, "\\" + letter.lower(), in_class)
        return complement(charset) if letter.isupper() else charset
    if letter in "pP":
        return _read_property(scanner, in_class, negated=letter == "P")
    if letter in "xu" or (letter == "U" and scanner.fancy):
        return _read_hex(scanner, letter)
    if letter == "0" and not scanner.fancy:
        return chr(int("0" + scanner.take_while(OCTAL_DIGITS, 2), 8))
    if letter == "b" and in_class:
        return "\b"
    if letter in CONTROLS:
        return CONTROLS[letter]
    if letter in "123456789k" and not in_class:
        raise scanner.unsupported(f"the back-reference \\{letter}")
    if letter.isascii() and (letter.isalnum() or (scanner.fancy and letter in "<>" and not in_class)):
        raise scanner.unsupported(f"the escape \\{letter}")
    return letter


def _read_hex(scanner: Scanner, letter: str) -> str:
    if (letter == "x" or scanner.fancy) and scanner.take("{"):
        digits = scanner.take_while(HEX_DIGITS, 8)
        if not digits or not scanner.take("}"):
            raise scanner.unsupported(f"a \\{letter}{{...}} that is not one hexadecimal number")
    else:
        width = {"x": 2, "u": 4, "U": 8}[letter]
        digits = scanner.take_while(HEX_DIGITS, width)
        if letter == "x" and not scanner.fancy:
            if not digits or int(digits, 16) > 0x7F:
                raise scanner.unsupported(f"the raw byte \\x{digits}")
        elif len(digits) < width:
            raise scanner.invalid(f"\\{letter} needs {width} hexadecimal digits")
    code_point = int(digits, 16)
    if code_point >= CODE_POINTS or 0xD800 <= code_point <= 0xDFFF:
        raise scanner.unsupported(f"an escape for U+{code_point:04X}, not a character")
    return chr(code_point)


def _read_property(scanner: Scanner, in_class: bool, negated: bool) -> CharSet:
    if scanner.take("{"):
        negated ^= scanner.take("^")
        name = scanner.take_until("}")
    elif scanner.fancy:
        name = scanner.take_char()
    else:
        raise scanner.unsupported(r"a \p without braces")
    if name.isascii():
        name = name.lower().replace(" ", "").replace("_", "").replace("-", "")
    key, _, value = name.partition("=")
    if scanner.fancy and value and key in PROPERTY_KEYS:
        name = value
    if not name.isalnum():
        raise scanner.unsupported(f"the character property {name[:40]!r}")
    return _finish_operand(scanner, known_class(scanner, name, in_class), negated)


def _finish_operand(scanner: Scanner, charset: CharSet, negated: bool) -> CharSet:
    """fancy-regex adds other cases before every set operation; Oniguruma does so once, for the outermost brackets."""
    if scanner.fancy:
        charset = with_other_cases(scanner, charset)
    return complement(charset) if negated else charset


def read_class(scanner: Scanner) -> CharSet:
    """The set that follows an outermost opening bracket."""
    charset, negated = _read_brackets(scanner)
    charset = with_other_cases(scanner, charset)
    if "i" in scanner.flags and not scanner.fancy and not negated:
        for character in case_expansions():
            if contains(charset, ord(character)):
                raise scanner.unsupported(f"a case-insensitive class with {character!r}, whose folding is longer")
    return complement(charset) if negated else charset


def _read_brackets(scanner: Scanner) -> tuple[CharSet, bool]:
    """The members of a class, and whether it is negated."""
    start = scanner.position
    negated = scanner.take("^")
    charset = _read_intersection(scanner)
    # Oniguruma keeps the characters beyond ASCII in a list of their own, which a nested negation can corrupt.
    if not scanner.fancy and "[^" in scanner.source[start : scanner.position]:
        if scanner.last_range_over_ascii > start:
            raise scanner.unsupported("a nested [^...] and a range from U+0000 to beyond ASCII in one class")
        if negated and (not charset or charset[-1][1] < 0x80):
            raise scanner.unsupported("a nested [^...] in a negated class whose members are all ASCII")
    return charset, negated


def _read_intersection(scanner: Scanner) -> CharSet:
    scanner.descend()
    charset = _read_union(scanner, opens_class=True)
    while scanner.take("&&"):
        scanner.count_ranges(len(charset))
        operand = _read_union(scanner, opens_class=False)
        charset = intersection(_finish_operand(scanner, charset, False), _finish_operand(scanner, operand, False))
    scanner.take("]")
    scanner.depth -= 1
    scanner.count_ranges(len(charset))
    return charset


def _read_union(scanner: Scanner, opens_class: bool) -> CharSet:
    start = scanner.position
    ranges: list[tuple[int, int]] = []
    while not scanner.at("&&", "]") or (opens_class and scanner.position == start and scanner.at("]")):
        if scanner.fancy and scanner.at("]-") and not scanner.at("]-]"):
            raise scanner.unsupported("a range that starts with a bare ']'")
        first = _read_member(scanner)
        is_range = scanner.at("-") and not scanner.at("-]")
        if not is_range:
            ranges += [(ord(first), ord(first))] if isinstance(first, str) else first
            continue
        _read_member(scanner)
        last = None if scanner.at("&&", "[") else _read_member(scanner)
        if not isinstance(first, str) or not isinstance(last, str):
            raise scanner.unsupported("a bare '-' beside a set inside a class")
        if last < first:
            raise scanner.invalid(f"the range from {first!r} to {last!r} runs backwards")
        if scanner.at("--"):
            raise scanner.unsupported("a '--' after a range")
        if first == "\0" and not last.isascii():
            scanner.last_range_over_ascii = scanner.position
        ranges.append((ord(first), ord(last)))
    if scanner.position == start:
        raise scanner.unsupported("a '&&' with nothing on one side")
    return union(ranges)


def _read_member(scanner: Scanner) -> str | CharSet:
    if scanner.fancy and scanner.at("--", "~~"):
        raise scanner.unsupported(f"the class operator {scanner.peek() * 2}")
    if scanner.take("[:"):
        negated = scanner.take("^")
        name = scanner.take_while(frozenset("abcdefghijklmnopqrstuvwxyz"))
        if not scanner.take(":]"):
            raise scanner.unsupported("a '[:' that opens no POSIX class")
        return _finish_operand(scanner, known_class(scanner, f"[:{name}:]"), negated)
    if scanner.take("["):
        return _finish_operand(scanner, *_read_brackets(scanner))
    if not scanner.peek():
        raise scanner.invalid("a ']' is missing")
    character = scanner.take_char()
    return read_escape(scanner, in_class=True) if character == "\\" else character
