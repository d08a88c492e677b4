"""The vocabulary in a GGUF file's header, as llama.cpp reads it."""

from collections.abc import Callable

from msgspec.structs import replace

from anytok.errors import TokenizerError, UnsupportedError
from anytok.formats.gguf.families import FAMILIES, NEW_IN_UNICODE_16, spans, with_old_categories
from anytok.formats.gguf.header import Header
from anytok.formats.gguf.tokens import PREFIX, Tokens
from anytok.formats.json_text import Buffer
from anytok.formats.pieces import (
    BYTE,
    BYTE_PIECES,
    MARKER,
    NORMAL,
    UNUSED,
    USER_DEFINED,
    byte_ids,
    ids_of,
    lacking_characters,
    ranks_by_score,
    template,
    unknown_score,
)
from anytok.formats.vocabulary import merge_triples, split_merges
from anytok.sources.files import GGUF_MAGIC
from anytok.spec import BPE, Slot, Spec, Unigram, WordPiece
from anytok.spec.byte_alphabet import ALPHABET
from anytok.spec.checks import damaged
from anytok.spec.steps import (
    ByteFallback,
    ByteLevel,
    ByteLevelDecoder,
    Decoder,
    Exact,
    Fuse,
    Precompiled,
    Prepend,
    Regex,
    Replace,
    Split,
    Step,
    Strip,
    StripDecoder,
    Translate,
)
from anytok.support.imports import importing

_ASCII_SPACES = " \t\n\v\f\r"
_ESCAPE_SPACES = Translate({ord(" "): MARKER})
_BYTES_OF_UTF8 = [*range(0xC0), *range(0xC2, 0xF5)]
_CJK = spans("3400-4DBF 4E00-9FFF F900-FAFF 20000-2A6DF 2A700-2B81F 2B920-2CEAF 2F800-2FA1F")
# What `clean_spaces` does to the decoded text, in order.
_CLEANUP = (
    Replace(Regex(" (?=[?!.,])"), ""),
    Replace(Exact(" ' "), "'"),
    *(Replace(Exact(" " + ending), ending) for ending in ("'s", "'m", "'re", "'ve")),
)
_CHAT_TEMPLATE = "tokenizer.chat_template"


def matches(data: Buffer) -> bool:
    return data[: len(GGUF_MAGIC)] == GGUF_MAGIC


def read(data: Buffer) -> Spec:
    header = Header(data)
    kind = header.text(PREFIX + "model")
    if kind in ("", "none", "no_vocab"):
        raise TokenizerError("this GGUF file has no vocabulary; if the model is split, load its first part")
    if kind not in _KINDS:
        raise UnsupportedError(f"GGUF vocabularies of the kind {kind!r:.40} are not supported; load the tokenizer.json")
    build, default_roles = _KINDS[kind]
    tokens = Tokens(header, default_roles)
    templates = {
        key.removeprefix(_CHAT_TEMPLATE).removeprefix(".") or "default": header.text(key)
        for key in header.keys
        if key == _CHAT_TEMPLATE or key.startswith(_CHAT_TEMPLATE + ".")
    }
    return replace(
        build(header, tokens),
        added_tokens=tokens.added(),
        longest_added_first=True,
        added_token_spaces=_ASCII_SPACES,
        parse_special=False,
        roles=tokens.roles,
        chat_templates=templates,
        model_max_length=header.number(header.text("general.architecture") + ".context_length") or None,
    )


def _llama(header: Header, tokens: Tokens) -> Spec:
    """BPE by score. Unlike in SentencePiece, a token of any type can be formed by merging."""
    if missing := [BYTE_PIECES[byte] for byte in _BYTES_OF_UTF8 if BYTE_PIECES[byte] not in tokens.ids]:
        # A character with a token of its own needs no byte, but no vocabulary has all that lie beyond ASCII.
        missing = [piece for piece in missing if piece >= "<0x80>" or chr(int(piece[1:-1], 16)) not in tokens.ids]
    if missing:
        raise UnsupportedError(f"it lacks the token {missing[0]}, so llama.cpp cannot encode every text with it")
    lacking_chars = {char: byte_ids(char, tokens.ids) for char in lacking_characters(tokens.texts)}
    space_prefix = header.flag(PREFIX + "add_space_prefix", True)
    single, pair = _affixes(header, tokens, add_bos=True)
    return Spec(
        BPE([*tokens.texts], ranks=ranks_by_score(tokens.scores), byte_fallback=True, lacking_chars=lacking_chars),
        normalizers=(Prepend(" "), _ESCAPE_SPACES) if space_prefix else (_ESCAPE_SPACES,),
        single=single,
        pair=pair,
        decoders=_marker_decoders(header, space_prefix),
        surfaces=_surfaces(tokens, byte_level=False),
    )


def _gpt2(header: Header, tokens: Tokens) -> Spec:
    """Byte-level BPE by a list of merges."""
    name = header.text(PREFIX + "pre") or "default"
    if name not in FAMILIES:
        raise UnsupportedError(f"the pre-tokenizer {name!r:.40} is not supported; load the model's tokenizer.json")
    if header.text(PREFIX + "metaspace.prepend_scheme") not in ("", "never"):
        raise UnsupportedError("metaspace.prepend_scheme is not supported; load the model's tokenizer.json")
    family = FAMILIES[name]
    lines = header.texts(PREFIX + "merges")
    if lines is None:
        raise damaged("it lists no merges")
    # Of a merge that is listed twice, the first counts.
    merges = merge_triples(tokens.ids, *split_merges(list(dict.fromkeys(lines))))
    # A byte with no token is dropped, but only after it has kept its neighbours apart.
    lacking_chars: dict[str, tuple[int, ...]] = {
        ALPHABET[byte]: () for byte in _BYTES_OF_UTF8 if ALPHABET[byte] not in tokens.ids
    }
    single, pair = _affixes(header, tokens, add_bos=family.add_bos)
    space_prefix = header.flag(PREFIX + "add_space_prefix", False)
    return Spec(
        BPE([*tokens.texts], merges, ignore_merges=family.ignore_merges, lacking_chars=lacking_chars),
        pre_tokenizers=(*(Split(Regex(with_old_categories(pattern))) for pattern in family.patterns), ByteLevel()),
        single=single,
        pair=pair,
        decoders=(ByteLevelDecoder(), *_cleanup(header, space_prefix, family.clean_spaces)),
        surfaces=_surfaces(tokens, byte_level=True),
    )


def _bert(header: Header, tokens: Tokens) -> Spec:
    """WordPiece, where a marker starts each word and the other pieces have no prefix."""
    lowercase = header.flag(PREFIX + "normalizer.lowercase", True)
    strip_accents = header.flag(PREFIX + "normalizer.strip_accents", lowercase)
    dropped = r"[[\p{Cc}\p{Cf}\p{Co}\x{FFFD}" + r"\p{M}" * strip_accents + r"]&&\S]+"
    alone = rf"\p{{P}}$+<=>^`|~{_CJK}"
    words = Split(Regex(with_old_categories(rf"[^\s{alone}]+|[{alone}]")), "Removed", invert=True)
    first, last = _role(tokens, "bos"), _role(tokens, "sep")
    tokens.roles.setdefault("cls", first)
    single = (Slot((first,)), Slot("A"), Slot((last,)))
    return Spec(
        WordPiece([*tokens.texts], _role(tokens, "unk"), "", max_input_chars_per_word=(1 << 31) - 1),
        normalizers=(
            Translate(_bert_folding(lowercase, strip_accents)),
            Replace(Regex(with_old_categories(dropped)), ""),
        ),
        pre_tokenizers=(words, Prepend(MARKER)),
        single=single,
        pair=(*single, Slot("B", 1), Slot((last,), 1)),
        decoders=_marker_decoders(header, header.flag(PREFIX + "add_space_prefix", False), clean_spaces=True),
        surfaces=_surfaces(tokens, byte_level=False),
    )


def _bert_folding(lowercase: bool, strip_accents: bool) -> dict[int, str]:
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


def _t5(header: Header, tokens: Tokens) -> Spec:
    """Unigram, summed in float64 and with no byte fallback."""
    if header.flag(PREFIX + "normalizer.nfc", False):
        raise UnsupportedError("normalizer.nfc is not supported; load the model's tokenizer.json")
    scores = [0.0 if kind == USER_DEFINED else score for score, kind in zip(tokens.scores, tokens.kinds, strict=True)]
    reserved = tuple(id for id, kind in enumerate(tokens.kinds) if kind not in (NORMAL, USER_DEFINED, UNUSED))
    model = Unigram(
        [*tokens.texts], scores, _role(tokens, "unk"), unknown_score(scores, tokens.kinds), reserved=reserved
    )
    space_prefix = header.flag(PREFIX + "add_space_prefix", False)
    single, pair = _affixes(header, tokens, add_eos=True)
    return Spec(
        model,
        normalizers=(*_t5_charsmap(header, tokens), *_t5_spaces(header, space_prefix), _ESCAPE_SPACES),
        pre_tokenizers=(Split(Exact(MARKER), "MergedWithNext"),) if _words_are_independent(model) else (),
        single=single,
        pair=pair,
        decoders=_marker_decoders(header, space_prefix),
        surfaces=_surfaces(tokens, byte_level=False),
    )


def _t5_charsmap(header: Header, tokens: Tokens) -> list[Step]:
    """llama.cpp keeps from the map every run of bytes that a user-defined token starts with."""
    user_defined = [tokens.texts[id] for id in ids_of(tokens.kinds, USER_DEFINED)]
    if foreign := next((token for token in user_defined if not token.isascii()), None):
        raise UnsupportedError(
            f"llama.cpp garbles text that begins like the token {foreign[:40]!r}; load the model's tokenizer.json"
        )
    charsmap = bytes(byte & 0xFF for byte in header.integers(PREFIX + "precompiled_charsmap"))
    protected = sorted({token[:end] for token in user_defined for end in range(1, len(token) + 1)})
    return [Precompiled(charsmap, longest_match=True, protected=tuple(protected))] if charsmap else []


def _t5_spaces(header: Header, space_prefix: bool) -> list[Step]:
    if header.flag(PREFIX + "remove_extra_whitespaces", False):
        return [Strip(True, True, " "), Replace(Regex(" {2,}"), " "), Prepend(" ")]
    # A text of nothing but spaces gets no prefix.
    return [Prepend(" "), Replace(Regex(r"\A (?= *\z)"), "")] if space_prefix else []


def _words_are_independent(model: Unigram) -> bool:
    """Whether no token or unknown run spans the start of a word, and no sum is rounded.

    A float32 of at least 1 is a multiple of 2**-23, and float64 adds such numbers exactly up to 2**30.
    """
    usable = {token for id, token in enumerate(model.vocab) if token} - {model.vocab[id] for id in model.reserved}
    return (
        MARKER in usable
        and not any(MARKER in token[1:] for token in usable)
        and all(abs(score) >= 1 for score in model.scores if score)
    )


def _role(tokens: Tokens, role: str) -> int:
    if role not in tokens.roles:
        raise damaged(f"it needs a token for the role {role} but names none")
    return tokens.roles[role]


def _affixes(
    header: Header, tokens: Tokens, add_bos: bool = False, add_eos: bool = False
) -> tuple[tuple[Slot, ...], tuple[Slot, ...]]:
    prefix = [_role(tokens, "bos")] if header.flag(PREFIX + "add_bos_token", add_bos) else []
    suffix = [_role(tokens, "eos")] if header.flag(PREFIX + "add_eos_token", add_eos) else []
    return template(prefix, suffix)


def _marker_decoders(header: Header, space_prefix: bool, clean_spaces: bool = False) -> tuple[Decoder, ...]:
    return (Replace(Exact(MARKER), " "), ByteFallback(), Fuse(), *_cleanup(header, space_prefix, clean_spaces))


def _cleanup(header: Header, space_prefix: bool, clean_spaces: bool) -> tuple[Decoder, ...]:
    """The steps over the whole decoded text. The file may overrule `clean_spaces`."""
    clean_spaces = header.flag(PREFIX + "clean_spaces", clean_spaces)
    return (StripDecoder(" ", 1, 0),) * space_prefix + _CLEANUP * clean_spaces


def _surfaces(tokens: Tokens, byte_level: bool) -> dict[int, str]:
    """Added tokens decode as they are spelt, and unused ones to nothing."""
    surfaces = {id: "" for id, kind in enumerate(tokens.kinds) if kind != NORMAL and kind != BYTE}
    for id in tokens.special:
        text = tokens.texts[id]
        surfaces.pop(id, None)
        if not text.isascii() if byte_level else MARKER in text:
            surfaces[id] = text
    return surfaces


# How to read each kind, and the ids of the roles that the file does not name.
_KINDS: dict[str, tuple[Callable[[Header, Tokens], Spec], dict[str, int]]] = {
    "llama": (_llama, {"unk": 0, "bos": 1, "eos": 2}),
    "gpt2": (_gpt2, {}),
    "bert": (_bert, {"pad": 0, "unk": 100, "bos": 101, "sep": 102, "mask": 103}),
    "t5": (_t5, {"pad": 0, "eos": 1, "unk": 2}),
}
