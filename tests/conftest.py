import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_table_cache(tmp_path_factory):
    os.environ["ANYTOK_CACHE"] = str(tmp_path_factory.mktemp("tables"))
