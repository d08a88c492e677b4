"""The vocabulary in a GGUF file's header, as llama.cpp reads it."""

from collections.abc import Callable

from msgspec.structs import replace

from anytok.errors import TokenizerError, UnsupportedError
from anytok.formats.gguf import merged
from anytok.formats.gguf.common import (
    ESCAPE_SPACES,
    affixes,
    check_byte_tokens,
    folding,
    marker_decoders,
    role_id,
    surfaces,
)
from anytok.formats.gguf.families import spans, with_old_categories
from anytok.formats.gguf.tokens import PREFIX, Tokens
from anytok.formats.json_text import Buffer
from anytok.formats.pieces import (
    MARKER,
    NORMAL,
    UNUSED,
    USER_DEFINED,
    byte_ids,
    ids_of,
    lacking_characters,
    ranks_by_score,
    unknown_score,
)
from anytok.sources.files import GGUF_MAGIC
from anytok.sources.gguf_header import Header
from anytok.spec import BPE, Slot, Spec, Unigram, WordPiece
from anytok.spec.steps import (
    Exact,
    Precompiled,
    Prepend,
    Regex,
    Replace,
    Split,
    Step,
    Strip,
    Translate,
)

_ASCII_SPACES = " \t\n\v\f\r"
_CJK = spans("3400-4DBF 4E00-9FFF F900-FAFF 20000-2A6DF 2A700-2B81F 2B920-2CEAF 2F800-2FA1F")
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
    check_byte_tokens(tokens)
    lacking_chars = {char: byte_ids(char, tokens.ids) for char in lacking_characters(tokens.texts)}
    space_prefix = header.flag(PREFIX + "add_space_prefix", True)
    single, pair = affixes(header, tokens, add_bos=True)
    return Spec(
        BPE([*tokens.texts], ranks=ranks_by_score(tokens.scores), byte_fallback=True, lacking_chars=lacking_chars),
        normalizers=(Prepend(" "), ESCAPE_SPACES) if space_prefix else (ESCAPE_SPACES,),
        single=single,
        pair=pair,
        decoders=marker_decoders(header, space_prefix),
        surfaces=surfaces(tokens, byte_level=False),
    )


def _bert(header: Header, tokens: Tokens) -> Spec:
    """WordPiece, where a marker starts each word and the other pieces have no prefix."""
    lowercase = header.flag(PREFIX + "normalizer.lowercase", True)
    strip_accents = header.flag(PREFIX + "normalizer.strip_accents", lowercase)
    dropped = r"[[\p{Cc}\p{Cf}\p{Co}\x{FFFD}" + r"\p{M}" * strip_accents + r"]&&\S]+"
    alone = rf"\p{{P}}$+<=>^`|~{_CJK}"
    words = Split(Regex(with_old_categories(rf"[^\s{alone}]+|[{alone}]")), "Removed", invert=True)
    first, last = role_id(tokens, "bos"), role_id(tokens, "sep")
    tokens.roles.setdefault("cls", first)
    single = (Slot((first,)), Slot("A"), Slot((last,)))
    return Spec(
        WordPiece([*tokens.texts], role_id(tokens, "unk"), "", max_input_chars_per_word=(1 << 31) - 1),
        normalizers=(
            Translate(folding(lowercase, strip_accents)),
            Replace(Regex(with_old_categories(dropped)), ""),
        ),
        pre_tokenizers=(words, Prepend(MARKER)),
        single=single,
        pair=(*single, Slot("B", 1), Slot((last,), 1)),
        decoders=marker_decoders(header, header.flag(PREFIX + "add_space_prefix", False), clean_spaces=True),
        surfaces=surfaces(tokens, byte_level=False),
    )


def _t5(header: Header, tokens: Tokens) -> Spec:
    """Unigram, summed in float64 and with no byte fallback."""
    if header.flag(PREFIX + "normalizer.nfc", False):
        raise UnsupportedError("normalizer.nfc is not supported; load the model's tokenizer.json")
    scores = [0.0 if kind == USER_DEFINED else score for score, kind in zip(tokens.scores, tokens.kinds, strict=True)]
    reserved = tuple(id for id, kind in enumerate(tokens.kinds) if kind not in (NORMAL, USER_DEFINED, UNUSED))
    model = Unigram(
        [*tokens.texts], scores, role_id(tokens, "unk"), unknown_score(scores, tokens.kinds), reserved=reserved
    )
    space_prefix = header.flag(PREFIX + "add_space_prefix", False)
    single, pair = affixes(header, tokens, add_eos=True)
    return Spec(
        model,
        normalizers=(*_t5_charsmap(header, tokens), *_t5_spaces(header, space_prefix), ESCAPE_SPACES),
        pre_tokenizers=(Split(Exact(MARKER), "MergedWithNext"),) if _words_are_independent(model) else (),
        single=single,
        pair=pair,
        decoders=marker_decoders(header, space_prefix),
        surfaces=surfaces(tokens, byte_level=False),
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


# How to read each kind, and the ids of the roles that the file does not name.
_KINDS: dict[str, tuple[Callable[[Header, Tokens], Spec], dict[str, int]]] = {
    "llama": (_llama, {"unk": 0, "bos": 1, "eos": 2}),
    **dict.fromkeys(["gpt2", "gemma4", "whitespace"], (merged.read, {})),
    "bert": (_bert, {"pad": 0, "unk": 100, "bos": 101, "sep": 102, "mask": 103}),
    "t5": (_t5, {"pad": 0, "eos": 1, "unk": 2}),
}
