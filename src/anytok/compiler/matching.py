"""Stages that act on a pattern's matches."""

from array import array
from itertools import product
from operator import or_

from anytok._kernel import run_starts
from anytok.compiler.obstacles import SPACE, Obstacles
from anytok.compiler.run_map import EVERY_CHAR, RunMap, char_table
from anytok.compiler.stage import StagePlan
from anytok.kernel.tables import PatternTables, StageTables
from anytok.patterns import Automaton, Node, build_automaton, fallback_source
from anytok.patterns.automaton import DEAD, START
from anytok.spec.steps import Behavior
from anytok.support.memo import cached_property
from anytok.unicode import CODE_POINTS, CharSet

GAP, MATCH = 0, 1
# The pairs of neighbouring stretches that stay together, with True for a delimiter.
JOINED: dict[Behavior, list[tuple[bool, bool]]] = {
    "Removed": [],
    "Isolated": [],
    "MergedWithPrevious": [(False, True)],
    "MergedWithNext": [(True, False)],
    "Contiguous": [(False, False), (True, True)],
}


class Restarts:
    """What an automaton's search does at the position between two characters, by their classes."""

    def __init__(self, automaton: Automaton) -> None:
        moves, accepts, count = automaton.next, automaton.accepts, automaton.class_count
        space = automaton.classes[SPACE]
        # The classes that each state treats just as it does the end of the text. Bit `count + c` stands for a space
        # before class c, which a scan may read if it then gives the space back.
        like_end = []
        for row, accept in zip(moves, accepts, strict=True):
            ends = [row[right] == DEAD and accept[right] == accept[count] for right in range(count)]
            ends += [
                accept[space] == accept[count] and moves[row[space]][right] == DEAD and not accepts[row[space]][right]
                for right in range(count)
            ]
            like_end.append(sum(end << right for right, end in enumerate(ends)))
        # By the left class: the right classes before which every scan ends, so that the search starts afresh.
        self.before: list[int] = []
        # Whether a character can stand in a gap or a match that ends at such a position, or that starts there.
        self.lefts: list[list[int]] = []
        self.rights: list[list[int]] = []
        for kind in range(count):
            reached = {row[kind] for row in moves}
            self.before.append(-1)
            for state in reached:
                self.before[kind] &= like_end[state]
            alone = moves[START][kind]
            ends_match = any(accepts[state][count] for state in reached)
            self.lefts.append([GAP] * (not accepts[alone][count]) + [MATCH] * ends_match)
            self.rights.append([GAP] * (not all(accepts[alone])) + [MATCH] * (alone != DEAD))
        self.rights += [self.rights[space]] * count


class PatternStage(StagePlan):
    def __init__(self, pattern: Node) -> None:
        self.pattern = pattern
        self.automaton = build_automaton(pattern)

    @cached_property
    def classes(self) -> RunMap[int]:
        assert self.automaton is not None
        starts = run_starts(self.automaton.classes)
        return RunMap(starts, [self.automaton.classes[start] for start in starts])

    def pattern_tables(self) -> PatternTables:
        if self.automaton is None:
            return {"source": fallback_source(self.pattern), "classes": b"", "moves": b"", "row_length": 0}
        row_length = self.automaton.class_count + 1
        moves = array("I")
        for row, accepts in zip(self.automaton.next, self.automaton.accepts, strict=True):
            moves.extend(2 * state * row_length + accept for state, accept in zip([*row, DEAD], accepts, strict=True))
        return {"source": None, "classes": char_table(self.classes), "moves": moves.tobytes(), "row_length": row_length}

    def concerns(self) -> CharSet:
        if self.automaton is None:
            return EVERY_CHAR
        first_moves = self.automaton.next[START]
        opening = self.classes.map(lambda kind: first_moves[kind] != DEAD)
        runs = zip(opening.starts, [*opening.starts[1:], CODE_POINTS], opening.values, strict=True)
        return tuple((start, end - 1) for start, end, opens in runs if opens)


class Split(PatternStage):
    looks_past_spaces = True

    def __init__(self, pattern: Node, behavior: Behavior, invert: bool = False) -> None:
        super().__init__(pattern)
        self.joined = {(left ^ invert, right ^ invert) for left, right in JOINED[behavior]}
        self.dropped = {MATCH ^ invert} if behavior == "Removed" else set()

    def tables(self) -> StageTables:
        return {
            "kind": "split",
            "pattern": self.pattern_tables(),
            "joins": sum(1 << (2 * left + right) for left, right in self.joined),
            "drops": sum(1 << kind for kind in self.dropped),
        }

    def pull_back(self, obstacles: Obstacles) -> None:
        if self.automaton is None:
            obstacles.forbid_all()
            return
        restarts = Restarts(self.automaton)
        no_tail, no_head = obstacles.tails.nothing, obstacles.heads.nothing

        def blocked(left: tuple[int, int] | None, right: tuple[int, int] | None) -> bool:
            if left and right and not restarts.before[left[0]] >> right[0] & 1:
                return True
            for before, after in product(
                restarts.lefts[left[0]] if left else [None], restarts.rights[right[0]] if right else [None]
            ):
                # The mask of a character that is dropped, or that is not there, doesn't count.
                tail = left[1] if left and before not in self.dropped else 0
                head = right[1] if right and after not in self.dropped else 0
                runs_on = (before, after) == (GAP, GAP) or (before, after) in self.joined
                if tail & head if runs_on else tail & no_head or no_tail & head:
                    return True
            return False

        count, any_space = self.automaton.class_count, obstacles.heads.masks[SPACE]
        space_in_gap = restarts.rights[self.classes[SPACE]] == [GAP]

        def spaced(kind: int, mask: int) -> tuple[int, int]:
            # Later stages see the space before this character only if the two are surely in one gap.
            return count + kind, mask if space_in_gap and restarts.rights[kind] == [GAP] else any_space

        obstacles.restate(
            self.classes.combine(obstacles.tails.masks, lambda kind, mask: (kind, mask)),
            self.classes.combine(obstacles.heads.masks, lambda kind, mask: (kind, mask)),
            self.classes.combine(obstacles.spaced.masks, spaced),
            blocked,
        )


class Replace(PatternStage):
    def __init__(self, pattern: Node, content: str) -> None:
        super().__init__(pattern)
        self.content = content

    def tables(self) -> StageTables:
        return {"kind": "replace", "pattern": self.pattern_tables(), "content": self.content.encode()}

    def pull_back(self, obstacles: Obstacles) -> None:
        if self.automaton is None:
            obstacles.forbid_all()
            return
        restarts = Restarts(self.automaton)
        bits = [obstacles.new_bit() for _ in restarts.before]
        unfinished = [sum(bit for kind, bit in enumerate(bits) if not before >> kind & 1) for before in restarts.before]
        used = sum(bit for bit in bits if any(bit & mask for mask in unfinished))
        for side, stretches, edge, own in (
            (obstacles.tails, restarts.lefts, self.content[-1:], unfinished),
            (obstacles.heads, restarts.rights[: len(bits)], self.content[:1], [bit & used for bit in bits]),
        ):
            replaced = side.of_edge(edge)
            added = [mask | (replaced if MATCH in kinds else 0) for mask, kinds in zip(own, stretches, strict=True)]
            side.masks = side.masks.combine(self.classes.map(added.__getitem__), or_)
