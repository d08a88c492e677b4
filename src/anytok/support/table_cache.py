"""Keeps compiled tables on disk and maps them in, so that a second load is instant and processes share the memory.

An entry is one file: a checksum, the length of the outline, the outline (the tables without their `bytes`, and where
those lie) in marshal's format, then the `bytes`. The kernel trusts its tables, so the checksum covers everything, the
entry's name included. An entry that is absent, damaged or unwritable only costs time.
"""

from __future__ import annotations

import marshal
import mmap
import os
import sys
from time import time_ns

from xxhash import xxh3_128

from anytok import limits
from anytok.support.imports import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    Tables = TypeVar("Tables")

PACKAGE = os.path.dirname(os.path.dirname(__file__))
ALIGNMENT = 64
SUFFIX = ".anytok-tables"
_CHECKSUM_END, _HEADER_END = 16, 24
# No table depends on the layers above the core, and looking at their files would take a millisecond of every load.
_ABOVE_THE_CORE = ("adapters", "chat", "cli", "comparison", "corpus", "diffing", "inputs", "training", "web")
_NANOSECONDS_A_DAY = 86_400 * 10**9

_code_identity = bytearray()


def cached(key: bytes, build: Callable[[], Tables]) -> Tables:
    """The tables of `key`, from the cache or else from `build`. Each `bytes` is an aligned, read-only memoryview."""
    found = get(key)
    tables: Tables = put(key, build()) if found is None else found
    return tables


def get(key: bytes) -> Any:
    """The tables of `key`, or None."""
    name = _entry_name(key)
    image = _map(os.path.join(folder(), name))
    if image is None or image[:_CHECKSUM_END] != _checksum(name, image):
        return None
    return _unpack(image)


def put(key: bytes, tables: object) -> Any:
    """Stores `tables` if it can, and returns them as `get` would."""
    with importing:
        from contextlib import suppress

        from anytok.support.atomic import replace_files

    name = _entry_name(key)
    image = _pack(tables)
    image[:_CHECKSUM_END] = _checksum(name, image)
    with suppress(OSError):
        os.makedirs(folder(), 0o700, exist_ok=True)
        if len(image) <= limits.MAX_CACHE_BYTES:
            _shrink_to(limits.MAX_CACHE_BYTES - len(image))
            replace_files({os.path.join(folder(), name): image}, durable=False, mode=0o644)
    return _unpack(image)


def folder() -> str:
    """ANYTOK_CACHE, or else anytok's part of the user's cache folder."""
    if chosen := os.environ.get("ANYTOK_CACHE"):
        return os.path.expanduser(chosen)
    if sys.platform == "win32":
        caches = os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    else:
        caches = os.environ.get("XDG_CACHE_HOME") or ("~/Library/Caches" if sys.platform == "darwin" else "~/.cache")
    return os.path.join(os.path.expanduser(caches), "anytok")


def _entry_name(key: bytes) -> str:
    if not _code_identity:
        code = (sys.version, sys.byteorder, _stamps(PACKAGE, _ABOVE_THE_CORE))
        _code_identity[:] = xxh3_128(ascii(code).encode()).digest()
    return xxh3_128(_code_identity + key).hexdigest() + SUFFIX


def _stamps(package: str, left_out: tuple[str, ...] = ()) -> list[tuple[str, int, int]]:
    """The size and time of each file of the package: any upgrade or edit changes one."""
    stamps = []
    for entry in os.scandir(package):
        if entry.name.startswith((".", "__pycache__")) or entry.name in left_out:
            continue
        if entry.is_dir():
            stamps += _stamps(entry.path)
        else:
            status = entry.stat()
            stamps.append((entry.name, status.st_size, status.st_mtime_ns))
    return sorted(stamps)


def _checksum(name: str, image: mmap.mmap) -> bytes:
    checksum = xxh3_128(name.encode())
    checksum.update(memoryview(image)[_CHECKSUM_END:])
    return checksum.digest()


def _map(path: str) -> mmap.mmap | None:
    try:
        with open(path, "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            if sys.platform == "win32":
                image = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            elif status.st_uid in (0, os.geteuid()):
                flags = mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0)
                image = mmap.mmap(file.fileno(), 0, flags, mmap.PROT_READ)
            else:
                # A checksum shows accidents only, so another user's tables are not run.
                return None
    except (OSError, ValueError):
        return None
    _mark_used(path, status.st_mtime_ns)
    return image


def _mark_used(path: str, last_marked: int) -> None:
    try:
        if time_ns() - last_marked > _NANOSECONDS_A_DAY:
            os.utime(path)
    except OSError:
        pass


def _shrink_to(size: int) -> None:
    """Removes the entries, and the abandoned drafts of entries, that have gone unused for longest."""
    with importing:
        from contextlib import suppress

    entries = []
    for entry in os.scandir(folder()):
        if SUFFIX in entry.name:
            with suppress(OSError):
                entries.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
    for _, entry_size, path in sorted(entries, reverse=True):
        size -= entry_size
        if size < 0:
            with suppress(OSError):
                os.remove(path)


def _aligned(offset: int) -> int:
    return -(-offset // ALIGNMENT) * ALIGNMENT


def _pack(tables: object) -> mmap.mmap:
    """An entry's content, with its checksum left blank."""
    leaves: list[tuple[int, bytes]] = []
    size = 0

    def hollow(node: Any) -> tuple[Any, Any]:
        """`node` without its leaves, and where they lie: a span for a leaf, or a dict with the keys of `node`."""
        nonlocal size
        if isinstance(node, bytes | bytearray | memoryview):
            start, leaf = size, bytes(node)
            leaves.append((start, leaf))
            size = _aligned(start + len(leaf))
            return None, (start, start + len(leaf))
        if not isinstance(node, dict | list | tuple):
            return node, None
        rest: Any = dict(node) if isinstance(node, dict) else list(node)
        places = {}
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            rest[key], place = hollow(child)
            if place:
                places[key] = place
        return tuple(rest) if isinstance(node, tuple) else rest, places

    outline = marshal.dumps(hollow(tables))
    base = _aligned(_HEADER_END + len(outline))
    image = mmap.mmap(-1, base + size, access=mmap.ACCESS_COPY)
    image[_CHECKSUM_END : _HEADER_END + len(outline)] = len(outline).to_bytes(8, "little") + outline
    for start, leaf in leaves:
        image[base + start : base + start + len(leaf)] = leaf
    return image


def _unpack(image: mmap.mmap) -> Any:
    view = memoryview(image).toreadonly()
    outline_end = _HEADER_END + int.from_bytes(view[_CHECKSUM_END:_HEADER_END], "little")
    hollowed, places = marshal.loads(view[_HEADER_END:outline_end])
    return _fill(hollowed, places, view[_aligned(outline_end) :])


def _fill(node: Any, places: Any, leaves: memoryview) -> Any:
    if isinstance(places, tuple):
        return leaves[places[0] : places[1]]
    filled = list(node) if isinstance(node, tuple) else node
    for key, place in places.items():
        filled[key] = _fill(filled[key], place, leaves)
    return tuple(filled) if isinstance(node, tuple) else filled
