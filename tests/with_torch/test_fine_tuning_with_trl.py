"""TRL, `datasets`, PyTorch and Megatron on the shards of conversations."""

import json

import datasets
import numpy as np
import pytest
import shards
import torch
import zoo
from megatron.core.datasets.indexed_dataset import IndexedDataset
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM
from trl import SFTConfig, SFTTrainer

from anytok.corpus import Dataset, open_shards, write_shards

CONVERSATIONS = shards.conversations(6)
LENGTH = 256
# TRL needs these tags to find the assistant's tokens. The shards are made with the model's own template.
TAGGED = (
    "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>\n"
    "{% for message in messages %}{{ '<|im_start|>' + message.role + '\n' }}"
    "{% if message.role == 'assistant' %}{% generation %}{{ message.content + '<|im_end|>' }}{% endgeneration %}"
    "{% else %}{{ message.content + '<|im_end|>' }}{% endif %}{{ '\n' }}{% endfor %}"
)


@pytest.fixture
def write(tmp_path):
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in CONVERSATIONS))

    def write(**options):
        write_shards(tmp_path / "a.jsonl", shards.tokenizer("smollm2"), tmp_path / "out", chat=True, **options)
        return str(tmp_path / "out")

    return write


@pytest.fixture(autouse=True)
def one_thread():
    """On a busy machine, PyTorch's threads spend minutes waiting for one another."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def losses(dataset, folder, **options):
    """Those of two steps, each on the whole dataset, so that it does not matter which conversations share a row."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=49152, initializer_range=0.5, use_cache=False, **sizes))
    tokenizer = AutoTokenizer.from_pretrained(zoo.folder("smollm2"), chat_template=TAGGED)
    steps = {"max_steps": 2, "per_device_train_batch_size": 64, "learning_rate": 0.05, "logging_steps": 1}
    quiet = {
        "use_cpu": True,
        "bf16": False,
        "report_to": "none",
        "save_strategy": "no",
        "gradient_checkpointing": False,
    }
    trainer = SFTTrainer(
        model, SFTConfig(folder, **steps, **quiet, **options), train_dataset=dataset, processing_class=tokenizer
    )
    trainer.train()
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


def test_trl_gets_the_loss_of_its_own_preparation(write, tmp_path):
    packed = datasets.load_dataset(write(max_length=LENGTH, pack=True), split="train", cache_dir=tmp_path / "cache")
    assert len(packed) < len(CONVERSATIONS)
    ours = losses(packed, tmp_path, max_length=None)
    own = datasets.Dataset.from_list(CONVERSATIONS)
    theirs = losses(own, tmp_path, max_length=LENGTH, packing=True, assistant_only_loss=True)
    assert len(ours) == 2 and ours[1] < ours[0] and ours == pytest.approx(theirs, rel=1e-4)
    # Without the boundaries a conversation would attend to those before it, and the loss shows that.
    assert losses(packed.remove_columns("seq_lengths"), tmp_path, max_length=None) != pytest.approx(theirs, rel=1e-4)


def test_datasets_finds_both_splits_and_we_read_what_it_saves(write, tmp_path):
    folder = write(validation=0.3)
    loaded = datasets.load_dataset(folder, cache_dir=tmp_path / "cache")
    for split in ("train", "validation"):
        assert list(loaded[split]["labels"]) == [row["labels"].tolist() for row in open_shards(folder, split)]
    datasets.Dataset.from_list(CONVERSATIONS * 2).save_to_disk(tmp_path / "saved", num_shards=3)
    datasets.Dataset.from_list(CONVERSATIONS).save_to_disk(tmp_path / "saved", num_shards=2)
    datasets.load_from_disk(tmp_path / "saved").map(lambda record: {"more": 1})
    assert list(Dataset(tmp_path / "saved", field="messages.0.content")) == [
        record["messages"][0]["content"] for record in CONVERSATIONS
    ]
    write_shards(tmp_path / "saved", shards.tokenizer("smollm2"), tmp_path / "again", chat=True, validation=0.3)
    assert [row.ids.tolist() for row in open_shards(tmp_path / "again")] == list(loaded["train"]["input_ids"])


def test_megatron_reads_packed_rows_with_the_mask_beside_them(write):
    folder = write(format="megatron", max_length=LENGTH, pack=True)
    rows, dataset = open_shards(folder), IndexedDataset(f"{folder}/shard-000000-00000")
    assert [dataset[at].tolist() for at in range(len(dataset))] == [row.ids.tolist() for row in rows]
    assert np.array_equal(
        np.fromfile(f"{folder}/shard-000000-00000.mask", bool), np.concatenate([row.mask for row in rows])
    )


def test_a_data_loader_stacks_packed_text(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(shards.jsonl(shards.texts(20)))
    write_shards(tmp_path / "a.jsonl", shards.tokenizer(), tmp_path / "out", max_length=16, pack=True)
    rows, data = open_shards(tmp_path / "out"), torch.utils.data
    loader = data.DataLoader(rows, 8, collate_fn=lambda some: data.default_collate([row["input_ids"] for row in some]))
    assert next(iter(loader)).tolist() == [row.ids.tolist() for row in rows[:8]]


def test_a_data_loader_with_workers(write):
    rows = open_shards(write(max_length=50, overlong="truncate"))
    batches = list(torch.utils.data.DataLoader(rows, batch_size=None, num_workers=2))
    assert [batch["labels"].tolist() for batch in batches] == [row["labels"].tolist() for row in rows]
