"""All of a new tokenizer that is known before the text is read: its pipeline and its first tokens."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from anytok.errors import TokenizerError
from anytok.spec import BPE, AddedToken, Model, Slot, Spec, Unigram, Vocab, WordLevel, WordPiece, steps
from anytok.spec.byte_alphabet import ALPHABET
from anytok.spec.checks import check_tokens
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
    old_tokens = like.tokens()
    kept = {old: old_tokens[old] or "" for old in sorted(_needed_ids(like))}
    specials = _checked(special_tokens, like.is_byte_level)
    falls_back = not isinstance(like.model, WordPiece) and like.model.byte_fallback
    vocab: Vocab = list(dict.fromkeys([*kept.values(), *specials, *BYTE_TOKENS * falls_back]))
    ids = {token: id_ for id_, token in enumerate(vocab)}
    new_ids = {old: ids[token] for old, token in kept.items()}
    added = {token.content: replace(token, id=new_ids[token.id]) for token in like.added_tokens if token.id in kept}
    for content in specials:
        added[content] = replace(added.get(content, AddedToken(ids[content], content)), special=True)

    def template(slots: tuple[Slot, ...]) -> tuple[Slot, ...]:
        return tuple(
            slot
            if isinstance(slot.content, str)
            else replace(slot, content=tuple(map(new_ids.__getitem__, slot.content)))
            for slot in slots
        )

    def decoder(step: steps.Decoder) -> steps.Decoder:
        if isinstance(step, steps.DummyPrefix):
            return replace(step, after=tuple(new_ids[old] for old in step.after if old in kept))
        return step

    renumbered = replace(
        like,
        model=_blank(like.model, vocab, None if like.model.unk_id is None else new_ids[like.model.unk_id]),
        added_tokens=tuple(added.values()),
        single=template(like.single),
        pair=template(like.pair),
        decoders=like.decoders and tuple(map(decoder, like.decoders)),
        surfaces={new_ids[old]: text for old, text in like.surfaces.items() if old in kept},
        roles={role: new_ids[old] for role, old in like.roles.items()},
    )
    return _as_in_tokenizer_json(renumbered)


def _needed_ids(like: Spec) -> set[int]:
    """Added tokens that are not special were chosen for the old text, unless they are a chat's or a tool's markers."""
    templates = "\0".join(like.chat_templates.values())

    def is_marker(name: str) -> bool:
        return (bool(name.strip()) and name in templates) or controls.is_barred(name)

    return {
        *(token.id for token in like.added_tokens if token.special or is_marker(token.content)),
        *like.roles.values(),
        *(id_ for slot in like.single + like.pair if not isinstance(slot.content, str) for id_ in slot.content),
        *([] if like.model.unk_id is None else [like.model.unk_id]),
    }


def _checked(special_tokens: Iterable[str] | None, byte_level: bool) -> list[str]:
    if isinstance(special_tokens, str):
        raise TypeError(f"special_tokens is a list of tokens; for one, pass [{special_tokens!r}]")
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
