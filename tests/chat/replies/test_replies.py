"""What models write that their templates don't, and how the stream behaves."""

import json
import tracemalloc

import numpy as np
import pytest
from reply_samples import QUESTION, TOOLS, call, joined, parse, stand_in
from reply_templates import CHAT, DECLARED

import anytok

BOTH = pytest.mark.parametrize("template", [CHAT["json"], DECLARED["json"]], ids=["inferred", "declared"])
GOOD = '<tool_call>\n{"name": "tide", "arguments": {"days": 2}}\n</tool_call>'


def ids_of(name, text):
    return stand_in(CHAT[name]).encode(text, False, True)


def spelt(name, text):
    return [id_ for char in text for id_ in ids_of(name, char)]


def read(name, text, template=None, prompt=None, tools=TOOLS):
    tok = stand_in(CHAT[name])
    usual = tok.chat([QUESTION], template=CHAT[name], add_generation_prompt=True).ids
    prompt_ids = usual if prompt is None else ids_of(name, prompt)
    ids = ids_of(name, text) if isinstance(text, str) else text
    message = parse(tok, ids, prompt_ids, tools, template or CHAT[name])
    assert message.pop("role") == "assistant"
    return message


def stream_of(name, template=None, **options):
    return stand_in(CHAT[name]).reply_stream(template=template or CHAT[name], **options)


def tools_with(**properties):
    return [{"name": "tide", "parameters": {"properties": properties, "$defs": {"Port": {"type": "object"}}}}]


@BOTH
def test_a_token_that_is_spelt_out_is_content(template):
    text = f"<think>a</think> {GOOD}<|end|> b"
    assert read("json", spelt("json", text), template) == {"content": text}


@pytest.mark.parametrize("template", [CHAT["quoted"], DECLARED["quoted"]])
def test_a_token_that_is_spelt_out_in_an_argument_is_text(template):
    note = 'a<|"|>,days:1}<call|>'
    ids = ids_of("quoted", '<|call>do:tide{note:<|"|>') + spelt("quoted", note) + ids_of("quoted", '<|"|>}<call|>')
    assert read("quoted", ids, template)["tool_calls"] == [call("tide", note=note)]


@BOTH
def test_a_call_in_the_reasoning_is_not_made(template):
    assert read("json", f"<think>{GOOD}</think>No", template) == {"content": "No", "reasoning_content": GOOD}


@BOTH
def test_content_on_both_sides_of_a_call_is_kept(template):
    assert read("json", f"A{GOOD} B", template) == {"content": "A\n\nB", "tool_calls": [call("tide", days=2)]}


@BOTH
def test_padding_is_no_part_of_a_reply(template):
    assert read("json", [*ids_of("json", "Noon<|end|><|PAD|><|PAD|>"), -100], template) == {"content": "Noon"}


@BOTH
@pytest.mark.parametrize(
    ("body", "name"),
    [
        ('{"name": "tide", "arguments": {"days": }}', "tide"),
        ('{"name": "tide", "arguments": {"days": 1,}}', "tide"),
        ('{"name": "tide", "arguments": {\'days\': 1}}', "tide"),
        ('{"name": "tide", "arguments": {"days": 1}}}', "tide"),
        ('{"name": "tide", "arguments": {"days": 1}', "tide"),
        ('{"name": "tide", "arguments": {"port": "Cork}}', "tide"),
        ('{"name": "tide", "arguments": {"port": "\\q"}}', "tide"),
        ('{"name": "tide", "arguments": [1]}', "tide"),
        ('{"name": "tide", "input": {"days": 1}}', "tide"),
        ('{"name": "tide", "arguments": {"gauges": ' + "[" * 2000, "tide"),
        ('{"arguments": {}}', None),
        ("tide, please", None),
        ("", None),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_malformed_call_keeps_its_text_and_spares_the_next(template, body, name):
    text = f"<tool_call>{body}</tool_call>"
    message = read("json", f"{text}\n{GOOD}<|end|>", template)
    (invalid,) = message.pop("invalid_tool_calls")
    assert invalid.pop("reason").startswith("expected")
    assert invalid == {"error": "malformed", "text": text, "name": name, "index": name and 0}
    assert message == {"content": "", "tool_calls": [call("tide", days=2)]}


@pytest.mark.parametrize("template", [CHAT["tagged"], DECLARED["tagged"]])
def test_an_argument_that_is_never_closed_is_malformed(template):
    text = "<tool_call>\n<function=tide>\n<parameter=port>\nCork\n</function>\n</tool_call>"
    (invalid,) = read("tagged", text, template)["invalid_tool_calls"]
    assert (invalid["error"], invalid["text"]) == ("malformed", text)


@BOTH
@pytest.mark.parametrize(
    "body",
    [
        '{"arguments": {"days": "2"}, "name": "tide"}',
        '{"name": "tide", "arguments": "{\\"days\\": 2}"}',
        '{ "type" : "function" , "name" : "tide" , "parameters" : { "days" : "2" } }',
    ],
)
def test_other_spellings_of_a_json_call(template, body):
    assert read("json", f"<tool_call>{body}</tool_call>", template)["tool_calls"] == [call("tide", days=2)]


def test_a_models_own_ids_are_kept():
    message = read("list", '[CALLS][{"name": "tide", "arguments": {}, "id": "abc"}]')
    assert message["tool_calls"] == [{"id": "abc", **call("tide")}]


def test_an_id_after_the_name_may_be_missing():
    template = CHAT["headed"].replace(":{{ loop.index0 }}", "<|turn|>{{ c.id }}")
    message = read(
        "headed", "<|calls|><|call|>ns.a<|turn|>7<|args|>{}<|/call|><|call|>ns.b<|args|>{}<|/call|>", template
    )
    assert message["tool_calls"] == [{"id": "7", **call("a")}, call("b")]


def test_an_id_that_holds_the_name():
    template = CHAT["headed"].replace("ns.{{ f.name }}:{{ loop.index0 }}", "{{ c.id }}")
    message = read("headed", "<|calls|><|call|>functions.tide:7<|args|>{}<|/call|>", template)
    assert message["tool_calls"] == [{"id": "functions.tide:7", **call("tide")}]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("bare", '{"name": "Ada", "age": 36}'),
        ("bare", '{"name": "other", "arguments": {}}'),
        ("bare", 'Use {"name": } or {"type": 1'),
        ("bare python", "[print(1)] and [1, 2]"),
    ],
)
def test_with_no_token_for_calls_other_data_is_content(name, text):
    assert read(name, text) == {"content": text}


def test_python_literals():
    text = r"""<|calls|>[a.b-c(x='it\'s "\x41\u00e9\U0001f30a\d', y=[True, None, {'k': -1e3},],)]<|/calls|>"""
    assert read("python", text)["tool_calls"] == [call("a.b-c", x="it's \"Aé🌊\\d", y=[True, None, {"k": -1000.0}])]
    assert read("python", "<|calls|>[tide(3)]<|/calls|>")["invalid_tool_calls"][0]["error"] == "malformed"


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"type": "string"}, "  12\n", "  12\n"),
        ({"type": "string"}, "a</parameter>b", "a</parameter>b"),
        ({"type": "integer"}, "3.0", 3),
        ({"type": "integer"}, "many", "many"),
        ({"type": "number"}, "nan", "nan"),
        ({"type": "boolean"}, "True", True),
        ({"type": ["string", "null"]}, "None", None),
        ({"type": "string", "nullable": True}, "nullify", "nullify"),
        ({"anyOf": [{"type": "array"}, {"type": "null"}]}, "['a', None]", ["a", None]),
        ({"$ref": "#/$defs/Port"}, '{"a": 1}', {"a": 1}),
        ({"enum": [1, 2]}, "2", 2),
        ({}, "2", "2"),
    ],
)
def test_text_is_typed_by_the_schema(schema, text, value):
    reply = f"<tool_call>\n<function=tide>\n<parameter=x>\n{text}\n</parameter>\n</function>\n</tool_call>"
    assert json.dumps(read("tagged", reply, tools=tools_with(x=schema))["tool_calls"]) == json.dumps(
        [call("tide", x=value)]
    )


def test_channels_as_the_models_write_them():
    text = (
        "<|channel|>analysis<|message|>Hmm<|end|><|start|>assistant<|channel|>commentary<|message|>Looking<|end|>"
        '<|start|>assistant<|channel|>commentary to=functions.tide <|constrain|>json<|message|>{"days":2}<|call|>'
        "<|start|>assistant<|channel|>analysis to=browser.find code<|message|>{}<|call|>"
    )
    calls = [call("tide", days=2), call("browser.find")]
    assert read("channels", text) == {"content": "Looking", "reasoning_content": "Hmm", "tool_calls": calls}
    assert read("channels", "No header<|return|>") == {"content": "No header"}
    text = "No header<|end|><|start|>assistant<|channel|>analysis code<|message|>Hmm"
    assert read("channels", text) == {"content": "No header", "reasoning_content": "Hmm"}


@pytest.mark.parametrize(
    ("prompt", "text", "reasoning", "content"),
    [
        (None, "Hmm</think>Noon", "Hmm", "Noon"),
        (None, "<think>Hmm</think>Noon", "Hmm", "Noon"),
        (None, "Hmm", "Hmm", ""),
        ("<|turn|>assistant\n<think>\n</think>", "Noon", None, "Noon"),
        ("<|turn|>assistant\n<think>\nLet me", " see</think>Noon", "Let me see", "Noon"),
        ("<|turn|>assistant\n<think></think>At" + " about" * 200, " noon", None, "At" + " about" * 200 + " noon"),
        ("<|turn|>assistant\nEarlier<|end|>", "Noon", None, "Noon"),
        ("No chat at all <think>", "Hmm</think>Noon", "Hmm", "Noon"),
        ("", "Hmm</think>Noon", "Hmm", "Noon"),
        ("", "Noon<|end|>", None, "Noon"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_the_prompt_shows_where_the_reply_stands(prompt, text, reasoning, content):
    message = read("thinking", text, prompt=prompt)
    assert (message.get("reasoning_content"), message["content"]) == (reasoning, content)


@BOTH
def test_a_prompt_that_is_no_chat_stays_out_of_the_reply(template):
    assert read("json", "Noon", template, prompt=f"Call it like this: {GOOD}") == {"content": "Noon"}


@BOTH
def test_the_prefill_can_be_taken_apart(template):
    stream = stream_of("json", template, prompt_ids=ids_of("json", "<|turn|>assistant\nAt"))
    assert stream.prefill() == [{"content": "At"}]
    assert stream.extend(ids_of("json", " noon")) == [{"content": " noon"}]
    assert stream.message["content"] == "At noon"


@pytest.mark.parametrize(
    ("name", "template", "start"),
    [
        ("json", None, '<tool_call>\n{"name": "tide", "arguments": {"note": "'),
        ("json", DECLARED["json"], '<tool_call>\n{"name": "tide", "arguments": {"note": "'),
        ("quoted", DECLARED["quoted"], '<|call>do:tide{note:<|"|>'),
        ("python", DECLARED["python"], "<|calls|>[tide(note='"),
        ("tagged", None, "<tool_call>\n<function=tide>\n<parameter=note>\n"),
    ],
)
def test_each_word_goes_out_with_its_own_id(name, template, start):
    stream, (word,) = stream_of(name, template, tools=TOOLS), ids_of(name, "tide"[:1])
    assert not stream.reasoning and not stream.answering
    stream.extend(ids_of(name, "<think>"))
    assert stream.reasoning and stream.reasoning_markers == ("<think>", "</think>")
    assert stream.next(word) == [{"reasoning_content": "t"}]
    stream.extend(ids_of(name, "</think>"))
    assert stream.answering
    assert stream.next(word) == [{"content": "t"}]
    function = {"name": "tide", "arguments": '{"note": "'}
    assert stream.extend(ids_of(name, start)) == [
        {"tool_calls": [{"index": 0, "type": "function", "function": function}]}
    ]
    assert stream.next(word) == [{"tool_calls": [{"index": 0, "function": {"arguments": "t"}}]}]


@BOTH
@pytest.mark.parametrize(
    ("stop", "found", "content", "calls"),
    [
        ("oon", "oon", "At n", 0),
        (["x", ".<tool_call>"], ".<tool_call>", "At noon", 0),
        ("tool_call", "tool_call", "At noon.", 0),
        ("</tool_call>", "</tool_call>", "At noon.", 1),
        ("Bye<|end|>!", None, "At noon.\n\nBye", 1),
    ],
)
def test_stop_strings(template, stop, found, content, calls):
    stream = stream_of("json", template, stop=stop)
    deltas = [delta for id_ in ids_of("json", f"At noon.{GOOD}Bye<|end|><|EOS|>More") for delta in stream.next(id_)]
    assert stream.stopped and stream.stop_string == found and not stream.flush()
    assert joined(deltas) == stream.message
    assert (stream.message["content"], len(stream.message.get("tool_calls", []))) == (content, calls)


@BOTH
def test_parts_can_be_left_in_the_content(template):
    from anytok.chat.replies import reply_stream

    text, core = f"<think>Hmm</think>{GOOD}", stand_in(CHAT["json"]).core
    for options, content in ({"calls": False}, GOOD), ({"reasoning": False}, "<think>Hmm</think>"):
        stream = reply_stream(core, template=template, **options)
        assert joined(stream.extend(ids_of("json", text)) + stream.flush())["content"] == content


@pytest.mark.parametrize(
    ("name", "template", "start", "filler"),
    [
        ("json", None, "A", "\n"),
        ("json", None, '<tool_call>{"name": "tide", "arguments": {"note": "', " a"),
        ("json", None, "<tool_call>", " "),
        ("tagged", None, "<tool_call><function=tide><parameter=days>1</parameter>", " "),
        ("channels", None, "", " a"),
        ("json", DECLARED["json"], "A", "\n"),
        ("thinking", DECLARED["thinking"], "", " a"),
        ("thinking", DECLARED["thinking"], "", "<think>"),
    ],
)
def test_an_id_copies_nothing_that_grows_with_the_reply(name, template, start, filler):
    stream, (id_,) = stream_of(name, template), ids_of(name, filler)
    stream.extend(ids_of(name, start) + [id_] * 50_000)
    peaks = []
    tracemalloc.start()
    try:
        for _ in range(21):
            tracemalloc.reset_peak()
            stream.next(id_)
            now, peak = tracemalloc.get_traced_memory()
            peaks.append(max(peak - now, now * (now > 20_000)))
            tracemalloc.clear_traces()
    finally:
        tracemalloc.stop()
    assert sorted(peaks)[10] < 10_000


def test_arrays_and_iterators_are_ids_and_text_is_not():
    tok, ids = stand_in(CHAT["json"]), ids_of("json", "<think>a</think>b")
    for given in np.array(ids), iter(ids), list(np.array(ids)):
        assert tok.parse_reply(given, np.array([0]), template=CHAT["json"])["reasoning_content"] == "a"
    for wrong, cause in ("b", "must be ids"), (np.array([ids]), "one sequence"):
        with pytest.raises(TypeError, match=cause):
            tok.parse_reply(wrong, template=CHAT["json"])
    with pytest.raises(anytok.TokenizerError, match="not in the vocabulary"):
        tok.parse_reply([10**6], template=CHAT["json"])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("m.tool_calls %}{% for", "false %}{% for", "does not write the calls"),
        ("v if v is string", "v | e if v is string", "escapes the text"),
        ("</parameter>", "</{{ k }}>", "can't be read back|leaves out|nothing between"),
    ],
)
def test_calls_that_cannot_be_worked_out_are_refused(old, new, cause):
    template = CHAT["tagged"].replace(old, new)
    with pytest.raises(anytok.UnsupportedError, match=f"format of tool calls .*({cause})"):
        stream_of("tagged", template, tools=TOOLS)
    assert read("tagged", "Noon<|end|>", template, tools=None) == {"content": "Noon"}


def test_a_template_that_writes_no_reply_is_refused():
    with pytest.raises(anytok.UnsupportedError, match=r"format of replies .* does not write the content"):
        stream_of("json", "{{ messages[0].content }}")
    with pytest.raises(anytok.TokenizerError, match="no chat template"):
        stand_in(CHAT["json"]).parse_reply([0])


@pytest.mark.parametrize("id_", [-100, 10**6])
def test_an_id_outside_the_vocabulary_is_named(id_):
    tok, template = stand_in(CHAT["json"]), CHAT["json"]
    for read in tok.reply_stream(template=template).next, lambda id_: tok.parse_reply([13, id_], template=template):
        with pytest.raises(anytok.TokenizerError, match=f"^id {id_} is not in the vocabulary; .* leave it out$"):
            read(id_)
