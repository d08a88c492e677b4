"""From ids to runs of ordinary text, and the ids of the control tokens between them."""

from collections import deque
from collections.abc import Container, Iterable, Iterator
from itertools import groupby, islice

from anytok.chat.replies.cursor import Cursor, Parser
from anytok.chat.replies.markers import END, Marker, Watch
from anytok.core import Core
from anytok.core.controls import control_tokens
from anytok.errors import TokenizerError

Part = str | int
# Text goes to a parser in runs of this many ids at most, so that what it copies and searches stays short.
_RUN = 128


def control_spellings(core: Core, template: str) -> dict[int, str]:
    """The text of each control token, by id. Those of one character may be needed for ordinary text."""
    return {token.id: token.content for token in control_tokens(core, template.__contains__) if len(token.content) > 1}


def end_ids(core: Core) -> frozenset[int]:
    """Those that end a reply in any format. A batch's shorter rows go on with the pad token."""
    return frozenset(core.roles[role] for role in ("eos", "pad") if role in core.roles)


class Transcriber:
    def __init__(self, core: Core, controls: Container[int]) -> None:
        self._decoder = core.decoder.stream((), (), (), False, False, False)
        self._controls = controls
        self.decode, self.flush = self._decoder.next, self._decoder.flush

    def before(self, control: int) -> str:
        """The text that was waiting when a control token came."""
        text: str = self.flush()
        self._decoder.reset((control,))
        return text

    def parts(self, ids: Iterable[int]) -> Iterator[Part]:
        for is_control, run in groupby(ids, self._controls.__contains__):
            if is_control:
                for id_ in run:
                    yield from filter(None, [self.before(id_)])
                    yield id_
            else:
                while some := list(islice(run, _RUN)):
                    try:
                        text = "".join(map(self.decode, some))
                    except TokenizerError as error:
                        raise unknown_id(error) from None
                    yield from filter(None, [text])


def unknown_id(error: TokenizerError) -> TokenizerError:
    """The decoder's error gives a position of its own count, and names an option that replies don't have."""
    cause = str(error).partition(" at position ")[0]
    return TokenizerError(f"{cause} is not in the vocabulary; check that it came from this tokenizer, or leave it out")


class Stops:
    """Lets parts through until a stop string, which may be spelt by text and tokens alike."""

    def __init__(self, strings: Iterable[str]) -> None:
        self.found: str | None = None
        strings = list(strings)
        if not all(isinstance(each, str) and each for each in strings):
            raise TokenizerError("each stop string must be a str that is not empty")
        self._waiting: deque[tuple[Part, int]] = deque()
        self._cleared = 0
        self._cursor = Cursor({})
        self._cursor.start(self._watch(strings))

    def _watch(self, strings: list[str]) -> Parser[None]:
        markers = Watch(Marker(each, tuple(each), blanks=False) for each in [*strings, END])
        found = yield from self._cursor.until(markers, self._clear)
        self.found = None if found == END else found

    def _clear(self, text: str) -> None:
        self._cleared += len(text)

    def let_through(self, part: Part, text: str) -> Iterator[Part]:
        """`text` is that of `part`. With `END`, all that waits comes out."""
        if text != END:
            self._waiting.append((part, len(text)))
        self._cursor.feed(text)
        while self._waiting and self._cleared:
            part, length = self._waiting[0]
            if length <= self._cleared:
                self._waiting.popleft()
            elif isinstance(part, str):
                self._waiting[0] = part[self._cleared :], length - self._cleared
                part, length = part[: self._cleared], self._cleared
            else:
                return
            self._cleared -= length
            yield part
