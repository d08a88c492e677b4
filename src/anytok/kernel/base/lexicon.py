"""Finds a token by its bytes.

A large table is seldom in the processor's caches. So a small Bloom filter turns most absent keys away, and the others
read just one line.
"""

import cython
from cython import Py_ssize_t, p_uchar, p_ulonglong, pointer, uint, ulonglong
from cython.cimports.anytok.kernel.base.cpu import prefetch
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from anytok.kernel.base.hashing import KEY_MASKS, MIX_A, MIX_B, hash_bytes, load_word, same_bytes
    from anytok.kernel.base.memory import SLACK, Buffer, address_of
    from anytok.kernel.tables import LexiconTables


NO_ID = cython.declare(cython.const[uint], (1 << 21) - 1)  # also the mask of an id
# A key of up to 12 bytes stands in its slot. A longer one has a hash there, and the place of its size and its text.
INLINE_KEY_BYTES = cython.declare(cython.const[Py_ssize_t], 12)
SIZE_SHIFT = cython.declare(cython.const[uint], 21)
LONG_KEY = cython.declare(cython.const[uint], 13)
WENT_PAST = cython.declare(cython.const[uint], 1 << 30)  # some insertion went past this slot

if cython.compiled:
    LexiconSlot = cython.struct(head=ulonglong, tail=uint, label=uint)
else:

    class LexiconSlot:
        """The label holds the id, then the size or LONG_KEY, then WENT_PAST. It is 0 in an empty slot."""

        head: ulonglong
        tail: uint
        label: uint


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def lexicon_key(text: p_uchar, size: Py_ssize_t) -> LexiconSlot:
    key = cython.declare(LexiconSlot)
    if size <= INLINE_KEY_BYTES:
        key.head = load_word(text) & KEY_MASKS[2 * size]
        key.tail = load_word(text + 8) & KEY_MASKS[2 * size + 1]
        key.label = size << SIZE_SHIFT
    else:
        key.head, key.tail, key.label = hash_bytes(text, size), 0, LONG_KEY << SIZE_SHIFT
    return key


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def lexicon_hash(key: LexiconSlot) -> ulonglong:
    return (key.head ^ key.head >> 29) * MIX_A + key.tail * MIX_B


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def filter_bits(code: ulonglong) -> ulonglong:
    one: ulonglong = 1
    return one << (code >> 32 & 63) | one << (code >> 38 & 63) | one << (code >> 26 & 63)


@cython.final
@cython.cclass
class Lexicon:
    tables: object
    long_keys: p_uchar
    slots: pointer[LexiconSlot]
    slot_count: ulonglong
    filter: p_ulonglong
    filter_words: ulonglong

    def __init__(self, tables: "LexiconTables") -> None:
        self.tables = tables
        self.long_keys = cython.cast(p_uchar, address_of(tables["long_keys"]))
        self.slots = cython.cast(pointer[LexiconSlot], address_of(tables["slots"]))
        self.slot_count = len(tables["slots"]) // cython.sizeof(LexiconSlot)
        self.filter = cython.cast(p_ulonglong, address_of(tables["filter"]))
        self.filter_words = len(tables["filter"]) // 8

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def home(self, code: ulonglong) -> pointer[LexiconSlot]:
        return self.slots + ((code >> 32) * self.slot_count >> 32)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def filter_word(self, code: ulonglong) -> p_ulonglong:
        return self.filter + ((code >> 32) * self.filter_words >> 32)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def passes_filter(self, code: ulonglong) -> ulonglong:
        return filter_bits(code) & ~self.filter_word(code)[0] == 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def after(self, slot: pointer[LexiconSlot]) -> pointer[LexiconSlot]:
        return slot + 1 if slot + 1 < self.slots + self.slot_count else self.slots

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def expect(self, text: p_uchar, size: Py_ssize_t) -> ulonglong:
        """Start to fetch what `may_have` will read, and return the code to give it."""
        code: ulonglong = lexicon_hash(lexicon_key(text, size))
        prefetch(self.filter_word(code))
        return code

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def may_have(self, code: ulonglong) -> cython.bint:
        """If so, start to fetch what `find` will read."""
        present: ulonglong = self.passes_filter(code)
        prefetch(self.home(code * present))
        return present != 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def find(self, text: p_uchar, size: Py_ssize_t) -> uint:
        """The id of the token `text`, or NO_ID."""
        key: LexiconSlot = lexicon_key(text, size)
        code: ulonglong = lexicon_hash(key)
        if not self.passes_filter(code):
            return NO_ID
        slot: pointer[LexiconSlot] = self.home(code)
        while True:
            if slot[0].head == key.head and slot[0].label & ~(WENT_PAST | NO_ID) == key.label:
                if size <= INLINE_KEY_BYTES:
                    if slot[0].tail == key.tail:
                        return slot[0].label & NO_ID
                else:
                    stored: p_uchar = self.long_keys + slot[0].tail
                    if cython.cast(uint, load_word(stored)) == size and same_bytes(stored + 4, text, size):
                        return slot[0].label & NO_ID
            if not slot[0].label & WENT_PAST:
                return NO_ID
            slot = self.after(slot)


def build_lexicon(keys: list[bytes], wanted: "bytes | bytearray") -> "LexiconTables":
    """The tables of a `Lexicon` of the `keys`, by id, that are not empty and that `wanted` marks.

    Low ids go in first, since they tend to be the frequent ones.
    """
    marks: p_uchar = cython.cast(p_uchar, address_of(wanted))
    count = len(wanted) - wanted.count(0)
    tables: "LexiconTables" = {  # noqa: UP037
        "slots": bytearray((2 * count + 64) * cython.sizeof(LexiconSlot)),
        "filter": bytearray(8 * (count // 7 + 1)),
        "long_keys": b"",
    }
    lexicon: Lexicon = Lexicon(tables)
    pool: Buffer = Buffer()
    token: uint
    for token in range(min(len(keys), len(wanted))):
        text: bytes = keys[token]
        size: uint = len(text) if marks[token] else 0
        if size == 0:
            continue
        pool.reserve(pool.size + 4 + size)
        memcpy(pool.data + pool.size, cython.address(size), 4)
        memcpy(pool.data + pool.size + 4, cython.cast(p_uchar, text), size)
        key: LexiconSlot = lexicon_key(pool.data + pool.size + 4, size)
        code: ulonglong = lexicon_hash(key)
        word: p_ulonglong = lexicon.filter_word(code)
        word[0] |= filter_bits(code)
        slot: pointer[LexiconSlot] = lexicon.home(code)
        while slot[0].label:
            slot[0].label |= WENT_PAST
            slot = lexicon.after(slot)
        slot[0] = key
        slot[0].label |= token
        if size > INLINE_KEY_BYTES:
            slot[0].tail = pool.size
            pool.size += 4 + size
    tables["long_keys"] = pool.data[: pool.size] + bytes(SLACK)
    return tables
