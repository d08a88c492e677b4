"""Rules for imports that import-linter can't see."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "src/anytok"
BELOW_THE_ENGINE = ("support", "spec", "unicode", "patterns", "sources", "formats", "export")


def unguarded_imports(node, in_function=False):
    if isinstance(node, ast.With) and ast.unparse(node.items[0]) == "importing":
        return
    if in_function and isinstance(node, ast.Import | ast.ImportFrom):
        yield node.lineno
    for child in ast.iter_child_nodes(node):
        yield from unguarded_imports(child, in_function or isinstance(node, ast.FunctionDef))


def test_imports_inside_functions_take_turns():
    """The command is left out, since it runs its own code on one thread."""
    files = [path for path in PACKAGE.rglob("*.py") if path.relative_to(PACKAGE).parts[0] != "cli"]
    assert [f"{path}:{line}" for path in files for line in unguarded_imports(ast.parse(path.read_bytes()))] == []


@pytest.mark.parametrize("layer", BELOW_THE_ENGINE)
def test_the_compiled_kernel_is_part_of_the_engine(layer):
    assert [path for path in (PACKAGE / layer).rglob("*.py") if b"anytok._kernel" in path.read_bytes()] == []


def test_documented_modules_are_attributes():
    program = "import anytok; anytok.export.differences, anytok.comparison.languages.parallel_texts, anytok.tiktoken"
    subprocess.run([sys.executable, "-c", program], check=True)
