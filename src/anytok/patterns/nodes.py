"""The tree of a pattern. Dialects, flags and Unicode properties are all resolved by the time it is built."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from anytok.unicode import CharSet


class Chars(Struct, frozen=True, cache_hash=True):
    """One character of a set."""

    charset: CharSet


class Sequence(Struct, frozen=True):
    items: tuple[Node, ...]


class Choice(Struct, frozen=True):
    """The first option that lets the whole pattern match."""

    options: tuple[Node, ...]


class Repeat(Struct, frozen=True):
    """`item`, from `least` to `most` times. Unless `most` is 1 or less, `item` must consume something."""

    item: Node
    least: int
    most: int | None
    greedy: bool = True


class Atomic(Struct, frozen=True):
    """The first match of `item`, never given back."""

    item: Node


class Look(Struct, frozen=True):
    """A test of the text ahead or behind. Anchors and word boundaries are built from it."""

    item: Node
    behind: bool = False
    negated: bool = False


class SearchStart(Struct, frozen=True):
    """The position at which the search for this match began."""


Node = Chars | Sequence | Choice | Repeat | Atomic | Look | SearchStart


def char(character: str) -> Chars:
    return Chars(((ord(character), ord(character)),))


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Sequence(nodes) | Choice(nodes):
            return nodes
        case Repeat(item) | Atomic(item) | Look(item):
            return (item,)
    return ()


def walk(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (current := pending.pop())
        pending += children(current)


def can_be_empty(node: Node) -> bool:
    """Whether the node can match without consuming, supposing that its look-arounds hold."""
    match node:
        case Chars():
            return False
        case Choice(options):
            return any(map(can_be_empty, options))
        case Look() | Repeat(least=0):
            return True
    return all(map(can_be_empty, children(node)))
