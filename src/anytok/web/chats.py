"""One conversation through several tokenizers' chat templates."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from anytok import limits
from anytok.chat.result import Piece
from anytok.comparison import Failure
from anytok.errors import TokenizerError
from anytok.tokenizer import Tokenizer
from anytok.web.bodies import ChatBody
from anytok.web.listing import Listing

_FIGURES = ("count", "template_tokens", "learnt_tokens", "chars", "mask_error", "error")


def chat_entries(tokenizers: Mapping[str, Tokenizer | Failure], body: ChatBody) -> list[dict[str, Any]]:
    """For each tokenizer its figures and the switches, and unless the format is CSV its tokens."""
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
            found = {"error": _in_the_apis_words(error)}
        entries.append({"name": name} | blank | found)
    return entries


def _in_the_apis_words(error: Exception) -> str:
    """The library's remedies are keywords that a request does not have, and it names a tokenizer by its path."""
    if " has no chat template;" in str(error):
        return "this tokenizer has no chat template; choose a chat model, such as qwen3"
    return str(error).replace(", pass another as template=", "").replace("pass strict=False", 'set "strict" to false')


def _entry(tokenizer: Tokenizer, body: ChatBody, switches: dict[str, Any], listing: Listing) -> dict[str, Any]:
    chat = tokenizer.chat(body.messages, body.tools, variables=body.variables, **switches)
    if len(chat) > (most := limits.MAX_REQUEST_CHAT_TOKENS):
        raise TokenizerError(f"its {len(chat):,} tokens are over the server's limit of {most:,}; use `anytok chat`")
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

    ids = np.array([id_ for piece in _in_span(pieces, chars, body) for id_ in piece["ids"]], np.uint32)
    return entry | listing.tokens(tokenizer.core, ids, _in_span(pieces, chars, body))


def _in_span(pieces: list[Piece], chars: int, body: ChatBody) -> Iterator[dict[str, Any]]:
    end = 0
    last = chars if body.end is None else body.end
    for piece in pieces:
        start, end = end, end + len(piece.text)
        if (end > body.start or start == body.start) and (start < last or last >= chars):
            yield {"start": start, "end": end, **piece._asdict()}
