"""The parsers, made as vLLM's server makes them, and fed by its detokenizer."""

import copy
import json
from types import SimpleNamespace

import agents
import pytest
import vllm_servers
from conversations import TOOLS, turns
from vllm import SamplingParams
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.exceptions import VLLMValidationError
from vllm.parser import ParserManager
from vllm.v1.engine.detokenizer import IncrementalDetokenizer

import anytok

THOUGHT = "<think>\nAsk 東京.\n</think>\n\n"
CORK = [("weather", {"city": "Cork"})]


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agent")
    adapter = anytok.load(vllm_servers.MODEL).with_tokens(agents.MARKERS, normalized=False).to_transformers()
    adapter.chat_template = agents.TEMPLATE
    adapter.save_pretrained(folder)
    return vllm_servers.renderer(vllm_servers.MODEL, "anytok", tokenizer=str(folder)).tokenizer


def parser_class(tokenizer, tools="anytok", reasoning="anytok", **options):
    return ParserManager.get_parser(tools, reasoning, enable_auto_tools=True, tokenizer=tokenizer, **options)


def prompt_of(tokenizer, **variables):
    return tokenizer.anytok.chat(turns("Cold?"), TOOLS, add_generation_prompt=True, **variables).ids


def chunks(tokenizer, prompt, ids, request):
    """The text, the ids and whether it is the last, for each step of the engine."""
    names = "stop", "include_stop_str_in_output", "skip_special_tokens", "min_tokens"
    sampling = SamplingParams(max_tokens=999, **{name: getattr(request, name) for name in names})
    engine_request = SimpleNamespace(request_id="one", prompt_token_ids=prompt, sampling_params=sampling)
    detokenizer = IncrementalDetokenizer.from_new_request(tokenizer, engine_request)
    for at, id_ in enumerate(ids, 1):
        ends = id_ in (request.stop_token_ids or ()) or (id_ == tokenizer.eos_token_id and not request.ignore_eos)
        last = bool(detokenizer.update([id_], ends) or ends or at == len(ids))
        yield detokenizer.get_next_output_text(last, delta=True), [id_], last
        if last:
            return


def read(tokenizer, reply, parsers=("anytok", "anytok"), **fields):
    """The reasoning, content and calls of a reply, on which the stream and the whole must agree."""
    make, prompt = parser_class(tokenizer, *parsers), prompt_of(tokenizer)
    request = ChatCompletionRequest(messages=turns("Cold?"), **{"tools": TOOLS} | fields)
    whole, stream = (make(tokenizer, request.tools) for _ in range(2))
    whole.set_prompt_token_ids(prompt)
    request = whole.adjust_request(request)
    steps = list(chunks(tokenizer, prompt, tokenizer.encode(reply) if isinstance(reply, str) else reply, request))
    reasoning, content, calls = whole.parse("".join(step[0] for step in steps), request, True, [s[1][0] for s in steps])
    deltas = list(
        filter(None, (stream.parse_delta(text, ids, request, prompt, finished=last) for text, ids, last in steps))
    )
    assert "".join(delta.content or "" for delta in deltas) == (content or "")
    assert "".join(delta.reasoning or "" for delta in deltas) == (reasoning or "")
    for index, call in enumerate(calls):
        parts = [part for delta in deltas for part in delta.tool_calls if part.index == index]
        assert [(part.function.name, part.type) for part in parts if part.id] == [(call.name, "function")]
        assert json.loads("".join(part.function.arguments or "" for part in parts)) == json.loads(call.arguments)
    assert whole.count_reasoning_tokens(()) == stream.count_reasoning_tokens(()) >= bool(reasoning)
    return reasoning, content, [(call.name, json.loads(call.arguments)) for call in calls]


def test_reasoning_content_and_calls(tokenizer):
    assert read(tokenizer, f"{THOUGHT}I will look.{agents.CALL * 2}<|im_end|>") == (
        "Ask 東京.",
        "I will look.",
        CORK * 2,
    )
    assert read(tokenizer, "Yes.<|im_end|>") == (None, "Yes.", [])


def test_a_spelt_out_marker_is_content(tokenizer):
    assert read(tokenizer, anytok.load(vllm_servers.MODEL).encode(agents.CALL)) == (None, agents.CALL, [])


def test_a_call_that_is_cut_off_is_content(tokenizer):
    assert read(tokenizer, agents.CALL[:-20]) == (None, agents.CALL[:-20], [])


def test_what_was_not_asked_for_stays_in_the_content(tokenizer):
    reply = THOUGHT + agents.CALL
    assert read(tokenizer, reply, tool_choice="none") == ("Ask 東京.", agents.CALL, [])
    assert read(tokenizer, reply, (None, "anytok")) == ("Ask 東京.", agents.CALL, [])
    assert read(tokenizer, reply, ("anytok", None)) == (None, THOUGHT.strip(), CORK)


def test_a_demanded_call_is_read_from_the_constrained_json(tokenizer):
    listed = '[{"name": "weather", "parameters": {"city": "Cork"}}]<|im_end|>'
    assert read(tokenizer, THOUGHT + listed, tool_choice="required") == ("Ask 東京.", None, CORK)
    named = {"type": "function", "function": {"name": "weather"}}
    assert read(tokenizer, THOUGHT + '{"city": "Cork"}', tool_choice=named) == ("Ask 東京.", None, CORK)


@pytest.mark.parametrize(
    ("fields", "content"),
    [
        ({"stop": ["ait for"]}, "Herons 東京 w"),
        ({"stop": ["wai"], "include_stop_str_in_output": True}, "Herons 東京 wai"),
        ({"stop": ["京"]}, "Herons 東"),
        ({"stop": ["Her"], "min_tokens": 4}, "Herons 東京 wait for fish."),
        ({"stop_token_ids": [30]}, "Herons 東京 wait for fish"),
        ({"ignore_eos": True}, "Herons 東京 wait for fish.More"),
    ],
)
def test_the_reply_ends_where_vllm_ends_it(tokenizer, fields, content):
    assert read(tokenizer, "Herons 東京 wait for fish.<|im_end|>More", **fields) == (None, content, [])


def test_the_engine_learns_where_reasoning_ends(tokenizer):
    reasoner, prompt = parser_class(tokenizer)(tokenizer).reasoning_parser, prompt_of(tokenizer)
    assert (reasoner.reasoning_start_str, reasoner.reasoning_end_str) == ("<think>", "</think>")
    assert not reasoner.is_reasoning_end(prompt)
    assert reasoner.is_reasoning_end(prompt_of(tokenizer, enable_thinking=False))
    ids = tokenizer.encode(THOUGHT.strip())
    ends = [reasoner.is_reasoning_end_streaming(prompt + ids[: at + 1], [ids[at]]) for at in range(len(ids))]
    assert ends == [False] * (len(ids) - 1) + [True]


def test_the_engine_learns_the_template_that_the_server_was_given():
    plain = vllm_servers.renderer(vllm_servers.MODEL, "anytok").tokenizer
    served, variables = copy.copy(plain), {}
    served.server_template = agents.TEMPLATE
    make = parser_class(served)
    make(served, chat_template_kwargs=variables)
    prompt = prompt_of(plain, template=agents.TEMPLATE)
    reasoner = make.reasoning_parser_cls(plain, chat_template_kwargs=variables)
    assert not reasoner.is_reasoning_end_streaming(prompt + plain.encode("<think>\nAsk."), [30])
    assert reasoner.is_reasoning_end_streaming(prompt + plain.encode(THOUGHT), [198])


def test_what_cannot_work_is_refused(tokenizer):
    with pytest.raises(TypeError, match="need --tokenizer-mode anytok"):
        parser_class(vllm_servers.renderer(vllm_servers.MODEL, "hf").tokenizer)
    for options, reason in [({"tools": "hermes"}, "must both be"), ({"tool_strict_level": "function"}, "strict-level")]:
        with pytest.raises(anytok.UnsupportedError, match=reason):
            try:
                parser_class(tokenizer, **options)
            except RuntimeError as error:  # Python 3.11 wraps it
                raise error.__cause__ from None
    plain = vllm_servers.renderer(vllm_servers.MODEL, "anytok").tokenizer
    with pytest.raises(VLLMValidationError, match="call"):
        parser_class(plain)(plain).adjust_request(ChatCompletionRequest(messages=turns("Cold?"), tools=TOOLS))


def test_a_strict_schema_is_enforced_or_refused(tokenizer, monkeypatch):
    strict = [{"type": "function", "function": TOOLS[0]["function"] | {"strict": True}}]
    with pytest.raises(VLLMValidationError, match="strict schema of 'weather'"):
        read(tokenizer, agents.CALL, tools=strict)
    demanding = ChatCompletionRequest(messages=turns("Cold?"), tools=strict, tool_choice="required")
    assert parser_class(tokenizer)(tokenizer).adjust_request(demanding).structured_outputs.json
    monkeypatch.setenv("VLLM_ENFORCE_STRICT_TOOL_CALLING", "0")
    assert read(tokenizer, agents.CALL, tools=strict) == (None, None, CORK)


def test_a_new_prompt_starts_a_new_reply(tokenizer):
    parser, request = parser_class(tokenizer)(tokenizer), ChatCompletionRequest(messages=turns("Cold?"))
    for _ in range(2):
        parser.set_prompt_token_ids(prompt_of(tokenizer))
        delta = parser.parse_delta(THOUGHT + "Yes.", tokenizer.encode(THOUGHT + "Yes."), request, finished=True)
        assert (delta.reasoning, delta.content) == ("Ask 東京.", "Yes.")
        assert parser.count_reasoning_tokens(()) < len(tokenizer.encode(THOUGHT))
