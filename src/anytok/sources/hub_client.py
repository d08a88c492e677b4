"""The two calls that anytok makes to huggingface_hub, with each of its errors put in one line."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

import huggingface_hub
from huggingface_hub import constants, errors

from anytok.errors import TokenizerError
from anytok.sources.offline import offline_switch

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_LOG_IN = "run `hf auth login` or set HF_TOKEN"


class UnreachableError(TokenizerError):
    """The repository could not be had just now, so a cached copy may stand in."""


def list_files(repository: str, revision: str, token: str | bool | None) -> tuple[str, list[str]]:
    """The commit that `revision` names, and its files."""
    with _explained(repository, revision):
        info = _api().model_info(repository, revision=revision, token=token, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    return info.sha or revision, [sibling.rfilename for sibling in info.siblings or ()]


def download(repository: str, name: str, revision: str, token: str | bool | None, cache: str) -> str:
    with _explained(repository, revision):
        return _api().hf_hub_download(repository, name, revision=revision, token=token, cache_dir=cache)


def _api() -> huggingface_hub.HfApi:
    return huggingface_hub.HfApi(os.environ.get("HF_ENDPOINT", "").rstrip("/") or None, library_name="anytok")


@contextmanager
def _explained(repository: str, revision: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # The client wraps what went wrong with a download in an error about its cache.
        wrapped = isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__
        raise _explanation(wrapped or error, repository, revision) from error


def _explanation(error: BaseException, repository: str, revision: str) -> TokenizerError:
    status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
    said = " ".join((getattr(error, "server_message", None) or "").split())[:200]
    if isinstance(error, errors.GatedRepoError):
        return TokenizerError(
            f"{repository} is gated; ask for access at https://huggingface.co/{repository}, then {_LOG_IN}"
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return TokenizerError(f"{repository} has no revision {revision!r}; give one of its branches, tags or commits")
    if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError) or status == 404:
        return TokenizerError(
            f"{repository} is neither a path nor a repository that the Hub shows you; "
            f"check the spelling, and if it is private, {_LOG_IN}"
        )
    if isinstance(error, errors.LocalTokenNotFoundError):
        return TokenizerError(f"token=True asks for a saved Hub token, and there is none; {_LOG_IN}")
    if isinstance(error, errors.DisabledRepoError):
        return TokenizerError(f"the Hub has disabled {repository}; put a copy on ANYTOK_PATH")
    if status == 401 and "Invalid credentials" in said:
        return TokenizerError(f"the Hub does not accept your token, which may have expired; {_LOG_IN} again")
    if status in (401, 403):
        return TokenizerError(
            f"the Hub refused access to {repository} ({f'{status} {said}'.strip()}); "
            f"if it is gated, ask for access at https://huggingface.co/{repository}, then {_LOG_IN}"
        )
    if isinstance(error, errors.OfflineModeIsEnabled):
        switch = offline_switch() or "HF_HUB_OFFLINE"
        return UnreachableError(
            f"{repository} is not in the Hub's cache and {switch} is set; unset it, or put a copy on ANYTOK_PATH"
        )
    if status == 429:
        return UnreachableError(f"the Hub is limiting your requests for {repository} (429); wait, or {_LOG_IN}")
    if isinstance(error, OSError) and (error.filename or error.errno in _DISK_FULL):
        return UnreachableError(
            f"cannot keep {repository} in the Hub's cache ({error}); put that right, or choose another HF_HUB_CACHE"
        )
    # The text of a connection's error may quote the request's headers, and so the token.
    reason = f"HTTP {status}" if status else getattr(error, "strerror", None) or type(error).__name__
    return UnreachableError(
        f"could not get {repository} from the Hub ({reason}); try again, or put a copy on ANYTOK_PATH"
    )
