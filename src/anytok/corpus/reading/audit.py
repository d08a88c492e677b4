"""Decides which bad records, and which files without a good one, stop a run."""

from anytok.corpus.manifest import BadRecord
from anytok.corpus.reading.source import Reading, Source
from anytok.errors import TokenizerError

_PLACES = {"jsonl": "line", "text": "line", "json": "record"}


class BadInputError(TokenizerError):
    """`input` is the index of the file that is to be mended or left out."""

    input = 0


class Audit:
    """Follows one input, whose records it is told of in order."""

    def __init__(self, index: int, source: Source, reading: Reading, skip_bad: bool) -> None:
        self._index, self._input, self._skip_bad = index, source.input, skip_bad
        self._is_one_record = source.input.format == "text" and not reading.lines
        self._good = self.lines = 0
        self.skipped: list[BadRecord] = []

    def add(self, lines: int, good: int, bad: list[tuple[int, str]]) -> None:
        """The lines of `bad` are counted from the end of what was added before."""
        self.skipped += [BadRecord(self._index, self._input.name, self.lines + line, reason) for line, reason in bad]
        if bad and not self._skip_bad:
            raise self._error(f"{self._first_bad()}; mend it, or pass --skip-bad to leave it out")
        self._good += good
        self.lines += lines

    def close(self) -> None:
        """At the end of the file. A failed download is empty, and a wrong field makes every record bad."""
        if self._good or (self.skipped and self._is_one_record):
            return
        if self.skipped:
            raise self._error(f"every record is bad, starting with {self._first_bad()}; mend the file, or leave it out")
        if self._input.format == "parquet" and self._input.size:
            return  # Its footer shows that it is whole, and Spark writes such a file for a partition without rows.
        if not self._skip_bad:
            raise self._error(f"{self._input.name} is empty; leave it out, or pass --skip-bad")
        self.skipped.append(BadRecord(self._index, self._input.name, 1, "the file is empty"))

    def _first_bad(self) -> str:
        bad = self.skipped[0]
        return f"{bad.file}, {_PLACES.get(self._input.format, 'row')} {bad.line}: {bad.reason}"

    def _error(self, message: str) -> BadInputError:
        error = BadInputError(message)
        error.input = self._index
        return error


def no_documents(skipped: list[BadRecord]) -> TokenizerError:
    cause = f", starting with {skipped[0].file}: {skipped[0].reason}" if skipped else ""
    return TokenizerError(f"there is no document, since every input is empty or bad{cause}")
