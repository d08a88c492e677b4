"""The web app: a static page, and the JSON API that it calls."""

import mimetypes
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from anytok.errors import TokenizerError
from anytok.web.api import routes
from anytok.web.guard import Guard, refusal
from anytok.web.shelf import Shelf


def create_app(tokenizers: Sequence[str] = (), hosts: Sequence[str] = ()) -> FastAPI:
    """The page starts with `tokenizers`, which may be paths. It answers to `hosts`, loopback and its own address."""
    # FastAPI's own documentation pages load scripts from elsewhere.
    app = FastAPI(title="anytok", version=version("anytok"), docs_url=None, redoc_url=None)
    app.include_router(routes(Shelf(tokenizers)))
    # Windows' registry may call a script plain text, which a browser will not run as a module.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    app.add_middleware(Guard, hosts=hosts)
    for kind in (TokenizerError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _explain)
    return app


def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return refusal(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}; see /openapi.json")
    return refusal(400, str(error))
