"""`Core`, a compiled `Spec`. Every feature is built on it, and `Tokenizer` only delegates to those."""

from __future__ import annotations

from anytok._kernel import Decoder, Engine, FullEncoder
from anytok.support import table_cache
from anytok.support.imports import importing
from anytok.support.memo import cached_property

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Hashable
    from typing import Any, TypeVar

    from anytok.core.roles import Roles
    from anytok.core.vocabulary import Vocabulary
    from anytok.kernel.tables import ModelTables, Table, Tables
    from anytok.spec import Spec

    T = TypeVar("T")

MOST_MEMOS = 64
_ABSENT: Any = object()


class Core(FullEncoder):
    """Immutable, and safe to share among threads. Make one with `of` or `cached`, and another from it with `derive`."""

    def __init__(self, tables: Tables, source: str, engine: Engine | None = None) -> None:
        self._tables, inner = tables, tables["inner"]
        engine = engine or Engine(inner["pipeline"], inner["model"])
        super().__init__(engine, tables["prefix"], tables["suffix"], tables["parse_special"])
        self.source = source
        self.vocab_size = inner["vocab_size"]
        # The id of each special token, by its text.
        self.special_ids = inner["special_ids"]
        tail = inner["decoding"]["tail"]
        self.decoder = Decoder(inner["decoding"], (lambda: _start_tail(tail)) if tail else None)
        self._memos: dict[tuple[Any, ...], Any] = {}

    @staticmethod
    def of(spec: Spec, source: str) -> Core:
        """Compiles `spec`. `source` says where it came from."""
        core = Core(_compile(spec), source)
        core.spec = spec
        return core

    @staticmethod
    def cached(key: bytes, read_spec: Callable[[], Spec], source: str) -> Core:
        """The same by way of the table cache. `read_spec` is called only if that lacks `key`."""
        return Core(table_cache.cached(key, lambda: _compile(read_spec())), source)

    def derive(self, **changes: Any) -> Core:
        """The core of `spec` with other values in some fields. It shares the tables and caches that still hold."""
        with importing:
            from msgspec.structs import replace

        spec = replace(self.spec, **changes)
        tables = _compile(spec, (self.spec, self._tables))
        encodes_alike = tables["inner"] is self._tables["inner"]
        derived = Core(tables, self.source, self.engine if encodes_alike else None)
        derived.spec = spec
        if encodes_alike and "vocabulary" in vars(self):
            derived.vocabulary = self.vocabulary
        return derived

    def packed(self) -> bytes:
        """Its `Spec`, compressed. That opens on any machine, and at once where the tables are cached."""
        with importing:
            import zlib

        return zlib.compress(self._tables["spec"], 1)

    @staticmethod
    def unpacked(packed: bytes, source: str) -> Core:
        def read_spec() -> Spec:
            with importing:
                import zlib

            return _read_spec(zlib.decompress(packed))

        return Core.cached(b"spec " + packed, read_spec, source)

    def __reduce__(self) -> tuple[Any, ...]:
        return Core.unpacked, (self.packed(), self.source)

    @cached_property
    def spec(self) -> Spec:
        return _read_spec(self._tables["spec"])

    def read_spec(self) -> Spec:
        """`spec`, without keeping it: that of a large vocabulary takes tens of megabytes."""
        return self.spec if "spec" in vars(self) else _read_spec(self._tables["spec"])

    @cached_property
    def vocabulary(self) -> Vocabulary:
        with importing:
            from anytok.core.vocabulary import Vocabulary

        return Vocabulary(self.spec, self._tables["inner"]["renamed"])

    @cached_property
    def roles(self) -> Roles:
        with importing:
            from anytok.core.roles import Roles

        return Roles(self._tables["roles"], self._tables["missing_roles"])

    @property
    def model_tables(self) -> ModelTables:
        """The compiled model, for running it with no pipeline before it."""
        return self._tables["inner"]["model"]

    def affixes(self, add_special_tokens: bool) -> tuple[list[int], list[int]]:
        """The ids that are put before a text and after it."""
        return (self._tables["prefix"], self._tables["suffix"]) if add_special_tokens else ([], [])

    def parses(self, parse_special: bool | None) -> bool:
        """Whether the text of a special token becomes that token. None is the tokenizer's own default."""
        return self._tables["parse_special"] if parse_special is None else bool(parse_special)

    def memo(self, make: Callable[..., T], *arguments: Hashable) -> T:
        """`make(self, *arguments)`, kept for later calls. This is where a feature keeps what it prepares."""
        key = make, arguments
        made: T = self._memos.get(key, _ABSENT)
        if made is _ABSENT:
            if len(self._memos) >= MOST_MEMOS:
                self._memos.clear()
            made = self._memos.setdefault(key, make(self, *arguments))
        return made


def _compile(spec: Spec, earlier: tuple[Spec, Tables] | None = None) -> Tables:
    with importing:
        from anytok.compiler import compile_spec

    return compile_spec(spec, earlier)


def _read_spec(data: Table) -> Spec:
    with importing:
        from anytok.spec import Spec

    return Spec.from_bytes(bytes(data))


def _start_tail(recipes: Any) -> object:
    with importing:
        from anytok.compiler.decode_stages import Tail

    return Tail(recipes)
