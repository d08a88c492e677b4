"""What a user does on the page, in either browser. Each step waits for a state, and none for a time."""

import time

from browsers import PATIENCE_SECONDS
from playwright.sync_api import Error

IS_SETTLED = """() => !window.isLeaving && document.getElementById("cards").ariaBusy === "false"
  && !document.querySelector("[aria-busy=true], [data-status=loading]")"""


def until(page, function, argument=None):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            if result := page.evaluate(function, argument):
                return result
        except Error as error:  # the page is being replaced
            result = error
        assert time.monotonic() < deadline, f"{function} stayed {result}"
        time.sleep(0.03)


def settle(page):
    until(page, IS_SETTLED)


def visit(page, address):
    page.goto(address)
    settle(page)


def leave(page, script, argument=None):
    """Runs a script that brings another page, such as `history.back()`."""
    page.evaluate(f"(argument) => {{ window.isLeaving = true; setTimeout(() => {script}); }}", argument)


def navigate(page, script, argument=None):
    leave(page, script, argument)
    settle(page)


def reload(page):
    navigate(page, "location.reload()")


def get(page, selector, name="textContent"):
    return page.evaluate("([selector, name]) => document.querySelector(selector)[name]", [selector, name])


def is_shown(page, selector):
    return page.evaluate("(selector) => document.querySelector(selector).checkVisibility()", selector)


def box(page):
    return get(page, "#text", "value")


def counted(page):
    """The text that the page sends to the server."""
    return page.evaluate("""async () => (await import("/text-editor.js")).textEditor.request()[1].text""")


def press(page, *chords):
    for chord in chords:
        page.keyboard.press(chord)


def paste(page, text):
    page.evaluate("(text) => navigator.clipboard.writeText(text)", text)
    press(page, "Control+v")


def write(page, text):
    """Types `text` over all that the box holds."""
    page.click("#text")
    press(page, "Control+a")
    page.keyboard.type(text)


def copied(page, selector):
    page.evaluate("() => navigator.clipboard.writeText('nothing yet')")
    page.click(selector)
    return until(page, "async () => (await navigator.clipboard.readText()).replace(/^nothing yet$/, '')")


def drop(page, selector, files):
    """`files` has pairs of a name and its content: bytes, or a text."""
    script = """async ([selector, files]) => {
      const dataTransfer = new DataTransfer();
      for (const [name, content] of files) {
        dataTransfer.items.add(new File([typeof content === "string" ? content : new Uint8Array(content)], name));
      }
      await document.querySelector(selector).ondrop(new DragEvent("drop", { dataTransfer }));
    }"""
    page.evaluate(script, [selector, [[name, data if isinstance(data, str) else list(data)] for name, data in files]])
    settle(page)
