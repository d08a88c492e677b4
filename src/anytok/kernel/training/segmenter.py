"""Runs a compiled model alone, on words that have already been through the pipeline."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint

if not cython.compiled:
    from typing import Any

    from anytok.kernel.base.memory import SLACK, address_of
    from anytok.kernel.encode.chain import MODEL_TYPES
    from anytok.kernel.encode.id_lists import list_of_ids
    from anytok.kernel.stages.context import Context
    from anytok.kernel.stages.sink import Sink
    from anytok.kernel.stages.stage import ModelStage
    from anytok.kernel.tables import ModelTables


@cython.final
@cython.cclass
class Segmenter:
    sink: Sink
    model: ModelStage
    byte_ids: p_uint

    def __init__(self, model: "ModelTables", by_bytes: bool = False) -> None:
        """`by_bytes` says that the model has a token for each byte and no merges, which spares running it."""
        self.sink = Sink(False, None)
        self.model = MODEL_TYPES[model["kind"]](model, Context(self.sink, b"", False))
        tables: "Any" = model  # noqa: UP037
        self.byte_ids = cython.cast(p_uint, address_of(tables["byte_ids"])) if by_bytes else cython.NULL

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def segment(self, text: p_uchar, size: Py_ssize_t) -> Py_ssize_t:
        """Returns how many tokens the word has. They stand at `ids()` until the next call."""
        self.sink.length = 0
        self.model.interrupts.tick(size)
        if self.byte_ids != cython.NULL:
            self.sink.make_room(size)
            at: Py_ssize_t
            for at in range(size):
                self.sink.words()[at] = self.byte_ids[text[at]]
            return size
        self.model.context.score_sum.restart(0, 0)
        self.model.feed(text, size, cython.NULL, 0)
        return self.sink.length

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def ids(self) -> p_uint:
        return self.sink.words()

    def ids_of(self, word: bytes) -> list[int]:
        padded = word + bytes(SLACK)
        count: Py_ssize_t = self.segment(cython.cast(p_uchar, address_of(padded)), len(word)) if word else 0
        return list_of_ids(self.ids(), count)
