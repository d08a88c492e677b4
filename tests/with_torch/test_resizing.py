"""The manual's lines that resize a model, run as written on real models."""

import re
from pathlib import Path
from pydoc_data.topics import topics

import torch
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

import anytok

PAGE = (Path(__file__).parents[2] / "docs/pruning.md").read_text(encoding="utf-8")
[LINES] = re.findall(r"^```python torch\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL)
GPT2, BERT = "distilbert/distilgpt2", "distilbert/distilbert-base-uncased"
TEXT = topics["while"][:400]


def resized(old, new, lines=LINES):
    names = {"anytok": anytok, "old": old, "new": new}
    exec(lines, names)
    return names["model"].eval()


@torch.no_grad()
def logits(model, ids):
    return model(torch.tensor([ids])).logits[0]


def test_a_pruned_model_gives_the_same_logits_once_saved(tmp_path):
    old = anytok.load(GPT2)
    new = anytok.prune(old, topics.values(), 8000)
    resized(old, new).save_pretrained(tmp_path)
    new.save(tmp_path)
    model, tokenizer = AutoModelForCausalLM.from_pretrained(tmp_path), AutoTokenizer.from_pretrained(tmp_path)
    kept = anytok.token_map(old, new).ids.tolist()
    before = logits(AutoModelForCausalLM.from_pretrained(GPT2), old.encode(TEXT))
    assert torch.allclose(logits(model, tokenizer.encode(TEXT)), before[:, kept], atol=1e-3)
    assert model.generation_config.eos_token_id == tokenizer.eos_token_id == 7999


def test_an_output_layer_with_a_bias():
    old = anytok.load(BERT)
    new = anytok.prune(old, topics.values(), 8000)
    lines = LINES.replace(GPT2, BERT).replace("CausalLM", "MaskedLM").replace(", model.generation_config:", ",:")
    kept = anytok.token_map(old, new).ids.tolist()
    before = logits(AutoModelForMaskedLM.from_pretrained(BERT), old.encode(TEXT))
    assert torch.allclose(logits(resized(old, new, lines), new.encode(TEXT)), before[:, kept], atol=1e-3)


def test_an_extended_model_starts_each_new_token_from_its_parts():
    old = anytok.load(GPT2)
    new = anytok.extend(old, topics.values(), 200)
    before = AutoModelForCausalLM.from_pretrained(GPT2).get_input_embeddings().weight
    after = resized(old, new).get_input_embeddings().weight
    assert torch.equal(after[: old.vocab_size], before)
    parts = anytok.token_map(old, new)[-1].tolist()
    assert len(parts) > 1
    assert torch.allclose(after[-1], before[parts].mean(0), atol=1e-6)
