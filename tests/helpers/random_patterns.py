"""Seeded random patterns, and the comparison of each with its reference."""

import random

from pattern_tools import automaton_spans, reference

from anytok import TokenizerError, UnsupportedError
from anytok.patterns import build_automaton, fallback_source, parse
from anytok.patterns.fallback import find_spans

ATOMS = [*"aaabbcA. ", "[ab]", "[^a]", "[^b]", r"\s", r"\S", r"\n", r"\R", "[a-c&&[^b]]", "ab"]
ANCHORS = ["^", "$", r"\A", r"\z", r"\Z", r"\b", r"\B", r"\G", "(?i)", "(?m)", "(?-i)", ""]
OPENERS = ["(?:", "(?:", "(?:", "(", "(?>", "(?=", "(?!", "(?<=", "(?<!", "(?i:", "(?m:"]
QUANTIFIERS = ["?", "*", "+", "?", "*", "+", "{2}", "{1,2}", "{,2}", "{2,}", "{0}", "{1}", "{2,3}", "{0,1}", "{1,}"]
SYNTAX = [
    *"aabsSkKtfiſß²-^]] \n#&~:,{}()|?*+.$<>=!12",
    *r"[ [ [^ && (?i) (?x) (?s) (?U) (?-x) (?: (?i: (?#c) (?<n> (?P<n> (?'n' {1} {1,2} {,} {2,1} a-z A-Z".split(),  # noqa: SIM905
    *r"\w \W \d \D \s \h \H \b \N \O \R \- \] \\ \. \< \e \v \0 \012 \1 \x41 \x9 \xe9 \x{17f} \u212a \u{61}".split(),  # noqa: SIM905
    *r"\p{Lu} \P{Lu} \p{^Ll} \pL \p{Greek} \p{Word} \p{sc=Latn} [:upper:] [:^lower:] [:punct:] [:word:]".split(),  # noqa: SIM905
    "\\ ",
]
CLASS_SYNTAX = [*"aabkKsſ-^]&~: ", "--", "&&", "&&", "a-z", "A-Z", "!--", *SYNTAX[-34:]]


def structured(rng, depth=3):
    """A pattern that tries the order in which matches are preferred."""

    def piece():
        if rng.random() < 0.08:
            return rng.choice(ANCHORS)
        nested = depth and rng.random() < 0.35
        atom = rng.choice(OPENERS) + structured(rng, depth - 1) + ")" if nested else rng.choice(ATOMS)
        return atom + rng.choice(QUANTIFIERS) + rng.choice(["", "", "?", "+"]) if rng.random() < 0.45 else atom

    return "|".join("".join(piece() for _ in range(rng.choice([1, 1, 2, 3]))) for _ in range(rng.choice([1, 1, 2, 3])))


def ambiguous(rng, depth=2):
    """A pattern over two letters, full of the shapes that engines rewrite: stacked repeats and shared prefixes."""

    def piece():
        nested = depth and rng.random() < 0.4
        atom = rng.choice(["(?:", "(?:", "("]) + ambiguous(rng, depth - 1) + ")" if nested else rng.choice("aab.")
        return atom + rng.choice(QUANTIFIERS) + rng.choice(["", "", "", "?"]) if rng.random() < 0.7 else atom

    prefix = piece() if rng.random() < 0.2 else ""
    options = [prefix + "".join(piece() for _ in range(rng.choice([1, 1, 2, 3]))) for _ in range(rng.choice([1, 1, 2]))]
    return "|".join(options) + rng.choice([""] * 8 + ["(?!b)", "$"])


def jumbled(rng):
    """A pattern, often not valid, that tries the corners of the syntax."""
    return "".join(rng.choices(SYNTAX, k=rng.randint(1, 6)))


def bracketed(rng, depth=2):
    members = [
        bracketed(rng, depth - 1) if depth and rng.random() < 0.2 else rng.choice(CLASS_SYNTAX)
        for _ in range(rng.randint(1, 4))
    ]
    flags = rng.choice(["", "", "(?i)", "(?i)", "(?x)"]) if depth == 2 else ""
    return flags + rng.choice(["[", "[^"]) + "".join(members) + "]"


def random_texts(alphabet, count, length):
    rng = random.Random(0)
    return ["".join(rng.choices(alphabet, k=rng.randint(1, length))) for _ in range(count)]


SYMBOLS = "aabAsSkK\u212atfiſßẞé²αµ-^[] \t\n\r\v\b\0\x1b#&~:,{}()|?*+.$<>=!\\_12"
KINDS = {
    "structured": (structured, random_texts("aaaabbbcAB \n\r", 24, 10)),
    "ambiguous": (ambiguous, random_texts("aaaabbb\n", 32, 9)),
    "jumbled": (jumbled, [SYMBOLS, "ssſtstffi SS", "a{1}a{,}a{1,2}", *random_texts(SYMBOLS + "aaaabb", 12, 10)]),
    "bracketed": (bracketed, [SYMBOLS, "ss st fi"]),
}


def compare(pattern, texts):
    """Asserts that both of our matchers agree with the reference, and says which of them ran."""
    try:
        expected = reference(pattern, texts)
    except Exception:  # tokenizers raises nothing narrower.
        return "invalid"
    try:
        node = parse(pattern)
    except UnsupportedError:
        return "refused"
    except TokenizerError as error:
        raise AssertionError(f"the reference accepts {pattern}") from error
    automaton, source = build_automaton(node), fallback_source(node)
    for text in texts:
        spans = find_spans(source, text)
        assert expected.render(text, spans) == expected.run(text), (pattern, text)
        assert automaton is None or automaton_spans(automaton, text) == spans, (pattern, text)
    return "backtracking" if automaton is None else "automaton"
