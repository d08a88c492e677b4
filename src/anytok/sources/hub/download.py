"""Asks the Hub what is current, and downloads a tokenizer's files into its client's cache."""

import os

from anytok.errors import TokenizerError
from anytok.sources.files import GGUF_ENDING, TEMPLATE_FOLDER, USUAL_NAMES, Files, companions, inner_folders
from anytok.sources.hub import cache, client, gguf
from anytok.sources.hub.cache import CachedCopy
from anytok.sources.place import Place, is_commit

Token = str | bool | None
# The named templates that can be asked for where no listing is to be had.
_USUAL_TEMPLATES = [f"{TEMPLATE_FOLDER}/{name}.jinja" for name in ("rag", "tool_use")]


def fetch(place: Place, token: Token) -> Files:
    try:
        try:
            commit, listing = client.list_files(place, token)
        except client.NotServedError:
            if files := _ask_by_name(place, token):
                return files
            raise
        return _download(place, commit, listing, token)
    except client.UnavailableError as error:
        copy = CachedCopy(place)
        # A fault that will pass is worth waiting out, so then a copy must be known to be whole.
        if files := copy.whole() or copy.usable(must_be_sure=error.will_pass):
            return files
        raise


def _download(place: Place, commit: str, listing: list[str], token: Token) -> Files:
    names = cache.wanted(place, listing)
    if not names:
        weights = [name for name in cache.within(place, listing) if name.endswith(GGUF_ENDING)]
        if weights and (not place.file or place.file in weights):
            header = gguf.fetch(place.at(commit), place.file or gguf.choose(place, weights), token)
            return CachedCopy(place).note([header])
        raise _nothing_in(place, listing)
    # The tokenizer's own file comes last, so that a download that is cut short leaves nothing that looks usable.
    first, *others = reversed(names)
    # Only a download by the revision's name makes the client note which commit that is.
    served = _get(place.at(commit) if commit == CachedCopy(place).commit else place, first, token)
    if served != commit and not is_commit(place.revision):
        # The branch has moved since it was listed, or the client was turned away and fell back on an older copy.
        return fetch(place.at(served), token)
    for name in others:
        _get(place.at(commit), name, token)
    return CachedCopy(place.at(commit)).note(names)


def _ask_by_name(place: Place, token: Token) -> Files | None:
    """For a mirror that serves files but no listings."""

    def commit_with(place: Place, name: str) -> str | None:
        try:
            return _get(place, name, token)
        except client.NotServedError:
            return None

    if place.file.endswith(GGUF_ENDING):
        return None
    for name in [place.file] if place.file else USUAL_NAMES:
        if commit := commit_with(place, name):
            copy, others = CachedCopy(place.at(commit)), companions(name, _USUAL_TEMPLATES).values()
            return copy.whole() or copy.note(
                [name, *(other for other in others if commit_with(place.at(commit), other))]
            )
    return None


def _get(place: Place, name: str, token: Token) -> str:
    """Downloads a file, and gives the commit that it is of."""
    path = client.download(place, place.prefix + name, token, cache.folder())
    return os.path.normpath(path).split(os.sep)[-2 - (place.prefix + name).count("/")]


def _nothing_in(place: Place, listing: list[str]) -> TokenizerError:
    if place.file:
        return TokenizerError(f"there is no file {place}; check the address")
    remedy = "name the repository of the model that it builds on"
    if folders := inner_folders(listing):
        options = " or ".join(f"subfolder={folder!r}" for folder in folders)
        remedy = f"pass {options}, or give an address such as hf://{place.repository}/{folders[0]}"
    return TokenizerError(f"{place} has no tokenizer file; {remedy}")
