"""What every request must pass before the app sees it, and the headers of every reply."""

import json
from collections.abc import Sequence

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from anytok import limits

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}
_TOO_LARGE = f"the request is over the limit of {limits.MAX_REQUEST_BYTES >> 20} MiB; use `anytok compare --file`"


def refusal(status: int, message: str) -> Response:
    return Response(json.dumps({"error": message}), status, media_type="application/json")


class Guard:
    """Another site's page can reach loopback, by a name that it points there or by posting across origins."""

    def __init__(self, app: ASGIApp, hosts: Sequence[str]) -> None:
        self._app = app
        self._hosts = {*_LOOPBACK, *map(str.lower, hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limits.MAX_REQUEST_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = (scope["type"] == "http" and self._refusal(scope)) or self._app
        await app(scope, receive_within_limit, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if name not in self._hosts and name != (scope.get("server") or [None])[0]:
            return refusal(400, f"this server does not answer to the name {name!r}; start it with --allow-host")
        if "origin" in headers and headers["origin"].lower().partition("://")[2] != host:
            return refusal(403, "a page from another origin may not call this server; open the server's own page")
        if int(headers.get("content-length", 0)) > limits.MAX_REQUEST_BYTES:
            return refusal(413, _TOO_LARGE)
        if scope["method"] == "POST" and not headers.get("content-type", "").lower().startswith("application/json"):
            return refusal(415, "the body must be JSON; send the header Content-Type: application/json")
        return None
