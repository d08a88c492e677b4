"""The files of a folder, as git sees them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from typing import Any

# Says whether a path is ignored, is included again, or is not mentioned. A folder's path ends with "/".
Rule = Callable[[str], bool | None]
_AT_ANY_DEPTH = "^(?:.+/)?"


def tree_files(folder: str) -> Iterator[os.DirEntry[str]]:
    """In order of name, without hidden files and those that a .gitignore names. Links to folders are not followed."""
    real = os.path.realpath(folder).replace(os.sep, "/").rstrip("/") + "/"
    above = [real[: at + 1] for at, char in enumerate(real) if char == "/"]
    root = max((at for at, path in enumerate(above) if os.path.exists(f"{path}.git")), default=len(above) - 1)
    rules = _rules(above[root], ".git/info/exclude") + [rule for path in above[root:-1] for rule in _rules(path)]
    # Whoever names an ignored folder wants to see into it.
    if any(_is_ignored(path, rules) for path in above[root + 1 :]):
        rules = []
    return _walk(folder, real, rules)


def _walk(folder: str, real: str, rules: list[Rule]) -> Iterator[os.DirEntry[str]]:
    entries = {entry.name: entry for entry in os.scandir(folder)}
    if ".gitignore" in entries:
        rules = rules + _rules(real)
    subfolders = []
    for name in sorted(entries):
        entry = entries[name]
        is_folder = entry.is_dir(follow_symlinks=False)
        if name.startswith(".") or (rules and _is_ignored(real + name + "/" * is_folder, rules)):
            continue
        if is_folder:
            subfolders.append(entry)
        elif entry.is_file():
            yield entry
    for entry in subfolders:
        yield from _walk(entry.path, f"{real}{entry.name}/", rules)


def _is_ignored(path: str, rules: list[Rule]) -> bool:
    for rule in reversed(rules):
        if (verdict := rule(path)) is not None:
            return verdict
    return False


def _rules(base: str, name: str = ".gitignore") -> list[Rule]:
    """The rule of the file `name` in the folder `base`, if it has any patterns."""
    if not os.path.isfile(base + name):
        return []
    with open(base + name, encoding="utf-8-sig", errors="surrogateescape") as file:
        lines = [line for line in file.read().split("\n") if line.strip() and not line.startswith("#")]
    if not lines:
        return []
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in lines:
        try:
            # The folder itself is not ignored by `folder/**`, so a later line may include some of its files again.
            patterns += GitIgnoreSpec.from_lines([re.sub(r"/\*\*\s*$", "/**/*", line)], backend="simple").patterns
        except (ValueError, re.error):
            continue  # as git does
    spec = GitIgnoreSpec(patterns, backend="simple")
    # Most paths match no pattern, which one search finds out far sooner than one for each.
    sources = [pattern.regex.pattern.replace("?P<ps_d>", "?:") for pattern in patterns if pattern.regex]
    anywhere = [source.removeprefix(_AT_ANY_DEPTH) for source in sources if source.startswith(_AT_ANY_DEPTH)]
    others = [source for source in sources if not source.startswith(_AT_ANY_DEPTH)]
    may_match = re.compile("|".join([f"(?:^|/)(?:{'|'.join(anywhere) or '(?!)'})", *others])).search

    def rule(path: str) -> bool | None:
        relative = path[len(base) :]
        return spec.check_file(relative).include if path.startswith(base) and relative and may_match(relative) else None

    return [rule]
