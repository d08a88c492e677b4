"""Spells a pattern for the `regex` package."""

from anytok.patterns.nodes import Atomic, Chars, Choice, Look, Node, Repeat, SearchStart, Sequence
from anytok.unicode import CharSet

BRANCHES = 6
LEAF_RANGES = 24


def fallback_source(node: Node) -> str:
    """The source for `fallback.find_spans`. It names no property, so the package's Unicode version plays no part."""
    match node:
        case Chars(charset):
            return _spell_set(charset) if charset else "(?!)"
        case Sequence(items):
            return "".join(map(fallback_source, items))
        case Choice(options):
            return f"(?:{'|'.join(map(fallback_source, options))})" if options else "(?!)"
        case Repeat(item, least, most, greedy):
            return f"(?:{fallback_source(item)}){{{least},{'' if most is None else most}}}{'' if greedy else '?'}"
        case Atomic(item):
            return f"(?>{fallback_source(item)})"
        case Look(item, behind, negated):
            return f"(?{'<' if behind else ''}{'!' if negated else '='}{fallback_source(item)})"
        case SearchStart():
            return r"\G"


def _spell_set(charset: CharSet) -> str:
    """The package tries a set's ranges one by one, so a large set is spelt as a search tree of intersections."""
    if len(charset) <= LEAF_RANGES:
        return f"[{''.join(_spell_range(first, last) for first, last in charset)}]"
    size = -(-len(charset) // BRANCHES)
    parts = [charset[start : start + size] for start in range(0, len(charset), size)]
    return f"[{''.join(f'[{_spell_range(part[0][0], part[-1][1])}&&{_spell_set(part)}]' for part in parts)}]"


def _spell_range(first: int, last: int) -> str:
    return _spell(first) if first == last else f"{_spell(first)}-{_spell(last)}"


def _spell(code_point: int) -> str:
    needs_escape = code_point < 0x80 or 0xD800 <= code_point <= 0xDFFF
    return f"\\u{code_point:04x}" if needs_escape else chr(code_point)
