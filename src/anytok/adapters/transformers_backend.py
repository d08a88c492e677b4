"""The `tokenizers.Tokenizer` that some programs take out of a transformers tokenizer.

vLLM hands it to compiled code that accepts nothing else, and emits empty text if that fails. So it is never a
look-alike: a real one is built when it is first asked for, and what its holder changes in it is read back. Its class
can't be extended and tells nobody of a change, so each call compares the parts that it depends on.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from operator import attrgetter
from typing import Any, NoReturn

import tokenizers
from msgspec.structs import replace

from anytok import export
from anytok.adapters._compiled import LookUps
from anytok.core import Core
from anytok.errors import UnsupportedError
from anytok.formats.huggingface import components, tokenizer_json
from anytok.spec.steps import ByteLevelDecoder
from anytok.tokenizer import Tokenizer

# With these alone, an exported file still has the right vocabulary and decodes rightly.
ENCODING_DIFFERENCES = frozenset(export.DIFFERENCES.keys() - {"decoding", "added-token-ids"})
_MODEL_SETTINGS = {
    tokenizers.models.BPE: attrgetter(
        *("dropout", "unk_token", "fuse_unk", "byte_fallback", "ignore_merges"),
        *("continuing_subword_prefix", "end_of_word_suffix"),
    ),
    tokenizers.models.WordPiece: attrgetter("unk_token", "continuing_subword_prefix", "max_input_chars_per_word"),
    tokenizers.models.WordLevel: attrgetter("unk_token"),
}
# A character map can't be edited, and takes ten encodings' time to serialize. This tells SentencePiece's maps apart.
_MAP_PROBE = "A\t\u200bＡ～é"
_NOT_IN_TOKENIZER_JSON = (
    *("roles", "chat_templates", "model_max_length", "conventions", "settings"),
    *("clean_up_spaces", "english_spellings"),
)


def read_backend(backend: Any, like: Tokenizer) -> Tokenizer:
    """The tokenizer that `backend` describes, with what a tokenizer.json has no place for taken from `like`."""
    if getattr(backend.model, "dropout", None):
        raise UnsupportedError("the drop-in does not apply the backend's dropout; call tokenizer.anytok.sample")
    kept = {name: getattr(like.spec, name) for name in _NOT_IN_TOKENIZER_JSON}
    return Tokenizer(Core.of(replace(tokenizer_json.read(backend.to_str().encode()), **kept), like.source))


def _cannot_express(differences: tuple[str, ...]) -> str:
    return (
        "anytok can't give this tokenizer's exact behaviour to a tokenizers.Tokenizer, which xgrammar, llguidance and"
        f" others ask for; to allow a close one, call to_transformers(accept={list(differences)})"
    )


class _Refusal:
    """Stops a backend from giving, or passing on, ids that would be merely close."""

    def __init__(self, differences: tuple[str, ...]) -> None:
        self._differences = differences

    def __call__(self, *_: object, **__: object) -> NoReturn:
        raise UnsupportedError(_cannot_express(self._differences))

    pre_tokenize = __call__

    def install(self, backend: Any) -> None:
        backend.pre_tokenizer = tokenizers.pre_tokenizers.PreTokenizer.custom(self)
        backend.to_str = backend.save = backend.__getstate__ = self


class Link(LookUps):
    """An anytok tokenizer, kept in step with its backend once it has one. Pickles of the drop-in name this class."""

    _framing_state: bytes | None
    _pipeline_state: object

    def __init__(self, tokenizer: Tokenizer, accept: list[str]) -> None:
        self.accept = accept
        self.backend = None
        self._refusal: _Refusal | None = None
        self._settle(tokenizer)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the backend, so that the fingerprint by which `datasets` reuses results does not change with use."""
        return Link, (self.current(), self.accept)

    def look_up(self) -> Link:
        """Itself, with every token in `tokens` and `ids`."""
        if self._has_gained_tokens():
            self._read_back()
        if not self.ids:
            self.tokens, self.ids = self._unframed.core.memo(_look_ups)
        return self

    def for_encoding(self) -> Core:
        if self.backend is not None:
            if self._has_gained_tokens() or self._read_pipeline_state(self.backend) != self._pipeline_state:
                self._read_back()
            elif (state := self.backend.post_processor.__getstate__()) != self._framing_state:
                # A translator's class goes to and fro between two of these in every call.
                self.tokenizer, self._framing_state = self._unframed.core.memo(_framed, state), state
        return self.tokenizer.core

    def for_decoding(self) -> Link:
        if self._has_gained_tokens() or not self.decodes_as_backend():
            self._read_back()
        return self

    def current(self) -> Tokenizer:
        """The tokenizer with every change that the backend has had."""
        self.for_decoding().for_encoding()
        return self.tokenizer

    def change(self, tokenizer: Tokenizer, change_backend: Callable[[Any], object]) -> None:
        """Go on with `tokenizer`. `change_backend` makes the same change in the backend, if there is one."""
        if self.backend is not None:
            change_backend(self.backend)
        self._settle(tokenizer)

    def built_backend(self) -> Any:
        if self.backend is None:
            spec = self.tokenizer.spec
            try:
                backend = tokenizers.Tokenizer.from_str(export.tokenizer_json(spec, self.accept))
            except export.InexactExportError as error:
                if not ENCODING_DIFFERENCES.issuperset(error.differences):
                    raise UnsupportedError(_cannot_express(error.differences)) from error
                backend = tokenizers.Tokenizer.from_str(export.tokenizer_json(spec, export.DIFFERENCES))
                self._refusal = _Refusal(error.differences)
                self._refusal.install(backend)
            self._note_state(backend)
            self.backend = backend  # last, since other threads may be at work
        return self.backend

    def _settle(self, tokenizer: Tokenizer) -> None:
        self.tokens, self.ids = {}, {}
        # The adapter cleans up spaces by itself, as each call asks.
        core = tokenizer.core
        self.decode = (core.memo(_without_clean_up) if core.spec.clean_up_spaces else core).decoder.decode
        self.spells_bytes = core.spec.decoders == (ByteLevelDecoder(),) and not core.spec.surfaces
        self.tokenizer = self._unframed = tokenizer
        if self.backend is not None:
            self._note_state(self.backend)

    def _note_state(self, backend: Any) -> None:
        self.decoder_type = type(backend.decoder)
        is_plain = self.decoder_type is tokenizers.decoders.ByteLevel
        self.decoder_state = None if is_plain else backend.decoder.__getstate__()
        self._framing_state = backend.post_processor.__getstate__()
        self._pipeline_state = self._read_pipeline_state(backend)

    def _has_gained_tokens(self) -> bool:
        return self.backend is not None and self.backend.id_to_token(self.tokenizer.core.vocab_size) is not None

    def _read_pipeline_state(self, backend: Any) -> object:
        model, pre_tokenizer = backend.model, backend.pre_tokenizer
        return (
            _normalizer_state(backend.normalizer),
            type(pre_tokenizer) if self._refusal else pre_tokenizer.__getstate__(),
            _MODEL_SETTINGS.get(type(model), type)(model),
        )

    def _read_back(self) -> None:
        self._settle(read_backend(self.backend, self.tokenizer))


def _normalizer_state(normalizer: Any) -> object:
    if type(normalizer) is tokenizers.normalizers.Sequence:
        return [_normalizer_state(normalizer[at]) for at in range(len(normalizer))]
    if type(normalizer) is tokenizers.normalizers.Precompiled:
        return normalizer.normalize_str(_MAP_PROBE)
    return normalizer.__getstate__()


def _framed(core: Core, post_processor: bytes | None) -> Tokenizer:
    framing = components.post_processing(post_processor and json.loads(post_processor))
    return Tokenizer(core.derive(single=framing.single, pair=framing.pair, trim_offsets=framing.trim_offsets))


def _without_clean_up(core: Core) -> Core:
    return core.derive(clean_up_spaces=False)


def _look_ups(core: Core) -> tuple[dict[int, str], dict[str, int]]:
    tokens = {id_: token for id_, token in enumerate(core.spec.tokens()) if token is not None}
    tokens |= {added.id: core.vocabulary.token(added.id) for added in core.spec.added_tokens}
    return tokens, dict(core.vocabulary.items())
