"""The kinds of unit of work. Each is done in the same way on a local thread and on Ray, and gives a receipt."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

import numpy as np

from anytok.corpus.documents import Documents, working_dtype
from anytok.corpus.encoding import BlockEncoder, Encoded
from anytok.corpus.manifest import BadRecord, Read, Receipt, Run, Span, Tail
from anytok.corpus.reading.blocks import Block, read_blocks
from anytok.corpus.reading.plan import BLOCK_BYTES, Piece, Unit
from anytok.corpus.reading.source import Reading, explaining
from anytok.corpus.writing.outlets import Outlet, RunOutlet, ShardOutlet, Target
from anytok.corpus.writing.shuffling import Spool, random_numbers, read_share

# Gives each block with what it encodes to, in order.
BlockMap = Callable[[Iterator[tuple[Piece, Block]]], Generator[tuple[Piece, Block, Encoded], None, None]]
# Conversations take far longer than text does, so they need smaller blocks to keep all cores busy to the end.
_CHAT_BLOCK_BYTES = 1 << 18


class Job(NamedTuple):
    """With `alone`, the unit is the only one that writes shards. `runs` and `shares` are for the second pass of a
    shuffle, which has a unit for each share."""

    encoder: BlockEncoder
    target: Target
    alone: bool = False
    runs: tuple[Run, ...] = ()
    shares: int = 0

    @property
    def reading(self) -> Reading:
        options = self.target.options
        return Reading(options.field, options.lines, options.encoding, options.chat, options.rules == 1)

    @property
    def shuffles(self) -> bool:
        return self.target.options.shuffle is not None and self.target.folder is not None


@contextmanager
def _outlets(job: Job, number: int, kind: type[Outlet], receipt: Receipt) -> Iterator[dict[str, Outlet]]:
    with ExitStack() as stack:
        yield {
            split: stack.enter_context(closing(kind(job.target, number, split, receipt))) for split in job.target.splits
        }


def _signed(job: Job, number: int, receipt: Receipt) -> Receipt:
    if job.target.folder:
        job.target.folder.save_receipt(number, receipt)
    return receipt


def encode_unit(job: Job, unit: Unit, map_blocks: BlockMap) -> Receipt:
    """Without `skip_bad` it stops at a bad record, and only returns the receipt that names it."""
    options, receipt = job.target.options, Receipt(lines=dict.fromkeys((piece.input for piece in unit.pieces), 0))
    block_bytes = min(_CHAT_BLOCK_BYTES if options.chat else BLOCK_BYTES, options.shard_size // 4 + 1)
    blocks = ((piece, block) for piece in unit.pieces for block in read_blocks(piece, job.reading, block_bytes))
    records, lengths = Counter[int](), Counter[int]()
    kind = RunOutlet if job.shuffles else ShardOutlet
    with _outlets(job, unit.number, kind, receipt) as outlets, closing(blocks), closing(map_blocks(blocks)) as results:
        for piece, block, encoded in results:
            index, before = piece.input, receipt.lines[piece.input]
            receipt.lines[index] += encoded.lines
            receipt.bad += [BadRecord(index, piece.source.input.name, before + line, why) for line, why in encoded.bad]
            if receipt.bad and not options.skip_bad:
                return receipt
            records[index] += len(encoded.lengths)
            receipt.totals.add(encoded.counts)
            receipt.input_bytes += block.size
            if not job.target.folder:
                lengths.update(encoded.lengths.tolist())
            for split, documents in encoded.splits.items():
                outlets[split].add(documents, block.size, Span(index, before + 1, before + encoded.lines))
        for outlet in outlets.values():
            outlet.finish(job.alone)
    receipt.totals.lengths = dict(lengths)
    for piece in unit.pieces:
        source, checksum = piece.source, piece.checksum() if job.target.folder else ""
        with explaining(source.input.name):
            stamp = source.stamp() if checksum else source.input.stamp
        receipt.reads.append(
            Read(piece.input, piece.start, piece.end, source.input.size, stamp, checksum, records[piece.input])
        )
    return _signed(job, unit.number, receipt)


def shuffle_unit(job: Job, unit: Unit, _: BlockMap) -> Receipt:
    folder, options, receipt = job.target.folder, job.target.options, Receipt()
    assert folder and options.shuffle is not None
    dtype = working_dtype(options)
    # A run with fewer documents than there are shares would otherwise always give them to the same units.
    turns = random_numbers(len(job.runs), options.shuffle).tolist()
    with _outlets(job, unit.number, ShardOutlet, receipt) as outlets:
        for split, outlet in outlets.items():
            with closing(Spool(folder, dtype)) as spool:
                for run, turn in zip(job.runs, turns, strict=True):
                    if run.split == split:
                        for documents in read_share(folder, run, (unit.number + turn) % job.shares, job.shares, dtype):
                            spool.add(documents)
                for documents in spool.shuffled(options.shuffle, unit.number):
                    outlet.add(documents)
            outlet.finish(job.alone)
    return _signed(job, unit.number, receipt)


def pack_tails(job: Job, number: int, tails: list[Tail]) -> Receipt:
    """Makes rows of what the other units had left over."""
    receipt = Receipt()
    with _outlets(job, number, ShardOutlet, receipt) as outlets:
        for tail in tails:
            ids = np.frombuffer(tail.ids, working_dtype(job.target.options))
            outlets[tail.split].add(Documents(ids, np.array(tail.lengths, np.int32)))
        for outlet in outlets.values():
            outlet.finish(last=True)
    return _signed(job, number, receipt)
