"""Object stores, the Hub and web servers, each a stand-in on 127.0.0.1."""

import gzip
import io
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shards
import zoo

from anytok import TokenizerError
from anytok.corpus import Dataset, open_shards, write_shards
from anytok.corpus.writing.outlets import ShardOutlet

DOCUMENTS = shards.texts(100)
CLEAN = shards.jsonl(DOCUMENTS)
_sink = io.BytesIO()
pq.write_table(pa.table({"text": DOCUMENTS}), _sink)
FILES = {"a.jsonl": CLEAN, "b.jsonl.gz": gzip.compress(CLEAN), "c.parquet": _sink.getvalue(), "d.csv": b"text\nHi\n"}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    from moto.server import ThreadedMotoServer

    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        nowhere = str(tmp_path_factory.mktemp("aws") / "none")
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        settings = {"EC2_METADATA_DISABLED": "true", "ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy"}
        settings |= {"CONFIG_FILE": nowhere, "SHARED_CREDENTIALS_FILE": nowhere, "DEFAULT_REGION": "us-east-1"}
        for name, value in settings.items():
            patch.setenv(f"AWS_{name}", value)
        patch.setenv("no_proxy", "*")
        server.start()
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        system = fsspec.filesystem("s3", use_listings_cache=False)
        assert system.s3.meta.endpoint_url.startswith("http://127.0.0.1:")
        system.call_s3("create_bucket", Bucket="bucket")
        yield system
        system.clear_instance_cache()
        server.stop()


def stored(store, folder):
    return {name.removeprefix(f"{folder}/"): store.cat_file(name) for name in store.find(folder)}


@pytest.mark.parametrize(
    "options",
    [{"format": "parquet"}, {"shuffle": 1, "validation": 0.2, "max_length": 50, "pack": True}],
    ids=["a", "b"],
)
def test_a_store_resumes_to_the_bytes_of_a_disk(store, tmp_path, monkeypatch, options):
    folder, publish = f"bucket/{tmp_path.name}", ShardOutlet.publish
    store.pipe_file(f"{folder}/in/a.jsonl", CLEAN)

    def run(output=f"s3://{folder}/out"):
        return write_shards(f"s3://{folder}/in", shards.tokenizer(), output, shard_size=8000, **options)

    def publish_some(outlet):
        if outlet.unit % 2:
            raise KeyboardInterrupt
        publish(outlet)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ShardOutlet, "publish", publish_some)
        run()
    manifest = run()
    run(tmp_path)
    whole = {name: content for name, content in shards.contents(tmp_path).items() if content is not False}
    assert stored(store, f"{folder}/out") == whole
    opened, local = open_shards(f"s3://{folder}/out"), open_shards(tmp_path)
    assert all(opened[at].ids.tolist() == local[at].ids.tolist() for at in (0, 7, -1))

    victim = manifest.shards[0].files[0]
    store.pipe_file(f"{folder}/out/{victim.name}", bytes(victim.size))
    with pytest.raises(TokenizerError, match="is damaged"):
        opened.verify()
    run()
    assert stored(store, f"{folder}/out") == whole


def test_a_missing_bucket_is_named(store, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(CLEAN)
    with pytest.raises(TokenizerError, match=r"cannot write to s3://missing/out.*bucket"):
        write_shards(tmp_path / "a.jsonl", shards.tokenizer(), "s3://missing/out")


class Site(BaseHTTPRequestHandler):
    """The Hub's dataset org/set, and under /stream/ the same files with no length."""

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        entries = [
            {"type": "file", "path": name, "size": len(content), "oid": "0" * 40} for name, content in FILES.items()
        ]
        asked = unquote(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode())
        if "/paths-info/" in path:
            content = json.dumps([entry for entry in entries if entry["path"] in asked]).encode()
        elif path.startswith("/api/datasets/org/set"):
            content = json.dumps(entries if "/tree/" in path else {"id": "org/set", "sha": "0" * 40}).encode()
        elif (content := FILES.get(path.rpartition("/")[2])) is None:
            return self.send_error(404)
        first, _, last = self.headers.get("Range", "").removeprefix("bytes=").partition("-")
        self.send_response(206 if first else 200)
        content = content[int(first or 0) : int(last or len(content)) + 1]
        if not path.startswith("/stream/"):
            self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return self.wfile.write(content * (self.command != "HEAD"))

    do_HEAD = do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_url_with_no_length(site, tmp_path):
    write_shards([f"{site}/stream/a.jsonl", f"{site}/stream/b.jsonl.gz"], shards.tokenizer(), tmp_path, shard_size=3000)
    assert shards.read(tmp_path) == shards.expected(DOCUMENTS * 2)
    assert list(Dataset([f"{site}/c.parquet", f"{site}/stream/d.csv", f"{site}/a.jsonl"])) == [
        *DOCUMENTS,
        "Hi",
        *DOCUMENTS,
    ]
    with pytest.raises(TokenizerError, match="gives no length"):
        list(Dataset(f"{site}/stream/c.parquet"))


def test_a_dataset_on_the_hub(site, tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {
        "HF_ENDPOINT": site,
        "HF_HOME": str(tmp_path / "home"),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "no_proxy": "*",
    }
    inputs = ["hf://datasets/org/set/*.jsonl*", "hf://datasets/org/set/c.parquet"]
    command = [sys.executable, "-m", "anytok", "corpus", *inputs, "-t", zoo.folder("gpt2"), "-o", tmp_path / "out"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert shards.read(tmp_path / "out") == shards.expected(DOCUMENTS * 3)
