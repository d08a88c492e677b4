"""The record of a run. docs/shards.md describes it; a field that is added later needs a default."""

from codecs import BOM_UTF8
from typing import Any, Literal

import msgspec
from msgspec import Struct

from anytok.errors import TokenizerError

MANIFEST_NAME = "manifest.json"
KIND = "anytok corpus"
VERSION = 2
SPLITS = ("train", "validation")


class TokenizerRecord(Struct, frozen=True):
    name: str
    fingerprint: str
    vocab_size: int
    # For datatrove's format: the repository or folder from which transformers loads it.
    pretrained: str | None = None


class Options(Struct, frozen=True):
    format: str
    dtype: str
    field: str
    lines: bool
    prefix: list[int]
    suffix: list[int]
    shard_size: int
    skip_bad: bool
    # Python's name for the encoding of the files of text, unless that is UTF-8.
    encoding: str | None = None
    # The version of the manifest with which the folder began. All of its shards are made by the rules of that version.
    rules: int = 1
    parse_special: bool = False
    chat: bool = False
    # A checksum of the chat templates, which the fingerprint does not cover.
    template: str | None = None
    strict: bool = True
    max_length: int | None = None
    overlong: Literal["drop", "truncate"] | None = None
    pack: bool = False
    shuffle: int | None = None
    validation: float | None = None


class Input(Struct, frozen=True):
    """`stamp` changes with the file: its time of modification, or its store's tag."""

    name: str
    format: str
    size: int | None
    stamp: str
    # 0 for the files of the first run, and one more for each run that added some.
    addition: int = 0
    # One for each piece of a local file, by which it is known once its stamp has changed.
    checksums: tuple[str, ...] = ()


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
    split: str = "train"
    packed_rows: int | None = None

    @property
    def rows(self) -> int:
        return self.documents if self.packed_rows is None else self.packed_rows


class BadRecord(Struct):
    input: int
    file: str
    line: int
    reason: str


class Counts(Struct, kw_only=True):
    """The figures that add up from block to unit to run."""

    documents: int = 0
    tokens: int = 0
    rows: int = 0
    validation_documents: int = 0
    learnt_tokens: int = 0
    characters: int = 0
    unknown_tokens: int = 0
    lost_characters: int = 0
    dropped: int = 0
    truncated: int = 0
    nothing_to_learn: int = 0
    without_stop_token: int = 0
    left_over_tokens: int = 0

    def add(self, other: "Counts") -> None:
        for name in Counts.__struct_fields__:
            setattr(self, name, getattr(self, name) + getattr(other, name))


class Totals(Counts, kw_only=True):
    """`lengths` says how many documents have each length, before any is dropped or truncated."""

    skipped: list[BadRecord] = []
    lengths: dict[int, int] = {}
    tokenizer: TokenizerRecord | None = None
    options: Options | None = None


class Manifest(Counts, kw_only=True):
    """Until it is `complete`, its totals and shards are those of its first `finished_inputs` alone."""

    kind: str = KIND
    version: int = VERSION
    complete: bool = False
    finished_inputs: int = 0
    tokenizer: TokenizerRecord
    options: Options
    inputs: list[Input]
    plan: str
    shards: list[Shard] = []
    skipped: list[BadRecord] = []

    def __post_init__(self) -> None:
        if self.complete:
            self.finished_inputs = len(self.inputs)

    def to_json(self) -> bytes:
        content = _as_first_version(self) if self.version == 1 else self
        return msgspec.json.format(msgspec.json.encode(content), indent=1) + b"\n"


_FIRST_FIELDS: dict[type, str] = {
    Manifest: "kind version complete documents tokens tokenizer options inputs plan shards skipped",
    TokenizerRecord: "name fingerprint vocab_size",
    Options: "format dtype field lines prefix suffix shard_size skip_bad encoding",
    Input: "name format size stamp",
    Shard: "name unit documents tokens inputs files",
}


def _as_first_version(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_as_first_version, value))
    names = _FIRST_FIELDS.get(type(value))
    return {name: _as_first_version(getattr(value, name)) for name in names.split()} if names else value


class Read(Struct):
    """Which piece of an input a unit has read, what the file was like then, and how many good records it had."""

    input: int
    start: int
    end: int
    size: int | None
    stamp: str
    checksum: str
    records: int


class Run(Struct):
    """A file of documents in random order, from which every shard of a shuffled corpus takes its share."""

    split: str
    file: File
    documents: int
    tokens: int


class Tail(Struct):
    """The documents that did not fill a row."""

    split: str
    ids: bytes
    lengths: list[int]


class Receipt(Struct):
    """What one unit of work has done. Its lines are counted from where the unit starts in each input."""

    shards: list[Shard] = []
    bad: list[BadRecord] = []
    lines: dict[int, int] = {}
    reads: list[Read] = []
    totals: Totals = msgspec.field(default_factory=Totals)
    input_bytes: int = 0
    runs: list[Run] = []
    tails: list[Tail] = []

    @property
    def files(self) -> list[File]:
        return [file for shard in self.shards for file in shard.files] + [run.file for run in self.runs]


class _Header(Struct):
    kind: str
    version: int


def parse_manifest(content: bytes, path: str) -> Manifest:
    content = content.removeprefix(BOM_UTF8)
    try:
        header = msgspec.json.decode(content, type=_Header)
        if header.kind == KIND and header.version > VERSION:
            raise TokenizerError(f"{path} is of version {header.version}, from a later anytok; upgrade anytok")
        if header.kind == KIND:
            return msgspec.json.decode(content, type=Manifest)
    except (msgspec.DecodeError, UnicodeError):
        pass
    raise TokenizerError(f"{path} is not a manifest that anytok wrote, or is damaged; choose another folder")
