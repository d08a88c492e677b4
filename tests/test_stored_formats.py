"""What a released version stored opens whole today."""

import json
import pickle

import pytest
import released
import shards
import zoo
from sentencepiece_samples import trained

import anytok
from anytok.corpus import read_manifest, write_shards

MODELS = ["smollm2", "bert", "t5", "pieces"]
FORMATS = ["megatron", "datatrove", "nanogpt", "parquet"]
TEXT = "Hello, naïve 世界 <|im_end|> [SEP] </s> <new>  12345\n"
STORE = f"""
import json, pickle, sys
from pathlib import Path
from anytok.corpus import write_shards

for name, source in zip({MODELS}, sys.argv[1:]):
    tok = anytok.load(source).with_tokens(["<new>"]).with_roles(pad="<pad!>", add_missing=True)
    tok.save(name, accept=anytok.export.differences(tok.spec))
    Path(name + ".pickle").write_bytes(pickle.dumps(tok))
    facts = {{}}
    for kind, each in ("pickled", tok), ("saved", anytok.load(name)):
        ids = each.encode({TEXT!r})
        facts[kind] = dict(ids=ids, text=each.decode(ids), roles=dict(each.roles), templates=each.spec.chat_templates)
    facts["fingerprint"], facts["file"] = tok.fingerprint, anytok.load(tok.source).fingerprint
    Path(name + ".json").write_text(json.dumps(facts))

tok = anytok.load(sys.argv[1])
Path("drop-ins.pickle").write_bytes(pickle.dumps((tok.to_transformers(), tok.to_tiktoken())))
for format in {FORMATS}:
    write_shards("corpus.jsonl", tok, format, format=format, shard_size=4000)
"""


@pytest.fixture(scope="module", params=released.COMMITS)
def stored(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    (folder / "corpus.jsonl").write_bytes(shards.jsonl(shards.texts(60)))
    (folder / "pieces.model").write_bytes(trained("unigram"))
    sources = [*map(zoo.folder, MODELS[:-1]), folder / "pieces.model"]
    released.run(request.param, "import anytok.export" + STORE, *sources, cwd=folder)
    return folder


def facts_of(tok):
    ids = tok.encode(TEXT)
    return {"ids": ids, "text": tok.decode(ids), "roles": dict(tok.roles), "templates": tok.spec.chat_templates}


@pytest.mark.parametrize("name", MODELS)
def test_saved_and_pickled_tokenizers(stored, name):
    facts = json.loads((stored / f"{name}.json").read_text())
    pickled = pickle.loads((stored / f"{name}.pickle").read_bytes())
    assert facts_of(pickled) == facts["pickled"]
    assert facts_of(anytok.load(stored / name)) == facts["saved"]
    assert pickled.fingerprint == facts["fingerprint"]
    assert anytok.load(pickled.source).fingerprint == facts["file"]


def test_pickled_drop_ins(stored):
    for_transformers, for_tiktoken = pickle.loads((stored / "drop-ins.pickle").read_bytes())
    tok = anytok.load(zoo.folder(MODELS[0]))
    assert for_transformers(TEXT)["input_ids"] == for_tiktoken.encode(TEXT, allowed_special="all") == tok.encode(TEXT)


@pytest.mark.parametrize("format", FORMATS)
def test_shards_are_read_and_a_missing_one_is_written_again(stored, format, monkeypatch):
    monkeypatch.chdir(stored)
    folder, tok = stored / format, anytok.load(zoo.folder(MODELS[0]))
    manifest = read_manifest(folder)
    expected = shards.expected(shards.texts(60), MODELS[0], suffix=[tok.roles.eos])
    assert (manifest.documents, manifest.tokens) == (60, sum(map(len, expected)))
    lost = {file.name: (folder / file.name).read_bytes() for file in manifest.shards[1].files}
    for name in lost:
        (folder / name).unlink()
    write_shards("corpus.jsonl", tok, format, format=format, shard_size=4000)
    assert {name: (folder / name).read_bytes() for name in lost} == lost
    if format == "nanogpt":
        ids = b"".join(path.read_bytes() for path in sorted(folder.glob("*.bin")))
        assert memoryview(ids).cast("H").tolist() == [id_ for row in expected for id_ in row]
    else:
        assert shards.read(folder) == expected
