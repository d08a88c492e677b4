"""Text that a terminal shows and does not obey."""

import os
import sys

# C0 and C1 controls, the line and paragraph separators, and the marks that reorder what follows them.
_CONTROLS = (*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _CONTROLS}


def escape(text: str, keep: str = "") -> str:
    """`text` with lone surrogates, and control characters other than those of `keep`, written as Python escapes."""
    escapes = _ESCAPES | {ord(char): char for char in keep} if keep else _ESCAPES
    return text.translate(escapes).encode(errors="backslashreplace").decode()


def complain(message: str) -> None:
    """Writes one line to standard error."""
    print(f"anytok: {escape(message)}", file=sys.stderr)


def wants_colour() -> bool:
    """Whether standard output takes colour, by the conventions of NO_COLOR, FORCE_COLOR and TERM."""
    setting = os.environ.get
    if setting("NO_COLOR"):
        return False
    return bool(setting("FORCE_COLOR")) or (sys.stdout.isatty() and setting("TERM") != "dumb")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
