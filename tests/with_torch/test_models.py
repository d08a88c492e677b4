"""Real models run on our batches, and the drop-in serves transformers' real callers as the stock tokenizer does."""

from functools import cache

import datasets
import pytest
import torch
import transformers
from datasets.fingerprint import Hasher
from langchain_text_splitters import RecursiveCharacterTextSplitter
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer, pipeline

import anytok

GPT2 = "distilbert/distilgpt2"
BERT = "sentence-transformers/all-MiniLM-L6-v2"
MASKED = "distilbert/distilbert-base-uncased"
NER = "dslim/bert-base-NER"
TEXTS = ["The river runs past the old mill.", "A heron", "Wolfgang Ostermeier flew from São Paulo to Reykjavik."]


@cache
def model_of(name, kind=transformers.AutoModel):
    return kind.from_pretrained(name).eval()


def both(name, **options):
    return anytok.load(name).to_transformers(**options), AutoTokenizer.from_pretrained(name, **options)


def same_tensors(ours, theirs):
    return ours.keys() == theirs.keys() and all(torch.equal(ours[name], theirs[name]) for name in theirs)


@torch.no_grad()
def test_bert_runs_on_a_batch_of_pairs():
    options = {"padding": True, "truncation": True, "max_length": 20, "return_tensors": "pt"}
    batch = anytok.load(BERT)(TEXTS, TEXTS[::-1], **options).to("cpu")
    expected = AutoTokenizer.from_pretrained(BERT)(TEXTS, TEXTS[::-1], **options)
    assert {tensor.dtype for tensor in batch.values()} == {torch.int64}
    assert torch.equal(model_of(BERT)(**batch).last_hidden_state, model_of(BERT)(**expected).last_hidden_state)


def test_every_column_is_a_tensor():
    flags = ["special_tokens_mask", "offsets_mapping", "overflowing_tokens", "length", "token_type_ids"]
    options = {"padding": True, "truncation": True, "max_length": 8, "return_tensors": "pt"}
    options |= {f"return_{flag}": True for flag in flags}
    ours, theirs = both(BERT)
    assert same_tensors(ours(TEXTS, **options), theirs(TEXTS, **options))
    assert same_tensors(ours.anytok(TEXTS, **options), theirs(TEXTS, **options))


def test_gpt2_continues_each_row_of_a_batch_as_it_does_alone():
    tok, model = anytok.load(GPT2), model_of(GPT2, AutoModelForCausalLM)
    tok = tok.with_roles(pad=tok.roles.eos)

    def continued(texts):
        batch = tok(texts, padding=True, padding_side="left", return_tensors="pt")
        return tok.decode_batch(model.generate(**batch, max_new_tokens=3, pad_token_id=tok.roles.pad)[:, -3:])

    assert continued(TEXTS[:2]) == continued(TEXTS[:1]) + continued(TEXTS[1:2])


def test_a_data_loader_sends_batches_between_processes():
    tok = anytok.load(BERT)

    def collate(texts):
        return tok(texts, padding=True, return_tensors="pt")

    options = {"batch_size": 3, "num_workers": 1, "multiprocessing_context": "fork"}
    [batch] = torch.utils.data.DataLoader(TEXTS, collate_fn=collate, **options)
    assert same_tensors(batch, collate(TEXTS))
    assert batch.word_ids(1) == collate(TEXTS).word_ids(1)


@pytest.mark.parametrize(
    ("task", "name", "kind", "text", "options"),
    [
        ("text-generation", GPT2, AutoModelForCausalLM, TEXTS[0], {"max_new_tokens": 4, "do_sample": False}),
        ("fill-mask", MASKED, AutoModelForMaskedLM, "The heron caught a [MASK].", {}),
        ("ner", NER, transformers.AutoModelForTokenClassification, TEXTS[2], {"aggregation_strategy": "first"}),
    ],
)
def test_pipelines(task, name, kind, text, options):
    ours, theirs = both(name)
    assert ours.model_input_names == theirs.model_input_names
    found, expected = (pipeline(task, model_of(name, kind), tokenizer=one)(text, **options) for one in (ours, theirs))
    assert found == expected != []


def test_generate_streams_and_stops_at_a_string(capsys):
    printed = []
    for tokenizer in both(GPT2):
        output = model_of(GPT2, AutoModelForCausalLM).generate(
            **tokenizer("1, 2, 3, 4,", return_tensors="pt"),
            max_new_tokens=20,
            do_sample=False,
            stop_strings=["6, 7"],
            tokenizer=tokenizer,
            streamer=transformers.TextStreamer(tokenizer, skip_prompt=True),
        )
        printed.append(capsys.readouterr().out)
        assert tokenizer.decode(output[0]) == "1, 2, 3, 4, 5, 6, 7"
    assert printed == [" 5, 6, 7\n"] * 2


@pytest.mark.parametrize(
    ("collator", "options", "has_labels"),
    [
        (transformers.DataCollatorWithPadding, {"pad_to_multiple_of": 8}, False),
        (transformers.DataCollatorForLanguageModeling, {"mlm_probability": 0.5}, False),
        (transformers.DataCollatorForTokenClassification, {}, True),
        (transformers.DataCollatorForSeq2Seq, {}, True),
    ],
)
def test_collators(collator, options, has_labels):
    batches = []
    for tokenizer in both(BERT):
        torch.manual_seed(0)
        rows = [tokenizer(text, text_target=text if has_labels else None) for text in TEXTS]
        batches.append(collator(tokenizer, **options)(rows))
    assert same_tensors(*batches)


def test_one_training_step(tmp_path):
    losses = []
    for index, tokenizer in enumerate(both(GPT2)):
        tokenizer.pad_token = tokenizer.eos_token
        torch.manual_seed(0)
        config = transformers.AutoConfig.from_pretrained(GPT2, n_layer=1, n_embd=24)
        trainer = transformers.Trainer(
            AutoModelForCausalLM.from_config(config),
            transformers.TrainingArguments(tmp_path / str(index), max_steps=1, use_cpu=True, disable_tqdm=True),
            data_collator=transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False),
            train_dataset=[tokenizer(text) for text in TEXTS],
            processing_class=tokenizer,
        )
        losses.append(trainer.train().training_loss)
    assert losses[0] == losses[1] > 0
    saved = AutoTokenizer.from_pretrained(tmp_path / "0" / "checkpoint-1")
    assert saved(TEXTS, padding=True) == tokenizer(TEXTS, padding=True)


def test_datasets_map_in_two_processes():
    ours, theirs = both(BERT)
    fingerprint = Hasher.hash(ours)
    options = {"truncation": True, "max_length": 10}
    expected = theirs(TEXTS * 4, **options)
    assert ours(TEXTS * 4, **options) == expected
    dataset = datasets.Dataset.from_dict({"text": TEXTS * 4})
    mapped = dataset.map(lambda rows: ours(rows["text"], **options), batched=True, num_proc=2, remove_columns="text")
    assert mapped.to_dict() == expected.data
    assert ours.backend_tokenizer.get_vocab_size() == len(ours)
    assert Hasher.hash(ours) == fingerprint


def test_sentence_transformers():
    model = SentenceTransformer(BERT, device="cpu")
    texts = [*TEXTS, "word " * 400]
    expected = model.encode(texts)
    model[0].processor = anytok.load(BERT).to_transformers(model_max_length=model.max_seq_length)
    assert model.tokenizer.anytok.vocab_size == 30522
    assert (model.encode(texts) == expected).all()


def test_langchains_splitter():
    found, expected = (
        RecursiveCharacterTextSplitter.from_huggingface_tokenizer(tokenizer, chunk_size=12, chunk_overlap=3).split_text(
            " ".join(TEXTS * 3)
        )
        for tokenizer in both(GPT2)
    )
    assert found == expected
    assert len(found) > 3
