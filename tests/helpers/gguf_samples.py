"""Small GGUF files that between them use everything the reader knows."""

import io
import random
import struct
from functools import cache
from itertools import pairwise

from format_tools import texts
from sentencepiece import SentencePieceTrainer

from anytok.formats.gguf.families import FAMILIES
from anytok.spec.byte_alphabet import ALPHABET, spell

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
# Some overlap, and some have a type that llama.cpp overrides because of their name.
ADDED = {
    "<|user|>": CONTROL,
    "<|turn|>": USER_DEFINED,
    "|><|long one|>": USER_DEFINED,
    "<|endoftext|>": NORMAL,
    "<|fim_prefix|>": USER_DEFINED,
    "<|channel|>": CONTROL,
    "<mask>": CONTROL,
    "[PAD7]": UNUSED,
}
TEXTS = texts(150, [*ADDED, "<|turn|><|long one|>", "<|t", "1234567", "it 's", " ' ", "HTTPServer", "ÀÉ", "ǅx"])
# What only some families treat in a way of their own.
MORE_TEXTS = [
    *("a" + " " * count + "b" for count in (3, 5, 9, 20, 70, 530)),
    *(form.format("1234567890"[:size]) for size in range(1, 11) for form in ["a  {}a", "\x01{}٣12"]),
    *["<sentinel:12>IMGIMGABZ", "[\u200c\u200c<\u200ca\u200db", "it'ſ", "\n\n\na\n b\n", "\n", "İ_b", "!/\n/", "ㄅ가"],
]


def encoded(value):
    """A value's type and bytes."""
    if isinstance(value, list | bytes):
        kind = 0 if isinstance(value, bytes) else encoded(value[0])[0]
        items = value if isinstance(value, bytes) else b"".join(encoded(item)[1] for item in value)
        return 9, struct.pack("<IQ", kind, len(value)) + items
    if isinstance(value, str):
        return 8, struct.pack("<Q", len(value.encode())) + value.encode()
    kind, code = {bool: (7, "?"), int: (5, "i"), float: (6, "f")}[type(value)]
    return kind, struct.pack("<" + code, value)


def gguf_file(keys):
    """Keys with no dot stand under `tokenizer.ggml`."""
    keys = {"general.architecture": "llama", **keys}
    pairs = [b"GGUF" + struct.pack("<IQQ", 3, 0, len(keys))]
    for key, value in keys.items():
        kind, data = encoded(value)
        name = key if key.startswith(("general.", "tokenizer.", "llama.")) else f"tokenizer.ggml.{key}"
        pairs.append(encoded(name)[1] + struct.pack("<I", 4 if kind == 5 else kind) + data)
    return b"".join(pairs)


def substrings(samples, sizes):
    """Every third short substring of the samples, in a seeded order."""
    found = sorted({text[at : at + size] for text in samples for size in sizes for at in range(len(text) - size + 1)})
    return random.Random(0).sample(found, len(found) // 3)


def vocabulary(kind, tokens, added=ADDED):
    tokens = tokens | added
    rng = random.Random(0)
    scores = [-1 - rng.randrange(40) / 4 for _ in tokens]
    return {"model": kind, "tokens": list(tokens), "token_type": list(tokens.values()), "scores": scores}


@cache
def gpt2(lacking=""):
    """Any two bytes that meet in the texts can merge, so the ids show where a text was split."""
    letters = [letter for letter in ALPHABET if letter not in lacking]
    pairs = sorted({pair for text in TEXTS for pair in pairwise(spell(text.encode())) if not {*pair} & {*lacking}})
    random.Random(0).shuffle(pairs)
    tokens = dict.fromkeys([*letters, *map("".join, pairs), "River"], NORMAL)
    merges = [" ".join(pair) for pair in pairs + pairs[:200]]
    return vocabulary("gpt2", tokens | {"č é": USER_DEFINED}) | {"merges": merges, "bos_token_id": 5, "eos_token_id": 6}


@cache
def by_characters(byte_tokens=True):
    """Any two characters that meet in the texts can merge, but for a few that have no token."""
    spelt = [*MORE_TEXTS, *TEXTS]
    spelt += [text.replace(" ", "▁") for text in spelt] + [text.lower() for text in spelt]
    pairs = sorted({pair for text in spelt for pair in pairwise(text) if " " not in pair and not {*pair} & {*"q中\r"}})
    random.Random(0).shuffle(pairs)
    tokens = dict.fromkeys([" ", *sorted({*"".join(map("".join, pairs))}), *map("".join, pairs)], NORMAL)
    tokens |= {f"<0x{byte:02X}>": BYTE for byte in range(256) if byte_tokens}
    roles = {"bos_token_id": 5, "eos_token_id": 6, "unknown_token_id": 7}
    return vocabulary("gpt2", tokens) | {"merges": [" ".join(pair) for pair in pairs]} | roles


def by_name(name):
    kind = name if name == "whitespace" else "gpt2"
    return (gpt2() if FAMILIES[name].spelling == "bytes" else by_characters()) | {"pre": name, "model": kind}


def without(keys, *names):
    return {key: value for key, value in keys.items() if key not in names}


@cache
def llama():
    tokens = {"<unk>": UNKNOWN, "<s>": CONTROL, "</s>": CONTROL} | {f"<0x{byte:02X}>": BYTE for byte in range(256)}
    spelt = [text.replace(" ", "▁") for text in TEXTS]
    others = dict.fromkeys([*substrings(spelt, [1, 2, 3]), "▁", "s>"], NORMAL)
    return vocabulary("llama", others | tokens | {"▁<x>": USER_DEFINED}) | {
        f"{role}_token_id": list(others | tokens).index(token)
        for role, token in [("unknown", "<unk>"), ("bos", "<s>"), ("eos", "</s>")]
    }


@cache
def bert(lacking="q…▁"):
    pieces = substrings([text.lower() for text in TEXTS], [2]) + sorted({*"".join(TEXTS), "ᄒ", "ᄀ"} - {*lacking})
    tokens = {"[UNK]": UNKNOWN, "[CLS]": CONTROL, "[SEP]": CONTROL}
    tokens |= dict.fromkeys([*pieces, *("▁" + piece for piece in pieces)], NORMAL)
    return vocabulary("bert", tokens) | {"unknown_token_id": 0, "bos_token_id": 1, "seperator_token_id": 2}


@cache
def t5(spanning=False):
    # Not at the top, since it needs a newer protobuf than the lowest that anytok is tested with.
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    model = io.BytesIO()
    options = {"model_type": "char", "hard_vocab_limit": False, "minloglevel": 2}
    SentencePieceTrainer.train(sentence_iterator=iter(["a b"]), model_writer=model, **options)
    pieces = substrings([text.replace(" ", "▁") for text in TEXTS], [1, 2, 3])
    pieces = [piece for piece in pieces if spanning or "▁" not in piece[1:]]
    tokens = {"<pad>": CONTROL, "</s>": CONTROL, "<unk>": UNKNOWN} | dict.fromkeys([*pieces, "▁", *"aeot"], NORMAL)
    charsmap = ModelProto.FromString(model.getvalue()).normalizer_spec.precompiled_charsmap
    return vocabulary("t5", tokens, ADDED | {"ox": USER_DEFINED}) | {"precompiled_charsmap": charsmap}


# The keys of each file.
SAMPLES = {
    **{name: lambda name=name: by_name(name) for name in FAMILIES},
    "kimi-k2 with no merges": lambda: without(by_name("kimi-k2"), "merges"),
    "gpt2 with no BOS id": lambda: without(by_name("llama3"), "bos_token_id", "eos_token_id") | {"add_eos_token": True},
    "the kind gemma4": lambda: by_characters() | {"model": "gemma4", "add_bos_token": False},
    "the kind gemma4 with no bytes": lambda: by_characters(byte_tokens=False) | {"model": "gemma4"},
    "whitespace in lower case": lambda: by_name("whitespace") | {"normalizer.lowercase": True},
    "gpt2 with no pre": gpt2,
    "gpt2 lacking bytes": lambda: gpt2(spell(b"\x01a\xe2\xb8")) | {"pre": "llama-bpe"},
    "gpt2 with flags": lambda: gpt2() | {"pre": "qwen2", "add_eos_token": True, "clean_spaces": True},
    "llama": llama,
    "llama with no prefix": lambda: llama() | {"add_space_prefix": False, "add_bos_token": False},
    "llama as phi-3": lambda: llama() | {"general.name": "Phi-3 mini"},
    "bert": bert,
    "bert with a bare marker": lambda: bert(lacking="q"),
    "bert cased": lambda: bert() | {"normalizer.lowercase": False},
    "bert with accents": lambda: bert() | {"normalizer.strip_accents": False},
    "t5": lambda: t5() | {"add_space_prefix": True, "remove_extra_whitespaces": True},
    "t5 with spanning pieces": lambda: t5(spanning=True) | {"remove_extra_whitespaces": True},
    "t5 keeping spaces": lambda: t5() | {"add_space_prefix": True, "general.architecture": "nomic-bert-moe"},
    "t5 with no prefix": t5,
}
