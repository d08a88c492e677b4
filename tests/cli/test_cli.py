"""The frame of the command, and encode, decode and count."""

import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import zoo

import anytok
from anytok.cli import main, sources
from anytok.support.terminal import escape

TEXT = "Hello,\r\n 世界 🦉\r<|endoftext|>  \n"


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs a command in an empty folder, reading a few bytes at a time. Returns its output, or its one-line error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sources, "BLOCK_BYTES", 5)

    def run(command, *arguments, stdin=b"", model="gpt2", status=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin))))
        try:
            actual = main([command, "-t", str(zoo.folder(model)), *arguments])
        except SystemExit as exit:
            actual = exit.code
        output, error = capsys.readouterr()
        assert (actual, error.count("\n")) == (status, bool(status)), error
        return error or output

    return run


def test_an_argument_a_file_and_standard_input_give_the_ids_of_encode(run):
    ids = anytok.load(zoo.folder("gpt2")).encode(TEXT)
    Path("a b.txt").write_bytes(TEXT.encode())
    line = " ".join(map(str, ids)) + "\n"
    assert run("encode", TEXT) == run("encode", "-f", "a b.txt") == run("encode", stdin=TEXT.encode()) == line
    assert json.loads(run("encode", "--json", TEXT)) == ids
    assert run("count", "a b.txt") == run("count", "--text", TEXT) == f"{len(ids)}\n"


@pytest.mark.parametrize("layout", [[], ["--json"]])
@pytest.mark.parametrize("text", [TEXT, ""])
def test_decode_reads_what_encode_writes(run, layout, text):
    ids = run("encode", *layout, text)
    assert run("decode", ids) == run("decode", stdin=ids.encode()) == text
    assert json.loads(run("decode", "--json", ids)) == text


def test_special_token_switches(run):
    assert run("encode", "hello", model="bert") == "101 7592 102\n"
    assert run("encode", "hello", "--no-special-tokens", model="bert") == "7592\n"
    assert run("decode", "101", "7592", "102", "--skip-special-tokens", model="bert") == "hello"
    assert run("count", "--text", "<|endoftext|>") == "1\n"
    assert run("count", "--text", "<|endoftext|>", "--no-parse-special") == "7\n"
    assert run("decode", "15496", "-100", "--skip-unknown") == "Hello"


def test_count_lists_several_files(run):
    Path("a").write_text("one two")
    Path("b").write_text("")
    assert run("count", "a", "b", "-", stdin=b" x" * 10) == " 2 a\n 0 b\n10 -\n12 total\n"
    assert json.loads(run("count", "--json", "a")) == {"count": 2, "inputs": [{"file": "a", "count": 2}]}


def test_encodings(run):
    expected = run("encode", "café\r\n")
    assert run("encode", stdin="café\r\n".encode("utf-8-sig")) == expected
    assert run("encode", "--encoding", "utf-8", stdin="café\r\n".encode("utf-8-sig")) == "171 119 123 " + expected
    for encoding in ["utf-16", "cp1252"]:
        assert run("encode", "--encoding", encoding, stdin="café\r\n".encode(encoding)) == expected
        assert "--encoding" in run("count", stdin="café\r\n".encode(encoding), status=1)
    for cut_off in [b"caf\xc3", b"\xef"]:
        assert "--encoding" in run("count", stdin=cut_off, status=1)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["count", "no such\nfile.txt"], 1, "--text"),
        (["count", "."], 1, "pointer is a Git LFS pointer"),
        (["count", "pointer"], 1, "git lfs pull"),
        (["count", "pointer", "--text", "a"], 1, "not both"),
        (["count", "--encoding", "base64"], 2, "not a text encoding"),
        (["count", "--jsn"], 2, "--jsn"),
        (["encode", "pointer"], 1, "pass -f"),
        (["encode", "-f", "missing"], 1, "missing: No such file"),
        (["encode", "caf\udce9"], 1, "--encoding"),
        (["decode", "1", "50257"], 1, "id 50257 at position 1"),
        (["decode", "1.5"], 1, "'1.5' is not an id"),
        (["decode", "9" * 5000], 1, "is not an id"),
    ],
)
def test_errors_are_one_line(run, arguments, status, message):
    Path("pointer").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n")
    assert message in run(*arguments, status=status)


def test_a_terminal_gets_controls_escaped(run, monkeypatch):
    ids = run("encode", "\x1b[2J\ta\n")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run("decode", ids) == "\\x1b[2J\ta\n\n"
    assert escape("é\r\x9b\u202e\udc80") == "é\\r\\x9b\\u202e\\udc80"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX pipes and signals")
@pytest.mark.parametrize(
    ("end", "status"), [(lambda process: process.stdout.close(), 141), (lambda p: p.send_signal(signal.SIGINT), 130)]
)
def test_a_closed_pipe_and_ctrl_c_end_quietly(tmp_path, end, status):
    (tmp_path / "long").write_text("some words " * 300_000)
    command = [sys.executable, "-m", "anytok", "encode", "-t", zoo.folder("gpt2"), "-f", tmp_path / "long"]
    # A shell starts its background jobs with Ctrl-C ignored, and children inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        signal.signal(signal.SIGINT, previous)
        process.stdout.read(1)
        end(process)
        if not process.stdout.closed:
            process.stdout.read()
        assert (process.wait(), process.stderr.read()) == (status, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="writes to /dev/full")
@pytest.mark.parametrize("arguments", [["--help"], ["names"]])
def test_output_that_fails_only_when_flushed(arguments):
    def outcome(output):
        command, buffered = [sys.executable, "-m", "anytok", *arguments], os.environ | {"PYTHONUNBUFFERED": ""}
        done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, env=buffered, check=False)
        return done.returncode, done.stderr.count(b"\n")

    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as unread, open("/dev/full", "wb") as full:
        assert (outcome(unread), outcome(full)) == ((141, 0), (1, 1))


@pytest.mark.parametrize("stream", ["stdin", "stdout"])
def test_a_closed_standard_stream_is_named(stream, capsys, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, stream, None)
        assert main(["count", "-t", str(zoo.folder("gpt2"))]) == 1
    assert "put is closed" in capsys.readouterr().err


def test_a_pointer_is_refused_through_a_pipe_but_is_text_as_an_argument(run):
    pointer = "version https://git-lfs.github.com/spec/v1"
    assert "git lfs pull" in run("count", stdin=pointer.encode("utf-8-sig"), status=1)
    assert run("decode", run("encode", pointer)) == pointer


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_every_command_takes_odd_names(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    odd = "./-caf\udce9 [1]*\n\x1b"
    Path(f"{odd}.txt").write_text("0 1")
    Path(f"{odd}.json").write_text(json.dumps({"model": {"type": "BPE", "vocab": {"0": 0, "1": 1}, "merges": []}}))
    inputs = ["-t", f"{odd}.json", "-f", f"{odd}.txt", f"{odd}.txt"]
    for command, expected in [
        (["encode", *inputs], "0 1\n0 1\n"),
        (["decode", *inputs], "0 10 1"),
        (["count", *inputs], "4 total"),
        *((["compare", *inputs, layout], "caf") for layout in ("--json", "--csv", "--html", "--no-parse-special")),
        (["inspect", f"{odd}.json"], "2 ids"),
        (["convert", f"{odd}.json", odd], ""),
        (["diff", f"{odd}.json", odd], "the same"),
        (["corpus", f"{odd}.txt", "-t", odd, "-o", f"{odd}2", "--no-suffix", "--format", "datatrove"], "2 tokens"),
    ]:
        assert main(command) == 0, command
        output = capsys.readouterr().out
        assert expected in output and "\x1b" not in output, command


def test_count_takes_prose_as_text_but_never_a_mistyped_file(run):
    assert run("count", "Hello, world. And/or more.") == "9\n"
    for name in ("notes", "my notes.txt", "./my notes"):
        assert "there is no file" in run("count", name, status=1)
    Path("my notes").write_text("one")
    assert run("count", "my notes") == "1\n"
