"""What each value of `tokenizer.ggml.pre` means. A GGUF file names its split patterns but does not hold them.

These are the splits that llama.cpp makes, in Oniguruma's syntax. They are not always the publisher's own.
"""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from anytok.spec.steps import Behavior, Exact, Prepend, Regex, Replace, Split, Step


def spans(ranges: str) -> str:
    """The inside of a character class, from hexadecimal code points and ranges."""
    return re.sub("[0-9A-F]+", r"\\x{\g<0>}", ranges).replace(" ", "")


# Patterns read Unicode 16. llama.cpp's tables are of 15.1, where these have no category.
NEW_IN_UNICODE_16 = spans(
    "897 1B4E-1B4F 1B7F 1C89-1C8A 2427-2429 31E4-31E5 A7CB-A7CD A7DA-A7DC 105C0-105F3 10D40-10D65 10D69-10D85 "
    "10D8E-10D8F 10EC2-10EC4 10EFC 11380-113E2 116D0-116E3 11BC0-11BF9 11F5A 13460-143FA 16100-16139 16D40-16D79 "
    "18CFF 1CC00-1CEB3 1E5D0-1E5FF 1F8B2-1F8C1 1FA89 1FA8F 1FABE 1FAC6 1FADC 1FADF 1FAE9 1FBCB-1FBEF"
)


def with_old_categories(pattern: str) -> str:
    return re.sub(r"\\p\{[LMNPS]\}", lambda category: f"[{category[0]}&&[^{NEW_IN_UNICODE_16}]]", pattern)


class Family(Struct, frozen=True):
    # Applied in turn. Text between matches is kept.
    patterns: tuple[str | tuple[str, Behavior], ...]
    ignore_merges: bool = False
    add_bos: bool = False
    clean_spaces: bool = False
    # How tokens are spelt: in GPT-2's alphabet, or as text with byte tokens, and then maybe with ▁ for a space.
    spelling: Literal["bytes", "text", "marked"] = "bytes"
    normalizers: tuple[Step, ...] = ()

    def splits(self) -> Iterator[Split]:
        for each in self.patterns:
            if isinstance(each, str):
                yield Split(Regex(with_old_categories(each)))
            else:
                yield Split(Regex(with_old_categories(each[0])), each[1])


_CONTRACTION = "'(?:[sStTmMdD]|[rRvV][eE]|[lL][lL])"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
# llama.cpp has no classes for case, so every letter outside ASCII counts as both upper and lower.
_UPPER = r"[\p{L}\p{M}&&[^a-z]]"
_LOWER = r"[\p{L}\p{M}&&[^A-Z]]"


def _by_words(number: str, letters: str = r"\p{L}", tail: str = r"[\r\n]*") -> str:
    return rf"{_CONTRACTION}|{_LEAD}[{letters}]+|{number}| ?[^\s{letters}\p{{N}}]+{tail}|{_SPACES}"


def _by_case(number: str, ending: str = "") -> str:
    words = f"{_LEAD}{_UPPER}*{_LOWER}+{ending}|{_LEAD}{_UPPER}+{_LOWER}*{ending}"
    return rf"{words}|{number}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"


_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_LLAMA3 = _by_words(r"\p{N}{1,3}")
_QWEN2 = _by_words(r"\p{N}")
_GPT4O = _by_case(r"\p{N}{1,3}", f"(?:{_CONTRACTION})?")
_STARCODER = (r"\p{N}", _GPT2)
_BLOOM = rf" ?[^(\s|.,!?){spans('2026 3002 FF0C 3001 964 6D4 60C')}]+"
_DEFAULT = (r"[\p{P}$+<=>^~|]+", _GPT2, r"\p{N}+", "[0-9]{3}")
_FALCON = (r"[\p{P}$+<=>^~|`]+", _GPT2, "[0-9]{3}")

# To llama.cpp, a range of characters never includes white space.
_DEEPSEEK_SCRIPTS = rf"[{spans('800-9FA5 AC00-D7FF')}&&\S]+"
_DEEPSEEK_CASED = spans(
    "41-5A 61-7A B5 C0-D6 D8-F6 F8-1BA 1BC-1BF 1C4-293 295-2AF 370-373 376 377 37B-37D 37F 386 388-38A 38C 38E-3A1 "
    "3A3-3F5 3F7-481 48A-52F 531-556 10A0-10C5 13A0-13F5 13F8-13FD 1C90-1CBA 1CBD-1CBF 1D00-1D2B 1D6B-1D77 1D79-1D9A "
    "1E00-1F15 1F18-1F1D 1F20-1F45 1F48-1F4D 1F50-1F57 1F59 1F5B 1F5D 1F5F-1F7D 1F80-1FB4 1FB6-1FBC 1FBE 1FC2-1FC4 "
    "1FC6-1FCC 1FD0-1FD3 1FD6-1FDB 1FE0-1FEC 1FF2-1FF4 1FF6-1FFC 2102 2107 210A-2113 2115 2119-211D 2124 2126 2128 "
    "212A-212D 212F-2134 2139 213C-213F 2145-2149 214E 2183 2184 2C00-2C7B 2C7E-2CE4 2CEB-2CEE 2CF2 2CF3 A640-A66D "
    "A680-A69B A722-A76F A771-A787 A78B-A78E AB70-ABBF FB00-FB06 FB13-FB17 FF21-FF3A FF41-FF5A 10400-1044F "
    "104B0-104D3 104D8-104FB 10C80-10CB2 10CC0-10CF2 118A0-118DF 1E900-1E943"
)
_DEEPSEEK_CODER = (r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _DEEPSEEK_SCRIPTS, r"\p{N}")
_DEEPSEEK_LLM = (
    r"[\r\n]",
    rf"\s?[{_DEEPSEEK_CASED}]+",
    rf"\s?[!-/:-~{spans('FF01-FF0F FF1A-FF5E 2018-201F 3001-3002')}]+",
    r"\s+\z",
    _DEEPSEEK_SCRIPTS,
    r"\p{N}+",
)
_HAN = spans("3400-4DBF 4E00-9FFF F900-FAFF 20000-2A6DF 2A700-2EBEF 2F800-2FA1F")
_KIMI_K2 = (
    rf"[{_HAN}]+|{_LEAD}[\p{{L}}&&[^{_HAN}]]+(?:{_CONTRACTION})?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + _SPACES
)
_KANA_AND_HAN = f"[{spans('4E00-9FA5 3040-30FF')}]+"
_DEEPSEEK_WORDS = r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+"
_DEEPSEEK_V3 = (r"\p{N}{1,3}", _KANA_AND_HAN, rf"{_DEEPSEEK_WORDS}[\r\n]*|{_SPACES}")
_SPARK = (r"\p{N}{1,3}", _KANA_AND_HAN, rf"{_DEEPSEEK_WORDS}|[\r\n]|\s+(?!\S)|\s+", r"\p{N}")
# Where a pattern names the classes for case, llama.cpp takes each of them for all letters.
_ANY_CASE = rf"{_LEAD}[\p{{L}}\p{{M}}]+(?:{_CONTRACTION})?"
_OTHERS = rf" ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"
_FLINT = (r"\p{N}{1,3}", _KANA_AND_HAN, rf"{_ANY_CASE}| ?[\p{{P}}\p{{S}}]+[\r\n]*|{_SPACES}")
_YOUTU_SCRIPTS = ("AC00-D7A3 3131-318E", "FF01 2026 201C 201D 2018 2019 2014 FF1A FF1B FF0C 3001-303F FE30-FE4F")
_YOUTU = (
    "|".join([*(f"[{spans(ranges)}]+" for ranges in (*_YOUTU_SCRIPTS, "3105-312F")), _KANA_AND_HAN]),
    rf"{_ANY_CASE}|\p{{N}}|{_OTHERS}",
)
_AFMOE_SCRIPTS = spans(
    "4E00-9FFF 3400-4DBF 8C48-D7FF E000-FAFF 3040-30FF FF65-FF9F 2F00-2FDF E40-EFF 1780-17FF 1000-109F "
    "AA60-AA7F A9E0-A9FF 1100-11FF"
)
# A cut after each group of three digits, counted from the right. The first group stays with the text before it.
_AFTER_THOUSANDS: tuple[str | tuple[str, Behavior], ...] = (
    (r"\p{N}+", "MergedWithPrevious"),
    r"[^\p{N}]*(?:\p{N}{3})+\z",
    (r"\p{N}{3}", "MergedWithPrevious"),
)
_SPACE_RUNS = "|".join(rf"\s{{{2**power}}}(?!\S)" for power in range(9, 1, -1))
_JAIS_2 = _LLAMA3.replace(r"\s+(?!\S)|\s+", rf"{_SPACE_RUNS}|\s{{1,2}}(?!\S)|\s")
_K2_HORIZON = _LLAMA3.replace("sS", "sSſ").replace(r"[\p{L}]+", r"[\p{L}\p{M}\x{200C}\x{200D}]+")
_PHRASE = r"\p{L}(?:\p{M}| ?\p{L})*"
_EXAONE_MOE = rf"{_CONTRACTION}|{_LEAD}{_PHRASE}|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]?|{_SPACES}"
_CHAMELEON = ("<sentinel:[0-9]+>", "IMGIMG[A-I]{1,4}Z", r"[\t\n]| {4}| {2}", r"\p{N}", r"[\p{P}!-/:-@\[-`{-~]", _GPT2)
_LINES = r"\n+"
# Each line starts with a marker.
_MARK_LINES = (Prepend("▁"), Replace(Regex(r"\A▁(?=[\n▁])"), ""), Replace(Regex(r"\n(?=[^\n▁])"), "\n▁"))
_DROP_NON_JOINERS = tuple(Replace(Exact(bracket + "\u200c"), bracket) for bracket in "[<")

GEMMA4 = Family((_LINES,), add_bos=True, spelling="marked")
MMBERT = Family((_LINES, ("▁", "MergedWithNext")), clean_spaces=True, spelling="marked", normalizers=_MARK_LINES)
SOPRANO = Family(
    (r"\p{N}", r"\s+|[\p{L}\p{N}_]+"), clean_spaces=True, spelling="text", normalizers=(Replace(Regex(r"\s+"), " "),)
)
_FAMILIES_BY_NAMES = {
    "default": Family(_DEFAULT, clean_spaces=True),
    "gpt-2 phi-2 mpt olmo jais gigachat a.x-4.0 mellum modern-bert roberta-bpe": Family((_GPT2,), clean_spaces=True),
    "jina-es jina-de jina-v1-en jina-v2-es jina-v2-de jina-v2-code": Family((_GPT2,), clean_spaces=True),
    "exaone4 trillion granite-docling": Family((_GPT2,)),
    "falcon": Family(_FALCON, clean_spaces=True),
    "starcoder refact codeshell exaone minerva-7b": Family(_STARCODER, clean_spaces=True),
    "command-r smollm mellum2": Family(_STARCODER),
    "bloom gpt3-finnish": Family((_BLOOM,), clean_spaces=True),
    "poro-chat": Family((_BLOOM,)),
    "viking": Family((_BLOOM, r"\p{N}")),
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 midm-2.0 jina-v5-nano": Family(
        (_LLAMA3,), ignore_merges=True, add_bos=True, clean_spaces=True
    ),
    "lfm2": Family((_LLAMA3,), ignore_merges=True, add_bos=True),
    "smaug-bpe": Family((_LLAMA3,), clean_spaces=True),
    "dbrx chatglm-bpe": Family((_LLAMA3,)),
    "glm4 glm5": Family((_LLAMA3,), ignore_merges=True),
    "minicpm5": Family((r"\p{N}{1,3}", _by_words(r"\p{N}+")), ignore_merges=True),
    "qwen2 deepseek-r1-qwen kormo f2llmv2 domyn-edge hunyuan solar-open grok-2": Family((_QWEN2,)),
    "bailingmoe bailingmoe2 llada-moe": Family((_QWEN2,)),
    "stablelm2 megrez": Family((_QWEN2,), clean_spaces=True),
    "qwen35": Family((_by_words(r"\p{N}", r"\p{L}\p{M}"),)),
    "seed-coder": Family((_by_words(r"\p{N}", tail=""),)),
    "deepseek-coder": Family(_DEEPSEEK_CODER),
    "deepseek-llm": Family(_DEEPSEEK_LLM),
    "deepseek-v3 hunyuan-dense hy_v4 joyai-llm": Family(_DEEPSEEK_V3),
    "tekken pixtral": Family((_by_case(r"\p{N}"),), ignore_merges=True, add_bos=True),
    "gpt-4o llama4 kanana2 talkie minimax-m2": Family((_GPT4O,)),
    "inkling2 granite-embed-multi-97m": Family((_GPT4O,), ignore_merges=True),
    "kimi-k2": Family((_KIMI_K2,)),
    "flint": Family(_FLINT),
    "spark2_5": Family(_SPARK),
    "youtu": Family(_YOUTU, ignore_merges=True),
    "jais-2": Family((_JAIS_2,), clean_spaces=True),
    "k2-horizon": Family((_K2_HORIZON,)),
    "exaone-moe": Family((_EXAONE_MOE,), clean_spaces=True),
    "chameleon": Family(_CHAMELEON, add_bos=True),
    "laguna": Family((_LINES, _QWEN2)),
    "ufakzeka": Family((_QWEN2.removeprefix(_CONTRACTION + "|"),)),
    "zonos3": Family((r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)",)),
    "superbpe": Family((r"\p{N}+", ("(?:[0-9]{3})+(?![0-9])", "MergedWithNext"), ("[0-9]{3}", "MergedWithNext"))),
    "tekken-num3": Family((_by_case(r"\p{N}+"), r"(?:\p{N}{3})+\z", r"\p{N}{3}"), ignore_merges=True, add_bos=True),
    "nemotron-3.5-embed": Family(
        (_by_case(r"\p{N}"),), ignore_merges=True, add_bos=True, clean_spaces=True, normalizers=_DROP_NON_JOINERS
    ),
    "tiny_aya cohere2moe": Family((*_AFTER_THOUSANDS, rf"{_ANY_CASE}|\p{{N}}{{1,3}}|{_OTHERS}")),
    "afmoe": Family((*_AFTER_THOUSANDS, f"[{_AFMOE_SCRIPTS}]+", _DEEPSEEK_V3[2])),
    "gemma4 granite-embed-multi-311m": GEMMA4,
    "mmbert": MMBERT,
    "sarvam-moe": Family((_LINES,), spelling="marked"),
    "domyn-small": Family((_LINES,), clean_spaces=True, spelling="marked"),
    "whitespace": Family((r"\S+",), clean_spaces=True, spelling="text"),
    "soprano": SOPRANO,
}
FAMILIES = {name: family for names, family in _FAMILIES_BY_NAMES.items() for name in names.split()}
