"""The components that tokenizer.json 2.0 adds or changes, as tokenizers 1.0 reads them."""

from typing import Any

from msgspec.structs import replace

from anytok.errors import UnsupportedError
from anytok.formats.huggingface import components
from anytok.spec import BPE, AddedToken, Slot, steps
from anytok.spec.byte_alphabet import unspell

_REMEDY = "version 2.0 is not supported with that, so load the version 1.0 file"
_VERSIONED = steps.UnicodeForm | steps.BertNormalizer


def normalizers(node: Any) -> tuple[steps.Step, ...]:
    chain = components.normalizers(node)
    return tuple(replace(step, unicode_version=17) if isinstance(step, _VERSIONED) else step for step in chain)


def pre_tokenizers(
    piece_normalizer: Any, node: Any, byte_level: bool, normalizing: tuple[steps.Step, ...]
) -> tuple[steps.Step, ...]:
    """Everything between the added tokens and the model."""
    dividing = components.pre_tokenizers(_with_defaults(node))
    if any(isinstance(step, steps.ByteLevel | steps.Metaspace) for step in dividing):
        raise UnsupportedError('version 2.0 has no ByteLevel or Metaspace pre-tokenizer; set "version" to "1.0"')
    dividing += (steps.ByteLevel(),) * byte_level
    match piece_normalizer:
        case None:
            return dividing
        case {"type": "PrefixSpace"}:
            return (steps.Prefix(" "), *dividing)
        case {
            "type": "Metaspace",
            "replacement": str(marker),
            "prepend": "always" | "first" | "never" as scheme,
            "whitespace_match": "only_space" | "any_unicode" as spaces,
        } if len(marker) == 1:
            if scheme == "first" and (spaces == "any_unicode" or not all(map(_keeps_the_start, normalizing))):
                raise UnsupportedError(
                    'a Metaspace with prepend "first", after a step that can drop the start of the text, is not '
                    "supported in version 2.0; load the version 1.0 file"
                )
            return _metaspace(steps.Metaspace(marker, scheme, split=False), spaces == "any_unicode", dividing)
    raise components.refusal(piece_normalizer, "piece normalizer")


def post_processing(node: Any) -> components.PostProcessing:
    match node:
        case None:
            return components.PostProcessing()
        case {"type": "TemplateProcessing", "single": list(single), "pair": list(pair)}:
            return components.templates(map(_slot, single), map(_slot, pair))
    raise components.refusal(node, "post-processor")


def byte_level_model(model: BPE, added: tuple[AddedToken, ...]) -> BPE:
    """Version 2.0 holds such a vocabulary as bytes, so it has no use for byte fallback."""
    taken_out = {token.content for token in added}
    reaches_any = model.ignore_merges or model.continuing_subword_prefix or model.end_of_word_suffix
    for token in model.vocab:
        # tokenizers 1.0 takes a token that is spelt otherwise for its own bytes.
        if token and (reaches_any or len(token) == 1) and token not in taken_out and unspell(token) is None:
            raise UnsupportedError(f"the token {token!r:.40} is not spelt in the byte-level alphabet; {_REMEDY}")
    return replace(model, byte_fallback=False)


def check_added_tokens(added: tuple[AddedToken, ...], normalizing: tuple[steps.Step, ...]) -> None:
    """Refuses the rare sets in which it matters that tokenizers 1.0 resumes its search elsewhere after a match."""
    rewrites = any(isinstance(step, steps.Replace | steps.Precompiled) for step in normalizing)
    for stage in ("raw", "normalized"):
        tokens = [token for token in added if token.stage == stage]
        contents = {token.content for token in tokens}
        spaced = next((content for content in contents if content[0].isspace()), None)
        if spaced and any(token.rstrip for token in tokens):
            raise UnsupportedError(f"an added token with rstrip can take in the added token {spaced!r:.40}; {_REMEDY}")
        firsts = {content[0] for content in contents}
        for token in tokens:
            text = token.content
            if stage == "normalized" and rewrites and (token.rstrip or token.single_word):
                raise UnsupportedError(f"{text!r:.40} has rstrip or single_word, and is rewritten first; {_REMEDY}")
            if token.single_word and (
                not firsts.isdisjoint(text[1:]) or any(text[:end] in contents for end in range(1, len(text)))
            ):
                raise UnsupportedError(f"an added token can start inside the single_word {text!r:.40}; {_REMEDY}")


def _metaspace(metaspace: steps.Metaspace, any_space: bool, dividing: tuple[steps.Step, ...]) -> tuple[steps.Step, ...]:
    marker = metaspace.replacement
    splits_at_marker = dividing[:1] == (steps.Split(steps.Exact(marker), "MergedWithNext"),)
    if splits_at_marker and not (any_space and metaspace.prepend_scheme == "never"):
        # Each word is then a piece of its own, so the words can be parted first.
        return (*[steps.WhitespaceSplit()] * any_space, replace(metaspace, split=True), *dividing[1:])
    if not any_space:
        return (metaspace, *dividing)
    joining = steps.Replace(steps.Regex(rf"\s+\x{{{ord(marker):X}}}?"), marker)
    prefix = [steps.Prefix(marker)] * (metaspace.prepend_scheme == "always")
    return (steps.Strip(True, True), joining, *prefix, *dividing)


def _keeps_the_start(step: steps.Step) -> bool:
    """A `Spec`'s first piece is the one that holds the text's first character, which must therefore survive."""
    match step:
        case steps.Replace(steps.Exact(text), content):
            return len(text) == 1 and content != ""
    return isinstance(step, steps.UnicodeForm | steps.Lowercase | steps.Prepend)


def _with_defaults(node: Any) -> Any:
    match node:
        case {"type": "Sequence", "pretokenizers": list(members)}:
            return {**node, "pretokenizers": list(map(_with_defaults, members))}
        case {"type": "Split" | "Digits"}:
            return {"behavior": "Isolated", "invert": False, "individual_digits": False, **node}
    return node


def _slot(item: Any) -> Slot:
    match item:
        case {"seq": "A" | "B" as text}:
            return replace(components.fixed_slot([], item.get("type_id", 0)), content=text)
        case {"ids": list(ids)}:
            return components.fixed_slot(ids, item.get("type_id", 0))
    raise components.refusal(item, "template item")
