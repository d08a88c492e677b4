"""Times the web app: from a keystroke to the paint of its tokens, a paste of a megabyte, and the JSON API.

    uv run python benchmarks/page.py TEXT_FILE [-t NAME ...]

It needs Chromium on PATH, and starts its own server on loopback.
"""

import argparse
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median, quantiles
from time import perf_counter

import httpx
from playwright.sync_api import Page, expect, sync_playwright

import anytok

SIX = ["gpt-2", "smollm2", "bert", "xlm-r", "t5", "roberta"]
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
OFFLINE += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
TYPED = "The quick brown fox jumps over the lazy dog, twice. "
GOAL_MS = 50

# Resolves with the time from the next `event` until the frame that shows its result has been drawn.
WATCH = """(event) => {
  window.painted = new Promise((resolve) => addEventListener(event, ({ timeStamp }) => {
    const observer = new MutationObserver(() => {
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - timeStamp)));
    });
    observer.observe(document.getElementById("bars"), { childList: true });
  }, { once: true, capture: true }));
}"""
WATCH_STALLS = """() => {
  window.stalls = [];
  new PerformanceObserver((list) => stalls.push(...list.getEntries().map((task) => task.duration)))
    .observe({ type: "longtask" });
}"""


def sized(text: str, size: int) -> str:
    data = text.encode()
    return (data * (size // len(data) + 1))[:size].decode(errors="ignore")


def until_painted(page: Page, event: str, key: str) -> float:
    page.evaluate(WATCH, event)
    page.keyboard.press(key)
    return page.evaluate("painted")


def paste(page: Page, text: str) -> float:
    page.evaluate("(text) => navigator.clipboard.writeText(text)", text)
    page.locator("#text").select_text()
    return until_painted(page, "paste", "ControlOrMeta+V")


def keystrokes(page: Page, count: int) -> list[float]:
    """Types near the start, where a change moves all that follows."""
    page.locator("#text").evaluate("(box) => box.setSelectionRange(20, 20)")
    times = []
    for key in (TYPED * count)[:count]:
        page.wait_for_timeout(80)
        times.append(until_painted(page, "keydown", key))
    return times


def spread(times: list[float]) -> str:
    return f"median {median(times):.1f} ms, 95th percentile {quantiles(times, n=20)[-1]:.1f} ms"


def time_page(address: str, text: str, count: int) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(
            viewport={"width": 1440, "height": 1000}, permissions=["clipboard-read", "clipboard-write"]
        )
        page.goto(address)
        expect(page.locator("#bars li")).to_have_count(count, timeout=120_000)
        expect(page.locator("[aria-busy=true]")).to_have_count(0, timeout=120_000)
        paste(page, sized(text, 2048))
        times = keystrokes(page, 100)
        print(f"keystroke to paint, 2 KB: {spread(times)}; the median is {median(times) / GOAL_MS:.2f} of {GOAL_MS} ms")
        page.evaluate(WATCH_STALLS)
        print(f"paste to paint, 1 MB: {paste(page, sized(text, 1 << 20)):.0f} ms")
        print(f"longest stall of the page, 1 MB: {page.evaluate('Math.max(50, ...stalls)'):.0f} ms or less")
        page.click("#clear")
        expect(page.locator("[aria-busy=true]")).to_have_count(0, timeout=120_000)
        paste(page, sized(text, 100_000))
        print(f"keystroke to paint, 100 KB: {spread(keystrokes(page, 20))}")


def timed(call: Callable[[], object], count: int = 200) -> list[float]:
    times = []
    for _ in range(count):
        start = perf_counter()
        call()
        times.append((perf_counter() - start) * 1000)
    return times


def time_api(address: str, text: str, names: list[str]) -> None:
    tokenizers = list(map(anytok.load, names))
    in_process = {
        "tokenize": lambda: tokenizers[0].encode(text),
        "api/compare": lambda: [result.pieces for result in anytok.compare(text, tokenizers)],
    }
    with httpx.Client(base_url=address, trust_env=False) as client:
        for path, call in in_process.items():
            served = timed(lambda path=path: client.post(path, json={"text": text}).raise_for_status())
            print(f"/{path}, 2 KB: {spread(served)}; {median(served) / median(timed(call)):.1f} times the library's")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path, help="UTF-8 text, which is cut or repeated to each size")
    parser.add_argument("-t", dest="names", nargs="+", default=SIX, metavar="NAME")
    args = parser.parse_args()
    if not shutil.which("chromium"):
        parser.error("there is no chromium on PATH")
    if not (text := args.file.read_text(encoding="utf-8-sig")):
        parser.error(f"{args.file} is empty")
    command = [sys.executable, "-m", "anytok", "ui", "--port", "0", "--no-browser", "-t", *args.names]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http\S+", server.stdout.readline())[0]
            print(f"{len(args.names)} tokenizers: {' '.join(args.names)}")
            time_page(address, text, len(args.names))
            time_api(address, sized(text, 2048), args.names)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
