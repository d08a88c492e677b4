"""The output folder, on a disk or in an object store. A file gets its name there only when it is whole.

The manifest is written first, to claim the folder, and again last. In between, each unit that has all of its shards
in place leaves a receipt in the work folder.
"""

import errno
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import fsspec
import msgspec
from filelock import FileLock, Timeout
from fsspec.implementations.local import LocalFileSystem

from anytok.corpus.manifest import MANIFEST_NAME, SPLITS, File, Manifest, Receipt, parse_manifest
from anytok.corpus.reading.source import explaining, public, reason_of
from anytok.errors import TokenizerError, UnsupportedError
from anytok.support.atomic import DRAFT_SUFFIX
from anytok.support.cores import available_cores

WORK_FOLDER = ".anytok"
TOKENIZER_FOLDER = "tokenizer"
_SHARD_FILE = re.compile(r"shard-\d{6}-\d{5}\.(bin|idx|mask|starts|ds|ds\.index|ds\.metadata|parquet)")
_WRITE_BACK_BYTES = 16 << 20


def shard_name(unit: int, part: int) -> str:
    name = f"shard-{unit:06}-{part:05}"
    if not _SHARD_FILE.fullmatch(f"{name}.bin"):
        raise UnsupportedError("there would be too many shards for their names to sort; raise --shard-size")
    return name


class Folder:
    """Names are relative to it, with "/" between their parts. `label` is for messages, and has no password."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        given = os.fspath(location)
        if not given:
            raise TokenizerError("the folder of shards has no name; give its path or URL")
        with explaining(public(given)):
            is_url = "://" in given
            self.system, path = (
                fsspec.url_to_fs(given, use_listings_cache=False) if is_url else (LocalFileSystem(), given)
            )
        self.is_local = isinstance(self.system, LocalFileSystem)
        self.path: str = os.path.realpath(path) if self.is_local else path.rstrip("/")
        self.label = self.path if self.is_local else public(self.system.unstrip_protocol(self.path))

    @property
    def scratch(self) -> str:
        """Where files grow. On a disk that is in the folder itself, so that they only need renaming."""
        return self.path_of(WORK_FOLDER) if self.is_local else tempfile.gettempdir()

    def path_of(self, name: str) -> str:
        return f"{self.path}/{name}"

    def is_output(self, path: str) -> bool:
        """Whether a run into this folder wrote `path`, which then is no input even if an input folder holds it."""
        parent, name = os.path.split(path)
        if name == MANIFEST_NAME or _SHARD_FILE.fullmatch(name):
            places = [self.label, *(f"{self.label}/{split}" for split in SPLITS)]
        elif os.path.basename(parent) == TOKENIZER_FOLDER:
            places = [f"{self.label}/{TOKENIZER_FOLDER}"]
        else:
            return False
        return (os.path.realpath(parent) if self.is_local else public(parent)) in places

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Each store has errors of its own, whereas on a disk anything but an OSError is a fault of ours."""
        try:
            yield
        except (TokenizerError, MemoryError):
            raise
        except OSError if self.is_local else Exception as error:  # noqa: B030
            is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            raise TokenizerError(
                f"cannot write to {self.label} ({reason_of(error)}); {'make room' if is_full else 'put that right'}, "
                "and run the same command to resume"
            ) from error

    @contextmanager
    def locked(self) -> Iterator[None]:
        """A store has no locks. There, `publish` and `replace_manifest` keep two runs from spoiling each other."""
        if not self.is_local:
            yield
            return
        os.makedirs(self.scratch, exist_ok=True)
        lock = FileLock(os.path.join(self.scratch, "lock"), blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise TokenizerError(f"another run is writing to {self.path}; wait for it, or stop it") from None
        try:
            self.remove(name for name in self.names(WORK_FOLDER) if name.endswith(DRAFT_SUFFIX))
            yield
        finally:
            if set(os.listdir(self.scratch)) <= {"lock"}:
                shutil.rmtree(self.scratch, ignore_errors=True)
            lock.release()

    def names(self, subfolder: str = "") -> list[str]:
        try:
            entries = self.system.ls(self.path_of(subfolder).rstrip("/"), detail=False)
        except (FileNotFoundError, NotADirectoryError):
            return []
        return sorted(f"{subfolder}/{entry.rpartition('/')[2]}".lstrip("/") for entry in entries)

    def shard_files(self) -> list[str]:
        names = (name for subfolder in ("", *SPLITS) for name in self.names(subfolder))
        return [name for name in names if _SHARD_FILE.fullmatch(name.rpartition("/")[2])]

    def work_files(self) -> list[str]:
        return [name for name in self.names(WORK_FOLDER) if name != f"{WORK_FOLDER}/lock"]

    def read(self, name: str, start: int | None = None, end: int | None = None) -> bytes:
        return (
            b""
            if start is not None and start == end
            else bytes(self.system.cat_file(self.path_of(name), start=start, end=end))
        )

    def content(self, name: str) -> bytes | None:
        try:
            return self.read(name)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, name: str, content: bytes, replaces: bool = True) -> None:
        draft = Draft(self, name)
        try:
            draft.write(content)
            draft.seal()
            if replaces:
                draft.put()
            else:
                draft.publish(None)
        finally:
            draft.discard()

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            with suppress(FileNotFoundError):
                self.system.rm_file(self.path_of(name))

    def fault(self, file: File) -> str | None:
        """What is wrong with a file, if anything."""
        try:
            if (size := self.system.size(self.path_of(file.name))) != file.size:
                return f"has {size:,} bytes, not {file.size:,}"
            with self.system.open(self.path_of(file.name), "rb") as content:
                return None if hashlib.file_digest(content, "sha256").hexdigest() == file.sha256 else "is damaged"
        except FileNotFoundError:
            return "is missing"

    def faults(self, files: list[File]) -> dict[str, str]:
        with ThreadPoolExecutor(available_cores(), "anytok") as pool:
            return {file.name: fault for file, fault in zip(files, pool.map(self.fault, files), strict=True) if fault}

    def manifest(self) -> Manifest | None:
        with explaining(path := f"{self.label}/{MANIFEST_NAME}"):
            content = self.content(MANIFEST_NAME)
        return None if content is None else parse_manifest(content, path)

    def replace_manifest(self, old: Manifest | None, new: Manifest) -> Manifest:
        """Returns `new` as it is stored."""
        content = new.to_json()
        stored, found = parse_manifest(content, MANIFEST_NAME), self.manifest()
        if found != stored:
            if found != old:
                raise TokenizerError(f"another run is writing to {self.label}; wait for it, or stop it")
            self.write(MANIFEST_NAME, content)
        return stored

    def receipts(self) -> dict[int, Receipt]:
        found = {}
        for name in self.work_files():
            if number := re.fullmatch(r".*/(\d+)\.done", name):
                with suppress(msgspec.DecodeError):
                    found[int(number[1])] = msgspec.json.decode(self.read(name), type=Receipt)
        return found

    def save_receipt(self, unit: int, receipt: Receipt) -> None:
        self.write(receipt_name(unit), msgspec.json.encode(receipt))


def receipt_name(unit: int) -> str:
    return f"{WORK_FOLDER}/{unit}.done"


def read_manifest(folder: str | os.PathLike[str]) -> Manifest:
    """The manifest of a folder of shards."""
    place = Folder(folder)
    if (manifest := place.manifest()) is None:
        is_split = place.label.rpartition("/")[2] in SPLITS
        advice = "for a split, name the folder above it" if is_split else "name a folder of shards"
        raise TokenizerError(f"cannot read {place.label}/{MANIFEST_NAME} (No such file); {advice}")
    return manifest


class Draft:
    """A file while it is being written. Its path is its own, because Ray may retry a unit that is still running."""

    closed = False

    def __init__(self, folder: Folder, name: str) -> None:
        self.folder, self.name = folder, name
        # It does not end as a shard's name does, so that no search for shards finds it.
        self.path = os.path.join(folder.scratch, os.urandom(8).hex() + DRAFT_SUFFIX)
        mode = 0o666 if folder.is_local else 0o600
        self.file = open(self.path, "x+b", opener=lambda path, flags: os.open(path, flags, mode))  # noqa: SIM115
        self.checksum = hashlib.sha256()
        self.size = self.written_back = 0

    def write(self, data: bytes | memoryview) -> None:
        self.size += self.file.write(data)
        self.checksum.update(data)
        if self.size - self.written_back >= _WRITE_BACK_BYTES and hasattr(os, "posix_fadvise"):
            # The disk starts now instead of at the fsync, and what it has finished leaves the page cache.
            os.posix_fadvise(self.file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            self.written_back = self.size

    def overwrite_start(self, data: bytes) -> None:
        self.file.seek(0)
        self.file.write(data)
        self.file.seek(0)
        self.checksum = hashlib.file_digest(self.file, "sha256")

    def seal(self) -> File:
        self.file.flush()
        os.fsync(self.file.fileno())
        self.file.close()
        self.sealed = File(self.name, self.size, self.checksum.hexdigest())
        return self.sealed

    def publish(self, recorded: File | None) -> None:
        """A file that has the name already must have the same bytes, unless it is a damaged copy of one `recorded`."""
        place = f"{self.folder.label}/{self.name}"
        if recorded not in (None, self.sealed):
            raise TokenizerError(f"{place} cannot be made again as it was; choose an empty folder")
        if fault := self.folder.fault(self.sealed):
            if fault != "is missing" and recorded is None:
                raise TokenizerError(f"{place} is not what this run writes there; move it away and run again")
            self.put()

    def put(self) -> None:
        target = self.folder.path_of(self.name)
        if self.folder.is_local:
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.replace(self.path, target)
        else:
            self.folder.system.put_file(self.path, target)

    def discard(self) -> None:
        with suppress(OSError):
            self.file.close()
        with suppress(OSError):
            os.remove(self.path)
