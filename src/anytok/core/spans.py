"""Where each token lies in its text."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from anytok.core import Core
from anytok.support.imports import LazyModule

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
else:
    np = LazyModule("numpy")


def token_spans(
    core: Core, text: str, add_special_tokens: bool, parse_special: bool | None
) -> tuple[Any, NDArray[np.int64]]:
    """A buffer of the ids (uint32), and each one's start and end as indices of `text`."""
    ids, span_buffer, counts_all = core.encode_spans(text, add_special_tokens, parse_special)
    spans = np.frombuffer(span_buffer, np.int64).reshape(-1, 2)
    if not counts_all:
        # The kernel counted each pair of surrogates as one character.
        pairs = [found.start() for found in re.finditer("[\ud800-\udbff][\udc00-\udfff]", text)]
        spans += np.searchsorted(pairs - np.arange(len(pairs)), spans)
    return ids, spans
