"""The `tokenizers.Tokenizer` that some programs take out of a transformers tokenizer.

vLLM hands it to compiled code that accepts nothing else, and emits empty text if that fails. So it is never a
look-alike: a real one is built when it is first asked for, and what its holder changes in it is read back.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tokenizers
from msgspec.structs import replace

from anytok import export
from anytok.core import Core
from anytok.formats.huggingface import tokenizer_json
from anytok.tokenizer import Tokenizer

ENCODING_PARTS = ("normalizer", "pre_tokenizer", "post_processor", "model")
DECODING_PARTS = ("decoder",)
ALL_PARTS = ENCODING_PARTS + DECODING_PARTS
# With any other difference, an exported file still has the right vocabulary and decodes rightly.
_DECODING_DIFFERENCES = {"decoding", "added-token-ids"}
_MODEL_SETTINGS = (
    "dropout unk_token fuse_unk byte_fallback ignore_merges continuing_subword_prefix end_of_word_suffix "
    "max_input_chars_per_word"
)


def read_backend(backend: Any, like: Tokenizer | None = None) -> Tokenizer:
    """The tokenizer that `backend` describes, with what a tokenizer.json has no place for taken from `like`."""
    spec = tokenizer_json.read(backend.to_str().encode())
    if like is not None:
        kept = ("roles", "chat_templates", "model_max_length", "conventions")
        spec = replace(spec, **{name: getattr(like.spec, name) for name in kept})
    return Tokenizer(Core.of(spec, "tokenizers.Tokenizer" if like is None else like.source))


class _Refusal:
    """A pre-tokenizer that stops a backend from giving ids that would be merely close."""

    def __init__(self, error: Exception) -> None:
        self.error = error

    def pre_tokenize(self, _: object) -> None:
        raise self.error


class Link:
    """An anytok tokenizer, kept in step with its backend once it has one."""

    def __init__(self, tokenizer: Tokenizer, accept: list[str]) -> None:
        self._tokenizer, self.accept = tokenizer, accept
        self._backend: Any = None
        self._refusal: _Refusal | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the backend, so that the fingerprint by which `datasets` reuses results does not change with use."""
        return Link, (self.tokenizer(ALL_PARTS), self.accept)

    def tokenizer(self, parts: tuple[str, ...] = ()) -> Tokenizer:
        """The tokenizer, read back first if the backend has gained tokens or one of these `parts` of it has changed."""
        if self._backend is not None and (
            self._backend.id_to_token(self._tokenizer.vocab_size) is not None
            or any(self._state(self._backend, part) != self._states[part] for part in parts)
        ):
            if self._refusal:
                raise self._refusal.error
            self._settle(read_backend(self._backend, self._tokenizer), self._backend)
        return self._tokenizer

    def change(self, tokenizer: Tokenizer, change_backend: Callable[[Any], object]) -> None:
        """Go on with `tokenizer`. `change_backend` makes the same change in the backend, if there is one."""
        if self._backend is None:
            self._tokenizer = tokenizer
        else:
            change_backend(self._backend)
            self._settle(tokenizer, self._backend)

    def backend(self) -> Any:
        if self._backend is None:
            try:
                text = export.tokenizer_json(self._tokenizer.spec, self.accept)
            except export.InexactExportError as error:
                if _DECODING_DIFFERENCES.intersection(error.differences):
                    raise
                self._refusal = _Refusal(error)
                text = export.tokenizer_json(self._tokenizer.spec, [*self.accept, *error.differences])
            backend = tokenizers.Tokenizer.from_str(text)
            if self._refusal:
                backend.pre_tokenizer = tokenizers.pre_tokenizers.PreTokenizer.custom(self._refusal)
            self._settle(self._tokenizer, backend)
        return self._backend

    def _settle(self, tokenizer: Tokenizer, backend: Any) -> None:
        self._states: dict[str, object] = {part: self._state(backend, part) for part in ALL_PARTS}
        self._tokenizer, self._backend = tokenizer, backend

    def _state(self, backend: Any, part: str) -> object:
        component = getattr(backend, part)
        if part == "model":
            return type(component), [getattr(component, name, None) for name in _MODEL_SETTINGS.split()]
        if component is None or (part == "pre_tokenizer" and self._refusal):
            return type(component)
        return component.__getstate__()
