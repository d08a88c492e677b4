"""The pages of the manual whose examples need PyTorch."""

import doc_pages
import pytest


@pytest.mark.parametrize("page", doc_pages.pages(with_torch=True))
def test_examples_run(page, tmp_path):
    doc_pages.run(page, tmp_path)
