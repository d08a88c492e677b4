"""The text box and the history, in Chromium and in Firefox."""

import random

import browsers
import pytest
import serving
from driving import (
    box,
    copied,
    counted,
    drop,
    get,
    is_shown,
    leave,
    navigate,
    paste,
    press,
    reload,
    settle,
    until,
    visit,
    write,
)

UNDO, REDO = "Control+z", "Control+Shift+z"
SAMPLE, HEAT_ROW = "#samples button", "#heat tbody button"


@pytest.fixture(scope="module")
def server():
    server = serving.Restartable()
    yield server
    server.stop()


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    is_chromium = request.param == "chromium"
    with browsers.chromium() if is_chromium else browsers.firefox(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def page(browser, server):
    page = browser.new_page()
    visit(page, server.address)
    yield page
    page.close()


def open_link(page, link):
    navigate(page, "location.assign(argument)", link)


def test_a_text_too_long_for_the_box_is_a_file_that_no_key_can_empty(page):
    text = "word " * 200_000
    write(page, "mine ")
    paste(page, text)
    assert not is_shown(page, "#text")
    assert (get(page, "#file-name"), get(page, "#size")) == ("Pasted text", "1,000,005 characters · 1,000,005 bytes")
    assert get(page, "#file-facts").startswith("251 pages, read-only")
    page.click("#previous")
    page.click("#preview", click_count=3)
    press(page, "Backspace")
    reload(page)
    assert counted(page) == "mine " + text
    press(page, UNDO)
    assert box(page) == "mine "


def test_a_long_text_can_be_edited_anyway(page):
    text = "a line of words\n" * 6500
    write(page, "<>")
    press(page, "ArrowLeft")
    paste(page, text)
    page.click("#edit-anyway")
    page.keyboard.type("!")
    assert box(page) == f"<{text}!>"
    press(page, "Control+a", "Backspace", UNDO)
    assert counted(page) == f"<{text}!>"


def test_keys_land_after_a_paste_and_the_cards_follow_the_caret(page):
    write(page, "Summarise: ")
    paste(page, "word " * 7997)
    page.keyboard.type("across ")
    paste(page, "word " * 4000)
    page.keyboard.type("end")
    assert box(page) == f"Summarise: {'word ' * 7997}across {'word ' * 4000}end"
    is_in_view = """(text) => {
      const pieces = document.querySelector(".pieces"), piece = [...pieces.querySelectorAll(".piece")]
        .find((node) => node.textContent === text);
      if (!piece) return false;
      const inner = piece.getBoundingClientRect(), outer = pieces.getBoundingClientRect();
      return inner.height > 0 && inner.top >= outer.top && inner.bottom <= outer.bottom;
    }"""
    until(page, is_in_view, " end")
    press(page, "Control+Home")
    until(page, is_in_view, "Sum")
    assert get(page, "#range").startswith("characters 1–4,000")
    paste(page, "x\n" * 100 + "here ")
    until(page, is_in_view, "here")


def test_clear_a_sample_a_row_and_a_file_are_undone(page):
    write(page, "my own text")
    for selector in ("#clear", SAMPLE, HEAT_ROW):
        page.click(selector)
        other = box(page)
        assert other != "my own text"
        press(page, UNDO)
        assert box(page) == "my own text"
        press(page, REDO)
        assert box(page) == other
        page.click("#undo")
        settle(page)
    drop(page, "#editor", [("a.txt", "a file")])
    reload(page)
    page.click("#undo")
    assert box(page) == "my own text"


def test_undo_takes_back_typing_first_and_loses_nothing_by_running_on(page):
    write(page, "first")
    page.click("#clear")
    page.keyboard.type("second")
    press(page, "Control+a", "Backspace", UNDO)
    assert box(page) == "second"
    for _ in range(10):
        if box(page) != "first":
            press(page, UNDO)
    assert box(page) == "first"
    press(page, REDO)
    assert box(page) == "second"


@pytest.mark.parametrize("lines", [2, 25_000])
def test_a_paste_gets_the_line_ends_on_show_whatever_its_length(page, lines):
    page.click("#clear")
    paste(page, "line\r\n" * lines)
    assert (get(page, "#line-ends", "value"), counted(page)) == ("LF", "line\n" * lines)
    page.evaluate("""() => Object.assign(document.getElementById("line-ends"), { value: "CRLF" }).onchange()""")
    assert counted(page) == "line\r\n" * lines


def test_a_file_keeps_its_line_ends(page):
    drop(page, "#editor", [("a.txt", b"\xef\xbb\xbfone\r\ntwo\r\nthree")])
    page.click("#text")
    press(page, "Control+End", "Home", "Backspace", "Enter", "x")
    assert (get(page, "#line-ends", "value"), counted(page)) == ("CRLF", "one\r\ntwo\r\nxthree")
    drop(page, "#editor", [("b.txt", "one\r\ntwo\nthree\r")])
    assert (get(page, "#line-ends", "value"), counted(page)) == ("mixed", "one\r\ntwo\nthree\r")
    page.click("#edit-anyway")
    assert (get(page, "#line-ends", "value"), box(page)) == ("LF", "one\ntwo\nthree\n")


def test_a_reload_keeps_the_last_key_the_files_and_the_baseline(page):
    drop(page, "#languages", [("a.txt", "a"), ("b.txt", "a b")])
    page.click("[name=heat][value=ratios]")
    page.evaluate("""() => Object.assign(document.getElementById("baseline"), { value: "b.txt" }).onchange()""")
    write(page, "the last burst")
    reload(page)
    assert (box(page), get(page, "#heat tbody")) == ("the last burst", "a.txt×0.50×b.txt×1.00×")


def test_a_reload_keeps_more_than_the_session_storage_holds(page):
    text = ("word" * 10 + " ") * 140_000
    drop(page, "#editor", [("large.txt", text)])
    until(page, """async () => (await import("/storage.js")).isSaved()""")
    assert page.evaluate("() => sessionStorage['/text'].length") < 100
    reload(page)
    assert counted(page) == text


def test_a_reload_while_the_server_is_down_loses_nothing(page, server):
    open_link(page, f"{server.address}#text=linked")
    write(page, "my draft")
    server.stop()
    try:
        leave(page, "location.reload()")
        until(page, "() => !window.isLeaving && !document.getElementById('cards')")
    finally:
        server.start()
    page.reload()
    settle(page)
    assert box(page) == "my draft"


def test_back_and_forward_keep_a_draft_and_a_link_apart(page, server):
    write(page, "my draft")
    open_link(page, f"{server.address}#text=their+text")
    page.click("#text")
    page.keyboard.type("!")
    navigate(page, "history.back()")
    page.click("[name=view][value=ids]")
    assert box(page) == "my draft"
    navigate(page, "history.forward()")
    assert box(page) == "their text!"


def test_a_link_has_the_baseline_and_says_if_it_has_no_text(page):
    page.click("[name=heat][value=ratios]")
    page.evaluate("""() => Object.assign(document.getElementById("baseline"), { value: "Thai" }).onchange()""")
    write(page, "a & b #c+")
    open_link(page, copied(page, "#copy-link"))
    assert (box(page), get(page, "#baseline", "value"), get(page, "#notice")) == ("a & b #c+", "Thai", "")
    drop(page, "#editor", [("long.txt", "word " * 30_000)])
    open_link(page, copied(page, "#copy-link"))
    assert box(page) == ""
    assert "no text" in get(page, "#notice")


def test_a_link_that_was_cut_short_says_so(page):
    write(page, "the whole text")
    link = copied(page, "#copy-link")
    for end in (link.index("+text"), link.index("&text=")):
        open_link(page, link[:end])
        assert (box(page), "cut short" in get(page, "#notice")) == ("", True)


def test_random_edits_pastes_undos_and_reloads_lose_no_character(page):
    """Edits must give the exact text. Browsers group undos as they like, so an undo may give any earlier one."""
    rng = random.Random(1)
    text = counted(page)
    seen = {text}
    for number in range(60):
        action = rng.choice(["type", "type", "paste", "paste", "delete", "undo", "undo", "replace", "reload"])
        if action == "reload":
            reload(page)
        elif action == "replace":
            page.click(rng.choice(["#clear", SAMPLE]))
            other = box(page)
            if rng.random() < 0.5:
                reload(page)
            press(page, UNDO)
            assert counted(page) == text
            press(page, REDO)
            text = other
        elif action == "undo":
            press(page, UNDO)
            assert counted(page) in seen
            if counted(page) != text and rng.random() < 0.5:
                press(page, REDO)
                assert counted(page) in seen
            text = counted(page)
        elif not is_shown(page, "#text"):
            page.click("#undo")
            text = counted(page)
            assert text in seen
        else:
            start = rng.randint(0, len(text))
            end = min(start + rng.choice([0, 0, 3, 5000]), len(text))
            units = [len(text[:at].encode("utf-16-le")) // 2 for at in (start, end)]
            page.evaluate("(ends) => (window.text.focus(), window.text.setSelectionRange(...ends))", units)
            if action == "type":
                page.keyboard.type(new := f"k{number}\n")
                seen |= {text[:start] + new[:size] + text[end:] for size in range(len(new))}
            elif action == "paste":
                paste(page, new := f"pasted {number} 😀 and a few more words\r\n" * rng.choice([1, 1, 150, 3000]))
            elif start < end:
                press(page, "Delete")
            new = "" if action == "delete" else new.replace("\r\n", "\n")
            text = text[:start] + new + text[end:]
        assert counted(page) == text, (number, action)
        assert not is_shown(page, "#text") or box(page) == text
        seen.add(text)
