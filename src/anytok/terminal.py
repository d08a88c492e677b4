"""Text that a terminal shows and does not obey."""

# C0 and C1 controls, the line and paragraph separators, and the marks that reorder what follows them.
_CONTROLS = (*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _CONTROLS}


def escape(text: str, keep: str = "") -> str:
    """`text` with lone surrogates, and control characters other than those of `keep`, written as Python escapes."""
    escapes = _ESCAPES | {ord(char): char for char in keep} if keep else _ESCAPES
    return text.translate(escapes).encode(errors="backslashreplace").decode()
