"""Every Python example of the manual runs as written, page by page, in an empty folder."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from anytok import limits

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]


def program(page):
    """The page's examples, each on the lines where it stands, so that a traceback points into the page."""
    text, code = (ROOT / page).read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
    return code


@pytest.mark.parametrize("page", list(filter(program, PAGES)))
def test_examples_run(page, tmp_path):
    script = tmp_path / f"{Path(page).name}.py"
    script.write_text(program(page), encoding="utf-8")
    (tmp_path / "empty").mkdir()
    done = subprocess.run([sys.executable, script], cwd=tmp_path / "empty", capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_every_limit_is_listed():
    listed = re.findall(r"`([A-Z_]+)`", (ROOT / "docs/reliability.md").read_text(encoding="utf-8"))
    assert {name for name in vars(limits) if name.isupper()} <= set(listed)
