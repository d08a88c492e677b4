import json
import os
import subprocess
import sys
import tempfile

import pytest
import ray_instance
import shards
from trained import prose


@pytest.mark.skipif(sys.platform != "linux", reason="reserves ports as Linux allows")
def test_ray_gives_the_same_tokenizer_and_report(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(shards.jsonl(prose(0)) + b"broken\n")
    (tmp_path / "b.txt").write_bytes("".join(prose(1)).encode())
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("RAY_", "OTEL_"))}
    environment |= ray_instance.ENVIRONMENT | {"no_proxy": "*", "NO_PROXY": "*", "no_grpc_proxy": "127.0.0.1"}
    environment |= {"PYTHONPATH": shards.IMPORT_PATH, "DIE_AT": "never", "DIED": str(tmp_path / "died")}

    def train(*options):
        command = [sys.executable, "-m", "anytok", "train", "a.jsonl", "b.txt", "--weights", "1,0.5", "--skip-bad"]
        command += ["--vocab-size", "900", "-o", "new", "--force", "--json", *options]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout), (tmp_path / "new/tokenizer.json").read_bytes()

    local = train()
    assert local[0]["skipped"] == 1
    # The paths of Ray's sockets must be short. Its agents may still write logs as the folder goes.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        start = [sys.executable, ray_instance.__file__, folder]
        with subprocess.Popen(start, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as ray:
            address = ray.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            assert train("--ray", address) == local
