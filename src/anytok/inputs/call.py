"""Calling a tokenizer: from texts and options to a `Batch`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from anytok.errors import TokenizerError
from anytok.inputs.alignment import Alignments
from anytok.inputs.batch import Batch
from anytok.inputs.options import Padding, Side, Strategy, Tensors, check_choice, check_count, read_padding
from anytok.inputs.padding import Layout, pad_id
from anytok.inputs.rows import Rows, Template, template_of
from anytok.inputs.sequences import Sequences
from anytok.inputs.truncation import Truncation, shortened

if TYPE_CHECKING:
    from anytok.tokenizer import Tokenizer


def call(
    tokenizer: Tokenizer,
    texts: Any,
    pairs: Any,
    *,
    add_special_tokens: bool,
    parse_special: bool | None,
    is_split_into_words: bool,
    padding: Padding,
    padding_side: Side | None,
    pad_to_multiple_of: int | None,
    truncation: bool | Strategy,
    truncation_side: Side | None,
    max_length: int | None,
    stride: int,
    return_tensors: Tensors,
    return_attention_mask: bool,
    return_token_type_ids: bool | None,
    return_special_tokens_mask: bool,
    return_offsets_mapping: bool,
    return_overflowing_tokens: bool,
    return_length: bool,
    pad_with: int | None = None,
) -> Batch:
    """`Tokenizer.__call__`. `pad_with` stands in for the pad role."""
    spec = tokenizer.spec
    conventions: dict[str, Any] = spec.conventions
    is_single, inputs = _as_lists(texts, pairs, is_split_into_words)
    has_pairs = len(inputs) > 1
    template = template_of(spec.pair if has_pairs else spec.single, bool(add_special_tokens))
    padding, truncation = read_padding(padding), truncation != "do_not_truncate" and truncation
    max_length = _length_to_use(max_length, spec.model_max_length, bool(truncation) or padding == "max_length")
    if padding and pad_with is None:
        pad_with = pad_id(spec.roles)

    cutting = None
    if truncation:
        side = truncation_side or conventions.get("truncation_side", "right")
        cutting = _truncation(template, len(inputs), truncation, max_length, side, return_overflowing_tokens, stride)
    rows = Rows(template, _encode(tokenizer, inputs, is_split_into_words, parse_special, cutting), cutting)

    side = padding_side or conventions.get("padding_side", "right")
    layout = Layout(rows.table.lengths, padding, max_length, pad_to_multiple_of, side, return_tensors)
    batch = Batch(input_ids=layout.column(rows.table.column(template.ids, True), pad_with or 0))
    if return_token_type_ids or (return_token_type_ids is None and has_pairs and template.uses_types):
        batch["token_type_ids"] = layout.column(rows.table.column(template.type_ids, False), 0)
    if return_attention_mask:
        batch["attention_mask"] = layout.attention_mask()
    if return_special_tokens_mask:
        batch["special_tokens_mask"] = layout.column(rows.table.column(template.is_fixed, False), 1)
    if return_offsets_mapping:
        batch["offset_mapping"] = layout.spans(rows.offsets(range(len(layout.lengths))))
    if is_single and not (return_tensors or return_overflowing_tokens):
        batch.update({name: column[0] for name, column in batch.items()})
    if return_length:
        batch["length"] = layout.per_row(layout.widths())
    if return_overflowing_tokens:
        batch["overflow_to_sample_mapping"] = layout.per_row(rows.table.samples())
    batch.alignments = Alignments(tokenizer, rows, layout, pad_with)
    return batch


def _as_lists(texts: Any, pairs: Any, split: bool) -> tuple[bool, list[list[Any]]]:
    """Whether there is one input and not a batch of them, and the list of first texts and any list of second ones."""
    texts, pairs = _text_or_list(texts), None if pairs is None else _text_or_list(pairs)
    if isinstance(texts, str) or (split and (not texts or isinstance(texts[0], str))):
        return True, [[texts]] if pairs is None else [[texts], [pairs]]
    if pairs is None and not split and texts and isinstance(texts[0], tuple | list):
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in texts):
            raise TypeError("give texts or pairs of texts; for lists of words, pass is_split_into_words=True")
        return False, [list(side) for side in zip(*texts, strict=True)]
    if pairs is not None and (isinstance(pairs, str) or len(texts) != len(pairs)):
        raise TokenizerError(f"there are {len(texts)} texts, so pairs must be a list of as many")
    return False, [texts] if pairs is None else [texts, pairs]


def _text_or_list(given: Any) -> Any:
    if isinstance(given, str | list):
        return given
    if isinstance(given, Mapping | bytes):
        raise TypeError(f"give a text or a list of texts, not {type(given).__name__}")
    return list(given)


def _encode(
    tokenizer: Tokenizer, inputs: list[list[Any]], split: bool, parse_special: bool | None, cutting: Truncation | None
) -> list[Sequences]:
    if cutting is None or split or not cutting.can_shorten(inputs):
        return [Sequences(tokenizer, texts, split, parse_special) for texts in inputs]
    parts = shortened(tokenizer, inputs, cutting, tokenizer._parses(parse_special))
    if cutting.side == "right":
        return [Sequences(tokenizer, heads, split, parse_special) for heads in parts]
    return [
        Sequences(tokenizer, texts, split, parse_special, tails) for texts, tails in zip(inputs, parts, strict=True)
    ]


def _length_to_use(max_length: int | None, model_max_length: int | None, is_needed: bool) -> int | None:
    if not is_needed:
        if max_length is not None:
            raise TokenizerError('max_length does nothing alone; pass truncation=True or padding="max_length"')
        return None
    if max_length is None and model_max_length is None:
        raise TokenizerError("this tokenizer's files give no greatest length; pass max_length")
    return model_max_length if max_length is None else max_length


def _truncation(
    template: Template,
    side_count: int,
    strategy: bool | Strategy,
    max_length: int | None,
    side: Side,
    overflows: bool,
    stride: int,
) -> Truncation:
    check_choice("truncation", strategy, (False, True, "longest_first", "only_first", "only_second", "do_not_truncate"))
    check_choice("truncation_side", side, ("right", "left"))
    if len(template.texts) - template.fixed_count > side_count:
        raise TokenizerError("the template repeats a text, so no truncation can be sure to fit; shorten it yourself")
    room = check_count("max_length", max_length, least=template.fixed_count) - template.fixed_count
    name = strategy if isinstance(strategy, str) else "longest_first"
    return Truncation(room, name, side, overflows, check_count("stride", stride))
