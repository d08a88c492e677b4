"""Reads a text once and counts its words, on this machine's cores or on Ray."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sized
from contextlib import closing, suppress
from queue import SimpleQueue
from threading import Lock, Thread
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from anytok._kernel import WordCounter, WordCounts
from anytok.compiler.pipeline import Pipeline
from anytok.errors import TokenizerError, UnsupportedError
from anytok.kernel.tables import ModelTables, PipelineTables, Table
from anytok.spec import Spec
from anytok.support.imports import importing
from anytok.training.dividing import with_words_divided
from anytok.training.holding_out import HeldOut
from anytok.training.text import Advance, TrainingText

if TYPE_CHECKING:
    from anytok.corpus import Dataset
    from anytok.corpus.manifest import BadRecord
    from anytok.corpus.reading.plan import Unit

TASK_SIZE = 1 << 18  # in characters or bytes
SIZE_OF_A_DOCUMENT = 16  # what one costs by itself
# Of the text's size times its weights. It leaves room in 64 bits for characters of several bytes, and for normalizing.
MOST_WEIGHTED_SIZE = 1 << 58


class Task(NamedTuple):
    """Documents, as a list of str or as UTF-8 and its bounds. Of each, the part from `start` to `end` is counted."""

    documents: list[str] | tuple[Any, Any]
    size: int
    weight: int
    start: int = 0
    end: int = 1 << 62


def count_words(spec: Spec, text: TrainingText, adjacent: Table | None = None) -> WordCounts:
    """The pieces of `text` that would reach the model of `spec`.

    With a compiled model's `adjacent`, a word is instead any stretch that this model encodes by itself.
    """
    spec = with_words_divided(spec) if adjacent is None else spec
    model = ModelTables(kind="echo", unk_id=None, longest_token=0, sums=False, adjacent=adjacent)
    pipeline = Pipeline(replace(spec, trim_offsets=())).tables(model)
    if text.documents:
        sizes = [len(documents) for documents, _ in text.documents if isinstance(documents, Sized)]
        with text.bar("Counting words", sum(sizes) if len(sizes) == len(text.documents) else None, " texts") as advance:
            tasks = (task for each, weight in text.documents for task in _tasks_of_strings(each, weight, advance))
            words = _count(pipeline, tasks, text.threads)
    else:
        with text.bar("Counting words", sum(data.size for data, _ in text.datasets), "B") as advance:
            words = _count_on_ray(pipeline, text, advance) if text.ray else _count_files(pipeline, text, advance)
    words.unit = text.unit
    return words


def _count_files(pipeline: PipelineTables, text: TrainingText, advance: Advance) -> WordCounts:
    def tasks() -> Iterator[Task]:
        for data, weight in text.datasets:
            for unit in data.units():
                held_out = HeldOut(text.held_out_share, text.held_out)
                yield from _tasks_of_unit(data, unit, weight, held_out, advance)
            text.skipped += data.skipped

    return _count(pipeline, tasks(), text.threads)


def _count_on_ray(pipeline: PipelineTables, text: TrainingText, advance: Advance) -> WordCounts:
    with importing:
        from anytok.corpus.runners import run_on_ray

    units = [(index, unit) for index, (data, _) in enumerate(text.datasets) for unit in data.units()]
    _check_weighted_size(sum(unit.size * text.datasets[index][1] for index, unit in units))
    words = WordCounts()
    shared = pipeline, text.datasets, text.held_out_share
    with closing(run_on_ray(_count_unit, shared, units, text.ray or "")) as results:
        for (_, unit), (counted, held_out, skipped) in zip(units, results, strict=True):
            words.update(counted)
            text.held_out += held_out
            text.skipped += skipped
            advance(unit.size)
    return words


def _count_unit(
    shared: tuple[PipelineTables, list[tuple[Dataset, int]], float], item: tuple[int, Unit]
) -> tuple[WordCounts, list[tuple[str, str]], list[BadRecord]]:
    (pipeline, datasets, share), (index, unit) = shared, item
    data, weight = datasets[index]
    held_out, data.skipped = HeldOut(share, []), []
    words = _count(pipeline, _tasks_of_unit(data, unit, weight, held_out, lambda done: None), 1)
    return words, held_out.texts, data.skipped


def _tasks_of_strings(documents: Iterable[str], weight: int, advance: Advance) -> Iterator[Task]:
    batch: list[str] = []
    size = 0
    for document in documents:
        if not isinstance(document, str):
            raise TypeError(f"each text must be a str, not {type(document).__name__}")
        if len(document) > 2 * TASK_SIZE:
            yield from _parts([document], len(document), weight)
            advance(1)
            continue
        batch.append(document)
        size += len(document) + SIZE_OF_A_DOCUMENT
        if size > TASK_SIZE:
            yield Task(batch, size, weight)
            advance(len(batch))
            batch, size = [], 0
    yield Task(batch, size, weight)
    advance(len(batch))


def _tasks_of_unit(data: Dataset, unit: Unit, weight: int, held_out: HeldOut, advance: Advance) -> Iterator[Task]:
    for texts in data.batches(unit):
        bounds = held_out.take_from(texts)
        size = int(bounds[-1] - bounds[0])
        if len(bounds) == 2:
            yield from _parts((texts.data, bounds), size, weight)
        else:
            yield Task((texts.data, bounds), size, weight)
        advance(texts.progress)


def _parts(document: list[str] | tuple[Any, Any], size: int, weight: int) -> Iterator[Task]:
    for start in range(0, size, TASK_SIZE):
        yield Task(document, min(TASK_SIZE, size - start), weight, start, start + TASK_SIZE)


def _check_weighted_size(size: int) -> None:
    if size > MOST_WEIGHTED_SIZE:
        raise UnsupportedError("with these weights the counts would not fit in 64 bits; divide them by a common factor")


def _count(pipeline: PipelineTables, tasks: Iterable[Task], threads: int) -> WordCounts:
    """The calling thread alone reads, since a generator may be bound to it, and counts when the others are busy."""
    words, lock = WordCounts(), Lock()
    counters = [WordCounter(pipeline, words, lock)]
    waiting: SimpleQueue[Task | None] = SimpleQueue()
    helpers: list[Thread] = []
    errors: list[BaseException] = []

    def run(counter: WordCounter, task: Task) -> None:
        counter.count(task.documents, task.start, task.end, task.weight)

    def work(counter: WordCounter) -> None:
        try:
            while task := waiting.get():
                run(counter, task)
            counter.finish()
        except BaseException as error:
            errors.append(error)

    def dismiss() -> None:
        for _ in counters:
            waiting.put(None)

    try:
        weighted_size = 0
        for task in tasks:
            if errors:
                raise errors[0]
            _check_weighted_size(weighted_size := weighted_size + task.size * task.weight)
            if waiting.qsize() and len(counters) < threads:
                counters.append(WordCounter(pipeline, words, lock))
                helper = Thread(target=work, args=(counters[-1],), name="anytok")
                # If the system has no thread to give, this one does the work.
                with suppress(RuntimeError):
                    helper.start()
                    helpers.append(helper)
            if waiting.qsize() < 2 * (threads - 1):
                waiting.put(task)
            else:
                run(counters[0], task)
        dismiss()
        work(counters[0])
        for helper in helpers:
            if not errors:
                helper.join()
        if errors:
            raise errors[0]
    except BaseException:
        for counter in counters:
            counter.cancel()
        dismiss()
        raise
    return words


def require_words(words: WordCounts) -> None:
    if not words:
        raise TokenizerError("the text has no words to learn from; check that the inputs are not empty")
