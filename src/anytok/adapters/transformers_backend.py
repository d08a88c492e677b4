"""The `tokenizers.Tokenizer` that some programs take out of a transformers tokenizer.

vLLM hands it to compiled code that accepts nothing else, and emits empty text if that fails. So it is never a
look-alike: a real one is built when it is first asked for, and what its holder changes in it is read back.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import tokenizers
from msgspec.structs import replace

from anytok import export
from anytok.compiler import compile_spec
from anytok.formats import tokenizer_json
from anytok.tokenizer import Tokenizer

ENCODING_PARTS = ("normalizer", "pre_tokenizer", "post_processor", "model")
DECODING_PARTS = ("decoder",)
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
    return Tokenizer(compile_spec(spec), "tokenizers.Tokenizer" if like is None else like.source)


class _Refusal:
    """A pre-tokenizer that stops a backend from giving ids that would be merely close."""

    def __init__(self, error: Exception) -> None:
        self.error = error

    def pre_tokenize(self, _: object) -> None:
        raise self.error


class Backend:
    def __init__(self, tokenizer: Tokenizer, accept: Iterable[str]) -> None:
        self._refusal = None
        try:
            text = export.tokenizer_json(tokenizer.spec, accept)
        except export.InexactExportError as error:
            if _DECODING_DIFFERENCES.intersection(error.differences):
                raise
            self._refusal = _Refusal(error)
            text = export.tokenizer_json(tokenizer.spec, [*accept, *error.differences])
        self.object: Any = tokenizers.Tokenizer.from_str(text)
        if self._refusal:
            self.object.pre_tokenizer = tokenizers.pre_tokenizers.PreTokenizer.custom(self._refusal)
        self.encodes = self._refusal is None
        self.agree_with(tokenizer)

    def agree_with(self, tokenizer: Tokenizer) -> None:
        """Take the backend as it now stands to be the same as `tokenizer`."""
        self._next_id = tokenizer.vocab_size
        self._states = {part: self._state(part) for part in ENCODING_PARTS + DECODING_PARTS}

    def _state(self, part: str) -> object:
        component = getattr(self.object, part)
        if part == "model":
            return type(component), [getattr(component, name, None) for name in _MODEL_SETTINGS.split()]
        if component is None or (part == "pre_tokenizer" and self._refusal):
            return type(component)
        return component.__getstate__()

    def read_back(self, tokenizer: Tokenizer, parts: tuple[str, ...]) -> Tokenizer:
        """`tokenizer`, or if the backend has gained tokens or one of these `parts` has changed, what it has become."""
        has_grown = self.object.id_to_token(self._next_id) is not None
        if has_grown or any(self._state(part) != self._states[part] for part in parts):
            if self._refusal:
                raise self._refusal.error
            tokenizer = read_backend(self.object, tokenizer)
            self.agree_with(tokenizer)
        return tokenizer
