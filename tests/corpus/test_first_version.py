"""A folder that the first release began goes on by that release's rules, to the same bytes."""

import gzip
import os
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import released
import shards
import zoo

from anytok.cli import main
from anytok.corpus import open_shards, read_manifest, write_shards

MODELS = {"megatron": "qwen3", "datatrove": "llama-2", "parquet": "llama-2"}
DOCUMENTS = [*shards.texts(150), "<think><|fim_prefix|>"]
BEGIN = f"""
import sys
from anytok.corpus import unit, write_shards

def publish_some(shard):
    if shard.shard.unit == 3:
        raise KeyboardInterrupt
    return publish(shard)

publish = unit.OpenShard.publish
for format, model in zip({list(MODELS)}, sys.argv[1:]):
    options = dict(format=format, shard_size=5000, lines=True)
    unit.OpenShard.publish = publish
    write_shards("data/**", model, format + "-whole", **options)
    unit.OpenShard.publish = publish_some
    try:
        write_shards("data/**", model, format, **options)
    except KeyboardInterrupt:
        pass
"""


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    """Its inputs are of mixed kinds, are reached several times, and include an empty file and lone CRs."""
    folder = tmp_path_factory.mktemp("begun")
    (folder / "data/en").mkdir(parents=True)
    (folder / "data/en/a.jsonl").write_bytes(shards.jsonl(DOCUMENTS))
    (folder / "data/b.jsonl.gz").write_bytes(gzip.compress(shards.jsonl(DOCUMENTS)))
    (folder / "data/empty.jsonl").touch()
    (folder / "data/notes.txt").write_bytes(b"one\rtwo\nthree")
    pq.write_table(pa.table({"text": DOCUMENTS}), folder / "data/c.parquet", row_group_size=40)
    released.run(released.COMMITS[0], BEGIN, *map(zoo.folder, MODELS.values()), cwd=folder)
    return folder


@pytest.mark.parametrize("format", MODELS)
def test_it_resumes_to_the_same_bytes(begun, format, monkeypatch):
    monkeypatch.chdir(begun)
    assert not read_manifest(format).complete
    named = [] if format == "parquet" else ["-t", str(zoo.folder(MODELS[format]))]
    assert main(["corpus", "data/**", *named, "-o", format, "--format", format, "--shard-size", "5000", "--lines"]) == 0
    assert shards.contents(Path(format)) == shards.contents(Path(f"{format}-whole"))
    assert [row.ids.tolist() for row in open_shards(format)] == shards.read(Path(format))


def test_it_takes_a_new_file(begun, tmp_path, monkeypatch):
    monkeypatch.chdir(begun)
    shutil.copytree("parquet-whole", tmp_path / "out")
    (tmp_path / "new.jsonl").write_bytes(shards.jsonl(["new"]))
    os.symlink(tmp_path / "new.jsonl", tmp_path / "link.jsonl")
    inputs, before = ["data/**", f"{tmp_path}/*.jsonl"], shards.read(tmp_path / "out")
    for _ in range(2):
        write_shards(inputs, None, tmp_path / "out", format="parquet", shard_size=5000, lines=True)
        assert shards.read(tmp_path / "out") == before + shards.expected(["new"], "llama-2", suffix=[2])
