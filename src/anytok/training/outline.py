"""All of a new tokenizer that is known before the text is read: its pipeline and its first tokens."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from msgspec.structs import replace

from anytok.errors import TokenizerError
from anytok.spec import BPE, AddedToken, Model, Spec, Unigram, Vocab, WordLevel, WordPiece, steps
from anytok.spec.byte_alphabet import ALPHABET
from anytok.spec.checks import check_tokens
from anytok.spec.remapping import keeping, named_ids
from anytok.support.imports import LazyModule

if TYPE_CHECKING:
    from anytok.core import controls
else:
    controls = LazyModule("anytok.core.controls")

# Llama 3's kind of pattern, but marks stay with their letters, as the scripts of India and Southeast Asia need.
DEFAULT_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
DEFAULT_SPEC = Spec(
    BPE([]),
    pre_tokenizers=(steps.Split(steps.Regex(DEFAULT_PATTERN)), steps.ByteLevel()),
    decoders=(steps.ByteLevelDecoder(),),
)
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def outline(like: Spec, special_tokens: Iterable[str] | None) -> Spec:
    """`like`, with a model that has only the tokens that are not learnt: the special ones, and then the byte tokens."""
    specials = _checked(special_tokens, like.is_byte_level)
    bare = replace(like, model=BPE(like.tokens(), unk_id=like.model.unk_id), added_tokens=_lasting(like))
    bare = keeping(bare, named_ids(bare))
    falls_back = not isinstance(like.model, WordPiece) and like.model.byte_fallback
    vocab = joined(bare.model.vocab, [*specials, *BYTE_TOKENS * falls_back])
    ids = {token: id_ for id_, token in enumerate(vocab)}
    added = {token.content: token for token in bare.added_tokens}
    for content in specials:
        added[content] = replace(added.get(content, AddedToken(ids[content], content)), special=True)
    model = _blank(like.model, vocab, bare.model.unk_id)
    return _as_in_tokenizer_json(replace(bare, model=model, added_tokens=tuple(added.values())))


def joined(vocab: Vocab, tokens: Iterable[str]) -> Vocab:
    """`vocab`, and then those of `tokens` that it lacks."""
    known = set(vocab)
    return [*vocab, *(token for token in dict.fromkeys(tokens) if token not in known)]


def _lasting(like: Spec) -> tuple[AddedToken, ...]:
    """Added tokens that are neither special nor markers were chosen for the old text."""
    templates, roles = "\0".join(like.chat_templates.values()), set(like.roles.values())

    def is_marker(name: str) -> bool:
        return (bool(name.strip()) and name in templates) or controls.is_barred(name)

    return tuple(each for each in like.added_tokens if each.special or each.id in roles or is_marker(each.content))


def _checked(special_tokens: Iterable[str] | None, byte_level: bool) -> list[str]:
    if isinstance(special_tokens, str):
        raise TypeError(f"special_tokens is a list of tokens; for one, pass [{special_tokens!r}]")
    if isinstance(special_tokens, Mapping):
        raise TypeError(
            "special_tokens is a list of tokens, not a mapping; give them roles afterwards, with with_roles"
        )
    if isinstance(special_tokens, set | frozenset):
        special_tokens = sorted(special_tokens)  # a set's own order differs from run to run
    tokens = [] if special_tokens is None else list(special_tokens)
    for token in tokens:
        if not isinstance(token, str) or not token or any("\ud800" <= char <= "\udfff" for char in token):
            raise TokenizerError(f"a special token must be valid text of at least one character, not {token!a}")
        if byte_level and len(token) == 1 and token in ALPHABET and not token.isascii():
            raise TokenizerError(f"{token!r} spells a byte in a byte-level vocabulary; choose another token")
    check_tokens(tokens)
    return list(map(str, tokens))


def _blank(model: Model, vocab: Vocab, unk_id: int | None) -> Model:
    match model:
        case BPE():
            # `ignore_merges` would change nothing, since the merges reach every token that is learnt.
            return BPE(
                vocab,
                unk_id=unk_id,
                fuse_unk=model.fuse_unk,
                byte_fallback=model.byte_fallback,
                continuing_subword_prefix=model.continuing_subword_prefix,
                end_of_word_suffix=model.end_of_word_suffix,
            )
        case Unigram():
            return Unigram(vocab, [], unk_id, 0.0, model.byte_fallback)
        case WordLevel():
            return replace(
                model, vocab=vocab, unk_id=unk_id, reserved=tuple(range(len(vocab))) if model.reserved else ()
            )
        case WordPiece():
            return replace(model, vocab=vocab, unk_id=unk_id)


def _as_in_tokenizer_json(spec: Spec) -> Spec:
    """A new tokenizer has no reference to agree with, so a step that formats run in two ways takes tokenizer.json's."""

    def step_for(step: steps.Step) -> steps.Step:
        match step:
            case steps.Precompiled(charsmap):
                return steps.Precompiled(charsmap)
            case steps.UnicodeForm() | steps.BertNormalizer():
                return replace(step, unicode_version=9)
        return step

    return replace(
        spec,
        normalizers=tuple(map(step_for, spec.normalizers)),
        added_tokens=tuple(
            replace(each, stage="raw") if each.stage == "verbatim" else each for each in spec.added_tokens
        ),
        longest_added_first=False,
        added_token_spaces=None,
    )
