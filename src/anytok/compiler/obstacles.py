"""The proof of where text can be cut.

A cut between two characters is sound if, in every context, encoding the two sides apart gives the same tokens. The
proof runs backwards from the model through the stages. At each point it holds, for the text as it is there, a mask
for each character as a tail (left of a position) and as a head (right of it). Each bit is one reason why a cut might
fail, so two characters can be cut apart when their masks share no bit. A stage restates the masks for its input and
adds its own reasons. More bits are always safe.

"Nothing" has masks too. It is what a character faces at the true edge of a piece, where the kernel, which sees only
a cut, would leave out steps such as a prefix.

One cut needs a look further ahead: that before the last space of an indentation, which is sound only if a word
follows. So a third set of masks gives, for each character, the head mask of a space before it. A stage that does not
work those out leaves them to be the same as any space's.
"""

from collections.abc import Callable, Collection, Hashable, Iterable
from operator import or_
from typing import TypeVar

from anytok._kernel import KINDS_PAST_ASCII, adjacent_kinds
from anytok.compiler.run_map import EVERY_CHAR, RunMap, all_bits, char_table, from_ranges, from_set
from anytok.kernel.tables import CutTables, Table
from anytok.unicode import CharSet, contains

Key = TypeVar("Key", bound=Hashable)

# Tokens' adjacent pairs are recorded by kind: each ASCII character, SentencePiece's space marker, and all the rest.
SPACE = 0x20
MARKER = "▁"
MARKER_KIND, OTHER_KIND = KINDS_PAST_ASCII
KIND_COUNT = OTHER_KIND + 1
KINDS = from_ranges([*((char, char, char) for char in range(128)), (ord(MARKER), ord(MARKER), MARKER_KIND)], OTHER_KIND)
# The kernel's classes are bytes, and the last allows no cut.
UNCUT_CLASS = 255


class Side:
    """The masks of all characters, and of nothing, on one side of a position."""

    def __init__(self) -> None:
        self.masks = RunMap([0], [0])
        self.nothing = 0

    def add(self, chars: CharSet, mask: int) -> None:
        if mask and chars:
            self.masks = self.masks.combine(from_set(chars, mask), or_)

    def add_everywhere(self, mask: int) -> None:
        self.masks = self.masks.map(mask.__or__)
        self.nothing |= mask

    def over(self, chars: CharSet) -> int:
        return all_bits(self.masks.within(chars))

    def unknown(self) -> int:
        """The mask for when anything or nothing may be there."""
        return all_bits(self.masks.values) | self.nothing

    def of_edge(self, char: str) -> int:
        """The mask of a replacement's edge character, which is empty if there is no replacement."""
        return self.masks[ord(char)] if char else self.unknown()

    def of_edges(self, replacements: Collection[str], edge: int) -> list[int]:
        """The mask of each replacement's first character (`edge` 0) or last (-1)."""
        unknown, masks = self.unknown(), self.masks.at([ord(new[edge]) if new else 0 for new in replacements])
        return [mask if new else unknown for new, mask in zip(replacements, masks, strict=True)]

    def assign(self, masks: dict[int, int]) -> None:
        """Set some characters' masks. Most stay as they are, and skipping those is quicker."""
        before = self.masks.at(masks)
        self.replace([(char, char, new) for (char, new), old in zip(masks.items(), before, strict=True) if new != old])

    def replace(self, ranges: Iterable[tuple[int, int, int]]) -> None:
        self.masks = self.masks.overlaid(from_ranges(ranges, None))


class Obstacles:
    def __init__(self) -> None:
        self.tails, self.heads, self.spaced = Side(), Side(), Side()
        self._bit_count = 0

    def new_bit(self) -> int:
        self._bit_count += 1
        return 1 << (self._bit_count - 1)

    def forget_spaced(self) -> None:
        self.spaced.masks = RunMap([0], [self.heads.masks[SPACE]])

    def forbid(self, left: CharSet, right: CharSet) -> int:
        """Forbid cuts between these characters, and return the bit that says so."""
        bit = self.new_bit()
        self.tails.add(left, bit)
        self.heads.add(right, bit)
        self.spaced.add_everywhere(bit if contains(right, SPACE) else 0)
        return bit

    def forbid_all(self) -> None:
        bit = self.new_bit()
        self.tails.add_everywhere(bit)
        self.heads.add_everywhere(bit)
        self.spaced.add_everywhere(bit)

    def forbid_kinds(self, adjacent: Table) -> None:
        """Forbid the pairs of kinds that a square table marks."""
        bits = [self.new_bit() for _ in range(KIND_COUNT)]
        rows = [
            sum(bit for bit, marked in zip(bits, adjacent[start : start + KIND_COUNT], strict=True) if marked)
            for start in range(0, KIND_COUNT**2, KIND_COUNT)
        ]
        used = all_bits(rows)
        self.tails.masks = self.tails.masks.combine(KINDS.map(rows.__getitem__), or_)
        self.heads.masks = self.heads.masks.combine(KINDS.map(lambda kind: bits[kind] & used), or_)
        self.spaced.add_everywhere(bits[SPACE] & used)

    def forbid_within(self, strings: list[bytes]) -> None:
        self.forbid_kinds(adjacent_kinds(strings, MARKER.encode()))

    def restate(
        self,
        lefts: RunMap[Key],
        rights: RunMap[Key],
        spaced: RunMap[Key],
        blocked: Callable[[Key | None, Key | None], bool],
    ) -> None:
        """Start afresh from a test of each pair of keys, where None is nothing."""
        right_keys: list[Key | None] = [None, *dict.fromkeys(rights.values + spaced.values)]
        bits = {key: 1 << index for index, key in enumerate(right_keys)}

        def row(left: Key | None) -> int:
            return sum(bit for right, bit in bits.items() if blocked(left, right))

        self.tails.masks, self.tails.nothing = lefts.map(row), row(None)
        used = self.tails.unknown()
        self.heads.masks, self.heads.nothing = rights.map(lambda key: bits[key] & used), bits[None] & used
        self.spaced.masks = spaced.map(lambda key: bits[key] & used)
        self._bit_count = len(bits)

    def cut_tables(self, *layers: RunMap[int]) -> CutTables:
        ascii_tails = self.tails.over(((0, 0x7F),))
        after_space = [2 * (char > SPACE and not self.spaced.masks[char] & ascii_tails) for char in range(128)]
        # A space goes with what follows it even where a cut is sound, which halves the number of chunks.
        self.forbid(((SPACE, SPACE),), EVERY_CHAR)
        tails = list(dict.fromkeys(self.tails.masks.values))[:UNCUT_CLASS]
        heads = list(dict.fromkeys(self.heads.masks.values))[:UNCUT_CLASS]
        lefts = self.tails.masks.map(lambda mask: tails.index(mask) if mask in tails else UNCUT_CLASS)
        rights = self.heads.masks.map(lambda mask: heads.index(mask) if mask in heads else UNCUT_CLASS)
        by_class = b"".join(bytes([not tail & head for head in heads]).ljust(256, b"\0") for tail in tails)
        by_class = by_class.ljust(256 * 256, b"\0")
        ascii_lefts = bytes(lefts.at(range(128))).ljust(256, bytes([UNCUT_CLASS]))
        by_ascii = bytearray().join(ascii_lefts.translate(by_class[right::256]) for right in rights.at(range(128)))
        by_ascii[SPACE::256] = after_space
        return {
            "classes": char_table(lefts.map(lambda left: left << 8), rights, *layers),
            "by_class": by_class,
            "by_ascii": bytes(by_ascii + bytes(256)),
        }
