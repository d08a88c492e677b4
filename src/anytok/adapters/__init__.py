"""anytok in the shape that other libraries expect."""

from __future__ import annotations

from anytok.errors import UnsupportedError
from anytok.support.imports import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from anytok.tiktoken import Encoding
    from anytok.tokenizer import Tokenizer


def to_transformers(tokenizer: Tokenizer, /, *, accept: Iterable[str] = (), **options: Any) -> Any:
    """A transformers tokenizer that runs on this one. `options` are its own, such as `padding_side`.

    `accept` is as in `save`, for the tokenizer.json behind its `save_pretrained` and `backend_tokenizer`.
    """
    with importing:
        require_transformers()
        from anytok.adapters.transformers import AnytokTokenizer

    return AnytokTokenizer.adapt(tokenizer, accept, **options)


def require_transformers() -> Any:
    """The module, if a release is installed that the drop-in works with."""
    with importing:
        from anytok.support.extras import require

        transformers = require("transformers", "transformers")
    if tuple(map(int, transformers.__version__.split(".")[:2])) < (5, 16):
        raise UnsupportedError(
            f"anytok's drop-in needs transformers 5.16 or later, not {transformers.__version__}; upgrade transformers"
        )
    return transformers


def to_tiktoken(tokenizer: Tokenizer, /, name: str | None = None) -> Encoding:
    """This tokenizer behind the interface of `tiktoken.Encoding`."""
    with importing:
        from anytok.tiktoken import Encoding

    return Encoding.of(tokenizer, name or tokenizer.source)
