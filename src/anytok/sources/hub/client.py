"""The calls that anytok makes to huggingface_hub, with each of its errors put in one line."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from json import JSONDecodeError
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import huggingface_hub
from huggingface_hub import constants, errors
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from anytok.errors import TokenizerError
from anytok.sources.offline import offline_switch
from anytok.sources.place import Place

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_LOG_IN = "run `hf auth login` or set HF_TOKEN"


class UnavailableError(TokenizerError):
    """The repository could not be had just now, so a cached copy may stand in."""

    will_pass = False


class NotServedError(UnavailableError):
    """The server has no such file, or no such service."""


def list_files(place: Place, token: str | bool | None) -> tuple[str, list[str]]:
    """The commit of `place`, and all the files of its repository."""
    with _explained(place):
        timeout = constants.HF_HUB_ETAG_TIMEOUT
        info = _api().model_info(place.repository, revision=place.revision, token=token, timeout=timeout)
    return info.sha or place.revision, [sibling.rfilename for sibling in info.siblings or ()]


def download(place: Place, name: str, token: str | bool | None, cache: str) -> str:
    with _explained(place):
        return _api().hf_hub_download(place.repository, name, revision=place.revision, token=token, cache_dir=cache)


def range_reader(place: Place, name: str, token: str | bool | None) -> Callable[[int, int], bytes]:
    """A function from a start and a count to those bytes of a file, or fewer at its end.

    The client has no such call, and its sessions would take a whole file from a server that ignores the range.
    """
    url = huggingface_hub.hf_hub_url(place.repository, name, revision=place.revision, endpoint=_api().endpoint)
    with _explained(place):
        found = _api().get_hf_file_metadata(url=url, token=token, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        headers = build_hf_headers(token=token) if urlsplit(found.location)[:2] == urlsplit(url)[:2] else {}

    def read(start: int, count: int) -> bytes:
        if found.size is not None and start >= found.size:
            return b""
        request = Request(found.location, headers={"Range": f"bytes={start}-{start + count - 1}"})
        for header, value in headers.items():
            # The token must not follow a redirection to another host.
            request.add_unredirected_header(header, value)
        with _explained(place), urlopen(request, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT) as response:
            skipped = 0 if response.status == HTTPStatus.PARTIAL_CONTENT else start
            return bytes(response.read(skipped + count)[skipped:])

    return read


def _api() -> huggingface_hub.HfApi:
    return huggingface_hub.HfApi(os.environ.get("HF_ENDPOINT", "").rstrip("/") or None, library_name="anytok")


@contextmanager
def _explained(place: Place) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # The client wraps what went wrong with a download in an error about its cache.
        wrapped = isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__
        cause = wrapped or error
        status = cause.response.status_code if isinstance(cause, errors.HfHubHTTPError) else None
        status = cause.code if isinstance(cause, HTTPError) else status
        explanation = _explanation(cause, status, place.repository, place.revision)
        if isinstance(explanation, UnavailableError):
            explanation.will_pass = status == HTTPStatus.TOO_MANY_REQUESTS or (status or 0) >= 500
        raise explanation from error


def _explanation(error: BaseException, status: int | None, repository: str, revision: str) -> TokenizerError:
    said = " ".join((getattr(error, "server_message", None) or "").split())[:200]
    if isinstance(error, errors.GatedRepoError):
        return UnavailableError(
            f"{repository} is gated; ask for access at https://huggingface.co/{repository}, then {_LOG_IN}"
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return TokenizerError(f"{repository} has no revision {revision!r}; give one of its branches, tags or commits")
    is_absent = isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError)
    if is_absent or status in (404, 405, 501) or isinstance(error, JSONDecodeError):
        if not is_absent and revision != "main":
            return NotServedError(f"the Hub shows you no {repository} at the revision {revision!r}; check both")
        return (UnavailableError if is_absent else NotServedError)(
            f"{repository} is neither a path nor a repository that the Hub shows you; "
            f"check the spelling, and if it is private, {_LOG_IN}"
        )
    if isinstance(error, errors.LocalTokenNotFoundError):
        return TokenizerError(f"token=True asks for a saved Hub token, and there is none; {_LOG_IN}")
    if isinstance(error, errors.DisabledRepoError):
        return TokenizerError(f"the Hub has disabled {repository}; put a copy on ANYTOK_PATH")
    if status == 401 and "Invalid credentials" in said:
        return UnavailableError(f"the Hub does not accept your token, which may have expired; {_LOG_IN} again")
    if status in (401, 403):
        return UnavailableError(
            f"the Hub refused access to {repository} ({f'{status} {said}'.strip()}); "
            f"if it is gated, ask for access at https://huggingface.co/{repository}, then {_LOG_IN}"
        )
    if isinstance(error, errors.OfflineModeIsEnabled):
        switch = offline_switch() or "HF_HUB_OFFLINE"
        return UnavailableError(
            f"{repository} is not in the Hub's cache and {switch} is set; unset it, or put a copy on ANYTOK_PATH"
        )
    if status == 429:
        return UnavailableError(f"the Hub is limiting your requests for {repository} (429); wait, or {_LOG_IN}")
    if isinstance(error, OSError) and (error.filename or error.errno in _DISK_FULL):
        return UnavailableError(
            f"cannot keep {repository} in the Hub's cache ({error}); put that right, or choose another HF_HUB_CACHE"
        )
    # The text of a connection's error may quote the request's headers, and so the token.
    reason = f"HTTP {status}" if status else getattr(error, "strerror", None) or type(error).__name__
    return UnavailableError(
        f"could not get {repository} from the Hub ({reason}); try again, or put a copy on ANYTOK_PATH"
    )
