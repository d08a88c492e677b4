"""GPT-2's alphabet, which spells each byte as one printable character."""

import codecs

from anytok.support._compiled import ByteAlphabet

_SPELT_AS_ITSELF = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_stand_ins = iter(range(0x100, 0x200))
ALPHABET = "".join(chr(byte if byte in _SPELT_AS_ITSELF else next(_stand_ins)) for byte in range(256))
unspell = ByteAlphabet(ALPHABET).unspell


def spell(data: bytes) -> str:
    """The spelling of `data` in a byte-level vocabulary."""
    return codecs.charmap_decode(data, "strict", ALPHABET)[0]
