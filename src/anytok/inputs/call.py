"""Calling a tokenizer: from texts and options to a `Batch`."""

from __future__ import annotations

from functools import partial
from typing import Any

from anytok.core import Core
from anytok.errors import TokenizerError
from anytok.inputs.alignment import Alignments
from anytok.inputs.batch import Batch
from anytok.inputs.options import CallOptions, Side, Strategy, read_padding
from anytok.inputs.padding import Layout, pad_id
from anytok.inputs.rows import Rows, Template
from anytok.inputs.sequences import Sequences
from anytok.inputs.shapes import read_shape
from anytok.inputs.truncation import Truncation, shortened
from anytok.support.options import check_choice, check_count

_ENCODE_OPTIONS = {"add_special_tokens", "parse_special"}


def call(core: Core, texts: Any, pairs: Any, options: CallOptions, pad_with: int | None = None) -> Batch:
    """`Tokenizer.__call__`. `pad_with` stands in for the pad role."""
    if type(texts) is str and pairs is None and options.keys() <= _ENCODE_OPTIONS:
        # The commonest call has nothing to lay out, and seldom asks where its tokens came from.
        ids = core.encode(texts, options.get("add_special_tokens", True), options.get("parse_special"))
        batch = Batch(input_ids=ids, attention_mask=[1] * len(ids))
        batch.lay_out = partial(_lay_out, core, texts, None, options, None)
        return batch
    return _lay_out(core, texts, pairs, options, pad_with)


def _lay_out(core: Core, texts: Any, pairs: Any, options: CallOptions, pad_with: int | None) -> Batch:
    for name in options.keys() - CallOptions.__optional_keys__:
        raise TypeError(f"a tokenizer has no option {name!r}; it takes {', '.join(CallOptions.__annotations__)}")
    spec = core.spec
    conventions: dict[str, Any] = spec.conventions
    split, overflows = options.get("is_split_into_words", False), options.get("return_overflowing_tokens", False)
    is_single, inputs = read_shape(texts, pairs, split)
    has_pairs = len(inputs) > 1
    template = core.memo(Template, has_pairs, bool(options.get("add_special_tokens", True)))
    padding, truncation = read_padding(options.get("padding", False)), options.get("truncation", False)
    truncation = truncation != "do_not_truncate" and truncation
    max_length = _length_to_use(
        options.get("max_length"), spec.model_max_length, bool(truncation) or padding == "max_length"
    )
    if padding and pad_with is None:
        pad_with = pad_id(core.roles)

    cutting = None
    if truncation:
        side = options.get("truncation_side") or conventions.get("truncation_side", "right")
        cutting = _truncation(template, len(inputs), truncation, max_length, side, overflows, options.get("stride", 0))
    rows = Rows(template, _encode(core, inputs, split, options.get("parse_special"), cutting), cutting)

    side = options.get("padding_side") or conventions.get("padding_side", "right")
    layout = Layout(
        rows.table.lengths, padding, max_length, options.get("pad_to_multiple_of"), side, options.get("return_tensors")
    )
    batch = Batch(input_ids=layout.column(rows.table.column(template.ids, True), pad_with or 0))
    wants_types = options.get("return_token_type_ids")
    if wants_types or (wants_types is None and has_pairs and template.uses_types):
        batch["token_type_ids"] = layout.column(rows.table.column(template.type_ids, False), 0)
    if options.get("return_attention_mask", True):
        batch["attention_mask"] = layout.attention_mask()
    if options.get("return_special_tokens_mask"):
        batch["special_tokens_mask"] = layout.column(rows.table.column(template.is_fixed, False), 1)
    if options.get("return_offsets_mapping"):
        batch["offset_mapping"] = layout.spans(rows.offsets(range(len(layout.lengths))))
    if is_single and not (layout.return_tensors or overflows):
        batch.update({name: column[0] for name, column in batch.items()})
    if options.get("return_length"):
        batch["length"] = layout.per_row(layout.widths())
    if overflows:
        batch["overflow_to_sample_mapping"] = layout.per_row(rows.table.samples())
    batch.alignments = Alignments(core, rows, layout, pad_with)
    return batch


def _encode(
    core: Core, inputs: list[list[Any]], split: bool, parse_special: bool | None, cutting: Truncation | None
) -> list[Sequences]:
    if cutting is None or split or not cutting.can_shorten(inputs):
        return [Sequences(core, texts, split, parse_special) for texts in inputs]
    parts = shortened(core, inputs, cutting, core.parses(parse_special))
    if cutting.side == "right":
        return [Sequences(core, heads, split, parse_special) for heads in parts]
    return [Sequences(core, texts, split, parse_special, tails) for texts, tails in zip(inputs, parts, strict=True)]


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
