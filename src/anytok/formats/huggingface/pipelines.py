"""The steps that each of transformers' tokenizer classes builds from its settings."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from anytok.formats.pieces import MARKER
from anytok.spec import Spec, TrimOffsets, steps

# A class's settings, with its defaults filled in. CHARSMAP is SentencePiece's character map, or empty.
Options = Mapping[str, Any]
CHARSMAP = "_spm_precompiled_charsmap"

_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_QWEN_START = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?"
_QWEN2 = _QWEN_START + r"\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + _SPACES
_QWEN3_5 = _QWEN_START + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|" + _SPACES
_LEAD, _UPPER, _LOWER = r"[^\r\n\p{L}\p{N}]?", r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
MISTRAL_PATTERN = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+|{_LEAD}{_UPPER}+{_LOWER}*|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"
)
_CLIP = r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
WORD_END = "</w>"

_NFC = steps.UnicodeForm("NFC")
_STRIP_END = steps.Strip(left=False, right=True)
_SPACE_RUN = steps.Regex(" {2,}")
ESCAPE_SPACES = steps.Replace(steps.Exact(" "), MARKER)
UNESCAPE_SPACES = steps.Replace(steps.Exact(MARKER), " ")
DROP_FIRST_SPACE = steps.StripDecoder(" ", 1, 0)
_BYTE_DECODERS = (UNESCAPE_SPACES, steps.ByteFallback(), steps.Fuse())


class Pipeline(NamedTuple):
    """Fields of a `Spec`."""

    normalizers: tuple[steps.Step, ...]
    pre_tokenizers: tuple[steps.Step, ...]
    decoders: tuple[steps.Decoder, ...] | None
    trim_offsets: tuple[TrimOffsets, ...] = ()

    @staticmethod
    def of(spec: Spec) -> "Pipeline":
        return Pipeline(spec.normalizers, spec.pre_tokenizers, spec.decoders, spec.trim_offsets)

    def options(self) -> dict[str, Any]:
        """The settings that these steps amount to. That of `add_prefix_space` is its scheme, or empty for none."""
        chain = (*self.normalizers, *self.pre_tokenizers)
        scheme = next(filter(None, map(_prefix_scheme, chain)), "")
        found = {
            "add_prefix_space": scheme,
            "legacy": scheme == "always",
            "do_lower_case": steps.Lowercase() in chain,
            "keep_accents": steps.StripAccents() not in chain,
            "split_by_punct": steps.Punctuation() in chain,
            "trim_offsets": bool(self.trim_offsets),
            CHARSMAP: next((step.charsmap for step in chain if isinstance(step, steps.Precompiled)), b""),
        }
        for step in chain:
            if isinstance(step, steps.BertNormalizer):
                found["do_lower_case"], found["strip_accents"] = step.lowercase, step.strip_accents
                found["tokenize_chinese_chars"], found["clean_text"] = step.handle_chinese_chars, step.clean_text
        return found


def _prefix_scheme(step: steps.Step) -> str:
    match step:
        case steps.ByteLevel(add_prefix_space=True) | steps.Prepend(" " | "▁"):
            return "always"
        case steps.Metaspace(prepend_scheme="always" | "first"):
            return step.prepend_scheme
    return ""


def bert(options: Options) -> Pipeline:
    lowercase, accents = options["do_lower_case"], options["strip_accents"]
    accents = lowercase if accents is None else accents
    normalizer = steps.BertNormalizer(True, options["tokenize_chinese_chars"], accents, lowercase)
    return Pipeline((normalizer,), (steps.BertPreTokenizer(),), (steps.WordPieceDecoder(),))


def mpnet(options: Options) -> Pipeline:
    return bert(options)._replace(trim_offsets=(TrimOffsets(add_prefix_space=False),))


def gpt2(options: Options) -> Pipeline:
    splitter = steps.ByteLevel(bool(options["add_prefix_space"]), use_regex=True)
    return Pipeline((), (splitter,), (steps.ByteLevelDecoder(),))


def roberta(options: Options) -> Pipeline:
    trims = (TrimOffsets(bool(options["add_prefix_space"])),) * options["trim_offsets"]
    return gpt2(options)._replace(trim_offsets=trims)


def gpt_neox(options: Options) -> Pipeline:
    return gpt2(options)._replace(normalizers=(_NFC,))


def cohere(options: Options) -> Pipeline:
    plain = gpt_neox(options)
    return plain._replace(pre_tokenizers=(steps.Digits(individual_digits=True), *plain.pre_tokenizers))


def qwen2(options: Options, pattern: str = _QWEN2) -> Pipeline:
    splitters = (steps.Split(steps.Regex(pattern)), steps.ByteLevel(bool(options["add_prefix_space"])))
    return gpt_neox(options)._replace(pre_tokenizers=splitters)


def qwen3_5(options: Options) -> Pipeline:
    return qwen2(options, _QWEN3_5)


def clip(_: Options) -> Pipeline:
    normalizers = (_NFC, steps.Replace(steps.Regex(r"\s+"), " "), steps.Lowercase())
    splitters = (steps.Split(steps.Regex(_CLIP), "Removed", invert=True), steps.ByteLevel(False, use_regex=True))
    # The class edits what its decoder gives, and ends with Python's `strip`.
    ends = steps.Replace(steps.Regex(r"\A[\s\x1c-\x1f]+|[\s\x1c-\x1f]+\z"), "")
    return Pipeline(normalizers, splitters, (steps.ByteLevelDecoder(), steps.Replace(steps.Exact(WORD_END), " "), ends))


def llama(options: Options) -> Pipeline:
    if options["add_prefix_space"] is None or options["add_prefix_space"]:
        marking = steps.Metaspace(prepend_scheme="always" if options.get("legacy") else "first", split=False)
        return Pipeline((), (marking,), (*_BYTE_DECODERS, DROP_FIRST_SPACE))
    return Pipeline((), (steps.Metaspace(prepend_scheme="never", split=False),), _BYTE_DECODERS)


def code_llama(options: Options) -> Pipeline:
    return llama({**options, "legacy": False})._replace(decoders=(*_BYTE_DECODERS, DROP_FIRST_SPACE))


def gemma(_: Options) -> Pipeline:
    return Pipeline((ESCAPE_SPACES,), (steps.Split(steps.Exact(" "), "MergedWithPrevious"),), _BYTE_DECODERS)


def siglip2(options: Options) -> Pipeline:
    return gemma(options)._replace(normalizers=(steps.Lowercase(), ESCAPE_SPACES))


def t5(options: Options) -> Pipeline:
    return _marked(mapping(options), steps.WhitespaceSplit())


def xlm_roberta(options: Options) -> Pipeline:
    scheme: steps.PrependScheme = "always" if options["add_prefix_space"] else "never"
    return _marked(mapping(options), steps.WhitespaceSplit(), scheme=scheme)


def albert(options: Options) -> Pipeline:
    quotes = [steps.Replace(steps.Exact(pair), '"') for pair in ("``", "''")]
    accents = () if options["keep_accents"] else (steps.UnicodeForm("NFKD"), steps.StripAccents())
    return xlm_roberta(options)._replace(normalizers=(*quotes, *accents, *_lowering(options), *mapping(options)))


def deberta_v2(options: Options) -> Pipeline:
    spaces: tuple[steps.Step, ...] = (steps.Replace(steps.Regex(r"\s{2,}|[\n\r\t]"), " "), _NFC, _STRIP_END)
    if options[CHARSMAP]:
        spaces = mbart50(options).normalizers
    splitters = [steps.Punctuation()] * options["split_by_punct"]
    scheme: steps.PrependScheme = "always" if options["add_prefix_space"] else "first"
    return _marked((*_lowering(options), *spaces), *splitters, scheme=scheme)


def mbart(options: Options) -> Pipeline:
    return _marked((*mapping(options), _STRIP_END, steps.Replace(_SPACE_RUN, MARKER)), steps.WhitespaceSplit())


def mbart50(options: Options) -> Pipeline:
    return _marked((*mapping(options), _STRIP_END, steps.Replace(_SPACE_RUN, " ")))


def nllb(options: Options) -> Pipeline:
    return _marked((*mapping(options), steps.Replace(_SPACE_RUN, " ")) if options[CHARSMAP] else ())


def mapping(options: Options) -> tuple[steps.Step, ...]:
    return (steps.Precompiled(options[CHARSMAP]),) if options[CHARSMAP] else ()


def _lowering(options: Options) -> tuple[steps.Step, ...]:
    return (steps.Lowercase(),) * bool(options["do_lower_case"])


def _marked(
    normalizers: tuple[steps.Step, ...], *splitters: steps.Step, scheme: steps.PrependScheme = "always"
) -> Pipeline:
    marking = steps.Metaspace(prepend_scheme=scheme)
    return Pipeline(normalizers, (*splitters, marking), (marking,))
