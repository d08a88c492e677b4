"""From paths, globs, folders and URLs to a list of files."""

import json
import os
import re
import stat
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import takewhile
from typing import Any, NamedTuple

import fsspec
from fsspec.implementations.local import LocalFileSystem
from msgspec.structs import replace

from anytok.corpus.manifest import Input
from anytok.corpus.reading.blocks import content_of
from anytok.corpus.reading.source import Reading, Source, explaining, public, version
from anytok.errors import TokenizerError
from anytok.support.text_files import COLUMNAR_FORMATS, INPUT_FORMATS, format_of, plain_name

Path = str | os.PathLike[str]
Inputs = Path | Iterable[Path]

# What stands beside the data in a dataset's folder, though a glob such as *.md may mean it.
_NOT_DATA = re.compile(r"(README|LICEN[CS]E)(\.md|\.txt)?|_SUCCESS|_(common_)?metadata|dataset_(infos?|dict)\.json")
# What programs leave behind, and no wildcard means. `datasets` keeps the results of `map` as cache-*.arrow.
_HIDDEN = re.compile(
    r"(?s)\.(?!\.?$).*|~\$.*|Thumbs\.db|desktop\.ini|__MACOSX"
    r"|_temporary|_(started|committed)_\w+|cache-[0-9a-f]{16}\w*\.arrow"
)
_SPLIT = re.compile(r"(?<![a-z])(?:(train)(?:ing)?|test|val(?:id(?:ation)?)?|dev|eval)(?![a-z])", re.IGNORECASE)
_NOT_ONE_RECORD_A_LINE = re.compile(rb"\s*(\[|\{[ \t]*[\r\n])")


class Listing(NamedTuple):
    """How to find the files. `as_first_version` takes them as the runs with a manifest of version 1 did."""

    input_format: str | None = None
    encoding: str | None = None
    is_output: Callable[[str], bool] = lambda _: False
    as_first_version: bool = False

    def find(self, inputs: Inputs) -> list[Source]:
        """Each file by each of its names: in the order of `inputs`, and within a glob or folder in order of name."""
        if self.input_format is not None and self.input_format not in INPUT_FORMATS:
            choices = ", ".join(INPUT_FORMATS)
            raise TokenizerError(f"there is no input format {self.input_format!r}; choose from {choices}")
        sources = []
        for pattern in map(os.fsdecode, [inputs] if isinstance(inputs, str | os.PathLike) else inputs):
            with explaining(public(pattern)):
                system, path = fsspec.url_to_fs(pattern) if "://" in pattern else (LocalFileSystem(), pattern)
                paths = list(self._expand(system, path)) if path else []
                if paths != [path]:
                    paths = _without_stale_arrow(system, paths)
                described = {each: self._describe(system, each) for each in dict.fromkeys(paths)}
            found = [described[each] for each in paths]
            if not found:
                raise TokenizerError(f"found no input file at {public(pattern)!r}; check the path")
            if not self.as_first_version:
                _check_one_kind(public(pattern), found)
                _check_one_split(public(pattern), found)
            sources += found
        if not sources:
            raise TokenizerError("there are no inputs; name at least one file or folder")
        return sources

    def _expand(self, system: Any, path: str) -> Iterator[str]:
        """A name that exists is taken as it stands, even if it looks like a glob."""
        if system.isfile(path) or system.exists(path):
            yield from self._walk(system, path, ())
            return
        takes_all = not self.as_first_version and not path.rpartition("/")[2].strip("*")
        for match in sorted(system.glob(path)):
            # As in a shell, a wildcard passes over hidden names.
            is_hidden = self._hidden_parts(match) > self._hidden_parts(system._strip_protocol(path))
            if not is_hidden and not (takes_all and _is_beside_data(system, match)):
                yield from self._walk(system, match, ())

    def _walk(self, system: Any, path: str, above: tuple[str, ...]) -> Iterator[str]:
        """Unlike `system.find`, this follows links to folders, and fails at a folder that it cannot list."""
        if system.isfile(path) or not system.isdir(path):
            if not self.is_output(path if isinstance(system, LocalFileSystem) else system.unstrip_protocol(path)):
                yield path
            return
        real = os.path.realpath(path) if isinstance(system, LocalFileSystem) else path
        if real in above:
            return
        entries = sorted({name.rstrip("/") for name in system.ls(path, detail=False)} - {path.rstrip("/")})
        names = [entry.rpartition("/")[2] for entry in entries]
        if "dataset_dict.json" in names and len(splits := list(filter(system.isdir, entries))) > 1:
            choices = ", ".join(split.rpartition("/")[2] for split in splits)
            raise TokenizerError(
                f"{public(path)} holds several splits ({choices}); name the folder of each one to read"
            )
        for entry, name in zip(entries, names, strict=True):
            if not self._hidden_parts(name) and not _is_beside_data(system, entry):
                yield from self._walk(system, entry, (*above, real))

    def _hidden_parts(self, path: str) -> int:
        hidden = filter(_HIDDEN.fullmatch, path.split("/"))
        return sum(part.startswith(".") or not self.as_first_version for part in hidden)

    def _describe(self, system: Any, path: str) -> Source:
        identity: tuple[object, ...]
        if isinstance(system, LocalFileSystem):
            system = None
            path = name = os.path.realpath(os.path.dirname(path)) + os.sep + os.path.basename(path)
            if not os.path.exists(path) or not stat.S_ISREG((status := os.stat(path)).st_mode):
                raise TokenizerError(f"{name} is not a regular file; a pipe or a broken link cannot be an input")
            # Some mounted stores give every file the inode 0.
            identity = (status.st_dev, status.st_ino or os.path.realpath(path))
        else:
            name, identity = public(system.unstrip_protocol(path)), (system._fs_token, path)
        found = self.input_format or format_of(name)
        if found is None:
            raise TokenizerError(
                f"the name of {name} does not say that it is JSON, Parquet, Arrow, CSV or text; "
                "leave it out with a glob such as '*.jsonl', or if it is data pass --input-format"
            )
        printable = name.encode(errors="backslashreplace").decode()
        source = Source(Input(printable, found, *version(system, path)), system, path, identity)
        if self.input_format is None and not self.as_first_version and plain_name(name).lower().endswith(".json"):
            with source.open(seeks=False) as file:
                head = content_of(source, file, self.encoding).read(1 << 12).removeprefix(BOM_UTF8)
            if _NOT_ONE_RECORD_A_LINE.match(head):
                return source._replace(input=replace(source.input, format="json"))
        return source


def distinct(sources: Iterable[Source]) -> list[Source]:
    """Each file once, where it is first reached."""
    firsts: dict[object, Source] = {}
    for source in sources:
        firsts.setdefault(source.identity, source)
    return list(firsts.values())


def check_applies(sources: list[Source], reading: Reading, field: str | None) -> None:
    """An option that none of the files has a use for shows that they are not what the user takes them for."""
    formats, name = {source.input.format for source in sources}, sources[0].input.name
    if reading.lines and "text" not in formats:
        raise TokenizerError(f"--lines is for text, but {name} has records; leave it out, or pass --input-format text")
    if formats == {"text"} and field is not None:
        raise TokenizerError(
            f"{name} is plain text, which has no fields; leave out --field, or for a table pass --input-format tsv"
        )
    if reading.encoding and formats.issubset(COLUMNAR_FORMATS):
        raise TokenizerError(f"the text of {name} is always UTF-8; leave out --encoding")


def _without_stale_arrow(system: Any, paths: list[str]) -> list[str]:
    """`datasets` leaves the files of an earlier save in the folder, and lists the present ones in state.json."""
    saved = cache(partial(_saved_files, system))

    def is_stale(folder: str, name: str) -> bool:
        return name.endswith(".arrow") and (names := saved(folder)) is not None and name not in names

    return [path for path in paths if not is_stale(*path.rpartition("/")[::2])]


def _saved_files(system: Any, folder: str) -> set[str] | None:
    if not _is_beside_data(system, state := f"{folder}/state.json") or not system.exists(state):
        return None
    with explaining(public(state)):
        return {file["filename"] for file in json.loads(system.cat_file(state))["_data_files"]}


def _is_beside_data(system: Any, path: str) -> bool:
    folder, _, name = path.rpartition("/")
    if name == "state.json":
        return bool(system.exists(f"{folder}/dataset_info.json"))
    return _NOT_DATA.fullmatch(name) is not None


def _check_one_kind(pattern: str, sources: list[Source]) -> None:
    """Notes beside a dataset are no part of it, and a copy in another format would double it."""
    kinds: dict[str, str] = {}
    contents: dict[str, str] = {}
    for name, kind in ((source.input.name, source.input.format) for source in sources):
        kinds.setdefault(kind.replace("jsonl", "json"), name)
        if (twin := contents.setdefault(plain_name(name), name)) != name:
            raise TokenizerError(f"{twin} and {name} seem to be one file, compressed and not; name those to read")
    if len(kinds) > 1:
        first, second, *_ = kinds.values()
        raise TokenizerError(
            f"{pattern} holds files of several kinds, such as {first} and {second}; "
            f"name those to read with a glob, such as '**/*{os.path.splitext(plain_name(first))[1]}'"
        )


def _check_one_split(pattern: str, sources: list[Source]) -> None:
    """Test data must not slip into a training set. It goes by the names, if each of them has that of a split."""
    names = [source.input.name for source in sources]
    parts = [name.split("/") for name in names]
    shared = sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, zip(*parts, strict=False)))
    splits = [_SPLIT.search("/".join(each[shared:])) for each in parts]
    examples = {bool(split[1]): name for split, name in zip(splits, names, strict=True) if split}
    if all(splits) and len(examples) > 1:
        raise TokenizerError(
            f"{pattern} holds several splits, such as {examples[True]} and {examples[False]}; "
            "name each one to read as an input of its own"
        )
