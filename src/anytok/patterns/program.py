"""A pattern as a nondeterministic program over classes of characters.

A set of classes is an int with one bit for each. The bit after the last class stands for the end of input.
"""

from collections.abc import Iterable

from anytok import limits
from anytok.patterns.nodes import Atomic, Chars, Choice, Look, Node, Repeat, Sequence, walk
from anytok.unicode import CODE_POINTS

ACCEPT = 0


class InexpressibleError(Exception):
    """No automaton within the limits expresses the pattern."""


class Alphabet:
    """The coarsest classes of code points that a pattern's sets tell apart."""

    def __init__(self, node: Node) -> None:
        sets = list(dict.fromkeys(part for part in walk(node) if isinstance(part, Chars)))
        if len(sets) > limits.MAX_AUTOMATON_STATES:
            raise InexpressibleError
        # At each edge, a bit for every set that begins or ends there.
        edges = {0: 0, CODE_POINTS: 0}
        for index, chars in enumerate(sets):
            bit = 1 << index
            for first, last in chars.charset:
                edges[first] = edges.get(first, 0) ^ bit
                edges[last + 1] = edges.get(last + 1, 0) ^ bit

        self.run_edges = sorted(edges)
        self.run_classes = []
        class_of: dict[int, int] = {}
        inside = 0
        for edge in self.run_edges[:-1]:
            inside ^= edges[edge]
            self.run_classes.append(class_of.setdefault(inside, len(class_of)))

        self.size = len(class_of)
        if self.size > limits.MAX_AUTOMATON_CLASSES:
            raise InexpressibleError
        self.anything = (2 << self.size) - 1
        self.classes = {
            chars: sum(1 << number for members, number in class_of.items() if members >> index & 1)
            for index, chars in enumerate(sets)
        }


class Program:
    """Each instruction tests the next character, then either consumes it or offers other instructions, best first."""

    def __init__(self, node: Node, alphabet: Alphabet) -> None:
        self.alphabet = alphabet
        self.work = 0
        self.instructions: list[tuple[int, bool, tuple[int, ...]]] = [(alphabet.anything, False, ())]
        self.start = self._compile(node, ACCEPT)

    def spend(self, work: int) -> None:
        self.work += work
        if self.work > limits.MAX_AUTOMATON_WORK:
            raise InexpressibleError

    def advance(self, threads: tuple[int, ...]) -> tuple[list[tuple[int, ...]], int]:
        """Runs threads, best first, over one character: their successors for each class, and the classes that accept.

        A thread that accepts ends all the worse ones, which a backtracking matcher would never try.
        """
        successors: list[dict[int, None]] = [{} for _ in range(self.alphabet.size)]
        accepting = 0
        visited: dict[int, int] = {}
        pending = [(thread, self.alphabet.anything) for thread in reversed(threads)]
        work = len(successors)
        while pending:
            work += 1
            address, classes = pending.pop()
            test, consumes, targets = self.instructions[address]
            seen = visited.get(address, 0)
            classes &= test & ~(seen | accepting)
            if not classes:
                continue
            visited[address] = seen | classes
            if address == ACCEPT:
                accepting |= classes
            elif consumes:
                work += classes.bit_count()
                while classes:
                    number = classes.bit_length() - 1
                    successors[number][targets[0]] = None
                    classes ^= 1 << number
            else:
                pending += [(target, classes) for target in reversed(targets)]
        self.spend(work)
        return [tuple(targets) for targets in successors], accepting

    def _emit(self, test: int, consumes: bool, targets: Iterable[int]) -> int:
        self.instructions.append((test, consumes, tuple(targets)))
        return len(self.instructions) - 1

    def _compile(self, node: Node, then: int) -> int:
        """The address of instructions that match `node` and go on to `then`."""
        self.spend(4)
        match node:
            case Chars():
                return self._emit(self.alphabet.classes[node], True, [then])
            case Sequence(items):
                for item in reversed(items):
                    then = self._compile(item, then)
                return then
            case Choice(options):
                return self._emit(self.alphabet.anything, False, [self._compile(option, then) for option in options])
            case Look():
                return self._emit(self._next_character_test(node), False, [then])
            case Repeat():
                return self._compile_repeat(node, then, early_exit=then)
            case Atomic(Repeat(Chars() as chars, greedy=True) as repeat):
                # A possessive repeat stops short of its most only where it cannot go on.
                return self._compile_repeat(repeat, then, early_exit=self._compile(Look(chars, negated=True), then))
            case Atomic(Chars() as chars):
                return self._compile(chars, then)
        raise InexpressibleError

    def _compile_repeat(self, repeat: Repeat, then: int, early_exit: int) -> int:
        anything, order = self.alphabet.anything, 1 if repeat.greedy else -1
        if repeat.most is None:
            then = self._emit(anything, False, ())
            self.instructions[then] = (anything, False, (self._compile(repeat.item, then), early_exit)[::order])
        else:
            for _ in range(repeat.most - repeat.least):
                then = self._emit(anything, False, (self._compile(repeat.item, then), early_exit)[::order])
        for _ in range(repeat.least):
            then = self._compile(repeat.item, then)
        return then

    def _next_character_test(self, node: Node) -> int:
        """The classes before which `node` matches, if the next character alone decides that."""
        self.spend(1)
        match node:
            case Chars():
                return self.alphabet.classes[node]
            case Look(item, behind=False, negated=negated):
                return self._next_character_test(item) ^ (self.alphabet.anything if negated else 0)
            case Repeat(item, least=1):
                return self._next_character_test(item)
            case Choice(options):
                test = 0
                for option in options:
                    test |= self._next_character_test(option)
                return test
        raise InexpressibleError
