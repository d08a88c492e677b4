"""Make a str of decoded bytes."""

import codecs

import cython
from cython import Py_ssize_t, p_char, p_uchar, p_ushort, uchar, ulonglong, ushort
from cython.cimports.anytok.kernel.base.python_api import (
    decode_any_utf8,
    decode_from_units,
    decode_new_str,
    decode_str_data,
)
from cython.cimports.libc.string import memcpy, memset

if not cython.compiled:
    from anytok.kernel.base.memory import Buffer
    from anytok.kernel.base.utf8 import continues_char

DECODE_BLOCK = cython.declare(cython.const[Py_ssize_t], 32)

# An error handler that writes U+FFFD for each invalid byte, where "replace" writes one for a cut-off character.
DECODE_EACH_BYTE = b"anytok.replace_each_byte"
codecs.register_error(DECODE_EACH_BYTE.decode(), lambda error: ("\ufffd", error.start + 1))


@cython.cfunc
def decode_utf8(source: Buffer, errors: bytes, units: Buffer) -> str:
    """The text of `source`, with `units` as scratch space."""
    size: Py_ssize_t = source.size
    data: p_uchar = source.data
    memset(data + size, 0, DECODE_BLOCK + 2)
    if decode_is_ascii(data, size):
        text: str = decode_new_str(size, 127)
        memcpy(decode_str_data(text), data, size)
        return text
    units.reserve(2 * (size + DECODE_BLOCK))
    length: Py_ssize_t = decode_basic_plane(data, size, cython.cast(p_ushort, units.data))
    if length >= 0:
        return decode_from_units(2, units.data, length)
    return decode_any_utf8(cython.cast(p_char, data), size, errors, cython.NULL)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def decode_is_ascii(data: p_uchar, size: Py_ssize_t) -> cython.bint:
    """Reads whole blocks, so up to a block past the end."""
    words = cython.declare("unsigned long long[4]")
    high_bits: ulonglong = 0x0101010101010101
    high_bits <<= 7
    done: Py_ssize_t = 0
    while done < size:
        memcpy(words, data + done, DECODE_BLOCK)
        if (words[0] | words[1] | words[2] | words[3]) & high_bits:
            return False
        done += DECODE_BLOCK
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def decode_basic_plane(data: p_uchar, size: Py_ssize_t, out: p_ushort) -> Py_ssize_t:
    """Write the code points and return their number, or -1 for invalid UTF-8 or a character beyond U+FFFF.

    Zeros must follow the data for a block and two bytes. Every byte is decoded as if a character started there, and
    the true starts are then kept. No branch depends on a character's width, and the compiler vectorizes the first step.
    """
    codes = cython.declare("unsigned short[32]")
    starts = cython.declare("unsigned char[32]")
    if continues_char(data[0]) or continues_char(data[1]) != (data[0] >= 0xC0):
        return -1
    length: Py_ssize_t = 0
    done: Py_ssize_t = 0
    i: Py_ssize_t
    while done < size:
        block: p_uchar = data + done
        done += DECODE_BLOCK
        if decode_is_ascii(block, DECODE_BLOCK) and block[DECODE_BLOCK] | block[DECODE_BLOCK + 1] < 0x80:
            for i in range(DECODE_BLOCK):
                codes[i] = block[i]
            memcpy(out + length, codes, 2 * DECODE_BLOCK)
            length += DECODE_BLOCK
            continue
        bad: uchar = 0
        for i in range(DECODE_BLOCK):
            lead: uchar = block[i]
            second: uchar = block[i + 1]
            third: uchar = block[i + 2]
            bad |= continues_char(third) ^ ((second >= 0xC0) | (lead >= 0xE0))
            bad |= (lead >= 0xF0) | ((lead & 0xFE) == 0xC0)
            bad |= ((lead == 0xE0) & (second < 0xA0)) | ((lead == 0xED) & (second >= 0xA0))
            of_two: ushort = (lead & 0x1F) << 6 | second & 0x3F
            of_three: ushort = of_two << 6 | third & 0x3F
            wide: ushort = of_three if lead >= 0xE0 else of_two
            codes[i] = wide if lead >= 0x80 else lead
            starts[i] = not continues_char(lead)
        if bad:
            return -1
        for i in range(DECODE_BLOCK):
            out[length] = codes[i]
            length += starts[i]
    return length - (done - size)
