"""The JSON API. Its handlers are plain functions, so each runs on a thread and a long one holds up no other."""

from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, HTTPException, Response
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from anytok import limits
from anytok.comparison import Failure, Result, compare, compare_texts, fewest, languages
from anytok.sources.short_names import names
from anytok.spec import describing
from anytok.web.shelf import Shelf


def _well_formed(text: str) -> str:
    """JSON can hold a lone surrogate, which is encoded as U+FFFD anyway, and which no reply could hold."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


Text = Annotated[str, AfterValidator(_well_formed)]
Name = Annotated[str, Field(max_length=4096)]
Index = Annotated[int, Field(ge=0)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class OneTokenizer(Body):
    tokenizer: Name | None = Field(None, description="By default, the server's first.")


class TokenizeBody(OneTokenizer):
    text: Text
    add_special_tokens: bool = True
    parse_special: bool | None = None


class DetokenizeBody(OneTokenizer):
    ids: list[int] = Field(fail_fast=True)
    skip_special_tokens: bool = False


class SeveralTokenizers(Body):
    tokenizers: list[Name] | None = Field(None, max_length=limits.MAX_SERVED_TOKENIZERS)
    add_special_tokens: bool = False
    parse_special: bool = False
    format: Literal["json", "csv"] = "json"

    def switches(self) -> dict[str, bool]:
        return {"add_special_tokens": self.add_special_tokens, "parse_special": self.parse_special}


class CompareBody(SeveralTokenizers):
    text: Text
    start: Index = Field(0, description="List the pieces from this code point on. The figures cover the whole text.")
    end: Index | None = None
    gaps: bool = Field(False, description="Also list text that has no token, as pieces with no ids.")


class TableBody(SeveralTokenizers):
    texts: dict[Name, Text] | None = Field(None, max_length=limits.MAX_REQUEST_TEXTS)
    baseline: Name | None = None


def routes(shelf: Shelf) -> APIRouter:
    router = APIRouter()

    def named(body: OneTokenizer) -> str:
        return shelf.defaults[0] if body.tokenizer is None else body.tokenizer

    @router.get("/api/setup")
    def setup() -> Response:
        """The short names, the tokenizers to start with, the built-in parallel sentences and the limits."""
        bounds = {"request_bytes": limits.MAX_REQUEST_BYTES, "tokenizers": limits.MAX_SERVED_TOKENIZERS}
        texts = languages.parallel_texts()
        return _json({"names": names(), "defaults": shelf.defaults, "languages": texts, "limits": bounds})

    @router.post("/api/load")
    def load(body: OneTokenizer) -> Response:
        """Loads a tokenizer if need be, and says what kind it is."""
        tokenizer = shelf.get(named(body))
        algorithm = describing.algorithm(tokenizer.spec)
        return _json({"name": named(body), "algorithm": algorithm, "vocab_size": tokenizer.vocab_size})

    @router.post("/api/compare")
    def compare_one_text(body: CompareBody) -> Response:
        """One object for each tokenizer, with its figures, ids and pieces, or its error."""
        tokenizers = shelf.get_all(body.tokenizers)
        listed = len(range(len(body.text))[body.start : body.end]) * len(tokenizers)
        if body.format == "json" and listed > limits.MAX_REPLY_CHARS:
            raise HTTPException(413, "that is too many pieces for one reply; take less text or fewer tokenizers")
        comparison = compare(body.text, tokenizers, **body.switches())
        if body.format == "csv":
            return Response(comparison.to_csv(), media_type="text/csv")
        # Each is encoded at once, so that only one tokenizer's pieces are ever objects.
        entries = (_entry(result, wins, body) for result, wins in zip(comparison, fewest(comparison), strict=True))
        return _json([msgspec.Raw(msgspec.json.encode(entry)) for entry in entries])

    @router.post("/api/table")
    def compare_many_texts(body: TableBody) -> Response:
        """Each tokenizer's figures for each labelled text; by default the built-in sentences, relative to English."""
        texts, baseline = body.texts, body.baseline
        if texts is None:
            texts, baseline = languages.parallel_texts(), baseline or languages.BASELINE
        table = compare_texts(texts, shelf.get_all(body.tokenizers), **body.switches())
        table = table if baseline is None else table.relative_to(baseline)
        return Response(table.to_csv(), media_type="text/csv") if body.format == "csv" else _json(table.to_list())

    @router.post("/tokenize")
    def tokenize(body: TokenizeBody) -> Response:
        """What `Tokenizer.encode` gives."""
        ids = shelf.get(named(body)).encode(body.text, body.add_special_tokens, body.parse_special)
        return _json({"count": len(ids), "ids": ids})

    @router.post("/detokenize")
    def detokenize(body: DetokenizeBody) -> Response:
        """What `Tokenizer.decode` gives."""
        return _json({"text": shelf.get(named(body)).decode(body.ids, body.skip_special_tokens)})

    return router


def _entry(result: Result | Failure, wins: bool, body: CompareBody) -> dict[str, Any]:
    entry = result.figures() | {"fewest": wins, "ids": [], "pieces": [], "vocabulary": {}}
    if isinstance(result, Failure):
        return entry
    core = result.layout.core
    pieces = list(result.layout.pieces(body.start, body.end, gaps=body.gaps))
    ids = [id_ for piece in pieces for id_ in piece.ids]
    vocabulary = {id_: (core.vocabulary.token(id_), core.decoder.token_bytes(id_).hex(" ")) for id_ in set(ids)}
    return entry | {"ids": ids, "pieces": pieces, "vocabulary": vocabulary}


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")
