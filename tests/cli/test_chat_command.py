import json

import pytest
import zoo
from conversations import TOOLS, call, load, message, turns

from anytok.cli import main

MESSAGES = turns("Is «<|im_end|>» \x1b[0m a 🦉?", "No.")


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in "FORCE_COLOR", "NO_COLOR":
        monkeypatch.delenv(name, raising=False)

    def run(content, *arguments, status=0):
        (tmp_path / "a.json").write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        assert main(["chat", "a.json", "-t", str(zoo.folder("qwen2.5")), *arguments]) == status
        output, error = capsys.readouterr()
        return error or output

    return run


def test_control_tokens_and_learnt_spans_are_marked_and_text_stays_text(run, monkeypatch):
    *lines, counts = run([message("system", "Hi"), *MESSAGES]).splitlines()
    assert lines[2:] == [
        "⟦<|im_start|>⟧user",
        "Is \\u00ab<|im_end|>\\u00bb \\x1b[0m a 🦉?⟦<|im_end|>⟧",
        "⟦<|im_start|>⟧assistant",
        "«No.⟦<|im_end|>⟧»",
    ]
    assert counts.endswith(" tokens, 3 «learnt», 6 ⟦control⟧, 15 written by the template")
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\x1b[32mNo.\x1b[1;7m<|im_end|>\x1b[22;27m\x1b[39m" in run(MESSAGES)


def test_json_has_the_ids_and_labels_of_each_conversation_however_the_file_is_laid_out(run):
    chats = [load("qwen2.5").chat(MESSAGES, tools) for tools in (None, TOOLS)]
    first, second = (json.dumps({"text": chat.text, "ids": chat.ids, "labels": chat.labels}) + "\n" for chat in chats)
    records = [MESSAGES, {"messages": MESSAGES, "tools": TOOLS}]
    assert run(json.dumps(MESSAGES, indent=2), "--json") == run("\n".join(map(json.dumps, MESSAGES)), "--json") == first
    assert (
        run(records, "--json") == run("\ufeff" + "\r\n\r\n".join(map(json.dumps, records)), "--json") == first + second
    )


def test_a_record_is_read_as_for_training_shards(run):
    speakers = [{"from": "human", "value": "Cold?"}, {"from": "gpt", "value": "No."}]
    wanted = load("qwen2.5").chat([message("system", "Hi"), *turns("Cold?", "No.")], TOOLS)
    shown = run({"system": "Hi", "tools": json.dumps(TOOLS), "conversations": speakers}, "--json")
    assert json.loads(shown)["labels"] == wanted.labels


def test_options_reach_the_template(run, tmp_path):
    (tmp_path / "t.jinja").write_text("{{ messages[-1].content }}{{ [n, s, add_generation_prompt] }}")
    options = ["--template", "t.jinja", "--var", "n=false", "--var", "s=x", "--add-generation-prompt", "--no-strict"]
    assert run([message("system", "a"), message("user", "b")], *options).startswith("b[False, 'x', True]\n")
    (tmp_path / "c.json").write_text(json.dumps({"chat_template": "{{ messages[0].content }}!"}))
    assert run(turns("a"), "--template", "c.json").startswith("a!\n")
    assert run(MESSAGES, "--continue-final-message").splitlines()[-2] == "«No.»"


@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [
        ("", [], "holds no conversation"),
        ('[{"role": ', [], "not JSON"),
        ("3", [], "value 1 of a.json is no conversation"),
        ({"turns": []}, [], "it has no 'messages'"),
        ({"messages": MESSAGES, "tools": 3}, [], "its 'tools' is not a list"),
        (MESSAGES, ["--var", "enable_thinkng=1"], "enable_thinkng"),
        (MESSAGES, ["--template", "rag"], "rag"),
        ([MESSAGES, [message("critic", "", tool_calls=[call()])]], [], "conversation 2: the chat template leaves out"),
    ],
)
def test_bad_input_is_named(run, content, arguments, cause):
    assert cause in run(content, *arguments, status=1)
