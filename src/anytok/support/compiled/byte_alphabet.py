"""From a token's letters to the bytes that they stand for."""

import cython
from cython import Py_ssize_t, p_uchar
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize


@cython.final
@cython.cclass
class ByteAlphabet:
    """A letter for each byte."""

    # By code point: its byte, or -1 if it is no letter.
    bytes_of_letters: list[int]

    def __init__(self, letters: str) -> None:
        self.bytes_of_letters = [letters.find(chr(code)) for code in range(ord(max(letters)) + 1)]

    def unspell(self, token: str) -> bytes | None:
        """The bytes that `token` spells, or None if it has a character from outside the alphabet."""
        spelt: bytes = PyBytes_FromStringAndSize(cython.NULL, len(token))
        at: Py_ssize_t
        for at in range(len(token)):
            letter: Py_ssize_t = ord(token[at])
            byte: Py_ssize_t = self.bytes_of_letters[letter] if letter < len(self.bytes_of_letters) else -1
            if byte < 0:
                return None
            cython.cast(p_uchar, spelt)[at] = byte
        return spelt
