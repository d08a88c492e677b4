"""Attributes that are computed once."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:  # noqa: N801
        """As in Python 3.12, with no lock: two threads may both compute the value, and both get the first.

        Python 3.11's has one lock for all instances, and a child that is forked while it is held hangs for good.
        """

        def __init__(self, compute):
            self._compute, self.__doc__ = compute, compute.__doc__

        def __set_name__(self, owner, name):
            self._name = name

        def __get__(self, instance, owner=None):
            return self if instance is None else instance.__dict__.setdefault(self._name, self._compute(instance))
