"""Imports that wait for first use, so that `import anytok` and a cached load stay quick.

Python locks a module before its package. So two threads that enter one package by different modules can deadlock, and
a child that is forked in the middle of an import hangs on that module. Every import inside a function therefore stands
under `with importing:`, which admits one thread at a time and makes a fork wait.
"""

from __future__ import annotations

import os
import sys
from _thread import RLock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

importing = RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=importing.acquire, after_in_parent=importing.release, after_in_child=importing.release)


def imported(name: str) -> Any:
    with importing:
        __import__(name)  # importlib itself would take a millisecond to import
    return sys.modules[name]


class LazyModule:
    """Stands in for a module, for calls that are too short to afford an import statement."""

    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, member: str) -> Any:
        return self.__dict__.setdefault(member, getattr(imported(self.__name), member))
