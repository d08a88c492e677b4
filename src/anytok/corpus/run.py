"""A whole run: plan the units, have them done, and add up their receipts."""

import errno
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from msgspec.structs import replace
from tqdm import tqdm

from anytok.corpus.folder import Folder
from anytok.corpus.formats import choose_dtype
from anytok.corpus.framing import Affix, framed
from anytok.corpus.inputs import Source, find_sources
from anytok.corpus.manifest import BadRecord, Manifest, Options, Receipt, Shard, TokenizerRecord, Totals
from anytok.corpus.plan import Unit, plan_digest, plan_units
from anytok.corpus.runners import run_locally, run_on_ray
from anytok.corpus.settings import other_encoding, shard_bytes
from anytok.corpus.unit import Job
from anytok.errors import TokenizerError
from anytok.loading import load
from anytok.tokenizer import Tokenizer

Path = str | os.PathLike[str]
DEFAULT_SHARD_SIZE = 256 << 20


class Means(NamedTuple):
    """What has no effect on the result."""

    threads: int | None
    ray: str | None
    progress: bool


def write_shards(
    inputs: Path | Iterable[Path],
    tokenizer: Tokenizer | Path,
    output: Path,
    *,
    format: str = "megatron",
    field: str = "text",
    input_format: str | None = None,
    encoding: str | None = None,
    lines: bool = False,
    prefix: Affix = (),
    suffix: Affix | None = None,
    shard_size: int | str = DEFAULT_SHARD_SIZE,
    skip_bad: bool = False,
    threads: int | None = None,
    ray: str | None = None,
    progress: bool = False,
) -> Manifest:
    """Encode the documents of `inputs` into shards in the folder `output`, or finish a run that was cut short.

    `prefix` and `suffix` are the tokens or ids around each document; the suffix is EOS unless it is given.
    `shard_size` is the input that goes into a shard, in bytes or as in "500MB". With `lines`, each line of a text file
    is a document. `encoding` is that of JSON Lines and text. `ray` is the address of a Ray cluster to run on.
    """
    folder, means = Folder(output), Means(threads, ray, progress)
    job = _job(tokenizer, folder, format, field, encoding, lines, prefix, suffix, shard_size, skip_bad)
    sources, units = _plan(job, inputs, input_format, means)
    wanted = Manifest(
        tokenizer=job.record, options=job.options, inputs=[source.input for source in sources], plan=plan_digest(units)
    )
    with _writing(folder), folder.locked():
        manifest = folder.claim(wanted)
        job = job._replace(record=manifest.tokenizer)
        if manifest.complete:
            _restore(job, folder, manifest, units, means)
            folder.finish(None)
            return manifest
        done = {unit.number: receipt for unit in units if (receipt := folder.receipt(unit.number))}
        shards, totals = _add_up(job, units, done, means)
        manifest = replace(
            manifest,
            complete=True,
            documents=totals.documents,
            tokens=totals.tokens,
            shards=shards,
            skipped=totals.skipped,
        )
        folder.finish(manifest)
    return manifest


def count_tokens(
    inputs: Path | Iterable[Path],
    tokenizer: Tokenizer | Path,
    *,
    field: str = "text",
    input_format: str | None = None,
    encoding: str | None = None,
    lines: bool = False,
    prefix: Affix = (),
    suffix: Affix | None = None,
    skip_bad: bool = False,
    threads: int | None = None,
    ray: str | None = None,
    progress: bool = False,
) -> Totals:
    """The totals that `write_shards` would give, affixes included, with nothing written."""
    means = Means(threads, ray, progress)
    job = _job(tokenizer, None, "megatron", field, encoding, lines, prefix, suffix, DEFAULT_SHARD_SIZE, skip_bad)
    return _add_up(job, _plan(job, inputs, input_format, means)[1], {}, means)[1]


def _job(
    tokenizer: Tokenizer | Path,
    folder: Folder | None,
    format: str,
    field: str,
    encoding: str | None,
    lines: bool,
    prefix: Affix,
    suffix: Affix | None,
    shard_size: int | str,
    skip_bad: bool,
) -> Job:
    size, encoding = shard_bytes(shard_size), other_encoding(encoding)
    if not isinstance(tokenizer, Tokenizer):
        tokenizer = load(tokenizer)
    dtype = choose_dtype(format, tokenizer.vocab_size)
    name = tokenizer.source.encode(errors="backslashreplace").decode()
    record = TokenizerRecord(name, tokenizer.fingerprint, tokenizer.vocab_size)
    tokenizer = framed(tokenizer, prefix, suffix)
    before, after = tokenizer.core.affixes(True)
    options = Options(format, dtype, field, bool(lines), list(before), list(after), size, bool(skip_bad), encoding)
    return Job(tokenizer, record, options, folder)


def _plan(
    job: Job, inputs: Path | Iterable[Path], input_format: str | None, means: Means
) -> tuple[list[Source], list[Unit]]:
    if means.threads is not None and means.threads < 1:
        raise TokenizerError(f"threads is {means.threads}; give at least 1")
    patterns = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    sources = find_sources(patterns, input_format, job.folder.is_output if job.folder else lambda _: False)
    return sources, plan_units(sources, job.options)


@contextmanager
def _writing(folder: Folder) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "make room" if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else "put that right"
        raise TokenizerError(
            f"cannot write to {folder.path} ({error.strerror or error}); {remedy}, and run the same command to resume"
        ) from error


@contextmanager
def _receipts(job: Job, units: list[Unit], done: dict[int, Receipt], means: Means) -> Iterator[Iterator[Receipt]]:
    """The receipt of each unit in turn, doing those that are not `done`."""
    left = [unit for unit in units if unit.number not in done]
    total = sum(unit.size for unit in units)
    start = total - sum(unit.size for unit in left)
    with tqdm(total=total, initial=start, unit="B", unit_scale=True, smoothing=0.05, disable=not means.progress) as bar:
        if means.ray is None:
            fresh = run_locally(job, left, bar.update, means.threads)
        else:
            fresh = run_on_ray(job, left, bar.update, means.ray)
        with closing(fresh):
            yield (done.get(unit.number) or next(fresh) for unit in units)
        bar.update(total - bar.n)


def _add_up(job: Job, units: list[Unit], done: dict[int, Receipt], means: Means) -> tuple[list[Shard], Totals]:
    shards: list[Shard] = []
    skipped: list[BadRecord] = []
    lines_before = Counter[int]()
    with _receipts(job, units, done, means) as receipts:
        for unit, receipt in zip(units, receipts, strict=True):
            skipped += [replace(bad, line=bad.line + lines_before[bad.input]) for bad in receipt.bad]
            if skipped and not job.options.skip_bad:
                raise TokenizerError(f"{_describe(skipped[0], unit)}; mend it, or pass --skip-bad to leave it out")
            for shard in receipt.shards:
                for span in shard.inputs:
                    span.first += lines_before[span.input]
                    span.last += lines_before[span.input]
            shards += receipt.shards
            lines_before.update(receipt.lines)
    if skipped and not shards:
        unit = next(unit for unit in units for piece in unit.pieces if piece.input == skipped[0].input)
        raise TokenizerError(f"every record is bad, starting with {_describe(skipped[0], unit)}")
    documents, tokens = sum(shard.documents for shard in shards), sum(shard.tokens for shard in shards)
    return shards, Totals(documents=documents, tokens=tokens, skipped=skipped)


def _describe(bad: BadRecord, unit: Unit) -> str:
    found = next(piece.source.input for piece in unit.pieces if piece.input == bad.input)
    return f"{bad.file}, {'row' if found.format == 'parquet' else 'line'} {bad.line}: {bad.reason}"


def _restore(job: Job, folder: Folder, manifest: Manifest, units: list[Unit], means: Means) -> None:
    """Write again the shards that have gone missing from a complete run."""
    missing = {shard.unit for shard in manifest.shards if not folder.has(shard)}
    if not missing:
        return
    expected = [shard.files for shard in manifest.shards if shard.unit in missing]
    if manifest.plan == plan_digest(units):
        with _receipts(job, [unit for unit in units if unit.number in missing], {}, means) as receipts:
            if expected == [shard.files for receipt in receipts for shard in receipt.shards]:
                return
    raise TokenizerError(f"the missing shards of {folder.path} cannot be made as they were; choose an empty folder")
