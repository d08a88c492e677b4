"""Imports NumPy, if nobody has yet, so that it does not take the cores from the batch that follows.

On import, NumPy's OpenBLAS starts a thread for each further core, and each spins for a tenth of a second before it
sleeps. A spin of a millisecond still bridges successive matrix products.
"""

import os
import sys

_SPIN_SETTING = "OPENBLAS_THREAD_TIMEOUT"  # in powers of two of processor cycles


def start_numpy() -> None:
    if "numpy" in sys.modules or _SPIN_SETTING in os.environ:
        return
    os.environ[_SPIN_SETTING] = "22"
    try:
        import numpy  # noqa: F401
    finally:
        os.environ.pop(_SPIN_SETTING, None)
