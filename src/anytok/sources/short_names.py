"""The short names. Each points at its publisher's own copy."""

from anytok.support.imports import importing

REPOSITORIES = {
    "gpt-2": "openai-community/gpt2",
    "gpt2": "openai-community/gpt2",
    "gpt-oss": "openai/gpt-oss-20b",
    "bert": "google-bert/bert-base-uncased",
    "roberta": "FacebookAI/roberta-base",
    "modernbert": "answerdotai/ModernBERT-base",
    "xlm-r": "FacebookAI/xlm-roberta-base",
    "t5": "google-t5/t5-small",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "llama-2": "meta-llama/Llama-2-7b-chat-hf",
    "llama-3": "meta-llama/Meta-Llama-3-8B-Instruct",
    "gemma-2": "google/gemma-2-2b-it",
    "gemma-3": "google/gemma-3-4b-it",
    "qwen2.5": "Qwen/Qwen2.5-7B-Instruct",
    "qwen3": "Qwen/Qwen3-8B",
    "deepseek-v3": "deepseek-ai/DeepSeek-V3",
    "mistral": "mistralai/Mistral-7B-Instruct-v0.3",
}

# The rank file of each of tiktoken's encodings.
RANK_FILES = {
    "r50k_base": "r50k_base.tiktoken",
    "p50k_base": "p50k_base.tiktoken",
    "p50k_edit": "p50k_base.tiktoken",
    "cl100k_base": "cl100k_base.tiktoken",
    "o200k_base": "o200k_base.tiktoken",
    "o200k_harmony": "o200k_base.tiktoken",
}

# The encoding that a name stands for. A name that has a repository too uses this only for a local file.
ENCODINGS = {"gpt-4": "cl100k_base", "gpt-4o": "o200k_base", "gpt-oss": "o200k_harmony"} | {
    encoding: encoding for encoding in RANK_FILES
}


def names() -> dict[str, str]:
    """Each short name that `load` knows, with the Hub repository or the tiktoken encoding that it stands for."""
    return dict(sorted((ENCODINGS | REPOSITORIES).items()))


def near_names(name: str) -> list[str]:
    """The short names that someone who wrote `name` may have meant."""
    with importing:
        from difflib import get_close_matches

    spellings = {target.rpartition("/")[2].lower(): short for short, target in reversed(names().items())}
    spellings |= {short: short for short in names()}
    return list(dict.fromkeys(spellings[near] for near in get_close_matches(name[:100].lower(), spellings)))
