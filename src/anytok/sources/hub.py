"""Tokenizer files from the Hugging Face Hub, kept in the Hub client's own cache.

Importing that client takes longer than all the rest of a load, so a copy that is known to be whole and current is
found without it, from the cache's documented layout.
"""

from __future__ import annotations

import os

from anytok.errors import TokenizerError
from anytok.sources.files import Files, choose, companions, in_folder
from anytok.support import table_cache
from anytok.support.imports import importing


def fetch(repository: str, revision: str | None, token: str | bool | None, *, settled: bool) -> Files:
    """The files of `repository`. Unless it is `settled` or `revision` is a commit, the Hub is asked what is current."""
    revision = "main" if revision is None else revision
    if any(part in ("", ".", "..") for part in revision.replace("\\", "/").split("/")):
        raise TokenizerError(f"{revision!r} is not a revision; give a branch, a tag or a commit")
    copy = _CachedCopy(repository, revision)
    if (settled or _is_commit(revision)) and (files := copy.whole()):
        return files

    with importing:
        from anytok.sources import hub_client

    try:
        commit, listing = hub_client.list_files(repository, revision, token)
        wanted = _wanted(repository, listing)
        # The tokenizer's own file comes last, so that a download that is cut short leaves nothing that looks usable.
        first, *others = reversed(wanted)
        # Only a download by the revision's name makes the client note which commit that is.
        first_revision = commit if commit == copy.commit else revision
        path = hub_client.download(repository, first, first_revision, token, _cache_folder())
        served = os.path.normpath(path).split(os.sep)[-2 - first.count("/")]
        if served != commit and not _is_commit(revision):
            # The branch has moved since it was listed, or the client was turned away and fell back on an older copy.
            return fetch(repository, served, token, settled=True)
        for name in others:
            path = hub_client.download(repository, name, commit, token, _cache_folder())
    except hub_client.UnreachableError:
        if files := copy.whole() or copy.usable():
            return files
        raise
    table_cache.put(_listing_key(repository, commit), {"files": wanted})
    return Files(path, is_model=True)


class _CachedCopy:
    """What the client's cache has of one revision. Other programs may have put only some of the files there."""

    def __init__(self, repository: str, revision: str) -> None:
        self.repository = repository
        self.root = os.path.join(_cache_folder(), "models--" + repository.replace("/", "--"))
        self.commit = revision if _is_commit(revision) else self._commit_of(revision)
        self.snapshot = os.path.join(self.root, "snapshots", self.commit)

    def whole(self) -> Files | None:
        """The files, if they are all those that the Hub once listed for this commit."""
        listed = table_cache.get(_listing_key(self.repository, self.commit))
        paths = [os.path.join(self.snapshot, name) for name in listed["files"]] if listed else []
        return Files(paths[0], is_model=True) if paths and all(map(os.path.isfile, paths)) else None

    def usable(self) -> Files | None:
        """The files, unless the repository may have a tokenizer.json that would take their place."""
        places = (self.snapshot, os.path.join(self.root, ".no_exist", self.commit))
        known = self.commit and any(os.path.isfile(os.path.join(place, "tokenizer.json")) for place in places)
        return in_folder(self.snapshot) if known and os.path.isdir(self.snapshot) else None

    def _commit_of(self, revision: str) -> str:
        try:
            with open(os.path.join(self.root, "refs", revision), "rb") as file:
                commit = file.read(64).decode().strip()
        except (OSError, ValueError):
            return ""
        return commit if _is_commit(commit) else ""


def _wanted(repository: str, listing: list[str]) -> list[str]:
    """The tokenizer's file, then those that go with it."""
    name = choose([name for name in listing if not name.endswith((".gguf", ".pb"))], repository)
    if name is None and any(name.endswith(".gguf") for name in listing):
        raise TokenizerError(f"{repository} has its tokenizer only inside GGUF weights; download one and load the file")
    if name is None:
        raise TokenizerError(f"{repository} has no tokenizer file; name the repository of the model that it builds on")
    return [name, *(other for other in companions(name, listing).values() if other in listing)]


def _listing_key(repository: str, commit: str) -> bytes:
    return f"files of {repository} at {commit}".encode()


def _is_commit(revision: str) -> bool:
    return len(revision) == 40 and not revision.strip("0123456789abcdef")


def _cache_folder() -> str:
    setting = os.environ.get
    home = setting("HF_HOME") or os.path.join(setting("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    folder = setting("HF_HUB_CACHE") or setting("HUGGINGFACE_HUB_CACHE") or os.path.join(home, "hub")
    folder = os.path.expanduser(folder)
    return os.path.expandvars(folder) if "$" in folder or "%" in folder else folder
