"""Works out the format of a chat template's replies by rendering made-up ones, and checks it by reading them back."""

import re
from functools import partial
from typing import Any

from anytok.chat.conversation import ChatEncoder
from anytok.chat.replies.draft import Draft
from anytok.chat.replies.formats import Format
from anytok.chat.replies.inference.calls import TRIALS
from anytok.chat.replies.inference.probes import CONTENT, IDS, Message, Probes, Sample, UnknownError, tools_for
from anytok.chat.replies.inference.turns import Inference
from anytok.chat.replies.markers import FIRST_MARK, SPELT, Pieces, pieces
from anytok.chat.replies.schemas import Schemas
from anytok.chat.replies.transcript import Transcriber, control_spellings, end_ids
from anytok.chat.replies.turns import Inferred
from anytok.core import Core
from anytok.errors import TokenizerError, UnsupportedError

# A template that never writes reasoning still names its tags, to open it in the prompt or to cut it out.
_REASONING_TAG = re.compile(r"</?(?:\w+[:|])?(?:think|thinking|thought|reasoning)(?::\w+)?>|\[/?THINK(?:ING)?\]")


class Learnt:
    """The format of a template's replies. Where that of its calls can't be worked out, the rest still serves."""

    def __init__(self, core: Core, source: str) -> None:
        self._core, self._source = core, source
        self._controls = control_spellings(core, source)
        # The mark of each id that has been met, and the text of each mark.
        self._marks: dict[int, str] = {}
        self._spellings: dict[int, str] = {}
        self._first_failure = ""
        self._variants: dict[tuple[bool, bool], Inferred] = {}
        # Why replies, or their calls, can't be read.
        self._unknown: dict[str, str] = {}
        try:
            probes = Probes(self._render)
            ends = [self._mark(id_) for id_ in end_ids(core) if id_ in self._controls]
            inference = Inference(probes, self._reasoning_tags(probes), ends)
            try:
                self._format = self._checked(inference.format_with_calls(), inference.samples(TRIALS))
            except UnknownError as error:
                self._unknown["tool calls"] = str(error)
                samples = [each for each in inference.samples() if "tool_calls" not in each.message]
                self._format = self._checked(inference.format(), samples)
        except UnknownError as error:
            self._unknown["replies"] = f"{error}{self._first_failure}"

    def rules(self, has_tools: bool, calls: bool, reasoning: bool) -> Inferred:
        for what in ("replies", "tool calls") if has_tools and calls else ("replies",):
            if what in self._unknown:
                raise UnsupportedError(
                    f"the format of {what} can't be worked out from the chat template for {self._core.source}, because"
                    f" {self._unknown[what]}; pass a response_template as template="
                )
        if (calls, reasoning) not in self._variants:
            format_, blocks = self._format, self._format.blocks
            if not calls:
                blocks = blocks and blocks._replace(recipient=None)
                format_ = format_._replace(calls=None)
            if not reasoning:
                blocks = blocks and blocks._replace(reasoning=(), content=blocks.content + blocks.reasoning)
                format_ = format_._replace(reasoning_open=(), reasoning_close=(), unopened="never")
            self._variants[calls, reasoning] = Inferred(format_._replace(blocks=blocks), self._marks, self._spellings)
        return self._variants[calls, reasoning]

    def _checked(self, format_: Format, samples: list[Sample]) -> Format:
        # A special token that the template writes in other cases, and with which a reply ends, is its stop token.
        written = (token for token in self._core.spec.added_tokens if token.special and token.content in self._source)
        marks = {self._mark(token.id) for token in written if token.id in self._controls} - _marks_in(format_)
        format_ = format_._replace(endings=(*format_.endings, *((mark,) for mark in sorted(marks))))
        rules = Inferred(format_, self._marks, self._spellings)
        for message, text in samples:
            draft = Draft()
            end = next((at for at, char in enumerate(text) if char in format_.ends), None)
            rules.reader(draft, Schemas(tools_for(message.get("tool_calls", []))), text[:end]).close()
            wanted, got = _essence(message), _essence(draft.message())
            # Harmony writes what is said before a call as reasoning.
            if format_.blocks and wanted["calls"] and got["reasoning"] == CONTENT:
                continue
            if wrong := [part for part in wanted if wanted[part] != got[part]]:
                raise UnknownError(f"the {wrong[0]} of a made-up reply can't be read back")
        return format_

    def _mark(self, id_: int) -> str:
        if id_ not in self._marks:
            code = FIRST_MARK + len(self._marks)
            if code == ord(SPELT):
                raise UnknownError(f"it writes more than {len(self._marks):,} different control tokens")
            self._marks[id_], self._spellings[code] = chr(code), self._controls[id_]
        return self._marks[id_]

    def _render(
        self, messages: list[Message], tools: list[dict[str, Any]] | None, prompting: bool, variables: dict[str, Any]
    ) -> str | None:
        """By way of ids, so the text is just what a model learns to generate."""
        encoder = partial(ChatEncoder, self._core, template=self._source, parse_special=True, variables=variables)
        # A strict chat looks for the shape in which nothing is left out, which may be one without the tools.
        for offered, strict in (tools, True), *[(None, True)] * bool(tools), (tools, False):
            try:
                return self._marked(encoder(offered, prompting, strict=strict)(messages).ids)
            except TokenizerError as error:
                cause = str(error).partition(";")[0]
        self._first_failure = self._first_failure or f" ({cause})"
        return None

    def _marked(self, ids: list[int]) -> str:
        transcriber = Transcriber(self._core, self._controls)
        parts = [part if isinstance(part, str) else self._mark(part) for part in transcriber.parts(ids)]
        return "".join([*parts, transcriber.flush()])

    def _reasoning_tags(self, probes: Probes) -> tuple[Pieces, Pieces]:
        ids = {name: id_ for id_, name in self._controls.items()}
        prompts = "".join(probes.prompts()).translate(self._spellings)
        if not (found := _REASONING_TAG.search(" ".join([prompts, self._source, *ids]))):
            return (), ()
        name = found[0].replace("/", "")
        opener, closer = (
            pieces(self._mark(ids[tag]) if tag in ids else tag) for tag in (name, f"{name[0]}/{name[1:]}")
        )
        return opener, closer


def _marks_in(part: object) -> set[str]:
    if isinstance(part, tuple | frozenset):
        return set().union(*map(_marks_in, part))
    return set(part) if isinstance(part, str) else set()


def _essence(message: Message) -> dict[str, Any]:
    # Where a template writes the id alone, it stands for the name.
    functions = (each["function"] for each in message.get("tool_calls", []))
    calls = [(IDS.get(each["name"], each["name"]), each["arguments"]) for each in functions]
    return {
        "calls": calls + message.get("invalid_tool_calls", []),
        "content": message["content"],
        "reasoning": message.get("reasoning_content"),
    }
