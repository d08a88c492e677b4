"""Imports what an extra provides."""

from typing import Any

from anytok.errors import TokenizerError
from anytok.support.imports import imported


class MissingExtraError(TokenizerError, ImportError):
    pass


def require(module: str, extra: str) -> Any:
    """The module, or else an error that says how to install the extra that has it."""
    try:
        return imported(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed; in anytok's source folder, run `pip install '.[{extra}]'`"
        ) from error
