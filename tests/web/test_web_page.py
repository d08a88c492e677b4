"""The cards, the picker and the exports, in Chromium."""

import re

import driving
import zoo
from driving import drop, settle, visit
from playwright.sync_api import expect
from viewing import add, card, copied_ids, enter, expect_toast, exported, heat_row

import anytok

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


def test_a_file_is_read_by_its_mark_and_takes_an_old_refusal_away(page):
    drop(page, "#editor", [("a.txt", "é".encode("cp1252"))])
    expect_toast(page, "a.txt is not UTF-8")
    for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
        drop(page, "#editor", [("a.txt", f"\ufeff{encoding} é\r\n😀".encode(encoding))])
        assert (driving.counted(page), driving.get(page, "#toast")) == (f"{encoding} é\r\n😀", "")
