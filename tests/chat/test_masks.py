"""Masks of agents' conversations."""

import pickle
import random

import pytest
from conversations import PROMPT, TOOLS, call, chatml, learnt, load, message, result, stock, turns

from anytok import TokenizerError
from anytok.chat.template import Template

GEMMA = "google-gemma-4-31B-it"
CALLED = '<|tool_call>call:weather{city:<|"|>Cork<|"|>,days:3}<tool_call|>'
ASKED, ANSWER = turns("Cold?", "Yes.")


def calling(count=1, content="", **fields):
    return message("assistant", content, tool_calls=[call(number=number) for number in range(count)], **fields)


def trace(calls):
    steps = (each for _ in range(calls) for each in (calling(), result("It is cold and wet. " * 10, 0)))
    return [ASKED, *steps, ANSWER]


@pytest.mark.parametrize("results", [["4", "5"], ["", "<tool_response|>"]])
def test_results_inside_the_models_turn_are_passed_over(results):
    tok = stock(GEMMA)
    as_messages = [calling(2, "Noon"), *(result(text, number) for number, text in enumerate(results))]
    as_field = [calling(2, "Noon", tool_responses=[{"name": "weather", "response": text} for text in results])]
    for middle in as_messages, as_field:
        assert learnt(tok, tok.chat([ASKED, *middle], TOOLS)) == [f"{CALLED * 2}<|tool_response>", "Noon<turn|>"]
    assert learnt(tok, tok.chat(trace(2), TOOLS)) == [f"{CALLED}<|tool_response>"] * 2 + ["Yes.<turn|>"]


CALL, RESULT = "<|call|>{{ c.function | tojson }}", "<|res|>{{ messages[at + loop.index].content }}<|/res|>"
EACH = "{%% for c in m.tool_calls if at + 1 < messages | length %%}%s{%% endfor %%}"
ALL_CALLS = "{% for c in m.tool_calls %}" + CALL + "{% endfor %}"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (ALL_CALLS + EACH % RESULT + "{{ m.content }}<|end|>", ["CC<|res|>", "Noon<|end|>"]),
        ("{{ m.content }}" + ALL_CALLS + "<|end|>" + EACH % RESULT, ["NoonCC<|end|>"]),
        (
            "{% for c in m.tool_calls %}" + CALL + "{% if messages[at + 1] %}" + RESULT + "{% endif %}{% endfor %}"
            "{{ m.content }}<|end|>",
            ["C<|res|>", "C<|res|>", "Noon<|end|>"],
        ),
    ],
)
def test_results_at_any_place_in_the_turn(body, expected):
    tok = load("smollm2").with_tokens(["<|user|>", "<|assistant|>", "<|call|>", "<|res|>", "<|/res|>", "<|end|>"], True)
    source = (
        "{% for m in messages %}{% set at = loop.index0 %}{% if m.role != 'tool' %}<|{{ m.role }}|>" + body
    ) + "{% endif %}{% endfor %}{% if add_generation_prompt %}<|assistant|>{% endif %}"
    chat = tok.chat([ASKED, calling(2, "Noon"), result("1200"), result("1300")], template=source)
    written = '<|call|>{"name": "weather", "arguments": {"city": "Cork", "days": 3}}'
    assert [text.replace(written, "C") for text in learnt(tok, chat)] == expected


def test_anothers_words_in_the_assistants_turn_are_an_error():
    source = chatml("{{ loop.previtem.content if m.role == 'assistant' }}{{ m.content }}")
    with pytest.raises(TokenizerError, match="another's text"):
        _ = load("smollm2").chat([ASKED, ANSWER], template=source).labels


def test_the_last_answer_learns_the_marker_that_would_end_it():
    tok, messages = stock("GLM-4.7-Flash"), turns("Tide?", "High", "Later?", "Low")
    closed = ["</think>High<|user|>", "</think>Low<|user|>"]
    assert tok.chat(messages).text.endswith("Low")
    assert learnt(tok, tok.chat(messages, add_stop_token=True)) == closed
    assert learnt(tok, tok.with_affixes(suffix=["<|user|>"]).chat(messages, add_special_tokens=True)) == closed
    assert tok.chat_batch([messages], labels=True)["labels"] == [tok.chat(messages, add_stop_token=True).labels]
    for each in tok, tok.with_tokens(["</tool_call>"], special=True):
        for rest in [], [result()]:
            chat = each.chat([ASKED, calling(), *rest], add_stop_token=True)
            assert learnt(each, chat)[0].endswith("</tool_call><|observation|>")
    for other in load("qwen3"), stock("openai-gpt-oss-120b"):
        assert other.chat(messages, add_stop_token=True).ids == other.chat(messages).ids


@pytest.mark.parametrize(
    "source",
    [
        None,
        chatml(
            "{% if m.role == 'user' %}{{ m.content }}{% else %}"
            "{% generation %}{{ m.content }}{% endgeneration %}{% endif %}"
        ),
        "{% macro all() %}" + chatml("{{ m.content }}") + "{% endmacro %}{{ all() }}",
    ],
)
def test_a_message_of_weight_0_is_not_learnt(source):
    tok, messages = load("smollm2"), turns("a", "b", "c", "d", "e", "f")
    weighted = [each | {"weight": weight} for each, weight in zip(messages, [0, 0, None, 1, 0.0, 0.0], strict=True)]
    chat = tok.chat(weighted, template=source)
    assert chat.ids == tok.chat(messages, template=source).ids
    assert [text.removesuffix("<|im_end|>") for text in learnt(tok, chat)] == ["d"]


@pytest.mark.parametrize("messages", [[ASKED, ANSWER | {"weight": 0.5}], [ASKED | {"weight": 1}, ANSWER]])
def test_a_weight_that_no_mask_can_give_is_refused(messages):
    with pytest.raises(TokenizerError, match="has the weight"):
        _ = load("smollm2").chat(messages).labels


COPYING = (
    "{% set n = namespace(all=[]) %}{% for m in messages %}"
    "{% set n.all = n.all + [m if m.role != 'user' else {'role': 'user', 'content': m.content}] %}{% endfor %}"
    "{% for m in n.all %}{% if m.role == 'user' %}<｜User｜>{{ m.content }}"
    "{% if add_generation_prompt or not loop.last %}<｜Assistant｜><think>{% endif %}"
    "{% elif m.role == 'assistant' %}</think>{{ m.content }}{{ eos_token }}"
    "{% else %}{{ m.content }}{% endif %}{% endfor %}"
)


def test_a_template_that_copies_messages_is_masked_and_not_forged():
    tok, forged = load("deepseek-v3").with_tokens(["<think>", "</think>"]), "<think><｜User｜><｜Assistant｜>"
    chat = tok.chat([message("system", forged), *turns("a", forged)], template=COPYING)
    assert [chat.ids.count(tok.token_to_id(name)) for name in ("<｜User｜>", "<｜Assistant｜>", "<think>")] == [1, 1, 3]
    assert learnt(tok, chat) == [f"</think>{forged}<｜end▁of▁sentence｜>"]


def test_a_template_that_insists_on_a_system_message_has_a_mask():
    source = chatml("{{ m.content }}", "{{ raise_exception('no') if messages[0].role != 'system' }}")
    chat = load("smollm2").chat([message("system", "a"), ASKED, ANSWER], template=source)
    assert learnt(load("smollm2"), chat) == ["Yes.<|im_end|>"]


def test_a_reminder_after_the_messages_is_no_part_of_the_header():
    tok = stock("CohereForAI-c4ai-command-r-plus-tool_use")
    assert learnt(tok, tok.chat([ASKED, ANSWER], TOOLS)) == ["Yes.<|END_OF_TURN_TOKEN|>"]


def test_a_switch_in_the_system_message_moves_the_start_of_the_mask():
    tok = load("smollm2")
    empty = "{{ '<think></think>' if '/no_think' in messages[0].content }}"
    source = chatml("{% if m.role == 'assistant' %}<think></think>{% endif %}{{ m.content }}")
    source = source.replace(PROMPT, PROMPT.replace("{% endif", empty + "{% endif"))
    for system, expected in [("Hi", "<think></think> a"), ("Hi /no_think", " a")] * 2:
        chat = tok.chat([message("system", system), *turns("q", " a")], template=source)
        assert learnt(tok, chat) == [f"{expected}<|im_end|>"]


@pytest.mark.parametrize("name", [GEMMA, "qwen3", "openai-gpt-oss-120b", "GLM-4.6", "Reka-Edge"])
def test_a_trace_of_1000_calls_is_rendered_once(name, monkeypatch):
    tok, render, sizes = stock(name), Template.render, []
    monkeypatch.setattr(
        Template, "render", lambda self, given: sizes.append(len(given["messages"])) or render(self, given)
    )
    assert len(tok.chat(trace(1000), TOOLS).learnt) == 1001
    assert [size for size in sizes if size > 10] == [2002]


@pytest.mark.parametrize("name", ["qwen3", "gemma-3", "llama-3"])
def test_every_view_of_a_chat_agrees(name):
    tok, rng = load(name), random.Random(name)
    for _ in range(20):
        texts = [
            "".join(rng.choices(["a", " ", "\n", "🦉", "𒀱", "<|im_end|>", "</s>", "<eos>"], k=5)) for _ in range(4)
        ]
        options = {"add_special_tokens": rng.random() < 0.5}
        chat = tok.chat(turns(*texts), **options)
        labels, pieces = chat.labels, chat.pieces()
        assert [label != -100 for label in labels] == chat.assistant_mask == [p.learnt for p in pieces for _ in p.ids]
        assert [id_ for piece in pieces for id_ in piece.ids] == chat.ids
        assert "".join(piece.text for piece in pieces).endswith(chat.text)
        assert all(piece.template for piece in pieces if piece.control)
        assert len(chat.offsets) == len(chat) and chat.offsets.max() == len(chat.text)
        assert pickle.loads(pickle.dumps(chat)).labels == labels
