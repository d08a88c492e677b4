"""The chat view, in Chromium."""

import json

import driving
import zoo
from driving import drop, settle
from playwright.sync_api import expect
from viewing import add, card, copied_ids, expect_toast

import anytok


def open_chat(page, *names):
    add(page, *names)
    page.get_by_role("radio", name="Chat").check()
    settle(page)


def test_a_chat_is_shown_through_each_template(page):
    open_chat(page, "smollm2", "qwen2.5")
    page.get_by_label("Content of message 2").fill("Say <|im_end|>")
    page.get_by_label("Content of message 3").fill("No.")
    messages = [
        {"role": "system", "content": "Answer in one sentence."},
        {"role": "user", "content": "Say <|im_end|>"},
        {"role": "assistant", "content": "No."},
    ]
    for name in ("smollm2", "qwen2.5"):
        tokenizer = anytok.load(zoo.folder(name))
        chat = tokenizer.chat(messages)
        expect(card(page, name, ".pieces")).to_have_js_property("textContent", chat.text)
        expect(card(page, name, ".control")).to_have_text(["<|im_start|>", "<|im_end|>"] * 3)
        expect(card(page, name, ".learnt")).to_have_text(["No", ".", "<|im_end|>"])
        own = sum(tokenizer.count(message["content"], False, False) for message in messages)
        expect(card(page, name, ".rates")).to_have_text(f"{len(chat) - own} from the template")
        assert copied_ids(page, name) == chat.ids
    expect(card(page, "bert", ".failure")).to_contain_text("this tokenizer has no chat template;")
    page.get_by_role("button", name="Reasoning").click()
    expect(card(page, "smollm2", ".failure")).to_contain_text("tick “Let a template drop parts”")
    page.get_by_label("Let a template drop parts").check()
    expect(card(page, "smollm2", ".learnt").first).to_be_visible()


def test_a_chat_with_tools_is_edited_shared_and_undone(page):
    open_chat(page, "qwen2.5")
    page.get_by_role("button", name="Tools", exact=True).click()
    fields = page.get_by_label("Other fields of message 2")
    fields.fill('{"tool_calls": [{"function": {"name": "scale", "arguments": {"by": 1.0')
    expect(page.locator("#problem")).to_contain_text("message 2 are not valid JSON")
    expect(page.locator("#cards.stale")).to_have_count(1)
    driving.reload(page)
    fields.press("Control+End")
    page.keyboard.type("}}}]}")
    page.get_by_label("Remove message 2").click()
    driving.press(page, "Control+z")
    expect(card(page, "qwen2.5", ".pieces")).to_contain_text('{"by": 1.0}')
    shown = card(page, "qwen2.5", ".pieces").text_content()
    assert "get_weather" in shown
    driving.navigate(page, "location.assign(argument)", driving.copied(page, "#copy-link"))
    assert card(page, "qwen2.5", ".pieces").text_content() == shown


def test_undo_in_a_chat_leaves_the_text_alone(page):
    driving.write(page, "mine")
    open_chat(page)
    page.get_by_label("Content of message 1").press("x")
    driving.press(page, *["Control+z"] * 4)
    assert driving.counted(page) == "mine"


# JavaScript's own JSON would reorder the keys and respell the numbers, and a text box would drop the CR.
ARGUMENTS = {"city": "Oslo", "2025": 1.0, "2024": 12345678901234567890, "constructor": {"b": 'a "1": \\', "0": []}}
REQUEST = {
    "model": "any",
    "messages": [
        {"role": "user", "content": "One\r\ntwo"},
        {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": ARGUMENTS}}]},
        {"role": "tool", "content": [{"type": "text", "text": "7"}]},
        {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "f", "arguments": {}}}]},
    ],
    "tools": [],
    "chat_template_kwargs": {"enable_thinking": False},
}


def sent(page):
    with page.expect_request("**/api/chat") as request:
        page.click("#export-json")
    body = json.loads(request.value.post_data)
    return json.dumps([body["messages"], body["tools"], body["variables"]])


def test_a_file_reaches_the_template_as_it_is_also_through_a_link(page):
    open_chat(page, "qwen2.5")
    drop(page, "#editor", [("request.json", json.dumps(REQUEST, indent=2))])
    given = json.dumps([REQUEST["messages"], REQUEST["tools"], REQUEST["chat_template_kwargs"]])
    assert sent(page) == given
    driving.navigate(page, "location.assign(argument)", driving.copied(page, "#copy-link"))
    assert sent(page) == given
    assert copied_ids(page, "qwen2.5") == anytok.load(zoo.folder("qwen2.5")).chat(REQUEST["messages"]).ids
    page.get_by_label("Content of message 4").fill("Wait.")
    expect(card(page, "qwen2.5", ".pieces")).to_contain_text("Wait.")


def test_a_part_of_a_file_that_the_page_cannot_use_is_refused_by_name(page):
    open_chat(page)
    drop(page, "#editor", [("request.json", json.dumps({"system": "Be brief.", "messages": REQUEST["messages"]}))])
    expect_toast(page, "Remove “system”")
    expect(page.locator("#size")).to_have_text("3 messages")


def test_tokenizers_with_a_template_come_first(page):
    open_chat(page, "smollm2")
    first, last = (card(page, name, "h3").bounding_box() for name in ("smollm2", "gpt-2"))
    assert (first["y"], first["x"]) < (last["y"], last["x"])
