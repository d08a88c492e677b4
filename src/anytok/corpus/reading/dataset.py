"""The documents of a dataset, for whatever counts them or learns from them."""

import codecs
from collections.abc import Iterator

from anytok.corpus.manifest import BadRecord
from anytok.corpus.reading.audit import Audit, no_documents
from anytok.corpus.reading.blocks import read_blocks
from anytok.corpus.reading.listing import Inputs, Listing, check_applies, distinct
from anytok.corpus.reading.plan import Piece, Unit, plan_units
from anytok.corpus.reading.records import Texts, read_texts
from anytok.corpus.reading.source import Reading
from anytok.errors import TokenizerError
from anytok.support.memo import cached_property

DEFAULT_UNIT_SIZE = 256 << 20


class Dataset:
    """Iterates over the documents of files, globs, folders and URLs, which it reads as `anytok corpus` does.

    `skipped` lists the bad records that `skip_bad` has left out so far.
    """

    def __init__(
        self,
        inputs: Inputs,
        *,
        field: str | None = None,
        input_format: str | None = None,
        encoding: str | None = None,
        lines: bool = False,
        skip_bad: bool = False,
    ) -> None:
        self._reading = Reading("text" if field is None else field, bool(lines), other_encoding(encoding))
        self._skip_bad = skip_bad
        self._sources = distinct(Listing(input_format, self._reading.encoding).find(inputs))
        self._field = field
        self.skipped: list[BadRecord] = []

    def __iter__(self) -> Iterator[str]:
        self.check_options()
        return (text for texts in self.batches() for text in texts.strings())

    def check_options(self, *others: "Dataset") -> None:
        """Refuses an option that no file has a use for, here or in `others`, which were given the same options."""
        check_applies([source for data in (self, *others) for source in data._sources], self._reading, self._field)

    @property
    def size(self) -> int:
        """The bytes to read, to which the `progress` of the batches adds up."""
        return self._whole.size

    @cached_property
    def _whole(self) -> Unit:
        [unit] = self.units(1 << 63)
        return unit

    def units(self, size: int = DEFAULT_UNIT_SIZE) -> list[Unit]:
        """Parts of about `size` bytes, which any process can read."""
        return plan_units(self._sources, self._reading, size)

    def files(self) -> list[tuple[str, Unit]]:
        """Each file's name, with a unit for all of it."""
        return [(piece.source.input.name, Unit(piece.input, [piece])) for piece in self._whole.pieces]

    def batches(self, unit: Unit | None = None) -> Iterator[Texts]:
        """The documents of one unit, or of all, a few megabytes at a time."""
        documents = 0
        for piece in (unit or self._whole).pieces:
            for texts in self._read(piece):
                documents += len(texts)
                yield texts
        if unit is None and not documents:
            raise no_documents(self.skipped)

    def _read(self, piece: Piece) -> Iterator[Texts]:
        audit = Audit(piece.input, piece.source, self._reading, self._skip_bad)
        for block in read_blocks(piece, self._reading):
            texts, lines, bad = read_texts(block, self._reading.field, Texts.check_utf8)
            if bad and piece.start and not audit.skipped:
                audit.add(self._lines_before(piece), 0, [])
            audit.add(lines, len(texts), bad)
            texts.file, texts.progress = piece.source.input.name, block.progress
            yield texts
        if piece.parts == 1:
            audit.close()
        self.skipped += audit.skipped

    def _lines_before(self, piece: Piece) -> int:
        blocks = read_blocks(piece._replace(start=0, end=piece.start), self._reading)
        return sum(
            block.content.count(b"\n") if isinstance(block.content, bytes) else len(block.content) for block in blocks
        )


def other_encoding(name: str | None) -> str | None:
    """The one name that Python has for an encoding, or None for UTF-8."""
    if name is None:
        return None
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise TokenizerError(f"{name!r} is not a text encoding; name one such as utf-16 or cp1252") from None
    name = codecs.lookup(name).name
    return None if name in ("utf-8", "utf-8-sig") else name
