"""The output folder: whose it is, and which units it has already.

The manifest is written first, to claim the folder, and again last. In between, each unit that has all of its shards
in place leaves a receipt in the work folder.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec
from filelock import FileLock, Timeout
from msgspec.structs import asdict, replace

from anytok.corpus.drafts import WORK_FOLDER, Draft
from anytok.corpus.manifest import MANIFEST_NAME, Manifest, Receipt, Shard, read_manifest
from anytok.errors import TokenizerError, UnsupportedError
from anytok.support.atomic import DRAFT_SUFFIX, replace_files

_SHARD_FILE = re.compile(r"shard-\d{6}-\d{5}\.(bin|idx|ds|ds\.index|ds\.metadata|parquet)")


def shard_name(unit: int, part: int) -> str:
    name = f"shard-{unit:06}-{part:05}"
    if not _SHARD_FILE.fullmatch(f"{name}.bin"):
        raise UnsupportedError("there would be too many shards for their names to sort; raise --shard-size")
    return name


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not os.fspath(path) or "://" in os.fspath(path):
            raise TokenizerError("the output must be a folder on a local or mounted disk; give its path")
        self.path = os.path.realpath(path)
        self.work = os.path.join(self.path, WORK_FOLDER)

    def is_output(self, path: str) -> bool:
        """Whether a run into this folder wrote `path`, which then is no input even if an input folder holds it."""
        parent, name = os.path.split(path)
        ours = name == MANIFEST_NAME or _SHARD_FILE.fullmatch(name)
        return bool(ours) and os.path.realpath(parent) == self.path

    @contextmanager
    def locked(self) -> Iterator[None]:
        os.makedirs(self.work, exist_ok=True)
        lock = FileLock(os.path.join(self.work, "lock"), blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise TokenizerError(f"another run is writing to {self.path}; wait for it, or stop it") from None
        try:
            self._remove(DRAFT_SUFFIX)
            yield
        finally:
            if not any(name.endswith(".done") for name in os.listdir(self.work)):
                shutil.rmtree(self.work, ignore_errors=True)
            lock.release()

    def claim(self, wanted: Manifest) -> Manifest:
        """The manifest to go on with: the folder's own if it is of the same job, or `wanted` if it has no shards."""
        shards = sorted(filter(_SHARD_FILE.fullmatch, os.listdir(self.path)))
        if os.path.lexists(os.path.join(self.path, MANIFEST_NAME)):
            found = read_manifest(self.path)
            if shards or found.complete:
                if change := _change(found, wanted):
                    raise TokenizerError(
                        f"{self.path} holds another run, since {change}; restore that, or choose an empty folder"
                    )
                if found.complete:
                    return found
                wanted = replace(wanted, tokenizer=found.tokenizer)
        elif shards:
            raise TokenizerError(f"{self.path} has {shards[0]} but no manifest; choose an empty folder")
        if not shards:
            self._remove(".done")
        self._write_manifest(wanted)
        return wanted

    def has(self, shard: Shard) -> bool:
        try:
            return all(os.path.getsize(os.path.join(self.path, file.name)) == file.size for file in shard.files)
        except FileNotFoundError:
            return False

    def receipt(self, unit: int) -> Receipt | None:
        """The receipt of a unit whose shards are all still there."""
        try:
            with open(self._receipt_path(unit), "rb") as file:
                receipt = msgspec.json.decode(file.read(), type=Receipt)
        except (FileNotFoundError, msgspec.DecodeError):
            return None
        return receipt if all(map(self.has, receipt.shards)) else None

    def save_receipt(self, unit: int, receipt: Receipt) -> None:
        replace_files({self._receipt_path(unit): msgspec.json.encode(receipt)})

    def finish(self, manifest: Manifest | None) -> None:
        if manifest:
            self._write_manifest(manifest)
        self._remove(".done")

    def _write_manifest(self, manifest: Manifest) -> None:
        draft = Draft(self.path, MANIFEST_NAME)
        try:
            draft.write(manifest.to_json())
            draft.seal()
            os.replace(draft.path, draft.target)
        finally:
            draft.discard()

    def _receipt_path(self, unit: int) -> str:
        return os.path.join(self.work, f"{unit}.done")

    def _remove(self, suffix: str) -> None:
        for name in os.listdir(self.work):
            if name.endswith(suffix):
                with suppress(FileNotFoundError):
                    os.remove(os.path.join(self.work, name))


def _change(found: Manifest, wanted: Manifest) -> str | None:
    if found.tokenizer.fingerprint != wanted.tokenizer.fingerprint:
        return f"the tokenizer has changed (it was {found.tokenizer.name})"
    for name, was in asdict(found.options).items():
        # A unit that was finished without skip_bad had no bad record, so it would be the same with it.
        if was != getattr(wanted.options, name) and not (name == "skip_bad" and not was):
            return f"the option {name} has changed (it was {was!r})"
    if found.inputs != wanted.inputs:
        changed = sorted(item.name for item in set(found.inputs) ^ set(wanted.inputs))
        return f"the inputs have changed ({changed[0] if changed else 'in order or number'})"
    if found.plan != wanted.plan and not found.complete:
        return "another release of anytok began it"
    return None
