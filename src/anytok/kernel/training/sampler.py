"""Random segmentations: the pipeline's own stages, ending in a model that draws lots.

None of it is on the way of `encode`. A sampler has an engine of its own, and uses neither its cuts nor its cache.
"""

import cython
from cython import Py_ssize_t, double, p_double, p_uchar, p_ulonglong, uint, ulonglong
from cython.cimports.libc.math import INFINITY, exp, log1p

if not cython.compiled:
    from typing import Any

    from anytok.kernel.base.hashing import MIX_A, MIX_B
    from anytok.kernel.base.lexicon import NO_ID
    from anytok.kernel.base.memory import Buffer
    from anytok.kernel.base.source import Source, open_source
    from anytok.kernel.base.trie import descend
    from anytok.kernel.base.utf8 import char_before, char_width
    from anytok.kernel.encode.chain import MODEL_TYPES
    from anytok.kernel.encode.engine import GIL_KEPT_UNITS, WHOLE_TEXT, Engine
    from anytok.kernel.encode.id_lists import list_of_ids
    from anytok.kernel.encode.worker import Worker
    from anytok.kernel.models.unigram import UnigramStage
    from anytok.kernel.stages.stage import NO_SPECIALS, ModelStage


@cython.cclass
class RandomStage(ModelStage):
    strength: double  # dropout, or alpha
    state: ulonglong

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def draw(self) -> double:
        """A uniform number from 0 to below 1: a counter with its bits mixed."""
        self.state += MIX_A
        bits: ulonglong = (self.state ^ self.state >> 30) * MIX_B
        bits = (bits ^ bits >> 27) * MIX_A
        return cython.cast(cython.longlong, (bits ^ bits >> 31) >> 11) / 9007199254740992.0


@cython.final
@cython.cclass
class Sampler:
    engine: Engine

    def __init__(self, engine: Engine, changes: "Any") -> None:
        """`changes` to the tables of the engine's model give a `RandomStage` its kind and what else it needs."""
        self.engine = Engine(engine.pipeline, engine.model | changes)

    def sample(self, text: object, parse_special: cython.bint, strength: double, seed: ulonglong) -> list[int]:
        source = cython.declare(Source)
        open_source(cython.address(source), text)
        worker: Worker = self.engine.take_worker(False)
        model: RandomStage = cython.cast(RandomStage, worker.chain.model)
        model.strength, model.state = strength, seed
        flags: ulonglong = (WHOLE_TEXT | (not parse_special) * NO_SPECIALS) & worker.used_flags
        if source.length <= GIL_KEPT_UNITS:
            worker.encode_uncut(source, flags)
        else:
            with cython.nogil:
                worker.encode_uncut(source, flags)
        ids = list_of_ids(worker.sink.words(), worker.sink.length)
        self.engine.return_worker(worker)
        return ids


@cython.final
@cython.cclass
class UnigramSamplingStage(RandomStage):
    """Draws from all the paths through a piece, each in proportion to its probability to the power of alpha."""

    model: UnigramStage
    totals: Buffer  # by byte: the logarithm of the weight of all the paths from there to the end
    # By byte: the first token of a path that was drawn from those, and above it that token's size.
    choices: Buffer

    def prepare(self, tables: "Any") -> None:
        self.model, self.totals, self.choices = UnigramStage(tables, self.context), Buffer(), Buffer()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        self.totals.reserve(8 * (size + 1))
        self.choices.reserve(8 * size)
        totals: p_double = cython.cast(p_double, self.totals.data)
        choices: p_ulonglong = cython.cast(p_ulonglong, self.choices.data)
        totals[size] = 0
        at: Py_ssize_t = size
        while at:
            at = char_before(text, at)
            self.choose(text + at, size - at, totals + at, choices + at)
        if totals[0] == -INFINITY:
            return self.model.feed(text, size, spans, flags)  # which names what is lacking
        while at < size:
            end: Py_ssize_t = at + (choices[at] >> 32)
            if cython.cast(uint, choices[at]) == self.unk_id:
                while end < size and cython.cast(uint, choices[end]) == self.unk_id:
                    end += choices[end] >> 32
                self.model.emit_unknown(text, spans, at, end)
            else:
                self.sink.emit_id(cython.cast(uint, choices[at]))
            at = end
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def choose(self, text: p_uchar, size: Py_ssize_t, totals: p_double, choice: p_ulonglong) -> cython.int:
        """Fill in the first of `totals` from the others, and draw the token that `text` starts with."""
        width: Py_ssize_t = char_width(text[0])
        known: cython.bint = False
        node: ulonglong = self.model.trie[0]
        at: Py_ssize_t = 0
        totals[0] = -INFINITY
        while at < size and descend(self.model.trie, cython.address(node), text[at]):
            at += 1
            if node >> 32:
                token: uint = (node >> 32) - 1
                self.offer(token, self.model.scores[token], at, totals, choice)
                known |= at == width
        if not known and self.unk_id != NO_ID:
            self.offer(self.unk_id, self.model.unk_score, width, totals, choice)
        return self.interrupts.tick(16 + at)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def offer(self, token: uint, score: double, size: ulonglong, totals: p_double, choice: p_ulonglong) -> cython.void:
        """A token replaces the choice so far with a probability that is its share of the weight so far."""
        weight: double = self.strength * score + totals[size]
        if totals[0] == -INFINITY:
            totals[0], choice[0] = weight, size << 32 | token
            return
        ratio: double = exp(-abs(weight - totals[0]))
        if self.draw() * (1 + ratio) < (1 if weight > totals[0] else ratio):
            choice[0] = size << 32 | token
        totals[0] = max(totals[0], weight) + log1p(ratio)


MODEL_TYPES["unigram_sampling"] = UnigramSamplingStage
