"""Replies beside transformers' `parse_response`."""

import ast
import json
import random

import pytest
import zoo
from reply_samples import QUESTION, TOOLS, essence, generated, parse, random_message, stand_in
from reply_templates import CHAT, DECLARED, declaration
from transformers import TokenizersBackend
from transformers.cli.serving.utils import _RESPONSE_TEMPLATE_FALLBACKS
from transformers.utils.chat_parsing import parse_response

import anytok


def reference(tok, ids, prompt, tools, declared):
    return {"content": "", **parse_response(tok.decode(ids), declared, prefix=tok.decode(prompt), tools=tools)}


def check(tok, chat_template, declared, templates):
    rng = random.Random(3)
    for number in range(12):
        prompt, ids, _ = generated(tok, random_message(rng, number % 3), chat_template, TOOLS)
        for tools in TOOLS, None:
            wanted = reference(tok, ids, prompt, tools, declared)
            for template in templates if tools else templates[:1]:
                assert essence(parse(tok, ids, prompt, tools, template)) == essence(wanted)


@pytest.mark.parametrize("name", DECLARED)
def test_each_kind_of_call(name):
    check(stand_in(CHAT[name]), CHAT[name], DECLARED[name], [DECLARED[name]])


@pytest.mark.parametrize(
    "value",
    [
        "((), (1), (1,), ('a', [2], ), ((1, 2)))",
        "[.5, 1., +1, -1_000, 0xff, 1E3]",
        '''["", \'\', """""", """a "b" ""c\n\\n\\""""]''',
        "{'''it's''': '''\n'''}",
    ],
)
def test_python_calls_take_pythons_literals(value):
    tok, field = stand_in(CHAT["json"]), {"open": "<a>", "close": "</a>", "content": "python-call-list"}
    transform = {"type": "function", "function": {"name": "{name}", "arguments": "{arguments}"}}
    declared = declaration(field | {"transform": transform, "transform_each": True})
    ids = [id_ for char in f"<a>[f(a={value}, b=1)]</a>" for id_ in tok.encode(char, False)]
    message = parse(tok, ids, template=declared)
    assert json.dumps(message["tool_calls"][0]["function"]["arguments"]["a"]) == json.dumps(ast.literal_eval(value))


@pytest.mark.parametrize(
    ("model_type", "file"), [("qwen3", "qwen3"), ("qwen3_5", "qwen3_6"), ("gemma4", "diffusion_gemma")]
)
def test_transformers_own_templates_agree_with_what_is_inferred_too(model_type, file):
    source = zoo.data(f"templates/{file}.jinja").read_text(encoding="utf-8")
    declared = next(each for names, each in _RESPONSE_TEMPLATE_FALLBACKS.items() if model_type in names)
    check(stand_in(source), source, declared, [declared, source])


@pytest.mark.parametrize(
    ("field", "text"),
    [
        ({"content": "int"}, " 12 "),
        ({"content": "float", "repeats": True}, "1.5</a><a>2"),
        ({"content": "bool"}, "True"),
        ({"repeats": True, "join": "+"}, " x </a><a>y"),
        ({"content_args": {"strip": False}}, " x "),
        ({"content": "json", "content_args": {"allow_non_json": True}}, " {x "),
        ({"content": "json", "transform": {"got": ["{content.a.b}", 1]}}, '{"a": {"b": null}}'),
        ({"content": "kv-lines", "content_args": {"kv_sep": "=", "value_parser": {"name": "int"}}}, "a = 1\nno\nb=2"),
        ({"content": "python-call-list"}, "[f(a=[1, 'x']), g()]"),
        (
            {
                "content": "xml-inline",
                "content_args": {"tag_pattern": r"(?P<key>\w):(?P<value>\d)", "merge_duplicates": True},
            },
            "a:1 b:2 a:3",
        ),
        ({"close": None, "close_pattern": r"(?<=x)(?P<n>\d)</a>", "transform": ["{n}", "{content}"]}, "1</a>x2"),
        ({"close": ["</", "</a>"]}, "x"),
    ],
)
def test_each_kind_of_field(field, text):
    field = {key: value for key, value in ({"open": "<a>", "close": "</a>"} | field).items() if value is not None}
    tok, declared = stand_in(CHAT["json"]), declaration(None, extra=field) | {"defaults": {"role": "model", "n": []}}
    ids = tok.encode(f"<a>{text}</a>Noon<|end|>", False, True)
    stream = tok.reply_stream(template=declared)
    assert any("extra" in delta for deltas in list(map(stream.next, ids)) for delta in deltas)
    stream.flush()
    assert stream.message == tok.parse_reply(ids, template=declared) == reference(tok, ids, [], None, declared)


def test_a_models_own_response_template_comes_first(tmp_path):
    stand_in(CHAT["json"]).save(tmp_path)
    theirs = TokenizersBackend.from_pretrained(tmp_path)
    theirs.chat_template = CHAT["json"]
    theirs.response_template = declaration(None, thinking={"open": "((", "close": "))"})
    theirs.save_pretrained(tmp_path)
    tok = anytok.load(tmp_path)
    prompt = tok.chat([QUESTION], add_generation_prompt=True).ids
    ids = [*tok.encode("((Hmm)) <|", False), *tok.encode("end|><|end|>", False, True)]
    assert theirs.parse_response(ids, prefix=prompt) == {"role": "assistant", "thinking": "Hmm", "content": "<|end|>"}
    assert parse(tok, ids, prompt) == {"role": "assistant", "reasoning_content": "Hmm", "content": "<|end|>"}
    assert parse(tok, ids, prompt, template="default")["content"] == "((Hmm)) <|end|>"


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        ({"open": "a", "colour": 1}, "colour"),
        ({"open": "a", "content": "yaml"}, "yaml"),
        ({"open": "a", "content_args": {"trim": True}}, "trim"),
        ({"open": "a", "open_pattern": "a"}, "either `open`"),
        ({"open_pattern": "(a"}, "the pattern"),
        ({"open_pattern": "(?P<n>a)"}, "named groups"),
        ({"open": "a", "join": ""}, "`join` needs"),
        ({"open": "a", "transform": "x{content}"}, "mixes"),
        ({"open": "a", "content": "xml-inline"}, "tag_pattern"),
        ({"close": "a"}, "all but one"),
    ],
)
def test_a_faulty_template_is_refused_by_name(field, cause):
    with pytest.raises(anytok.UnsupportedError, match=cause):
        stand_in(CHAT["json"]).reply_stream(template=declaration(None, extra=field))


@pytest.mark.parametrize(
    ("field", "cause"),
    [({"open": "x", "optional": False}, "has no 'extra'"), ({"open": "N", "content": "int"}, "'extra' is not")],
)
def test_a_reply_that_breaks_the_template_is_an_error(field, cause):
    tok = stand_in(CHAT["json"])
    with pytest.raises(anytok.TokenizerError, match=cause):
        tok.parse_reply(tok.encode("Noon"), template=declaration(None, extra=field))


def test_delimiters_of_no_width_make_progress():
    tok, declared = (
        stand_in(CHAT["json"]),
        declaration(None, reasoning_content={"open_pattern": "", "close_pattern": ""}),
    )
    message = parse(tok, tok.encode("Noon"), template=declared)
    assert sorted("".join((message["content"] + message["reasoning_content"]).split())) == sorted("Noon")
