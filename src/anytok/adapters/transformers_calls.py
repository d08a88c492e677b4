"""Calling the drop-in: from transformers' arguments to anytok's, and from anytok's batch to a `BatchEncoding`."""

from __future__ import annotations

from typing import Any

from transformers import BatchEncoding
from transformers.tokenization_utils_base import TruncationStrategy
from transformers.utils import PaddingStrategy, chat_template_utils

from anytok.adapters.transformers_rows import RowEncodings
from anytok.core import Core
from anytok.errors import TokenizerError
from anytok.inputs.call import call
from anytok.inputs.options import CallOptions
from anytok.inputs.shapes import read_shape


def encode_plus(
    self: Any,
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
    """The drop-in's `_encode_plus`, which every call that encodes comes to."""
    is_batched, texts, pairs = _as_batch(text, text_pair, is_split_into_words)
    padding = padding_strategy is not PaddingStrategy.DO_NOT_PAD and padding_strategy.value
    truncation = truncation_strategy is not TruncationStrategy.DO_NOT_TRUNCATE and truncation_strategy.value
    if kwargs.get("sanitize_control_tokens"):
        rows = _encode_marked_chats(self, texts, add_special_tokens, max_length if truncation else None)
        inputs = {"input_ids": rows if is_batched or return_tensors else rows[0]}
        options = pad_to_multiple_of, padding_side, return_attention_mask, return_tensors
        return self.pad(inputs, padding_strategy, max_length, *options)

    # What may be ragged is left to transformers to convert, or to refuse.
    is_direct = return_tensors in ("np", "pt") and (padding == "longest" or (padding and truncation))
    names = self.model_input_names
    splits = self.split_special_tokens if split_special_tokens is None else split_special_tokens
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
        "return_attention_mask": "attention_mask" in names if return_attention_mask is None else return_attention_mask,
        "return_token_type_ids": "token_type_ids" in names if return_token_type_ids is None else return_token_type_ids,
        "return_special_tokens_mask": return_special_tokens_mask,
        "return_offsets_mapping": return_offsets_mapping,
        "return_overflowing_tokens": return_overflowing_tokens,
        "return_length": return_length,
    }
    pad_with = self.pad_token_id if padding else None
    columns, encodings = _run(self._link.for_encoding(), texts, pairs, settings, pad_with)
    if max_length is None:
        self._eventual_warn_about_too_long_sequence(range(encodings.layout.width), max_length, verbose)
    if not (is_batched or return_tensors or return_overflowing_tokens):
        columns = {name: column if name == "length" else column[0] for name, column in columns.items()}
    tensor_type = None if is_direct else return_tensors
    output = BatchEncoding(None, encodings, n_sequences=1 if pairs is None else 2)
    output.data = columns
    return output.convert_to_tensors(tensor_type)


def _encode_marked_chats(
    tokenizer: Any, chats: list[str], add_special_tokens: bool, limit: int | None
) -> list[list[int]]:
    """Only the releases of transformers that mark a chat's control tokens lead here."""
    if add_special_tokens and tokenizer.num_special_tokens_to_add():
        raise NotImplementedError("sanitize_control_tokens adds no special tokens; let the template write them")
    kept = slice(limit) if limit is None or tokenizer.truncation_side == "right" else slice(-limit, None)
    return [chat_template_utils.encode_marked_chat(tokenizer, chat)[kept] for chat in chats]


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
