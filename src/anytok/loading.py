"""`load`: from a name or a path to a `Tokenizer`, by way of the table cache."""

from __future__ import annotations

import os

from anytok.core import Core
from anytok.errors import TokenizerError, about
from anytok.sources import locate, locate_name
from anytok.support.imports import importing
from anytok.tokenizer import Tokenizer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from anytok.sources.files import Files
    from anytok.spec import Spec


def load(
    source: str | os.PathLike[str],
    *,
    revision: str | None = None,
    subfolder: str | os.PathLike[str] | None = None,
    token: str | bool | None = None,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
) -> Tokenizer:
    """Loads a tokenizer from a short name, a Hub repository ("owner/name") or its address, a folder or a file.

    A model's folder or repository gives the ids of transformers' AutoTokenizer, and a file those of its format's own
    library. `subfolder` is where in a folder or a repository the tokenizer is.
    `revision` (a branch, tag or commit) and `token` (by default HF_TOKEN or the saved login) are for the Hub.
    `pattern` and `special_tokens` (each one's id by its text) are for a rank file, which holds neither.
    """
    if special_tokens is not None and not hasattr(special_tokens, "items"):
        raise TokenizerError("special_tokens must map each token's text to its id")
    return _load(source, lambda: locate(source, revision, token, os.fsdecode(subfolder or "")), pattern, special_tokens)


def load_name(name: str) -> Tokenizer:
    """Loads a short name or a Hub repository and never a path, so `name` may come from a stranger."""
    return _load(name, lambda: locate_name(name), None, None)


def _load(
    source: str | os.PathLike[str],
    find: Callable[[], Files | str],
    pattern: str | None,
    special_tokens: Mapping[str, int] | None,
) -> Tokenizer:
    options = ascii((pattern, None if special_tokens is None else list(special_tokens.items()))).encode()
    try:
        found = find()
        if isinstance(found, str):
            return _load_encoding(found, options, pattern, special_tokens)
        return _load_files(found, options, pattern, special_tokens)
    except OSError as error:
        name = error.filename or os.fsdecode(source)
        raise TokenizerError(f"cannot read {name} ({error.strerror}); check the path and its permissions") from error


def _load_files(
    files: Files, options: bytes, pattern: str | None, special_tokens: Mapping[str, int] | None
) -> Tokenizer:
    fingerprint = files.fingerprint()

    def read_spec() -> Spec:
        with importing:
            from anytok import formats

        spec = formats.read(files, pattern, special_tokens)
        if files.fingerprint() != fingerprint:
            raise TokenizerError("it changed while it was being read; load it again")
        return spec

    key = b"files %b %a %b" % (fingerprint, files.encoding, options)
    return _compiled(key, read_spec, files.path, os.path.abspath(files.path))


def _load_encoding(
    encoding: str, options: bytes, pattern: str | None, special_tokens: Mapping[str, int] | None
) -> Tokenizer:
    with importing:
        from anytok.sources import openai

    def read_spec() -> Spec:
        with importing:
            from anytok.formats.ranks import rank_file

        content = openai.fetch(encoding, rank_file.ENCODINGS[encoding].sha256)
        return rank_file.read(content, pattern, special_tokens, encoding)

    # The encoding's checksum fixes the file's content, so its name is key enough.
    return _compiled(b"encoding %a %b" % (encoding, options), read_spec, encoding, openai.address(encoding))


def _compiled(key: bytes, read_spec: Callable[[], Spec], name: str, source: str) -> Tokenizer:
    try:
        return Tokenizer(Core.cached(key, read_spec, source))
    except TokenizerError as error:
        raise about(name, error) from None
