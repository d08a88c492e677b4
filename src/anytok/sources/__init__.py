"""Finds the files that a short name, a Hub repository, a folder or a path stands for."""

from __future__ import annotations

import os

from anytok.errors import TokenizerError
from anytok.sources.files import Files, in_folder, nothing_in
from anytok.sources.place import Place, checked_subfolder, is_address, of_address
from anytok.sources.short_names import ENCODINGS, OWNERLESS, RANK_FILES, REPOSITORIES, near_names
from anytok.support.imports import LazyModule

TYPE_CHECKING = False
if TYPE_CHECKING:
    from anytok.sources import hub as _hub
else:
    _hub = LazyModule("anytok.sources.hub")

_FILE_ENDINGS = ("", ".json", ".model", ".tiktoken", ".gguf")
_NAME_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./")


def locate(
    source: str | os.PathLike[str], revision: str | None, token: str | bool | None, subfolder: str = ""
) -> Files | str:
    """The files of `source`, downloaded if need be, or the name of a tiktoken encoding that only OpenAI has."""
    text, subfolder = os.fsdecode(source), checked_subfolder(subfolder)
    if isinstance(source, str) and is_address(text) and not os.path.lexists(text):
        return _hub.fetch(of_address(text, revision, subfolder), token)
    is_name = isinstance(source, str) and _is_spelt_as_name(text)
    if is_name and revision is not None:
        return _on_hub(text, revision, token, subfolder)
    if revision is not None:
        raise TokenizerError(f"{text} is a path, and only a Hub repository has a revision; leave that out")
    path = text if os.path.lexists(text) else os.path.expanduser(text)
    files = _at_path(path, subfolder) or (_on_search_path(text, subfolder) if is_name else None)
    if files:
        return files
    is_encoding = is_name and text in ENCODINGS and text not in REPOSITORIES
    if subfolder and (is_encoding or os.path.isfile(path)):
        raise TokenizerError(f"{text} is neither a folder nor a repository, so it has no subfolder; leave that out")
    if is_encoding:
        return ENCODINGS[text]
    if os.path.isdir(path) and not (is_name and (text in REPOSITORIES or text in OWNERLESS)):
        raise nothing_in(os.path.join(path, subfolder) if subfolder else path)
    if not is_name or (text.endswith((".json", ".txt", ".bin", *_FILE_ENDINGS[1:])) and _parent_exists(text)):
        raise TokenizerError(f"there is no file or folder {text!r}; check the path")
    return _on_hub(text, None, token, subfolder)


def locate_name(name: str) -> Files | str:
    """As `locate`, for a short name or a Hub repository alone. No part of `name` becomes a path to look at."""
    if is_address(name):
        return _hub.fetch(of_address(name, None, ""), None)
    if name in REPOSITORIES or name in OWNERLESS:
        return _on_search_path(name) or _on_hub(name, None, None)
    if name in ENCODINGS:
        return _on_search_path(name) or ENCODINGS[name]
    if "/" in name and _is_spelt_as_name(name):
        return _on_hub(name, None, None)
    raise TokenizerError(
        f"{name!r} is neither a short name nor a Hub repository, written owner/name; {_hint(name)}"
        "give a local file on the command line, with -t"
    )


def _hint(name: str) -> str:
    near = near_names(name)
    return f"did you mean {' or '.join(near)}? " if near else ""


def could_be_name(text: str) -> bool:
    return _is_spelt_as_name(text) or (is_address(text) and not any(map(str.isspace, text)))


def _is_spelt_as_name(text: str) -> bool:
    parts = text.split("/")
    return len(parts) <= 2 and _NAME_CHARACTERS.issuperset(text) and all(part[:1] not in ".-" for part in parts)


def _parent_exists(path: str) -> bool:
    return os.path.isdir(os.path.dirname(path) or os.curdir)


def _at_path(path: str, subfolder: str) -> Files | None:
    if subfolder:
        path = os.path.join(path, subfolder)
    if os.path.isdir(path):
        return in_folder(path)
    return Files(path) if os.path.lexists(path) and not subfolder else None


def _on_search_path(name: str, subfolder: str = "") -> Files | None:
    folders = [os.path.expanduser(folder) for folder in os.environ.get("ANYTOK_PATH", "").split(os.pathsep) if folder]
    encoding = ENCODINGS.get(name)
    stems = [name]
    if repository := REPOSITORIES.get(name):
        stems += [repository, repository.partition("/")[2]]
    elif encoding:
        stems.append(encoding)
    for folder in folders:
        for stem in stems:
            for ending in _FILE_ENDINGS:
                if files := _at_path(os.path.join(folder, stem + ending), subfolder):
                    files.encoding = encoding if files.path.endswith(".tiktoken") else None
                    return files
    for folder in folders:
        if encoding and not subfolder and os.path.isfile(path := os.path.join(folder, RANK_FILES[encoding])):
            return Files(path, encoding)
    return None


def _on_hub(name: str, revision: str | None, token: str | bool | None, subfolder: str = "") -> Files:
    if name in REPOSITORIES:
        # A short name stands for one tokenizer for good, so its cached copy needs no check for a newer one.
        return _hub.fetch(Place(REPOSITORIES[name], revision, subfolder), token, settled=revision is None)
    if "/" in name or name in OWNERLESS:
        return _hub.fetch(Place(name, revision, subfolder), token)
    if name in ENCODINGS or os.path.lexists(name):
        raise TokenizerError(f"{name} is not a Hub repository, so it has no revision; leave that out")
    raise TokenizerError(
        f"there is no tokenizer, file or folder named {name!r}; {_hint(name)}"
        "`anytok names` lists the short names, and a Hub repository is written owner/name"
    )
