"""Reading shards back, and `anytok shards`."""

import json
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
import shards

from anytok import TokenizerError
from anytok.cli import main
from anytok.corpus import open_shards, write_shards
from anytok.corpus.writing.formats import FORMATS, Parquet

DOCUMENTS = shards.texts(100)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.jsonl").write_bytes(shards.jsonl(DOCUMENTS))
    return lambda tokenizer=None, **options: write_shards(
        "a.jsonl", tokenizer or shards.tokenizer(), "out", shard_size=4000, **options
    )


@pytest.mark.parametrize(("prefix", "suffix"), [([], [50256]), ([50256], []), ([50256], [50256])])
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_opens(run, format, prefix, suffix, monkeypatch):
    monkeypatch.setattr(Parquet, "GROUP_TOKENS", 200)
    run(format=format, prefix=prefix, suffix=suffix)
    opened, rows = (
        pickle.loads(pickle.dumps(open_shards("out"))),
        shards.expected(DOCUMENTS, prefix=prefix, suffix=suffix),
    )
    assert len(opened) == len(rows) and opened.verify()
    assert [row.ids.tolist() for row in opened] == rows
    last = opened[np.int64(-1)]
    assert (last["input_ids"].tolist(), last["input_ids"].dtype, list(last)) == (rows[-1], np.int64, ["input_ids"])
    assert last.mask.all() and last.starts.tolist() == [0]
    with pytest.raises(IndexError):
        opened[len(rows)]


def test_bare_ids_without_affixes_are_a_row_for_each_shard(run):
    manifest = run(format="nanogpt", suffix=[])
    assert [len(row.ids) for row in open_shards("out")] == [shard.tokens for shard in manifest.shards]


@pytest.mark.parametrize(("size", "header"), [(65536, (20240520, 1)), (65537, (20240801, 7))])
def test_llmc_has_its_header(run, size, header):
    tokenizer = shards.tokenizer().with_tokens([f"<{number}>" for number in range(50257, size)], special=True)
    manifest = run(tokenizer, format="llmc")
    ids = []
    for shard in manifest.shards:
        content = Path(f"out/{shard.name}.bin").read_bytes()
        assert struct.unpack_from("<256i", content) == (*header, shard.tokens, *[0] * 253)
        ids += np.frombuffer(content, "<u2" if size == 65536 else "<u4", offset=1024).tolist()
    assert ids == [id_ for row in shards.expected(DOCUMENTS) for id_ in row] and open_shards("out").verify()


def test_damage_is_found_and_a_rerun_repairs_it(run, capsys, caplog):
    run()
    whole, victim = shards.contents(Path("out")), Path("out/shard-000001-00000.bin")
    assert main(["shards", "out"]) == 0
    assert "100 documents" in capsys.readouterr().out
    victim.write_bytes(victim.read_bytes()[::-1])
    assert main(["shards", "out"]) == 1
    assert f"{victim.name} is damaged" in capsys.readouterr().err
    victim.write_bytes(b"")
    with pytest.raises(TokenizerError, match="has 0 bytes"):
        list(open_shards("out"))
    run()
    assert shards.contents(Path("out")) == whole and "written again" in caplog.text


def test_a_check_names_the_damage_of_both_splits_and_stray_copies(run, capsys):
    names = {shard.split: shard.files[0].name for shard in run(validation=0.5).shards}
    copy = Path("out", names["train"].replace(".bin", " (1).bin"))
    copy.write_bytes(Path("out", names["train"]).read_bytes())
    assert main(["shards", "out"]) == 1 and copy.name in capsys.readouterr().err
    for name in names.values():
        Path("out", name).unlink()
    assert main(["shards", "out"]) == 1 and capsys.readouterr().err.count("is missing") == 2
    assert main(["shards", "out/train"]) == 1 and "the folder above" in capsys.readouterr().err


def test_what_is_not_there_is_named(run):
    with pytest.raises(TokenizerError, match="folder of shards"):
        open_shards("out")
    run()
    with pytest.raises(TokenizerError, match="no validation split"):
        open_shards("out", "validation")
    Path("b.jsonl").write_text("?")
    with pytest.raises(TokenizerError):
        write_shards(["a.jsonl", "b.jsonl"], shards.tokenizer(), "out", shard_size=4000)
    with pytest.raises(TokenizerError, match="not complete"):
        open_shards("out")


def test_a_row_is_shown_with_its_mask(run, capsys):
    messages = [{"role": "user", "content": "Hi\x1b[2J"}, {"role": "assistant", "content": "Hello 🦉"}]
    Path("c.jsonl").write_text(f"{json.dumps({'messages': messages})}\n" * 2)
    write_shards("c.jsonl", shards.tokenizer("smollm2"), "out", chat=True, max_length=200, pack=True)
    assert main(["shards", "out", "--show", "0"]) == 0
    output = capsys.readouterr().out
    assert output.count("assistant\n⟦Hello 🦉<|im_end|>⟧") == 2 and "\x1b" not in output
    assert main(["shards", "out", "--show", "0", "--json"]) == 0
    chat, row = shards.tokenizer("smollm2").chat(messages), json.loads(capsys.readouterr().out)
    assert (row["ids"], row["mask"], row["starts"]) == (chat.ids * 2, chat.assistant_mask * 2, [0, len(chat)])
    assert main(["shards", "out", "--show", "1"]) == 1
