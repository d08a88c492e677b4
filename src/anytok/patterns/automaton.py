"""Compiles a pattern to the smallest deterministic automaton that finds the match a backtracking engine would."""

from itertools import pairwise

from msgspec import Struct

from anytok import limits
from anytok.patterns.nodes import Node, can_be_empty
from anytok.patterns.program import Alphabet, InexpressibleError, Program

DEAD = 0
START = 1


class Automaton(Struct, frozen=True):
    """Matches at one position. Start in state 1 and run until state 0: the match ends at the last accept.

    `classes` maps each code point to its class, and `next[state][c]` is the state after a character of class `c`.
    `accepts[state][c]` says that a match ends before that character; there, `c == class_count` is the end of input.
    """

    classes: bytes
    class_count: int
    next: list[list[int]]
    accepts: list[list[bool]]


def build_automaton(node: Node) -> Automaton | None:
    """None if the pattern can match the empty string, needs more context than the next character, or is too big."""
    if can_be_empty(node):
        return None
    try:
        alphabet = Alphabet(node)
        moves, accepting = _determinize(Program(node, alphabet))
    except InexpressibleError:
        return None
    return _merge_classes(alphabet, *_merge_states(moves, accepting))


def _determinize(program: Program) -> tuple[list[list[int]], list[int]]:
    """Each state is a list of threads in order of priority. Returns its moves, and its accepting classes as bits."""
    states: list[tuple[int, ...]] = [(), (program.start,)]
    numbers = {threads: number for number, threads in enumerate(states)}
    moves, accepting = [], []
    for threads in states:
        successors, accepted = program.advance(threads)
        for successor in successors:
            if successor not in numbers:
                numbers[successor] = len(states)
                states.append(successor)
        if len(states) > limits.MAX_AUTOMATON_STATES:
            raise InexpressibleError
        moves.append([numbers[successor] for successor in successors])
        accepting.append(accepted)
    return moves, accepting


def _merge_states(moves: list[list[int]], accepting: list[int]) -> tuple[list[list[int]], list[int]]:
    block_of = _equivalence_blocks(moves, accepting)
    # The start keeps its own row even if the pattern never matches and so it is as good as dead.
    numbers = {block_of[START]: START, block_of[DEAD]: DEAD}
    kept = [DEAD, START]
    for state in kept:
        for target in moves[state]:
            if block_of[target] not in numbers:
                numbers[block_of[target]] = len(kept)
                kept.append(target)
    merged = [[numbers[block_of[target]] for target in moves[state]] for state in kept]
    return merged, [accepting[state] for state in kept]


def _equivalence_blocks(moves: list[list[int]], accepting: list[int]) -> list[int]:
    """Hopcroft's algorithm: a number for each state, shared by the states that no text tells apart."""
    arrivals: list[list[tuple[int, int]]] = [[] for _ in moves]
    for state, row in enumerate(moves):
        for char_class, target in enumerate(row):
            arrivals[target].append((char_class, state))
    first_blocks: dict[int, int] = {}
    block_of = [first_blocks.setdefault(accepted, len(first_blocks)) for accepted in accepting]
    blocks: list[set[int]] = [set() for _ in first_blocks]
    for state, block in enumerate(block_of):
        blocks[block].add(state)

    pending = list(range(len(blocks)))
    while pending:
        sources: dict[int, list[int]] = {}
        for target in blocks[pending.pop()]:
            for char_class, state in arrivals[target]:
                sources.setdefault(char_class, []).append(state)
        for states in sources.values():
            parts: dict[int, set[int]] = {}
            for state in states:
                parts.setdefault(block_of[state], set()).add(state)
            for block, part in parts.items():
                if len(part) == len(blocks[block]):
                    continue
                smaller = part if 2 * len(part) <= len(blocks[block]) else blocks[block] - part
                blocks[block] -= smaller
                for state in smaller:
                    block_of[state] = len(blocks)
                pending.append(len(blocks))
                blocks.append(smaller)
    return block_of


def _merge_classes(alphabet: Alphabet, moves: list[list[int]], accepting: list[int]) -> Automaton:
    accepts = [[bool(accepted >> bit & 1) for bit in range(alphabet.size + 1)] for accepted in accepting]
    numbers: dict[tuple[int, ...], int] = {}
    renumbered = [numbers.setdefault(column, len(numbers)) for column in zip(*moves, *accepts, strict=False)]
    kept = [renumbered.index(number) for number in range(len(numbers))]
    spelt = [bytes([number]) for number in renumbered]
    runs = zip(alphabet.run_classes, pairwise(alphabet.run_edges), strict=True)
    return Automaton(
        classes=b"".join([spelt[char_class] * (end - start) for char_class, (start, end) in runs]),
        class_count=len(kept),
        next=[[row[char_class] for char_class in kept] for row in moves],
        accepts=[[row[char_class] for char_class in (*kept, alphabet.size)] for row in accepts],
    )
