import gzip
import json
import os
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
import ray_instance
import shards
import zoo

from anytok import TokenizerError
from anytok.corpus import count_tokens, driver, runners, write_shards

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="kills with SIGKILL, and reserves ports as Linux allows"
)


@pytest.fixture(scope="module")
def cluster():
    """Runs `anytok corpus` on an instance whose first worker to finish unit 2 is killed."""
    # The paths of Ray's sockets must be short. Its agents may still write logs as the folder goes.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("RAY_", "OTEL_"))}
        environment |= ray_instance.ENVIRONMENT | {"no_proxy": "*", "NO_PROXY": "*", "no_grpc_proxy": "127.0.0.1"}
        environment |= {"DIE_AT": "shard-000002-00000.bin", "DIED": f"{folder}/died"}
        environment["PYTHONPATH"] = shards.IMPORT_PATH
        start = [sys.executable, Path(shards.__file__).with_name("ray_instance.py"), folder]
        with subprocess.Popen(start, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as ray:
            address = ray.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")

            def run(*arguments):
                command = [sys.executable, "-m", "anytok", "corpus", "-t", zoo.folder("gpt2"), *arguments]
                return subprocess.run(
                    [*command, "--ray", address], env=environment, capture_output=True, text=True, check=False
                )

            run.died = Path(environment["DIED"])
            yield run


def test_ray_gives_the_same_bytes_though_a_worker_is_killed(cluster, tmp_path):
    documents = shards.texts(1000)
    inputs = [tmp_path / "a.jsonl", tmp_path / "b.jsonl.gz"]
    inputs[0].write_bytes(shards.jsonl(documents[:700]) + b"broken\n")
    inputs[1].write_bytes(gzip.compress(shards.jsonl(documents[700:])))
    write_shards(inputs, shards.tokenizer(), tmp_path / "local", shard_size=20_000, skip_bad=True)

    done = cluster(*inputs, "-o", tmp_path / "ray", "--shard-size", "20kB", "--skip-bad")

    assert done.returncode == 0, done.stderr
    assert cluster.died.exists()
    assert shards.contents(tmp_path / "ray") == shards.contents(tmp_path / "local")
    assert shards.read(tmp_path / "ray") == shards.expected(documents)


def test_ray_shuffles_and_packs_conversations_to_the_same_bytes(cluster, tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in shards.conversations(200)))
    options = {"max_length": 512, "shuffle": 7, "validation": 0.1, "shard_size": 20_000}
    write_shards(path, shards.tokenizer("smollm2"), tmp_path / "local", chat=True, pack=True, **options)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    done = cluster(path, "-t", zoo.folder("smollm2"), "-o", tmp_path / "ray", "--chat", "--pack", *flags)
    assert done.returncode == 0, done.stderr
    assert shards.contents(tmp_path / "ray") == shards.contents(tmp_path / "local")


def test_a_nodes_copy_may_have_another_time_but_not_other_bytes(tmp_path, monkeypatch):
    path, copy = tmp_path / "a.jsonl", tmp_path / "copy"
    path.write_bytes(shards.jsonl(["one"]))

    def on_another_node(function, shared, units, address):
        for unit in units:
            pieces = [piece._replace(source=piece.source._replace(path=str(copy))) for piece in unit.pieces]
            yield function(shared, unit._replace(pieces=pieces))

    monkeypatch.setattr(runners, "run_on_ray", on_another_node)
    monkeypatch.setattr(driver, "connected", nullcontext)
    copy.write_bytes(shards.jsonl(["two"]))
    os.utime(copy, (1, 1))
    with pytest.raises(TokenizerError, match=r"another version of .*a\.jsonl"):
        write_shards(path, shards.tokenizer(), tmp_path / "out", ray="auto")
    copy.write_bytes(path.read_bytes())
    os.utime(copy, (1, 1))
    write_shards(path, shards.tokenizer(), tmp_path / "out", ray="auto")
    assert shards.read(tmp_path / "out") == shards.expected(["one"])


def test_a_workers_error_is_one_line(cluster, tmp_path):
    path = tmp_path / "cut.jsonl.gz"
    path.write_bytes(gzip.compress(shards.jsonl(shards.texts(100)))[:-50])
    done = cluster(path, "--count-only")
    assert done.returncode == 1
    assert done.stderr.startswith(f"anytok: cannot read {path}")
    assert done.stderr.count("\n") == 1


class RayError(Exception):
    pass


@pytest.mark.parametrize("kind", [ConnectionError, ValueError, RuntimeError, RayError])
def test_each_way_in_which_joining_fails_is_one_line(kind, tmp_path, monkeypatch):
    def init(**options):
        raise kind("Versions differ:\n    Ray: 1\n    Python: 2\n")

    stand_in = SimpleNamespace(is_initialized=lambda: False, init=init, exceptions=SimpleNamespace(RayError=RayError))
    monkeypatch.setitem(sys.modules, "ray", stand_in)
    (tmp_path / "a.txt").write_text("a")
    with pytest.raises(TokenizerError, match=r"at auto \(Versions differ: Ray: 1 Python: 2\); check"):
        count_tokens(tmp_path / "a.txt", shards.tokenizer(), ray="auto")
