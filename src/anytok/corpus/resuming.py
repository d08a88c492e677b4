"""Works out what a folder has already: which inputs are its own, which are new, and which units need no repeating."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import asdict, replace

from anytok.corpus.manifest import VERSION, Input, Manifest, Read, Receipt
from anytok.corpus.reading.listing import distinct
from anytok.corpus.reading.plan import Piece, Unit, plan_digest, plan_units
from anytok.corpus.reading.source import Source, explaining
from anytok.corpus.unit import Job
from anytok.corpus.writing.folder import WORK_FOLDER, Folder, receipt_name
from anytok.errors import TokenizerError

# Holds the index of the input at which the run stopped, with the advice to mend it or leave it out.
STOPPED_NAME = f"{WORK_FOLDER}/stopped"


class Plan(NamedTuple):
    """`additions` has the units of the first run's inputs, and then of those that each later run added."""

    manifest: Manifest
    additions: list[list[Unit]]
    receipts: dict[int, Receipt]


def begin(job: Job, listed: list[Source]) -> Plan:
    sources = distinct(listed)
    additions = _plan(job, sources)
    inputs, target = [source.input for source in sources], job.target
    return Plan(
        Manifest(tokenizer=target.tokenizer, options=target.options, inputs=inputs, plan=_digest(additions)),
        additions,
        {},
    )


def resume(job: Job, folder: Folder, found: Manifest, listed: list[Source]) -> Plan:
    """Refuses, before it changes anything, unless the job is the folder's own, with or without further inputs."""

    def refusal(change: str) -> TokenizerError:
        return TokenizerError(
            f"{folder.label} holds another run, since {change}; restore that, or choose an empty folder"
        )

    def check_may_change(index: int, change: str = "has other content") -> None:
        if index < max(changeable, found.finished_inputs):
            raise refusal(f"the inputs have changed ({found.inputs[index].name} {change})")

    if change := _changed_setting(found, job):
        raise refusal(change)
    # An input may change if the run itself stopped there, or if it came with an addition that was never finished.
    stopped = folder.content(STOPPED_NAME) or b""
    changeable = found.finished_inputs or (int(stopped) if stopped.isdigit() else len(found.inputs))
    kept = list(_same_inputs(found, listed))
    if is_replanned := len(kept) < len(found.inputs):
        check_may_change(len(kept), _change(found.inputs[len(kept)], listed))
    addition = found.inputs[len(kept)].addition if is_replanned else found.inputs[-1].addition + 1
    known = {source.identity for source in kept}
    new = [source for source in distinct(listed) if source.identity not in known]
    if new and addition and found.options.shuffle is not None:
        raise refusal(f"{new[0].input.name} is new, and a shuffle takes all of its inputs at once")
    sources = kept + [source._replace(input=replace(source.input, addition=addition)) for source in new]
    additions = _plan(job, sources)
    if not (is_replanned or found.complete or found.plan == _digest(additions[: found.inputs[-1].addition + 1])):
        raise refusal("another release of anytok began it")

    receipts, matched = folder.receipts(), {}
    for unit in (unit for units in additions for unit in units):
        for piece in unit.pieces:
            if piece.input < found.finished_inputs and not _is_as_finished(piece, found.inputs[piece.input]):
                check_may_change(piece.input)
        if (receipt := receipts.get(unit.number)) is None:
            continue
        if (index := first_difference(unit, receipt, len(kept), trusts_stamps=False)) is None:
            matched[unit.number] = receipt
        else:
            check_may_change(min(index, len(found.inputs) - 1))
            is_replanned = True
    inputs = [source.input for source in sources]
    if is_replanned or [item.stamp for item in found.inputs] != [source.input.stamp for source in kept]:
        receipts = matched if is_replanned else receipts
        _remove_the_rest(folder, found, receipts)
    manifest = replace(found, inputs=inputs, complete=found.finished_inputs == len(inputs))
    if not manifest.complete:
        manifest = replace(manifest, options=job.target.options, plan=_digest(additions))
    return Plan(replace(manifest, version=VERSION) if new else manifest, additions, receipts)


def first_difference(unit: Unit, receipt: Receipt, unchanged: int, trusts_stamps: bool) -> int | None:
    """The index of the first input that is not as the unit read it.

    A receipt of the first version does not say what was read, so it holds only for the first `unchanged` inputs.
    """
    if not receipt.reads:
        return next(
            (index for index in (*receipt.lines, *(piece.input for piece in unit.pieces)) if index >= unchanged), None
        )
    for piece, read in zip(unit.pieces, receipt.reads, strict=False):
        if not _is_as_read(piece, read, trusts_stamps):
            return min(piece.input, read.input)
    return None if len(unit.pieces) == len(receipt.reads) else min(unit.pieces[-1].input, receipt.reads[-1].input) + 1


def _is_as_read(piece: Piece, read: Read, trusts_stamps: bool) -> bool:
    now = piece.source.input
    if (piece.input, piece.start, piece.end, now.size) != (read.input, read.start, read.end, read.size):
        return False
    return (trusts_stamps and now.stamp == read.stamp) or _is_same(piece, read.stamp, read.checksum)


def _is_as_finished(piece: Piece, old: Input) -> bool:
    return _is_same(piece, old.stamp, "".join(old.checksums[piece.part : piece.part + 1]))


def _is_same(piece: Piece, stamp: str, checksum: str) -> bool:
    """The checksum decides where there is one, since archives and package stores give every version the same time."""
    if not checksum:
        return piece.source.input.stamp == stamp
    with explaining(piece.source.input.name):
        piece.source.check(piece.source.input.stamp)
    return piece.checksum() == checksum


def _change(old: Input, listed: list[Source]) -> str:
    namesakes = [now for now, *_ in listed if _endings(now.name)[-1] == _endings(old.name)[-1]]
    if not namesakes:
        return "is missing or renamed"
    if alike := [now for now in namesakes if now.size == old.size]:
        return "is out of order, or was modified" if alike[0].format == old.format else f"was read as {old.format}"
    return "has another size"


def _changed_setting(found: Manifest, job: Job) -> str | None:
    if found.tokenizer.fingerprint != job.target.tokenizer.fingerprint:
        return f"the tokenizer has changed (it was {found.tokenizer.name})"
    for name, was in asdict(found.options).items():
        # A unit that was finished without skip_bad had no bad record, so it would be the same with it.
        if was != getattr(job.target.options, name) and not (name == "skip_bad" and not was):
            return (
                "the chat template has changed"
                if name == "template"
                else f"the option {name} has changed (it was {was!r})"
            )
    return None


def _same_inputs(found: Manifest, listed: list[Source]) -> Iterator[Source]:
    """The file that each of the manifest's inputs is now, until one is missing, of another size or out of order.

    That is the one whose path ends most like the input's, so that a folder of inputs can be moved.
    """
    places: dict[str, int] = {}
    by_ending = defaultdict(list)
    for place, source in enumerate(listed):
        for ending in _endings(source.input.name):
            by_ending[ending].append(place)
    taken, last = set[int](), (0, -1)
    for old in found.inputs:
        if old.name not in places or found.options.rules > 1:
            candidates = (place for ending in _endings(old.name) for place in by_ending.get(ending, ()))
            place = places[old.name] = next((place for place in candidates if place not in taken), -1)
            if place < 0 or (old.addition, place) < last:
                return
            taken.add(place)
            last = old.addition, place
        source = listed[places[old.name]]
        now = source.input
        if (now.size, now.format) != (old.size, old.format) or (found.version == 1 and now.stamp != old.stamp):
            return
        yield source._replace(input=replace(old, name=now.name, stamp=now.stamp))


def _endings(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _plan(job: Job, sources: list[Source]) -> list[list[Unit]]:
    options, additions, done, number = job.target.options, [], 0, 0
    for _, group in groupby(sources, lambda source: source.input.addition):
        added = list(group)
        additions.append(plan_units(added, job.reading, options.shard_size, done, number))
        # Packing ends with a unit for what the others leave over.
        done, number = done + len(added), additions[-1][-1].number + 1 + options.pack
    return additions


def _digest(additions: list[list[Unit]]) -> str:
    return plan_digest([unit for units in additions for unit in units])


def _remove_the_rest(folder: Folder, found: Manifest, receipts: dict[int, Receipt]) -> None:
    """What unfinished units have left may come from inputs that have changed since."""
    if not found.complete:
        kept = {file.name for shard in found.shards for file in shard.files}
        kept |= {file.name for receipt in receipts.values() for file in receipt.files}
        kept |= {STOPPED_NAME, *map(receipt_name, receipts)}
        folder.remove(name for name in folder.work_files() + folder.shard_files() if name not in kept)
