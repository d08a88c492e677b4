"""What the Hub client's cache has of a tokenizer, read from its documented layout.

Importing that client takes longer than all the rest of a load, so a copy that is known to be whole is found without it.
"""

from __future__ import annotations

import os

from anytok.sources.files import CONFIGURATION_NAMES, GGUF_ENDING, Files, choose, companions
from anytok.sources.place import Place, is_commit
from anytok.support import table_cache
from anytok.support.imports import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

# The files that AutoTokenizer asks for, and so leaves a record of.
_ALWAYS_ASKED_FOR = CONFIGURATION_NAMES[:5]


class CachedCopy:
    """The copy of one revision. Other programs may have put only some of the files there."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._root = os.path.join(folder(), "models--" + place.repository.replace("/", "--"))
        self.commit = place.revision if is_commit(place.revision) else self._commit_of(place.revision)
        self.snapshot = os.path.join(self._root, "snapshots", self.commit, place.subfolder)
        self._absent = os.path.join(self._root, ".no_exist", self.commit, place.subfolder)

    def whole(self) -> Files | None:
        """The files, if they are all those that `note` once listed."""
        listed = table_cache.get(self._key())
        return self._files(listed["files"]) if listed else None

    def note(self, names: list[str]) -> Files:
        """Records that the tokenizer is the first of these files, with the others."""
        table_cache.put(self._key(), {"files": names})
        if self.commit and not os.path.isabs(names[0]):
            # The client's own record of absent files outlasts the table cache.
            self._note_absent({"tokenizer.json", *_ALWAYS_ASKED_FOR} - {*names} if not self._place.file else ())
        return Files(os.path.join(self.snapshot, names[0]), is_model=not self._place.file)

    def usable(self, must_be_sure: bool) -> Files | None:
        """The files that another program has cached, unless the repository has, or may well have, more of them."""
        if not (self.commit and os.path.isdir(self.snapshot)):
            return None
        if (listing := self._tree()) is not None:
            return self._files(wanted(self._place, listing))
        needed = ("tokenizer.json", *(_ALWAYS_ASKED_FOR if must_be_sure else ["tokenizer_config.json"]))
        if not all(
            any(os.path.isfile(os.path.join(at, name)) for at in (self.snapshot, self._absent)) for name in needed
        ):
            return None
        return self._files(wanted(self._place, [self._place.prefix + name for name in os.listdir(self.snapshot)]))

    def _files(self, names: list[str]) -> Files | None:
        paths = [os.path.join(self.snapshot, name) for name in names]
        return Files(paths[0], is_model=not self._place.file) if paths and all(map(os.path.isfile, paths)) else None

    def _key(self) -> bytes:
        # A repository of which only a GGUF header was read has no record of its branches.
        return f"files of {self._place} at {self.commit or self._place.revision}".encode(errors="replace")

    def _note_absent(self, names: Collection[str]) -> None:
        try:
            os.makedirs(self._absent, exist_ok=True)
            for name in names:
                open(os.path.join(self._absent, name), "ab").close()
        except OSError:
            pass

    def _tree(self) -> list[str] | None:
        """All the files of the commit, which newer clients record."""
        with importing:
            import json

        try:
            with open(os.path.join(self._root, "trees", f"{self.commit}.json"), "rb") as file:
                return list(json.load(file)["files"])
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def _commit_of(self, revision: str) -> str:
        try:
            with open(os.path.join(self._root, "refs", revision), "rb") as file:
                commit = file.read(64).decode().strip()
        except (OSError, ValueError):
            return ""
        return commit if is_commit(commit) else ""


def within(place: Place, listing: list[str]) -> list[str]:
    """The files of a repository that are in the folder of `place`, named from there."""
    return [name.removeprefix(place.prefix) for name in listing if name.startswith(place.prefix)]


def wanted(place: Place, listing: list[str]) -> list[str]:
    """The tokenizer's file, then those that go with it; or none. Weights are never among them."""
    names = [name for name in within(place, listing) if not name.endswith((GGUF_ENDING, ".pb"))]
    name = place.file or choose(names, str(place))
    return [name, *(other for other in companions(name, names).values() if other in names)] if name in names else []


def folder() -> str:
    setting = os.environ.get
    home = setting("HF_HOME") or os.path.join(setting("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    path = setting("HF_HUB_CACHE") or setting("HUGGINGFACE_HUB_CACHE") or os.path.join(home, "hub")
    path = os.path.expanduser(path)
    return os.path.expandvars(path) if "$" in path or "%" in path else path
