"""The server and its JSON API."""

import json
import shutil
import subprocess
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
    assert client.post("/api/compare", json={"text": "a " * (limits.MAX_REPLY_TOKENS // 2 + 1)}).status_code == 413


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a," * 4_000_000, "no blank"), (" " * 3_000_000, "only blanks"), ("\ufdfa " * 300_000, "normalized")],
    ids=["word", "blanks", "growth"],
)
def test_refuses_a_text_that_could_take_too_much_memory(client, text, cause):
    reply = client.post("/api/compare", json={"text": text, "end": 10})
    assert (reply.status_code, cause in reply.json()["error"]) == (413, True)


@pytest.mark.own_allocator
def test_the_largest_requests_take_under_500_mb():
    code = """import sys
from pathlib import Path
from fastapi.testclient import TestClient
from anytok.web import create_app

client = TestClient(create_app(sys.argv[1:]), "http://localhost")
line = "a," * 500 + "\\n"
assert client.post("/api/compare", json={"text": line * 3000}).status_code == 413
assert client.post("/api/compare", json={"text": line * 3000, "end": 9}).json()[0]["count"] == 3_003_000
assert "8,008,000 tokens" in client.post("/api/compare", json={"text": line * 8000}).json()[0]["error"]
assert "8,008,000 tokens" in client.post("/api/table", json={"texts": {"a": line * 8000}}).json()[0]["error"]
chat = {"messages": [{"role": "user", "content": "1" * 1_000_000}]}
assert "tokens are over" in client.post("/api/chat", json=chat).json()[0]["error"]
print(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])"""
    peak_kb = subprocess.check_output([sys.executable, "-c", code, zoo.folder("smollm2")])
    assert int(peak_kb) < 500_000


def test_a_long_reply_is_whole(client):
    text = "word, " * 20_000
    [entry] = client.post("/api/compare", json={"text": text, "tokenizers": ["gpt-2"]}).json()
    assert "".join(piece["text"] for piece in entry["pieces"]) == text
    assert entry["ids"] == anytok.load(zoo.folder("gpt2")).encode(text)


def test_a_span_has_its_own_changes_or_else_the_first(client):
    def changed(start):
        body = {"text": f"{'a ' * 200}B {'a ' * 200}C", "tokenizers": ["bert"], "start": start, "end": start + 100}
        return [
            (change["start"], change["after"]) for change in client.post("/api/compare", json=body).json()[0]["changes"]
        ]

    assert [changed(start) for start in (0, 350, 600, 750)] == [[(400, "b")]] * 3 + [[(802, "c")]]


def test_chat_gives_what_the_library_gives(client):
    messages = [{"role": "user", "content": "Hi 😀"}, {"role": "assistant", "content": "Hello"}]
    chat = anytok.load(zoo.folder("smollm2")).chat(messages)
    body = {"messages": messages, "tokenizers": ["smollm2", "bert"]}
    served, failed = client.post("/api/chat", json=body).json()
    assert (served["ids"], served["learnt_tokens"]) == (chat.ids, sum(chat.assistant_mask))
    assert "".join(piece["text"] for piece in served["pieces"]) == chat.text
    assert failed["error"].startswith("this tokenizer has no chat template;")
    spans = ({"end": 12}, {"start": 12})
    halves = [client.post("/api/chat", json=body | span).json()[0]["ids"] for span in spans]
    assert halves == [chat.ids[:1], chat.ids[1:]]
    assert (
        client.post("/api/chat", json=body | {"format": "csv"}).text.splitlines()[1].startswith(f"smollm2,{len(chat)},")
    )


@pytest.mark.parametrize(
    "body",
    [
        {"messages": []},
        {"messages": [{}]},
        {"messages": [{"role": 1, "content": {"a": 2}}]},
        {"messages": [{"role": "assistant", "content": "a", "tool_calls": 7}]},
        {"messages": [{"role": "user", "content": "a"}], "variables": {"messages": 1}},
    ],
)
def test_a_bad_conversation_is_its_tokenizers_error(client, body):
    assert client.post("/api/chat", json=body | {"tokenizers": ["qwen2.5"]}).json()[0]["error"]


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (json.dumps("a " * 600_000), 413, "over 1 MiB"),
        (json.dumps("\ufdfa" * 40_000), 413, "over 1 MiB"),
        ("[" * 200 + "0," * 2000 + "0" + "]" * 200, 413, "over 1 MiB"),
        (r'"\ud800"', 422, "surrogate"),
    ],
    ids=["long", "growing", "deep", "surrogate"],
)
def test_a_conversation_is_measured_as_a_template_would_write_it(client, content, status, cause):
    reply = client.post(
        "/api/chat", content=f'{{"messages": [{{"role": "user", "content": {content}}}]}}', headers=JSON
    )
    assert (reply.status_code, cause in reply.json()["error"]) == (status, True)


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
    loads, everyone = [], threading.Barrier(9, timeout=600)

    class Awaited(Future):
        def exception(self):
            if not loads:
                everyone.wait()
            return super().exception()

    def load_name(name):
        if not loads:
            everyone.wait()  # so the first load ends only when all eight have asked for it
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


def test_a_load_that_is_not_awaited_tells_its_failure_once(monkeypatch):
    asked, loads = threading.Event(), []

    def load_name(name):
        asked.wait()
        loads.append(name)
        if len(loads) == 1:
            raise anytok.TokenizerError("not yet")
        return name

    monkeypatch.setattr(shelf, "load_name", load_name)
    held = shelf.Shelf(["unused"])
    assert held.get_if_loaded("a") is None
    asked.set()
    with pytest.raises(anytok.TokenizerError, match="not yet"):
        held.get("a")
    assert held.get("a") == held.get_if_loaded("a") == "a"


def test_a_taken_port_and_a_missing_extra_are_explained(client, capsys, monkeypatch):
    assert main(["ui", "--no-browser", "--port", str(client.base_url.port)]) == 1
    assert "--port" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert main(["ui"]) == 1
    assert ".[ui]" in capsys.readouterr().err
