"""Mistral's own files, against mistral-common."""

import json
import random
from pathlib import Path

import mistral_common
import pytest
import tekken_samples
from conversations import TOOLS, call, message, result, turns
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.protocol.instruct.validator import ValidationMode
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

import anytok

DATA = Path(mistral_common.__file__).parent / "data"
FILES = {
    "pieces v2": "mistral_instruct_tokenizer_240216.model.v2",
    "pieces v3": "mistral_instruct_tokenizer_240323.model.v3",
    "pieces v7": "mistral_instruct_tokenizer_241114.model.v7",
    "tekken v3": "tekken_240718.json",
}
SPECIAL = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS] [TOOL_CALLS]"
    " <pad> [PREFIX] [SUFFIX] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT] [ARGS] [CALL_ID] [THINK] [/THINK]"
    " [MODEL_SETTINGS] [/MODEL_SETTINGS]"
)
EFFORT = {"type": "enum", "accepts_none": True, "default": "none", "values": ["none", "high"]}
WORDS = ["tide", " ", " ", "\n", "é🦉", '"', "12", "[INST]", "</s>", "[TOOL_CALLS]"]


def file_of(name, folder):
    if name in FILES:
        return DATA / FILES[name]
    document = json.loads(tekken_samples.small(SPECIAL.split(), version=name.split()[1]))
    if name == "tekken v15":
        document["model_settings_builder"] = {"reasoning_effort": EFFORT}
    (folder / "tekken.json").write_text(json.dumps(document))
    return folder / "tekken.json"


def conversation(rng, version):
    def text():
        return "".join(rng.choices(WORDS, k=rng.randint(1, 4)))

    def content():
        return text() if rng.random() < 0.8 else [{"type": "text", "text": text()} for _ in range(2)]

    def answer(**fields):
        thinks = version >= 13 and rng.random() < 0.4
        return message("assistant", content(), **fields, **{"reasoning_content": text()} if thinks else {})

    messages = [message("system", content()) for _ in range(rng.choice([0, 1, 2]))]
    for turn in range(rng.randint(1, 3)):
        messages += [answer()] * bool(turn) + [message("user", content()) for _ in range(rng.choice([1, 1, 2]))]
        if rng.random() < 0.5:
            numbers = range(rng.randint(1, 3) if version > 2 else 1)
            calls = [call(text(), number, as_text=rng.random() < 0.5) for number in numbers]
            messages.append(
                answer(tool_calls=calls) | ({} if version >= 7 and rng.random() < 0.5 else {"content": None})
            )
            for number in rng.sample(numbers, len(numbers)):
                messages.append(result(rng.choice([content(), '{"a":[1, "é"]}', "", "12"]), number))
    return messages


@pytest.mark.parametrize("name", [*FILES, "tekken v7", "tekken v11", "tekken v13", "tekken v15"])
def test_ids_equal_mistral_commons(name, tmp_path):
    path, version, rng = file_of(name, tmp_path), int(name.split("v")[-1]), random.Random(name)
    tok, expected = anytok.load(path), MistralTokenizer.from_file(path, ValidationMode.agnostic)
    for _ in range(60):
        messages, tools = conversation(rng, version), rng.choice([None, TOOLS])
        options = {"reasoning_effort": "high"} if version == 15 and rng.random() < 0.5 else {}
        continues = rng.random() < 0.2
        messages += [message("assistant", rng.choice(["So ", "So\n"]))] * (continues or rng.random() < 0.3)
        request = ChatCompletionRequest.from_openai(messages, tools, **options)
        if continues:
            request.messages[-1].prefix = True
        # Version 2 leaves out the calls of earlier turns.
        chat = tok.chat(messages, tools, continue_final_message=continues, strict=version > 2, **options)
        assert chat.ids == expected.encode_chat_completion(request).tokens, messages


@pytest.mark.parametrize("name", ["pieces v3", "tekken v3"])
def test_masks_and_refusals(name):
    tok = anytok.load(DATA / FILES[name])
    asked, answer = turns("Cold?", "Yes.")
    calling = message("assistant", None, tool_calls=[call()])
    chat = tok.chat([asked, calling, result(), answer], TOOLS)
    written = '[{"name": "weather", "arguments": {"city": "Cork", "days": 3}, "id": "call00001"}]'
    taught = [[9 if "tekken" in name else 5, *tok.encode(written, False), 2], [*tok.encode("Yes.", False), 2]]
    assert [chat.ids[run.start : run.stop] for run in chat.learnt] == taught
    assert tok.chat([message("developer", "a"), asked]).ids == tok.chat([message("system", "a"), asked]).ids
    for messages, cause in [
        ([asked, calling | {"content": "Wait."}], "both content and tool calls"),
        ([asked, answer | {"reasoning_content": "Hm"}], "the reasoning of message 1"),
        (turns([{"type": "image_url", "image_url": {"url": "a"}}]), "part 0"),
    ]:
        with pytest.raises(anytok.TokenizerError, match=cause):
            tok.chat(messages)


def test_a_file_of_the_first_version_has_no_control_tokens_to_tell_it_by():
    with pytest.raises(anytok.TokenizerError, match="no chat template"):
        anytok.load(DATA / "tokenizer.model.v1").chat(turns("a"))
