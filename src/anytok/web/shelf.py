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
        # From the least recently used to the most.
        self._loads: dict[str, Future[Tokenizer]] = {}

    def get(self, name: str) -> Tokenizer:
        return self._collect(name, self._start(name))

    def get_if_loaded(self, name: str) -> Tokenizer | None:
        """The same, but None at once while it loads."""
        future = self._start(name)
        return self._collect(name, future) if future.done() else None

    def get_all(self, names: Sequence[str] | None) -> dict[str, Tokenizer | Failure]:
        return {name: self._get_or_fail(name) for name in (self.defaults if names is None else names)}

    def _get_or_fail(self, name: str) -> Tokenizer | Failure:
        try:
            return self.get(name)
        except TokenizerError as error:
            return Failure(name, escape(str(error)))

    def _start(self, name: str) -> Future[Tokenizer]:
        with self._lock:
            if name not in self._loads:
                if sum(not each.done() for each in self._loads.values()) >= limits.MAX_SERVED_TOKENIZERS:
                    raise TokenizerError("too many tokenizers are being loaded at once; try again in a moment")
                # A daemon, so that Ctrl-C does not wait for a download.
                future: Future[Tokenizer] = Future()
                threading.Thread(target=self._load, args=[name, future], daemon=True).start()
                self._loads[name] = future
            self._loads[name] = self._loads.pop(name)
            return self._loads[name]

    def _load(self, name: str, future: Future[Tokenizer]) -> None:
        try:
            tokenizer = load(self._given[name]) if name in self._given else load_name(name)
        except Exception as error:
            future.set_exception(error)
            return
        with self._lock:
            done = [other for other, each in self._loads.items() if each.done()]
            for oldest in done[: max(len(done) + 1 - limits.MAX_SERVED_TOKENIZERS, 0)]:
                del self._loads[oldest]
            future.set_result(tokenizer)

    def _collect(self, name: str, future: Future[Tokenizer]) -> Tokenizer:
        """A failure is told once and then forgotten, so that its remedy takes effect without a restart."""
        if future.exception():
            with self._lock:
                if self._loads.get(name) is future:
                    del self._loads[name]
        return future.result()
