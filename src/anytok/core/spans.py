"""Where each token lies in its text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from anytok.core import Core

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


def token_spans(
    core: Core, text: str, add_special_tokens: bool, parse_special: bool | None
) -> tuple[bytearray, NDArray[np.int64]]:
    return core.encode_spans(text, add_special_tokens, parse_special)
