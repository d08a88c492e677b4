"""A shard's file while it is being written."""

import filecmp
import os
from contextlib import suppress
from hashlib import sha256

from anytok.corpus.manifest import File
from anytok.errors import TokenizerError
from anytok.support.atomic import DRAFT_SUFFIX

WORK_FOLDER = ".anytok"
_WRITE_BACK_BYTES = 16 << 20


class Draft:
    """Has a name of its own, because Ray may retry a unit whose first attempt is still running."""

    closed = False

    def __init__(self, folder: str, name: str) -> None:
        self.name = name
        self.target = os.path.join(folder, name)
        # It does not end as a shard's name does, so that no search for shards finds it.
        self.path = os.path.join(folder, WORK_FOLDER, os.urandom(8).hex() + DRAFT_SUFFIX)
        self.file = open(self.path, "xb")  # noqa: SIM115
        self.checksum = sha256()
        self.size = self.written_back = 0

    def write(self, data: bytes | memoryview) -> None:
        self.size += self.file.write(data)
        self.checksum.update(data)
        if self.size - self.written_back >= _WRITE_BACK_BYTES and hasattr(os, "posix_fadvise"):
            # The disk starts now instead of at the fsync, and what it has finished leaves the page cache.
            os.posix_fadvise(self.file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            self.written_back = self.size

    def seal(self) -> File:
        self.file.flush()
        os.fsync(self.file.fileno())
        self.file.close()
        return File(self.name, self.size, self.checksum.hexdigest())

    def publish(self) -> None:
        """Only an earlier attempt at the same unit may have taken the name, and then the bytes are the same."""
        if not os.path.lexists(self.target):
            os.replace(self.path, self.target)
        elif not filecmp.cmp(self.path, self.target, shallow=False):
            raise TokenizerError(f"{self.target} is not what this run writes there; move it away and run again")

    def discard(self) -> None:
        with suppress(OSError):
            self.file.close()
        with suppress(OSError):
            os.remove(self.path)
