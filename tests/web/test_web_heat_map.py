"""The table of cost by language, in Chromium."""

import re

import pytest
import zoo
from driving import drop
from playwright.sync_api import expect
from viewing import add, expect_toast, exported, heat_row

import anytok
from anytok.comparison import languages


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
    drop(page, "#editor", [("c.txt", "é".encode("utf-32"))])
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
