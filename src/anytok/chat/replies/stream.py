"""`ReplyStream`."""

from collections.abc import Iterable, Sequence
from operator import index
from typing import Any

from anytok.chat.replies.declared.reader import Declared
from anytok.chat.replies.draft import Delta, Draft
from anytok.chat.replies.markers import END
from anytok.chat.replies.schemas import Schemas
from anytok.chat.replies.transcript import Part, Stops, Transcriber, unknown_id
from anytok.chat.replies.turns import Inferred
from anytok.core import Core
from anytok.errors import TokenizerError


def _id_list(ids: Any, what: str) -> Sequence[int]:
    ids = ids.tolist() if hasattr(ids, "tolist") else ids
    if isinstance(ids, str | bytes):
        raise TypeError(
            f"{what} must be ids, since text can't show which of its tags were tokens; pass the model's ids"
        )
    listed: Sequence[Any] = ids if isinstance(ids, list | tuple) else list(() if ids is None else ids)
    if listed and isinstance(listed[0], list | tuple):
        raise TypeError(f"{what} must be one sequence of ids; pass one row at a time")
    return listed


class ReplyStream:
    """Turns generated ids into OpenAI-style deltas as they come. Joined, they are `message`."""

    def __init__(
        self, core: Core, rules: Inferred | Declared, prompt_ids: Iterable[int], schemas: Schemas, stop: Iterable[str]
    ) -> None:
        # Whether the reply is over, by a token that ends the turn, a stop string or `flush`. Later ids are ignored.
        self.stopped = False
        self._rules, self._controls = rules, rules.controls
        self._draft = Draft()
        self._deltas = self._draft.deltas
        self._stops = Stops(stop) if stop else None
        self._reader = rules.reader(self._draft, schemas, self._read_prompt(core, _id_list(prompt_ids, "prompt_ids")))
        self._decode = self._transcriber.decode
        self._text = self._take if stop else self._reader.text

    def _read_prompt(self, core: Core, ids: Sequence[int]) -> str | None:
        """Only the prompt's end matters, so it is read from there in growing windows."""
        window = 32
        while True:
            self._transcriber = Transcriber(core, self._controls)
            text = self._rules.spell(self._transcriber.parts(map(index, ids[-window:])))
            if (prefill := self._rules.prefill(text, window >= len(ids))) is not None:
                return prefill if ids else None
            window *= 4

    def next(self, id: int, /) -> list[Delta]:
        """The deltas that `id` settles, which may be none."""
        if self.stopped:
            return []
        if type(id) is not int:
            id = index(id)
        if id in self._controls:
            if text := self._transcriber.before(id):
                self._take(text)
            self._take(id)
        else:
            try:
                text = self._decode(id)
            except TokenizerError as error:
                raise unknown_id(error) from None
            if text:
                self._text(text)
        if not (deltas := self._deltas):
            return []
        return [deltas.pop()] if len(deltas) == 1 else self.prefill()

    def extend(self, ids: Iterable[int], /) -> list[Delta]:
        """The same for several ids."""
        for part in () if self.stopped else self._transcriber.parts(map(index, _id_list(ids, "the reply"))):
            self._take(part)
            if self.stopped:
                break
        return self.prefill()

    def flush(self) -> list[Delta]:
        """Ends the reply, and returns what was held back."""
        if not self.stopped and (text := self._transcriber.flush()):
            self._take(text)
        self._finish()
        return self.prefill()

    def prefill(self) -> list[Delta]:
        """The deltas of what the prompt holds of the reply. Unless taken here, they come with the first id's."""
        deltas = self._deltas.copy()
        self._deltas.clear()
        return deltas

    @property
    def message(self) -> dict[str, Any]:
        """The reply so far, in the shape that `chat` takes. A call is in it once it is whole."""
        return self._draft.message()

    @property
    def reasoning(self) -> bool:
        """Whether the next text would be reasoning."""
        return self._draft.thinking

    @property
    def answering(self) -> bool:
        """Whether the reasoning is over or was passed by, or the model has none."""
        draft = self._draft
        return not draft.thinking and (draft.thought or any(map(str.strip, draft.content.parts)))

    @property
    def reasoning_markers(self) -> tuple[str, str] | None:
        """The texts that open and close the reasoning, if they are known."""
        return self._rules.reasoning_markers

    @property
    def stop_string(self) -> str | None:
        """The stop string that ended the reply, if one did."""
        return self._stops.found if self._stops else None

    def _take(self, part: Part) -> None:
        if not self._stops:
            self._read(part)
        elif not self.stopped:
            text = part if isinstance(part, str) else self._rules.controls[part]
            for each in self._stops.let_through(part, text):
                self._read(each)
            if self._stops.found is not None:
                self._close()
            elif part in self._rules.end_ids:
                self._finish()

    def _read(self, part: Part) -> None:
        if self.stopped:
            return
        if isinstance(part, str):
            self._reader.text(part)
            return
        self._reader.token(part)
        if part in self._rules.end_ids:
            self._close()

    def _finish(self) -> None:
        for part in self._stops.let_through(END, END) if self._stops and not self.stopped else ():
            self._read(part)
        self._close()

    def _close(self) -> None:
        if not self.stopped:
            self.stopped = True
            self._reader.close()
