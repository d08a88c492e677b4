"""The pattern compiler, against tokenizers and tiktoken."""

import random
from collections import Counter

import pytest
import tiktoken
import tokenizers
from characters import EVERY_CHARACTER, assert_same, edges
from pattern_tools import REAL_PATTERNS, automaton_spans, backtracking_spans
from random_patterns import KINDS, compare, random_texts

from anytok import TokenizerError, UnsupportedError, limits
from anytok.patterns import Chars, Choice, Repeat, Sequence, build_automaton, parse
from anytok.spec.steps import Exact, Regex
from anytok.unicode.tables import _class_keys, case_variants

DIALECTS = ["oniguruma", "fancy"]
PROSE = random_texts([*"aAsSſtlL''  \n\r\t\x85\x1c123٣é中カǅ,./\u0301😀", "'ll", "'RE", "'ſ", "<|endoftext|>"], 60, 12)


def matched(pattern, text):
    """All that the reference matches in a text, joined."""
    if pattern.dialect == "fancy":
        ranks = {bytes([byte]): byte for byte in range(256)}
        encoding = tiktoken.Encoding("test", pat_str=pattern.source, mergeable_ranks=ranks, special_tokens={})
        return bytes(encoding.encode_ordinary(text)).decode()
    split = tokenizers.pre_tokenizers.Split(tokenizers.Regex(f"(?:{pattern.source})+"), "removed", invert=True)
    return "".join(piece for piece, _ in split.pre_tokenize_str(text))


def selected(node, text):
    automaton = build_automaton(node)
    keep = [state != 0 for state in automaton.next[1]]
    return "".join([char for char in text if keep[automaton.classes[ord(char)]]])


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("name", REAL_PATTERNS)
def test_real_patterns_get_an_automaton(name, dialect):
    assert compare(Regex(REAL_PATTERNS[name], dialect), PROSE) == "automaton"


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("kind", KINDS)
def test_random_patterns(kind, dialect):
    generate, texts = KINDS[kind]
    rng = random.Random(0)
    outcomes = Counter(compare(Regex(generate(rng), dialect), texts) for _ in range(200))
    assert outcomes["automaton"] + outcomes["backtracking"] > 50


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "source",
    [
        r"\d{1,3}+",
        r"\d{2}?a",
        r"\s+$",
        r"^.|.\Z",
        r"(?m)^.|.$",
        r"a(?i)b|c",
        r"((?i)a)b",
        r"(?i:'s|k)",
        r"\R\n|.\R",
        r"\w|[\w]x",
        r"\b.",
        r"(?=(\d{3})+(?!\d))",
        r"\d{1,3}(?=(?:\d{3})*\b)",
        r"(?<=\d)[a-c]+",
        r"(?>a|ab)c|a*",
        r"\d+\.?\d*",
        r" ?\p{L}+| ?\p{N}+",
        "(?x) a+ b # comment\n | [ ]",
    ],
)
def test_where_dialects_and_engines_differ(source, dialect):
    texts = ["1234567 12a 1.5.", "a \n\nb \n", "aB AB Ab C ac abc", "'ſ 'S \u212a", "a\r\n\r\n\n\x85", "x²x ½", "\n\n"]
    assert compare(Regex(source, dialect), texts) in ("automaton", "backtracking")


def test_a_long_run_needs_no_deep_stack():
    assert backtracking_spans(parse(Regex(r"(?<!a)\s+(?!\S)")), " " * 1_000_000) == [(0, 1_000_000)]


def test_search_start():
    assert compare(Regex(r"\A\d{1,2}(?=\d{3}+\z)|\G\d{3}"), ["1234567", "123456 789", "a123"]) == "backtracking"


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("source", [r"\p{L}", r"\p{N}", r"\s", r"\w", r"[\p{P}\p{S}\p{M}]"])
def test_common_classes_on_every_character(source, dialect):
    pattern = Regex(source, dialect)
    assert_same(selected(parse(pattern), EVERY_CHARACTER), matched(pattern, EVERY_CHARACTER))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_property_at_its_edges(dialect):
    for name in _class_keys(dialect):
        pattern = Regex(rf"[\p{{{name}}}]" if name.isalnum() else f"[{name}]", dialect)
        charset = parse(pattern).charset
        text = "".join(edges(charset))
        inside = {point for span in charset for point in span}
        assert matched(pattern, text) == "".join(char for char in text if ord(char) in inside), name


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("source", [r"(?i)[^\p{Ll}]", r"(?i)\p{Lu}", r"(?i)[^[^a-z]&&\p{Lu}]", "(?i)[а-яǆσ]"])
def test_case_folding(source, dialect):
    pattern, text = Regex(source, dialect), " ".join(case_variants(dialect)) + " ıİ"
    assert_same(selected(parse(pattern), text), matched(pattern, text))


def test_large_sets_are_spelt_exactly():
    node = parse(Regex(r"\p{L}"))
    text = "".join(edges(node.charset))
    assert "".join(text[start:end] for start, end in backtracking_spans(node, text)) == selected(node, text)


def test_exact_text_is_never_syntax():
    assert automaton_spans(build_automaton(parse(Exact(r"a.\(|"))), r"ab\(| a.\(|") == [(6, 11)]


def test_equal_languages_give_equal_automata():
    built = Sequence((Repeat(Chars(((97, 98),)), 1, None), Choice((Chars(((99, 99),)), Sequence(())))))
    automaton = build_automaton(built)
    assert automaton == build_automaton(parse(Regex("(?:a[ab]*|b[ab]*)c?")))
    assert (len(automaton.next), automaton.class_count, len(automaton.classes)) == (4, 3, 0x110000)


def test_states_that_cannot_accept_are_dead():
    automaton = build_automaton(parse(Regex(r"ab+\zc")))
    assert automaton.next == [[0], [0]]
    assert automaton.accepts == [[False, False], [False, False]]


@pytest.mark.parametrize(
    "source",
    ["a*", "^a", r"a\b", "(?<=a)b", "a(?=bc)", "(?>ab|a)b", "[ab]*a[ab]{14}", "(?:a{1,999}){1,999}", "a{5000}"],
)
def test_what_no_automaton_expresses(source):
    assert build_automaton(parse(Regex(source))) is None


def test_too_many_classes_for_an_automaton():
    assert build_automaton(parse(Exact(EVERY_CHARACTER[:254]))).class_count == 255
    assert build_automaton(parse(Exact(EVERY_CHARACTER[:255]))) is None


@pytest.mark.parametrize(
    ("source", "dialect", "construct"),
    [
        (r"(a)\1", "oniguruma", "back-reference"),
        (r"\X", "oniguruma", r"escape \X"),
        (r"a\Kb", "fancy", r"escape \K"),
        (r"\xe4\xb8\xad", "oniguruma", "raw byte"),
        (r"\p{InBasicLatin}", "oniguruma", "inbasiclatin"),
        (r"(?~ab)", "oniguruma", "(?~"),
        (r"(?W)\w", "oniguruma", "(?W"),
        (r"(?-u)a", "fancy", "(?-u"),
        ("(?i)ß", "oniguruma", "ß"),
        ("(?i)fast", "oniguruma", "'st'"),
        (r"(?i)[\p{L}]", "oniguruma", "case-insensitive class"),
        ("(?:a|)+", "oniguruma", "can be empty"),
        ("(?:ab){1}?", "oniguruma", "straight after"),
        (r"[[^\x00-é]]", "oniguruma", "nested [^...]"),
        (r"[^[^\d\D]]", "oniguruma", "nested [^...]"),
        (r"[^a-я&&[^\D]]", "oniguruma", "nested [^...]"),
        ("[a-z--b]", "fancy", "--"),
        ("a?a|a?b", "fancy", "all begin with"),
        ("a+b??a*", "fancy", "two repeats"),
        ("a{100001}", "fancy", "repeat count"),
        pytest.param("a{" + "9" * 5000 + "}", "oniguruma", "repeat count", id="long count"),
        ("(?:a{1000}){1000}", "oniguruma", "ranges"),
        pytest.param(r"\p{L}" * 1000, "oniguruma", "ranges", id="many sets"),
        pytest.param("(" * 5000, "oniguruma", "nesting", id="deep groups"),
        pytest.param("[" * 5000, "fancy", "nesting", id="deep classes"),
        pytest.param("(?:b|c" * 40 + "a" + ")++" * 40, "oniguruma", "nesting", id="deep tree"),
        pytest.param("a" * 70_000, "fancy", "characters", id="long"),
    ],
)
def test_refusals_name_the_construct(source, dialect, construct):
    with pytest.raises(UnsupportedError) as error:
        parse(Regex(source, dialect))
    assert construct in str(error.value).partition(" has ")[2]
    assert len(str(error.value)) < 300


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("source", ["(a\n", "a)", "[a", "[]", "a\\", "*a", "[z-a]", r"\p{L", r"\u12", "(?"])
def test_bad_syntax(source, dialect):
    with pytest.raises(TokenizerError, match=r"\Athe pattern .* is not valid: .*\Z"):
        parse(Regex(source, dialect))


def test_the_deepest_pattern_allowed_runs():
    depth = limits.MAX_PATTERN_DEPTH - 2
    assert backtracking_spans(parse(Regex("(?>" * depth + r"\p{L}" + ")" * depth)), "1a") == [(1, 2)]


@pytest.mark.parametrize("text", ["a" * 60 + "cb", ("a" * 20 + "c") * 500 + "b"], ids=["one search", "many searches"])
def test_catastrophic_backtracking_is_an_error(text, monkeypatch):
    monkeypatch.setattr(limits, "BACKTRACKING_SECONDS", 0.05)
    monkeypatch.setattr(limits, "BACKTRACKING_SECONDS_PER_CHAR", 0)
    with pytest.raises(TokenizerError, match="backtracks too much"):
        backtracking_spans(parse(Regex("(?:a|aa)+b|c")), text)
