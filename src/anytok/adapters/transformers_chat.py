"""`apply_chat_template` by way of `tok.chat`, for what transformers' own lacks: masks, and text that stays text."""

from __future__ import annotations

from typing import Any

from transformers import BatchEncoding

from anytok.chat.conversation import ChatEncoder


def apply_template(
    tokenizer: Any,
    conversation: Any,
    *,
    tools: Any = None,
    documents: Any = None,
    chat_template: str | None = None,
    add_generation_prompt: bool = False,
    continue_final_message: bool | str = False,
    tokenize: bool = True,
    sanitize_control_tokens: bool | None = None,
    padding: Any = False,
    truncation: Any = False,
    max_length: int | None = None,
    return_tensors: Any = None,
    return_dict: bool = True,
    return_assistant_tokens_mask: bool = False,
    tokenizer_kwargs: dict[str, Any] | None = None,
    **variables: Any,
) -> Any:
    """The options are transformers'. Without `tokenize`, each conversation gives its `Chat` rather than its text."""
    if return_assistant_tokens_mask and not (tokenize and return_dict):
        raise ValueError("return_assistant_tokens_mask=True needs tokenize=True and return_dict=True")
    if (tokenizer_kwargs or {}).get("return_overflowing_tokens"):
        raise ValueError("a chat with a mask or with sanitize_control_tokens can't have return_overflowing_tokens")
    encode = ChatEncoder(
        tokenizer.anytok.core,
        tools,
        add_generation_prompt,
        documents=documents,
        continue_final_message=continue_final_message,
        template=chat_template,
        strict=False,
        parse_special=not sanitize_control_tokens,
        variables=variables,
    )
    first = conversation[0] if len(conversation) else None
    is_batched = isinstance(first, list | tuple) or hasattr(first, "messages")
    chats = [encode(getattr(each, "messages", each)) for each in (conversation if is_batched else [conversation])]
    if not tokenize:
        return chats if is_batched else chats[0]

    shape = {"padding": padding, "truncation": truncation, "max_length": max_length, **(tokenizer_kwargs or {})}
    if sanitize_control_tokens:
        inputs = _fit_rows(tokenizer, [chat.ids for chat in chats], **shape)
    else:
        # Encoding the text again costs little, and gives every column and look-up that transformers has.
        texts = [chat.text for chat in chats]
        inputs = tokenizer(texts, add_special_tokens=False, split_special_tokens=False, **shape)
    if return_assistant_tokens_mask:
        sides = tokenizer.truncation_side, shape.get("padding_side") or tokenizer.padding_side
        rows = zip(chats, inputs["input_ids"], strict=True)
        inputs["assistant_masks"] = [_fitted(chat.assistant_mask, len(row), *sides) for chat, row in rows]
    if not (is_batched or return_tensors):
        inputs.data = {name: column[0] for name, column in inputs.items()}
    inputs.convert_to_tensors(return_tensors)
    return inputs if return_dict else inputs["input_ids"]


def _fit_rows(
    tokenizer: Any, rows: list[list[int]], padding: Any, truncation: Any, max_length: int | None, **padding_options: Any
) -> BatchEncoding:
    if truncation not in (False, None, "do_not_truncate"):
        limit = tokenizer.model_max_length if max_length is None else max_length
        rows = [cut(row, limit, tokenizer.truncation_side) for row in rows]
    width = max_length if padding == "max_length" else None
    return tokenizer.pad({"input_ids": rows}, padding, width, **padding_options)


def cut(row: list[int], limit: int, side: str) -> list[int]:
    return row[:limit] if side == "right" else row[max(len(row) - limit, 0) :]


def _fitted(mask: list[int], width: int, truncation_side: str, padding_side: str) -> list[int]:
    """`mask` after the truncation or the padding that gave its row this width."""
    kept, zeros = cut(mask, width, truncation_side), [0] * (width - len(mask))
    return kept + zeros if padding_side == "right" else zeros + kept
