"""One conversation through several tokenizers' chat templates."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from fastapi import HTTPException

from anytok import limits
from anytok.comparison import Failure
from anytok.errors import TokenizerError
from anytok.tokenizer import Tokenizer
from anytok.web.bodies import ChatBody, check_size
from anytok.web.listing import Listing

_FIGURES = ("count", "template_tokens", "learnt_tokens", "chars", "mask_error", "error")


def chat_entries(tokenizers: Mapping[str, Tokenizer | Failure], body: ChatBody) -> list[dict[str, Any]]:
    """For each tokenizer its figures and the switches, and unless the format is CSV its tokens."""
    try:
        size = len(msgspec.json.encode([body.messages, body.tools, body.variables]))
    except UnicodeEncodeError:
        raise HTTPException(422, "the conversation holds half of a surrogate pair; remove it") from None
    if size > limits.MAX_REQUEST_CHAT_BYTES:
        raise HTTPException(
            413, f"the conversation is over {limits.MAX_REQUEST_CHAT_BYTES >> 20} MiB; use `anytok chat`"
        )
    switches = {**body.switches(), "add_generation_prompt": body.add_generation_prompt, "strict": body.strict}
    blank = dict.fromkeys(_FIGURES) | switches
    if body.format == "json":
        blank |= {"ids": [], "pieces": [], "vocabulary": {}}
    entries, listing = [], Listing()
    for name, tokenizer in tokenizers.items():
        try:
            found = (
                {"error": tokenizer.error}
                if isinstance(tokenizer, Failure)
                else _entry(tokenizer, body, switches, listing)
            )
        except (TokenizerError, TypeError) as error:  # the latter for a variable that can't be set
            found = {"error": str(error)}
        entries.append({"name": name} | blank | found)
    return entries


def _entry(tokenizer: Tokenizer, body: ChatBody, switches: dict[str, Any], listing: Listing) -> dict[str, Any]:
    chat = tokenizer.chat(body.messages, body.tools, variables=body.variables, **switches)
    check_size(chat.text)
    entry: dict[str, Any] = {"count": len(chat)}
    try:
        pieces = chat.pieces()
        entry["learnt_tokens"] = sum(chat.assistant_mask)
    except TokenizerError as error:
        pieces, entry["mask_error"] = chat.pieces(mask=False), str(error)
    entry["chars"] = chars = sum(len(piece.text) for piece in pieces)
    entry["template_tokens"] = sum(len(piece.ids) for piece in pieces if piece.template)
    if body.format == "csv":
        return entry

    listed: list[dict[str, Any]] = []
    end = 0
    last = chars if body.end is None else body.end
    for piece in pieces:
        start, end = end, end + len(piece.text)
        if (end > body.start or start == body.start) and (start < last or last >= chars):
            marks = {"control": piece.control, "learnt": piece.learnt, "template": piece.template}
            listed.append({"text": piece.text, "start": start, "end": end, "ids": piece.ids, **marks})
    ids = np.array([id_ for piece in listed for id_ in piece["ids"]], np.uint32)
    return entry | listing.tokens(tokenizer.core, ids, listed)
