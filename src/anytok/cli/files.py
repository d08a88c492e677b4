"""The files that `count` and `compare` go through: those that are named, and those of the folders that are."""

from __future__ import annotations

import argparse
import os
import stat
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import contextmanager

from anytok.cli import sources
from anytok.cli.source_tree import tree_files
from anytok.errors import TokenizerError
from anytok.support.terminal import complain
from anytok.support.text_files import COLUMNAR_FORMATS, compression_of, format_of, is_plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from anytok.corpus import Dataset
    from anytok.corpus.reading.plan import Unit
    from anytok.corpus.reading.records import Texts

# Git takes a file for binary if it has a NUL within this many bytes.
BINARY_PROBE_BYTES = 8000
SMALL_FILE_BYTES = 1 << 16
# The files by which a folder is known as one that `datasets` has saved.
_SAVED_DATASETS = (("state.json", "dataset_info.json"), ("dataset_dict.json",))
_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)


class Files:
    """With --field, --lines or --input-format they are a dataset, as `corpus` reads it. Otherwise each file is one
    text, apart from a Parquet or Arrow file that is named, and a folder is a source tree unless `datasets` saved it."""

    def __init__(self, given: list[str], args: argparse.Namespace, advice: str = "check the path") -> None:
        self._args = args
        self.paths: list[str] = []
        self.has_folder = False
        # Unlike a pipe, these can be opened twice. Each says whether it was found in a folder.
        self._rereadable: dict[str, bool] = {}
        self._units: dict[str, tuple[Dataset, Unit]] = {}
        self._datasets: list[Dataset] = []
        self._binaries: list[str] = []
        self._bad: list[str] = []
        if sources.reads_records(args):
            self._add_dataset(given)
            self._datasets[0].check_options()
            return
        identities: list[object] = []
        for path in given:
            if path == sources.STANDARD_INPUT:
                self.paths.append(path)
                identities.append(path)
                continue
            try:
                status = os.stat(path)
            except (FileNotFoundError, NotADirectoryError, ValueError):
                if "://" not in path:
                    raise TokenizerError(f"there is no file {path!r}; {advice}") from None
                identities += self._add_dataset([path])
                continue
            if stat.S_ISDIR(status.st_mode):
                is_saved = any(all(os.path.isfile(f"{path}/{name}") for name in names) for names in _SAVED_DATASETS)
                identities += self._add_dataset([path]) if is_saved else self._add_tree(path, status.st_dev)
                continue
            if stat.S_ISREG(status.st_mode) and format_of(path) in COLUMNAR_FORMATS:
                self._add_dataset([path])
            else:
                self.paths.append(path)
                if stat.S_ISREG(status.st_mode) and not compression_of(path):
                    self._rereadable[path] = False
            identities.append((status.st_dev, status.st_ino or os.path.realpath(path)))
        if self.has_folder:
            firsts: dict[object, str] = {}
            for identity, path in zip(identities, self.paths, strict=True):
                firsts.setdefault(identity, path)
            self.paths = list(firsts.values())

    def _add_tree(self, folder: str, device: int) -> list[object]:
        entries = list(tree_files(folder))
        if not entries:
            raise TokenizerError(f"the folder {folder} has no files; name one that holds text")
        paths = [entry.path for entry in entries]
        self.paths += paths
        self._rereadable = dict.fromkeys(paths, True) | self._rereadable
        self.has_folder = True
        return [
            (entry.stat().st_dev, entry.stat().st_ino)
            if entry.is_symlink()
            else (device, entry.inode() or os.path.realpath(entry))
            for entry in entries
        ]

    def _add_dataset(self, given: list[str]) -> list[object]:
        from anytok.corpus import Dataset

        if sources.STANDARD_INPUT in given:
            raise TokenizerError(sources.RECORDS_NEED_FILES)
        dataset = Dataset(given, **sources.dataset_options(self._args))
        self._datasets.append(dataset)
        as_given = {
            os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path)): path for path in given
        }
        here, names = os.path.join(os.path.realpath(os.curdir), ""), []
        for name, unit in dataset.files():
            self.has_folder |= name not in as_given and name not in given
            names.append(as_given.get(name, name.removeprefix(here)))
            self._units[names[-1]] = dataset, unit
        self.paths += names
        return list(names)

    def is_dataset(self, path: str) -> bool:
        return path in self._units

    def batches(self, path: str) -> Iterator[Texts]:
        dataset, unit = self._units[path]
        return dataset.batches(unit)

    def plain_content(self, path: str) -> bytes | None:
        """The bytes of a small file in which nothing speaks against UTF-8 text, or else None."""
        if path not in self._rereadable or self._args.encoding:
            return None
        descriptor = os.open(path, _READING)
        try:
            content = os.read(descriptor, SMALL_FILE_BYTES)
            return None if os.read(descriptor, 1) or not is_plain(content) else content.removeprefix(BOM_UTF8)
        finally:
            os.close(descriptor)

    def is_binary(self, path: str) -> bool:
        """Whether to leave out a file of a source tree, which is then counted for the `report`."""
        if not self._rereadable.get(path):
            return False
        with open(path, "rb") as file:
            head = file.read(BINARY_PROBE_BYTES)
        is_wide = head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or "16" in (self._args.encoding or "")
        is_binary = (0 in head and not is_wide) or head.startswith(b"%PDF-") or compression_of(path) is not None
        self._binaries += [path] * is_binary
        return is_binary

    @contextmanager
    def skipping(self, path: str) -> Iterator[None]:
        try:
            yield
        except TokenizerError as error:
            if not self._args.skip_bad:
                if self._rereadable.get(path):
                    raise TokenizerError(f"{error}, or pass --skip-bad to leave it out") from None
                raise
            self._bad.append(str(error))

    def documents(self) -> Iterator[tuple[str, str | Iterator[str]]]:
        """Each file's name, with its text or its documents."""
        for path in self.paths:
            if self.is_dataset(path):
                yield path, (text for texts in self.batches(path) for text in texts.strings())
            elif not self.is_binary(path):
                text = None
                with self.skipping(path):
                    text = "".join(sources.read_file(path, self._args.encoding))
                if text is not None:
                    yield path, text

    def report(self) -> None:
        """Says what was left out, once all has been read."""
        if len(self._binaries) + len(self._bad) == len(self.paths):
            raise TokenizerError(self._bad[0] if self._bad else "every file is binary; to read a dataset, pass --field")
        if self._binaries:
            data = next(filter(format_of, self._binaries), None)
            advice = f", among them {data}; name it, or pass --field to read a dataset" if data else ""
            complain(f"binary files left out: {len(self._binaries):,}{advice}")
        for reason in self._bad:
            complain(f"left out: {reason}")
        if skipped := [record for dataset in self._datasets for record in dataset.skipped]:
            complain(f"bad records left out: {len(skipped):,}, from {skipped[0].file}:{skipped[0].line} on")
