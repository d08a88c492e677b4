"""The text to learn from: its inputs and their weights, and the means of reading it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from math import inf, lcm
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from anytok.errors import TokenizerError
from anytok.support.cores import available_cores, capped
from anytok.support.imports import importing
from anytok.support.options import check_count

if TYPE_CHECKING:
    from anytok.corpus import Dataset
    from anytok.corpus.manifest import BadRecord

Path = str | os.PathLike[str]
# Documents, or with weights one collection of documents for each weight.
Documents = Iterable[str] | Sequence[Iterable[str]]
Advance = Callable[[int], object]

# Counts are whole numbers, so weights are multiplied by a common denominator, or rounded to this one.
FINEST_UNIT = 1 << 16


class FileOptions(TypedDict, total=False):
    """As for `anytok.corpus`."""

    field: str | None
    input_format: str | None
    encoding: str | None
    lines: bool
    skip_bad: bool


class Reading(FileOptions, total=False):
    files: Path | Sequence[Path] | None
    weights: Sequence[float] | None
    threads: int | None
    ray: str | None
    progress: bool


class TrainingText:
    """It has either `documents` or `datasets`, each with a whole weight of which `unit` stands for 1."""

    def __init__(self, texts: Documents | None, reading: Reading) -> None:
        if unknown := reading.keys() - Reading.__optional_keys__:
            raise TypeError(f"there is no option {min(unknown)!r}")
        files, weights, threads = reading.get("files"), reading.get("weights"), reading.get("threads")
        self.ray, self.progress = reading.get("ray"), reading.get("progress", False)
        self.threads = available_cores() if threads is None else capped(check_count("threads", threads, 1))
        file_options: dict[str, Any] = {
            key: value for key, value in reading.items() if key in FileOptions.__annotations__
        }
        # The share of the files that is not learnt from, and what was set aside or skipped in them, by file.
        self.held_out_share = 0.0
        self.held_out: list[tuple[str, str]] = []
        self.skipped: list[BadRecord] = []
        self.documents: list[tuple[Iterable[str], int]] = []
        self.datasets: list[tuple[Dataset, int]] = []
        if (texts is None) == (files is None):
            raise TypeError("pass either texts or files=")
        if isinstance(weights, Mapping | Set):
            raise TypeError(f"weights is a list, in the order of the inputs, not a {type(weights).__name__}")
        self.unit, whole_weights = _whole([1] if weights is None else list(weights))
        if not any(whole_weights):
            raise TokenizerError("no input has a weight above 0, so there is nothing to learn from")
        if files is not None:
            with importing:
                from anytok.corpus import Dataset

            paths = [files] if isinstance(files, str | os.PathLike) or weights is None else list(files)
            self.datasets = [(Dataset(path, **file_options), weight) for path, weight in _paired(paths, whole_weights)]
            Dataset.check_options(*(data for data, _ in self.datasets))
        elif texts is not None:
            if given := [key for key, value in {**file_options, "ray": self.ray}.items() if value]:
                raise TypeError(f"{given[0]}= is for files=, not for texts")
            if isinstance(texts, str | bytes | os.PathLike):
                raise TypeError("texts is a list of documents; for one, pass [text], and for a path, files=")
            inputs: list[Any] = [texts] if weights is None or isinstance(texts, Mapping) else list(texts)
            if any(isinstance(each, Mapping) for each in inputs):
                raise TypeError("texts is a list of documents, not a mapping; pass the values or the column to read")
            self.documents = _paired([[each] if isinstance(each, str) else each for each in inputs], whole_weights)

    @staticmethod
    def of(texts: Documents | TrainingText | None, **reading: Unpack[Reading]) -> TrainingText:
        return texts if isinstance(texts, TrainingText) else TrainingText(texts, reading)

    @contextmanager
    def bar(self, title: str, total: int | None, unit: str = "") -> Iterator[Advance]:
        """A progress bar, if one was asked for."""
        if not self.progress:
            yield lambda done: None
            return
        with importing:
            from tqdm import tqdm

        with tqdm(desc=title, total=total, unit=unit, unit_scale=True, smoothing=0.05) as bar:
            yield bar.update


def _whole(weights: list[float]) -> tuple[int, list[int]]:
    """A common denominator, and the weights multiplied by it."""
    if all(type(weight) is int and weight >= 0 for weight in weights):
        return 1, list(map(int, weights))
    with importing:
        from fractions import Fraction

    for weight in weights:
        if not (weight == 0 or 1 / FINEST_UNIT <= weight < inf):
            raise TokenizerError(f"a weight must be 0, or a finite number from 1/{FINEST_UNIT} up, not {weight}")
    denominators = (Fraction(float(weight)).limit_denominator(FINEST_UNIT).denominator for weight in weights)
    unit = min(lcm(*denominators), FINEST_UNIT)
    return unit, [round(float(weight) * unit) for weight in weights]


def _paired(inputs: list[Any], weights: list[int]) -> list[tuple[Any, int]]:
    if len(inputs) != len(weights):
        raise TokenizerError(f"there are {len(weights)} weights for {len(inputs)} inputs; give one for each")
    return [(each, weight) for each, weight in zip(inputs, weights, strict=True) if weight]
