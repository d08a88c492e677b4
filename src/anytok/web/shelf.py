"""The tokenizers that the server has loaded."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future

from anytok import limits
from anytok.comparison import DEFAULT_TOKENIZERS, Failure
from anytok.errors import TokenizerError
from anytok.loading import load, load_name
from anytok.support.terminal import escape
from anytok.tokenizer import Tokenizer


class Shelf:
    """Loads each name once, however many ask at a time, and drops the least recently used when it is full.

    Only `given`, which comes from whoever started the server, may name paths.
    """

    def __init__(self, given: Sequence[str]) -> None:
        self._given = {escape(source): source for source in given}
        self.defaults = list(self._given or DEFAULT_TOKENIZERS)
        if len(self.defaults) > limits.MAX_SERVED_TOKENIZERS:
            raise TokenizerError(f"the server holds at most {limits.MAX_SERVED_TOKENIZERS} tokenizers; name fewer")
        self._lock = threading.Lock()
        self._loaded: dict[str, Tokenizer] = {}
        self._loading: dict[str, Future[Tokenizer]] = {}

    def get(self, name: str) -> Tokenizer:
        with self._lock:
            if name in self._loaded:
                self._loaded[name] = self._loaded.pop(name)
                return self._loaded[name]
            is_first = name not in self._loading
            if is_first and len(self._loading) >= limits.MAX_SERVED_TOKENIZERS:
                raise TokenizerError("too many tokenizers are being loaded at once; try again in a moment")
            pending = self._loading.setdefault(name, Future())
        if is_first:
            self._load(name, pending)
        return pending.result()

    def get_all(self, names: Sequence[str] | None) -> dict[str, Tokenizer | Failure]:
        return {name: self._get_or_fail(name) for name in (self.defaults if names is None else names)}

    def _get_or_fail(self, name: str) -> Tokenizer | Failure:
        try:
            return self.get(name)
        except TokenizerError as error:
            return Failure(name, escape(str(error)))

    def _load(self, name: str, pending: Future[Tokenizer]) -> None:
        """A failure is not remembered, so that its remedy takes effect without a restart."""
        try:
            tokenizer = load(self._given[name]) if name in self._given else load_name(name)
            with self._lock:
                self._loaded[name] = tokenizer
                if len(self._loaded) > limits.MAX_SERVED_TOKENIZERS:
                    del self._loaded[next(iter(self._loaded))]
            pending.set_result(tokenizer)
        except Exception as error:
            pending.set_exception(error)
        finally:
            with self._lock:
                del self._loading[name]
