"""The components of a tokenizer.json around its model, from parsed JSON to the parts of a `Spec`."""

import binascii
from collections.abc import Iterable
from typing import Any, NamedTuple, cast, get_args

from anytok import limits
from anytok.errors import TokenizerError, UnsupportedError
from anytok.spec import Slot, TrimOffsets, steps
from anytok.spec.checks import check_limit

PLAIN_SINGLE = (Slot("A"),)
PLAIN_PAIR = (Slot("A"), Slot("B", 1))
_MAX_U32 = (1 << 32) - 1

# Old files leave out "type". The reference then takes the first kind whose fields are all there.
_UNTYPED = {
    "normalizer": {
        "BertNormalizer": {"clean_text", "handle_chinese_chars", "lowercase"},
        "Strip": {"strip_left", "strip_right"},
        "Sequence": {"normalizers"},
        "Precompiled": {"precompiled_charsmap"},
        "Replace": {"pattern", "content"},
        "Prepend": {"prepend"},
    },
    "decoder": {
        "BPEDecoder": {"suffix"},
        "WordPiece": {"prefix", "cleanup"},
        "CTC": {"pad_token", "word_delimiter_token", "cleanup"},
        "Replace": {"pattern", "content"},
        "Strip": {"content", "start", "stop"},
    },
}
_KINDS = {
    "normalizer": "NFC NFD NFKC NFKD Lowercase StripAccents Nmt ByteLevel BertNormalizer Strip Prepend Replace "
    "Precompiled Sequence",
    "pre-tokenizer": "ByteLevel Metaspace Split Whitespace WhitespaceSplit BertPreTokenizer Punctuation Digits "
    "CharDelimiterSplit FixedLength UnicodeScripts Sequence",
    "piece normalizer": "Metaspace PrefixSpace",
    "post-processor": "RobertaProcessing BertProcessing ByteLevel TemplateProcessing Sequence",
    "decoder": "ByteLevel ByteFallback Fuse Metaspace WordPiece BPEDecoder CTC Replace Strip Sequence",
}


class PostProcessing(NamedTuple):
    """The fields of a `Spec` that a post-processor decides."""

    single: tuple[Slot, ...] = PLAIN_SINGLE
    pair: tuple[Slot, ...] = PLAIN_PAIR
    trim_offsets: tuple[TrimOffsets, ...] = ()


def normalizers(node: Any) -> tuple[steps.Step, ...]:
    match _typed(node, "normalizer"):
        case None:
            return ()
        case {"type": "Sequence", "normalizers": list(members)}:
            return tuple(step for member in members for step in normalizers(member))
        case {"type": "NFC" | "NFD" | "NFKC" | "NFKD" as form}:
            return (steps.UnicodeForm(form),)
        case {"type": "Lowercase"}:
            return (steps.Lowercase(),)
        case {"type": "StripAccents"}:
            return (steps.StripAccents(),)
        case {"type": "Nmt"}:
            return (steps.Nmt(),)
        case {"type": "ByteLevel"}:
            return (steps.SpellBytes(),)
        case {
            "type": "BertNormalizer",
            "clean_text": bool(clean),
            "handle_chinese_chars": bool(chinese),
            "lowercase": bool(lowercase),
        }:
            return (steps.BertNormalizer(clean, chinese, _flag(node, "strip_accents", lowercase), lowercase),)
        case {"type": "Strip", "strip_left": bool(left), "strip_right": bool(right)}:
            return (steps.Strip(left, right),)
        case {"type": "Prepend", "prepend": str(text)}:
            return (steps.Prepend(text),)
        case {"type": "Replace", "pattern": found, "content": str(content)}:
            return (steps.Replace(pattern(found), content),)
        case {"type": "Precompiled", "precompiled_charsmap": str(encoded)}:
            return (steps.Precompiled(_base64(encoded)),)
    raise refusal(node, "normalizer")


def pre_tokenizers(node: Any) -> tuple[steps.Step, ...]:
    match node:
        case None:
            return ()
        case {"type": "Sequence", "pretokenizers": list(members)}:
            return tuple(step for member in members for step in pre_tokenizers(member))
        case {"type": "ByteLevel", "add_prefix_space": bool(prefix_space)}:
            return (steps.ByteLevel(prefix_space, _flag(node, "use_regex", True)),)
        case {"type": "Metaspace"}:
            return (_metaspace(node, "pre-tokenizer"),)
        case {"type": "Split", "pattern": found, "behavior": behavior, "invert": bool(invert)}:
            return (steps.Split(pattern(found), _behavior(behavior), invert),)
        case {"type": "CharDelimiterSplit", "delimiter": str(delimiter)} if len(delimiter) == 1:
            return (steps.Split(steps.Exact(delimiter), "Removed"),)
        case {"type": "Whitespace"}:
            return (steps.Whitespace(),)
        case {"type": "WhitespaceSplit"}:
            return (steps.WhitespaceSplit(),)
        case {"type": "BertPreTokenizer"}:
            return (steps.BertPreTokenizer(),)
        case {"type": "UnicodeScripts"}:
            return (steps.UnicodeScripts(),)
        case {"type": "Punctuation"}:
            return (steps.Punctuation(_behavior(node.get("behavior", "Isolated"))),)
        case {"type": "Digits", "individual_digits": bool(individual)}:
            return (steps.Digits(individual),)
        case {"type": "FixedLength"} if _is_count(length := node.get("length", 5)) and length > 0:
            return (steps.FixedLength(length),)
    raise refusal(node, "pre-tokenizer")


def decoders(node: Any) -> tuple[steps.Decoder, ...]:
    match _typed(node, "decoder"):
        case {"type": "Sequence", "decoders": list(members)}:
            return tuple(step for member in members for step in decoders(member))
        case {"type": "ByteLevel"}:
            return (steps.ByteLevelDecoder(),)
        case {"type": "ByteFallback"}:
            return (steps.ByteFallback(),)
        case {"type": "Fuse"}:
            return (steps.Fuse(),)
        case {"type": "Metaspace"}:
            return (_metaspace(node, "decoder"),)
        case {"type": "WordPiece", "prefix": str(prefix), "cleanup": bool(cleanup)}:
            return (steps.WordPieceDecoder(prefix, cleanup),)
        case {"type": "BPEDecoder", "suffix": str(suffix)}:
            return (steps.BPEDecoder(suffix),)
        case {"type": "CTC", "pad_token": str(pad), "word_delimiter_token": str(delimiter), "cleanup": bool(cleanup)}:
            return (steps.CTC(pad, delimiter, cleanup),)
        case {"type": "Replace", "pattern": found, "content": str(content)}:
            return (steps.Replace(pattern(found), content),)
        case {"type": "Strip", "content": str(content), "start": start, "stop": stop} if (
            len(content) == 1 and _is_count(start) and _is_count(stop)
        ):
            return (steps.StripDecoder(content, start, stop),)
    raise refusal(node, "decoder")


def post_processing(node: Any) -> PostProcessing:
    # The order is the reference's, for which a processor's fields count for more than its "type".
    match node:
        case None:
            return PostProcessing()
        case {"cls": [str(), cls], "sep": [str(), sep], "trim_offsets": bool(trim), "add_prefix_space": bool(space)}:
            return roberta_processing(cls, sep)._replace(trim_offsets=(TrimOffsets(space),) * trim)
        case {"cls": [str(), cls], "sep": [str(), sep]}:
            return bert_processing(cls, sep)
        case {"type": "ByteLevel", "trim_offsets": bool(trim), "add_prefix_space": bool(space)}:
            return PostProcessing(trim_offsets=(TrimOffsets(space),) * trim)
        case {"single": list(single_items), "pair": list(pair_items), "special_tokens": dict(named)}:
            return templates((_slot(item, named) for item in single_items), (_slot(item, named) for item in pair_items))
        case {"type": "Sequence", "processors": list(members)}:
            return _chain([post_processing(member) for member in members])
    raise refusal(node, "post-processor")


def bert_processing(cls: int, sep: int) -> PostProcessing:
    single = (fixed_slot([cls], 0), Slot("A"), fixed_slot([sep], 0))
    return PostProcessing(single, (*single, Slot("B", 1), fixed_slot([sep], 1)))


def roberta_processing(cls: int, sep: int) -> PostProcessing:
    single = bert_processing(cls, sep).single
    return PostProcessing(single, (*single, single[-1], Slot("B"), single[-1]))


def templates(single: Iterable[Slot], pair: Iterable[Slot]) -> PostProcessing:
    single, pair = _within_limit(single), _within_limit(pair)
    if any(slot.content == "B" for slot in single):
        raise TokenizerError("the post-processor's template for a single text names a second text; remove it")
    return PostProcessing(single, pair)


def _within_limit(slots: Iterable[Slot]) -> tuple[Slot, ...]:
    """Stops at the limit, since a short file can name one long list of ids many times."""
    taken, size = [], 0
    for slot in slots:
        taken.append(slot)
        size += len(slot.content) or 1
        check_limit(size, limits.MAX_TEMPLATE_IDS, "the length of the post-processor's template")
    return tuple(taken)


def fixed_slot(ids: list[Any], type_id: Any) -> Slot:
    if not all(map(_is_count, [*ids, type_id])):
        raise TokenizerError("the post-processor has an id that is not a whole number in range; correct it")
    return Slot(tuple(ids), type_id)


def pattern(node: Any) -> steps.Pattern:
    match node:
        case {"String": str(text)}:
            return steps.Exact(text)
        case {"Regex": str(source)} | {"Regex": {"pattern": str(source), "syntax": "oniguruma"}}:
            return steps.Regex(source)
        case {"Regex": {"pattern": str(source), "syntax": "fancy_regex"}}:
            return steps.Regex(source, "fancy")
    raise TokenizerError(f"the pattern {node!r:.60} is neither a String nor a Regex; correct it")


def refusal(node: Any, role: str) -> TokenizerError:
    """The error for a component that fits nothing known."""
    kind = node.get("type") if isinstance(node, dict) else None
    if isinstance(kind, str) and kind not in _KINDS.get(role, "").split():
        return UnsupportedError(f"the {role} {kind!r:.60} is not one that anytok knows; a later release may have it")
    return TokenizerError(f"the {role} {node!r:.120} has a missing or wrong field; get an intact copy of the file")


def _chain(members: list[PostProcessing]) -> PostProcessing:
    with_templates = [member for member in members if (member.single, member.pair) != (PLAIN_SINGLE, PLAIN_PAIR)]
    if len(with_templates) > 1:
        raise UnsupportedError("the post-processor applies several templates in turn; join them into one")
    trims = tuple(trim for member in members for trim in member.trim_offsets)
    return (with_templates[0] if with_templates else PostProcessing())._replace(trim_offsets=trims)


def _slot(item: Any, named: dict[str, Any]) -> Slot:
    match item:
        case {"Sequence": {"id": "A" | "B" as text, "type_id": type_id}} if _is_count(type_id):
            return Slot(text, type_id)
        case {"SpecialToken": {"id": str(name), "type_id": type_id}}:
            match named.get(name):
                case {"ids": list(ids)}:
                    return fixed_slot(ids, type_id)
            raise TokenizerError(f"the post-processor uses {name!r:.60} but gives no ids for it; add them")
    raise refusal(item, "template item")


def _metaspace(node: dict[str, Any], role: str) -> steps.Metaspace:
    replacement, scheme = node.get("replacement"), node.get("prepend_scheme", "always")
    if not isinstance(replacement, str) or len(replacement) != 1 or scheme not in get_args(steps.PrependScheme):
        raise refusal(node, role)
    if not _flag(node, "add_prefix_space", True) and scheme != "never":
        raise TokenizerError(
            f'the Metaspace {role} has add_prefix_space false but prepend_scheme "{scheme}"; set the latter to "never"'
        )
    return steps.Metaspace(replacement, scheme, _flag(node, "split", True))


def _typed(node: Any, role: str) -> Any:
    if isinstance(node, dict) and "type" not in node:
        for kind, fields in _UNTYPED[role].items():
            if fields <= node.keys():
                return {**node, "type": kind}
    return node


def _flag(node: dict[str, Any], name: str, default: bool) -> bool:
    value = node.get(name)
    if not isinstance(value, bool | None):
        raise TokenizerError(f"{name} is {value!r:.60}, which is neither true nor false; correct it")
    return default if value is None else value


def _behavior(name: Any) -> steps.Behavior:
    if name not in get_args(steps.Behavior):
        raise UnsupportedError(f"the split behavior {name!r:.60} is not one of {', '.join(get_args(steps.Behavior))}")
    return cast(steps.Behavior, name)


def _base64(encoded: str) -> bytes:
    try:
        return binascii.a2b_base64(encoded, strict_mode=True)
    except ValueError:
        raise TokenizerError("precompiled_charsmap is not base64; get an intact copy of the file") from None


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value <= _MAX_U32
