"""The files of a folder, as git sees them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator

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
    patterns = list(filter(None, map(_pattern, reversed(lines))))
    # Most paths match no pattern, which one search finds out far sooner than one for each.
    sources = [regex.pattern for regex, _, _ in patterns]
    anywhere = [source.removeprefix(_AT_ANY_DEPTH) for source in sources if source.startswith(_AT_ANY_DEPTH)]
    others = [source for source in sources if not source.startswith(_AT_ANY_DEPTH)]
    may_match = re.compile("|".join([f"(?:^|/)(?:{'|'.join(anywhere) or '(?!)'})", *others])).search

    def rule(path: str) -> bool | None:
        if path.startswith(base) and may_match(relative := path[len(base) :].rstrip("/")):
            for regex, ignores, needs_folder in patterns:
                if regex.fullmatch(relative) and (path.endswith("/") or not needs_folder):
                    return ignores
        return None

    return [rule]


def _pattern(line: str) -> tuple[re.Pattern[str], bool, bool] | None:
    """What matches a path itself, whether that is then ignored, and whether it must be a folder.

    pathspec also lets a pattern decide on all that is below a path, where git asks again at each level.
    """
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    needs_folder = line.rstrip(" ").endswith("/")
    glob = re.sub(r"/\*\* *$", "/**/*", line.rstrip(" ")[:-1] if needs_folder else line)
    try:
        source, ignores = GitIgnoreSpecPattern.pattern_to_regex(glob)
        if source is None:
            return None
        return re.compile(".+" if source == "." else source.replace("?P<ps_d>", "?:")), bool(ignores), needs_folder
    except (ValueError, re.error):
        return None  # Git passes over what is no pattern.
