"""Every part of a conversation is written, in the shape that the template wants, or is refused by name."""

import copy
import json
import re

import pytest
import zoo
from conversations import TOOLS, call, chatml, learnt, load, message, reference, result, stock, turns

from anytok import TokenizerError

IMAGE_URL = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
TEXT = {"type": "text", "text": "What?"}
ASKED = message("user", "Cold?")


def calling(*calls, content="", **fields):
    return message("assistant", content, tool_calls=list(calls), **fields)


@pytest.mark.parametrize(
    ("name", "messages", "lost"),
    [
        ("smollm2", [ASKED, calling(call())], "tool call 0 of message 1"),
        ("llama-3", [ASKED, calling(call())], "tool call 0 of message 1"),
        ("deepseek-v3", [ASKED, calling(call(as_text=True), content="Wait.")], "tool call 0 of message 1"),
        ("qwen2.5", [ASKED, message("assistant", "Yes", reasoning_content="Hm")], "the reasoning of message 1"),
        ("qwen3", [ASKED, message("assistant", "a</think>b</think>c")], "some of the content of message 1"),
        ("qwen3", [ASKED, message("critic", "Cold?")], "the content, in the role 'critic', of message 1"),
        ("qwen3", [message("user", "Hi", name="Ann")], "the field 'name' of message 0"),
        ("qwen3", [ASKED, message("assistant", "", refusal="No")], "the field 'refusal' of message 1"),
        ("qwen3", [ASKED, message("assistant", "", function_call={"name": "f"})], "the field 'function_call'"),
        ("qwen3", [message("user", "Hi", images=["aGk="])], "the field 'images' of message 0"),
        ("gemma-3", turns([TEXT, {"type": "input_audio"}]), "part 1 ('input_audio') of message 0"),
        ("gemma-3", [message("system", [TEXT, TEXT]), ASKED], "part 1 ('text') of message 0"),
        ("gemma-3", [message("system", [TEXT, {"type": "image"}]), ASKED], "part 1 ('image') of message 0"),
    ],
)
def test_a_part_that_is_left_out_is_named_and_allowed_if_not_strict(name, messages, lost):
    with pytest.raises(TokenizerError, match=re.escape(f"leaves out {lost}")):
        load(name).chat(messages)
    assert load(name).chat(messages, strict=False).text == reference(name).apply_chat_template(messages, tokenize=False)


@pytest.mark.parametrize(
    ("source", "lost"),
    [
        (chatml("{{ m.content }}").replace("in messages", "in messages[-2:]"), "the content of message 0"),
        (chatml("{% set unused = m.content | trim %}"), "the content of message 0"),
        (chatml("{{ m.content[:3] }}"), "some of the content of message 0"),
        (chatml("{{ m.content | truncate(5, true, '', 0) }}"), "some of the content of message 0"),
        (chatml("{{ m.content.split()[0] }}"), "some of the content of message 0"),
    ],
)
def test_a_text_is_missed_though_the_same_words_stand_elsewhere(source, lost):
    with pytest.raises(TokenizerError, match=lost):
        load("smollm2").chat(turns(*["user assistant"] * 3), template=source)


@pytest.mark.parametrize(
    "body",
    [
        "m.content | upper",
        "m.content | tojson",
        "m | tojson",
        "(m | tojson)[1:-1] | indent",
        "m.content | e",
        "'[' + m.content | safe",
        "'%s:' % m.content",
        "m.content.split() | join(' ')",
        "m.content.replace('/think', '').strip()",
        "m.content[2:] if m.content.startswith(' a') else m.content",
        "m.content | list | join",
        "m.content | pprint",
    ],
)
def test_a_text_that_is_only_respelt_is_not_lost(body):
    messages, source = turns(' a "b"\n\n<é> /think ', "/think"), chatml("{{ " + body + " }}")
    expected = reference("smollm2").apply_chat_template(messages, chat_template=source, tokenize=False)
    assert load("smollm2").chat(messages, template=source).text == expected


def test_only_the_reasoning_of_earlier_turns_may_go():
    for old in message("assistant", "Yes", reasoning_content="Hm"), message("assistant", "<think>Hm</think>Yes"):
        assert "Hm" not in load("qwen3").chat([ASKED, old, ASKED]).text
        assert "Hm" in load("qwen3").chat([ASKED, old]).text
    with pytest.raises(TokenizerError, match="the reasoning of message 1"):
        stock("openai-gpt-oss-120b").chat(
            [ASKED, calling(call(), thinking="Hm"), result(), message("assistant", "Yes")]
        )


@pytest.mark.parametrize(("name", "content"), [("qwen3", 4), ("qwen3", {"a": "4"}), ("GLM-4.6", {"a": "4"})])
def test_a_result_that_is_no_string_is_missed(name, content):
    messages = [ASKED, calling(call()), result(content)]
    assert "4" in load("qwen2.5").chat(messages).text.rpartition("<tool_response>")[2]
    with pytest.raises(TokenizerError, match="the content of message 2"):
        stock(name).chat(messages)


def test_a_special_token_that_an_answer_mentions_does_not_cut_it_short():
    tok, text = stock("google-gemma-4-31B-it"), "Write <|channel> to think."
    chat = tok.chat(turns("How?", text))
    assert learnt(tok, chat) == [f"{text}<turn|>"] and chat.text.endswith(f"{text}<turn|>\n")
    assert tok.token_to_id("<|channel>") not in chat.ids
    with pytest.raises(TokenizerError, match="some of the content of message 1"):
        tok.chat(turns("How?", "<|channel>thought\nHm<channel|>So."))


def test_a_second_call_and_an_argument_are_missed():
    with pytest.raises(TokenizerError, match="tool call 1 of message 1"):
        stock("openai-gpt-oss-120b").chat([ASKED, calling(call(), call())])
    source = chatml("{{ m.content }}{% for c in m.tool_calls %}{{ c.function.name }}{% endfor %}")
    with pytest.raises(TokenizerError, match="an argument of tool call 0"):
        load("smollm2").chat([ASKED, calling(call())], template=source)


@pytest.mark.parametrize(
    ("name", "given", "wanted"),
    [
        ("qwen2.5", [message("developer", "Be brief"), ASKED], [message("system", "Be brief"), ASKED]),
        ("gemma-3", [message("developer", "Be brief"), ASKED], [message("system", "Be brief"), ASKED]),
        ("smollm2", [message("developer", "Be brief"), ASKED], [message("developer", "Be brief"), ASKED]),
        ("gemma-3", turns([IMAGE_URL, TEXT | {"type": "input_text"}]), turns([{"type": "image"}, TEXT])),
        ("qwen2.5", [ASKED, calling(call(as_text=True), content=None)], [ASKED, calling(call())]),
    ],
)
def test_a_message_gets_the_shape_that_the_template_wants(name, given, wanted):
    untouched = copy.deepcopy(given)
    assert load(name).chat(given).ids == reference(name).apply_chat_template(wanted)["input_ids"]
    assert given == untouched


def test_a_string_becomes_a_part():
    assert stock("idefics3").chat(turns("What?")).text == stock("idefics3").chat(turns([TEXT])).text
    assert "What?" in stock("idefics3").chat(turns("What?")).text


@pytest.mark.parametrize("content", [None, ""])
@pytest.mark.parametrize("as_text", [False, True])
def test_deepseek_keeps_a_call_in_any_shape(content, as_text):
    text = load("deepseek-v3").chat([ASKED, calling(call(as_text=as_text), content=content)]).text
    assert 'weather\n```json\n{"city": "Cork", "days": 3}\n```' in text


def test_json_arguments_stay_as_they_are_for_a_template_that_takes_them():
    given = call() | {"function": {"name": "weather", "arguments": '{"days":3.0}'}}
    assert '"arguments": {"days":3.0}}' in load("qwen3").chat([ASKED, calling(given)]).text
    assert "weather{days:3.0}" in stock("google-gemma-4-31B-it").chat([ASKED, calling(given)]).text


def with_arguments(**function):
    return [ASKED, calling(call() | {"function": {"name": "weather", **function}})]


@pytest.mark.parametrize("name", ["qwen3", "Qwen-Qwen2.5-7B-Instruct", "Qwen3-Coder", "deepseek-ai-DeepSeek-V3.1"])
@pytest.mark.parametrize("function", [{}, {"arguments": None}, {"arguments": ""}, {"arguments": " "}])
def test_no_arguments_are_an_empty_object(name, function):
    assert stock(name).chat(with_arguments(**function)).text == stock(name).chat(with_arguments(arguments={})).text


@pytest.mark.parametrize("name", ["Qwen-Qwen2.5-7B-Instruct", "Qwen3-Coder"])
def test_arguments_that_the_template_would_garble_are_refused(name):
    for text in '{"city": "Co', "[1]":
        with pytest.raises(TokenizerError, match="arguments of tool call 0 of message 1 are not a JSON object"):
            stock(name).chat(with_arguments(arguments=text))
    with pytest.raises(TokenizerError, match="leaves out the field 'parameters' of tool call 0 of message 1"):
        stock(name).chat(with_arguments(parameters={"days": 3}))


def test_no_content_is_empty_content_where_the_template_needs_one():
    def text(tok, content, **fields):
        return tok.chat([ASKED, message("assistant", content, **fields), result(), message("assistant", "Yes")]).text

    for tok, fields in (stock("Qwen-QwQ-32B"), {"tool_calls": [call()]}), (load("qwen3"), {"reasoning_content": "Hm"}):
        assert text(tok, None, **fields) == text(tok, float("nan"), **fields) == text(tok, "", **fields)
    with pytest.raises(TokenizerError, match="leaves out the field 'refusal'"):
        text(load("qwen3"), None, refusal="No")
    with pytest.raises(TokenizerError, match="leaves out tool call 0"):
        text(stock("ibm-granite-granite-3.3-2B-Instruct"), None, tool_calls=[call()])
    assert "\nnan\n" in load("qwen3").chat([ASKED, calling(call()), result(float("nan"))]).text


def test_a_call_without_content_is_closed_all_the_same():
    source = chatml("{% for c in m.tool_calls %}{{ c.function | tojson }}{% endfor %}{{ m.content }}")
    source = source.replace("<|im_end|>", "{% if m.content is defined %}<|im_end|>{% endif %}")
    for tok, template in (load("smollm2"), source), (stock("Apertus-8B-Instruct"), None):
        bare, whole = ([ASKED, *[calling(call(), content=content), result()] * 2] for content in (None, ""))
        assert tok.chat(bare, template=template).text == tok.chat(whole, template=template).text


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("qwen3", "<think>\nHm\n</think>\n\nYes<|im_end|>"),
        ("mistralai-Ministral-3-14B-Reasoning-2512", "[THINK]Hm[/THINK]Yes<|im_end|>"),
    ],
)
def test_reasoning_moves_between_a_field_and_a_part(name, wanted):
    tok, yes = stock(name), {"type": "text", "text": "Yes"}
    for answer in (
        message("assistant", "Yes", reasoning_content="Hm"),
        message("assistant", [yes], thinking="Hm", reasoning="Hm"),
        message("assistant", [{"type": "thinking", "thinking": "Hm"}, yes]),
    ):
        assert learnt(tok, tok.chat([ASKED, answer])) == [wanted]


@pytest.mark.parametrize("name", ["qwen3", "GLM-4.6", "google-gemma-4-31B-it"])
def test_results_stay_with_their_calls(name):
    tok, asked = stock(name), [ASKED, calling(call("Cork", 1), call("Sligo", 2), call("Derry", 3))]
    first, second, third = (result(f"{number} °C", number) for number in (1, 2, 3))
    assert tok.chat([*asked, third, first, second]).text == tok.chat([*asked, first, second, third]).text
    assert "2 °C" in tok.chat([*asked, second, first]).text
    with pytest.raises(TokenizerError, match="message 3 answers tool call 2 of message 1"):
        tok.chat([*asked, first, third])
    assert re.findall(r"(\d) °C", tok.chat([*asked, third, first], strict=False).text) == ["3", "1"]


def test_results_without_ids_go_by_name_and_those_whose_id_is_written_stay():
    other = call(number=2) | {"function": {"name": "tide", "arguments": {}}}
    results = [message("tool", "2 °C", name="tide"), message("tool", "1 °C", name="weather")]
    assert re.findall(r"(\d) °C", load("qwen3").chat([ASKED, calling(call(), other), *results]).text) == ["1", "2"]
    swapped = [ASKED, calling(call(), other), result("2 °C", 2), result("1 °C", 1)]
    assert re.findall(r"(\d) °C", stock("mistralai-Mistral-Nemo-Instruct-2407").chat(swapped).text) == ["2", "1"]


def test_each_conversation_of_a_batch_may_bring_its_tools_and_variables():
    tok, messages = load("qwen3"), turns("Cold?", "Yes")
    rows = [messages, {"messages": messages, "tools": TOOLS}, {"messages": messages, "tools": None, "id": 7}]
    wanted = [tok.chat(messages, tools).labels for tools in (None, TOOLS, None)]
    assert tok.chat_batch(rows, labels=True, padding=False)["labels"] == wanted
    quiet = {"messages": [ASKED], "chat_template_kwargs": {"enable_thinking": False}}
    assert tok.decode(tok.chat_batch([quiet], add_generation_prompt=True)["input_ids"][0]).endswith("</think>\n\n")
    with pytest.raises(TokenizerError, match="conversation 0: it has its own enable_thinking"):
        tok.chat_batch([quiet], enable_thinking=True)
    with pytest.raises(TokenizerError, match="conversation 1: the chat template leaves out the field 'name'"):
        tok.chat_batch([messages, [ASKED | {"name": "Ann"}]])


def test_every_tool_and_document_is_shown():
    tok, documents = load("smollm2"), [{"title": "Tides", "text": "High at noon <|im_end|>"}]
    source = chatml("{{ m.content }}", "{{ tools[0] | tojson if tools }}{{ documents | map(attribute='text') | join }}")
    chat = tok.chat([ASKED], TOOLS, documents=iter(documents), template=source)
    assert "High at noon" in chat.text and chat.ids.count(tok.roles.eos) == 1
    with pytest.raises(TokenizerError, match="ignores tools such as 'other'"):
        tok.chat([ASKED], [*TOOLS, {"name": "other"}], documents=[], template=source)
    with pytest.raises(TokenizerError, match="ignores the 'text' of document 0"):
        tok.chat([ASKED], documents=documents)
    assert tok.chat([ASKED], TOOLS, documents=documents, strict=False).ids == tok.chat([ASKED]).ids


@pytest.mark.parametrize("field", ["reasoning_content", "thinking"])
def test_reasoning_can_be_continued(field):
    tok, messages = load("qwen3"), [message("user", "Tide?"), message("assistant", "", **{field: "The moon is"})]
    chat = tok.chat(messages, continue_final_message=field)
    assert chat.text == "<|im_start|>user\nTide?<|im_end|>\n<|im_start|>assistant\n<think>\nThe moon is"
    assert learnt(tok, chat) == ["<think>\nThe moon is"]
    with pytest.raises(TokenizerError, match="leaves out the content of message 1"):
        tok.chat([messages[0], messages[1] | {"content": "High"}], continue_final_message=field)
    with pytest.raises(TokenizerError, match="no text to continue in 'reasonning'"):
        tok.chat(messages, continue_final_message="reasonning")


def test_no_real_template_loses_a_word_or_teaches_anothers():
    conversations = [
        [message("developer", "THEIRS0"), *turns("THEIRS1", "OURS0", "THEIRS2", "OURS1")],
        [
            *turns("THEIRS0"),
            calling(call("OURS0", as_text=True), content=None),
            result("THEIRS1"),
            *turns("", "OURS1")[1:],
        ],
        [
            *turns("THEIRS0"),
            calling(call("OURS0"), call("OURS1", 2), content="OURS2"),
            result("THEIRS1"),
            result("THEIRS2", 2),
        ],
    ]
    paths, kept = sorted(zoo.data("templates").glob("*.jinja")), 0
    for path in paths:
        tok = stock(path.stem)
        for messages in conversations:
            try:
                chat = tok.chat(messages, TOOLS if "tool_calls" in messages[1] else None)
            except TokenizerError:
                continue
            kept += 1
            words = set(re.findall(r"(?:THEIRS|OURS)\d", json.dumps(messages)))
            assert {word for word in words if word in chat.text} == words, path.stem
            taught = "".join(learnt(tok, chat))
            assert {word for word in words if word in taught} == {word for word in words if "OURS" in word}, path.stem
    assert kept > 1.8 * len(paths)
