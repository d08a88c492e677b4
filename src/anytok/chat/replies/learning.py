"""Runs `inference` on a tokenizer and its chat template."""

from typing import Any

from anytok.chat.conversation import chat
from anytok.chat.replies.call_inference import UnknownError
from anytok.chat.replies.draft import Draft
from anytok.chat.replies.formats import Format
from anytok.chat.replies.inference import REASONING_TAG, Inference
from anytok.chat.replies.markers import END, FIRST_MARK, Pieces, pieces
from anytok.chat.replies.probes import Message, Probes, tools_for
from anytok.chat.replies.schemas import Schemas
from anytok.chat.replies.transcript import Transcriber, control_spellings, end_ids
from anytok.chat.replies.turns import Inferred
from anytok.core import Core
from anytok.errors import TokenizerError, UnsupportedError


class Learnt:
    """The format of a template's replies. Where that of its calls can't be worked out, the rest still serves."""

    def __init__(self, core: Core, source: str) -> None:
        self._core, self._source = core, source
        self._controls = control_spellings(core, source)
        self._marks: dict[int, str] = {}
        self._failure = ""
        self._variants: dict[tuple[bool, bool], Inferred] = {}
        self._calls_unknown: str | None = None
        ends = [self._mark(id_) for id_ in end_ids(core) if id_ in self._controls]
        try:
            inference = Inference(Probes(self._render), self._reasoning_tags(), ends)
            try:
                self._format = self._checked(inference, inference.format_with_calls())
            except UnknownError as error:
                self._calls_unknown = str(error)
                self._format = self._checked(inference, inference.format())
        except UnknownError as error:
            raise self._refusal("replies", f"{error}{self._failure}") from None

    def rules(self, has_tools: bool, calls: bool, reasoning: bool) -> Inferred:
        if has_tools and calls and self._calls_unknown:
            raise self._refusal("tool calls", self._calls_unknown)
        if (calls, reasoning) not in self._variants:
            format_ = self._format
            blocks = format_.blocks
            if not calls:
                blocks = blocks and blocks._replace(recipient=None)
                format_ = format_._replace(calls=None)
            if not reasoning:
                blocks = blocks and blocks._replace(reasoning=(), content=blocks.content + blocks.reasoning)
                format_ = format_._replace(reasoning_open=(), reasoning_close=(), unopened="never")
            self._variants[calls, reasoning] = self._compile(format_._replace(blocks=blocks))
        return self._variants[calls, reasoning]

    def _refusal(self, what: str, cause: str) -> UnsupportedError:
        return UnsupportedError(
            f"the format of {what} can't be worked out from the chat template for {self._core.source}, because {cause};"
            " pass a response_template as template="
        )

    def _checked(self, inference: Inference, format_: Format) -> Format:
        # A special token that the template writes elsewhere, and with which a reply ends, is its stop token.
        used = repr(format_)
        special = [token for token in self._core.spec.added_tokens if token.special and token.id in self._controls]
        written = [self._mark(token.id) for token in special if token.content in self._source]
        format_ = format_._replace(
            endings=(*format_.endings, *((mark,) for mark in written if repr(mark)[1:-1] not in used))
        )
        rules = self._compile(format_)

        def read(text: str, message: Message) -> Message:
            draft = Draft()
            ends = (at for at, char in enumerate(text) if char in format_.ends)
            rules.reader(draft, Schemas(tools_for(message.get("tool_calls", []))), text[: next(ends, None)]).close()
            return draft.message()

        inference.check(read, with_calls=format_.calls is not None)
        return format_

    def _compile(self, format_: Format) -> Inferred:
        return Inferred(
            format_, self._marks.copy(), {ord(mark): self._controls[id_] for id_, mark in self._marks.items()}
        )

    def _mark(self, id_: int) -> str:
        if id_ not in self._marks and FIRST_MARK + len(self._marks) == ord(END):
            raise UnknownError(f"it writes more than {len(self._marks)} different control tokens")
        return self._marks.setdefault(id_, chr(FIRST_MARK + len(self._marks)))

    def _marked(self, ids: list[int]) -> str:
        transcriber = Transcriber(self._core, self._controls)
        parts = [part if isinstance(part, str) else self._mark(part) for part in transcriber.parts(ids)]
        return "".join(parts) + transcriber.flush()

    def _render(
        self, messages: list[Message], tools: list[dict[str, Any]] | None, prompting: bool, variables: dict[str, Any]
    ) -> str | None:
        try:
            ids = chat(
                self._core, messages, tools, prompting, False, self._source, None, False, True, variables, {}
            ).ids
            return self._marked(ids)
        except TokenizerError as error:
            self._failure = self._failure or f" ({str(error).partition(';')[0]})"
            return None

    def _reasoning_tags(self) -> tuple[Pieces, Pieces]:
        found = REASONING_TAG.search(self._source) or next(
            filter(None, map(REASONING_TAG.fullmatch, self._controls.values())), None
        )
        if not found:
            return (), ()
        opener = found[0].replace("/", "")
        ids = {name: id_ for id_, name in self._controls.items()}
        first, second = (
            pieces(self._mark(ids[tag]) if tag in ids else tag) for tag in (opener, f"{opener[0]}/{opener[1:]}")
        )
        return first, second
