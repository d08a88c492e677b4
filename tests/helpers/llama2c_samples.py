"""Small files in llama2.c's format."""

import struct

FIXED = [(token, 0.0) for token in ["<unk>", "\n<s>\n", "\n</s>\n", *(f"<0x{byte:02X}>" for byte in range(256))]]

# "ab" and "bc" tie, "é" is in a token without being one, and "cc" scores too low to merge.
SMALL = [*FIXED, ("ab", -1), ("bc", -1), (" a", -2), (" ab", -3), ("aé", 0), ("cc", -2e10), *((c, -9) for c in " abc")]


def pack(entries):
    entries = [(token.encode(), score) for token, score in entries]
    body = b"".join(struct.pack("<fI", score, len(token)) + token for token, score in entries)
    return struct.pack("<I", max(len(token) for token, _ in entries)) + body
