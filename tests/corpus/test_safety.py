"""What could spoil a training set without anyone noticing."""

import json
from pathlib import Path

import pytest
import shards
import tokenizers
import zoo

import anytok
from anytok import TokenizerError
from anytok.cli import main
from anytok.corpus import count_tokens, open_shards, read_manifest, write_shards

THAI = "ภาษาไทย เป็นภาษาราชการ"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(documents, tokenizer, output="out", **options):
        Path("a.jsonl").write_bytes(shards.jsonl(documents))
        write_shards("a.jsonl", tokenizer, output, **options)
        return [row.ids.tolist() for row in open_shards(output)]

    return run


@pytest.mark.parametrize(
    ("name", "markers"),
    [("deepseek-v3", ["<｜User｜>", "<｜fim▁hole｜>"]), ("qwen3", ["<|fim_prefix|>", "<|file_sep|>", "<think>"])],
)
def test_text_forges_no_marker(run, name, markers):
    tokenizer, text = shards.tokenizer(name), "x = 1" + " and ".join(markers)
    ids = set(map(tokenizer.token_to_id, markers))
    [row] = run([text], tokenizer, prefix=[], suffix=[])
    assert ids.isdisjoint(row) and tokenizer.decode(row) == text
    assert run([text], tokenizer, "parsed", prefix=[], suffix=[], parse_special=True) == [tokenizer.encode(text, False)]


def test_html_and_spaces_stay_tokens(run):
    gemma, text = shards.tokenizer("gemma-2"), "<table>\n\n        <td>x"
    assert run([text], gemma) == [[*gemma.encode(text), 1]]
    assert gemma.token_to_id("<table>") in gemma.encode(text)


@pytest.mark.parametrize(
    ("name", "prefix"),
    [("gemma-2", [2]), ("llama-2", [1]), ("llama-2-sp", [1]), ("llama-3", [128000]), ("gpt2", []), ("smollm2", [])],
)
def test_the_prefix_is_the_models_own(run, name, prefix):
    tokenizer = shards.tokenizer(name)
    assert run(["Hi"], tokenizer) == [[*prefix, *tokenizer.encode("Hi", False), tokenizer.roles.eos]]


def test_templated_text_gets_no_second_bos_or_eos(run):
    rows = run(["<s>Hi</s>", "Hi", "<s>Hi</s>\n"], shards.tokenizer("llama-2"), parse_special=True)
    assert [(row[0], row.count(1), row.count(2)) for row in rows] == [(1, 1, 1)] * 3
    assert rows[0][-1] == rows[1][-1] == 2


def test_writing_needs_a_tokenizer_but_resuming_does_not(run, capsys):
    Path("b.txt").write_text("Hi")
    assert main(["corpus", "b.txt", "-o", "out"]) == 1
    assert "-t " in capsys.readouterr().err and not Path("out").exists()
    assert main(["corpus", "b.txt", "-o", "out", "-t", str(zoo.folder("bert")), "--suffix", "sep"]) == 0
    summary = capsys.readouterr().out
    assert "tokenizer.json" in summary and "[CLS] (101)" in summary and "[SEP] (102)" in summary
    assert main(["corpus", "b.txt", "-o", "out", "--suffix", "sep"]) == 0
    assert capsys.readouterr().out == summary


def test_lost_text_stops_the_run(run, capsys):
    t5, documents = shards.tokenizer("t5"), [THAI, "plain words"]
    with pytest.raises(TokenizerError, match=r"21 of 33 characters \(63.6%\).*--allow-loss"):
        run(documents, t5)
    assert not read_manifest("out").complete
    assert main(["corpus", "a.jsonl", "-o", "out", "-t", str(zoo.folder("t5")), "--allow-loss"]) == 0
    assert "21 of 33 characters (63.64%), in 2 unknown tokens" in capsys.readouterr().out
    manifest = json.loads(Path("out/manifest.json").read_bytes())
    assert (manifest["unknown_tokens"], manifest["lost_characters"]) == (2, anytok.compare(THAI, [t5])[0].lost)
    assert count_tokens("a.jsonl", t5).lost_characters == 21


def test_a_small_loss_is_only_counted_wherever_it_lies(run):
    run([THAI] + ["plain words"] * 200, shards.tokenizer("t5"), shard_size=500)
    assert read_manifest("out").lost_characters == 21


def test_characters_that_bpe_drops_are_lost_too(run):
    tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")])).save("tokenizer.json")
    with pytest.raises(TokenizerError, match="2 of 6 characters"):
        run(["abéaéb"], "tokenizer.json", suffix=[])


@pytest.mark.parametrize("name", ["smollm2", "llama-2-sp"])
def test_transformers_loads_the_name_in_datatroves_metadata(run, name):
    from transformers import AutoTokenizer

    run(["Hi"], shards.tokenizer(name), format="datatrove")
    pretrained = next(Path("out").glob("*.ds.metadata")).read_text().partition("|")[0]
    assert (pretrained == str(Path("out/tokenizer").resolve())) == (name == "llama-2-sp")
    assert AutoTokenizer.from_pretrained(pretrained).get_vocab() == dict(shards.tokenizer(name).vocabulary)


def test_a_model_from_the_hub_is_named_by_its_repository(run):
    snapshot = Path("hub/models--org--a-model/snapshots/0123abcd")
    shards.tokenizer().save(snapshot)
    run(["Hi"], snapshot, format="datatrove")
    assert next(Path("out").glob("*.ds.metadata")).read_text().startswith("org/a-model|2\n")
