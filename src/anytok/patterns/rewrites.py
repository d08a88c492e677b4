"""Finds the shapes that fancy-regex rewrites into something that matches differently.

Whether it rewrites one depends on how it divides the pattern between its two engines, so these shapes are refused.
"""

from anytok.patterns.nodes import Atomic, Chars, Choice, Look, Node, Repeat, Sequence, can_be_empty, children, walk
from anytok.unicode import intersection, union


def unsound_rewrite(pattern: Node) -> str | None:
    """A description of the first such shape, if there is one."""
    for node in walk(_simplified(pattern)):
        match node:
            case Choice(options) if _shares_ambiguous_prefix([_items(option) for option in options]):
                return "options that all begin with the same part of varying length"
            case Sequence(items):
                for left, middle, right in zip(items, items[1:], items[2:], strict=False):
                    if _is_interrupted_loop(left, middle, right) and not _is_plain(middle, right):
                        return "two repeats of one thing around an optional part"
            case Repeat(Sequence((left, middle, right)), most=None) if _is_interrupted_loop(left, middle, right):
                return "a repeat of two repeats of one thing around an optional part"
            case Repeat(Sequence((left, Repeat(Sequence((_, right)), 0, 1))), most=None) if _same_loop(left, right):
                return "a repeat of two repeats of one thing, the second in an optional part"
    return None


def _items(node: Node) -> tuple[Node, ...]:
    return node.items if isinstance(node, Sequence) else (node,)


def _simplified(node: Node) -> Node:
    """The node without the differences of spelling that the reference sees through."""
    parts = [_simplified(child) for child in children(node)]
    match node:
        case Sequence():
            items = tuple(item for part in parts for item in _items(part))
            return items[0] if len(items) == 1 else Sequence(items)
        case Choice():
            return Choice(tuple(parts))
        case Repeat(most=0):
            return Sequence(())
        case Repeat(least=1, most=1):
            return parts[0]
        case Repeat(_, least, most, greedy):
            match parts[0]:
                case Repeat(item, 0 | 1 as inner, 1 | None as top, True) if greedy and least < 2 and most in (1, None):
                    return Repeat(item, least * inner, most and top)
            return Repeat(parts[0], least, most, greedy or least == most)
        case Atomic():
            return Atomic(parts[0])
        case Look(_, behind, negated):
            return Look(parts[0], behind, negated)
    return node


def _same_loop(left: Node, right: Node) -> bool:
    match left, right:
        case Repeat(first, 0 | 1, None, True), Repeat(second, 0 | 1, None, True):
            return first == second
    return False


def _is_interrupted_loop(left: Node, middle: Node, right: Node) -> bool:
    return isinstance(middle, Repeat) and middle.least == 0 and _same_loop(left, right)


def _is_plain(middle: Node, right: Node) -> bool:
    r"""Whether an interrupted loop is like `\d+\.?\d*`, which means the same when rewritten."""
    return isinstance(middle, Repeat) and middle.greedy and can_be_empty(right)


def _has_one_length(node: Node) -> bool:
    return not any(
        isinstance(part, Choice) or (isinstance(part, Repeat) and part.least != part.most) for part in walk(node)
    )


def _shares_ambiguous_prefix(options: list[tuple[Node, ...]]) -> bool:
    """Taking a shared prefix out of the options changes which one wins, unless it can end in only one place."""
    for index, column in enumerate(zip(*options, strict=False)):
        if len(set(column)) > 1:
            break
        if not _has_one_length(column[0]) and not all(_stops(column[0], items[index + 1 :]) for items in options):
            return True
    return False


def _stops(loop: Node, rest: tuple[Node, ...]) -> bool:
    """Whether `loop` repeats one set, and `rest` must begin with a character outside it."""
    if not (isinstance(loop, Repeat) and isinstance(loop.item, Chars)):
        return False
    sets = []
    for item in rest:
        sets += [part.charset for part in walk(item) if isinstance(part, Chars)]
        if not can_be_empty(item):
            return not intersection(union(*sets), loop.item.charset)
    return False
