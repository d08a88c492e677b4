"""The stage for SentencePiece's character map."""

from anytok._kernel import CHARSMAP_FLAGS, build_trie
from anytok.compiler.obstacles import Obstacles
from anytok.compiler.rewriting import MOST_REPLACEMENT_BYTES
from anytok.compiler.run_map import EVERY_CHAR, RunMap, all_bits, char_table, from_ranges, from_set
from anytok.compiler.stage import StagePlan
from anytok.errors import TokenizerError, UnsupportedError
from anytok.kernel.tables import StageTables
from anytok.spec import steps
from anytok.support._compiled import CharsmapSurvey
from anytok.unicode import CharSet, charset_of, grapheme_classes, intersection, union

# A character's class is its place in this list. kernel/stages/charsmap.py knows the first four by number.
CLASSES = ["Other", "Extend", "ZWJ", "Regional_Indicator", "CR", "LF", "Control", "Prepend", "SpacingMark"]
CLASSES += ["L", "V", "T", "LV", "LVT"]
*_BITS, ENDS_RULE = CHARSMAP_FLAGS
FLAGS = dict(zip(["Extended_Pictographic", "InCB_Consonant", "InCB_Linker", "InCB_Extend"], _BITS, strict=True))

CONTROLS = {"CR", "LF", "Control"}
MARKS = {"Extend", "ZWJ", "SpacingMark"}
HANGUL_FOLLOWERS = {"L": {"L", "V", "LV", "LVT"}, "LV": {"V", "T"}, "V": {"V", "T"}, "LVT": {"T"}, "T": {"T"}}


def _always_joined(left: str, right: str) -> bool:
    """The rules for grapheme clusters that look at two characters alone."""
    if left in CONTROLS or right in CONTROLS:
        return (left, right) == ("CR", "LF")
    return right in MARKS or left == "Prepend" or right in HANGUL_FOLLOWERS.get(left, ())


class Charsmap(StagePlan):
    def __init__(self, step: steps.Precompiled) -> None:
        self.longest_match = step.longest_match
        self.protected = [text for text in step.protected if text]
        trie_end = 4 + int.from_bytes(step.charsmap[:4], "little")
        if not 8 <= trie_end <= len(step.charsmap) or trie_end % 4:
            raise TokenizerError("the character map is cut off; get an intact copy of the file")
        self.units, self.replacements = step.charsmap[4:trie_end], step.charsmap[trie_end:] + b"\0"
        survey = CharsmapSurvey(self.units, self.replacements)
        texts = {offset: self._replacement(offset) for offset in {*survey.singles.values(), *survey.products}}
        self.singles = {char: texts[offset] for char, offset in survey.singles.items()}
        self.single_chars = charset_of(self.singles)
        self.products = [texts[offset] for offset in survey.products]
        self.leaders, self.followers = charset_of(survey.leaders), charset_of(survey.followers)

    def _replacement(self, offset: int) -> str:
        end = self.replacements.find(0, offset, offset + MOST_REPLACEMENT_BYTES + 1)
        if end < 0:
            raise UnsupportedError(f"a character is replaced by more than {MOST_REPLACEMENT_BYTES} bytes")
        try:
            return self.replacements[offset:end].decode()
        except UnicodeDecodeError:
            raise TokenizerError("the character map has a broken rule; get an intact copy of the file") from None

    def tables(self) -> StageTables:
        layers: list[RunMap[int]] = []
        if not self.longest_match:
            sets = grapheme_classes()
            kinds = [(*span, number) for number, name in enumerate(CLASSES) if number for span in sets[name]]
            layers += [from_ranges(kinds, 0), *(from_set(sets[name], flag) for name, flag in FLAGS.items())]
        return {
            "kind": "charsmap",
            "units": self.units,
            "replacements": self.replacements,
            "chars": char_table(*layers, from_set(self.concerns(), ENDS_RULE)),
            "joined_classes": b"".join(
                bytes([_always_joined(left, right) for right in CLASSES]).ljust(16, b"\0") for left in CLASSES
            ),
            "protected": build_trie([text.encode() for text in self.protected], [0] * len(self.protected)),
            "longest_match": self.longest_match,
        }

    def pull_back(self, obstacles: Obstacles) -> None:
        tails, heads = obstacles.tails, obstacles.heads
        unknown_tail = tails.unknown()
        kept = intersection(charset_of(map(ord, "".join(self.protected))), self.single_chars)
        for side, edge, ends_longer in ((tails, -1, self.followers), (heads, 0, self.leaders)):
            of_products, of_kept = all_bits(side.of_edges(self.products, edge)), side.over(kept)
            side.assign(dict(zip(self.singles, side.of_edges(self.singles.values(), edge), strict=True)))
            side.add(ends_longer, of_products)
            side.add(kept, of_kept)
        # What is dropped moves the span of the character before it.
        obstacles.forbid(EVERY_CHAR, charset_of(char for char, new in self.singles.items() if not new))
        if "" in self.products:
            obstacles.forbid(EVERY_CHAR, self.leaders)
        if self.longest_match:
            obstacles.forbid(union(self.leaders, self.followers), self.followers)
            obstacles.forbid_within([text.encode() for text in self.protected])
        else:
            self._keep_graphemes_whole(obstacles, unknown_tail)

    def _keep_graphemes_whole(self, obstacles: Obstacles, unknown_tail: int) -> None:
        sets = grapheme_classes()
        marks = union(*(sets[name] for name in MARKS))
        # A rule for the start of a short grapheme replaces all of it.
        prepend_has_rule = intersection(sets["Prepend"], union(self.leaders, self.single_chars))
        obstacles.tails.add(EVERY_CHAR if prepend_has_rule else union(marks, sets["LF"]), unknown_tail)
        hangul = union(*(sets[name] for name in HANGUL_FOLLOWERS))
        obstacles.forbid(EVERY_CHAR, marks)
        obstacles.forbid(sets["Prepend"], EVERY_CHAR)
        obstacles.forbid(sets["CR"], sets["LF"])
        obstacles.forbid(hangul, hangul)
        obstacles.forbid(sets["Regional_Indicator"], sets["Regional_Indicator"])
        obstacles.forbid(marks, union(sets["Extended_Pictographic"], sets["InCB_Consonant"]))

    def concerns(self) -> CharSet:
        return union(self.single_chars, self.followers)
