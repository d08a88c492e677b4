"""What llama.cpp does alike for several kinds of vocabulary."""

from anytok.errors import UnsupportedError
from anytok.formats.gguf.families import NEW_IN_UNICODE_16
from anytok.formats.gguf.tokens import PREFIX, Tokens
from anytok.formats.pieces import BYTE, BYTE_PIECES, MARKER, NORMAL, template
from anytok.sources.gguf_header import Header
from anytok.spec import Slot
from anytok.spec.checks import damaged
from anytok.spec.steps import ByteFallback, Decoder, Exact, Fuse, Regex, Replace, StripDecoder, Translate
from anytok.support.imports import importing

ESCAPE_SPACES = Translate({ord(" "): MARKER})
UNESCAPE_SPACES = Replace(Exact(MARKER), " ")
BYTES_OF_UTF8 = [*range(0xC0), *range(0xC2, 0xF5)]
# What `clean_spaces` does to the decoded text, in order.
_CLEANUP = (
    Replace(Regex(" (?=[?!.,])"), ""),
    Replace(Exact(" ' "), "'"),
    *(Replace(Exact(" " + ending), ending) for ending in ("'s", "'m", "'re", "'ve")),
)


def check_byte_tokens(tokens: Tokens) -> None:
    if missing := [BYTE_PIECES[byte] for byte in BYTES_OF_UTF8 if BYTE_PIECES[byte] not in tokens.ids]:
        # A character with a token of its own needs no byte, but no vocabulary has all that lie beyond ASCII.
        missing = [piece for piece in missing if piece >= "<0x80>" or chr(int(piece[1:-1], 16)) not in tokens.ids]
    if missing:
        raise UnsupportedError(f"it lacks the token {missing[0]}, so llama.cpp cannot encode every text with it")


def role_id(tokens: Tokens, role: str) -> int:
    if role not in tokens.roles:
        raise damaged(f"it needs a token for the role {role} but names none")
    return tokens.roles[role]


def affixes(
    header: Header, tokens: Tokens, add_bos: bool = False, add_eos: bool = False
) -> tuple[tuple[Slot, ...], tuple[Slot, ...]]:
    prefix = [role_id(tokens, "bos")] if header.flag(PREFIX + "add_bos_token", add_bos) else []
    suffix = [role_id(tokens, "eos")] if header.flag(PREFIX + "add_eos_token", add_eos) else []
    return template(prefix, suffix)


def marker_decoders(header: Header, space_prefix: bool, clean_spaces: bool = False) -> tuple[Decoder, ...]:
    return (UNESCAPE_SPACES, ByteFallback(), Fuse(), *cleanup(header, space_prefix, clean_spaces))


def cleanup(header: Header, space_prefix: bool, clean_spaces: bool) -> tuple[Decoder, ...]:
    """The steps over the whole decoded text. The file may overrule `clean_spaces`."""
    clean_spaces = header.flag(PREFIX + "clean_spaces", clean_spaces)
    return (StripDecoder(" ", 1, 0),) * space_prefix + _CLEANUP * clean_spaces


def surfaces(tokens: Tokens, byte_level: bool) -> dict[int, str]:
    """Added tokens decode as they are spelt, and unused ones to nothing."""
    found = {id: "" for id, kind in enumerate(tokens.kinds) if kind != NORMAL and kind != BYTE}
    for id in tokens.special:
        text = tokens.texts[id]
        found.pop(id, None)
        if not text.isascii() if byte_level else MARKER in text:
            found[id] = text
    return found


def folding(lowercase: bool, strip_accents: bool) -> dict[int, str]:
    """llama.cpp maps one character to one: the first of its decomposition, so a Hangul syllable loses its vowel."""
    with importing:
        from anytok import unicode
        from anytok.patterns import Chars, parse

    known = parse(Regex(rf"[\p{{L}}\p{{M}}\p{{N}}\p{{P}}\p{{S}}\p{{Z}}&&[^{NEW_IN_UNICODE_16}]]"))
    assert isinstance(known, Chars)

    def firsts(table: dict[int, str]) -> dict[int, str]:
        return {code: text[0] for code, text in table.items() if unicode.contains(known.charset, code)}

    lower = firsts(unicode.lowercase()) if lowercase else {}
    if not strip_accents:
        return lower
    bases = firsts(unicode.normalization(17).canonical)
    bases |= {0xAC00 + index: chr(0x1100 + index // (21 * 28)) for index in range(19 * 21 * 28)}
    return lower | {code: base.translate(lower) for code, base in bases.items()}
