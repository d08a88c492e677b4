"""`count` and `compare` on folders, datasets and compressed files."""

import gzip
import json
import lzma
import os
import random
import shutil
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import shards
import zoo

from anytok.cli import count, files, main
from anytok.cli.source_tree import tree_files

DOCUMENTS = ["Hello, world", "naïve\r\n分词", ""]


@pytest.fixture(params=["count", "compare"])
def run(request, capsys, monkeypatch, tmp_path):
    """Either command's total, or its error. `run.notes` is what else it said."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([request.param, "-t", str(zoo.folder("gpt2")), "--json", "-f", *arguments])
        output, run.notes = capsys.readouterr()
        if status:
            return run.notes
        result = json.loads(output)
        return result["count"] if request.param == "count" else result[0]["count"]

    return run


def save(contents):
    for name, content in contents.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def tokens(*texts):
    return sum(map(shards.tokenizer().count, texts))


def test_a_field_of_a_dataset(run):
    rows = [{"meta": {"body": text}, "text": text} for text in DOCUMENTS]
    save({"d/a.jsonl.gz": gzip.compress("\n".join(map(json.dumps, rows)).encode()), "d/b.json": json.dumps(rows)})
    pq.write_table(pa.Table.from_pylist(rows), "a.parquet")
    assert run("d", "d/b.json", "--field", "meta.body") == 2 * tokens(*DOCUMENTS)
    assert run("a.parquet") == run("a.parquet", "--field", "meta.body") == tokens(*DOCUMENTS)
    assert run("d/b.json") == tokens(json.dumps(rows))
    assert "no field 'body'" in run("d", "--field", "body")
    assert "are for files" in run("-", "--field", "body")


def test_a_dataset_in_a_folder_is_read_or_pointed_out(run):
    state = json.dumps({"_data_files": [{"filename": "a.arrow"}]})
    save({"saved/state.json": state, "saved/dataset_info.json": "{}", "t/README.md": "About"})
    pyarrow.feather.write_feather(table := pa.table({"text": DOCUMENTS}), "saved/a.arrow")
    pq.write_table(table, "t/a.parquet")
    assert run("saved") == tokens(*DOCUMENTS)
    assert run("t") == 1 and "t/a.parquet; name it, or pass --field" in run.notes
    assert "has no fields" in run("t/README.md", "--field", "text")


def test_compressed_text_is_read_and_the_cause_of_other_bytes_is_named(run):
    text = "Hello, world"
    packed = gzip.compress(text.encode())
    save({"a.txt.gz": packed, "a.xz": lzma.compress(text.encode()), "cut.gz": packed[:-9], "packed": packed})
    save({"le": text.encode("utf-16-le"), "be": text.encode("utf-16-be")})
    assert run("a.txt.gz") == run("a.xz") == run("le", "--encoding", "utf-16-le") == 3
    assert "UTF-16" in run("le") and "UTF-16" in run("be")
    assert "check that it is whole" in run("cut.gz") and "end it with .gz" in run("packed")


def test_a_source_tree(run):
    save({"t/.gitignore": "\ufeff*.log\r\nbuild/\r\n", "t/a.py": "\ufeffa = 1", "t/sub/b.md": "b " * 9, "t/empty": ""})
    save({"t/x.log": "x", "t/build/y": "y", "t/.git/config": "z", "t/logo.png": b"\x89PNG\r\n\x1a\n\0\0"})
    os.symlink("a.py", "t/link.py")
    assert run("t") == run("t", "t/sub", "t/a.py") == tokens("a = 1", "b " * 9)
    assert "binary files left out: 1" in run.notes
    assert run("t/build") == 1
    for content in (b"caf\xe9", "wide".encode("utf-16")):
        save({"t/other.txt": content})
        assert "other.txt" in run("t") and "--skip-bad" in run.notes
        assert run("t", "--skip-bad") == tokens("a = 1", "b " * 9) and "other.txt" in run.notes


def test_a_folder_is_shown_largest_first_however_it_is_batched(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(files, "SMALL_FILE_BYTES", 100)
    monkeypatch.setattr(count, "BATCH_FILES", 7)
    texts = {f"t/{number:02}": text.replace("\0", "") for number, text in enumerate(shards.texts(40))}
    save(texts)
    assert main(["count", "t", "-t", str(zoo.folder("bert"))]) == 0
    counts = sorted(
        ((shards.tokenizer("bert").count(text), name) for name, text in texts.items()), key=lambda each: -each[0]
    )
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert lines == [
        *([str(number), name] for number, name in counts),
        [str(sum(number for number, _ in counts)), "total"],
    ]


@pytest.mark.parametrize("path", ["data/my file", "my data/my file", "C:\\data\\my file"])
def test_a_missing_path_is_not_counted_as_text(path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["count", path, "-t", str(zoo.folder("gpt2"))]) == 1
    assert "there is no file" in capsys.readouterr().err


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_files_are_those_that_git_sees(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", "init", "-q"], env=environment, check=True)
    folders = ["", "a/", "b/", "a/a/", "a/b/"]
    save({folder + name: "" for folder in folders for name in ("x.log", "y.py", "c")})
    patterns = [
        "*.log",
        "a",
        "a/",
        "/a",
        "b/",
        "a/b",
        "a/*",
        "a/**",
        "**/c",
        "*",
        "*/",
        "y.py",
        "a/**/y.py",
        "?",
        "[ab]",
    ]
    pick = random.Random(0)
    for _ in range(150):
        rules = {
            f"{folder}.gitignore": [pick.choice(["", "!"]) + pick.choice(patterns) for _ in range(pick.randrange(4))]
            for folder in folders[:2]
        }
        save({name: "\n".join(lines) for name, lines in rules.items()})
        command = ["git", "ls-files", "--others", "--exclude-standard"]
        seen = subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout.split()
        seen = {name for name in seen if not name.endswith(".gitignore")}
        assert {entry.path[2:] for entry in tree_files(".")} == seen, rules
        if inner := {name for name in seen if name.startswith("a/")}:
            assert {entry.path for entry in tree_files("a")} == inner, rules
