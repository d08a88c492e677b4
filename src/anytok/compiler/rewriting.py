"""Stages that rewrite text character by character or at its ends."""

from array import array
from collections.abc import Mapping

from anytok._kernel import SAME_CHAR_BYTE
from anytok.compiler.obstacles import Obstacles, Side
from anytok.compiler.run_map import EVERY_CHAR, char_table, from_ranges, from_set
from anytok.compiler.stage import CLOSES, OPENS, STARTS_TEXT, StagePlan
from anytok.errors import UnsupportedError
from anytok.kernel.tables import StageTables
from anytok.spec.byte_alphabet import ALPHABET
from anytok.unicode import CharSet, charset_of, complement, union

MOST_REPLACEMENT_BYTES = 255


class CharMap(StagePlan):
    """Replaces each character of some ranges (first, last, replacement)."""

    def __init__(self, ranges: list[tuple[int, int, str]]) -> None:
        self.ranges = ranges

    @classmethod
    def of(cls, table: Mapping[int, str]) -> "CharMap":
        return cls([(char, char, replacement) for char, replacement in table.items()])

    @classmethod
    def uniform(cls, *rules: tuple[CharSet, str]) -> "CharMap":
        return cls([(first, last, replacement) for chars, replacement in rules for first, last in chars])

    def encode(self, replacement: str) -> bytes:
        return replacement.encode()

    def tables(self) -> StageTables:
        pool = bytearray(1)
        places: dict[str, int] = {}
        for _, _, replacement in self.ranges:
            if replacement not in places:
                places[replacement] = len(pool)
                encoded = self.encode(replacement)
                if len(encoded) > MOST_REPLACEMENT_BYTES:
                    raise UnsupportedError(f"a character is replaced by more than {MOST_REPLACEMENT_BYTES} bytes")
                pool += bytes([len(encoded)]) + encoded
        entries = from_ranges([(first, last, places[replacement]) for first, last, replacement in self.ranges], 0)
        return {"kind": "char_map", "chars": char_table(entries), "replacements": bytes(pool)}

    def pull_back(self, obstacles: Obstacles) -> None:
        for side, edge in ((obstacles.tails, -1), (obstacles.heads, 0)):
            masks = side.of_edges([new for _, _, new in self.ranges], edge)
            side.replace([(first, last, mask) for (first, last, _), mask in zip(self.ranges, masks, strict=True)])

    def concerns(self) -> CharSet:
        return union([(first, last) for first, last, _ in self.ranges])


class SpaceAround(CharMap):
    """Puts a space on each side of some characters."""

    def __init__(self, chars: CharSet) -> None:
        super().__init__([(first, last, " ") for first, last in chars])

    def encode(self, replacement: str) -> bytes:
        return b" " + SAME_CHAR_BYTE + b" "


class SpellBytes(StagePlan):
    def tables(self) -> StageTables:
        return {"kind": "spell_bytes", "alphabet": array("I", map(ord, ALPHABET)).tobytes()}

    def pull_back(self, obstacles: Obstacles) -> None:
        self._pull_back_side(obstacles.tails, ALPHABET[0x80:0xC0])
        self._pull_back_side(obstacles.heads, ALPHABET[0xC2:0xF5])

    @staticmethod
    def _pull_back_side(side: Side, beyond_ascii: str) -> None:
        ascii_ranges = [(byte, byte, side.of_edge(ALPHABET[byte])) for byte in range(0x80)]
        side.masks = from_ranges(ascii_ranges, side.over(charset_of(map(ord, beyond_ascii))))


class Affix(StagePlan):
    """Puts `content` before each piece, or after it."""

    def __init__(self, content: str, after: bool = False, unless_present: bool = False, first_only: bool = False):
        self.content, self.after, self.unless_present, self.first_only = content, after, unless_present, first_only
        self.used_flags = (CLOSES if after else OPENS) | (STARTS_TEXT if first_only else 0)

    def tables(self) -> StageTables:
        content = self.content.encode()
        return {
            "kind": "affix",
            "content": content + bytes(8),
            "size": len(content),
            "after": self.after,
            "unless_present": self.unless_present,
            "first_only": self.first_only,
        }

    def pull_back(self, obstacles: Obstacles) -> None:
        bit = obstacles.new_bit()
        inner, outer = (obstacles.tails, obstacles.heads) if self.after else (obstacles.heads, obstacles.tails)
        outer.nothing |= bit
        inner.add(complement(charset_of([ord(self.content[0])])) if self.unless_present else EVERY_CHAR, bit)


class Strip(StagePlan):
    def __init__(self, chars: CharSet, left: bool, right: bool) -> None:
        self.chars, self.left, self.right = chars, left, right
        self.used_flags = (OPENS if left else 0) | (CLOSES if right else 0)

    def tables(self) -> StageTables:
        return {"kind": "strip", "chars": char_table(from_set(self.chars)), "left": self.left, "right": self.right}

    def pull_back(self, obstacles: Obstacles) -> None:
        # With no cut after a strippable character, a run at either end lies within the outermost chunk.
        bit = obstacles.forbid(self.chars, EVERY_CHAR)
        obstacles.heads.nothing |= bit
        if self.left:
            obstacles.tails.nothing |= obstacles.forbid((), self.chars)
        if self.right:
            obstacles.heads.add(self.chars, obstacles.heads.nothing & ~bit)
