"""Where on the Hub a tokenizer is, and how a pasted address says so."""

from __future__ import annotations

import os

from anytok.errors import TokenizerError
from anytok.support.imports import importing

_HOSTS = ("huggingface.co", "www.huggingface.co", "hf.co")


class Place:
    """A folder of a repository at some revision, or with `file`, one file in that folder."""

    def __init__(self, repository: str, revision: str | None = None, subfolder: str = "", file: str = "") -> None:
        self.repository, self.revision, self.file = repository, "main" if revision is None else revision, file
        if _escapes(self.revision):
            raise TokenizerError(f"{revision!r} is not a revision; give a branch, a tag or a commit")
        if file and _escapes(file):
            raise TokenizerError(f"{file!r} is not a file of the repository; check the address")
        self.subfolder = checked_subfolder(subfolder)
        # What the names of its files start with, in the repository.
        self.prefix = self.subfolder + "/" * bool(self.subfolder)

    def __str__(self) -> str:
        return f"{self.repository}/{self.prefix}{self.file}".rstrip("/")

    def at(self, revision: str) -> Place:
        return Place(self.repository, revision, self.subfolder, self.file)


def checked_subfolder(subfolder: str) -> str:
    path = subfolder.rstrip("/").removeprefix("./")
    if path and _escapes(path):
        raise TokenizerError(f"{subfolder!r} is not a subfolder; give a path inside the model, such as 'tokenizer'")
    return path


def is_commit(revision: str) -> bool:
    return len(revision) == 40 and not revision.strip("0123456789abcdef")


def is_address(text: str) -> bool:
    return "://" in text or text.startswith(tuple(f"{host}/" for host in _HOSTS))


def of_address(address: str, revision: str | None, subfolder: str) -> Place:
    """The place of a page of the Hub's site, or of an hf:// path. Its host is only checked, and never contacted."""
    with importing:
        from urllib.parse import unquote

    scheme, _, rest = address.strip().partition("?")[0].partition("#")[0].rpartition("://")
    parts = [unquote(part) for part in rest.split("/") if part]
    own_host = os.environ.get("HF_ENDPOINT", "").partition("://")[2].rstrip("/")
    if scheme != "hf" and (parts.pop(0) if parts else "") not in (*_HOSTS, own_host or _HOSTS[0]):
        raise TokenizerError("that address is not on the Hugging Face Hub; download the file, and load that")
    if parts[:1] == ["models"]:
        del parts[0]
    if not parts or parts[0] in ("datasets", "spaces", "collections"):
        raise TokenizerError("that address is not a model's; download the file, and load that")
    count = 1 if parts[1:2] in (["tree"], ["blob"], ["resolve"]) else 2
    repository, _, named = "/".join(parts[:count]).removesuffix(".git").partition("@")
    if not all(part and not _escapes(part) for part in repository.split("/")) or repository.count("/") > 1:
        raise TokenizerError("that address does not name a repository; give it as owner/name")
    path = parts[count:]
    is_file = bool(path) and "." in path[-1]
    if scheme != "hf" and path:
        if path[0] not in ("tree", "blob", "resolve", "raw") or len(path) < 2:
            raise TokenizerError(f"that address is not one of {repository}'s folders or files; give its name alone")
        end = 4 if path[1] == "refs" else 2
        is_file, named, path = path[0] != "tree", "/".join(path[1:end]), path[end:]
    file = path.pop() if is_file and path else ""
    if (named and revision not in (None, named)) or (subfolder and (path or file)):
        raise TokenizerError("the address names a revision or a folder already; leave out revision= and subfolder=")
    return Place(repository, named or revision, "/".join(path) or subfolder, file)


def _escapes(path: str) -> bool:
    return any(part in ("", ".", "..") or ":" in part for part in path.replace("\\", "/").split("/"))
