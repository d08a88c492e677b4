import gzip
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import ray_instance
import shards
import zoo

from anytok.corpus import write_shards

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="kills with SIGKILL")
TESTS = Path(__file__).parent


@pytest.fixture(scope="module")
def cluster():
    """Runs `anytok corpus` on an instance whose first worker to finish unit 2 is killed."""
    # The paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(prefix="ray") as folder:
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("RAY_", "OTEL_"))}
        environment |= ray_instance.ENVIRONMENT | {"no_proxy": "*", "NO_PROXY": "*", "no_grpc_proxy": "127.0.0.1"}
        environment |= {"PYTHONPATH": str(TESTS), "DIE_AT": "shard-000002-00000.bin", "DIED": f"{folder}/died"}
        start = [sys.executable, TESTS / "ray_instance.py", folder]
        with subprocess.Popen(start, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as ray:
            address = ray.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")

            def run(*arguments):
                command = [sys.executable, "-m", "anytok", "corpus", *arguments, "-t", zoo.folder("gpt2")]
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


def test_a_workers_error_is_one_line(cluster, tmp_path):
    path = tmp_path / "cut.jsonl.gz"
    path.write_bytes(gzip.compress(shards.jsonl(shards.texts(100)))[:-50])
    done = cluster(path, "--count-only")
    assert done.returncode == 1
    assert done.stderr.startswith(f"anytok: cannot read {path}")
    assert done.stderr.count("\n") == 1
