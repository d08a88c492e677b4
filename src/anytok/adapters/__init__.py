"""anytok in the shape that other libraries expect."""

from __future__ import annotations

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
        from anytok.support.extras import require

        require("transformers", "transformers")
        from anytok.adapters.transformers import adapt

    return adapt(tokenizer, {"accept": accept, **options})


def to_tiktoken(tokenizer: Tokenizer, /, name: str | None = None) -> Encoding:
    """This tokenizer behind the interface of `tiktoken.Encoding`."""
    with importing:
        from anytok.tiktoken import Encoding

    return Encoding.of(tokenizer, name or tokenizer.source)
