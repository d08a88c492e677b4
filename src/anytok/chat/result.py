"""`Chat`, the result of `chat`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, NamedTuple

from anytok.chat.jinja.authorship import OWN_RUN
from anytok.chat.masks import token_ranges
from anytok.chat.rendering import Renderer, Rendering
from anytok.errors import TokenizerError
from anytok.support.imports import LazyModule
from anytok.support.memo import cached_property

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
else:
    np = LazyModule("numpy")

IGNORED_LABEL = -100


class Piece(NamedTuple):
    """A token with its text, or several tokens that share a character."""

    text: str
    ids: list[int]
    control: bool
    learnt: bool
    # Whether the template wrote all of it.
    template: bool


class Chat:
    """A conversation's `text` and `ids`. `dropped` counts the messages that were left out to fit `max_tokens`."""

    _mask_error: TokenizerError | None = None

    def __init__(self, renderer: Renderer, rendering: Rendering, add_special_tokens: bool, parse_special: bool) -> None:
        self._renderer, self._rendering = renderer, rendering
        self._encoded = renderer.encode(rendering, parse_special)
        self.text, self.ids, self.dropped = rendering.text, self._encoded.ids, 0
        self._before = self._after = 0
        if add_special_tokens:
            prefix, suffix = renderer.core.affixes(True)
            self._before = 0 if self.ids[: len(prefix)] == prefix else len(prefix)
            self._after = 0 if self.ids[len(self.ids) - len(suffix) :] == suffix else len(suffix)
            self.ids = prefix[: self._before] + self.ids + suffix[: self._after]

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<anytok.Chat of {len(self)} tokens>"

    def __getstate__(self) -> dict[str, Any]:
        """A compiled template can't be pickled, so the mask is worked out first."""
        state = {"text": self.text, "ids": self.ids, "dropped": self.dropped}
        try:
            return state | {"assistant_mask": self.assistant_mask}
        except TokenizerError as error:
            return state | {"_mask_error": error}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "assistant_mask" in state:
            self.learnt = [range(*run.span()) for run in re.finditer(b"\1+", bytes(self.assistant_mask))]

    @cached_property
    def learnt(self) -> list[range]:
        """The indices of the tokens that the model must learn to produce, its end of turn included, in runs."""
        if self._mask_error:
            raise self._mask_error
        learnt, before = self._renderer.learnt(self._rendering), self._before
        runs = token_ranges(learnt.spans, self._encoded, self._renderer.controls.by_id)
        # Where nothing closes the last answer, the token that is put after the text does.
        if self._after and learnt.lacks_stop and runs and runs[-1].stop == len(self._encoded.ids):
            runs[-1] = range(runs[-1].start, runs[-1].stop + 1)
        return [range(run.start + before, run.stop + before) for run in runs] if before else runs

    @cached_property
    def assistant_mask(self) -> list[int]:
        """1 for each token that is learnt, and 0 for the others."""
        mask = [0] * len(self.ids)
        for run in self.learnt:
            mask[run.start : run.stop] = [1] * len(run)
        return mask

    @property
    def labels(self) -> list[int]:
        """The ids under the assistant mask, and -100 elsewhere."""
        labels = [IGNORED_LABEL] * len(self.ids)
        for run in self.learnt:
            labels[run.start : run.stop] = self.ids[run.start : run.stop]
        return labels

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        """Each token's start and end in `text`. Those that `add_special_tokens` put around it have (0, 0)."""
        return np.pad(self._encoded.spans(), ((self._before, self._after), (0, 0)))

    def pieces(self, mask: bool = True) -> list[Piece]:
        """The tokens in order, with all of the text among them. Without `mask`, none is marked as learnt."""
        learnt = self.assistant_mask if mask else [0] * len(self.ids)
        controls, own = self._renderer.controls.by_id, self._rendering.output.own
        spans, stop = self.offsets.tolist(), len(self.ids) - self._after
        pieces: list[Piece] = []
        first = at = 0
        for index, id_ in enumerate(self.ids):
            if not self._before <= index < stop:
                text, is_own = self._renderer.core.vocabulary.token(id_), True
            elif index + 1 < stop and spans[index + 1][0] < spans[index][1]:
                continue
            else:
                end = max(spans[index][1], at) if index + 1 < stop else len(self.text)
                text, is_own, at = self.text[at:end], OWN_RUN.fullmatch(own, at, end) is not None, end
            ids = self.ids[first : index + 1]
            pieces.append(Piece(text, ids, len(ids) == 1 and id_ in controls, bool(learnt[index]), is_own))
            first = index + 1
        return pieces
