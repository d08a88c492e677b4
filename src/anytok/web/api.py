"""The JSON API. Its handlers are plain functions, so each runs on a thread and a long one holds up no other."""

from collections.abc import Iterable
from itertools import chain, islice
from typing import Any

from fastapi import APIRouter, HTTPException, Response

from anytok import limits
from anytok.comparison import Failure, Result, Summary, compare, compare_texts, csv_view, fewest, languages
from anytok.comparison.changes import changes
from anytok.comparison.results import add_up
from anytok.errors import TokenizerError
from anytok.sources.short_names import names
from anytok.spec import describing
from anytok.tokenizer import Tokenizer
from anytok.web.bodies import (
    ChatBody,
    CompareBody,
    DetokenizeBody,
    LoadBody,
    OneTokenizer,
    SeveralTokenizers,
    TableBody,
    TokenizeBody,
    normalized_size,
)
from anytok.web.chats import chat_entries
from anytok.web.listing import Listing, json_reply
from anytok.web.shelf import Shelf


def routes(shelf: Shelf) -> APIRouter:
    router = APIRouter()

    def named(body: OneTokenizer) -> str:
        return shelf.defaults[0] if body.tokenizer is None else body.tokenizer

    @router.get("/api/setup")
    def setup() -> Response:
        """The short names, the tokenizers to start with, the built-in parallel sentences and the limits."""
        bounds = {
            "request_bytes": limits.MAX_REQUEST_BYTES,
            "tokenizers": limits.MAX_SERVED_TOKENIZERS,
            "texts": limits.MAX_REQUEST_TEXTS,
        }
        texts = languages.parallel_texts()
        return json_reply({"names": names(), "defaults": shelf.defaults, "languages": texts, "limits": bounds})

    @router.post("/api/load")
    def load(body: LoadBody) -> Response:
        """Loads a tokenizer if need be, and says what kind it is."""
        name = named(body)
        tokenizer = shelf.get(name) if body.wait else shelf.get_if_loaded(name)
        if tokenizer is None:
            return json_reply({"name": name, "loading": True}, 202)
        algorithm = describing.algorithm(tokenizer.spec)
        return json_reply({"name": name, "algorithm": algorithm, "vocab_size": tokenizer.vocab_size})

    @router.post("/api/compare")
    def compare_one_text(body: CompareBody) -> Response:
        """One object for each tokenizer, with its figures, ids, pieces and changes, or its error."""
        listing = Listing()
        outcomes = [_compare(*each, body, listing) for each in _within_limit(shelf, body, [body.text]).items()]
        entries = [{**summary.figures(), **body.switches()} for summary, _ in outcomes]
        if body.format == "csv":
            return _csv_reply(csv_view.write(entries))
        wins = fewest(summary for summary, _ in outcomes)
        return json_reply([entries[at] | {"fewest": wins[at]} | lists for at, (_, lists) in enumerate(outcomes)])

    @router.post("/api/chat")
    def compare_one_chat(body: ChatBody) -> Response:
        """The same for a conversation, through each tokenizer's own chat template."""
        entries = chat_entries(shelf.get_all(body.tokenizers), body)
        return _csv_reply(csv_view.write(entries)) if body.format == "csv" else json_reply(entries)

    @router.post("/api/table")
    def compare_many_texts(body: TableBody) -> Response:
        """Each tokenizer's figures for each labelled text; by default the built-in sentences, relative to English."""
        texts, baseline = body.texts, body.baseline
        if texts is None:
            texts, baseline = languages.parallel_texts(), baseline or languages.BASELINE
        table = compare_texts(texts, _within_limit(shelf, body, texts.values()), **body.switches())
        table = table if baseline is None else table.relative_to(baseline)
        return _csv_reply(table.to_csv()) if body.format == "csv" else json_reply(table.to_list())

    @router.post("/tokenize")
    def tokenize(body: TokenizeBody) -> Response:
        """What `Tokenizer.encode` gives."""
        encode = shelf.get(named(body)).encode_batch
        ids = encode([body.text], 1, add_special_tokens=body.add_special_tokens, parse_special=body.parse_special)[0]
        return json_reply({"count": len(ids), "ids": Listing().ids(ids)})

    @router.post("/detokenize")
    def detokenize(body: DetokenizeBody) -> Response:
        """What `Tokenizer.decode` gives."""
        tokenizer = shelf.get(named(body))
        _check_decoded_size(tokenizer, body.ids)
        return json_reply({"text": tokenizer.decode(body.ids, body.skip_special_tokens)})

    return router


def _compare(
    name: str, tokenizer: Tokenizer | Failure, body: CompareBody, listing: Listing
) -> tuple[Summary | Failure, dict[str, Any]]:
    """Its figures and its lists. The rest is dropped here, so that one tokenizer's offsets are held at a time."""
    result = compare(body.text, {name: tokenizer}, **body.switches())[0]
    if not isinstance(result, Result) or body.format == "csv":
        return add_up(name, [result]), {"ids": [], "pieces": [], "vocabulary": {}, "changes": []}
    layout, span = result.layout, (body.start, body.end)
    tokens = layout.tokens(*span)
    lists = listing.tokens(layout.core, layout.ids[tokens.start : tokens.stop], layout.pieces(*span, gaps=body.gaps))
    in_span = changes(layout, *span)
    first = list(islice(in_span, 1)) or list(islice(changes(layout), 1))
    return add_up(name, [result]), lists | {"changes": listing.array(chain(first, in_span))}


def _within_limit(shelf: Shelf, body: SeveralTokenizers, texts: Iterable[str]) -> dict[str, Tokenizer | Failure]:
    """Its tokenizers, of which one fails if it makes too many tokens of a text. Counting them takes little memory."""
    most = limits.MAX_REQUEST_TEXT_TOKENS
    # At most, each byte is a token with a word's mark before it.
    long_texts = [text for text in texts if normalized_size(text) > most // 2]

    def checked(name: str, tokenizer: Tokenizer | Failure) -> Tokenizer | Failure:
        if isinstance(tokenizer, Failure):
            return tokenizer
        try:
            count = max((tokenizer.count(text, **body.switches()) for text in long_texts), default=0)
        except TokenizerError as error:
            return Failure(name, str(error))
        if count > most:
            return Failure(name, f"its {count:,} tokens are over the server's limit of {most:,}; use `anytok compare`")
        return tokenizer

    return {name: checked(name, tokenizer) for name, tokenizer in shelf.get_all(body.tokenizers).items()}


def _check_decoded_size(tokenizer: Tokenizer, ids: list[int]) -> None:
    """JSON takes up to six bytes for each byte of the text."""
    most = limits.MAX_REPLY_BYTES // 6
    if len(ids) * limits.MAX_TOKEN_BYTES > most:
        sizes = (len(tokenizer.decode_bytes(ids[at : at + 1024])) for at in range(0, len(ids), 1024))
        if sum(sizes) > most:
            raise HTTPException(413, f"those ids make over {most >> 20} MiB of text; use `anytok decode`")


def _csv_reply(text: str) -> Response:
    return Response(text, media_type="text/csv")
