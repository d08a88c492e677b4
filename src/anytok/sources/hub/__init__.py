"""Tokenizer files from the Hugging Face Hub, kept in the Hub client's own cache."""

from __future__ import annotations

from anytok.sources.files import Files
from anytok.sources.hub.cache import CachedCopy
from anytok.sources.place import Place, is_commit
from anytok.support.imports import importing


def fetch(place: Place, token: str | bool | None, *, settled: bool = False) -> Files:
    """The files of `place`. Unless it is `settled` or its revision is a commit, the Hub is asked what is current."""
    if (settled or is_commit(place.revision)) and (files := CachedCopy(place).whole()):
        return files
    with importing:
        from anytok.sources.hub import download

    return download.fetch(place, token)
