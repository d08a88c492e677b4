"""The values that a batch's options may have."""

from typing import Literal, TypedDict

from anytok.support.options import check_choice

Side = Literal["right", "left"]
Padding = bool | Literal["longest", "max_length", "do_not_pad"]
Strategy = Literal["longest_first", "only_first", "only_second", "do_not_truncate"]
Tensors = Literal["np", "pt"] | None


class CallOptions(TypedDict, total=False):
    """The keywords of calling a tokenizer, which mean what they do in transformers.

    `add_special_tokens` and `return_attention_mask` are true unless given, and the others false or None.
    """

    add_special_tokens: bool
    parse_special: bool | None
    is_split_into_words: bool
    padding: Padding
    padding_side: Side | None
    pad_to_multiple_of: int | None
    truncation: bool | Strategy
    truncation_side: Side | None
    max_length: int | None
    stride: int
    return_tensors: Tensors
    return_attention_mask: bool
    return_token_type_ids: bool | None
    return_special_tokens_mask: bool
    return_offsets_mapping: bool
    return_overflowing_tokens: bool
    return_length: bool


def read_padding(padding: Padding) -> Padding:
    """`padding`, in a spelling that is false if there is none."""
    check_choice("padding", padding, (False, True, "longest", "max_length", "do_not_pad"))
    return padding != "do_not_pad" and padding
