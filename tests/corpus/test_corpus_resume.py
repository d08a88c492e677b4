"""Nothing is lost, and nothing is overwritten."""

import gzip
import json
import os
import signal
import subprocess
import sys

import pytest
import shards
import zoo

from anytok import TokenizerError
from anytok.corpus import read_manifest, unit, write_shards
from anytok.corpus.writing.folder import Folder
from anytok.corpus.writing.outlets import ShardOutlet

DOCUMENTS = shards.texts(600)
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL and resource limits")


@pytest.fixture
def run(tmp_path):
    inputs = [tmp_path / "a.jsonl", tmp_path / "b.jsonl.gz"]
    inputs[0].write_bytes(shards.jsonl(DOCUMENTS[:400]))
    inputs[1].write_bytes(gzip.compress(shards.jsonl(DOCUMENTS[400:])))

    def run(name="out", tokenizer=None, inputs=inputs, **options):
        options = {"shard_size": 15_000} | options
        return write_shards(inputs, tokenizer or shards.tokenizer(), tmp_path / name, **options)

    def in_process(preamble, *options, **environment):
        code = f"{preamble}; from anytok.cli import main; raise SystemExit(main())"
        arguments = ["corpus", *inputs, "-t", zoo.folder("gpt2"), "-o", tmp_path / "out", "--shard-size", "15kB"]
        environment |= os.environ | {"PYTHONPATH": shards.IMPORT_PATH}
        # Under a limit on the size of files, Python may leave a cut-off .pyc behind.
        command = [sys.executable, "-B", "-c", code, *arguments, *options]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    run.inputs, run.in_process = inputs, in_process
    return run


@pytest.fixture
def interrupted(run, monkeypatch):
    publish = ShardOutlet.publish

    def publish_some(shard):
        if shard.unit == 3:
            raise KeyboardInterrupt
        return publish(shard)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ShardOutlet, "publish", publish_some)
        run()


@posix
@pytest.mark.parametrize("in_gzip", [False, True])
def test_a_killed_run_resumes_to_the_same_bytes(run, tmp_path, in_gzip):
    whole = run("whole", threads=1)
    assert whole.shards[-1].name.endswith("2")
    victim = whole.shards[-1 if in_gzip else 4].name + ".bin"
    killed = run.in_process("import dying", DIE_AT=victim, DIED=str(tmp_path / "died"))
    assert killed.returncode == -signal.SIGKILL
    left = {path: path.stat().st_ino for path in (tmp_path / "out").glob("shard-*")}
    assert left and not read_manifest(tmp_path / "out").complete
    assert all(path.read_bytes() == (tmp_path / "whole" / path.name).read_bytes() for path in left)
    run(threads=5)
    assert shards.contents(tmp_path / "out") == shards.contents(tmp_path / "whole")
    assert left == {path: path.stat().st_ino for path in left}


@posix
@pytest.mark.parametrize("format", ["megatron", "parquet"])
def test_a_full_disk_is_one_line_and_resumes(run, tmp_path, format):
    run("whole", format=format)
    limit = max(path.stat().st_size for path in (tmp_path / "whole").glob("shard-*")) - 1
    preamble = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    failed = run.in_process(preamble, "--format", format)
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1), failed.stderr
    assert "make room, and run the same command" in failed.stderr
    run(format=format)
    assert shards.contents(tmp_path / "out") == shards.contents(tmp_path / "whole")


def test_finished_units_are_not_read_again(run, interrupted, monkeypatch):
    read_blocks, starts = unit.read_blocks, []
    monkeypatch.setattr(unit, "read_blocks", lambda piece, *rest: starts.append(piece) or read_blocks(piece, *rest))
    run()
    assert starts and all(piece.input or piece.start > 30_000 for piece in starts)
    starts.clear()
    run()
    assert not starts


@pytest.mark.parametrize("complete", [False, True])
def test_a_changed_job_is_refused(run, interrupted, tmp_path, complete):
    if complete:
        run()
    before = shards.contents(tmp_path / "out")
    for change, message in [
        ({"tokenizer": shards.tokenizer().with_tokens(["<new>"])}, "tokenizer has changed"),
        ({"format": "nanogpt"}, "option format"),
        ({"suffix": []}, "option suffix"),
        ({"shard_size": 15_001}, "option shard_size"),
        ({"inputs": run.inputs[::-1]}, "inputs have changed.*out of order"),
        ({"inputs": run.inputs[:1]}, r"inputs have changed \(.*b\.jsonl\.gz is missing"),
    ]:
        with pytest.raises(TokenizerError, match=message):
            run(**change)
    run.inputs[0].write_bytes(run.inputs[0].read_bytes().replace(b"Hello", b"Howdy"))
    with pytest.raises(TokenizerError, match=r"inputs have changed \(.*a\.jsonl"):
        run()
    assert shards.contents(tmp_path / "out") == before


@pytest.mark.parametrize("complete", [False, True])
def test_a_change_that_keeps_the_size_and_time_is_noticed(run, interrupted, complete):
    if complete:
        run()
    path, status = run.inputs[0], run.inputs[0].stat()
    path.write_bytes(path.read_bytes().replace(b"a", b"b", 1))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(TokenizerError, match=r"a\.jsonl has other content"):
        run()


def test_an_input_that_changes_during_the_run_is_refused(run, monkeypatch):
    claim = Folder.replace_manifest
    monkeypatch.setattr(
        Folder, "replace_manifest", lambda *arguments: run.inputs[0].write_bytes(b"") or claim(*arguments)
    )
    with pytest.raises(TokenizerError, match="changed during the run"):
        run()


@pytest.mark.parametrize("complete", [False, True])
def test_a_missing_shard_is_written_again(run, interrupted, tmp_path, complete):
    run("whole")
    if complete:
        run()
    (tmp_path / "out/shard-000001-00000.idx").unlink()
    run()
    assert shards.contents(tmp_path / "out") == shards.contents(tmp_path / "whole")


@pytest.mark.parametrize("name", ["manifest.json", "shard-000000-00000.bin"])
def test_anothers_files_are_left_alone(run, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_bytes(b"{}")
    with pytest.raises(TokenizerError, match="folder"):
        run()
    assert shards.contents(tmp_path / "out") == {name: b"{}"}


def test_a_file_that_took_a_shards_name_meanwhile_is_left_alone(run, interrupted, tmp_path):
    (tmp_path / "out/shard-000003-00000.bin").write_bytes(b"mine")
    with pytest.raises(TokenizerError, match="move it away"):
        run()
    assert (tmp_path / "out/shard-000003-00000.bin").read_bytes() == b"mine"


def test_two_runs_do_not_share_a_folder(run, tmp_path):
    with Folder(tmp_path / "out").locked(), pytest.raises(TokenizerError, match="another run"):
        run()


def test_a_first_version_manifest_opens_and_a_later_one_is_refused(tmp_path):
    stored = """{"kind": "anytok corpus", "version": 1, "complete": true, "documents": 1, "tokens": 2,
    "tokenizer": {"name": "t", "fingerprint": "00", "vocab_size": 9}, "plan": "00", "unknown": 0,
    "options": {"format": "nanogpt", "dtype": "uint16", "field": "text", "lines": false, "prefix": [], "suffix": [8],
                "shard_size": 99, "skip_bad": true},
    "inputs": [{"name": "/a.jsonl", "format": "jsonl", "size": 20, "stamp": "1.5"}],
    "shards": [{"name": "s", "unit": 0, "documents": 1, "tokens": 2, "inputs": [{"input": 0, "first": 1, "last": 2}],
                "files": [{"name": "s.bin", "size": 4, "sha256": "00"}]}],
    "skipped": [{"input": 0, "file": "/a.jsonl", "line": 2, "reason": "r"}]}"""
    (tmp_path / "manifest.json").write_text(stored)
    assert read_manifest(tmp_path).shards[0].files[0].size == 4
    (tmp_path / "manifest.json").write_text(stored.replace('"version": 1', '"version": 99'))
    with pytest.raises(TokenizerError, match="upgrade anytok"):
        read_manifest(tmp_path)


@pytest.fixture
def encoded(monkeypatch):
    """The names of the files that are encoded."""
    read_blocks, names = unit.read_blocks, set()

    def read(piece, *rest):
        names.add(os.path.basename(piece.source.path))
        return read_blocks(piece, *rest)

    monkeypatch.setattr(unit, "read_blocks", read)
    return names


ARRANGEMENTS = [{}, {"max_length": 100, "pack": True}, {"shuffle": 1, "validation": 0.1}]


@pytest.mark.parametrize("options", ARRANGEMENTS)
def test_any_damaged_shard_is_written_again(run, tmp_path, options):
    manifest = run(**options)
    whole = shards.contents(tmp_path / "out")
    for shard in manifest.shards[0], manifest.shards[-1]:
        victim = tmp_path / "out" / shard.files[0].name
        victim.write_bytes(bytes(victim.stat().st_size))
        run(**options)
        assert shards.contents(tmp_path / "out") == whole


@posix
@pytest.mark.parametrize("victim", [".anytok/train-2-0.run", "train/shard-000006-00000.bin"])
def test_a_killed_shuffle_resumes_to_the_same_bytes(run, tmp_path, victim):
    options = {"shuffle": 1, "validation": 0.1, "max_length": 100, "pack": True}
    run("whole", **options)
    flags = ["--shuffle", "1", "--validation", "0.1", "--max-length", "100", "--pack"]
    assert (
        run.in_process("import dying", *flags, DIE_AT=victim, DIED=str(tmp_path / "died")).returncode == -signal.SIGKILL
    )
    run(**options)
    assert shards.contents(tmp_path / "out") == shards.contents(tmp_path / "whole")


@posix
def test_the_workers_of_a_killed_run_end_with_it(run, tmp_path):
    """They hold its lock and its pipes, so otherwise this would wait for ever."""
    run.inputs[1:] = []
    run.inputs[0].write_text("".join(json.dumps(record) + "\n" for record in shards.conversations(100)))
    preamble = "import dying, anytok.corpus.runners as runners; runners._LEAST_FOR_PROCESSES = 0"
    flags = ["--chat", "-t", zoo.folder("smollm2"), "--threads", "2"]
    killed = run.in_process(preamble, *flags, DIE_AT="shard-000001-00000.parquet", DIED=str(tmp_path / "died"))
    assert killed.returncode == -signal.SIGKILL
    assert run(tokenizer=shards.tokenizer("smollm2"), chat=True).documents == 100


@pytest.mark.parametrize("options", ARRANGEMENTS[:2])
def test_new_files_are_added_without_redoing_the_rest(run, tmp_path, encoded, options):
    first = run(**options)
    for name in ("0.jsonl", "c.jsonl"):
        (tmp_path / name).write_bytes(shards.jsonl(DOCUMENTS[:50]))
        encoded.clear()
        manifest = run(inputs=f"{tmp_path}/*.jsonl*", **options)
        assert encoded == {name} and manifest.shards[: len(first.shards)] == first.shards
    assert manifest.documents == 700 and run(inputs=f"{tmp_path}/*.jsonl*", **options) == manifest
    if not options:
        assert shards.read(tmp_path / "out") == shards.expected(DOCUMENTS + DOCUMENTS[:50] * 2)


def test_a_shuffled_folder_takes_no_new_file(run, tmp_path):
    run(inputs=run.inputs[:1], shuffle=1)
    with pytest.raises(TokenizerError, match=r"b\.jsonl\.gz is new, and a shuffle"):
        run(shuffle=1)


@pytest.mark.parametrize("complete", [False, True])
def test_touching_and_moving_redo_nothing(run, interrupted, tmp_path, encoded, complete):
    run("whole")
    if complete:
        run()
    (tmp_path / "moved").mkdir()
    inputs = [path.rename(tmp_path / "moved" / path.name) for path in run.inputs]
    for path in inputs:
        os.utime(path, (1, 1))
    first = (tmp_path / "out").rename(tmp_path / "there") / "shard-000000-00000.bin"
    before = first.stat()
    encoded.clear()
    manifest = run("there", inputs=inputs)
    assert bool(encoded) != complete and first.stat().st_mtime_ns == before.st_mtime_ns
    assert manifest.shards == read_manifest(tmp_path / "whole").shards and manifest.inputs[0].name == str(inputs[0])


@pytest.mark.parametrize("added", [False, True])
@pytest.mark.parametrize("mended", [False, True])
def test_the_file_that_stopped_a_run_may_be_mended_or_left_out(run, tmp_path, encoded, added, mended):
    if added:
        run()
    bad = tmp_path / "c.jsonl"
    bad.write_bytes(shards.jsonl(DOCUMENTS[:300]) + b"?\n")
    with pytest.raises(TokenizerError, match="line 301"):
        run(inputs=[*run.inputs, bad])
    bad.write_bytes(shards.jsonl(DOCUMENTS[100:300]))
    encoded.clear()
    manifest = run(inputs=run.inputs + [bad] * mended)
    assert "a.jsonl" not in encoded and manifest.complete
    assert shards.read(tmp_path / "out") == shards.expected(DOCUMENTS + DOCUMENTS[100:300] * mended)
