"""The Unicode tables, against tokenizers."""

import random
import struct
import unicodedata
from functools import cache

import pytest
from characters import EVERY_CHARACTER, assert_same, edges
from tokenizers import normalizers, pre_tokenizers

from anytok import unicode
from anytok.unicode import charset_of, complement, contains, intersection, union

BERT_OFF = {"clean_text": False, "handle_chinese_chars": False, "strip_accents": False, "lowercase": False}


def members(*charsets):
    return {member for charset in charsets for first, last in charset for member in range(first, last + 1)}


def replacing(name, replace):
    return {member: replace(chr(member)) for member in members(unicode.named(name))}


def test_set_operations_agree_with_python_sets():
    rng = random.Random(0)
    for _ in range(200):
        a, b = ({rng.randrange(24) for _ in range(rng.randrange(20))} for _ in range(2))
        assert members(charset_of(a)) == a
        assert union(charset_of(a), charset_of(b)) == charset_of(a | b)
        assert intersection(charset_of(a), charset_of(b)) == charset_of(a & b)
        assert {point for point in range(30) if not contains(complement(charset_of(a)), point)} == a
    assert complement(()) == ((0, 0x10FFFF),)
    assert complement(((0, 0x10FFFF),)) == ()


@pytest.mark.parametrize(
    ("normalizer", "table"),
    [
        (normalizers.Lowercase(), unicode.lowercase),
        (normalizers.StripAccents(), lambda: replacing("combining_mark", lambda _: "")),
        (
            normalizers.BertNormalizer(**BERT_OFF | {"handle_chinese_chars": True}),
            lambda: replacing("bert_cjk", lambda char: f" {char} "),
        ),
        (
            normalizers.BertNormalizer(**BERT_OFF | {"clean_text": True}),
            lambda: replacing("white_space", lambda _: " ") | replacing("bert_control", lambda _: ""),
        ),
    ],
    ids=["lowercase", "combining_mark", "bert_cjk", "bert_control"],
)
def test_normalizer_tables_on_every_character(normalizer, table):
    assert_same(EVERY_CHARACTER.translate(table()), normalizer.normalize_str(EVERY_CHARACTER))


def test_nonspacing_marks_on_every_character():
    ours = normalizers.NFD().normalize_str(EVERY_CHARACTER).translate(replacing("nonspacing_mark", lambda _: ""))
    assert_same(ours, normalizers.BertNormalizer(**BERT_OFF | {"strip_accents": True}).normalize_str(EVERY_CHARACTER))


@pytest.mark.parametrize(
    ("name", "pre_tokenizer"),
    [
        ("white_space", pre_tokenizers.WhitespaceSplit()),
        ("numeric", pre_tokenizers.Digits(individual_digits=True)),
        ("punctuation", pre_tokenizers.Punctuation()),
    ],
    ids=["white_space", "numeric", "punctuation"],
)
def test_splitting_sets_on_every_character(name, pre_tokenizer):
    marked = replacing(name, lambda char: " " if name == "white_space" else f"\ud800{char}\ud800")
    ours = EVERY_CHARACTER.translate(marked).split(" " if name == "white_space" else "\ud800")
    theirs = [piece for piece, _ in pre_tokenizer.pre_tokenize_str(EVERY_CHARACTER)]
    assert_same("|".join(filter(None, ours)), "|".join(theirs))


def test_word_characters_on_every_character():
    pieces = pre_tokenizers.Whitespace().pre_tokenize_str(EVERY_CHARACTER)
    runs = [(ord(piece[0]), ord(piece[-1])) for piece, _ in pieces]
    assert tuple(run for run in runs if contains(unicode.named("word"), run[0])) == unicode.named("word")


def test_scripts_on_every_character():
    script_of = {member: number for number, group in enumerate(unicode.scripts()) for member in members(group)}
    starts, previous = [], None
    for position, char in enumerate(EVERY_CHARACTER):
        if (script := script_of.get(ord(char), previous)) != previous:
            starts.append(position)
            previous = script
    splitter = pre_tokenizers.UnicodeScripts()
    assert starts == [start for _, (start, _) in splitter.pre_tokenize_str(EVERY_CHARACTER)]
    assert len(splitter.pre_tokenize_str("".join(chr(group[0][0]) for group in unicode.scripts()))) == 135


def normalize(text, decompositions, tables, composed):
    """A normalization form, straight from its definition."""
    chars = []
    for point in map(ord, text.translate(decompositions)):
        position = len(chars)
        while position and tables.combining_class.get(chars[position - 1], 0) > tables.combining_class.get(point, 256):
            position -= 1
        chars.insert(position, point)
    result, starter = [], None
    for point in chars:
        rank = tables.combining_class.get(point, 0)
        reaches = starter is not None and (starter == len(result) - 1 or tables.combining_class[result[-1]] < rank)
        if composed and reaches and (result[starter], point) in tables.compositions:
            result[starter] = tables.compositions[result[starter], point]
        else:
            starter = starter if rank else len(result)
            result.append(point)
    return "".join(map(chr, result))


@cache
def mark_soup(version):
    tables = unicode.normalization(version)
    pool = [chr(point) for point in (*tables.canonical, *tables.combining_class, *tables.combining_class)]
    return "".join(pool + random.Random(0).choices(pool, k=20_000))


@pytest.mark.parametrize("form", ["NFD", "NFKD"])
def test_decompositions_on_every_character(form):
    tables = unicode.normalization(9)
    text = "|".join(EVERY_CHARACTER[:0xAC00] + EVERY_CHARACTER[0xD7A4:])
    ours = text.translate(tables.canonical if form == "NFD" else tables.compatible)
    assert_same(ours, getattr(normalizers, form)().normalize_str(text))


@pytest.mark.parametrize("form", ["NFD", "NFC"])
def test_ordering_and_composition(form):
    tables = unicode.normalization(9)
    ours = normalize(mark_soup(17), tables.canonical, tables, composed=form == "NFC")
    assert_same(ours, getattr(normalizers, form)().normalize_str(mark_soup(17)))


def test_unicode_17_extends_what_python_knows():
    tables = unicode.normalization(17)
    text = "".join(char for char in mark_soup(17) if unicodedata.category(char) != "Cn")
    assert_same(normalize(text, tables.canonical, tables, composed=True), unicodedata.normalize("NFC", text))
    assert tables.compatible[0x32FF] == "令和"
    assert 0x32FF not in unicode.normalization(9).compatible
    assert tables.combining_class[0x1AEB] == 234
    assert tables.compositions[0x16D69, 0x16D67] == 0x16D6A


def charsmap(keys):
    """A double-array trie that maps each key to X, with a block of 256 units for each node."""
    nodes = sorted({key.encode()[:length] for key in keys for length in range(len(key.encode()) + 1)})
    block = {node: 256 * (number + 1) for number, node in enumerate(nodes)}
    units = [1 << 31] * (256 * (len(nodes) + 1))
    units[0] = block[b""] << 10
    for node in nodes[1:]:
        position = block[node[:-1]] ^ node[-1]
        is_key = any(node == key.encode() for key in keys)
        units[position] = (position ^ block[node]) << 10 | is_key << 8 | node[-1]
    return struct.pack(f"<I{len(units)}I", 4 * len(units), *units) + b"X\0"


# The last letter of each text has a rule, and takes the accent after it along only if it starts a grapheme.
JOINING_PROBES = {
    "{}a": ["Prepend"],
    "{}\u1100": ["Prepend", "L"],
    "{}\u1161": ["Prepend", "L", "V", "LV"],
    "{}\u11a8": ["Prepend", "V", "LV", "LVT", "T"],
    "{}\u200d©": ["Extended_Pictographic"],
    "©{}\u200d©": ["Extended_Pictographic", "Extend"],
    "{}\u094dक": ["InCB_Consonant"],
    "क{}क": ["Prepend", "InCB_Linker"],
    "क\u094d{}क": ["Prepend", "InCB_Linker", "InCB_Extend"],
}


@pytest.mark.parametrize("probe", JOINING_PROBES)
def test_grapheme_classes_that_join_a_following_letter(probe):
    classes = unicode.grapheme_classes()
    normalizer = normalizers.Precompiled(charsmap(probe[-1]))
    chars = edges(*classes.values())
    joined = {char for char in chars if normalizer.normalize_str(probe.format(char) + "\u0301").endswith("\u0301")}
    assert joined == set(chars) & set(map(chr, members(*(classes[name] for name in JOINING_PROBES[probe]))))


def test_grapheme_classes_that_join_or_leave_a_preceding_letter():
    classes = unicode.grapheme_classes()
    normalizer = normalizers.Precompiled(charsmap("a\u0600"))
    extending = members(classes["Extend"], classes["ZWJ"], classes["SpacingMark"])
    controls = members(classes["Control"], classes["CR"], classes["LF"])
    for char in edges(*classes.values()):
        assert (normalizer.normalize_str("a" + char) == "X") == (ord(char) in extending)
        if char <= "\uffff":
            assert (normalizer.normalize_str("\u0600" + char) != "X") == (ord(char) in controls)
