"""OpenAI's rank files, checked against their SHA-256 and kept where tiktoken keeps them."""

from __future__ import annotations

import os

from anytok.errors import TokenizerError
from anytok.sources.offline import offline_switch
from anytok.sources.short_names import RANK_FILES
from anytok.support.imports import importing

ADDRESS = "https://openaipublic.blob.core.windows.net/encodings/"
_TIMEOUT_SECONDS = 30
_MOST_BYTES = 16 << 20


def address(encoding: str) -> str:
    return ADDRESS + RANK_FILES[encoding]


def fetch(encoding: str, sha256: str) -> bytes:
    with importing:
        import hashlib
        from contextlib import suppress

        from anytok.support.atomic import replace_files

    url, folder = address(encoding), _tiktoken_cache()
    path = os.path.join(folder, hashlib.sha1(url.encode(), usedforsecurity=False).hexdigest())
    if folder and os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            if hashlib.sha256(content := file.read(_MOST_BYTES)).hexdigest() == sha256:
                return content
    content = _download(url)
    if hashlib.sha256(content).hexdigest() != sha256:
        raise TokenizerError(f"the download of {url} has the wrong SHA-256; try again, and check any proxy")
    if folder:
        with suppress(OSError):
            os.makedirs(folder, exist_ok=True)
            replace_files({path: content}, durable=False)
    return content


def _tiktoken_cache() -> str:
    """The folder, which is empty if the user has turned that cache off."""
    with importing:
        from tempfile import gettempdir

    chosen = os.environ.get("TIKTOKEN_CACHE_DIR", os.environ.get("DATA_GYM_CACHE_DIR"))
    return os.path.join(gettempdir(), "data-gym-cache") if chosen is None else chosen


def _download(url: str) -> bytes:
    with importing:
        from http.client import HTTPException
        from urllib.request import urlopen

    remedy = f"put {url.rpartition('/')[2]} in a folder on ANYTOK_PATH"
    if switch := offline_switch():
        raise TokenizerError(f"{url} is not in tiktoken's cache and {switch} is set; unset it, or {remedy}")
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            content: bytes = response.read(_MOST_BYTES)
    except (OSError, HTTPException) as error:
        raise TokenizerError(f"could not download {url} ({error}); try again, or {remedy}") from error
    return content
