import gzip
import json
import re
from pathlib import Path

import pytest
import zoo
from trained import load, prose

import anytok
from anytok.cli import main
from anytok.training.counting import count_words
from anytok.training.outline import DEFAULT_SPEC
from anytok.training.text import TrainingText

INPUTS = ["corpus/a.jsonl.gz", "corpus/b.txt"]


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs a command in a folder with a corpus. Returns its output, or its one-line error."""
    monkeypatch.chdir(tmp_path)
    Path("corpus").mkdir()
    Path("corpus/a.jsonl.gz").write_bytes(gzip.compress(records(prose(0))))
    Path("corpus/b.txt").write_bytes("".join(prose(1)).encode())

    def run(*arguments, status=0):
        try:
            actual = main(list(map(str, arguments)))
        except SystemExit as exit:
            actual = exit.code
        output, error = capsys.readouterr()
        assert actual == status, error
        assert not status or error.count("\n") == 1
        return output + error

    return run


def records(texts):
    return "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()


def test_files_give_what_their_texts_give(run, monkeypatch):
    monkeypatch.setattr("anytok.training.counting.TASK_SIZE", 1001)
    expected = anytok.train([prose(0), "".join(prose(1))], 900, special_tokens=["<eos>", "<x>"], weights=[1, 2.5])
    assert (
        anytok.train(files=INPUTS, vocab_size=900, special_tokens=["<eos>", "<x>"], weights=[1, 2.5]).spec
        == expected.spec
    )
    options = [
        "--vocab-size",
        900,
        "--role",
        "eos=<eos>",
        "--special-token",
        "<x>",
        "--weights",
        "1,2.5",
        "--no-held-out",
    ]
    assert run("train", *INPUTS, "-o", "new", *options) == "saved 900 tokens in new\n"
    assert anytok.load("new").spec.model == expected.spec.model
    assert anytok.load("new").roles.eos == 0


@pytest.mark.parametrize("content", ["".join(prose(2)), "語" * 200_000, "one line"], ids=["lines", "no lines", "short"])
def test_held_out_text_is_not_learnt_from_and_no_other_is_lost(run, content):
    Path("corpus/c.txt").write_bytes(content.encode())
    text = TrainingText.of(None, files=[*INPUTS, "corpus/c.txt"])
    text.held_out_share = 0.02
    learnt = sum(len(word) * count for word, count in count_words(DEFAULT_SPEC, text).items())
    held_out = sum(len(part.encode()) for _, part in text.held_out)
    whole = len("".join([*prose(0), *prose(1), content]).encode())
    assert learnt + held_out == whole
    assert 0.01 < held_out / whole <= 0.02


def test_the_report_compares_before_and_after(run):
    report = run("extend", *INPUTS, "-t", zoo.folder("gpt2"), "--count", 500, "-o", "new")
    assert re.search(r"saved 50,757 tokens in new\n.*b\.txt.*before .*lossless.*after .*\d% fewer tokens", report, re.S)
    Path("test.txt").write_bytes((text := "".join(prose(3)[:5]) + "ᚠᚢ").encode())
    options = ["--like", zoo.folder("bert"), "--vocab-size", 900, "--held-out", "test.txt", "--json"]
    totals = json.loads(run("train", *INPUTS, "-o", "pieces", *options))["held_out"]
    new = anytok.load("pieces")
    assert new.spec.model == anytok.train(files=INPUTS, vocab_size=900, like=load("bert")).spec.model
    assert [totals["before"]["count"], totals["after"]["count"]] == [
        each.count(text, False) for each in (load("bert"), new)
    ]
    assert totals["after"]["lost"] >= 2


def test_odd_inputs_give_a_result_or_one_line(run):
    def train(name, content, *options, status=1):
        Path(name).write_bytes(content)
        return run("train", name, "--vocab-size", 260, "-o", "new", "--force", *options, status=status)

    assert "is empty" in train("empty.txt", b"")
    assert "can give only 257 tokens" in train("tiny.txt", b"ab")
    assert "binary.txt" in train("binary.txt", bytes(range(256)) * 50)
    assert "bad.jsonl" in train("bad.jsonl", records(prose()) + b"{\n")
    assert "2 weights for 1 inputs" in train("tiny.txt", b"ab", "--weights", "1,2")
    assert "field" in train("small.txt", b"abcdefg", "--field", "body")
    assert not Path("new").exists()
    assert "too little text to hold any out" in train("small.txt", b"abcdefg", status=0)
    assert "bad records left out: 1" in train("bad.jsonl", records(prose()) + b"{\n", "--skip-bad", status=0)
    assert "lossless" in train("word.txt", b"ab" * 500_000, status=0)


@pytest.mark.parametrize(
    "command", ["train --vocab-size 310", "extend -t new --count 5", "prune -t new --vocab-size 290"]
)
def test_a_tokenizer_is_replaced_only_by_force(run, command):
    run("train", *INPUTS, "--vocab-size", 300, "-o", "new")
    assert "--force" in run(*command.split(), "missing.txt", "-o", "new/", status=1)
    assert anytok.load("new").vocab_size == 300
    run(*command.split(), *INPUTS, "-o", "new/", "--force")
    assert anytok.load("new").vocab_size != 300


def test_what_would_prevent_saving_is_found_before_reading(run):
    def train(*options):
        return run("train", "missing.txt", "--vocab-size", 300, *options, status=1)

    assert "cannot write" in train("-o", "corpus/b.txt/new")
    assert "two tokens" in train("-o", "new", "--role", "eos=</s>", "--role", "eos=<end>")
    assert "accept" in train("-o", "new", "--like", zoo.data("zoo/gguf/bert-bge.gguf"))
    Path("corpus/chat_template.jinja").write_text("{{ messages }}")
    assert "chat_template.jinja" in train("-o", "corpus", "--force")
    Path("corpus/spiece.model").touch()
    assert "spiece.model" in train("-o", "corpus")


def test_an_input_cannot_be_held_out(run):
    options = "--vocab-size", 300, "-o", "new", "--held-out", "./corpus/../corpus/b.txt"
    assert "among the inputs" in run("train", *INPUTS, *options, status=1)
