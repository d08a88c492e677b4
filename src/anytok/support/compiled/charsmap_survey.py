"""What the compiler needs to know of a character map's rules."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, uint

from anytok.errors import TokenizerError

if not cython.compiled:
    from anytok.support.compiled.darts import HAS_VALUE, LABEL_BITS, VALUE_BITS, children_of

MOST_RULE_STEPS = cython.declare(cython.const[Py_ssize_t], 1 << 24)
MOST_RULE_BYTES = cython.declare(cython.const[Py_ssize_t], 256)


@cython.final
@cython.cclass
class CharsmapSurvey:
    """Walks every rule of a map, checking it, and sums up what the compiler needs to know."""

    # The offset of the replacement of each character that is a rule by itself.
    singles = cython.declare(dict, visibility="readonly")
    # Of the longer rules: their first characters, their other characters, and their replacements' offsets.
    leaders = cython.declare(set, visibility="readonly")
    followers = cython.declare(set, visibility="readonly")
    products = cython.declare(set, visibility="readonly")
    units: p_uint
    unit_count: uint
    replacements: bytes
    key: p_uchar
    steps: Py_ssize_t
    first_child: p_uint
    next_sibling: p_uint
    # What the sets above already have, so that the many rules that add nothing cost no Python objects.
    known_chars: p_uchar
    known_products: p_uchar

    def __init__(self, units: bytes, replacements: bytes) -> None:
        self.singles, self.leaders, self.followers, self.products = {}, set(), set(), set()
        self.units = cython.cast(p_uint, cython.cast(p_uchar, units))
        self.unit_count = len(units) // 4
        self.replacements = replacements
        family_count: uint = (self.unit_count | 0xFF) + 1
        scratch = [
            bytearray(size) for size in (MOST_RULE_BYTES + 4, 4 * family_count, len(units), 0x110000, len(replacements))
        ]
        self.key = cython.cast(p_uchar, scratch[0])
        self.first_child = cython.cast(p_uint, cython.cast(p_uchar, scratch[1]))
        self.next_sibling = cython.cast(p_uint, cython.cast(p_uchar, scratch[2]))
        self.known_chars = cython.cast(p_uchar, scratch[3])
        self.known_products = cython.cast(p_uchar, scratch[4])
        index: uint
        for index in range(self.unit_count):
            label: uint = self.units[index] & LABEL_BITS
            if 0 < label <= 0xFF:
                self.next_sibling[index] = self.first_child[index ^ label]
                self.first_child[index ^ label] = index + 1
        self.visit(children_of(self.units, 0), 0)

    @cython.cfunc
    def visit(self, base: uint, depth: Py_ssize_t) -> cython.int:
        child: uint = self.first_child[base] if base <= self.unit_count | 0xFF else 0
        while child:
            self.steps += 1
            if depth == MOST_RULE_BYTES or self.steps > MOST_RULE_STEPS:
                raise TokenizerError("the character map has endless rules; get an intact copy of the file")
            self.key[depth] = self.units[child - 1] & 0xFF
            below: uint = children_of(self.units, child - 1)
            if self.units[child - 1] & HAS_VALUE:
                self.note_rule(depth + 1, self.units[below] & VALUE_BITS if below < self.unit_count else VALUE_BITS)
            self.visit(below, depth + 1)
            child = self.next_sibling[child - 1]
        return 0

    @cython.cfunc
    def note_rule(self, size: Py_ssize_t, offset: uint) -> cython.int:
        # A key with a second spelling of a character would hide that character's own rule from the compiler's checks.
        try:
            key: str = self.key[:size].decode("utf-8")
        except UnicodeDecodeError:
            key = ""
        if not key or offset >= len(self.replacements):
            raise TokenizerError("the character map has a broken rule; get an intact copy of the file")
        at: Py_ssize_t
        for at in range(len(key) if len(key) > 1 else 0):
            char: uint = ord(key[at])
            role: uint = 2 if at else 1
            if not self.known_chars[char] & role:
                self.known_chars[char] |= role
                (self.followers if at else self.leaders).add(char)
        if len(key) == 1:
            self.singles[ord(key)] = offset
        elif not self.known_products[offset]:
            self.known_products[offset] = True
            self.products.add(offset)
        return 0
