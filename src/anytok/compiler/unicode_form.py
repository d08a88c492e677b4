"""The stage for Unicode's normalization forms."""

from array import array

from anytok._kernel import UNICODE_FORM_FIELDS, build_pair_table
from anytok.compiler.obstacles import SPACE, Obstacles
from anytok.compiler.run_map import EVERY_CHAR, all_bits, char_table, from_chars, from_set
from anytok.compiler.stage import StagePlan
from anytok.kernel.tables import StageTables
from anytok.spec import steps
from anytok.unicode import CharSet, charset_of, normalization, union

UNSTABLE, JOINS_PREVIOUS, DECOMPOSITION_SHIFT = UNICODE_FORM_FIELDS

SYLLABLES: CharSet = ((0xAC00, 0xD7A3),)
LEADING_JAMOS: CharSet = ((0x1100, 0x1112),)
LATER_JAMOS: CharSet = ((0x1161, 0x1175), (0x11A8, 0x11C2))


class UnicodeForm(StagePlan):
    looks_past_spaces = True

    def __init__(self, step: steps.UnicodeForm) -> None:
        data = normalization(step.unicode_version)
        self.composes = step.form.endswith("C")
        self.decompositions = data.compatible if "K" in step.form else data.canonical
        self.classes = data.combining_class
        self.compositions = data.compositions if self.composes else {}
        self.seconds = {second for _, second in self.compositions}
        if self.composes:
            self.seconds.update(*(range(first, last + 1) for first, last in LATER_JAMOS))
        # Characters that decompose and don't come back. A composite that holds one doesn't either.
        restored = {
            char for char in self.compositions.values() if self.decompositions[char] == data.canonical.get(char)
        }
        self.changed = self.decompositions.keys() - restored
        dependent = self.classes.keys() | self.seconds
        # Characters whose result can depend on what precedes them.
        self.joining = dependent | {char for char, parts in self.decompositions.items() if ord(parts[0]) in dependent}

    def tables(self) -> StageTables:
        pool = array("I", [0])
        entries = dict(self.classes)
        for char, parts in self.decompositions.items():
            entries[char] = entries.get(char, 0) | len(pool) << DECOMPOSITION_SHIFT
            pool.extend([len(parts), *map(ord, parts)])
        for char in self.changed | (self.joining - self.classes.keys()):
            entries[char] = entries.get(char, 0) | UNSTABLE
        for char in self.seconds:
            entries[char] = entries.get(char, 0) | UNSTABLE | JOINS_PREVIOUS
        return {
            "kind": "unicode_form",
            "chars": char_table(from_chars(entries, 0), from_set(SYLLABLES, 0 if self.composes else UNSTABLE)),
            "decompositions": pool.tobytes(),
            "compositions": build_pair_table(self.compositions),
            "composes": self.composes,
        }

    def pull_back(self, obstacles: Obstacles) -> None:
        tails, heads = obstacles.tails, obstacles.heads
        hangul = union(SYLLABLES, LEADING_JAMOS, LATER_JAMOS)
        joining = charset_of(self.joining)
        composites = set(self.compositions.values())
        # After a joining character the text may end in any mark, or in any composite.
        after_joining = tails.over(union(joining, charset_of(composites), SYLLABLES if self.composes else ()))
        for side, edge in ((tails, -1), (heads, 0), (obstacles.spaced, 0)):
            side.add(hangul, side.over(hangul))
            # The masks of each character together with the composites that start with it.
            family: dict[int, int] = {}
            for char, mask in zip(composites, side.masks.at(composites), strict=True):
                root = ord(self.decompositions[char][0])
                family[root] = family.get(root, 0) | mask | side.masks[root]
            masks = {} if side is tails else dict(family)
            if side is tails and self.composes:
                for char in self.changed:
                    parts = map(ord, self.decompositions[char])
                    masks[char] = all_bits(family.get(part) or side.masks[part] for part in parts)
            else:
                edges = [ord(parts[edge]) for parts in self.decompositions.values()]
                masks.update(zip(self.decompositions, map(family.get, edges, side.masks.at(edges)), strict=True))
            side.assign(masks)
        tails.add(joining, after_joining)
        obstacles.spaced.add(joining, heads.masks[SPACE] | obstacles.spaced.unknown())
        obstacles.forbid(EVERY_CHAR, joining)

    def concerns(self) -> CharSet:
        return union(charset_of(self.changed | self.joining), () if self.composes else SYLLABLES)
