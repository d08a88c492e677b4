"""Seeded random tokenizer.json files and texts, over a small alphabet of awkward characters."""

import base64
import json
import struct

from tokenizers import pre_tokenizers

from anytok.spec.byte_alphabet import spell

COMMON = "aaabbbcst    \n"
AWKWARD = "AB'12.,<>#_\t\r\x00\x01\x85\xa0éÉİßſ²ﬁ́̈­\u200b‍▁Ġжя中文あ。가각각क्षि؀ụ̈̄😀🇩🇪\U0001d400�"
PATTERNS = [
    r"\s+",
    r" {2,}",
    r"\p{N}{1,3}",
    r"a+b?|\s+(?!\S)|\s",
    r"ab|abc|b+$",
    r"(?i:'s|'t)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    r"[^a ]",
    r"(aa)*b",
    r"\p{Han}+",
    r" ?\w+|\s+(?!\S)|\s+|[^\w\s]+",
    r"(?<=a)b",
    r"\bs",
    r".",
]
BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]


def word(rng, longest=4, awkward=0.2):
    return "".join(rng.choice(AWKWARD if rng.random() < awkward else COMMON) for _ in range(rng.randint(1, longest)))


def text(rng, phrases=(), parts=12):
    awkward = rng.choice([0, 0.1, 0.5])
    return "".join(
        rng.choice(phrases) if phrases and rng.random() < 0.2 else word(rng, 4, awkward)
        for _ in range(rng.randint(0, parts))
    )


def flip(rng, chance=0.5):
    return rng.random() < chance


def pattern(rng):
    return {"Regex": rng.choice(PATTERNS)} if flip(rng, 0.6) else {"String": word(rng, 2)}


def charsmap(rules):
    """SentencePiece's binary character map, with a block of 256 units for each node."""
    pool, units, bases = bytearray(), {0: 256 << 10}, {b"": 256}
    for key, replacement in sorted((key.encode(), value.encode()) for key, value in rules.items()):
        for end in range(1, len(key) + 1):
            index = bases[key[: end - 1]] ^ key[end - 1]
            if key[:end] not in bases:
                bases[key[:end]] = 256 * (len(bases) + 1)
                units[index] = (index ^ bases[key[:end]]) << 10 | key[end - 1]
        units[index] |= 1 << 8
        units[bases[key]] = 1 << 31 | len(pool)
        pool += replacement + b"\0"
    trie = struct.pack(f"<{256 * (len(bases) + 1)}I", *(units.get(at, 1 << 31) for at in range(256 * (len(bases) + 1))))
    return struct.pack("<I", len(trie)) + trie + pool


def precompiled(rng):
    rules = {word(rng, 2, 0.8): rng.choice(["", " ", word(rng, 3)]) for _ in range(rng.randint(1, 12))}
    rules = {key.replace("\0", "a"): value.replace("\0", "b") for key, value in rules.items()}
    return {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(charsmap(rules)).decode()}


def normalizer(rng):
    simple = ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt", "ByteLevel"]
    return rng.choice(
        [
            lambda: {"type": rng.choice(simple)},
            lambda: {"type": rng.choice(simple)},
            lambda: {"type": "Strip", "strip_left": flip(rng), "strip_right": flip(rng)},
            lambda: {"type": "Prepend", "prepend": rng.choice(["▁", " ", "ab"])},
            lambda: {"type": "Replace", "pattern": pattern(rng), "content": rng.choice(["", " ", "▁", word(rng, 2)])},
            lambda: {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
            lambda: precompiled(rng),
            lambda: {
                "type": "BertNormalizer",
                "clean_text": flip(rng),
                "handle_chinese_chars": flip(rng),
                "strip_accents": rng.choice([True, False, None]),
                "lowercase": flip(rng),
            },
        ]
    )()


def byte_level(rng):
    return {"type": "ByteLevel", "add_prefix_space": flip(rng, 0.3), "trim_offsets": flip(rng), "use_regex": flip(rng)}


def pre_tokenizer(rng):
    return rng.choice(
        [
            lambda: {"type": rng.choice(["Whitespace", "WhitespaceSplit", "BertPreTokenizer"])},
            lambda: {"type": "Split", "pattern": pattern(rng), "behavior": rng.choice(BEHAVIORS), "invert": flip(rng)},
            lambda: {"type": "Split", "pattern": pattern(rng), "behavior": "Isolated", "invert": False},
            lambda: {
                "type": "Metaspace",
                "replacement": rng.choice("▁▁_"),
                "prepend_scheme": rng.choice(["always", "first", "never"]),
                "split": flip(rng),
            },
            lambda: rng.choice(
                [
                    byte_level(rng),
                    {"type": "Punctuation", "behavior": rng.choice(BEHAVIORS)},
                    {"type": "Digits", "individual_digits": flip(rng)},
                    {"type": "CharDelimiterSplit", "delimiter": rng.choice("a .")},
                    {"type": "FixedLength", "length": rng.randint(1, 4)},
                    {"type": "UnicodeScripts"},
                ]
            ),
        ]
    )()


def letters(rng, spelt):
    """The characters that a vocabulary starts from. Sometimes a few are missing."""
    chars = sorted(pre_tokenizers.ByteLevel.alphabet() if spelt else set(COMMON + AWKWARD))
    lacking = rng.choice([0, 0, 0.1])
    return [char for char in chars if not flip(rng, lacking)]


def byte_tokens(rng):
    lacking = rng.choice([0, 0, 0.05])
    return [f"<0x{byte:02X}>" for byte in range(256) if not flip(rng, lacking)]


def sample(rng, spelt):
    found = word(rng, 5, rng.choice([0.1, 0.6]))
    return spell(found.encode()) if spelt else found.replace(" ", rng.choice(" ▁▁"))


def bpe(rng, spelt):
    prefix, suffix = rng.choice([("", "")] * 6 + [("##", ""), ("", "</w>"), ("#", "_")])
    fallback = flip(rng, 0.1 if spelt else 0.6)
    tokens = dict.fromkeys(["<unk>", *(byte_tokens(rng) if fallback else ())])
    for char in letters(rng, spelt):
        tokens |= dict.fromkeys([char, prefix + char, char + suffix, prefix + char + suffix])
    merges = []
    for _ in range(rng.choice([10, 60])):
        # Join a sample's characters in a random order, so that merges build on each other and cross characters.
        symbols = [prefix * bool(at) + char for at, char in enumerate(sample(rng, spelt))]
        symbols[-1] += suffix * flip(rng)
        for _ in range(rng.randrange(len(symbols))):
            at = rng.randrange(len(symbols) - 1)
            left, right = symbols[at : at + 2]
            if left in tokens and right in tokens:
                merges.append([left, right])
                symbols[at : at + 2] = [left + right[len(prefix) :]]
                tokens[symbols[at]] = None
    if not prefix and flip(rng, 0.05):
        merges.append(["<unk>", "<unk>"])
        tokens["<unk><unk>"] = None
    if flip(rng, 0.3):
        rng.shuffle(merges)
    tokens |= dict.fromkeys(sample(rng, spelt) for _ in range(10))
    return {
        "type": "BPE",
        "vocab": numbered(rng, tokens),
        "merges": merges,
        "unk_token": rng.choice(["<unk>", "<unk>", None]),
        "fuse_unk": flip(rng),
        "byte_fallback": fallback,
        "ignore_merges": flip(rng, 0.25),
        "continuing_subword_prefix": prefix or None,
        "end_of_word_suffix": suffix or None,
    }


def numbered(rng, tokens):
    tokens = list(dict.fromkeys(tokens))
    return dict(zip(tokens, rng.sample(range(len(tokens)), len(tokens)), strict=True))


def unigram(rng, spelt):
    fallback = flip(rng, 0.3)
    tokens = ["<unk>", *letters(rng, spelt), *(sample(rng, spelt) for _ in range(80))]
    tokens += byte_tokens(rng) if fallback else []
    # Few distinct scores make ties, and tenths make rounding decide them.
    vocab = [[token, -rng.randint(1, 12) / 10] for token in tokens]
    return {"type": "Unigram", "vocab": vocab, "unk_id": 0, "byte_fallback": fallback}


def word_model(rng, spelt):
    prefix = rng.choice(["##", "##", "", "a"])
    tokens = [*letters(rng, spelt), *(sample(rng, spelt) for _ in range(80))]
    vocab = numbered(rng, ["<unk>", *tokens, *(prefix + token for token in tokens if flip(rng, 0.9))])
    if flip(rng, 0.2):
        return {"type": "WordLevel", "vocab": vocab, "unk_token": "<unk>"}
    options = {"continuing_subword_prefix": prefix, "max_input_chars_per_word": rng.choice([4, 100])}
    return {"type": "WordPiece", "vocab": vocab, "unk_token": "<unk>", **options}


def added_tokens(rng):
    contents = dict.fromkeys(rng.choice(["<s>", "<unk>", "  ", word(rng, 3)]) for _ in range(rng.choice([0, 1, 4])))
    flags = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    return [{"id": 0, "content": content, **{flag: flip(rng, 0.3) for flag in flags}} for content in contents]


def post_processor(rng):
    ends = {"cls": ["<unk>", 0], "sep": ["<unk>", 1]}
    roberta = {"type": "RobertaProcessing", **ends, "trim_offsets": flip(rng), "add_prefix_space": flip(rng)}
    return rng.choice([None, byte_level(rng), {"type": "BertProcessing", **ends}, roberta])


def tokenizer_json(rng):
    """A file's content, and phrases worth putting in its texts."""
    spelt = flip(rng, 0.35)
    splitters = [pre_tokenizer(rng) for _ in range(rng.choice([0, 1, 1, 2, 3]))] + [byte_level(rng)] * spelt
    added = added_tokens(rng)
    content = {
        "version": "1.0",
        "added_tokens": added,
        "normalizer": {"type": "Sequence", "normalizers": [normalizer(rng) for _ in range(rng.choice([0, 1, 2, 3]))]},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": splitters},
        "model": rng.choice([bpe, bpe, bpe, unigram, word_model])(rng, spelt),
        "post_processor": post_processor(rng),
    }
    return json.dumps(content), [token["content"] for token in added]
