"""A transformers tokenizer that encodes and decodes on anytok's engine.

It inherits the handling of arguments, `pad`, chat templates and the configuration file from transformers, and the
calls that a server makes for every token from `SmallCalls`.
"""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterable
from numbers import Integral
from typing import Any

from anytok import export, spec
from anytok.adapters import require_transformers
from anytok.adapters import transformers_files as files
from anytok.adapters import transformers_settings as settings
from anytok.adapters._compiled import SmallCalls
from anytok.adapters.transformers_backend import Link, read_backend
from anytok.adapters.transformers_calls import encode_plus
from anytok.adapters.transformers_classes import with_behaviour_of
from anytok.core import Core, deriving
from anytok.errors import TokenizerError
from anytok.formats.pieces import template
from anytok.support.imports import LazyModule
from anytok.tokenizer import Tokenizer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from anytok.adapters import transformers_chat as chat
    from anytok.adapters import transformers_training as training
else:
    chat = LazyModule("anytok.adapters.transformers_chat")
    training = LazyModule("anytok.adapters.transformers_training")

transformers = require_transformers()
Parent = transformers.TokenizersBackend
_CHAT_OPTIONS = list(inspect.signature(Parent.apply_chat_template).parameters)[2:-1]


class AnytokTokenizer(SmallCalls, Parent):  # type: ignore[misc, valid-type]
    """Made by `Tokenizer.to_transformers` or by `from_pretrained`."""

    def __init__(self, link: Link, **kwargs: Any) -> None:
        self._link = link
        self.add_prefix_space = kwargs.get("add_prefix_space", False)
        self._add_bos_token, self._add_eos_token = (kwargs.get(f"add_{end}_token", False) for end in ("bos", "eos"))
        # The parent's own constructor would build the backend.
        transformers.PreTrainedTokenizerBase.__init__(self, **{"backend": "tokenizers"} | kwargs)
        # Later releases of transformers set these by themselves.
        self.sanitize_control_tokens = kwargs.get("sanitize_control_tokens", False)
        self._add_tokens([token for _, token in sorted(kwargs.get("added_tokens_decoder", {}).items())])
        named = [*filter(None, self._special_tokens_map.values()), *self._extra_special_tokens]
        self._add_tokens([token for token in named if str(token) not in link.tokenizer.vocabulary], special_tokens=True)

    @classmethod
    def adapt(cls, tokenizer: Tokenizer, /, accept: Iterable[str] = (), **options: Any) -> Any:
        """`accept` names the ways in which the backend, and a saved tokenizer.json, may differ from `tokenizer`."""
        link = Link(tokenizer, [accept] if isinstance(accept, str) else list(accept))
        keywords = settings.keywords(tokenizer, options)
        adapter = with_behaviour_of(keywords.pop("tokenizer_class", None), cls)(link=link, **keywords)
        if spellings := tokenizer.spec.english_spellings:
            adapter.english_spelling_normalizer = json.loads(spellings)
        if changed := settings.with_options(adapter, options):
            adapter._link = Link(changed, link.accept)
        return adapter

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, **options: Any) -> Any:
        tokenizer, options = files.load_model(pretrained_model_name_or_path, options)
        return cls.adapt(tokenizer, **options)

    # The engine, and the backend.

    @property
    def anytok(self) -> Tokenizer:
        """The tokenizer that does the work, with the tokens, roles, templates and settings that this one has now."""
        return settings.as_configured(self, self._link.current())

    @property
    def _tokenizer(self) -> Any:
        return self._link.built_backend()

    @_tokenizer.setter
    def _tokenizer(self, backend: Any) -> None:
        self._link = Link(read_backend(backend, self._link.tokenizer), self._link.accept)

    # The vocabulary.

    def __len__(self) -> int:
        """Enough rows for an embedding matrix, even if the ids have gaps."""
        return self._link.look_up().tokenizer.vocab_size

    @property
    def vocab_size(self) -> int:
        return len(self._link.tokenizer.spec.model.vocab)

    def get_vocab(self) -> dict[str, int]:
        return dict(self._link.look_up().ids)

    @property
    def added_tokens_decoder(self) -> dict[int, Any]:
        added = sorted(self._link.look_up().tokenizer.spec.added_tokens, key=lambda token: token.id)
        return {token.id: _their_token(token) for token in added}

    _added_tokens_decoder = added_tokens_decoder

    def _ids_of(self, tokens: Any) -> Any:
        known = self._link.look_up().ids
        unknown = known.get(str(self._special_tokens_map["unk_token"] or ""))
        return known.get(tokens, unknown) if isinstance(tokens, str) else [known.get(each, unknown) for each in tokens]

    _convert_token_to_id_with_added_voc = _ids_of

    def _tokens_of(self, ids: Any, skip_special_tokens: bool = False) -> Any:
        link = self._link.look_up()
        if type(ids) is not list and isinstance(ids, Integral):
            return link.tokens.get(int(ids))
        named = (*self._special_tokens_map.values(), *self._extra_special_tokens) if skip_special_tokens else ()
        skipped = {link.ids.get(str(token)) for token in named if token is not None}
        return [link.tokens.get(id_) for id_ in map(int, ids) if id_ not in skipped]

    _convert_id_to_token = _tokens_of

    def _add_tokens(self, new_tokens: list[Any], special_tokens: bool = False) -> int:
        tokens = [_our_token(token, special_tokens) for token in new_tokens if str(token)]
        before = self._link.current().core
        if not tokens or (after := deriving.with_added(before, tokens)) is before:
            return 0
        self._link.change(Tokenizer(after), lambda backend: backend.add_tokens(list(map(_their_token, tokens))))
        return len(set(after.spec.added_tokens) - set(before.spec.added_tokens))

    # Encoding.

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        described = self._link.for_encoding().spec
        slots = described.pair if pair else described.single
        return sum(len(slot.content) for slot in slots if not isinstance(slot.content, str))

    def update_post_processor(self) -> None:
        """Assigning to `add_bos_token` or `add_eos_token` leads here."""
        before = [self.bos_token_id] if self.add_bos_token and self.bos_token else []
        after = [self.eos_token_id] if self.add_eos_token and self.eos_token else []
        single, pair = template(before, after)
        changed = Tokenizer(self._link.current().core.derive(single=single, pair=pair, trim_offsets=()))
        self._link.change(changed, lambda _: Parent.update_post_processor(self))

    def encode(
        self, text: Any, text_pair: Any = None, add_special_tokens: bool = True, *args: Any, **kwargs: Any
    ) -> Any:
        if type(text) is str and text_pair is None and not args and not kwargs:
            ids = self._link.for_encoding().encode(text, add_special_tokens, not self.split_special_tokens)
            if len(ids) <= self.model_max_length:  # else the parent warns
                return ids
        return super().encode(text, text_pair, add_special_tokens, *args, **kwargs)

    def tokenize(self, text: Any, pair: Any = None, add_special_tokens: bool = False, **kwargs: Any) -> Any:
        if type(text) is str and pair is None and not kwargs:
            core = self._link.for_encoding()
            ids = core.encode(text, add_special_tokens, not self.split_special_tokens)
            if core.memo(_shown_as_their_text).isdisjoint(ids):
                return self.convert_ids_to_tokens(ids)
        return super().tokenize(text, pair, add_special_tokens, **kwargs)

    _encode_plus = encode_plus

    def _encode_without_added_tokens(self, text: str) -> list[int]:
        return self._link.for_encoding().memo(_without_added_tokens).encode(text, add_special_tokens=False)

    def apply_chat_template(self, conversation: Any, *args: Any, **options: Any) -> Any:
        """The parent's, but for masks, and for `sanitize_control_tokens` in the releases that lack it."""
        options = dict(zip(_CHAT_OPTIONS, args, strict=False), **options)
        sanitizes = options.get("sanitize_control_tokens")
        if sanitizes is None:
            sanitizes = getattr(self, "sanitize_control_tokens", False) and options.get("tokenize", True)
        if options.get("return_assistant_tokens_mask") or (
            sanitizes and "sanitize_control_tokens" not in _CHAT_OPTIONS
        ):
            if not options.get("tokenize", True):
                raise ValueError("return_assistant_tokens_mask and sanitize_control_tokens need tokenize=True")
            options["sanitize_control_tokens"] = sanitizes
            return chat.apply_template(self, conversation, **options)
        return super().apply_chat_template(conversation, **options)

    # Decoding.

    def _decode(
        self, token_ids: Any, skip_special_tokens: bool = False, clean_up_tokenization_spaces: Any = None, **_: Any
    ) -> str:
        ids = token_ids["input_ids"] if isinstance(token_ids, dict) else token_ids
        ids, decode = [ids] if isinstance(ids, int) else ids, self._link.for_decoding().decode
        try:
            text: str = decode(ids, skip_special_tokens)
        except TokenizerError:
            # transformers passes over the ids beyond the vocabulary, which pad an embedding matrix, and no others.
            text = decode(ids, skip_special_tokens, True)
            if wrong := [id_ for id_ in ids if not 0 <= id_ < 2**32]:
                raise OverflowError(f"{wrong[0]} can't be a token's id; replace it, or leave it out") from None
        if clean_up_tokenization_spaces is None:
            clean_up_tokenization_spaces = self.clean_up_tokenization_spaces
        return self._cleaned(text) if clean_up_tokenization_spaces else text

    def _cleaned(self, text: str) -> str:
        if " " in text and (
            not isinstance(self._link.tokenizer.spec.model, spec.BPE)
            or self.clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output
        ):
            text = self.clean_up_tokenization(text)
        return text

    def _text_of(self, tokens: Any) -> Any:
        link = self._link.for_decoding().look_up()
        ids = [link.ids.get(token) for token in tokens]
        # The engine decodes ids, so strings that have none are left to the backend.
        return Parent.convert_tokens_to_string(self, tokens) if None in ids else link.decode(ids)

    # Training and saving.

    def train_new_from_iterator(self, *args: Any, **kwargs: Any) -> Any:
        return training.train_new(self, *args, **kwargs)

    def save_pretrained(self, *args: Any, **kwargs: Any) -> Any:
        export.tokenizer_json(self.anytok.spec, self._link.accept)  # refuses before the parent has written anything
        return super().save_pretrained(*args, **kwargs)

    def _save_pretrained(
        self, save_directory: Any, file_names: tuple[str, ...], legacy_format: Any = None, filename_prefix: Any = None
    ) -> tuple[str, ...]:
        return (*file_names, files.finish_saving(self, self._link.accept, file_names[0]))


def _without_added_tokens(core: Core) -> Core:
    return core.derive(added_tokens=())


def _shown_as_their_text(core: Core) -> frozenset[int | None]:
    """The ids for which `tokenize` gives the text that they cover, where that need not be their spelling."""
    added = core.spec.added_tokens
    loose = [token.id for token in added if token.lstrip or token.rstrip or token.stage != "raw"]
    return frozenset([core.spec.model.unk_id, *loose])


def _our_token(token: Any, special: bool) -> spec.AddedToken:
    if isinstance(token, str):
        token = transformers.AddedToken(token)
    if special:
        # Unless it was given, `normalized` follows from this.
        token.special = True
    stage: Any = "normalized" if token.normalized else "raw"
    return spec.AddedToken(0, token.content, token.special, stage, token.single_word, token.lstrip, token.rstrip)


def _their_token(token: spec.AddedToken) -> Any:
    flags = {name: getattr(token, name) for name in ("special", "single_word", "lstrip", "rstrip")}
    return transformers.AddedToken(token.content, normalized=token.stage != "raw", **flags)
