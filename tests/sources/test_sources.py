import hashlib
import subprocess
import sys
from pathlib import Path

import pytest
from fake_hub import NEW, OLD, content, forget_connections

from anytok import TokenizerError, formats
from anytok.formats.ranks.rank_file import ENCODINGS
from anytok.sources import locate, openai, short_names
from anytok.sources.hub import client


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def test_only_the_tokenizer_is_downloaded(server):
    assert list(locate("team/model", None, None).companions) == ["tokenizer_config.json"]
    fetched = {path.rpartition("/")[2] for path in server.requests if "/resolve/" in path}
    assert fetched == {"tokenizer.json", "tokenizer_config.json"}


def test_a_branch_is_followed_and_a_commit_stays(server):
    assert content("team/model") == b"old"
    server.main = NEW
    assert content("team/model") == b"new"
    assert list(locate("team/model", None, None).companions) == ["additional_chat_templates/rag.jinja"]
    server.requests.clear()
    assert content("team/model", OLD) == b"old"
    assert server.requests == []


def test_a_cached_short_name_needs_neither_network_nor_client(server):
    content("gpt-2")
    server.requests.clear()
    script = "import sys, anytok.sources as s; s.locate('gpt-2', None, None); print('huggingface_hub' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
    assert server.requests == []
    server.main = NEW
    assert content("gpt-2", "main") == b"new"


def test_a_copy_that_lacks_a_file_is_completed(server):
    Path(locate("gpt-2", None, None).companions["tokenizer_config.json"]).unlink()
    assert list(locate("gpt-2", None, None).companions) == ["tokenizer_config.json"]


def test_the_cache_stands_in_for_an_absent_hub(server, monkeypatch, tmp_path):
    content("team/model")
    monkeypatch.setenv("ANYTOK_CACHE", str(tmp_path / "fresh"))
    server.down = True
    assert content("team/model") == b"old"
    with pytest.raises(TokenizerError, match=r"could not get openai-community/gpt2 .*502"):
        content("gpt-2")
    server.requests.clear()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    forget_connections()
    assert content("team/model") == b"old"
    with pytest.raises(TokenizerError, match="HF_HUB_OFFLINE"):
        content("gpt-2")
    assert server.requests == []


def test_hub_errors_give_the_remedy(server):
    with pytest.raises(TokenizerError, match=r"gated; ask for access at https://huggingface.co/team/gated.*HF_TOKEN"):
        content("team/gated")
    assert content("team/gated", token="let-me-in") == b"old"
    with pytest.raises(TokenizerError, match="team/absent is neither a path nor a repository"):
        content("team/absent")
    with pytest.raises(TokenizerError, match="no revision 'v9'"):
        content("team/model", "v9")
    server.commits[OLD] = {"q4.gguf": b"GGUF"}
    with pytest.raises(TokenizerError, match=r"team/model/q4\.gguf: the header ends early"):
        content("team/model")


@pytest.mark.parametrize(
    ("status", "message", "words"),
    [
        (401, "Invalid credentials in Authorization header", "does not accept your token"),
        (403, "Access to this resource is disabled.", "has disabled team/model"),
        (403, "This token may not read gated repositories", r"\(403 This token may not read gated repositories\)"),
        (429, "", "limiting your requests.*HF_TOKEN"),
    ],
)
def test_a_refusal_is_told_from_a_gate(server, status, message, words):
    server.refusals["main"] = status, message
    with pytest.raises(TokenizerError, match=words):
        content("team/model")


def test_faults_on_this_side_are_not_blamed_on_the_hub(server, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.utils._headers.get_token", lambda: None)
    with pytest.raises(TokenizerError, match=r"token=True.*hf auth login"):
        content("team/model", token=True)
    (tmp_path / "HF_HUB_CACHE").write_text("a file in the folder's place")
    with pytest.raises(TokenizerError, match=r"cannot keep team/model in the Hub's cache.*Not a directory"):
        content("team/model")


def test_a_download_that_was_cut_short_does_not_stand_in(server):
    server.refusals["tokenizer_config.json"] = 403, ""
    with pytest.raises(TokenizerError, match="refused"):
        content("team/model")
    server.down = True
    with pytest.raises(TokenizerError, match="502"):
        content("team/model")


def test_a_branch_that_moves_meanwhile_gives_the_files_of_one_commit(server, monkeypatch):
    server.commits[NEW] |= {"tokenizer_config.json": b"{ }"}
    download = client.download
    monkeypatch.setattr(client, "download", lambda *arguments: setattr(server, "main", NEW) or download(*arguments))
    for revision in (None, NEW):
        files = locate("team/model", revision, None)
        assert Path(files.path).read_bytes() == b"new"
        assert list(files.companions) == ["tokenizer_config.json", "additional_chat_templates/rag.jinja"]


def test_a_revision_may_have_slashes(server):
    content("team/model")
    server.main = NEW
    assert content("team/model", "refs/pr/7") == b"new"
    server.down = True
    assert (content("team/model", "refs/pr/7"), content("team/model")) == (b"new", b"old")


def test_the_older_offline_switch_counts_as_it_does_for_the_client(server, monkeypatch):
    server.plain["/encodings/r50k_base.tiktoken"] = b"ranks"
    sha256 = hashlib.sha256(b"ranks").hexdigest()
    monkeypatch.setenv("TRANSFORMERS_OFFLINE", "1")
    with pytest.raises(TokenizerError, match="TRANSFORMERS_OFFLINE is set"):
        openai.fetch("r50k_base", sha256)
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    assert openai.fetch("r50k_base", sha256) == b"ranks"


def test_rank_files_are_checked_and_shared_with_tiktoken(server):
    from tiktoken.load import read_file_cached

    sha256, url = hashlib.sha256(b"ranks").hexdigest(), openai.address("p50k_edit")
    server.plain["/encodings/p50k_base.tiktoken"] = b"other"
    with pytest.raises(TokenizerError, match="wrong SHA-256"):
        openai.fetch("p50k_edit", sha256)
    server.plain["/encodings/p50k_base.tiktoken"] = b"ranks"
    assert openai.fetch("p50k_edit", sha256) == b"ranks"
    server.down = True
    assert read_file_cached(url, sha256) == openai.fetch("p50k_base", sha256) == b"ranks"
    with pytest.raises(TokenizerError, match=r"could not download .*p50k_base.tiktoken in a folder on ANYTOK_PATH"):
        openai.fetch("p50k_base", "0" * 64)


def test_each_encoding_name_is_known_to_the_reader():
    assert set(short_names.ENCODINGS.values()) <= ENCODINGS.keys()
    for name, file in short_names.RANK_FILES.items():
        assert ENCODINGS[name].sha256 == ENCODINGS[file.removesuffix(".tiktoken")].sha256


def test_the_search_path_comes_first(server, tmp_path, monkeypatch):
    make(tmp_path, "a/gpt2/tokenizer.json", "a/mine.gguf", "b/team/model/vocab.txt", "b/o200k_base.tiktoken")
    monkeypatch.setenv("ANYTOK_PATH", f"{tmp_path / 'a'}:{tmp_path / 'absent'}:{tmp_path / 'b'}")
    assert content("gpt-2") == b"a/gpt2/tokenizer.json"
    assert content("mine") == b"a/mine.gguf"
    assert content("team/model") == b"b/team/model/vocab.txt"
    encodings = [locate(name, None, None).encoding for name in ("gpt-4o", "o200k_harmony")]
    assert encodings == ["o200k_base", "o200k_harmony"]
    assert locate("gpt-4", None, None) == "cl100k_base"
    assert server.requests == []


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("llama3", "did you mean llama-3"),
        ("GPT-4", "did you mean gpt-4"),
        ("bert-base-uncasd", "did you mean bert or"),
        ("bert-base-casd", "did you mean bert-base-cased or (?!.*uncased|bert or)"),
        ("BERT_cased", "did you mean bert-base-cased"),
        ("zzzz", "named 'zzzz'; `anytok names`"),
        ("./absent/model", "no file or folder"),
        ("tokenizer.json", "no file or folder"),
        ("", "no file or folder"),
        (Path("gpt-2"), "no file or folder"),
        (".", "has no tokenizer file"),
    ],
)
def test_an_unknown_source_is_an_error(source, words, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(TokenizerError, match=words):
        locate(source, None, None)
    assert server.requests == []


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["step-5/tokenizer.json", "step-9/vocab.txt", "logs/events"], r"; load \S+/step-5 or \S+/step-9$"),
        (["snapshots/abc/spiece.model", "refs/main"], r"; load \S+/snapshots/abc$"),
        (["adapter_config.json"], "base_model_name_or_path"),
    ],
)
def test_a_folder_with_no_tokenizer_says_where_it_is(names, words, tmp_path):
    make(tmp_path, *names)
    with pytest.raises(TokenizerError, match=words):
        locate(tmp_path, None, None)


def test_a_file_of_the_configuration_points_to_its_folder(tmp_path):
    (tmp_path / "tokenizer_config.json").write_text('{"eos_token": "</s>"}')
    with pytest.raises(TokenizerError, match="load the folder"):
        formats.read(locate(tmp_path / "tokenizer_config.json", None, None))


def test_a_folder_prefers_tokenizer_json_and_does_not_guess(tmp_path):
    make(tmp_path, "a.gguf", "mmproj-a.gguf")
    assert content(tmp_path) == b"a.gguf"
    make(tmp_path, "b.gguf")
    with pytest.raises(TokenizerError, match=r"several tokenizers \(a.gguf, b.gguf\)"):
        content(tmp_path)
    for name in ("tokenizer.model.v3", "vocab.txt", "tokenizer.model", "tokenizer.json"):
        make(tmp_path, name)
        assert content(tmp_path) == name.encode()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        (b"<!DOCTYPE html><title>Log in</title>", "not a whole tokenizer"),
        (b'{"version":"1.0","added_tokens":[],"model":{"vo', "cut off"),
        ('{"model":{}}'.encode("utf-16"), "UTF-16"),
    ],
)
def test_a_foreign_file_is_named_with_its_fault(data, words, tmp_path):
    (tmp_path / "tokenizer.json").write_bytes(data)
    with pytest.raises(TokenizerError, match=rf"tokenizer.json: .*{words}"):
        formats.read(locate(tmp_path, None, None))
