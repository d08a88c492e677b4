"""Reading the page with Playwright's own locators, and so only in Chromium."""

import csv
import json
import re

import browsers
import driving
from driving import settle
from playwright.sync_api import expect

expect.set_options(timeout=1000 * browsers.PATIENCE_SECONDS)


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
