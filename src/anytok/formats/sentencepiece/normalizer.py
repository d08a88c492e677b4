"""SentencePiece's normalizer, as general steps.

It maps the text, drops spaces at the ends and after other spaces, and adds one space as a dummy prefix or suffix.
Whether there is a text to add that space to is decided before the map, which may delete every character.
"""

from typing import Any

from anytok.errors import UnsupportedError
from anytok.formats.pieces import MARKER
from anytok.spec.checks import damaged
from anytok.spec.steps import Append, Precompiled, Prepend, Regex, Replace, Step, Strip, Translate
from anytok.support._compiled import CharsmapSurvey

_COLLAPSE = Replace(Regex(" {2,}"), " ")


def normalizers(options: Any, as_suffix: bool, protected: tuple[str, ...]) -> tuple[Step, ...]:
    """The steps for a `normalizer_spec`. The pieces of `protected` pass through the map unchanged."""
    charsmap: bytes = options.precompiled_charsmap
    mapping = [Precompiled(charsmap, longest_match=True, protected=protected)] if charsmap else []
    # The ends are trimmed after escaping, so a marker at the end goes as a space does.
    trailing = " " + MARKER * options.escape_whitespaces
    if options.remove_extra_whitespaces and (b"  " in _split(charsmap)[1] or any("  " in text for text in protected)):
        raise UnsupportedError("a rule or user-defined piece has two spaces in a row, which is not supported")

    steps: list[Step]
    if not options.remove_extra_whitespaces:
        steps = [*mapping]
        if options.add_dummy_prefix:
            _check_space_is_kept(charsmap, protected, as_suffix)
            steps.insert(0, Append(" ") if as_suffix else Prepend(" "))
    elif options.add_dummy_prefix and as_suffix:
        _check_space_is_kept(charsmap, protected, as_suffix)
        steps = [Strip(True, False, _blanks(charsmap, protected)), Append(" "), *mapping]
        # The stand-in for the suffix must not be a space, or a text with nothing else would be stripped of it.
        if options.escape_whitespaces:
            steps += [Replace(Regex(rf"[{trailing}]+\z"), MARKER), Strip(True, False, " "), _COLLAPSE]
        else:
            steps += [_COLLAPSE, Replace(Regex(r"\A (?!\z)"), "")]
    else:
        steps = [*mapping, Strip(True, False, " "), Strip(False, True, trailing), _COLLAPSE]
        steps += [Prepend(" ")] * options.add_dummy_prefix
    return (*steps, *[Translate({ord(" "): MARKER})] * options.escape_whitespaces)


def _split(charsmap: bytes) -> tuple[bytes, bytes]:
    """The trie and the replacements."""
    end = 4 + int.from_bytes(charsmap[:4], "little")
    if charsmap and not (4 < end < len(charsmap) and end % 4 == 0):
        raise damaged("the character map is incomplete")
    return charsmap[4:end], charsmap[end:]


def _check_space_is_kept(charsmap: bytes, protected: tuple[str, ...], at_end: bool) -> None:
    """A space that is added before mapping must come out as it went in."""
    if not charsmap:
        return
    rules = CharsmapSurvey(*_split(charsmap))
    joins = str.endswith if at_end else str.startswith
    if ord(" ") in {*rules.singles, *(rules.followers if at_end else rules.leaders)} or any(
        joins(text, " ") and text != " " for text in protected
    ):
        raise UnsupportedError("a rule or user-defined piece would take in the dummy space, which is not supported")


def _blanks(charsmap: bytes, protected: tuple[str, ...]) -> str:
    """The characters that are mapped to a space wherever they stand."""
    if not charsmap:
        return " "
    trie, replacements = _split(charsmap)
    rules = CharsmapSurvey(trie, replacements)
    blanks = {chr(code) for code, at in rules.singles.items() if replacements.startswith(b" \0", at)} - {*protected}
    blanks.add(" ")
    if blanks & {*map(chr, rules.leaders), *(text[0] for text in protected if text != " ")}:
        raise UnsupportedError("with white space as a suffix, no rule or user-defined piece may start with a blank")
    return "".join(sorted(blanks))
