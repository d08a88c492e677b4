"""Megatron's and datatrove's own readers on our shards."""

import pytest
import shards
import torch
from datatrove.utils import dataset as datatrove
from megatron.core.datasets import indexed_dataset as megatron

from anytok.corpus import write_shards

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")
DOCUMENTS = shards.texts(300)
EOS = {2: 50256, 4: 70_000}


@pytest.fixture(params=[2, 4])
def width(request):
    return request.param


def write(folder, format, width):
    """The manifest of shards whose ids are `width` bytes each, and the reference's ids."""
    added = [f"<{id_}>" for id_ in range(50257, EOS[width] + 1)]
    tokenizer = shards.tokenizer().with_tokens(added, special=True).with_roles(eos=EOS[width])
    (folder / "a.jsonl").write_bytes(shards.jsonl(DOCUMENTS))
    manifest = write_shards(folder / "a.jsonl", tokenizer, folder, format=format, shard_size=20_000)
    assert len(manifest.shards) > 1
    return manifest, shards.expected(DOCUMENTS, suffix=[EOS[width]])


def test_megatron(tmp_path, width):
    manifest, expected = write(tmp_path, "megatron", width)
    rows = []
    for shard in manifest.shards:
        dataset = megatron.IndexedDataset(str(tmp_path / shard.name))
        rows += [dataset[row].tolist() for row in range(len(dataset))]
        # Its own writer makes the same files.
        dtype = megatron.DType.optimal_dtype(manifest.tokenizer.vocab_size)
        builder = megatron.IndexedDatasetBuilder(str(tmp_path / "own.bin"), dtype)
        for row in rows[-len(dataset) :]:
            builder.add_document(torch.tensor(row), [len(row)])
        builder.finalize(str(tmp_path / "own.idx"))
        for suffix in (".bin", ".idx"):
            assert (tmp_path / f"own{suffix}").read_bytes() == (tmp_path / f"{shard.name}{suffix}").read_bytes()
    assert rows == expected


def test_datatrove(tmp_path, width):
    manifest, expected = write(tmp_path, "datatrove", width)
    # Each sample is one token, so that no shard's tail is dropped.
    dataset = datatrove.DatatroveFolderDataset(str(tmp_path), 0, filename_pattern="*.ds", token_size=width)
    ids = torch.cat([dataset[at]["input_ids"] for at in range(len(dataset))])
    assert ids.tolist() == [id_ for row in expected for id_ in row]

    shard = manifest.shards[0]
    path = tmp_path / f"{shard.name}.ds"
    whole = datatrove.DatatroveFileDataset(str(path), shard.tokens - 1, width, return_positions=True)
    assert whole[0]["positions"].tolist() == [at for row in expected[: shard.documents] for at in range(len(row))]
    name, count, _ = path.with_suffix(".ds.metadata").read_text().splitlines()
    assert (name.split("|")[1], count) == (str(width), str(shard.tokens))
