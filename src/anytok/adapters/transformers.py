"""A transformers tokenizer that encodes and decodes on anytok's engine.

It inherits the handling of arguments, `pad`, chat templates and the configuration file. The hooks that it overrides
are private and change between releases, so the extra pins the releases that are tested.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from tokenizers import AddedToken
from transformers import BatchEncoding, PreTrainedTokenizerBase, TokenizersBackend
from transformers.tokenization_utils_base import TruncationStrategy
from transformers.utils import PaddingStrategy, cached_file
from transformers.utils.chat_template_utils import encode_marked_chat

from anytok import export, spec
from anytok.adapters.transformers_backend import ALL_PARTS, DECODING_PARTS, ENCODING_PARTS, Link, read_backend
from anytok.adapters.transformers_rows import RowEncodings
from anytok.core import Core, deriving
from anytok.errors import TokenizerError
from anytok.formats.pieces import template
from anytok.inputs.call import call
from anytok.inputs.options import CallOptions
from anytok.inputs.shapes import read_shape
from anytok.loading import load
from anytok.sources.files import USUAL_NAMES, companions
from anytok.support.atomic import replace_files
from anytok.tokenizer import Tokenizer

# The options of `from_pretrained` that say where the files are.
_PLACE_OPTIONS = ("revision", "subfolder", "token", "cache_dir", "local_files_only", "force_download")


def adapt(tokenizer: Tokenizer, options: dict[str, Any]) -> AnytokTokenizer:
    described, templates = tokenizer.spec, tokenizer.spec.chat_templates
    settings: dict[str, Any] = {
        "name_or_path": os.path.dirname(tokenizer.source),
        "model_max_length": described.model_max_length,
        "chat_template": templates["default"] if list(templates) == ["default"] else dict(templates) or None,
        **_role_tokens(tokenizer),
        **export.conventions(described),
    }
    return AnytokTokenizer(tokenizer, **{key: value for key, value in settings.items() if value} | options)


def _role_tokens(tokenizer: Tokenizer) -> dict[str, str]:
    return {f"{role}_token": tokenizer.vocabulary.unnormalized(id_) for role, id_ in tokenizer.spec.roles.items()}


def _find_other_files(source: str, place: dict[str, Any]) -> Path:
    """The folder or the file of a tokenizer whose files transformers does not look for, such as a vocab.txt."""
    if os.path.isdir(source):
        return Path(source, place.get("subfolder") or "")
    find = partial(cached_file, source, _raise_exceptions_for_missing_entries=False, **place)
    for name in USUAL_NAMES:
        if path := find(name):
            for other in companions(name, ()).values():
                find(other)
            return Path(path)
    raise TokenizerError(f"{source} has no tokenizer file under a usual name; call anytok.load(...).to_transformers()")


class AnytokTokenizer(TokenizersBackend):  # type: ignore[misc]
    """`accept` names the ways in which the tokenizer.json of `save_pretrained` and `backend_tokenizer` may differ."""

    def __init__(self, tokenizer_object: Any, accept: Iterable[str] = (), **kwargs: Any) -> None:
        tokenizer = tokenizer_object if isinstance(tokenizer_object, Tokenizer) else read_backend(tokenizer_object)
        self._link = Link(tokenizer, [accept] if isinstance(accept, str) else list(accept))
        self.add_prefix_space = kwargs.get("add_prefix_space", False)
        # The parent's own constructor would build the backend.
        PreTrainedTokenizerBase.__init__(self, **{"backend": "tokenizers"} | kwargs)
        # The configuration may list tokens that the tokenizer's file lacks, or give them other flags.
        listed, known = kwargs.get("added_tokens_decoder") or {}, self.added_tokens_decoder
        self._add_tokens([token for id_, token in sorted(listed.items()) if repr(token) != repr(known.get(id_))])
        named = [*filter(None, self._special_tokens_map.values()), *self._extra_special_tokens]
        self._add_tokens([token for token in named if str(token) not in tokenizer.vocabulary], special_tokens=True)
        if "add_bos_token" in kwargs or "add_eos_token" in kwargs:
            self._add_bos_token, self._add_eos_token = (kwargs.get(f"add_{end}_token", False) for end in ("bos", "eos"))
            self.update_post_processor()

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """The parent keeps the revision, the subfolder and the token from the hook below, which may need them."""
        place = {key: kwargs[key] for key in _PLACE_OPTIONS if key in kwargs}
        return super().from_pretrained(pretrained_model_name_or_path, *args, place=place, **kwargs)

    @classmethod
    def convert_to_native_format(cls, place: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        """`from_pretrained` has found the files that it knows, and anytok reads them."""
        path = kwargs.pop("tokenizer_file", None) or kwargs.get("vocab_file")
        tokenizer = load(path or _find_other_files(kwargs["name_or_path"], place))
        roles = {key: token for key, token in _role_tokens(tokenizer).items() if key in cls.SPECIAL_TOKENS_ATTRIBUTES}
        return roles | kwargs | {"tokenizer_object": tokenizer}

    # The engine, and the backend.

    @property
    def anytok(self) -> Tokenizer:
        """The tokenizer that does the work, with every token that has been added."""
        return self._link.tokenizer(ALL_PARTS)

    @property
    def _tokenizer(self) -> Any:
        return self._link.backend()

    @_tokenizer.setter
    def _tokenizer(self, backend: Any) -> None:
        self._link = Link(read_backend(backend, self.anytok), self._link.accept)

    # The vocabulary.

    def __len__(self) -> int:
        """Enough rows for an embedding matrix, even if the ids have gaps."""
        return self._link.tokenizer().vocab_size

    @property
    def vocab_size(self) -> int:
        return len(self._link.tokenizer().spec.model.vocab)

    def get_vocab(self) -> dict[str, int]:
        return dict(self._link.tokenizer().vocabulary)

    @property
    def added_tokens_decoder(self) -> dict[int, AddedToken]:
        added = sorted(self._link.tokenizer().spec.added_tokens, key=lambda token: token.id)
        return {token.id: _their_token(token) for token in added}

    _added_tokens_decoder = added_tokens_decoder

    def _convert_token_to_id_with_added_voc(self, token: str) -> int | None:
        vocabulary = self._link.tokenizer().vocabulary
        return vocabulary.get(token if token in vocabulary else str(self.unk_token))

    def _convert_id_to_token(self, index: int) -> str | None:
        try:
            return self._link.tokenizer().id_to_token(int(index))
        except TokenizerError:
            return None

    def convert_ids_to_tokens(self, ids: Any, skip_special_tokens: bool = False) -> Any:
        if isinstance(ids, Integral):
            return self._convert_id_to_token(int(ids))
        skipped = set(self.all_special_ids) if skip_special_tokens else ()
        return [self._convert_id_to_token(id_) for id_ in map(int, ids) if id_ not in skipped]

    def _add_tokens(self, new_tokens: list[Any], special_tokens: bool = False) -> int:
        before = self.anytok
        tokens = [_our_token(token, special_tokens) for token in new_tokens if str(token)]
        after = Tokenizer(deriving.with_added(before.core, tokens))
        self._link.change(after, lambda backend: backend.add_tokens([_their_token(token) for token in tokens]))
        return len(set(after.spec.added_tokens) - set(before.spec.added_tokens))

    # Encoding.

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        described = self._link.tokenizer(("post_processor",)).spec
        slots = described.pair if pair else described.single
        return sum(len(slot.content) for slot in slots if not isinstance(slot.content, str))

    def update_post_processor(self) -> None:
        """Assigning to `add_bos_token` or `add_eos_token` leads here."""
        before = [self.bos_token_id] if self.add_bos_token and self.bos_token else []
        after = [self.eos_token_id] if self.add_eos_token and self.eos_token else []
        single, pair = template(before, after)
        changed = Tokenizer(self.anytok.core.derive(single=single, pair=pair, trim_offsets=()))
        self._link.change(changed, lambda _: TokenizersBackend.update_post_processor(self))

    def _encode_without_added_tokens(self, text: str) -> list[int]:
        return (
            self._link.tokenizer(ENCODING_PARTS).core.memo(_without_added_tokens).encode(text, add_special_tokens=False)
        )

    def _encode_plus(
        self,
        text: Any,
        text_pair: Any = None,
        add_special_tokens: bool = True,
        padding_strategy: Any = PaddingStrategy.DO_NOT_PAD,
        truncation_strategy: Any = TruncationStrategy.DO_NOT_TRUNCATE,
        max_length: int | None = None,
        stride: int = 0,
        is_split_into_words: bool = False,
        pad_to_multiple_of: int | None = None,
        padding_side: str | None = None,
        return_tensors: Any = None,
        return_token_type_ids: bool | None = None,
        return_attention_mask: bool | None = None,
        return_overflowing_tokens: bool = False,
        return_special_tokens_mask: bool = False,
        return_offsets_mapping: bool = False,
        return_length: bool = False,
        verbose: bool = True,
        split_special_tokens: bool | None = None,
        **kwargs: Any,
    ) -> Any:
        is_batched, texts, pairs = _as_batch(text, text_pair, is_split_into_words)
        padding = padding_strategy is not PaddingStrategy.DO_NOT_PAD and padding_strategy.value
        truncation = truncation_strategy is not TruncationStrategy.DO_NOT_TRUNCATE and truncation_strategy.value
        if kwargs.get("sanitize_control_tokens"):
            rows = self._encode_marked_chats(texts, add_special_tokens, max_length if truncation else None)
            inputs = {"input_ids": rows if is_batched or return_tensors else rows[0]}
            options = pad_to_multiple_of, padding_side, return_attention_mask, return_tensors
            return self.pad(inputs, padding_strategy, max_length, *options)

        # What may be ragged is left to transformers to convert, or to refuse.
        is_direct = return_tensors in ("np", "pt") and (padding == "longest" or (padding and truncation))
        names = self.model_input_names
        splits = self.split_special_tokens if split_special_tokens is None else split_special_tokens
        tokenizer = self._link.tokenizer(ENCODING_PARTS)
        settings: Any = {
            "add_special_tokens": add_special_tokens,
            "parse_special": not splits,
            "is_split_into_words": is_split_into_words,
            "padding": padding,
            "padding_side": padding_side or self.padding_side,
            "pad_to_multiple_of": (pad_to_multiple_of or None) if padding else None,
            "truncation": truncation,
            "truncation_side": self.truncation_side,
            "max_length": max_length if truncation or padding == "max_length" else None,
            "stride": stride,
            "return_tensors": return_tensors if is_direct else None,
            "return_attention_mask": "attention_mask" in names
            if return_attention_mask is None
            else return_attention_mask,
            "return_token_type_ids": "token_type_ids" in names
            if return_token_type_ids is None
            else return_token_type_ids,
            "return_special_tokens_mask": return_special_tokens_mask,
            "return_offsets_mapping": return_offsets_mapping,
            "return_overflowing_tokens": return_overflowing_tokens,
            "return_length": return_length,
        }
        pad_with = self._convert_token_to_id_with_added_voc(self.pad_token) if padding else None
        columns, encodings = _run(tokenizer.core, texts, pairs, settings, pad_with)
        if max_length is None:
            self._eventual_warn_about_too_long_sequence(range(encodings.layout.width), max_length, verbose)
        if not (is_batched or return_tensors or return_overflowing_tokens):
            columns = {name: column if name == "length" else column[0] for name, column in columns.items()}
        tensor_type = None if is_direct else return_tensors
        output = BatchEncoding(None, encodings, n_sequences=1 if pairs is None else 2)
        output.data = columns
        return output.convert_to_tensors(tensor_type)

    def _encode_marked_chats(self, chats: list[str], add_special_tokens: bool, limit: int | None) -> list[list[int]]:
        if add_special_tokens and self.num_special_tokens_to_add():
            raise NotImplementedError("sanitize_control_tokens adds no special tokens; let the template write them")
        kept = slice(limit) if limit is None or self.truncation_side == "right" else slice(-limit, None)
        return [encode_marked_chat(self, chat)[kept] for chat in chats]

    # Decoding.

    def _decode(
        self, token_ids: Any, skip_special_tokens: bool = False, clean_up_tokenization_spaces: Any = None, **_: Any
    ) -> str:
        if isinstance(token_ids, dict):
            token_ids = token_ids["input_ids"]
        tokenizer = self._link.tokenizer(DECODING_PARTS)
        ids = [token_ids] if isinstance(token_ids, int) else token_ids
        text = tokenizer.decode(ids, skip_special_tokens, skip_unknown=True)
        cleans = (
            self.clean_up_tokenization_spaces if clean_up_tokenization_spaces is None else clean_up_tokenization_spaces
        )
        if cleans and (
            not isinstance(tokenizer.spec.model, spec.BPE)
            or self.clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output
        ):
            text = self.clean_up_tokenization(text)
        return text

    def convert_tokens_to_string(self, tokens: list[str]) -> str:
        tokenizer = self._link.tokenizer(DECODING_PARTS)
        if all(token in tokenizer.vocabulary for token in tokens):
            return tokenizer.decode([tokenizer.vocabulary[token] for token in tokens])
        # The engine decodes ids, and these strings have none.
        return str(super().convert_tokens_to_string(tokens))

    # Saving.

    def save_pretrained(self, *args: Any, **kwargs: Any) -> Any:
        export.tokenizer_json(self.anytok.spec, self._link.accept)  # refuses before the parent has written anything
        return super().save_pretrained(*args, **kwargs)

    def _save_pretrained(
        self, save_directory: Any, file_names: tuple[str, ...], legacy_format: Any = None, filename_prefix: Any = None
    ) -> tuple[str, ...]:
        """Write tokenizer.json, and name a class that loads it where anytok is not installed."""
        path = os.path.join(save_directory, f"{filename_prefix}-" * bool(filename_prefix) + "tokenizer.json")
        settings = json.loads(Path(file_names[0]).read_bytes())
        settings |= {"tokenizer_class": "PreTrainedTokenizerFast", "padding_side": self.padding_side}
        contents = {
            path: export.tokenizer_json(self.anytok.spec, self._link.accept),
            file_names[0]: json.dumps(settings, indent=2, ensure_ascii=False) + "\n",
        }
        replace_files({name: text.encode() for name, text in contents.items()})
        return (*file_names, path)


def _without_added_tokens(core: Core) -> Core:
    return core.derive(added_tokens=())


def _run(
    core: Core, texts: list[Any], pairs: list[Any] | None, options: CallOptions, pad_with: int | None
) -> tuple[dict[str, Any], RowEncodings]:
    def with_overflow() -> RowEncodings:
        return _run(core, texts, pairs, options | {"return_overflowing_tokens": True}, pad_with)[1]

    batch: Any = call(core, texts, pairs, options, pad_with)
    return dict(batch), RowEncodings(batch.alignments, with_overflow)


def _as_batch(text: Any, pair: Any, split: bool) -> tuple[bool, list[Any], list[Any] | None]:
    """Whether the input is a batch, its first texts, and any second ones. Errors are of transformers' kind."""
    if not all(isinstance(side, str | list | tuple) for side in (text, "" if pair is None else pair)):
        raise ValueError("text input must be a string, a list of strings, or a list of lists of words")
    try:
        is_single, (texts, *pairs) = read_shape(text, pair, split)
    except (TypeError, TokenizerError) as error:
        raise ValueError(*error.args) from None
    # One text with an empty pair is no pair.
    return not is_single, texts, pairs[0] if pairs and (pair or not is_single) else None


def _our_token(token: Any, special: bool) -> spec.AddedToken:
    if isinstance(token, str):
        token = AddedToken(token)
    if special:
        # Unless it was given, `normalized` follows from this.
        token.special = True
    stage: Any = "normalized" if token.normalized else "raw"
    return spec.AddedToken(0, token.content, token.special, stage, token.single_word, token.lstrip, token.rstrip)


def _their_token(token: spec.AddedToken) -> AddedToken:
    flags = {name: getattr(token, name) for name in ("special", "single_word", "lstrip", "rstrip")}
    return AddedToken(token.content, normalized=token.stage != "raw", **flags)
