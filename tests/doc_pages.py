"""The pages of the manual that have Python examples, and a way to run them."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
TORCH = re.compile(r'\btorch\b|"pt"|\bAutoModel|\bpipeline\(|sentence_transformers')


def program(page):
    """The page's examples, each on the lines where it stands, so that a traceback points into the page."""
    text, code = (ROOT / page).read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
    return code


def pages(with_torch):
    names = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
    return [name for name in names if program(name) and bool(TORCH.search(program(name))) == with_torch]


def run(page, folder):
    script = folder / f"{Path(page).name}.py"
    script.write_text(program(page), encoding="utf-8")
    (folder / "empty").mkdir()
    done = subprocess.run([sys.executable, script], cwd=folder / "empty", capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
