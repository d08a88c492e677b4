"""The state that the stages of one worker share."""

import cython
from cython import Py_ssize_t, p_uchar, p_ulonglong, ulonglong

from anytok.errors import UnsupportedError
from anytok.limits import MAX_TEXT_GROWTH

if not cython.compiled:
    from anytok.kernel.base.interrupts import Interrupts
    from anytok.kernel.base.memory import address_of
    from anytok.kernel.stages.sink import Sink
    from anytok.kernel.tables import Table

MOST_GROWTH = cython.declare(Py_ssize_t, MAX_TEXT_GROWTH)


@cython.final
@cython.cclass
class Growth:
    """Bounds the text that stages write."""

    allowance: Py_ssize_t  # how many more bytes they may write for the chunk in hand
    longest_rewrite: Py_ssize_t  # about the longest piece that one has ever written

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def check(self, size: Py_ssize_t) -> cython.int:
        """Steps that each lengthen the text would together do so exponentially."""
        if cython.unlikely(size > self.allowance):
            with cython.gil:
                raise UnsupportedError(
                    f"the tokenizer's steps write more than {MAX_TEXT_GROWTH} times the text that they are given; "
                    "shorten their replacements"
                )
        return 0


@cython.final
@cython.cclass
class ScoreSum:
    """The running sum of tokens' scores, for a Unigram model that sums over the whole text."""

    is_kept: cython.bint
    total: cython.float
    summed: Py_ssize_t  # how many of the sink's words it covers
    is_doubtful: cython.bint  # it can't be trusted, so the chunks in hand must be computed afresh

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def restart(self, total: cython.float, summed: Py_ssize_t) -> cython.void:
        self.total, self.summed = total, summed


@cython.final
@cython.cclass
class Context:
    sink: Sink
    interrupts: Interrupts
    growth: Growth
    score_sum: ScoreSum
    table: object
    stages_by_byte: p_ulonglong
    # The model may put off its work until `finish_drafts`, and write words of its own in place of ids.
    drafting: cython.bint
    # The chunk's result depends on more than its own bytes, so it must not be cached.
    uncacheable: cython.bint
    # The reference's offsets slip from here to the end of the piece, so they can't be had chunk by chunk.
    skewed: cython.bint

    def __init__(self, sink: Sink, stages_by_byte: "Table", sums: cython.bint) -> None:
        self.sink, self.interrupts, self.growth, self.score_sum = sink, Interrupts(), Growth(), ScoreSum()
        self.table = stages_by_byte
        self.stages_by_byte = cython.cast(p_ulonglong, address_of(stages_by_byte))
        self.score_sum.is_kept = sums

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def stages_for(self, text: p_uchar, size: Py_ssize_t) -> ulonglong:
        """The flags of the stages that may act on `text`."""
        active_stages: ulonglong = 0
        at: Py_ssize_t
        for at in range(size):
            active_stages |= self.stages_by_byte[text[at]]
        return active_stages
