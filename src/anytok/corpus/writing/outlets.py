"""Where the documents of one split go in one unit of work: into shards, or into runs for a shuffle."""

from collections.abc import Iterable
from typing import NamedTuple

from anytok.corpus.documents import Documents, joined, working_dtype
from anytok.corpus.manifest import SPLITS, File, Options, Receipt, Shard, Span, Tail, TokenizerRecord
from anytok.corpus.writing.folder import WORK_FOLDER, Draft, Folder, shard_name
from anytok.corpus.writing.formats import FORMATS, Writer
from anytok.corpus.writing.packing import Packer, Slicer
from anytok.corpus.writing.shuffling import Spool, write_run


class Target(NamedTuple):
    """Without a `folder`, shards are only counted. `recorded` has the files that are known from an earlier run."""

    folder: Folder | None
    options: Options
    tokenizer: TokenizerRecord
    recorded: dict[str, File]

    @property
    def splits(self) -> tuple[str, ...]:
        return SPLITS if self.options.validation else SPLITS[:1]


class Outlet:
    """Writes a file, or the files of a shard, for each `shard_size` of input, and enters them in the receipt."""

    def __init__(self, target: Target, unit: int, split: str, receipt: Receipt) -> None:
        self.target, self.options, self.unit, self.split, self.receipt = target, target.options, unit, split, receipt
        self.part = self.input_bytes = 0
        self.drafts: list[Draft] = []

    def add(self, documents: Documents, input_bytes: int = 0, span: Span | None = None) -> None:
        if len(documents.lengths):
            if self.input_bytes >= self.options.shard_size:
                self.end_part()
                self.input_bytes = 0
            self.input_bytes += input_bytes
            self.take(documents, span)

    def take(self, documents: Documents, span: Span | None) -> None:
        raise NotImplementedError

    def end_part(self) -> None:
        raise NotImplementedError

    def finish(self, last: bool) -> None:
        """With `last`, no later unit will take on the documents that do not fill a row."""
        self.end_part()

    def publish(self) -> None:
        for draft in reversed(self.drafts):
            draft.publish(self.target.recorded.get(draft.name))
        self.close()
        self.part += 1

    def close(self) -> None:
        while self.drafts:
            self.drafts.pop().discard()


class ShardOutlet(Outlet):
    def __init__(self, target: Target, unit: int, split: str, receipt: Receipt) -> None:
        super().__init__(target, unit, split, receipt)
        self.shard: Shard | None = None
        self.writer: Writer | None = None
        length = self.options.max_length if self.options.pack else None
        self.packer = (Packer if self.options.chat else Slicer)(length) if length else None

    def take(self, documents: Documents, span: Span | None) -> None:
        if self.packer:
            self._write(self.packer.add(documents))
            return
        self._write([documents])
        if span and self.shard:
            if not self.shard.inputs or self.shard.inputs[-1].input != span.input:
                self.shard.inputs.append(Span(span.input, span.first, 0))
            self.shard.inputs[-1].last = span.last

    def _write(self, batches: Iterable[Documents]) -> None:
        for documents in batches:
            shard = self.shard = self.shard or self._open()
            if self.writer:
                self.writer.add(documents)
            shard.documents += len(documents.lengths)
            shard.tokens += len(documents.ids)
            if documents.per_row is not None:
                shard.packed_rows = (shard.packed_rows or 0) + len(documents.per_row)

    def _open(self) -> Shard:
        name = f"{self.split}/" * bool(self.options.validation) + shard_name(self.unit, self.part)
        if folder := self.target.folder:
            layout = FORMATS[self.options.format]
            suffixes = layout.suffixes(self.options)
            self.drafts.extend(Draft(folder, name + suffix) for suffix in suffixes)
            self.writer = layout(dict(zip(suffixes, self.drafts, strict=True)), self.options, self.target.tokenizer)
        return Shard(name, self.unit, 0, 0, [], [], self.split)

    def end_part(self) -> None:
        if self.shard:
            if self.writer:
                self.writer.finish()
            self.shard.files = [draft.seal() for draft in self.drafts]
            self.publish()
            self.receipt.shards.append(self.shard)
            self.shard = None

    def finish(self, last: bool) -> None:
        if self.packer:
            self._write(self.packer.flush(last))
            if last:
                self.receipt.totals.left_over_tokens += self.packer.held_tokens
            elif self.packer.held:
                rest = joined(self.packer.held)
                self.receipt.tails.append(Tail(self.split, rest.ids.tobytes(), rest.lengths.tolist()))
        self.end_part()

    def close(self) -> None:
        if self.writer:
            self.writer.abandon()
            self.writer = None
        super().close()


class RunOutlet(Outlet):
    spool: Spool | None = None

    def take(self, documents: Documents, span: Span | None) -> None:
        assert self.target.folder
        self.spool = self.spool or Spool(self.target.folder, working_dtype(self.options))
        self.spool.add(documents)

    def end_part(self) -> None:
        if self.spool and self.target.folder:
            draft = Draft(self.target.folder, f"{WORK_FOLDER}/{self.split}-{self.unit}-{self.part}.run")
            self.drafts.append(draft)
            batches = self.spool.shuffled(self.options.shuffle or 0, self.unit, self.part + 1)
            self.receipt.runs.append(write_run(draft, self.split, batches))
            self.publish()

    def close(self) -> None:
        if self.spool:
            self.spool.close()
            self.spool = None
        super().close()
