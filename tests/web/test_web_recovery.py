"""The page while its server is away, hangs or is slow, in Chromium."""

import threading

import pytest
import serving
from driving import visit
from playwright.sync_api import expect
from viewing import heat_row

from anytok.web import shelf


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
