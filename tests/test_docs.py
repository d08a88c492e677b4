"""Every Python example of the manual runs as written, page by page, in an empty folder."""

import re

import doc_pages
import pytest

from anytok import limits


@pytest.mark.parametrize("page", doc_pages.pages(with_torch=False))
def test_examples_run(page, tmp_path):
    doc_pages.run(page, tmp_path)


def test_every_limit_is_listed():
    listed = re.findall(r"`([A-Z_]+)`", (doc_pages.ROOT / "docs/reliability.md").read_text(encoding="utf-8"))
    assert {name for name in vars(limits) if name.isupper()} <= set(listed)
