"""The kernel's parts are compiled as one module, where a repeated `def` would silently replace the first."""

import ast
import re
from collections import Counter
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "src/anytok"


def included(file):
    for name in re.findall(r'include "(.+)"', file.read_text()):
        yield from included(file.parent / name) if name.endswith(".pxi") else [file.parent / name]


PARTS = list(included(PACKAGE / "_kernel.pyx"))


def defined_names(statements):
    for statement in statements:
        match statement:
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.AnnAssign(ast.Name(name)):
                yield name
            case ast.Assign(targets):
                names = (node for target in targets for node in ast.walk(target) if isinstance(node, ast.Name))
                yield from (name.id for name in names if isinstance(name.ctx, ast.Store))
            case ast.If(body=body):
                yield from defined_names(body)


def test_every_part_is_included_once():
    files = {path for path in PACKAGE.glob("kernel/*/*.py") if path.name != "__init__.py"}
    assert sorted(part for part in PARTS if "kernel" in part.relative_to(PACKAGE).parts) == sorted(files)


def test_no_top_level_name_is_defined_twice():
    counts = Counter(name for part in PARTS for name in defined_names(ast.parse(part.read_bytes()).body))
    assert {"Buffer", "SLACK", "Source", "build_trie"} <= counts.keys()
    assert [name for name, count in counts.items() if count > 1] == []
