"""Replies that list tokens. They are turned into JSON a few at a time, and refused once they grow too large."""

from collections.abc import AsyncIterator, Iterable
from itertools import islice
from typing import Any

import msgspec
import numpy as np
from fastapi import HTTPException, Response
from fastapi.responses import StreamingResponse
from numpy.typing import NDArray

from anytok import limits
from anytok.core import Core

_BATCH = 4096
_CHUNK_BYTES = 1 << 20
_ADVICE = "take less text or fewer tokenizers, pass start and end, or use `anytok compare --json`"


class Listing:
    """The lists of one reply."""

    def __init__(self) -> None:
        self._tokens = self._bytes = 0

    def tokens(self, core: Core, ids: NDArray[np.uint32], pieces: Iterable[object]) -> dict[str, Any]:
        """`ids`, their `pieces`, and a `vocabulary` with the spelling and the bytes of each."""
        self._tokens += len(ids)
        if self._tokens > limits.MAX_REPLY_TOKENS:
            raise HTTPException(413, f"a reply lists at most {limits.MAX_REPLY_TOKENS:,} tokens; {_ADVICE}")
        spelling, token_bytes = core.vocabulary.token, core.decoder.token_bytes
        vocabulary = {id_: (spelling(id_), token_bytes(id_).hex(" ")) for id_ in np.unique(ids).tolist()}
        described = msgspec.Raw(self._counted(msgspec.json.encode(vocabulary)))
        return {"ids": self.ids(ids), "pieces": self.array(pieces), "vocabulary": described}

    def ids(self, ids: NDArray[np.uint32]) -> msgspec.Raw:
        return self._joined(ids[at : at + _BATCH].tolist() for at in range(0, len(ids), _BATCH))

    def array(self, items: Iterable[object]) -> msgspec.Raw:
        rest = iter(items)
        return self._joined(iter(lambda: list(islice(rest, _BATCH)), []))

    def _joined(self, batches: Iterable[list[Any]]) -> msgspec.Raw:
        array = bytearray(b"[")
        for batch in batches:
            array += self._counted(msgspec.json.encode(batch))[1:]
            array[-1:] = b","
        array[max(len(array) - 1, 1) :] = b"]"
        return msgspec.Raw(array)

    def _counted(self, json: bytes) -> bytes:
        self._bytes += len(json)
        if self._bytes > limits.MAX_REPLY_BYTES:
            raise HTTPException(413, f"a reply has at most {limits.MAX_REPLY_BYTES >> 20} MiB; {_ADVICE}")
        return json


def json_reply(value: object, status: int = 200) -> Response:
    """A long one is sent in chunks, since each layer on the way out would copy it whole."""
    body = msgspec.json.encode(value)
    if len(body) <= _CHUNK_BYTES:
        return Response(body, status, media_type="application/json")

    async def chunks() -> AsyncIterator[bytes]:
        for at in range(0, len(body), _CHUNK_BYTES):
            yield body[at : at + _CHUNK_BYTES]

    return StreamingResponse(chunks(), status, media_type="application/json")
