"""vLLM's tool-call and reasoning parsers.

vLLM asks a plugin for the two apart, and gives them a whole reply as text alone. anytok reads a reply in one pass,
by its ids. So the class that vLLM makes for one server, to combine the two, gets `ReplyParser` as its base.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from vllm import envs
from vllm.entrypoints.generate.base.protocol import DeltaMessage, FunctionCall
from vllm.exceptions import VLLMValidationError
from vllm.parser.abstract_parser import DelegatingParser
from vllm.reasoning import ReasoningParser
from vllm.tool_parsers import ToolParser
from vllm.tool_parsers.utils import iter_response_function_tool_dicts

from anytok.adapters.vllm.replies import Reply
from anytok.adapters.vllm.tokenizer import ServedTokenizer
from anytok.chat.replies import ReplyStream, reply_stream
from anytok.core import Core
from anytok.errors import TokenizerError, UnsupportedError
from anytok.support.memo import cached_property

# The engine's process does not know `--chat-template`. vLLM sends it a request's template variables, and so this one.
_TEMPLATE_VARIABLE = "anytok_server_template"


class _ChoosesReplyParser(type):
    def __set_name__(cls, combined: Any, name: str) -> None:
        """Python calls this when vLLM puts `cls` in the body of its combining class."""
        parsers = combined.reasoning_parser_cls, combined.tool_parser_cls
        if not all(parser is None or type(parser) is _ChoosesReplyParser for parser in parsers):
            raise UnsupportedError("--tool-call-parser and --reasoning-parser must both be anytok, if one is")
        if combined.tool_parser_cls and getattr(combined, "tool_strict_level", None):
            raise UnsupportedError("--tool-call-parser anytok can't constrain calls; leave out --tool-strict-level")
        combined.__bases__ = (ReplyParser,)


class AnytokToolParser(ToolParser, metaclass=_ChoosesReplyParser):  # type: ignore[misc]
    """What it inherits constrains a reply to JSON when `tool_choice` demands a call."""


class AnytokReasoningParser(ReasoningParser, metaclass=_ChoosesReplyParser):  # type: ignore[misc]
    """Tells the engine where reasoning ends, for structured output and thinking budgets."""

    def __init__(self, tokenizer: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(_served(tokenizer), *args, **kwargs)
        self._template = (kwargs.get("chat_template_kwargs") or {}).get(_TEMPLATE_VARIABLE)

    def _stream(self, ids: Sequence[int]) -> ReplyStream:
        return reply_stream(self.model_tokenizer.anytok.core, ids, template=self._template)

    @cached_property
    def _markers(self) -> tuple[str, str] | tuple[None, None]:
        try:
            return self._stream(()).reasoning_markers or (None, None)
        except TokenizerError:
            return None, None  # vLLM asks at its start, when the model's own template may not be the one that is meant

    @property
    def reasoning_start_str(self) -> str | None:
        return self._markers[0]

    @property
    def reasoning_end_str(self) -> str | None:
        return self._markers[1]

    @cached_property
    def _end_id(self) -> int | None:
        added: dict[str | None, int] = self.model_tokenizer.anytok.core.memo(_added_ids)
        return added.get(self.reasoning_end_str)

    def is_reasoning_end(self, input_ids: Sequence[int]) -> bool:
        return self._stream(list(input_ids)).answering

    def is_reasoning_end_streaming(self, input_ids: Sequence[int], delta_ids: Iterable[int]) -> bool:
        """The engine asks at every step. Where one token ends the reasoning, that is all there is to look for."""
        return self.is_reasoning_end(input_ids) if self._end_id is None else self._end_id in delta_ids


def _added_ids(core: Core) -> dict[str, int]:
    return {token.content: token.id for token in core.spec.added_tokens}


class _DemandedCalls(DelegatingParser):  # type: ignore[misc]
    """vLLM's own reading of the JSON to which `tool_choice` constrained a reply."""

    tool_parser_cls = ToolParser


class ReplyParser(DelegatingParser):  # type: ignore[misc]
    """One for each choice of each request."""

    def __init__(self, tokenizer: Any, *args: Any, **kwargs: Any) -> None:
        template = _served(tokenizer).server_template
        if (variables := kwargs.get("chat_template_kwargs")) is not None:
            variables[_TEMPLATE_VARIABLE] = template
        super().__init__(tokenizer, *args, **kwargs)
        self._demanded = _DemandedCalls(tokenizer, *args, **kwargs)
        self._prompt: Sequence[int] = ()
        self._reply: Reply | None = None

    def set_prompt_token_ids(self, prompt_token_ids: Sequence[int]) -> None:
        """The Responses API goes on with one parser after each result of a built-in tool."""
        self._prompt, self._reply = prompt_token_ids, None

    def adjust_request(self, request: Any) -> Any:
        try:
            self._new_reply(request)  # refuses now, rather than after generating, a format that can't be read
        except TokenizerError as error:
            raise VLLMValidationError(str(error)) from error
        if self._may_call(request) and envs.VLLM_ENFORCE_STRICT_TOOL_CALLING:
            _refuse_strict(request.tools)
        # Stop strings are followed through the text, which must therefore hold every token.
        request.skip_special_tokens = False
        return super().adjust_request(request)

    def parse(
        self, model_output: str, request: Any, enable_auto_tools: bool = False, model_output_token_ids: Any = ()
    ) -> tuple[str | None, str | None, list[FunctionCall] | None]:
        if model_output and not model_output_token_ids:
            raise UnsupportedError("anytok's parsers read ids, and this endpoint of vLLM gives them only text")
        reply = self._reply = self._new_reply(request)
        whole = reply.read(model_output, model_output_token_ids, finished=True)
        if self._demands_call(request):
            return whole.reasoning, *self._demanded.parse(whole.content or "", request, enable_auto_tools)[1:]
        calls = [
            FunctionCall(id=call.id, name=call.function.name, arguments=call.function.arguments)
            for call in whole.tool_calls
            if call.function.name and call.index not in reply.broken_calls
        ]
        return whole.reasoning, whole.content, calls

    def parse_delta(
        self,
        delta_text: str,
        delta_token_ids: list[int],
        request: Any,
        prompt_token_ids: list[int] | None = None,
        *,
        finished: bool,
    ) -> DeltaMessage | None:
        if self._reply is None:
            self._prompt = prompt_token_ids or self._prompt
            self._reply = self._new_reply(request)
        delta = self._reply.read(delta_text, delta_token_ids, finished)
        if self._demands_call(request):
            reasoning = delta.reasoning
            if delta.content or finished:
                delta = self._demanded.parse_delta(delta.content or "", [], request, [], finished=finished)
                delta = delta or DeltaMessage()
            if reasoning:
                delta.reasoning = reasoning
        if delta.reasoning and not request.include_reasoning:
            delta.reasoning = None
        return delta if delta.content or delta.reasoning or delta.tool_calls else None

    def count_reasoning_tokens(self, token_ids: Sequence[int]) -> int:
        """vLLM asks about the ids that it has just had parsed."""
        return self._reply.reasoning_tokens if self._reply else 0

    def _demands_call(self, request: Any) -> bool:
        return self.tool_parser is not None and request.tool_choice not in ("auto", "none", None)

    def _may_call(self, request: Any) -> bool:
        return self.tool_parser is not None and bool(request.tools) and request.tool_choice in ("auto", None)

    def _new_reply(self, request: Any) -> Reply:
        tokenizer, may_call = self.model_tokenizer.anytok, self._may_call(request)
        start = partial(
            reply_stream,
            tokenizer.core,
            tools=_schemas(request.tools) if may_call else None,
            template=getattr(request, "chat_template", None) or self.model_tokenizer.server_template,
            calls=may_call,
            reasoning=self.reasoning_parser is not None,
        )
        return Reply(tokenizer, start, self._prompt, request)


def _schemas(tools: list[Any]) -> list[dict[str, Any]]:
    """The functions among the tools of a chat completion, or of a request to the Responses API."""
    chat_tools = [tool.model_dump(exclude_none=True) for tool in tools if hasattr(tool, "function")]
    return chat_tools or iter_response_function_tool_dicts(tools)


def _refuse_strict(tools: list[Any]) -> None:
    """vLLM would accept such a tool, and not hold the model to its schema."""
    for function in (getattr(tool, "function", tool) for tool in tools):
        if getattr(function, "strict", None):
            raise VLLMValidationError(
                f"--tool-call-parser anytok can't enforce the strict schema of {function.name!r} when tool_choice is"
                ' "auto"; leave out "strict", or start the server with VLLM_ENFORCE_STRICT_TOOL_CALLING=0'
            )


def _served(tokenizer: Any) -> ServedTokenizer:
    if not isinstance(tokenizer, ServedTokenizer):
        raise UnsupportedError("anytok's parsers need --tokenizer-mode anytok")
    return tokenizer
