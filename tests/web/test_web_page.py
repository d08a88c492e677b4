"""The real page, in Chromium."""

import csv
import json
import re
import threading

import browsers
import driving
import pytest
import serving
import zoo
from driving import drop, settle, visit
from playwright.sync_api import expect

import anytok
from anytok.comparison import languages
from anytok.web import shelf

expect.set_options(timeout=1000 * browsers.PATIENCE_SECONDS)
# A toast goes after two seconds, which a busy machine could sleep through.
KEEP_TOASTS = """addEventListener("DOMContentLoaded", () => {
  const toast = document.getElementById("toast");
  const keep = () => toast.textContent && (toast.dataset.said = toast.textContent);
  if (toast) new MutationObserver(keep).observe(toast, { childList: true });
})"""
# Only promises lie between the delivery of the reply and what the page makes of it, so a timer fires after that.
HOLD_NEXT = """(path) => {
  const send = fetch;
  window.fetch = (url, options) => url !== path ? send(url, options) : new Promise((deliver) => {
    window.fetch = send;
    window.release = async () => {
      const response = await send(url, options), text = await response.text(), reply = JSON.parse(text);
      deliver({ ok: response.ok, text: async () => text });
      await new Promise((done) => setTimeout(done));
      return reply;
    };
  });
}"""


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with serving.server(tmp_path_factory.mktemp("served"), "-t", "gpt-2", "bert") as address:
        yield address


@pytest.fixture(scope="module")
def context():
    with browsers.chromium() as context:
        context.add_init_script(KEEP_TOASTS)
        yield context


@pytest.fixture
def page(context, address):
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.removeprefix("blob:").startswith(address) or faults.append(request))
    visit(page, address)
    yield page
    page.close()
    assert faults == []


@pytest.fixture(scope="module")
def gpt2():
    return anytok.load(zoo.folder("gpt2"))


def card(page, name, part):
    return page.locator(f'.card[data-name="{name}"] {part}')


def enter(page, text):
    page.fill("#text", text)
    expect(card(page, "gpt-2", ".pieces")).to_have_js_property("textContent", text)


def expect_toast(page, words):
    expect(page.locator("#toast")).to_have_attribute("data-said", re.compile(re.escape(words)))


def copied_ids(page, name):
    return json.loads(driving.copied(page, f'.card[data-name="{name}"] .copy'))


def exported(page, button):
    with page.expect_download() as download:
        page.click(button)
    text = download.value.path().read_text()
    return json.loads(text) if button.endswith("json") else list(csv.DictReader(text.splitlines()))


def heat_row(page, name):
    return page.locator("#heat tr", has=page.get_by_role("button", name=name, exact=True)).locator("td")


def add(page, *names):
    for name in names:
        page.get_by_role("button", name=name, exact=True).click()
    settle(page)


def hold_next(page, path):
    """Holds the next request for `path`. The result releases it, and gives the reply once the page has handled it."""
    page.evaluate(HOLD_NEXT, path)
    return lambda: page.evaluate("release()")


def test_compares_on_load_and_as_one_types(page, gpt2):
    expect(card(page, "gpt-2", ".count")).to_have_text(f"{gpt2.count(page.input_value('#text'))} tokens")
    expect(card(page, "bert", ".kind")).to_have_text("WordPiece · 30,522 ids")
    enter(page, "one one three")
    page.keyboard.press("Home")
    page.keyboard.type("Hello, 世\n")
    expect(card(page, "gpt-2", ".piece")).to_have_text(["Hello", ",", " ", "世", "\n", "one", " one", " three"])
    expect(card(page, "gpt-2", "[data-tokens='2']")).to_have_text("世")
    enter(page, "a b\tc\n")
    assert card(page, "gpt-2", "i").evaluate_all("(all) => all.map((i) => i.className)") == ["space", "tab", "newline"]


def test_lost_text_is_marked_and_does_not_win(page):
    enter(page, "ภาษาไทย")
    expect(card(page, "bert", ".unknown")).to_have_text("ภาษาไทย")
    expect(page.locator("#bars .lossy")).to_have_text("bert1loses 7 characters")
    expect(page.locator("#bars .fewest .name")).to_have_text("gpt-2")
    expect(page.locator("#heat tr", has_text="Thai").locator("td.lossy")).to_have_count(1)


def test_pointing_and_arrow_keys_light_the_same_text(page):
    enter(page, "😀 a tokenizer")
    card(page, "gpt-2", ".piece").last.hover()
    expect(card(page, "bert", ".lit")).to_have_text(["izer"])
    expect(page.locator("#tooltip td")).to_have_text(["7509", "izer", "69 7a 65 72"])
    card(page, "gpt-2", ".pieces").press("ArrowLeft")
    expect(page.locator("#tooltip td")).to_have_text(["11241", "Ġtoken", "20 74 6f 6b 65 6e"])
    expect(card(page, "bert", ".lit")).to_have_text([" ", "token"])


def test_an_error_stays_on_its_card(page):
    release = hold_next(page, "api/load")
    page.get_by_role("button", name="t5", exact=True).click()
    expect(card(page, "t5", ".waiting")).to_be_visible()
    page.get_by_role("button", name="qwen3", exact=True).click()
    expect(card(page, "qwen3", ".failure")).to_contain_text("HF_HUB_OFFLINE")
    release()
    expect(page.locator("#bars .name")).to_have_text(["gpt-2", "bert", "t5"])
    page.get_by_label("Remove bert").click()
    expect(page.locator("#bars .name")).to_have_text(["gpt-2", "t5"])


def test_a_late_reply_is_dropped(page):
    enter(page, "first")
    release = hold_next(page, "api/compare")
    page.fill("#text", "an old text")
    enter(page, "new")
    assert "".join(piece["text"] for piece in release()[0]["pieces"]) == "an old text"
    assert card(page, "gpt-2", ".pieces").text_content() == "new"


def test_markup_stays_text(page):
    markup = "<img src=x onerror=alert(1)>"
    enter(page, markup)
    page.fill("#repository", markup)
    page.press("#repository", "Enter")
    expect(page.locator("#name-problem")).to_contain_text(markup)
    drop(page, "#languages", [(markup, "a")])
    expect(heat_row(page, markup)).to_have_count(2)
    drop(page, "#editor", [(markup, markup + "\r")])
    expect(page.locator("#file-name")).to_have_text(markup)
    assert page.locator("main img").count() == 0


def test_ids_link_and_exports(page):
    enter(page, "a & b #c+")
    page.get_by_label("Add BOS").check()
    page.get_by_role("radio", name="Ids").check()
    ids = anytok.load(zoo.folder("bert")).encode("a & b #c+")
    assert copied_ids(page, "bert") == ids
    link = driving.copied(page, "#copy-link")
    page.goto("about:blank")
    visit(page, link)
    expect(card(page, "bert", ".piece:visible")).to_have_text(list(map(str, ids)))
    assert exported(page, "#export-json")[1]["ids"] == ids


def test_an_export_has_the_switches_and_the_tokenizer_that_failed(page):
    enter(page, "hi")
    add(page, "qwen3")
    page.get_by_label("Add BOS").check()
    for button in ("#export-json", "#export-csv", "#heat-json"):
        rows = exported(page, button)
        assert [(row["name"], bool(row["error"])) for row in rows] == [
            ("gpt-2", False),
            ("bert", False),
            ("qwen3", True),
        ]
        assert {(str(row["add_special_tokens"]), str(row["parse_special"])) for row in rows} == {("True", "False")}


def test_a_mistyped_name_stays_in_its_field_and_gets_no_chip(page):
    chips = page.locator(".chip").all_text_contents()
    page.fill("#repository", "t55")
    page.press("#repository", "Enter")
    expect(page.locator("#name-problem")).to_contain_text("did you mean")
    expect(page.locator("#repository")).to_have_value("t55")
    expect(page.locator(".chip")).to_have_text(chips)
    driving.press(page, "Backspace", "Enter")
    expect(page.locator("#repository")).to_have_value("")
    expect(page.locator(".card h3")).to_have_text(["gpt-2", "bert", "t5"])
    expect(page.locator("#name-problem")).to_be_hidden()


def test_an_empty_text_has_no_percentage(page):
    page.get_by_label("Add BOS").check()
    page.click("#clear")
    expect(page.locator("#bars li")).to_have_text(["gpt-20lossless", "bert2lossless"])


def test_the_keyboard_jumps_by_lines_and_screens(page):
    enter(page, "".join(f"{number} a b\n" for number in range(60)))
    lit = card(page, "gpt-2", ".lit")
    card(page, "gpt-2", ".pieces").press("Home")
    driving.press(page, "ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp")
    expect(lit).to_have_text("2")
    driving.press(page, "PageDown")
    expect(lit).to_have_text(re.compile(r"^1\d$"))
    expect(lit).to_be_in_viewport()
    driving.press(page, "PageUp")
    expect(lit).to_have_text("2")


def test_shows_what_changed_and_where(page):
    add(page, "qwen2.5")
    enter(page, "one cafe\u0301 Two")
    expect(card(page, "qwen2.5", ".verdict")).to_have_text("only normalizes")
    expect(card(page, "qwen2.5", ".changes")).to_have_text("U+0065 U+0301 → U+00E9")
    expect(page.locator("#bars .fewest .name")).to_have_text("qwen2.5")
    enter(page, "one Two")
    expect(card(page, "bert", ".altered")).to_have_text(["Two"])
    card(page, "bert", ".altered").hover()
    expect(page.locator("#tooltip")).to_contain_text("Decoded: T → t")
    card(page, "bert", ".changes button").click()
    assert page.evaluate("[text.selectionStart, text.selectionEnd]") == [4, 5]


def test_the_heat_map_shows_the_cheapest_and_follows_the_switches(page):
    add(page, "qwen2.5")
    hindi = languages.parallel_texts()["Hindi"]
    gpt2, bert, qwen = (anytok.load(zoo.folder(name)).count(hindi, False) for name in ("gpt2", "bert", "qwen2.5"))
    expect(heat_row(page, "Hindi")).to_have_text([f"{gpt2}", f"{bert} !", f"{qwen} ✓"])
    page.get_by_label("Add BOS").check()
    expect(heat_row(page, "Hindi").nth(1)).to_have_text(f"{bert + 2} !")
    assert [row["count"] for row in exported(page, "#heat-csv") if row["file"] == "Hindi"] == [
        f"{gpt2}",
        f"{bert + 2}",
        f"{qwen}",
    ]
    drop(page, "#languages", [("a.txt", "<|endoftext|>")])
    expect(heat_row(page, "a.txt").first).to_contain_text("7")
    page.get_by_label("as tokens").check()
    expect(heat_row(page, "a.txt").first).to_have_text("1 ✓")


def test_every_dropped_file_has_a_row(page):
    drop(page, "#languages", [("a.txt", "a"), ("a.txt", "a b")])
    drop(page, "#languages", [("a.txt", "a b c"), ("wide.txt", "a b".encode("utf-16-le")), ("7", "a")])
    expect(page.locator("#heat tbody button:first-child")).to_have_text(
        ["a.txt", "a.txt (2)", "a.txt (3)", "wide.txt", "7"]
    )
    expect(page.locator("#heat td:nth-child(2)")).to_have_text(["1 ✓", "2 ✓", "3 ✓", re.compile("not UTF-8"), "1 ✓"])
    drop(page, "#languages", [("wide.txt", "a b")])
    expect(heat_row(page, "wide.txt")).to_have_text(["2 ✓", "2 ✓"])
    page.get_by_label("Remove a.txt (2)").click()
    expect(page.locator("#heat tbody tr")).to_have_count(4)


def test_a_refused_file_leaves_no_old_figures(page):
    drop(page, "#languages", [("b.txt", "é".encode("cp1252"))])
    expect(page.locator("#heat td")).to_have_text([re.compile("b.txt is not UTF-8")])
    drop(page, "#editor", [("c.txt", "é".encode("utf-16"))])
    expect_toast(page, "c.txt is not UTF-8")


def test_a_dropped_folder_gives_its_files(page, tmp_path):
    for name in ("de/news.txt", "en/news.txt", ".git/config"):
        (path := tmp_path / "texts" / name).parent.mkdir(parents=True)
        path.write_text("a b")
    page.locator("#languages-title").scroll_into_view_if_needed()
    place = page.locator("#languages-title").bounding_box()
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(tmp_path / "texts")], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": place["x"] + 5, "y": place["y"] + 5, "data": data})
    expect(page.locator("#heat tbody button:first-child")).to_have_text(["texts/de/news.txt", "texts/en/news.txt"])
    expect(page.locator("#baseline")).to_have_value("texts/en/news.txt")


@pytest.mark.parametrize(("other", "english"), [("news.de-en.de", "news.de-en.en"), ("french.txt", "ref.eng-US.txt")])
def test_ratios_are_relative_to_the_english_file(page, other, english):
    drop(page, "#languages", [(other, "a b c d e f"), (english, "a b")])
    page.get_by_label("Ratios").check()
    expect(page.locator("#heat td")).to_have_text(["3.00×", "3.00×", "1.00×", "1.00×"])


def test_every_token_of_a_megabyte_is_reachable(page, gpt2):
    text = "😀" + " word" * 210_000 + " last"
    drop(page, "#editor", [("long.txt", text)])
    expect(card(page, "gpt-2", ".count")).to_have_text(f"{gpt2.count(text):,} tokens")
    assert page.locator(".piece").count() < 5000
    page.press("#page", "End")
    expect(card(page, "gpt-2", ".piece").last).to_have_text(" last")
    card(page, "gpt-2", ".pieces").press("End")
    expect(card(page, "gpt-2", ".lit")).to_be_in_viewport()
    assert copied_ids(page, "gpt-2") == gpt2.encode(text)


def test_a_phone_fits_everything_and_keeps_the_names_in_sight(page):
    page.set_viewport_size({"width": 320, "height": 700})
    add(page, "t5", "smollm2", "qwen2.5")
    name = "a-corpus-with-a-very-long-name-that-differs-only-at-its-end.de"
    drop(page, "#languages", [(name, "a")])
    label = page.get_by_role("button", name=name, exact=True)
    assert label.evaluate("(label) => label.scrollWidth <= label.clientWidth")
    page.locator("#heat td").last.scroll_into_view_if_needed()
    assert page.locator(".scrolls").evaluate("(box) => box.scrollLeft") > 0
    expect(label).to_be_in_viewport(ratio=0.95)
    for mode in ("text", "chat"):
        page.check(f"[name=mode][value={mode}]")
        settle(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_a_finger_that_scrolls_keeps_the_chosen_token(page):
    enter(page, "one two")
    first, second = card(page, "gpt-2", ".piece").all()
    first.dispatch_event("click")
    second.dispatch_event("pointermove", {"pointerType": "touch"})
    expect(card(page, "gpt-2", ".lit")).to_have_text("one")


def test_right_to_left_and_theme(page):
    page.get_by_role("button", name="Right to left").click()
    expect(card(page, "gpt-2", ".pieces")).to_have_text(re.compile("^صباح"))
    first, second = (card(page, "bert", ".piece").nth(index).bounding_box()["x"] for index in (0, 1))
    assert first > second
    page.click("#theme")
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 18, 22)")


@pytest.fixture
def own(context):
    """A page, and a server of its own."""
    server, page = serving.Restartable(), context.new_page()
    try:
        visit(page, server.address)
        yield page, server
    finally:
        page.close()
        server.stop()


def test_recovers_by_itself_when_the_server_is_back(own):
    page, server = own
    server.stop()
    page.fill("#text", "one two")
    page.get_by_label("Ratios").check()
    expect(page.locator("#away")).to_contain_text("does not answer")
    expect(page.locator(".stale")).to_have_count(3)
    server.start()
    expect(page.locator(".count")).to_have_text("2 tokens")
    expect(heat_row(page, "English")).to_have_text("1.00×")
    expect(page.locator("#away")).to_be_hidden()
    expect(page.locator(".stale")).to_have_count(0)


def test_old_counts_are_marked_while_the_server_hangs(own):
    page, server = own
    server.answering.clear()
    page.fill("#text", "one two")
    expect(page.locator("#cards.stale, #bars.stale")).to_have_count(2)
    server.answering.set()
    expect(page.locator(".count")).to_have_text("2 tokens")
    expect(page.locator(".stale")).to_have_count(0)


def test_slow_loads_block_no_count(own, monkeypatch, gpt2):
    page, _ = own
    downloaded = threading.Event()
    monkeypatch.setattr(shelf, "load_name", lambda _: downloaded.wait() and gpt2)
    try:
        for chip in page.locator(".chip").all()[:7]:
            chip.click()
        page.fill("#text", "one two")
        expect(page.locator(".count").first).to_have_text("2 tokens")
        expect(page.locator("[data-status=loading]")).to_have_count(7)
    finally:
        downloaded.set()
    expect(page.locator("#bars b")).to_have_text(["2"] * 8)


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
    expect(card(page, "bert", ".failure")).to_contain_text("This tokenizer has no chat template.")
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
