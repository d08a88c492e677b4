"""The Unigram model: the path through a piece with the best sum of scores.

SentencePiece sums in float32 over the whole text, so a near tie is decided by all that came before. A chunk may
still be cached if its path wins by more than rounding could ever change. The sum is then carried across it by adding
up its tokens' scores, which is exact except near the point where SentencePiece re-bases its sums.
"""

import cython
from cython import Py_ssize_t, double, p_double, p_uchar, p_uint, p_ulonglong, pointer, uint, ulonglong

if not cython.compiled:
    from anytok.kernel.base.lexicon import NO_ID
    from anytok.kernel.base.memory import Buffer, address_of
    from anytok.kernel.base.trie import descend, longest_prefix
    from anytok.kernel.base.utf8 import char_width
    from anytok.kernel.stages.stage import ModelStage
    from anytok.kernel.tables import UnigramTables


REBASE_BEYOND = cython.declare(cython.const[double], 100000.0)
# Below 2**17 a float32 addition is off by at most 2**-8: on either of two paths, in this text and in another.
DOUBT_PER_CHAR = cython.declare(cython.const[double], 4.0 / 256)
UNREACHED = cython.declare(cython.const[double], -1e300)

if cython.compiled:
    PathEnd = cython.struct(score=double, runner_up=double, token=uint, length=uint)
else:

    class PathEnd:
        """The best path to one position, by its last token."""

        score: double
        runner_up: double
        token: uint
        length: uint


@cython.final
@cython.cclass
class UnigramStage(ModelStage):
    trie: p_ulonglong
    scores: p_double
    unk_score: double
    byte_ids: p_uint
    longest_token: Py_ssize_t
    greatest_score: double  # in magnitude
    lattice: Buffer

    def prepare(self, tables: "UnigramTables") -> None:
        self.trie = cython.cast(p_ulonglong, address_of(tables["trie"]))
        self.scores = cython.cast(p_double, address_of(tables["scores"]))
        self.unk_score = tables["unk_score"]
        self.byte_ids = cython.cast(p_uint, address_of(tables["byte_ids"]))
        self.longest_token = tables["longest_token"]
        self.greatest_score = tables["greatest_score"]
        self.lattice = Buffer()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def update_sum(self) -> cython.void:
        total: cython.float = self.context.score_sum.total
        # A position off the best path is within one token's length of a position on it.
        safe: double = REBASE_BEYOND - (self.longest_token + 1) * self.greatest_score
        peak: double = 0
        at: Py_ssize_t = self.context.score_sum.summed
        while at < self.sink.length:
            peak = max(peak, abs(total))
            total += cython.cast(cython.float, self.scores[self.sink.words()[at]])
            at += self.sink.width
        self.context.score_sum.is_doubtful |= at > self.context.score_sum.summed and max(peak, abs(total)) > safe
        self.context.score_sum.restart(total, self.sink.length)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        self.sink.start_word()
        self.lattice.reserve((size + 1) * cython.sizeof(PathEnd))
        ends: pointer[PathEnd] = cython.cast(pointer[PathEnd], self.lattice.data)
        if self.context.score_sum.is_kept:
            self.update_sum()
            self.search(text, size, ends, True)
        else:
            self.search(text, size, ends, False)
        # Turn the best path round, so that each position holds the token that starts there.
        at: Py_ssize_t = size
        token: uint = NO_ID
        length: uint = 0
        lead: double = -UNREACHED
        while True:
            ends[at].token, token = token, ends[at].token
            ends[at].length, length = length, ends[at].length
            if at == 0:
                break
            lead = min(lead, ends[at].score - ends[at].runner_up)
            at -= length
        self.interrupts.tick(size)
        while at < size:
            end: Py_ssize_t = at + ends[at].length
            if ends[at].token == self.unk_id:
                while end < size and ends[end].token == self.unk_id:
                    end += ends[end].length
                self.emit_unknown(text, spans, at, end)
                lead = 0
            else:
                self.sink.emit(ends[at].token, spans, at, end)
            at = end
        if self.context.score_sum.is_kept:
            self.context.score_sum.restart(ends[size].score, self.sink.length)
            self.context.uncacheable |= lead <= size * DOUBT_PER_CHAR or size * self.greatest_score > 30000
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def search(self, text: p_uchar, size: Py_ssize_t, ends: pointer[PathEnd], single: cython.bint) -> cython.int:
        """Find the best path to each position, in `single` precision or in double."""
        at: Py_ssize_t
        start: Py_ssize_t
        for start in range(0, size + 1, 4096):
            for at in range(start, min(start + 4096, size + 1)):
                ends[at].score = ends[at].runner_up = UNREACHED
            self.interrupts.tick(min(size, 4096))
        ends[0].score = self.context.score_sum.total if single else 0
        start = 0
        while start < size:
            if single and abs(ends[start].score) > REBASE_BEYOND:
                self.rebase(ends + start, min(size - start, max(self.longest_token, 4)))
            so_far: double = ends[start].score
            width: Py_ssize_t = char_width(text[start])
            known: cython.bint = False
            node: ulonglong = self.trie[0]
            at = start
            while at < size and descend(self.trie, cython.address(node), text[at]):
                at += 1
                if node >> 32:
                    token: uint = (node >> 32) - 1
                    offer_path(ends + at, so_far + self.scores[token], token, at - start, single)
                    known |= at - start == width
            if not known:
                offer_path(ends + start + width, so_far + self.unk_score, self.unk_id, width, single)
                if ends[start + width].token == NO_ID:
                    self.require_unk(text + start, width)
            self.interrupts.tick(4 + ((at - start) >> 3))
            start += width
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def rebase(self, ends: pointer[PathEnd], reach: Py_ssize_t) -> cython.void:
        base: double = ends[0].score
        at: Py_ssize_t
        for at in range(reach + 1):
            if ends[at].score != UNREACHED:
                ends[at].score = cython.cast(cython.float, ends[at].score - base)
        self.context.uncacheable = True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def emit_unknown(self, text: p_uchar, spans: p_ulonglong, start: Py_ssize_t, end: Py_ssize_t) -> cython.int:
        """Write a run of unknown characters: as the token that it spells, or as bytes, or as one unknown token."""
        token: uint = 0
        if longest_prefix(self.trie, self.trie[0], text + start, end - start, cython.address(token)) == end - start:
            return self.sink.emit(token, spans, start, end)
        at: Py_ssize_t
        for at in range(start, end):
            if self.byte_ids[text[at]] == NO_ID:
                return self.sink.emit_as_text(self.unk_id, text, spans, start, end)
        for at in range(start, end):
            self.sink.emit(self.byte_ids[text[at]], spans, start, end)
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def offer_path(end: pointer[PathEnd], score: double, token: uint, length: uint, single: cython.bint) -> cython.void:
    """Only a better score replaces a path, so of equal ones that with the longest last token stays."""
    if single:
        score = cython.cast(cython.float, score)
        end[0].runner_up = max(end[0].runner_up, min(score, end[0].score))
    # By a mask, since a branch would often be guessed wrong, and only after a long wait for the score.
    better: uint = -cython.cast(uint, score > end[0].score)
    end[0].token ^= (end[0].token ^ token) & better
    end[0].length ^= (end[0].length ^ length) & better
    end[0].score = max(end[0].score, score)
