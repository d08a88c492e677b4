"""What each value of `tokenizer.ggml.pre` means. A GGUF file names its split patterns but does not hold them.

These are the splits that llama.cpp makes, in Oniguruma's syntax. They are not always the publisher's own.
"""

import re

from msgspec import Struct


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
    patterns: tuple[str, ...]
    ignore_merges: bool = False
    add_bos: bool = False
    clean_spaces: bool = False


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
_DEEPSEEK_V3 = (
    r"\p{N}{1,3}",
    f"[{spans('4E00-9FA5 3040-30FF')}]+",
    r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|" + _SPACES,
)
_HAN = spans("3400-4DBF 4E00-9FFF F900-FAFF 20000-2A6DF 2A700-2EBEF 2F800-2FA1F")
_KIMI_K2 = (
    rf"[{_HAN}]+|{_LEAD}[\p{{L}}&&[^{_HAN}]]+(?:{_CONTRACTION})?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + _SPACES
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
}
FAMILIES = {name: family for names, family in _FAMILIES_BY_NAMES.items() for name in names.split()}
