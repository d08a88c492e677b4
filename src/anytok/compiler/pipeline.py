"""Puts the stages in order, and proves where their input can be cut."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable

from anytok import limits
from anytok._kernel import Engine
from anytok.compiler.added_tokens import AddedTokens
from anytok.compiler.lowering import lower
from anytok.compiler.models import can_take_bytes, word_start_of
from anytok.compiler.obstacles import Obstacles
from anytok.compiler.rewriting import SpellBytes
from anytok.compiler.run_map import EVERY_CHAR, all_bits, char_table, from_set
from anytok.compiler.stage import StagePlan
from anytok.errors import UnsupportedError
from anytok.kernel.tables import ModelTables, PipelineTables, StageTables, TrimTables
from anytok.spec import AddedToken, Spec, Vocab, steps
from anytok.unicode import CODE_POINTS, CharSet, charset_of, named, union

# Each stage has a flag, which a piece has if the stage may act on it. The stages of a long pipeline share the last.
FIRST_STAGE_BIT, LAST_STAGE_BIT = 4, 15
# The code points that each first byte of UTF-8 can lead.
LEADS = [
    *((byte, byte, byte) for byte in range(0x80)),
    *((0xC0 | block, block << 6, (block << 6) + 0x3F) for block in range(2, 0x20)),
    *((0xE0 | block, max(block << 12, 0x800), (block << 12) + 0xFFF) for block in range(0x10)),
    *((0xF0 | block, max(block << 18, 0x10000), min((block + 1) << 18, CODE_POINTS) - 1) for block in range(5)),
]


class Pipeline:
    """Everything of a `Spec` that comes before its model."""

    def __init__(self, spec: Spec) -> None:
        if len(spec.normalizers) + len(spec.pre_tokenizers) > limits.MAX_STEPS:
            raise UnsupportedError(f"the pipeline has more than {limits.MAX_STEPS} steps")
        self.spec = spec
        self._tables: dict[StagePlan, StageTables] = {}
        normalizers, pre_tokenizers = _lower_all(spec.normalizers), _lower_all(spec.pre_tokenizers)
        self.feeds_bytes = (
            can_take_bytes(spec.model) and bool(pre_tokenizers) and isinstance(pre_tokenizers[-1], SpellBytes)
        )
        self.word_start = word_start_of(spec.model, spec.pre_tokenizers)
        raw = {token.content: token for token in spec.added_tokens if token.stage == "raw"}
        later = self._as_normalized([token for token in spec.added_tokens if token.stage != "raw"], normalizers)
        # Every token by id. A normalized one decodes in its normalized form.
        self.tokens: Vocab = spec.tokens()
        for text, token in later.items():
            self.tokens[token.id] = text
        self.stages = [*self._extract(raw), *normalizers, *self._extract(later), *pre_tokenizers]
        if self.feeds_bytes or self.word_start:
            self.stages.pop()

    def _extract(self, tokens: dict[str, AddedToken]) -> list[StagePlan]:
        passes: dict[int, dict[str, AddedToken]] = {}
        for text, token in tokens.items():
            if text:
                passes.setdefault(len(text.encode()) if self.spec.longest_added_first else 0, {})[text] = token
        if len(passes) > limits.MAX_STEPS:
            raise UnsupportedError(f"the added tokens have more than {limits.MAX_STEPS} different lengths")
        return [AddedTokens(passes[length], self.spec.added_token_spaces) for length in sorted(passes, reverse=True)]

    def _as_normalized(self, tokens: list[AddedToken], normalizers: list[StagePlan]) -> dict[str, AddedToken]:
        engine = self.echo(normalizers) if normalizers and tokens else None
        by_text: dict[str, AddedToken] = {}
        for token in tokens:
            text = token.content
            if engine and token.stage == "normalized":
                text = b"".join(piece for _, piece in engine.explain(text, True)[2]).decode()
            if not text:
                raise UnsupportedError(f"the added token {token.content!r} normalizes to nothing; remove it")
            if (first := by_text.setdefault(text, token)) is not token:
                raise UnsupportedError(
                    f"the added tokens {first.content!r} and {token.content!r} normalize alike; remove one"
                )
        return by_text

    def echo(self, stages: list[StagePlan]) -> Engine:
        """An engine whose `explain` gives the pieces that come out of `stages`."""
        obstacles = Obstacles()
        obstacles.forbid_all()
        model: ModelTables = {"kind": "echo", "unk_id": None, "longest_token": 0, "sums": False, "adjacent": None}
        return Engine(self._chain(stages, obstacles, None), model)

    def _chain(self, stages: list[StagePlan], obstacles: Obstacles, trimming: TrimTables | None) -> PipelineTables:
        stages_by_byte = array("Q", bytes(8 * 256))
        chain, concerns = [], []
        for index, stage in enumerate(stages):
            bit = 1 << min(FIRST_STAGE_BIT + index, LAST_STAGE_BIT)
            chars = stage.concerns()
            concerns.append(from_set(chars, bit << 16))
            for byte in _lead_bytes(chars):
                stages_by_byte[byte] |= bit
            if stage not in self._tables:
                self._tables[stage] = stage.tables()
            chain.append((self._tables[stage], bit))
        return {
            "stages": chain,
            "cuts": obstacles.cut_tables(*concerns),
            "stages_by_byte": stages_by_byte.tobytes(),
            "usual_stages": stages_by_byte[ord("e")] | stages_by_byte[ord(" ")],
            "used_flags": all_bits(stage.used_flags for stage in stages),
            "trimming": trimming,
        }

    def tables(self, model: ModelTables) -> PipelineTables:
        obstacles = Obstacles()
        if model["adjacent"] is None:
            obstacles.forbid(EVERY_CHAR, EVERY_CHAR)
        else:
            obstacles.forbid_kinds(model["adjacent"])
        for stage in reversed(self.stages):
            stage.pull_back(obstacles)
            if not stage.looks_past_spaces:
                obstacles.forget_spaced()
        return self._chain(self.stages, obstacles, self._trimming())

    def _trimming(self) -> TrimTables | None:
        """Offsets are trimmed by the number of blanks at each end of a token's spelling."""
        trims = [trim.add_prefix_space for trim in self.spec.trim_offsets]
        if not trims:
            return None
        chars = union(named("white_space"), charset_of([ord("Ġ")]))
        blanks = "".join(chr(char) for first, last in chars for char in range(first, last + 1))
        tokens = [token or "" for token in self.spec.model.vocab]
        counts = array("I", bytes(8 * len(self.tokens)))
        counts[0 : 2 * len(tokens) : 2] = array("I", [len(token) - len(token.lstrip(blanks)) for token in tokens])
        counts[1 : 2 * len(tokens) : 2] = array("I", [len(token) - len(token.rstrip(blanks)) for token in tokens])
        return {
            "keeps_first_space": trims,
            "token_blanks": counts.tobytes(),
            "blank_chars": char_table(from_set(chars)),
        }


def _lower_all(listed: Iterable[steps.Step]) -> list[StagePlan]:
    return [stage for step in listed for stage in lower(step)]


def _lead_bytes(chars: CharSet) -> list[int]:
    lasts = [last for _, last in chars]
    return [byte for byte, low, high in LEADS if (at := bisect_left(lasts, low)) < len(chars) and chars[at][0] <= high]
