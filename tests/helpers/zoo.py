"""Real tokenizers and corpora for tests: public Hub models always, and more where ANYTOK_TEST_DATA is set."""

import json
import os
from functools import cache
from itertools import islice
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

DATA = Path(os.environ["ANYTOK_TEST_DATA"]) if os.environ.get("ANYTOK_TEST_DATA") else None
PUBLIC = {
    "gpt2": "openai-community/gpt2",
    "bert": "google-bert/bert-base-uncased",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "xlm-r": "FacebookAI/xlm-roberta-base",
    "t5": "google-t5/t5-small",
    "roberta": "FacebookAI/roberta-base",
    "modernbert": "answerdotai/ModernBERT-base",
}
OTHERS = ["llama-2", "llama-3", "qwen2.5", "qwen3", "gemma-2", "gemma-3", "deepseek-v3", "gpt-oss"]
JSON_MODELS = [*PUBLIC, *OTHERS]
CORPORA = ["english", "code", "chinese", "multilingual"]
FILES = ["tokenizer*.json", "config.json", "vocab.*", "merges.txt", "*.model"]


def data(relative):
    if DATA is None:
        pytest.skip(f"needs {relative} in the folder that ANYTOK_TEST_DATA names")
    return DATA / relative


@cache
def folder(name):
    """The folder of one model of the zoo. The test is skipped if it can't be had."""
    if DATA is None and name in PUBLIC:
        return Path(snapshot_download(PUBLIC[name], allow_patterns=FILES, ignore_patterns="*/*"))
    return data(f"zoo/{name}")


@cache
def documents(corpus, count=None):
    with open(data(f"corpora/{corpus}.jsonl"), encoding="utf-8") as lines:
        return [json.loads(line)["text"] for line in islice(lines, count)]
