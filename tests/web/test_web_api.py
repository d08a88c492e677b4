"""The server and its JSON API."""

import json
import shutil
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import httpx
import pytest
import serving
import zoo

import anytok
from anytok import limits
from anytok.cli import main
from anytok.web import shelf

JSON = {"content-type": "application/json"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    for name in ("given", "private", "owner/private", "t5"):
        (folder / name).mkdir(parents=True)
        shutil.copy(zoo.folder("bert") / "tokenizer.json", folder / name)
    return folder


def connect(address):
    """It reuses no connection, since the server may close an idle one just as a request sets out on it."""
    fresh = httpx.Limits(keepalive_expiry=0)
    return httpx.Client(base_url=address, trust_env=False, verify=False, timeout=600, limits=fresh)


@pytest.fixture(scope="module")
def client(folder):
    with (
        serving.server(folder, "-t", "gpt-2", "./given", "--allow-host", "tokens.test") as address,
        connect(address) as client,
    ):
        yield client


def test_listens_on_loopback_and_serves_a_page_that_loads_nothing_from_elsewhere(client):
    assert client.base_url.host == "127.0.0.1"
    assert "default-src 'self'" in client.get("/").headers["content-security-policy"]
    assert {"/tokenize", "/detokenize", "/api/compare"} <= set(client.get("/openapi.json").json()["paths"])
    assert {"gpt-4", "llama-3", "qwen3"} <= set(client.get("/api/setup").json()["names"])


def test_tokenize_and_detokenize(client):
    assert client.post("/tokenize", json={"text": "Hello, world"}).json() == {"count": 3, "ids": [15496, 11, 995]}
    assert client.post("/tokenize", json={"text": "hi", "tokenizer": "./given"}).json()["ids"] == [101, 7632, 102]
    assert client.post("/detokenize", json={"ids": [15496, 11, 995]}).json() == {"text": "Hello, world"}


def test_compare_gives_what_the_library_gives(client):
    text = "Héllo 😀\r\n世界"
    failed, *served = client.post("/api/compare", json={"text": text, "tokenizers": ["qwen3", "bert", "gpt-2"]}).json()
    assert "ANYTOK_PATH" in failed["error"]
    assert served[1].pop("vocabulary")["201"] == ["č", "0d"]
    del served[0]["vocabulary"]
    assert served == anytok.compare(text, {"bert": zoo.folder("bert"), "gpt-2": zoo.folder("gpt2")}).to_list()


def test_a_window_limits_the_pieces_and_not_the_figures(client):
    entry = client.post("/api/compare", json={"text": "one two three", "start": 4, "end": 6}).json()[0]
    assert (entry["count"], [piece["text"] for piece in entry["pieces"]]) == (3, [" two"])


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/tokenize", "{", 422, "JSON"),
        ("/tokenize", "{}", 422, "body.text"),
        ("/tokenize", '{"text": "a", "parse_specials": true}', 422, "parse_specials"),
        ("/tokenize", '{"text": "a", "tokenizer": "gtp-2"}', 400, "did you mean"),
        ("/tokenize", r'{"text": "a", "tokenizer": "\ud800"}', 422, "tokenizer"),
        ("/detokenize", '{"ids": [50257]}', 400, "50257"),
        ("/detokenize", '{"ids": [-1]}', 400, "-1"),
        ("/detokenize", f'{{"ids": [{10**30}]}}', 400, "vocabulary"),
        ("/api/compare", json.dumps({"text": "a", "tokenizers": ["bert"] * 33}), 422, "32"),
        ("/api/table", '{"texts": {"a": "b"}, "baseline": "c"}', 400, "baseline"),
    ],
)
def test_a_bad_request_gets_its_cause(client, path, body, status, cause):
    reply = client.post(path, content=body, headers=JSON)
    assert reply.status_code == status
    assert cause in reply.json()["error"]


def test_a_lone_surrogate_is_a_replacement_character(client):
    reply = client.post("/api/compare", content=r'{"text": "a\ud800"}', headers=JSON)
    assert "".join(piece["text"] for piece in reply.json()[0]["pieces"]) == "a\ufffd"


def test_a_request_cannot_name_a_path(client, folder):
    for name in ("private", "./private", "owner/private", "private/tokenizer.json", "given", str(folder / "private")):
        assert client.post("/api/load", json={"tokenizer": name}).status_code == 400
    assert client.post("/api/load", json={"tokenizer": "t5"}).json()["algorithm"] == "Unigram"


def test_checks_the_host_and_the_origin(client):
    for host, status in {"localhost:1": 200, "[::1]": 200, "tokens.test": 200, "localhost.other.test": 400}.items():
        assert client.get("/", headers={"host": host}).status_code == status
    assert client.post("/tokenize", json={"text": "a"}, headers={"origin": "http://other.test"}).status_code == 403
    assert client.post("/tokenize", content='{"text": "a"}', headers={"content-type": "text/plain"}).status_code == 415


def test_limits_the_size_of_a_request_and_of_a_reply(client):
    body = b'{"text": "a"}'.ljust(limits.MAX_REQUEST_BYTES)
    assert client.post("/tokenize", content=body, headers=JSON).status_code == 200
    for content in (body + b" ", iter([body, b" "])):
        reply = client.post("/tokenize", content=content, headers=JSON)
        assert (reply.status_code, "8 MiB" in reply.json()["error"]) == (413, True)
    assert client.post("/api/compare", json={"text": "a " * (limits.MAX_REPLY_CHARS // 3)}).status_code == 413


def test_survives_a_bounded_load(client):
    gpt2 = anytok.load(zoo.folder("gpt2"))

    def work(number):
        text = f"Request {number} 世界 " * (5000 if number % 40 == 0 else 20)
        ids = gpt2.encode(text)
        body = {"text": text, "tokenizers": ["gpt-2", "bert", "t5"], "end": 500}
        with connect(client.base_url) as own:
            assert own.post("/api/compare", json=body).json()[0]["count"] == len(ids)
            assert own.post("/tokenize", json={"text": text}).json()["ids"] == ids
            assert own.post("/detokenize", json={"ids": ids}).json()["text"] == text

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(160)))


def test_each_name_is_loaded_once_and_the_oldest_is_dropped(monkeypatch):
    loads, everyone = [], threading.Barrier(8, timeout=600)

    class Awaited(Future):
        def result(self):
            if not self.done():
                everyone.wait()
            return super().result()

    def load_name(name):
        if not loads:
            everyone.wait()  # so the first load ends only when seven others have asked for it
        loads.append(name)
        return name

    monkeypatch.setattr(shelf, "Future", Awaited)
    monkeypatch.setattr(shelf, "load_name", load_name)
    monkeypatch.setattr(limits, "MAX_SERVED_TOKENIZERS", 2)
    held = shelf.Shelf(["unused"])
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(held.get, "a" * 8)) == {"a"}
    for name in "bacab":
        held.get(name)
    assert loads == ["a", "b", "c", "b"]


def test_a_taken_port_and_a_missing_extra_are_explained(client, capsys, monkeypatch):
    assert main(["ui", "--no-browser", "--port", str(client.base_url.port)]) == 1
    assert "--port" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert main(["ui"]) == 1
    assert ".[ui]" in capsys.readouterr().err
