"""A caller's text, read in place: the characters of a str, or UTF-8 from a buffer."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, p_ushort, pointer, uint
from cython.cimports.anytok.kernel.base.python_api import str_is_ascii
from cython.cimports.cpython.unicode import PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND

from anytok.errors import TokenizerError

if not cython.compiled:
    from anytok.kernel.base.utf8 import char_width, continues_char, read_char

UTF8_KIND = cython.declare(cython.const[cython.int], 0)  # the other kinds are a str's bytes per character
SURROGATE_SEEN = cython.declare(cython.const[uint], 1 << 21)
REPLACEMENT_CHAR = cython.declare(cython.const[uint], 0xFFFD)

if cython.compiled:
    Source = cython.struct(data=p_uchar, length=Py_ssize_t, kind=cython.int, is_ascii=cython.bint)
else:

    class Source:
        data: p_uchar
        length: Py_ssize_t
        kind: int
        is_ascii: bool  # for certain


@cython.cfunc
@cython.inline
@cython.exceptval(-1, check=False)
def open_source(source: pointer[Source], text: object) -> cython.int:
    if not isinstance(text, str):
        raise TypeError(f"text must be a str, not {type(text).__name__}")
    source[0].data = cython.cast(p_uchar, PyUnicode_DATA(text))
    source[0].length = PyUnicode_GET_LENGTH(text)
    source[0].kind = PyUnicode_KIND(text)
    source[0].is_ascii = str_is_ascii(text)
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def skip_units(source: pointer[Source], count: Py_ssize_t) -> cython.void:
    source[0].data += count * max(source[0].kind, 1)
    source[0].length -= count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def unit_at(data: p_uchar, kind: cython.int, index: Py_ssize_t) -> uint:
    if kind == 2:
        return cython.cast(p_ushort, data)[index]
    return cython.cast(p_uint, data)[index] if kind == 4 else data[index]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_surrogate(unit: uint) -> cython.bint:
    return unit >> 11 == 0xD800 >> 11


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def narrow(data: p_uchar, count: Py_ssize_t, kind: cython.int, out: p_uchar) -> uint:
    """Write the low byte of each unit. Returns all the units' bits together, and SURROGATE_SEEN if one was."""
    seen: uint = 0
    surrogates: uint = 0
    at: Py_ssize_t
    for at in range(count):
        unit: uint = unit_at(data, kind, at)
        seen |= unit
        surrogates |= is_surrogate(unit)
        out[at] = unit
    return seen | surrogates * SURROGATE_SEEN


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def utf8_char(text: p_uchar, size: Py_ssize_t, at: pointer[Py_ssize_t]) -> cython.int:
    """The character at `at[0]` in bytes that nobody has checked, or -1 if there is no valid one."""
    start: Py_ssize_t = at[0]
    width: Py_ssize_t = char_width(text[start])
    if continues_char(text[start]) or text[start] > 0xF4 or start + width > size:
        return -1
    index: Py_ssize_t
    for index in range(start + 1, start + width):
        if not continues_char(text[index]):
            return -1
    char: uint = read_char(text, at)
    shortest: Py_ssize_t = 1 + (char >= 0x80) + (char >= 0x800) + (char >= 0x10000)
    return -1 if width != shortest or char > 0x10FFFF or is_surrogate(char) else cython.cast(cython.int, char)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def take_chars(source: pointer[Source], count: Py_ssize_t, chars: p_uint) -> Py_ssize_t:
    """Consume about `count` units, write them as characters, and return how many those are.

    A pair of surrogates becomes its character, and a lone one U+FFFD.
    """
    at: Py_ssize_t = 0
    written: Py_ssize_t = 0
    while at < count:
        char: cython.int
        if source[0].kind == UTF8_KIND:
            char = utf8_char(source[0].data, source[0].length, cython.address(at))
            if char < 0:
                with cython.gil:
                    raise TokenizerError("the text is not valid UTF-8; decode it with its real encoding first")
        else:
            char = unit_at(source[0].data, source[0].kind, at)
            at += 1
            if is_surrogate(char):
                low: uint = unit_at(source[0].data, source[0].kind, at) if at < source[0].length else 0
                paired: cython.bint = char < 0xDC00 and 0xDC00 <= low < 0xE000
                char = 0x10000 + ((char & 0x3FF) << 10) + (low & 0x3FF) if paired else REPLACEMENT_CHAR
                at += paired
        chars[written] = char
        written += 1
    skip_units(source, at)
    return written
