"""Has the units of a plan done, and adds up their receipts."""

import logging
from collections import Counter, defaultdict
from collections.abc import Generator
from contextlib import ExitStack, closing
from typing import NamedTuple

from tqdm import tqdm

from anytok.corpus.manifest import Receipt, Shard, Totals
from anytok.corpus.reading.audit import Audit, no_documents
from anytok.corpus.reading.plan import Unit
from anytok.corpus.resuming import first_difference
from anytok.corpus.runners import Work, connected, run_locally, run_on_cluster
from anytok.corpus.unit import Job, encode_unit, pack_tails, shuffle_unit
from anytok.corpus.writing.folder import receipt_name
from anytok.errors import TokenizerError

log = logging.getLogger("anytok.corpus")

MOST_LOSS = 0.01
# The most characters that a byte of input is taken to hold, when a run stops early for its loss.
_CHARACTERS_PER_BYTE = 16


class Means(NamedTuple):
    """What has no effect on the shards."""

    threads: int | None
    ray: str | None
    progress: bool
    allow_loss: bool


class Tally:
    """The sum of receipts, which come in the order of their units."""

    def __init__(self, job: Job) -> None:
        self.job, self.options = job, job.target.options
        self.totals, self.lengths = Totals(), Counter[int]()
        self.shards: list[Shard] = []
        self.checksums = defaultdict[int, list[str]](list)
        self._audits: dict[int, Audit] = {}

    def add(self, unit: Unit, receipt: Receipt) -> None:
        for span in (span for shard in receipt.shards for span in shard.inputs if span.input in self._audits):
            span.first += self._audits[span.input].lines
            span.last += self._audits[span.input].lines
        bad, reads = defaultdict(list), {read.input: read for read in receipt.reads}
        for record in receipt.bad:
            bad[record.input].append((record.line, record.reason))
        for piece in unit.pieces:
            index, read = piece.input, reads.get(piece.input)
            audit = self._audits.setdefault(index, Audit(index, piece.source, self.job.reading, self.options.skip_bad))
            audit.add(receipt.lines.get(index, 0), read.records if read else 1, bad[index])
            if read and read.checksum:
                self.checksums[index].append(read.checksum)
            if piece.part + 1 == piece.parts:
                if self.options.rules > 1:
                    audit.close()
                self.totals.skipped += self._audits.pop(index).skipped
        if not self.options.pack:
            # The receipts of the first version have no totals.
            receipt.totals.documents = sum(shard.documents for shard in receipt.shards)
        self.totals.add(receipt.totals)
        self.totals.tokens += sum(shard.tokens for shard in receipt.shards)
        self.totals.rows += sum(shard.rows for shard in receipt.shards)
        self.lengths.update(receipt.totals.lengths)
        self.shards += receipt.shards

    def check_loss(self, bytes_to_come: int) -> None:
        lost, characters = self.totals.lost_characters, self.totals.characters
        if lost > MOST_LOSS * (characters + _CHARACTERS_PER_BYTE * bytes_to_come):
            raise TokenizerError(
                f"the tokenizer has no tokens for {lost:,} of {characters:,} characters ({lost / characters:.1%}); "
                "choose one that covers this text, or pass --allow-loss to go on"
            )

    def check_not_empty(self) -> None:
        totals, length = self.totals, self.options.max_length
        if self.shards or (self.lengths and not self.job.target.folder):
            return
        if totals.left_over_tokens:
            raise TokenizerError(
                f"{totals.left_over_tokens:,} tokens do not fill a row of {length:,}; lower --max-length"
            )
        if totals.dropped or totals.nothing_to_learn:
            raise TokenizerError(
                f"no document is left: {totals.dropped:,} are longer than --max-length, "
                f"and {totals.nothing_to_learn:,} have no assistant's token to learn"
            )
        raise no_documents(totals.skipped)

    def check_splits(self) -> None:
        splits, share = {shard.split for shard in self.shards}, self.options.validation
        if "train" not in splits:
            raise TokenizerError(
                f"--validation {share} leaves no row to train on; lower it, and choose an empty folder"
            )
        if share and "validation" not in splits:
            log.warning(f"--validation {share} holds out no row of so little data, so that split is empty")


class Driver(ExitStack):
    """`done` has the receipts of the units that need no repeating. It holds the connection to Ray."""

    def __init__(self, job: Job, means: Means, done: dict[int, Receipt]) -> None:
        super().__init__()
        self._job, self._means, self._done = job, means, done

    def repair(self, units: list[Unit], damaged: set[int]) -> None:
        """Does the `damaged` units of a finished addition again. Those of a shuffle, or for tails, need all others."""
        job = self._job._replace(alone=len(units) == 1)
        if (job.shuffles and damaged) or (job.target.options.pack and units[-1].number + 1 in damaged):
            self.run(units, allow_loss=True)
        elif chosen := [unit for unit in units if unit.number in damaged]:
            list(self._receipts(encode_unit, job, chosen))

    def run(self, units: list[Unit], allow_loss: bool = False) -> Tally:
        """Makes all the shards of one addition's units."""
        job, tally, receipts = self._job._replace(alone=len(units) == 1), Tally(self._job), []
        to_come = sum(unit.size for unit in units)
        with closing(self._receipts(encode_unit, job, units)) as results:
            for unit, receipt in results:
                tally.add(unit, receipt)
                receipts.append(receipt)
                to_come -= unit.size
                if not (allow_loss or self._means.allow_loss):
                    tally.check_loss(to_come)
        if count := tally.totals.without_stop_token:
            log.warning(
                f"in {count:,} of the conversations, the last answer ends with no EOS or control token, so the model "
                "won't learn to stop; check that the tokenizer has the template's markers"
            )
        number = units[-1].number + 1
        if runs := tuple(run for receipt in receipts for run in receipt.runs):
            shares = max(1, -(-sum(receipt.input_bytes for receipt in receipts) // job.target.options.shard_size))
            job, receipts = job._replace(alone=shares == 1, runs=runs, shares=shares), []
            for unit, receipt in self._receipts(shuffle_unit, job, [Unit(number + at, []) for at in range(shares)]):
                tally.add(unit, receipt)
                receipts.append(receipt)
            number += shares
        if tails := [tail for receipt in receipts for tail in receipt.tails]:
            tally.add(Unit(number, []), self._done.get(number) or pack_tails(job, number, tails))
        return tally

    def _receipts(self, work: Work, job: Job, units: list[Unit]) -> Generator[tuple[Unit, Receipt], None, None]:
        means, left = self._means, [unit for unit in units if unit.number not in self._done]
        reads = work is encode_unit
        total = sum(unit.size for unit in units) if reads else len(units)
        start = total - (sum(unit.size for unit in left) if reads else len(left))
        style = {"unit": "B", "unit_scale": True} if reads else {"desc": "Shuffling", "unit": "shard"}
        with tqdm(total=total, initial=start, smoothing=0.05, disable=not means.progress, **style) as bar:
            if means.ray is not None and left:
                self.enter_context(connected(means.ray))
                fresh = run_on_cluster(work, job, left, bar.update, means.ray)
            else:
                fresh = run_locally(work, job, left, bar.update, means.threads)
            with closing(fresh):
                for unit in units:
                    yield unit, self._done.get(unit.number) or self._confirmed(unit, next(fresh))
                    bar.update(not reads and unit.number not in self._done)
            bar.update(total - bar.n)

    def _confirmed(self, unit: Unit, receipt: Receipt) -> Receipt:
        """A node may have read a copy of an input, which must have the same bytes as this machine's."""
        folder = self._job.target.folder
        if folder and receipt.reads and (index := first_difference(unit, receipt, 0, True)) is not None:
            folder.remove([receipt_name(unit.number), *(file.name for file in receipt.files)])
            name = next(piece.source.input.name for piece in unit.pieces if piece.input == index)
            raise TokenizerError(f"a Ray worker has another version of {name}; give every node the same file")
        return receipt
