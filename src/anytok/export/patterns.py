"""Patterns in the one dialect that tokenizers 0.23 has, which is Oniguruma's."""

import re
from contextlib import suppress
from typing import Any

from anytok.errors import TokenizerError
from anytok.patterns import fallback_source, parse
from anytok.spec.steps import Exact, Pattern, Regex

_POSSESSIVE_COUNT = re.compile(r"(\\p\{\w+\}|\\[a-zA-Z]|\[[^][]*\]|[\w.])(\{[\d,]+\})\+")
_TEXT_END = re.compile(r"(?<!\\)\$")
_LONG_ESCAPE = re.compile(r"\\U([0-9a-f]{8})")


def pattern_json(pattern: Pattern) -> dict[str, Any]:
    if isinstance(pattern, Exact):
        return {"String": pattern.text}
    return {"Regex": pattern.source if pattern.dialect == "oniguruma" else _translate(pattern)}


def any_of(characters: str) -> str:
    return "[" + "".join(f"\\x{{{ord(character):X}}}" for character in characters) + "]"


def whole(text: str) -> Regex:
    """The pattern that matches `text` where it is all that there is."""
    escaped = "".join(character if character.isalnum() else f"\\x{{{ord(character):X}}}" for character in text)
    return Regex(rf"\A{escaped}\z")


def _translate(pattern: Regex) -> str:
    """A spelling close to the original where one parses to the same tree, and else that tree written out."""
    tree = parse(pattern)
    for source in (pattern.source, _TEXT_END.sub(r"\\z", _POSSESSIVE_COUNT.sub(r"(?>\1\2)", pattern.source))):
        with suppress(TokenizerError):
            if parse(Regex(source)) == tree:
                return source
    return _LONG_ESCAPE.sub(r"\\x{\1}", fallback_source(tree))
