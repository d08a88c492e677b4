"""One tokenizer of each family, generated ones, and texts that strain them, for tests of guarantees."""

import random
from functools import cache

import generated
import zoo

import anytok
from anytok.core import Core
from anytok.formats.huggingface import tokenizer_json

# What each one is, and where it stands in the zoo.
FAMILIES = {
    "byte-level BPE": "gpt2",
    "BPE with trimmed offsets": "roberta",
    "BPE with NFC": "modernbert",
    "byte-fallback BPE": "llama-2",
    "WordPiece": "bert",
    "Unigram": "t5",
    "rank file": "tiktoken/cl100k_base.tiktoken",
    "SentencePiece BPE": "llama-2-sp/tokenizer.model",
    "SentencePiece Unigram": "t5/spiece.model",
    "llama2.c": "llama-2-c/tokenizer.bin",
    "tekken": "tekken/tekken.json",
    "GGUF": "gguf/falcon.gguf",
}
PHRASES = [
    *["The quick brown fox", " jumps over", " antidisestablishmentarianism", " isn't", " 1234567", "3.14"],
    *[". ", "! ", '?" ', "\n", "\n\n", "\r\n", "\r\n\r\n", "    ", " ", "\t", ", "],
    *["東京は晴れです。", "你好，世界！", " Привет", " नमस्ते", "e\u0301", "ﬁ", "👩‍👩‍👧", "🇩🇪", "🦉", "\ufffd"],
    *["<s>", "</s>", "<|endoftext|>", "[SEP]", " <mask>", "[MASK]"],
]


@cache
def load(name):
    """A tokenizer by its family, or by its place in the zoo."""
    folder, _, file = FAMILIES.get(name, name).partition("/")
    return anytok.load(zoo.folder(folder) / file)


def text(rng, parts=30):
    return "".join(
        rng.choice(PHRASES) if rng.random() < 0.85 else generated.word(rng) for _ in range(rng.randint(0, parts))
    )


@cache
def generated_tokenizers(count=25):
    """Tokenizers with random pipelines, each with phrases worth putting in its texts."""
    rng, found = random.Random(4), []
    while len(found) < count:
        content, phrases = generated.tokenizer_json(rng)
        try:
            found.append((anytok.Tokenizer(Core.of(tokenizer_json.read(content.encode()), "generated")), phrases))
        except anytok.UnsupportedError:
            continue
    return found
