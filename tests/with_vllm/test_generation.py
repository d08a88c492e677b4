"""Two whole servers generate, one in the stock mode with vLLM's parsers, and one in anytok's mode with anytok's."""

import json

import agents
import pytest
from conversations import TOOLS, turns
from vllm_servers import MODEL, GeneratingServer, running

import anytok

TOK = anytok.load(MODEL).with_tokens(agents.MARKERS, normalized=False)
THOUGHT = "<think>\nAsk 東京.\n</think>\n\n"
CORK = [("weather", {"city": "Cork"})]


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generation")
    TOK.to_transformers(chat_template=agents.TEMPLATE).save_pretrained(folder)
    flags = "--tokenizer", str(folder), "--hf-overrides", json.dumps({"vocab_size": TOK.vocab_size})
    flags += "--trust-request-chat-template", "--enable-auto-tool-choice", "--tool-call-parser"
    ours = "anytok", "--reasoning-parser", "anytok", "--tokenizer-mode", "anytok"
    with running(
        GeneratingServer(folder / "anytok.log", MODEL, *flags, *ours),
        GeneratingServer(folder / "stock.log", MODEL, *flags, "hermes", "--reasoning-parser", "qwen3"),
    ) as both:
        yield both


def dictated(reply):
    return {"vllm_xargs": {"reply": TOK.encode(reply + "<|im_end|>")}}


def events(server, path, **body):
    response = server.post(path, model=MODEL, stream=True, **body)
    assert response.status_code == 200, response.text
    return [json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: {")]


def complete(server, **body):
    """The reasoning, content, calls and finish reason, on which the stream and the whole must agree."""
    body = {"messages": turns("Cold?"), "max_tokens": 99, "temperature": 0} | body
    response = server.post("/v1/chat/completions", model=MODEL, **body)
    assert response.status_code == 200, response.text
    whole = response.json()["choices"][0]
    chunks = [event["choices"][0] for event in events(server, "/v1/chat/completions", **body)]
    streamed = gathered([chunk["delta"] for chunk in chunks]), chunks[-1]["finish_reason"]
    assert streamed == (gathered([whole["message"]]), whole["finish_reason"])
    return *streamed[0], streamed[1]


def gathered(deltas):
    calls = []
    for part in (call["function"] for delta in deltas for call in delta.get("tool_calls") or ()):
        if part.get("name"):
            calls.append([part["name"], ""])
        calls[-1][1] += part.get("arguments") or ""
    # vLLM's own parsers keep the line breaks that the template puts around these.
    texts = ("".join(delta.get(field) or "" for delta in deltas).strip("\n") for field in ("reasoning", "content"))
    return *texts, [(name, json.loads(arguments)) for name, arguments in calls]


def test_the_model_itself_answers_alike(servers):
    prompt = TOK.chat(turns("What is the capital of France?"), add_generation_prompt=True).text
    body = {"model": MODEL, "prompt": prompt, "max_tokens": 12, "temperature": 0, "logprobs": 2}
    ours, theirs = (server.post("/v1/completions", **body).json()["choices"] for server in servers)
    assert ours == theirs
    assert "Paris" in ours[0]["text"]


@pytest.mark.parametrize(
    ("reply", "fields", "expected"),
    [
        ("Herons 🙂 wait.", {}, ("Herons 🙂 wait.", [], "stop")),
        ("Herons 東京 wait for fish.", {"stop": ["ait f"]}, ("Herons 東京 w", [], "stop")),
        (f"I will look.{agents.CALL * 2}", {"tools": TOOLS}, ("I will look.", CORK * 2, "tool_calls")),
        (agents.CALL * 2, {"tools": TOOLS, "parallel_tool_calls": False}, ("", CORK, "tool_calls")),
    ],
)
def test_replies_equal_the_stock_modes(servers, reply, fields, expected):
    for server in servers:
        assert complete(server, **dictated(THOUGHT + reply), **fields) == ("Ask 東京.", *expected)


def test_logprobs_equal_the_stock_modes(servers):
    body = {"model": MODEL, "messages": turns("Cold?"), "logprobs": True, "top_logprobs": 2}
    responses = (server.post("/v1/chat/completions", **body, **dictated(THOUGHT + "Yes 🙂")) for server in servers)
    ours, theirs = (response.json()["choices"][0]["logprobs"]["content"] for response in responses)
    assert ours == theirs
    assert "".join(entry["token"] for entry in ours) == THOUGHT + "Yes 🙂<|im_end|>"


@pytest.mark.parametrize("thinks", [True, False])
def test_a_grammar_holds_from_the_end_of_the_reasoning(servers, thinks):
    body = dictated(THOUGHT.strip() * thinks + "Paris") | {"chat_template_kwargs": {"enable_thinking": thinks}}
    for server in servers:
        found = complete(server, **body, structured_outputs={"choice": ["Cork"]})
        assert found == ("Ask 東京." * thinks, "Cork", [], "stop")


def test_a_call_can_be_demanded(servers):
    listed = dictated(THOUGHT.strip() + '[{"name": "weather", "parameters": {"city": "Cork"}}]')
    assert complete(servers[0], **listed, tools=TOOLS, tool_choice="required") == ("Ask 東京.", "", CORK, "tool_calls")
    named = {"type": "function", "function": {"name": "weather"}}
    found = complete(servers[0], **dictated(THOUGHT.strip() + '{"city": "Cork"}'), tools=TOOLS, tool_choice=named)
    assert found[:3] == ("Ask 東京.", "", CORK)


def test_each_choice_is_read_apart(servers):
    body = {"messages": turns("Cold?"), "tools": TOOLS, "n": 2} | dictated(THOUGHT + agents.CALL)
    chunks = [event["choices"][0] for event in events(servers[0], "/v1/chat/completions", **body)]
    for index in 0, 1:
        assert gathered([chunk["delta"] for chunk in chunks if chunk["index"] == index]) == ("Ask 東京.", "", CORK)


def test_the_responses_api(servers):
    tools = [{"type": "function", **TOOLS[0]["function"]}]
    body = {"input": "Cold?", "tools": tools} | dictated(f"{THOUGHT}I will look.{agents.CALL}")
    whole = servers[0].post("/v1/responses", model=MODEL, **body).json()
    for response in whole, events(servers[0], "/v1/responses", **body)[-1]["response"]:
        thought, said, call = response["output"]
        assert (thought["content"][0]["text"], said["content"][0]["text"]) == ("Ask 東京.", "I will look.")
        assert [(call["name"], json.loads(call["arguments"]))] == CORK
