"""The real page, in Chromium."""

import csv
import json
import re
import shutil

import pytest
import serving
import zoo
from playwright.sync_api import expect, sync_playwright

import anytok

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")
PATIENCE_MS = 180_000
expect.set_options(timeout=PATIENCE_MS)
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
      const response = await send(url, options), reply = await response.json();
      deliver({ ok: response.ok, json: async () => reply });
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
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", *OFFLINE])
        context = browser.new_context(permissions=["clipboard-read", "clipboard-write"], color_scheme="light")
        context.set_default_timeout(PATIENCE_MS)
        context.add_init_script(KEEP_TOASTS)
        yield context


def visit(page, address):
    """Returns when both tokenizers are drawn everywhere, so that nothing moves later."""
    page.goto(address)
    expect(page.locator(".card[data-status=ready]")).to_have_count(2)
    expect(page.locator("#heat thead th")).to_have_text(["", "gpt-2", "bert"])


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


def copied(page, button):
    page.locator("#toast").evaluate("(toast) => delete toast.dataset.said")
    button.click()
    expect_toast(page, "Copied")
    return page.evaluate("navigator.clipboard.readText()")


def hold_next(page, path):
    """Holds the next request for `path`. The result releases it, and gives the reply once the page has handled it."""
    page.evaluate(HOLD_NEXT, path)
    return lambda: page.evaluate("release()")


def drop(page, selector, files):
    make = """(files) => {
      const transfer = new DataTransfer();
      for (const [name, bytes] of Object.entries(files)) transfer.items.add(new File([new Uint8Array(bytes)], name));
      return transfer;
    }"""
    transfer = page.evaluate_handle(make, {name: list(data) for name, data in files.items()})
    page.dispatch_event(selector, "drop", {"dataTransfer": transfer})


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
    page.fill("#repository", "nobody/nothing")
    page.press("#repository", "Enter")
    expect(card(page, "nobody/nothing", ".failure")).to_contain_text("HF_HUB_OFFLINE")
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
    expect(card(page, markup, ".failure")).to_contain_text(markup)
    drop(page, "#languages", {markup: b"a"})
    expect(page.locator("#heat tbody th")).to_have_text([markup])
    assert page.locator("main img").count() == 0


def test_ids_link_and_exports(page):
    enter(page, "a & b #c+")
    page.get_by_label("Add BOS").check()
    page.get_by_role("radio", name="Ids").check()
    ids = anytok.load(zoo.folder("bert")).encode("a & b #c+")
    assert json.loads(copied(page, card(page, "bert", ".copy"))) == ids
    link = copied(page, page.locator("#copy-link"))
    page.goto("about:blank")
    visit(page, link)
    expect(card(page, "bert", ".piece:visible")).to_have_text(list(map(str, ids)))
    with page.expect_download() as download:
        page.get_by_label("Export JSON").click()
    assert json.loads(download.value.path().read_bytes())[1]["ids"] == ids
    with page.expect_download() as download:
        page.get_by_label("Export CSV").click()
    rows = csv.DictReader(download.value.path().read_text().splitlines())
    assert [(row["name"], row["count"]) for row in rows][1] == ("bert", str(len(ids)))


def test_a_dropped_file_keeps_its_line_ends_through_an_edit(page, gpt2):
    drop(page, "#editor", {"a.txt": b"\xef\xbb\xbfone\r\ntwo\r\nthree"})
    expect(page.locator("#text")).to_have_value("one\ntwo\nthree")
    for key in ("ControlOrMeta+End", "Home", "Backspace", "x"):
        page.press("#text", key)
    assert gpt2.decode(json.loads(copied(page, card(page, "gpt-2", ".copy")))) == "one\r\ntwoxthree"
    drop(page, "#editor", {"b.txt": "é".encode("utf-16")})
    expect_toast(page, "b.txt is not UTF-8")


def test_heat_map_of_the_users_files(page):
    drop(page, "#languages", {"long.txt": b"a b c d e f", "eng.txt": b"a b"})
    expect(page.locator("#heat td")).to_have_text(["3.00×", "3.00×", "1.00×", "1.00×"])


def test_every_token_of_a_megabyte_is_reachable(page, gpt2):
    text = "😀" + " word" * 210_000 + " last"
    page.evaluate("(text) => navigator.clipboard.writeText(text)", text)
    for key in ("ControlOrMeta+A", "ControlOrMeta+V"):
        page.press("#text", key)
    expect(card(page, "gpt-2", ".count")).to_have_text(f"{gpt2.count(text):,} tokens")
    assert page.locator(".piece").count() < 5000
    page.press("#page", "End")
    expect(card(page, "gpt-2", ".piece").last).to_have_text(" last")
    card(page, "gpt-2", ".pieces").press("End")
    expect(card(page, "gpt-2", ".lit")).to_be_in_viewport()
    for key in ("ControlOrMeta+End", "!"):
        page.press("#text", key)
    assert json.loads(copied(page, card(page, "gpt-2", ".copy"))) == gpt2.encode(text + "!")
    for key in ("ControlOrMeta+A", "x"):
        page.press("#text", key)
    expect(card(page, "gpt-2", ".count")).to_have_text("1 token")


def test_phone_width_right_to_left_and_theme(page):
    page.set_viewport_size({"width": 340, "height": 700})
    page.get_by_role("button", name="Right to left").click()
    expect(card(page, "gpt-2", ".pieces")).to_have_text(re.compile("^صباح"))
    first, second = (card(page, "bert", ".piece").nth(index).bounding_box()["x"] for index in (0, 1))
    assert first > second
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    page.click("#theme")
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 18, 22)")
