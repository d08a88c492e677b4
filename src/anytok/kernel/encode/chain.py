"""The general path, put together from a pipeline's tables."""

import cython
from cython import Py_ssize_t, p_uchar, p_ulonglong, ulonglong

if not cython.compiled:
    from typing import Any

    from anytok.kernel.base.memory import Buffer
    from anytok.kernel.base.utf8 import continues_char
    from anytok.kernel.models.bpe import BpeStage
    from anytok.kernel.models.unigram import UnigramStage
    from anytok.kernel.models.word_models import EchoStage, WordLevelStage, WordPieceStage
    from anytok.kernel.stages.added_tokens import AddedTokensStage
    from anytok.kernel.stages.charsmap import CharsmapStage
    from anytok.kernel.stages.matching import ReplaceStage, SplitStage
    from anytok.kernel.stages.rewriting import AffixStage, CharMapStage, SpellBytesStage, StripStage
    from anytok.kernel.stages.stage import MOST_GROWTH, STARTS_TEXT, Consumer, ModelStage, Sink
    from anytok.kernel.stages.unicode_form import UnicodeFormStage

STAGE_TYPES = {
    "added_tokens": AddedTokensStage,
    "affix": AffixStage,
    "char_map": CharMapStage,
    "charsmap": CharsmapStage,
    "replace": ReplaceStage,
    "spell_bytes": SpellBytesStage,
    "split": SplitStage,
    "strip": StripStage,
    "unicode_form": UnicodeFormStage,
}
MODEL_TYPES = {
    "bpe": BpeStage,
    "echo": EchoStage,
    "unigram": UnigramStage,
    "word_level": WordLevelStage,
    "word_piece": WordPieceStage,
}


@cython.final
@cython.cclass
class Chain:
    sink: Sink
    first_stage: Consumer
    model: ModelStage
    usually_woken: ulonglong  # the stages that are not worth a look at a chunk to spare
    spans: Buffer

    def __init__(self, pipeline: "dict[str, Any]", model: "dict[str, Any]", sink: Sink) -> None:
        self.sink = sink
        self.first_stage = self.model = MODEL_TYPES[model["kind"]](model, sink)
        for stage in reversed(pipeline["stages"]):
            self.first_stage = STAGE_TYPES[stage["kind"]](stage, self.first_stage, sink)
        self.usually_woken = pipeline["usually_woken"]
        self.spans = Buffer()

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def compute(self, text: p_uchar, size: Py_ssize_t, flags: ulonglong, woken: ulonglong) -> cython.int:
        """Give the sink the records of a chunk, which concerns no stages but the `woken`."""
        spans: p_ulonglong = cython.NULL
        if self.sink.width > 1 or flags & STARTS_TEXT:
            self.spans.reserve(8 * size)
            spans = cython.cast(p_ulonglong, self.spans.data)
            chars: ulonglong = 0
            at: Py_ssize_t
            for at in range(size):
                chars += not continues_char(text[at])
                spans[at] = chars << 32 | (chars - 1)
                self.sink.tick_at(at)
        if woken & ~self.usually_woken:
            woken &= self.sink.woken_by(text, size)
        self.sink.allowance = MOST_GROWTH * size
        return self.first_stage.feed(text, size, spans, flags | woken)
