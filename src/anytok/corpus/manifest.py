"""The record of a run. docs/corpus.md describes it; a field that is added later needs a default."""

import os
from codecs import BOM_UTF8

import msgspec
from msgspec import Struct

from anytok.errors import TokenizerError

MANIFEST_NAME = "manifest.json"
KIND = "anytok corpus"
VERSION = 1


class TokenizerRecord(Struct, frozen=True):
    name: str
    fingerprint: str
    vocab_size: int


class Options(Struct, frozen=True):
    format: str
    dtype: str
    field: str
    lines: bool
    prefix: list[int]
    suffix: list[int]
    shard_size: int
    skip_bad: bool
    # Python's name for the encoding of JSON Lines and text, unless that is UTF-8.
    encoding: str | None = None


class Input(Struct, frozen=True):
    """`stamp` changes with the file: its time of modification, or its store's tag."""

    name: str
    format: str
    size: int
    stamp: str


class Span(Struct):
    """The lines or rows from `first` to `last`, counted from 1, of the input with that index."""

    input: int
    first: int
    last: int


class File(Struct, frozen=True):
    name: str
    size: int
    sha256: str


class Shard(Struct):
    name: str
    unit: int
    documents: int
    tokens: int
    inputs: list[Span]
    files: list[File]


class BadRecord(Struct):
    input: int
    file: str
    line: int
    reason: str


class Totals(Struct, kw_only=True):
    documents: int = 0
    tokens: int = 0
    skipped: list[BadRecord] = []


class Manifest(Struct, kw_only=True):
    """Until it is `complete`, it has no totals and no shards."""

    kind: str = KIND
    version: int = VERSION
    complete: bool = False
    documents: int = 0
    tokens: int = 0
    tokenizer: TokenizerRecord
    options: Options
    inputs: list[Input]
    plan: str
    shards: list[Shard] = []
    skipped: list[BadRecord] = []

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"


class Receipt(Struct):
    """What one unit of work has done. Its lines are counted from where the unit starts in each input."""

    shards: list[Shard] = []
    bad: list[BadRecord] = []
    lines: dict[int, int] = {}


class _Header(Struct):
    kind: str
    version: int


def read_manifest(folder: str | os.PathLike[str]) -> Manifest:
    """The manifest of a folder of shards."""
    path = os.path.join(folder, MANIFEST_NAME)
    try:
        with open(path, "rb") as file:
            content = file.read().removeprefix(BOM_UTF8)
    except OSError as error:
        raise TokenizerError(f"cannot read {path} ({error.strerror}); name a folder of shards") from error
    try:
        header = msgspec.json.decode(content, type=_Header)
        if header.kind == KIND and header.version > VERSION:
            raise TokenizerError(f"{path} is of version {header.version}, from a later anytok; upgrade anytok")
        if header.kind == KIND:
            return msgspec.json.decode(content, type=Manifest)
    except ValueError:
        pass
    raise TokenizerError(f"{path} is not a manifest that anytok wrote, or is damaged; choose another folder")
