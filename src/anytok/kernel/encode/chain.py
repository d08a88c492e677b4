"""The general path, put together from a pipeline's tables."""

import cython
from cython import Py_ssize_t, p_uchar, p_ulonglong, ulonglong

if not cython.compiled:
    from anytok.kernel.base.memory import Buffer
    from anytok.kernel.base.utf8 import continues_char
    from anytok.kernel.models.bpe import BpeStage
    from anytok.kernel.models.unigram import UnigramStage
    from anytok.kernel.models.word_models import EchoStage, WordLevelStage, WordPieceStage
    from anytok.kernel.stages.added_tokens import AddedTokensStage
    from anytok.kernel.stages.charsmap import CharsmapStage
    from anytok.kernel.stages.context import MOST_GROWTH, Context
    from anytok.kernel.stages.matching import ReplaceStage, SplitStage
    from anytok.kernel.stages.rewriting import AffixStage, CharMapStage, SpellBytesStage, StripStage
    from anytok.kernel.stages.stage import STARTS_TEXT, Consumer, ModelStage
    from anytok.kernel.stages.unicode_form import UnicodeFormStage
    from anytok.kernel.tables import ModelTables, PipelineTables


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
    context: Context
    first_stage: Consumer
    model: ModelStage
    usual_stages: ulonglong  # the stages that are not worth a look at a chunk to spare
    spans: Buffer

    def __init__(self, pipeline: "PipelineTables", model: "ModelTables", context: Context) -> None:
        self.context = context
        self.first_stage = self.model = MODEL_TYPES[model["kind"]](model, context)
        for stage, bit in reversed(pipeline["stages"]):
            self.first_stage = STAGE_TYPES[stage["kind"]](stage, bit, self.first_stage, context)
        self.usual_stages = pipeline["usual_stages"]
        self.spans = Buffer()

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def compute(self, text: p_uchar, size: Py_ssize_t, flags: ulonglong, active_stages: ulonglong) -> cython.int:
        """Give the sink the records of a chunk, on which none but the `active_stages` can act."""
        spans: p_ulonglong = cython.NULL
        if self.context.sink.has_spans() or flags & STARTS_TEXT:
            self.spans.reserve(8 * size)
            spans = cython.cast(p_ulonglong, self.spans.data)
            chars: ulonglong = 0
            at: Py_ssize_t
            for at in range(size):
                chars += not continues_char(text[at])
                spans[at] = chars << 32 | (chars - 1)
                self.context.interrupts.tick_at(at)
        if active_stages & ~self.usual_stages:
            active_stages &= self.context.stages_for(text, size)
        self.context.growth.allowance = MOST_GROWTH * size
        return self.first_stage.feed(text, size, spans, flags | active_stages)
