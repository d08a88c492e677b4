"""A page in Chromium. Each module starts a browser of its own, since Playwright drives one at a time."""

import browsers
import pytest
import serving
import zoo
from driving import visit

import anytok

# A toast goes after two seconds, which a busy machine could sleep through.
KEEP_TOASTS = """addEventListener("DOMContentLoaded", () => {
  const toast = document.getElementById("toast");
  const keep = () => toast.textContent && (toast.dataset.said = toast.textContent);
  if (toast) new MutationObserver(keep).observe(toast, { childList: true });
})"""


@pytest.fixture(scope="session")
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
