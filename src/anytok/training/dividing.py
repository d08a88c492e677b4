"""How a pipeline divides text into the words that training counts. No token is learnt across two words."""

from msgspec.structs import replace

from anytok.spec import Spec, WordLevel, steps

_SPLITTERS = (
    steps.Split
    | steps.Whitespace
    | steps.WhitespaceSplit
    | steps.BertPreTokenizer
    | steps.Punctuation
    | steps.Digits
    | steps.FixedLength
    | steps.UnicodeScripts
)


def space_marker(spec: Spec) -> str:
    """What the pipeline makes of a space, before any spelling of bytes."""
    for step in (*spec.normalizers, *spec.pre_tokenizers):
        match step:
            case steps.Metaspace(marker) | steps.Replace(steps.Exact(" "), marker) if marker:
                return marker
            case steps.Translate(table) if table.get(ord(" "), " ").strip():
                return table[ord(" ")]
    return " "


def with_words_divided(spec: Spec) -> Spec:
    """For counting only: where nothing divides the text, each space starts a word, as in SentencePiece's trainer."""
    marker = space_marker(spec)
    if isinstance(spec.model, WordLevel) and spec.model.word_start:
        return _split_last(spec, steps.Split(steps.Exact(spec.model.word_start), "MergedWithNext"))
    if any(_divides(step, marker) for step in spec.pre_tokenizers):
        return spec
    if steps.SpellBytes() in spec.normalizers:
        marker = "Ġ"
    ends_words = any(isinstance(step, steps.Append) for step in spec.normalizers)
    return _split_last(spec, steps.Split(steps.Exact(marker), "MergedWithPrevious" if ends_words else "MergedWithNext"))


def with_pattern(spec: Spec, pattern: str) -> Spec:
    """`pattern` takes the place of the pipeline's own patterns. Steps that drop or mark spaces stay."""
    kept: list[steps.Step] = []
    for step in spec.pre_tokenizers:
        match step:
            case steps.ByteLevel():
                kept.append(replace(step, use_regex=False))
            case steps.Metaspace():
                kept.append(replace(step, split=False))
            case steps.BertPreTokenizer() | steps.Whitespace() | steps.WhitespaceSplit():
                kept.append(steps.WhitespaceSplit())
            case _ if not isinstance(step, _SPLITTERS):
                kept.append(step)
    return _split_last(replace(spec, pre_tokenizers=tuple(kept)), steps.Split(steps.Regex(pattern)))


def _divides(step: steps.Step, marker: str) -> bool:
    match step:
        case steps.ByteLevel(use_regex=splits) | steps.Metaspace(split=splits):
            return splits
        # Gemma splits at spaces after it has replaced them all.
        case steps.Split(steps.Exact(" ")):
            return marker == " "
    return isinstance(step, _SPLITTERS)


def _split_last(spec: Spec, split: steps.Split) -> Spec:
    """It goes before a closing step that spells bytes or marks each word."""
    chain = spec.pre_tokenizers
    at = len(chain) - (bool(chain) and isinstance(chain[-1], steps.ByteLevel | steps.SpellBytes | steps.Prepend))
    if at < len(chain) and chain[at] == steps.ByteLevel(add_prefix_space=True):
        # After a split, that step would put a space before every word.
        return replace(spec, pre_tokenizers=(*chain[:at], steps.Prefix(" "), split, steps.ByteLevel()))
    return replace(spec, pre_tokenizers=(*chain[:at], split, *chain[at:]))
