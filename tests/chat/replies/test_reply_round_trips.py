"""Whatever a template writes for a message is read back as that message, in one go and id by id."""

import random

import pytest
import zoo
from reply_samples import TOOLS, damaged, essence, generated, parse, random_message, stand_in
from reply_templates import CHAT, DECLARED

import anytok

CASES = [(name, CHAT[name]) for name in CHAT] + [(name, DECLARED[name]) for name in DECLARED]
NAMES = [f"{name}, {'declared' if isinstance(template, dict) else 'inferred'}" for name, template in CASES]
REAL_TEMPLATES = sorted(path.name for path in (zoo.DATA / "templates").glob("*.jinja")) if zoo.DATA else []


def functions(message):
    return [each["function"] for each in message.get("tool_calls", [])]


@pytest.mark.parametrize("structural", [True, False])
@pytest.mark.parametrize(("name", "template"), CASES, ids=NAMES)
def test_messages_come_back(name, template, structural):
    rng, tok = random.Random(name), stand_in(CHAT[name], structural)
    for number in range(9):
        message = random_message(rng, calls=number % 3)
        prompt, ids, _ = generated(tok, message, CHAT[name], TOOLS)
        assert essence(parse(tok, ids, prompt, TOOLS, template)) == essence(message)


@pytest.mark.parametrize(("name", "template"), CASES, ids=NAMES)
def test_a_reply_that_is_cut_anywhere_gives_no_wrong_call(name, template):
    tok, message = stand_in(CHAT[name]), random_message(random.Random(5), calls=2)
    prompt, ids, _ = generated(tok, message, CHAT[name], TOOLS)
    reported = 0
    for end in range(len(ids)):
        got = parse(tok, ids[:end], prompt, TOOLS, template)
        assert functions(got) == functions(message)[: len(functions(got))]
        for invalid in got.get("invalid_tool_calls", []):
            assert invalid["error"] == "cut_off"
            assert invalid["text"] in tok.decode(ids[:end])
            reported += 1
    assert reported > len(ids) // 4


@pytest.mark.parametrize(("name", "template"), CASES, ids=NAMES)
def test_damaged_replies_stream_as_they_parse(name, template):
    rng, tok = random.Random(name), stand_in(CHAT[name])
    prompt, ids, _ = generated(tok, random_message(rng, calls=2), CHAT[name], TOOLS)
    messages = [parse(tok, damaged(rng, ids, tok.vocab_size), prompt, TOOLS, template) for _ in range(40)]
    assert any("invalid_tool_calls" in each for each in messages)


def check_real(tok, template, rng):
    """Returns how many messages the template took."""
    count = 0
    for calls in 0, 0, 1, 1, 2:
        message, tools = random_message(rng, calls), TOOLS if calls else None
        message["content"] = "" if calls else message["content"]
        try:
            prompt, ids, shown = generated(tok, message, template, tools)
        except anytok.TokenizerError:
            continue
        assert essence(parse(tok, ids, prompt, tools, template)) == essence(shown)
        count += 1
    return count


def test_real_templates():
    sources = [zoo.data(f"templates/{name}").read_text(encoding="utf-8") for name in REAL_TEMPLATES or ["none"]]
    assert sum(check_real(stand_in(source), source, random.Random(7)) for source in sources) > 3 * len(sources)


@pytest.mark.parametrize("name", ["smollm2", "llama-3", "qwen2.5", "qwen3", "deepseek-v3", "mistral-v3", "tekken"])
def test_real_models(name):
    assert check_real(anytok.load(zoo.folder(name)), None, random.Random(7)) >= 2


def test_harmonys_own_vocabulary():
    template = zoo.data("templates/openai-gpt-oss-120b.jinja").read_text(encoding="utf-8")
    assert check_real(anytok.load(zoo.folder("gpt-oss")), template, random.Random(7)) >= 4


@pytest.mark.parametrize("name", ["llama-2", "llama-2-sp"])
def test_vocabularies_that_put_a_space_after_a_token(name):
    tok = anytok.load(zoo.folder(name)).with_tokens(["<|turn|>", "<|end|>", "<think>", "</think>"], special=True)
    assert check_real(tok, CHAT["tagged"], random.Random(7)) == 5
