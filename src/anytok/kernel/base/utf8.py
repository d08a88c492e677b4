"""Characters in UTF-8. All text inside the kernel is valid, and can be read a word past its end."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, uint, ulonglong
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from anytok.kernel.base.memory import Buffer

# A character table holds a uint32 for each code point: an index of 256-entry blocks, then the blocks.
FIRST_BLOCK = cython.declare(cython.const[uint], 0x1100)
EACH_BYTE = cython.declare(cython.const[ulonglong], 0x0101010101010101)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def look_up(table: p_uint, char: uint) -> uint:
    return table[table[char >> 8] + (char & 0xFF)]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def continues_char(byte: uint) -> cython.bint:
    return (byte & 0xC0) == 0x80


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def char_width(lead: uint) -> Py_ssize_t:
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def read_char(text: p_uchar, at: cython.pointer[Py_ssize_t]) -> uint:
    """The character at `at[0]`, which moves past it."""
    lead: uint = text[at[0]]
    rest: p_uchar = text + at[0] + 1
    if lead < 0x80:
        at[0] += 1
        return lead
    if lead < 0xE0:
        at[0] += 2
        return (lead << 6) + rest[0] - 0x3080
    if lead < 0xF0:
        at[0] += 3
        return (((lead << 6) + rest[0]) << 6) + rest[1] - 0xE2080
    at[0] += 4
    return (lead & 0x07) << 18 | (rest[0] & 0x3F) << 12 | (rest[1] & 0x3F) << 6 | (rest[2] & 0x3F)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def char_at(text: p_uchar, at: Py_ssize_t) -> uint:
    return read_char(text, cython.address(at))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def char_before(text: p_uchar, at: Py_ssize_t) -> Py_ssize_t:
    """Where the character that ends at `at` starts."""
    at -= 1
    while continues_char(text[at]):
        at -= 1
    return at


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def write_char(out: p_uchar, char: uint) -> Py_ssize_t:
    """Write one character and return its width. It may write up to four bytes."""
    if char < 0x80:
        out[0] = char
        return 1
    word: uint
    width: Py_ssize_t
    if char < 0x800:
        word, width = 0x80C0 | char >> 6 | (char & 0x3F) << 8, 2
    elif char < 0x10000:
        word, width = 0x8080E0 | char >> 12 | (char & 0xFC0) << 2 | (char & 0x3F) << 16, 3
    else:
        word = 0x8080F0 | char >> 18 | (char & 0x3F000) >> 4 | (char & 0xFC0) << 10 | (char & 0x3F | 0x80) << 24
        width = 4
    memcpy(out, cython.address(word), 4)
    return width


@cython.cfunc
def list_forms() -> Buffer:
    """For each 64 characters below 0x10000: the first one's bytes, what the next adds to them, and their width."""
    table: Buffer = Buffer()
    table.reserve(12 * 1024)
    forms: p_uint = cython.cast(p_uint, table.data)
    block: uint
    for block in range(1024):
        forms[3 * block] = 0
        width: uint = write_char(table.data + 12 * block, block << 6)
        forms[3 * block + 1], forms[3 * block + 2] = 1 << 8 * (width - 1), width
    return table


UTF8_FORMS = cython.declare(Buffer, list_forms())


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def write_by_form(out: p_uchar, char: uint, forms: p_uint) -> Py_ssize_t:
    """`write_char` below 0x10000 with no branch, for text that keeps changing between widths."""
    form: p_uint = forms + 3 * cython.cast(Py_ssize_t, char >> 6)
    word: uint = form[0] + (char & 0x3F) * form[1]
    memcpy(out, cython.address(word), 4)
    return form[2]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def count_continuing(word: ulonglong) -> Py_ssize_t:
    """How many of eight bytes continue a character."""
    return (word >> 7 & ~word >> 6 & EACH_BYTE) * EACH_BYTE >> 56


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def count_chars(text: p_uchar, size: Py_ssize_t) -> Py_ssize_t:
    count: Py_ssize_t = 0
    at: Py_ssize_t
    for at in range(size):
        count += not continues_char(text[at])
    return count


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def skip_forward(chars: p_uint, text: p_uchar, at: Py_ssize_t, end: Py_ssize_t) -> Py_ssize_t:
    """The end of the run from `at` of characters that the table `chars` marks."""
    while at < end and look_up(chars, char_at(text, at)):
        at += char_width(text[at])
    return at


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def skip_backward(chars: p_uint, text: p_uchar, at: Py_ssize_t, start: Py_ssize_t) -> Py_ssize_t:
    """The start of the run up to `at` of characters that the table `chars` marks."""
    while at > start and look_up(chars, char_at(text, char_before(text, at))):
        at = char_before(text, at)
    return at
