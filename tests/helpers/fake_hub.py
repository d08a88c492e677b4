"""A stand-in for the Hub on this machine, which is the only address that a test that uses it may reach."""

import hashlib
import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import huggingface_hub
import pytest

from anytok.sources import locate, openai

OLD, NEW = "a" * 40, "b" * 40
GPT2 = "openai-community/gpt2"


class Handler(BaseHTTPRequestHandler):
    """As much of the Hub as its client needs, and plain files."""

    def do_GET(self):
        server, path = self.server, unquote(urlsplit(self.path).path)
        server.requests.append(path)
        if server.down:
            return self.answer(502)
        if refusal := server.refusals.get(path.rpartition("/")[2], server.refusals.get("*")):
            return self.answer(refusal[0], headers={"X-Error-Message": refusal[1]})
        if path in server.plain:
            return self.answer(200, server.plain[path])
        if path.startswith("/api/") and not server.has_api:
            return self.answer(404)
        route = path.removeprefix("/api/models").replace("refs/pr/7", "main").replace("/t5-base", "/team/model")
        owner, name, _, revision, file = [*route[1:].split("/", 4), "", "", ""][:5]
        repository = f"{owner}/{name}"
        commit = server.main if revision in ("", "main") else revision
        if repository not in (GPT2, "team/model", "team/gated"):
            return self.answer(401, headers={"X-Error-Code": "RepoNotFound"})
        if commit not in server.commits:
            return self.answer(404, headers={"X-Error-Code": "RevisionNotFound"})
        files = server.commits[commit]
        if path.startswith("/api/"):
            listing = {"id": repository, "sha": commit, "siblings": [{"rfilename": file} for file in files]}
            return self.answer(200, json.dumps(listing).encode())
        if name == "gated" and self.headers["Authorization"] != "Bearer let-me-in":
            return self.answer(401, headers={"X-Error-Code": "GatedRepo"})
        if file not in files:
            return self.answer(404, headers={"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        headers = {"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha1(files[file][:99_999]).hexdigest()}"'}
        if self.headers["Range"] and server.has_ranges:
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            return self.answer(206, files[file][first : last + 1], headers)
        return self.answer(200, files[file], headers)

    def do_HEAD(self):
        self.do_GET()

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.server.bytes_offered += len(body)
            with suppress(ConnectionError):
                self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def allow_only(address, monkeypatch):
    look_up = socket.getaddrinfo

    def guarded(host, port, *arguments, **options):
        if (host, port) != address:
            pytest.fail(f"a request for {host}:{port} would leave the test's own server")
        return look_up(host, port, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


def forget_connections():
    """The call has another name before huggingface_hub 1.0."""
    (getattr(huggingface_hub, "close_session", None) or huggingface_hub.utils.reset_sessions)()


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        others = {"model.safetensors": b"w", "tokenization_x.py": b"code", "tokenizer.model": b"m"}
        server.commits = {
            OLD: {"tokenizer.json": b"old", "tokenizer_config.json": b"{}", **others},
            NEW: {"tokenizer.json": b"new", "additional_chat_templates/rag.jinja": b"R"},
        }
        server.main, server.plain, server.requests, server.down = OLD, {}, [], False
        server.has_api, server.has_ranges, server.bytes_offered = True, True, 0
        server.refusals = {}  # a status and a message, by the last part of the path or for "*"
        address = f"http://127.0.0.1:{server.server_port}"
        allow_only(server.server_address, monkeypatch)
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", address)
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        for module in ("constants", "file_download"):  # older releases keep a copy in the second
            monkeypatch.setattr(f"huggingface_hub.{module}.HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(openai, "ADDRESS", f"{address}/encodings/")
        monkeypatch.setattr(openai, "_TIMEOUT_SECONDS", 600)
        for name in ("ETAG", "DOWNLOAD"):
            monkeypatch.setattr(f"huggingface_hub.constants.HF_HUB_{name}_TIMEOUT", 600)
        monkeypatch.setenv("HF_ENDPOINT", address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        forget_connections()
        for name in ("HF_HUB_CACHE", "TIKTOKEN_CACHE_DIR", "ANYTOK_CACHE"):
            monkeypatch.setenv(name, str(tmp_path / name))
        for name in ("ANYTOK_PATH", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"):
            monkeypatch.delenv(name, raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
        forget_connections()


def content(source, revision=None, token=None):
    return Path(locate(source, revision, token).path).read_bytes()
