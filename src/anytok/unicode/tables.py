"""The references' Unicode tables, read on first use. tools/generate_unicode.py writes them."""

import os
from functools import cache
from typing import Literal

from msgspec import Raw, Struct, json

from anytok.unicode.charset import CharSet

Dialect = Literal["oniguruma", "fancy"]


class Normalization(Struct, frozen=True):
    """Decompositions are full, and `compatible` includes `canonical`. Hangul syllables are left out."""

    canonical: dict[int, str]
    compatible: dict[int, str]
    combining_class: dict[int, int]
    compositions: dict[tuple[int, int], int]


def _read(table: str) -> bytes:
    with open(os.path.join(os.path.dirname(__file__), "data", f"{table}.json"), "rb") as file:
        return file.read()


@cache
def _entries(table: str) -> dict[str, Raw]:
    """A table's entries, undecoded, since a tokenizer needs few of them."""
    return json.decode(_read(table), type=dict[str, Raw])


@cache
def _charset(table: str, key: str) -> CharSet:
    charset: CharSet = json.decode(_entries(table)[key], type=CharSet)
    return charset


def named(name: str) -> CharSet:
    """A set that a normalizer or pre-tokenizer of tokenizers uses.

    The names are white_space, word, numeric, punctuation, bert_control, bert_cjk, nonspacing_mark and combining_mark.
    """
    return _charset("step_sets", name)


@cache
def lowercase() -> dict[int, str]:
    return json.decode(_read("lowercase"), type=dict[int, str])


@cache
def normalization(version: Literal[9, 17]) -> Normalization:
    entries = _entries(f"normalization_{version}")
    canonical = json.decode(entries["canonical"], type=dict[int, str])
    compositions = json.decode(entries["compositions"], type=list[tuple[int, int, int]])
    return Normalization(
        canonical=canonical,
        compatible=canonical | json.decode(entries["compatible_only"], type=dict[int, str]),
        combining_class=json.decode(entries["combining_class"], type=dict[int, int]),
        compositions={(first, second): composite for first, second, composite in compositions},
    )


def grapheme_classes() -> dict[str, CharSet]:
    """The properties that the rules for extended grapheme clusters read."""
    return {name: _charset("graphemes", name) for name in _entries("graphemes")}


def scripts() -> list[CharSet]:
    """The groups that `UnicodeScripts` keeps apart. A character in none of them joins the piece before it."""
    return [_charset("scripts", key) for key in _entries("scripts")]


@cache
def _class_keys(dialect: Dialect) -> dict[str, str]:
    return json.decode(_entries("properties")[dialect], type=dict[str, str])


def pattern_class(dialect: Dialect, name: str) -> CharSet | None:
    r"""A property by its lower-case name without separators, or a class by its spelling, as in `\s` or `[:alpha:]`."""
    key = _class_keys(dialect).get(name)
    return None if key is None else _charset("properties", key)


@cache
def case_variants(dialect: Dialect) -> dict[str, str]:
    """For each character that has other cases, all the single characters that match it when case is ignored."""
    groups = json.decode(_entries("case_folding")[dialect], type=list[str])
    return {char: group for group in groups for char in group}


@cache
def case_expansions() -> dict[str, str]:
    """The characters that fold to several, as ß does to ss."""
    return json.decode(_entries("case_folding")["expansions"], type=dict[str, str])
