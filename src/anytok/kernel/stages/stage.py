"""The general path: a chain of stages, each of which feeds pieces to the next, ending in a model and a sink.

A piece is never empty. Where offsets are wanted it comes with spans, one for each of its bytes: the range of the
chunk's characters that the byte came from, the start in the low half of a word and the end in the high half.
"""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, p_ulonglong, uint, ulonglong

from anytok.errors import TokenizerError

if not cython.compiled:
    from typing import Any

    from anytok.kernel.base.interrupts import Interrupts
    from anytok.kernel.base.lexicon import NO_ID
    from anytok.kernel.stages.context import Context
    from anytok.kernel.stages.sink import Sink
    from anytok.kernel.tables import ModelTables


# A piece's flags. An edge that is neither opening nor closing is a cut: the true piece goes on beyond it.
OPENS = cython.declare(cython.const[ulonglong], 1)
CLOSES = cython.declare(cython.const[ulonglong], 2)
STARTS_TEXT = cython.declare(cython.const[ulonglong], 4)  # its chunk is the first of the whole text
NO_SPECIALS = cython.declare(cython.const[ulonglong], 8)
# The higher bits name the stages that some byte of the piece concerns. The others pass it on unread.
PIECE_FLAGS = cython.declare(cython.const[ulonglong], 15)


@cython.cclass
class Consumer:
    """Takes pieces. It holds the scratch space of one worker, and points into tables that all workers share."""

    tables: object
    context: Context
    sink: Sink
    interrupts: Interrupts

    def __init__(self, tables: "Any", context: Context) -> None:
        self.tables = tables
        self.context, self.sink, self.interrupts = context, context.sink, context.interrupts
        self.prepare(tables)

    def prepare(self, tables: "Any") -> None:
        """Each kind of stage or model has its own type of tables."""
        raise NotImplementedError

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        with cython.gil:
            raise NotImplementedError


@cython.cclass
class Stage(Consumer):
    """One step of the pipeline."""

    next: Consumer
    bit: ulonglong

    def __init__(self, tables: "Any", bit: ulonglong, following: Consumer, context: Context) -> None:
        self.next = following
        self.bit = bit
        Consumer.__init__(self, tables, context)

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def pass_slice(
        self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong, start: Py_ssize_t, end: Py_ssize_t
    ) -> cython.int:
        """Feed on the part of a piece from `start` to `end`, as a piece of its own."""
        if start >= end:
            return 0
        flags |= (start > 0) * OPENS | (end < size) * CLOSES
        return self.next.feed(text + start, end - start, spans + start if spans != cython.NULL else spans, flags)


@cython.cclass
class ModelStage(Consumer):
    """The last stage, which turns a piece into tokens."""

    unk_id: uint

    def __init__(self, tables: "ModelTables", context: Context) -> None:
        self.unk_id = NO_ID if tables["unk_id"] is None else tables["unk_id"]
        Consumer.__init__(self, tables, context)

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def require_unk(self, text: p_uchar, size: Py_ssize_t) -> cython.int:
        if self.unk_id == NO_ID:
            with cython.gil:
                sample = text[: min(size, 40)].decode(errors="ignore")
                raise TokenizerError(
                    f"cannot encode {sample!r}: the vocabulary lacks it and has no unknown token; add one to the model"
                )
        return 0

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def emit_fused_unk(
        self, first_record: Py_ssize_t, spans: p_ulonglong, start: Py_ssize_t, end: Py_ssize_t
    ) -> cython.int:
        """Record the unknown token, or lengthen it if the piece's records, from `first_record` on, end with one."""
        last: Py_ssize_t = self.sink.length - self.sink.width
        if last < first_record or self.sink.words()[last] != self.unk_id:
            return self.sink.emit(self.unk_id, spans, start, end)
        if self.sink.has_spans():
            self.sink.words()[last + 2] = spans[end - 1] >> 32
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def update_sum(self) -> cython.void:
        """Bring the sum of scores up to date with the tokens that were recalled from the cache."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def finish_drafts(self) -> cython.int:
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def accept(self, draft: p_uint, count: Py_ssize_t) -> cython.int:
        """Give the sink the ids of one of the drafts that were last finished."""
        return self.sink.extend(draft, count)
