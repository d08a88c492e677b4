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

# The Hub's oldest repositories, which it also knows by their names alone.
_OWNERLESS = (
    "bert-base-cased bert-base-uncased bert-large-cased bert-large-uncased bert-base-chinese bert-base-german-cased "
    "bert-base-multilingual-cased bert-base-multilingual-uncased bert-base-cased-finetuned-mrpc "
    "bert-base-german-dbmdz-cased bert-base-german-dbmdz-uncased bert-large-cased-whole-word-masking "
    "bert-large-uncased-whole-word-masking bert-large-cased-whole-word-masking-finetuned-squad "
    "bert-large-uncased-whole-word-masking-finetuned-squad distilbert-base-cased distilbert-base-uncased "
    "distilbert-base-german-cased distilbert-base-multilingual-cased distilbert-base-cased-distilled-squad "
    "distilbert-base-uncased-distilled-squad distilbert-base-uncased-finetuned-sst-2-english distilgpt2 "
    "distilroberta-base roberta-base roberta-large roberta-large-mnli roberta-base-openai-detector "
    "roberta-large-openai-detector gpt2-medium gpt2-large gpt2-xl openai-gpt t5-small t5-base t5-large t5-3b t5-11b "
    "xlm-roberta-base xlm-roberta-large xlm-roberta-large-finetuned-conll02-dutch "
    "xlm-roberta-large-finetuned-conll02-spanish xlm-roberta-large-finetuned-conll03-english "
    "xlm-roberta-large-finetuned-conll03-german albert-base-v1 albert-base-v2 albert-large-v1 albert-large-v2 "
    "albert-xlarge-v1 albert-xlarge-v2 albert-xxlarge-v1 albert-xxlarge-v2 camembert-base xlnet-base-cased "
    "xlnet-large-cased"
)
OWNERLESS = _OWNERLESS.split()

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
    """The names that someone who wrote `name` may have meant."""
    with importing:
        from difflib import get_close_matches

    wanted = name[:100].lower()
    spellings = {target.rpartition("/")[2].lower(): short for short, target in reversed(names().items())}
    spellings = {known: known for known in OWNERLESS} | spellings | {short: short for short in names()}
    near = dict.fromkeys(spellings[near] for near in get_close_matches(wanted, spellings, n=8))
    # An uncased model would silently lose the capitals.
    if "cas" in wanted and "unca" not in wanted:
        return [known for known in near if "uncased" not in REPOSITORIES.get(known, known)][:3]
    return list(near)[:3]
