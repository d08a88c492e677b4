import os

import pytest

from anytok.support import table_cache

# Before the Hub's client is imported, which would give a busy machine ten seconds for each answer.
os.environ.setdefault("HF_HUB_ETAG_TIMEOUT", "120")
os.environ.setdefault("HF_HUB_DOWNLOAD_TIMEOUT", "120")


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
