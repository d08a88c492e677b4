"""A whole run: find the inputs, see what the folder has of them, and make the rest."""

from typing import Any

from msgspec.structs import replace

from anytok.corpus.driver import Driver, Means, log
from anytok.corpus.manifest import File, Manifest, Receipt, Shard, Totals
from anytok.corpus.reading.audit import Audit, BadInputError
from anytok.corpus.reading.dataset import DEFAULT_UNIT_SIZE
from anytok.corpus.reading.listing import Inputs, Listing, Path, check_applies, distinct
from anytok.corpus.reading.plan import Unit
from anytok.corpus.reading.source import Source
from anytok.corpus.resuming import STOPPED_NAME, Plan, begin, resume
from anytok.corpus.settings import Affix, Overlong, Request, choose_tokenizer, describe, prepare, with_pretrained
from anytok.corpus.unit import Job
from anytok.corpus.writing.folder import Folder
from anytok.corpus.writing.outlets import Target
from anytok.errors import TokenizerError
from anytok.tokenizer import Tokenizer


def write_shards(
    inputs: Inputs,
    tokenizer: Tokenizer | Path | None,
    output: Path,
    *,
    format: str | None = None,
    field: str | None = None,
    input_format: str | None = None,
    encoding: str | None = None,
    lines: bool = False,
    prefix: Affix | None = None,
    suffix: Affix | None = None,
    parse_special: bool = False,
    chat: bool = False,
    template: Path | None = None,
    strict: bool = True,
    max_length: int | None = None,
    overlong: Overlong | None = None,
    pack: bool = False,
    shuffle: int | None = None,
    validation: float | None = None,
    shard_size: int | str = DEFAULT_UNIT_SIZE,
    skip_bad: bool = False,
    allow_loss: bool = False,
    threads: int | None = None,
    ray: str | None = None,
    progress: bool = False,
) -> Manifest:
    """Encode the documents of `inputs` into shards in the folder or store `output`, or do what a run there has left.

    `prefix` and `suffix` are the tokens or ids around each document: by default the model's own prefix, and EOS. With
    `chat`, each record is a conversation, and the shards have loss masks. A document of over `max_length` tokens is
    dropped, unless `overlong` is "truncate". `pack` fills rows of that length. `shuffle` is a seed, and `validation` a
    share of the documents. `shard_size` is the input that goes into a shard, in bytes or as in "500MB". `ray` is the
    address of a Ray cluster. `tokenizer` may be None for a folder that has begun. docs/corpus.md and
    docs/fine-tuning.md have the rest.
    """
    request, means = _read(dict(locals()))
    folder = Folder(output)
    with folder.writing():
        found = folder.manifest()
        begun = found if found and (found.complete or folder.shard_files() or folder.receipts()) else None
        loaded = choose_tokenizer(tokenizer, begun)
        job = _job(loaded, request, folder, begun)
        listed = _find(job, inputs, input_format, field)
        with folder.locked():
            plan = resume(job, folder, begun, listed) if begun else _claim(job, folder, loaded, listed)
            manifest = folder.replace_manifest(found, plan.manifest)
            job = job._replace(target=job.target._replace(tokenizer=manifest.tokenizer))
            return _complete(job, folder, plan._replace(manifest=manifest), means)


def count_tokens(
    inputs: Inputs, tokenizer: Tokenizer | Path, *, input_format: str | None = None, **options: Any
) -> Totals:
    """The totals that `write_shards` would give with the same keywords, and the documents' lengths. Nothing is written.

    A loss of text is counted, and stops nothing.
    """
    defaults = write_shards.__kwdefaults__ or {}
    if unknown := options.keys() - defaults.keys():
        raise TypeError(f"count_tokens() got an unexpected keyword argument {min(unknown)!r}")
    request, means = _read(defaults | options | {"allow_loss": True})
    job = _job(choose_tokenizer(tokenizer, None), request, None, None)
    [units] = begin(job, _find(job, inputs, input_format, request.field)).additions
    with Driver(job, means, {}) as driver:
        tally = driver.run(units)
    tally.check_not_empty()
    lengths = dict(sorted(tally.lengths.items()))
    return replace(tally.totals, lengths=lengths, tokenizer=job.target.tokenizer, options=job.target.options)


def _read(keywords: dict[str, Any]) -> tuple[Request, Means]:
    means = Means(*(keywords[name] for name in Means._fields))
    if means.threads is not None and means.threads < 1:
        raise TokenizerError(f"threads is {means.threads}; give at least 1")
    return Request(*(keywords[name] for name in Request._fields)), means


def _job(tokenizer: Tokenizer, request: Request, folder: Folder | None, begun: Manifest | None) -> Job:
    encoder = prepare(tokenizer, request, begun.options if begun else None)
    return Job(encoder, Target(folder, encoder.options, describe(tokenizer), {}))


def _find(job: Job, inputs: Inputs, input_format: str | None, field: str | None) -> list[Source]:
    """What can be seen to be wrong without reading a file is refused before any work is done."""
    folder, reading = job.target.folder, job.reading
    listing = Listing(input_format, reading.encoding, as_first_version=reading.as_first_version)
    listed = (listing._replace(is_output=folder.is_output) if folder else listing).find(inputs)
    for source in distinct(listed):
        if reading.chat and source.input.format == "text":
            raise TokenizerError(f"{source.input.name} is plain text; --chat takes JSON, Parquet, Arrow and CSV")
        if source.input.size == 0 and not reading.as_first_version:
            Audit(0, source, reading, job.target.options.skip_bad).close()
    if not reading.as_first_version:
        check_applies(listed, reading, field)
    return listed


def _claim(job: Job, folder: Folder, tokenizer: Tokenizer, listed: list[Source]) -> Plan:
    if shards := folder.shard_files():
        raise TokenizerError(f"{folder.label} has {shards[0]} but no manifest; choose an empty folder")
    plan = begin(job, listed)
    folder.remove(folder.work_files())
    if job.target.options.format == "datatrove":
        plan.manifest.tokenizer = with_pretrained(plan.manifest.tokenizer, tokenizer, folder)
    return plan


def _complete(job: Job, folder: Folder, plan: Plan, means: Means) -> Manifest:
    manifest, options = plan.manifest, job.target.options
    holders: list[Shard | Receipt] = [*manifest.shards, *plan.receipts.values()]
    recorded: dict[str, File] = {file.name: file for holder in holders for file in holder.files}
    faults = folder.faults(list(recorded.values()))
    for name, fault in faults.items():
        log.warning(f"{folder.label}/{name} {fault}, so it is written again")
    done: dict[int, Receipt] = {
        number: receipt
        for number, receipt in plan.receipts.items()
        if not any(file.name in faults for file in receipt.files)
    }
    damaged = {shard.unit for shard in manifest.shards if any(file.name in faults for file in shard.files)}
    job = job._replace(target=job.target._replace(recorded=recorded if faults else {}))
    with Driver(job, means._replace(allow_loss=means.allow_loss or options.rules == 1), done) as driver:
        for units in plan.additions:
            if any(piece.input < manifest.finished_inputs for piece in units[0].pieces):
                driver.repair(units, damaged)
            else:
                manifest = folder.replace_manifest(manifest, _with_addition(manifest, driver, folder, units))
    if damaged and (faults := folder.faults([recorded[name] for name in faults if not name.startswith(".")])):
        raise TokenizerError(f"{folder.label}/{min(faults)} cannot be made again as it was; choose an empty folder")
    folder.remove(folder.work_files())
    return manifest


def _with_addition(manifest: Manifest, driver: Driver, folder: Folder, units: list[Unit]) -> Manifest:
    try:
        tally = driver.run(units)
    except BadInputError as error:
        folder.write(STOPPED_NAME, b"%d" % error.input)
        raise
    if not manifest.shards:
        tally.check_not_empty()
        tally.check_splits()
    addition = manifest.inputs[manifest.finished_inputs].addition
    finished = sum(item.addition <= addition for item in manifest.inputs)
    grown = replace(
        manifest,
        complete=finished == len(manifest.inputs),
        finished_inputs=finished,
        inputs=[
            replace(item, checksums=tuple(tally.checksums[index])) if index in tally.checksums else item
            for index, item in enumerate(manifest.inputs)
        ],
        shards=manifest.shards + tally.shards,
        skipped=manifest.skipped + tally.totals.skipped,
    )
    grown.add(tally.totals)
    return grown
