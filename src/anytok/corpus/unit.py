"""Does one unit of work, in the same way on a local thread and on Ray."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

from anytok.corpus.blocks import Block, read_blocks
from anytok.corpus.drafts import Draft
from anytok.corpus.folder import Folder, shard_name
from anytok.corpus.formats import FORMATS, Writer
from anytok.corpus.manifest import BadRecord, Options, Receipt, Shard, Span, TokenizerRecord
from anytok.corpus.plan import Unit
from anytok.corpus.records import Encoded, encode_block
from anytok.tokenizer import Tokenizer

# Applies a function to blocks, and gives each with its result, in order.
BlockMap = Callable[[Callable[[Block], Encoded], Iterator[Block]], Generator[tuple[Block, Encoded], None, None]]


class Job(NamedTuple):
    """Without a `folder`, it only counts."""

    tokenizer: Tokenizer
    record: TokenizerRecord
    options: Options
    folder: Folder | None


class OpenShard:
    def __init__(self, job: Job, unit: int, part: int) -> None:
        self.job = job
        self.shard = Shard(shard_name(unit, part), unit, 0, 0, [], [])
        self.input_bytes = 0
        self.drafts: list[Draft] = []
        self.writer: Writer | None = None

    def add(self, block: Block, encoded: Encoded, first_line: int) -> None:
        shard, job = self.shard, self.job
        if job.folder and not self.writer:
            layout = FORMATS[job.options.format]
            self.drafts.extend(Draft(job.folder.path, shard.name + suffix) for suffix in layout.suffixes)
            self.writer = layout(self.drafts, job.options, job.record)
        if self.writer:
            self.writer.add(encoded.ids, encoded.lengths)
        if not shard.inputs or shard.inputs[-1].input != block.piece.input:
            shard.inputs.append(Span(block.piece.input, first_line, 0))
        shard.inputs[-1].last = first_line + encoded.lines - 1
        shard.documents += len(encoded.lengths)
        shard.tokens += len(encoded.ids)
        self.input_bytes += block.size

    def publish(self) -> Shard:
        if self.writer:
            self.writer.finish()
        self.shard.files = [draft.seal() for draft in self.drafts]
        for draft in reversed(self.drafts):
            draft.publish()
        self.close()
        return self.shard

    def close(self) -> None:
        if self.writer:
            self.writer.abandon()
        for draft in self.drafts:
            draft.discard()


def run_unit(job: Job, unit: Unit, map_blocks: BlockMap) -> Receipt:
    """Without `skip_bad` it stops at a bad record, and only returns the receipt that names it."""
    options, receipt = job.options, Receipt()
    blocks = (block for piece in unit.pieces for block in read_blocks(piece, options))
    results = map_blocks(partial(encode_block, job.tokenizer, options), blocks)
    current = OpenShard(job, unit.number, 0)
    try:
        with closing(blocks), closing(results):
            for block, encoded in results:
                index, name = block.piece.input, block.piece.source.input.name
                before = receipt.lines.get(index, 0)
                receipt.lines[index] = before + encoded.lines
                receipt.bad += [BadRecord(index, name, before + line, reason) for line, reason in encoded.bad]
                if receipt.bad and not options.skip_bad:
                    return receipt
                if not len(encoded.lengths):
                    continue
                if current.input_bytes >= options.shard_size:
                    receipt.shards.append(current.publish())
                    current = OpenShard(job, unit.number, len(receipt.shards))
                current.add(block, encoded, before + 1)
        if current.shard.documents:
            receipt.shards.append(current.publish())
    finally:
        current.close()
    if job.folder:
        job.folder.save_receipt(unit.number, receipt)
    return receipt
