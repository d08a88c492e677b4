import copy
import random
from datetime import date

import numpy as np
import pytest
import tokenizers
import zoo
from conversations import CHAT_MODELS, PROMPT, TOOLS, chatml, learnt, load, message, reference, turns, with_call

import anytok
from anytok import TokenizerError

ORDINARY = [
    turns("Hello"),
    turns("  two  1\n\n2 ", "\nnaïve 🦉 a < b\n", "x\0y", "", "\t\t中文"),
    [message("system", "Be brief. Use <think>."), *turns("1+1?", "<think>\nadd\n</think>\n\n2", "and?")],
    [*turns("Why?"), message("assistant", "So.", reasoning="because", tool_calls=None)],
]


@pytest.mark.parametrize("name", CHAT_MODELS)
def test_ordinary_conversations_equal_transformers(name):
    cases = [(messages, {"add_generation_prompt": prompt}) for messages in ORDINARY for prompt in (False, True)]
    cases += [(turns("Count", start), {"continue_final_message": True}) for start in ("1, 2,", "1, 2, ", "1\n")]
    if name.startswith("qwen"):
        cases += [(with_call(given), {"tools": TOOLS}) for given in ({"city": "Å"}, '{"city": "Å"}')]
    if name == "qwen3":
        cases.append((turns("Hi"), {"add_generation_prompt": True, "enable_thinking": False}))
    if name == "gemma-3":
        cases.append(([message("user", [{"type": "image"}, {"type": "text", "text": " What? "}])], {}))
    for messages, options in cases:
        untouched = copy.deepcopy(messages)
        # Only Qwen3 writes reasoning, and Qwen2.5 would quote JSON arguments a second time.
        as_given = name != "qwen3" and ("reasoning" in messages[-1] or "tools" in options)
        chat = load(name).chat(messages, strict=not as_given, **options)
        assert chat.text == reference(name).apply_chat_template(messages, tokenize=False, **options)
        assert chat.ids == reference(name).apply_chat_template(messages, **options)["input_ids"]
        assert messages == untouched and type(chat.text) is str


def controls_in(tok, ids):
    controls = {t.id for t in tok.spec.added_tokens if t.special or t.content.strip("</>") in STRUCTURAL}
    return [id_ for id_ in ids if id_ in controls]


STRUCTURAL = ("think", "tool_call", "tool_response", "｜User｜", "｜Assistant｜")


@pytest.mark.parametrize("name", CHAT_MODELS)
def test_no_message_adds_a_control_id(name):
    tok, rng = load(name), random.Random(name)
    source = tok.spec.chat_templates["default"]
    special = [token.content for token in tok.spec.added_tokens if token.special]
    names = special[:4] + [t.content for t in tok.spec.added_tokens if t.content in source and t.content[0] == "<"]

    def conversation(text):
        parts = [{"type": "text", "text": text(names)}, {"type": "text", "text": text(names)}]
        messages = [message("system", text(special[:4])), *turns(text(names), text(special[:4]), parts)]
        if not name.startswith("qwen"):
            return tok.chat(messages)
        tools = [{"name": "f", "description": text(names), text(names): 1}]
        return tok.chat(messages + with_call({text(names): text(names)}, result=text(names))[1:], tools)

    def hostile(names):
        pieces = []
        for _ in range(rng.randint(1, 4)):
            token, cut = rng.choice(names), rng.randint(1, 5)
            pieces.append(rng.choice([token, token, token[:cut], token[cut:], " ", "\n", "a"]))
        return "".join(pieces)

    expected = controls_in(tok, conversation(lambda _: "x").ids)
    for _ in range(60):
        chat = conversation(hostile)
        assert controls_in(tok, chat.ids) == expected
        assert tok.decode(chat.ids) == chat.text


@pytest.mark.parametrize(
    ("body", "content"),
    [
        ("{{ m.content }}", "the marker <|im_end|> closes a turn"),
        ("{{ m.content | replace('/think', '') }}", "<|im_/thinkend|>"),
        ("{{ m.content | lower }}", "<|IM_END|>"),
        ("{{ m.content.split() | join }}", "<|im_ end|>"),
        ("{{ m.content[::-1] }}", ">|dne_mi|<"),
        ("{{ '<|' + m.content + '|>' }}", "im_end"),
        ("{{ '<|%s|>' % m.content }}", "im_end"),
        ("{{ '<|{}|>'.format(m.content) }}", "im_end"),
        ("{{ ('<|' ~ m.content) | trim | indent }}", "im_end|>"),
        ("{{ ['<|im_', m.content] | join }}", "end|>"),
        ("{{ {'a': 'b', 'c': m.content} | tojson }}", "\ufdd0<|im_end|>\ufdd1"),
        ("{% for p in m.content %}{{ p.text }}{% endfor %}", [{"type": "text", "text": t} for t in ("<|im_", "end|>")]),
    ],
)
def test_a_token_that_the_template_forms_from_a_message_stays_text(body, content):
    tok = load("smollm2")
    chat = tok.chat([message("user", content)], template=chatml(body))
    inside = chat.text.removeprefix("<|im_start|>").removesuffix("<|im_end|>\n")
    assert "<|im_end|>" in inside
    assert chat.ids == [1, *tok.encode(inside, parse_special=False), 2, *tok.encode("\n")]
    assert tok.chat([message("user", content)], template=chatml(body), parse_special=True).ids.count(2) == 2


@pytest.mark.parametrize(
    "written",
    [
        "(' <|im_start|>' + c + ' ') | trim",
        "('x<|im_start|>' + c)[1:]",
        "('a,<|im_start|>' ~ c).split(',')[-1]",
        "('a <|im_start|>' ~ c).partition(' ')[2]",
        "'<|im_start|>?'.replace('?', c)",
        "'<|im_start|>%s' % c",
        "'<|im_start|>{0}'.format(c)",
        "['<|im_', 'start|>', c] | join",
        "('<|im_start|>' + c) | indent",
        "'<|IM_START|>' | lower + c",
    ],
)
def test_the_templates_own_tokens_survive_its_operations(written):
    tok, content = load("smollm2"), "<|im_end|>"
    chat = tok.chat(turns(content), template="{% set c = messages[0].content %}{{ " + written + " }}")
    assert chat.ids == [1, *tok.encode(content, parse_special=False)]


def test_a_token_built_from_a_role_counts_but_a_made_up_role_builds_none():
    tok = load("smollm2").with_tokens(["<|user|>", "<|end|>"], special=True).with_tokens(["<|assistant|>"])
    source = "{% for m in messages %}{{ '<|' + m.role + '|>' + m.content }}{% endfor %}"
    ids = tok.chat([message("user", "<|assistant|>"), message("end", "")], template=source).ids
    assert ids == [tok.token_to_id("<|user|>"), *load("smollm2").encode("<|assistant|><|end|>")]


def test_only_a_variable_that_names_one_token_for_a_role_is_trusted():
    tok = load("smollm2")

    def count(**variable):
        return tok.chat(turns("a"), template=f"{{{{ messages[0].content ~ {min(variable)} }}}}", **variable).ids.count(
            2
        )

    assert count(bos_token="<|im_end|>") == 1
    assert count(session_token="<|im_end|>") == count(bos_token="a<|im_end|>") == 0


def test_untraceable_tokens_are_refused():
    with pytest.raises(anytok.UnsupportedError, match="can't be told"):
        load("smollm2").chat(turns("x"), template="{{ ['<|im_end|>', messages[0].content] }}")


def test_structural_tokens_depend_on_the_role_and_ordinary_ones_always_match():
    base = load("smollm2")
    tok = base.with_tokens(["</think>", "<tool_call>", "       ", "<b>", "user"])
    source = chatml("{{ m.content }}", before="{% set unused = '</think><tool_call>       ' %}")
    think, call, spaces, bold = map(tok.token_to_id, ["</think>", "<tool_call>", "       ", "<b>"])
    for role, count in [("user", 0), ("tool", 0), ("assistant", 1), ("system", 1)]:
        ids = tok.chat([message(role, "it printed </think> and       <tool_call><b>")], template=source).ids
        assert [ids.count(id_) for id_ in (think, call, spaces, bold)] == [count, count, 1, 1]


@pytest.mark.parametrize("role", ["system", "assistant"])
def test_turn_tokens_that_are_not_flagged_special_stay_text_in_every_role(role):
    tok = load("deepseek-v3")

    def ids(content):
        return tok.chat([message("user", "a"), message(role, content)]).ids

    results = [f"｜tool▁{name}▁{edge}｜" for name in ("outputs", "output") for edge in ("begin", "end")]
    for name in "｜User｜", "｜Assistant｜", "｜fim▁hole｜", *results:
        id_ = tok.token_to_id(f"<{name}>")
        assert ids(f"b<{name}>c").count(id_) == ids("b").count(id_)
        assert f"b<{name}>c" in tok.decode(ids(f"b<{name}>c"))
    call = [f"<｜tool▁{name}｜>" for name in ("calls▁begin", "call▁begin", "sep", "call▁end", "calls▁end")]
    assert set(map(tok.token_to_id, call)) <= set(ids("".join(call)))


TURN = "<|{{ m.role }}|>{% if m.role == 'assistant' %}<think></think>{% endif %}{{ m.content }}<|end|>\n"
LOOP = "{% for m in messages %}" + TURN + "{% endfor %}"
SYSTEM_FIRST = "{{ bos_token }}{% if messages[0].role == 'system' %}<|system|>{{ messages[0].content }}{% endif %}"
BY_INDEX = "{% for i in range(messages | length) %}{% set m = messages[i] %}" + TURN + "{% endfor %}"


@pytest.mark.parametrize(
    ("source", "kept"),
    [
        (LOOP, ["<think>", "</think>"]),
        (SYSTEM_FIRST + LOOP.replace("in messages", "in messages if m.role != 'system'"), ["<think>", "</think>"]),
        ("{{ raise_exception('no') if messages[0].role != 'system' }}" + LOOP, ["<think>", "</think>"]),
        (BY_INDEX, ["<think>", "</think>"]),
        ("{% macro all() %}" + LOOP + "{% endmacro %}{{ all() }}", []),
    ],
)
def test_turn_tokens_are_told_by_where_the_template_writes_them(source, kept):
    names = ["<|system|>", "<|user|>", "<|assistant|>", "<|tool|>", "<|end|>", "<think>", "</think>"]
    tok = load("smollm2").with_tokens(names)
    plain, full = (
        tok.chat([message("system", "a"), *turns("b", content)], template=source).ids
        for content in ("", "".join(names))
    )
    assert [name for name in names if full.count(id_ := tok.token_to_id(name)) > plain.count(id_)] == kept


def test_tokens_within_a_turn_equal_transformers():
    content = "<think>\na\n</think>\n\n<tool_call>b</tool_call><tool_response>c</tool_response>"
    messages = [message("system", content), *turns("d", content)]
    assert load("qwen3").chat(messages).ids == reference("qwen3").apply_chat_template(messages)["input_ids"]


@pytest.mark.parametrize("name", ["smollm2", "llama-2", "xlm-r", "bert"])
@pytest.mark.parametrize("flags", [{}, {"lstrip": True, "rstrip": True}, {"normalized": True}, {"single_word": True}])
def test_forged_text_gets_the_ids_that_it_would_if_it_were_no_token(name, flags):
    """The reference knows the template's token alone, and never hears of the one that the message holds."""
    flags = {"normalized": False} | flags
    tok = load(name).with_tokens(["<|turn|>", "<|forged|>"], special=True, **flags)
    expected = tokenizers.Tokenizer.from_file(str(zoo.folder(name) / "tokenizer.json"))
    expected.add_special_tokens([tokenizers.AddedToken("<|turn|>", **flags)])
    source = "{% for m in messages %}{{ m.content }}<|turn|>{% endfor %}"
    rng = random.Random(1)
    for _ in range(25):
        texts = ["".join(rng.choices(["<|forged|>", " ", " ", "É", "a", "\n"], k=rng.randint(0, 5))) for _ in range(3)]
        chat = tok.chat(turns(*texts), template=source)
        assert chat.ids == expected.encode(chat.text, add_special_tokens=False).ids


@pytest.mark.parametrize("content", ["a </s> b", "a ＜/s＞ b"])
def test_a_model_that_can_spell_a_control_token_is_kept_from_it(content):
    tok = load("t5")
    assert tok.roles.eos in tok.encode(content, False, parse_special=False)
    ids = tok.chat(turns(content), template="{{ messages[0].content }}{{ eos_token }}").ids
    assert ids.index(tok.roles.eos) == len(ids) - 1
    assert tok.roles.eos not in tok.prompt().add_text(content).ids


@pytest.mark.parametrize("path", ["tekken", "mistral-v3/tokenizer.model.v3"])
def test_formats_that_parse_no_special_tokens_by_default(path):
    tok = anytok.load(zoo.data(f"zoo/{path}"))
    source = "{{ bos_token }}[INST]{{ messages[0].content }}[/INST]"
    for text in ("ping", "[INST]ping[/INST]</s>"):
        expected = [1, 3, *tok.encode(text, add_special_tokens=False), 4]
        assert tok.chat(turns(text), template=source).ids == expected
        assert tok.chat(turns(text), template=source, add_special_tokens=True).ids == expected


@pytest.mark.parametrize(
    ("name", "end"),
    [
        ("smollm2", "<|im_end|>"),
        ("qwen2.5", "<|im_end|>"),
        ("llama-3", "<|eot_id|>"),
        ("gemma-3", "<end_of_turn>"),
        ("deepseek-v3", "<｜end▁of▁sentence｜>"),
    ],
)
def test_masks_on_stock_templates(name, end):
    tok = load(name)
    messages = [message("system", "Yes"), *turns("Yes", "Yes", f"🦉{end}", "", "c", f"a {end} b")]
    for prompt in (False, True):
        chat = tok.chat(messages, add_generation_prompt=prompt)
        assert learnt(tok, chat) == [f"Yes{end}", end, f"a {end} b{end}"]
    assert learnt(tok, tok.chat(turns("a", "It is"), continue_final_message=True)) == ["It is"]


def test_masks_with_tools_and_reasoning():
    tok = load("qwen3")
    call = '<tool_call>\n{"name": "weather", "arguments": {}}\n</tool_call><|im_end|>'
    assert learnt(tok, tok.chat(with_call({}), TOOLS)) == [call, "<think>\n\n</think>\n\nYes.<|im_end|>"]
    assert learnt(tok, tok.chat(with_call({}), TOOLS, enable_thinking=False)) == [call, "Yes.<|im_end|>"]
    tok = load("deepseek-v3")
    assert learnt(tok, tok.chat(with_call({}, content=None)))[1] == "Yes.<｜end▁of▁sentence｜>"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (chatml("{% if m.role == 'user' %}{% generation %}{{ m.content }}{% endgeneration %}{% endif %}"), ["a", "c"]),
        (
            "{% for i in range(messages | length) %}<|im_start|>{{ messages[i].role }}\n"
            "{{ messages[i].content }}<|im_end|>\n{% endfor %}" + PROMPT,
            ["b<|im_end|>", "d<|im_end|>"],
        ),
        (
            "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}{% endfor %}" + PROMPT,
            ["b<|im_start|>", "d"],
        ),
    ],
)
def test_masks_on_other_kinds_of_template(source, expected):
    tok = load("smollm2")
    assert learnt(tok, tok.chat(turns("a", "b", "c", "d"), template=source, strict=False)) == expected


def test_a_result_written_in_the_assistants_turn_is_not_learnt():
    tok = load("smollm2")
    source = (
        "{% for m in messages %}{% if m.role != 'tool' %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>"
        "{% if m.tool_calls and not loop.last %}{{ loop.nextitem.content }}{% endif %}{% endif %}{% endfor %}" + PROMPT
    )
    chat = tok.chat(with_call({}, "Wait."), template=source, strict=False)
    assert learnt(tok, chat) == ["Wait.<|im_end|>", "Yes.<|im_end|>"]


@pytest.mark.parametrize(
    ("messages", "source"),
    [
        (turns("a", "b"), "{{ messages | map(attribute='content') | reverse | join }}"),
        (turns("a", "b"), "{{ messages[0].content }}"),
        (turns("a", "b"), chatml("{{ m.content }}").removesuffix(PROMPT)),
        ([message("human", "a"), message("gpt", "b")], None),
    ],
)
def test_a_mask_that_cannot_be_worked_out_is_an_error(messages, source):
    chat = load("smollm2").chat(messages, template=source, strict=False)
    with pytest.raises(TokenizerError, match="assistant"):
        _ = chat.assistant_mask


def test_batches_keep_the_real_eos_where_it_also_pads():
    tok, conversations = load("smollm2"), [turns("a", "b"), turns("a longer question", "b")]
    assert tok.roles.pad == tok.roles.eos
    batch = tok.chat_batch(conversations, labels=True, padding_side="left", return_tensors="np")
    expected = reference("smollm2").pad({"input_ids": [tok.chat(c).ids for c in conversations]}, padding_side="left")
    assert batch["input_ids"].tolist() == expected["input_ids"]
    assert batch["attention_mask"].tolist() == expected["attention_mask"]
    assert [row[row != -100].tolist() for row in batch["labels"]] == [tok.encode("b<|im_end|>")] * 2


def test_every_conversation_of_a_batch_gets_tools_that_come_from_an_iterator():
    tok, messages, tools = load("smollm2"), turns("a"), [{"name": "find_moss"}]
    template = "{{ tools | tojson }}{% for message in messages %}{{ message.content }}{% endfor %}"
    batch = tok.chat_batch([messages] * 2, tools=iter(tools), template=template)
    assert batch["input_ids"] == [tok.chat(messages, tools, template=template).ids] * 2


def test_a_budget_drops_whole_old_turns():
    tok, system = load("qwen2.5"), message("system", "Be brief.")
    messages = [*turns("one", "1"), *with_call({}), *turns("three", "3", "four")]
    fits = [tok.chat([system, *messages[start:]], add_generation_prompt=True).ids for start in (0, 2, 6, 8)]
    for budget in range(len(fits[-1]), len(fits[0]) + 2):
        chat = tok.chat([system, *messages], add_generation_prompt=True, max_tokens=budget)
        assert chat.ids == next(ids for ids in fits if len(ids) <= budget)
        assert chat.dropped == (0, 2, 6, 8)[fits.index(chat.ids)]
    with pytest.raises(TokenizerError, match=f"take {len(fits[-1])} tokens"):
        tok.chat([system, *messages], add_generation_prompt=True, max_tokens=len(fits[-1]) - 1)


def test_lists_may_be_arrays_and_an_image_is_passed_by():
    tok, listed = load("qwen3"), with_call({"days": [1, 2], "cities": ["Å"]})
    arrays = with_call({"days": np.array([1, 2]), "cities": np.array(["Å"])})
    arrays[0]["content"] = np.array([{"type": "text", "text": listed[0]["content"]}])
    arrays[1]["tool_calls"] = np.array(arrays[1]["tool_calls"])
    assert tok.chat(np.array(arrays), np.array(TOOLS)).ids == tok.chat(listed, TOOLS).ids
    tok = load("gemma-3")
    with_image = tok.chat(turns([{"type": "image", "image": np.zeros((2, 2, 3), np.uint8)}]))
    assert with_image.ids == tok.chat(turns([{"type": "image"}])).ids


@pytest.mark.parametrize("field", ["reasoning_content", "thinking", "reasoning"])
def test_structural_tokens_count_in_reasoning_by_any_name(field):
    tok = load("smollm2").with_tokens(["<call>"])
    source = chatml("{{ m." + field + " }}", before="{% set unused = '<call>' %}")
    assert tok.token_to_id("<call>") in tok.chat([message("assistant", "", **{field: "a<call>"})], template=source).ids


def test_text_parts_are_joined_for_a_template_that_wants_a_string():
    parts = [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]
    for source in (None, chatml("{{ m.content }}")):
        assert load("smollm2").chat(turns(parts), template=source).text.endswith("user\nab<|im_end|>\n")


@pytest.mark.parametrize(
    ("messages", "options", "error", "cause"),
    [
        (turns("a"), {"tools": TOOLS}, TokenizerError, "ignores tools"),
        (turns("a"), {"tools": [len]}, TokenizerError, "JSON schemas"),
        (turns("a"), {"add_generation_promt": True}, TypeError, "add_generation_promt"),
        (turns("a"), {"template": "rag"}, TokenizerError, "one of"),
        (turns("a"), {"template": "{{ raise_exception('no\\x1b') }}"}, TokenizerError, r"rejects.*no\\x1b"),
        (turns("a"), {"template": "{% for %}"}, TokenizerError, "line 1"),
        (turns(None), {}, TokenizerError, "content"),
        (with_call({"day": date.min}), {"template": "{{ messages | tojson }}"}, TokenizerError, "not JSON"),
        (turns(b"a"), {}, TokenizerError, "message 0 is of type bytes"),
        (turns("a"), {"template": "{{ day }}", "day": date(2020, 1, 1)}, TokenizerError, "type date; give it as a str"),
        (turns("a"), {"template": "{{ [day] | tojson }}", "day": date(2020, 1, 1)}, TokenizerError, "not JSON"),
        (turns([{"type": "image"}]), {}, TokenizerError, "only text"),
        ([turns("a")], {}, TokenizerError, "chat_batch"),
        ("hello", {}, TokenizerError, "must be a list of messages"),
        ([], {}, TokenizerError, "empty"),
    ],
)
def test_bad_input_is_named(messages, options, error, cause):
    with pytest.raises(error, match=cause):
        load("smollm2").chat(messages, **options)
