"""Subfolders, addresses, mirrors, GGUF repositories, and caches that other programs have filled."""

import json
from pathlib import Path

import pytest
from fake_hub import NEW, OLD, content
from gguf_samples import gguf_file, llama
from huggingface_hub import hf_hub_download

import anytok
from anytok import TokenizerError
from anytok.sources import locate, locate_name
from anytok.sources.hub import gguf

EXPIRED = 401, "Invalid credentials in Authorization header"


def cache_by_another_program(tmp_path, *names):
    for name in names:
        hf_hub_download("team/model", name, cache_dir=tmp_path / "HF_HUB_CACHE")


@pytest.mark.parametrize("refusal", [(429, ""), (502, ""), EXPIRED])
def test_a_cached_tokenizer_json_alone_does_not_stand_in(server, tmp_path, refusal):
    cache_by_another_program(tmp_path, "tokenizer.json")
    server.refusals["*"] = refusal
    with pytest.raises(TokenizerError, match=r"429|502|token"):
        content("team/model")


def test_a_copy_that_may_lack_a_template_stands_in_only_where_waiting_is_no_remedy(server, tmp_path):
    cache_by_another_program(tmp_path, "tokenizer.json", "tokenizer_config.json")
    server.refusals["*"] = 429, ""
    with pytest.raises(TokenizerError, match="429"):
        content("team/model")
    server.refusals["*"] = EXPIRED
    assert content("team/model") == b"old"


@pytest.mark.parametrize(("others", "is_whole"), [(["model.safetensors"], True), (["chat_template.jinja"], False)])
def test_the_clients_own_listing_says_whether_a_copy_is_whole(server, tmp_path, others, is_whole):
    cache_by_another_program(tmp_path, "tokenizer.json", "tokenizer_config.json")
    trees = tmp_path / "HF_HUB_CACHE/models--team--model/trees"
    trees.mkdir(exist_ok=True)
    files = dict.fromkeys(["tokenizer.json", "tokenizer_config.json", *others], 0)
    (trees / f"{OLD}.json").write_text(json.dumps({"files": files}))
    server.refusals["*"] = (429, "") if is_whole else EXPIRED
    if is_whole:
        assert content("team/model") == b"old"
    else:
        with pytest.raises(TokenizerError, match="token"):
            content("team/model")


def test_a_cached_private_repository_outlasts_its_token(server):
    content("team/gated", token="let-me-in")
    server.refusals["*"] = EXPIRED
    assert list(locate("team/gated", None, "expired").companions) == ["tokenizer_config.json"]


def test_a_mirror_needs_no_listing(server):
    server.has_api = False
    server.commits[NEW] = {"spiece.model": b"pieces", "config.json": b"{}", "additional_chat_templates/rag.jinja": b"R"}
    assert list(locate("team/model", None, None).companions) == ["tokenizer_config.json"]
    server.main = NEW
    files = locate("team/model", None, None)
    assert (Path(files.path).read_bytes(), files.is_model) == (b"pieces", True)
    assert list(files.companions) == ["config.json", "additional_chat_templates/rag.jinja"]
    server.commits["c" * 40] = {}
    with pytest.raises(TokenizerError, match="no team/model at the revision 'ccc"):
        content("team/model", "c" * 40)


def test_a_subfolder(server, tmp_path):
    server.commits[OLD] = {"text/tokenizer.json": b"inner", "text/tokenizer_config.json": b"{}", "config.json": b"{}"}
    with pytest.raises(TokenizerError, match="no tokenizer file; pass subfolder='text'"):
        content("team/model")
    for _ in range(2):
        files = locate("team/model", None, None, "text/")
        assert (Path(files.path).read_bytes(), list(files.companions)) == (b"inner", ["tokenizer_config.json"])
        server.down = True
    snapshot = Path(files.path).parents[1]
    assert locate(snapshot, None, None, "text").path == files.path
    for source, subfolder in [("team/model", "../other"), (snapshot, "/etc"), (files.path, "text"), ("gpt-4", "text")]:
        with pytest.raises(TokenizerError, match="subfolder"):
            anytok.load(source, subfolder=subfolder)


def test_an_old_name_needs_no_owner(server):
    assert content("t5-base") == Path(locate_name("t5-base").path).read_bytes() == b"old"


@pytest.mark.parametrize(
    ("address", "expected", "is_model"),
    [
        ("https://huggingface.co/team/model", b"old", True),
        ("hf.co/team/model/?library=transformers#usage", b"old", True),
        ("https://huggingface.co/t5-base/tree/main", b"old", True),
        (f"https://huggingface.co/team/model/tree/{NEW}", b"new", True),
        ("https://huggingface.co/team/model/tree/refs%2Fpr%2F7/text", b"inner", True),
        ("https://huggingface.co/team/model/blob/refs/pr/7/tokenizer.model", b"m", False),
        ("https://huggingface.co/team/model/resolve/main/text/vocab.txt?download=true", b"inner", False),
        (f"hf://team/model@{NEW}", b"new", True),
        ("hf://team/model/text", b"inner", True),
    ],
)
def test_a_pasted_address(server, address, expected, is_model):
    server.commits[OLD]["text/vocab.txt"] = b"inner"
    for files in (locate(address, None, None), locate_name(address)):
        assert (Path(files.path).read_bytes(), files.is_model) == (expected, is_model)


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("https://example.invalid/team/model", "not on the Hugging Face Hub"),
        ("https://huggingface.co/datasets/team/model", "not a model's"),
        ("https://huggingface.co/team/model/discussions/3", "not one of team/model's"),
        ("https://huggingface.co/team/model/tree/main/%2E%2E", "not a subfolder"),
        ("https://huggingface.co/team/model/blob/main/..%2Fx.json", "not a file"),
        ("https://huggingface.co/%2E%2E/model", "does not name a repository"),
    ],
)
def test_another_address_is_refused_without_a_request(server, address, words):
    with pytest.raises(TokenizerError, match=words):
        locate(address, None, None)
    assert server.requests == []


@pytest.mark.parametrize("has_ranges", [True, False])
def test_of_gguf_weights_only_one_header_is_read(server, tmp_path, monkeypatch, has_ranges):
    header = gguf_file(llama())
    monkeypatch.setattr(gguf, "_FIRST_BYTES", len(header) // 5)
    names = ["mmproj-F16.gguf", "Tiny-1B.Q4_K_M.gguf", "BF16/Tiny-1B-BF16-00001-of-00002.gguf", "Tiny-1B-UD-IQ1_S.gguf"]
    server.commits[OLD] = dict.fromkeys(names, header + bytes(50 * len(header))) | {"config.json": b"{}"}
    server.has_ranges = has_ranges
    (tmp_path / "whole.gguf").write_bytes(header)
    expected = anytok.load(tmp_path / "whole.gguf").fingerprint
    tokenizer = anytok.load("team/gated", token="let-me-in")
    assert tokenizer.fingerprint == expected
    assert Path(tokenizer.source).read_bytes() == header
    assert not has_ranges or server.bytes_offered < 2 * len(header)
    server.down = True
    assert anytok.load("team/gated").fingerprint == expected


def test_gguf_files_of_several_models_are_not_chosen_among(server):
    server.commits[OLD] = dict.fromkeys(["one-Q4_0.gguf", "one-f16.gguf", "other-Q4_0.gguf"], gguf_file(llama()))
    with pytest.raises(TokenizerError, match=r"not hold just one model \(one-Q4_0.gguf, other-Q4_0.gguf\)"):
        anytok.load("team/model")
    assert anytok.load("hf://team/model/other-Q4_0.gguf").vocab_size == len(llama()["tokens"])
