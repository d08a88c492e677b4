import os
import random

import pytest

from anytok.support import table_cache

# Before the Hub's client is imported, which would give a busy machine ten seconds for each answer.
os.environ.setdefault("HF_HUB_ETAG_TIMEOUT", "120")
os.environ.setdefault("HF_HUB_DOWNLOAD_TIMEOUT", "120")
# Whichever test first needs a model would otherwise find a progress bar in its output.
os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if a test is skipped, as for want of data")
    parser.addoption("--shuffle", type=int, metavar="SEED", help="run the tests in a random order")


def pytest_report_header():
    if not os.environ.get("ANYTOK_TEST_DATA"):
        return "ANYTOK_TEST_DATA is not set, so the tests on corpora and on models that are not public will be skipped"
    return None


def pytest_collection_modifyitems(config, items):
    if (seed := config.getoption("shuffle")) is not None:
        items.sort(key=lambda item: [random.Random(f"{seed} {key}").random() for key in (item.path.name, item.name)])


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("no_skips") and reporter.stats.get("skipped"):
        reporter.write_line("\nFailing because tests were skipped.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session", autouse=True)
def private_table_cache(tmp_path_factory):
    os.environ["ANYTOK_CACHE"] = str(tmp_path_factory.mktemp("tables"))


@pytest.fixture(scope="session", autouse=True)
def tables_in_blocks_of_their_own():
    """AddressSanitizer can't see where one table ends and the next starts in a mapped file."""
    with pytest.MonkeyPatch.context() as patch:
        if os.environ.get("ANYTOK_SANITIZE"):
            fill = table_cache._fill

            def fill_with_copies(node, places, leaves):
                filled = fill(node, places, leaves)
                return memoryview(bytearray(filled)).toreadonly() if isinstance(filled, memoryview) else filled

            patch.setattr(table_cache, "_fill", fill_with_copies)
        yield
