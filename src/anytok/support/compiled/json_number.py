"""JSON's numbers, as tokenizers reads them."""

import cython
from cython import Py_ssize_t, double, uint, ulonglong

from anytok.errors import TokenizerError

GREATEST_EXPONENT = cython.declare(cython.const[Py_ssize_t], 308)
GREATEST_EXACT_EXPONENT = cython.declare(cython.const[Py_ssize_t], 22)
GREATEST_DOUBLE = cython.declare(cython.const[double], 1.7976931348623157e308)


@cython.cfunc
def power_of_ten(exponent: Py_ssize_t) -> double:
    """The nearest float, which `pow` does not promise."""
    if exponent > GREATEST_EXACT_EXPONENT:
        return float(f"1e{exponent}")
    power: double = 1
    for _ in range(exponent):
        power *= 10
    return power


def serde_float(text: str) -> float:
    """A JSON number as the reference reads it, which can be one step off the nearest float and so decide a tie.

    It gathers as many digits as fit in 64 bits, rounds them to a float, and then scales by a power of ten.
    """
    digits: ulonglong = 0
    exponent: Py_ssize_t = 0
    negative: cython.bint = False
    in_fraction: cython.bint = False
    full: cython.bint = False
    at: Py_ssize_t
    for at in range(len(text)):
        if text[at] == "-":
            negative = True
        elif text[at] == ".":
            in_fraction = True
        elif text[at] in "eE":
            exponent += int(max(-1e4, min(1e4, float(text[at + 1 :]))))
            break
        else:
            digit: uint = ord(text[at]) - ord("0")
            full = full or digits > ~cython.cast(ulonglong, digit) // 10
            digits = digits if full else 10 * digits + digit
            exponent += full - in_fraction
    value: double = digits
    while exponent < -GREATEST_EXPONENT and value:
        value, exponent = value / 1e308, exponent + GREATEST_EXPONENT
    if value:
        value = value / power_of_ten(-exponent) if exponent < 0 else value * power_of_ten(exponent)
    if value > GREATEST_DOUBLE:
        raise TokenizerError(f"the score {text[:40]} is too large; get an intact copy of the file")
    return -value if negative else value
