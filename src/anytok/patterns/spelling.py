"""Spells a pattern for the `regex` package."""

from anytok.patterns.nodes import Atomic, Chars, Choice, Look, Node, Repeat, SearchStart, Sequence
from anytok.unicode import CharSet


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
    ranges = (_spell(first) if first == last else f"{_spell(first)}-{_spell(last)}" for first, last in charset)
    return f"[{''.join(ranges)}]"


def _spell(code_point: int) -> str:
    return f"\\u{code_point:04x}" if code_point <= 0xFFFF else f"\\U{code_point:08x}"
