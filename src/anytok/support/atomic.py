"""Replaces files so that a reader sees the old content or the new, and never a part."""

from __future__ import annotations

import os
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from mmap import mmap

DRAFT_SUFFIX = ".draft"


def replace_files(contents: Mapping[str, bytes | mmap], *, durable: bool = True, mode: int = 0o666) -> None:
    """Writes each path's content. No file is replaced until all are written, so a full disk changes nothing.

    Without `durable`, a power cut may leave a file damaged. `mode` is for new files; the others keep theirs.
    """
    drafts = {path: f"{path}.{os.urandom(6).hex()}{DRAFT_SUFFIX}" for path in contents}
    try:
        for path, draft in drafts.items():
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                with suppress(OSError):
                    os.chmod(draft, os.stat(path).st_mode & mode)
                file.write(contents[path])
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
        for path, draft in drafts.items():
            os.replace(draft, path)
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                os.remove(draft)
