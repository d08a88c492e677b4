"""Which encoding each of OpenAI's models uses."""

from functools import lru_cache

# OpenAI's models by encoding. A name that ends in * is a prefix; the first that fits counts.
_MODELS = {
    "o200k_base": "o1 o1-* o3 o3-* o4-mini o4-mini-* gpt-5* gpt-4.5-* gpt-4.1 gpt-4.1-* gpt-4o gpt-4o-* chatgpt-4o-*"
    " ft:gpt-4o*",
    "o200k_harmony": "gpt-oss-*",
    "cl100k_base": "gpt-4 gpt-4-* gpt-3.5 gpt-3.5-turbo gpt-3.5-turbo-* gpt-35-turbo gpt-35-turbo-* davinci-002"
    " babbage-002 text-embedding-ada-002 text-embedding-3-small text-embedding-3-large ft:gpt-4* ft:gpt-3.5-turbo*"
    " ft:davinci-002* ft:babbage-002*",
    "p50k_base": "text-davinci-002 text-davinci-003 code-davinci-001 code-davinci-002 code-cushman-001"
    " code-cushman-002 davinci-codex cushman-codex",
    "p50k_edit": "text-davinci-edit-001 code-davinci-edit-001",
    "r50k_base": " ".join(
        f"{size} text-{size}-001 text-similarity-{size}-001 text-search-{size}-doc-001"
        for size in ("ada", "babbage", "curie", "davinci")
    )
    + " code-search-ada-code-001 code-search-babbage-code-001",
    "gpt2": "gpt2 gpt-2",
}


@lru_cache(maxsize=256)
def encoding_name_for_model(model_name: str) -> str:
    for encoding, names in _MODELS.items():
        for name in names.split():
            if model_name.startswith(name[:-1]) if name.endswith("*") else model_name == name:
                return encoding
    raise KeyError(f"no encoding is known for the model {model_name!r}; name one with get_encoding")
