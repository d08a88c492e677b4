"""The meter of a template's work. Whatever can be large is paid for before it is done."""

from collections.abc import ItemsView, KeysView, ValuesView
from contextvars import ContextVar
from typing import Any

from anytok import limits
from anytok.chat.jinja.authorship import Authored, Given
from anytok.errors import UnsupportedError

# The unit is one node of the template run, or one character made.
ITEM_COST = 32
# How many characters can be searched or compared, with nothing made, for one unit.
SCANNED_PER_UNIT = 16
_MOST_SEPARATORS = 64
_COLLECTIONS = (list, tuple, set, range, KeysView, ValuesView, ItemsView)


class Namespace:
    """What a template's `namespace()` makes."""

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        self.values: dict[str, Any] = dict(*args, **kwargs)

    def __setitem__(self, name: str, value: Any) -> None:
        self.values[name] = value

    def __repr__(self) -> str:
        return f"<Namespace {self.values!r}>"


class Work:
    """The state of one rendering."""

    __slots__ = ("cut", "inputs", "left", "lost", "marked_safe", "mixed", "separators")

    def __init__(self, inputs: object) -> None:
        self.left = limits.MAX_TEMPLATE_WORK
        self.inputs = inputs
        # For each operation that authorship couldn't be followed through: its name, the own text in, and the text out.
        self.lost: list[tuple[str, str, str]] = []
        # The texts that were cut, by their id, so that only some of an input may be written. And what they were cut at.
        self.cut: dict[int, str] = {}
        self.separators: set[str | None] = set()
        # The tags of the inputs that were marked safe, after which they can't be followed.
        self.marked_safe: set[str] = set()
        # Those of the inputs that were made one text, in which it is not known where each stands.
        self.mixed: set[str] = set()

    def note_cut(self, text: str) -> None:
        self.cut[id(text)] = text

    def note_separator(self, separator: str | None) -> None:
        if separator != "" and len(self.separators) < _MOST_SEPARATORS:
            self.separators.add(separator)

    def run_out(self) -> None:
        """The inputs earn their allowance only now, so that ordinary conversations are never measured."""
        if self.inputs is not None:
            inputs, self.inputs, debt = self.inputs, None, self.left
            self.left = plenty = 1 << 62
            weigh(inputs)
            self.left = debt + limits.TEMPLATE_WORK_PER_INPUT_CHAR * (plenty - self.left)
        if self.left < 0:
            raise UnsupportedError(
                f"the chat template does more than {limits.MAX_TEMPLATE_WORK:,} units of work"
                f" and {limits.TEMPLATE_WORK_PER_INPUT_CHAR} for each character given to it; pass another as template="
            )


WORK: ContextVar[Work] = ContextVar("anytok.chat.jinja.work")


def spend(units: int) -> None:
    work = WORK.get()
    work.left -= units
    if work.left < 0:
        work.run_out()


def weigh(value: Any, *, chars_per_unit: int = 1, per_item: int = ITEM_COST, per_level: int = 0) -> list[str]:
    """Pays for going through all of `value`, a shared part as often as it occurs. Returns its traced strings."""
    found: list[str] = []
    level = [value]
    while level:
        below: list[Any] = []
        units = 0
        per_item += per_level
        for item in level:
            if isinstance(item, str):
                units += len(item) // chars_per_unit
                if type(item) is Authored or type(item) is Given:
                    found.append(item)
            elif type(item) is dict:
                spend(2 * per_item * len(item))
                below += item
                below += item.values()
            elif isinstance(item, int):
                units += item.bit_length() // 4
            elif isinstance(item, _COLLECTIONS):
                spend(per_item * len(item))
                below += item
            elif type(item) is Namespace:
                below.append(item.values)
        spend(units + per_item)
        level = below
    return found


def compared(value: Any) -> Any:
    """`value`, once comparing, hashing or searching it is paid for."""
    if isinstance(value, str):
        if len(value) > 256:
            spend(len(value) // SCANNED_PER_UNIT)
    elif not isinstance(value, int):
        weigh(value, chars_per_unit=SCANNED_PER_UNIT, per_item=ITEM_COST // 4)
    return value


def small(value: Any) -> Any:
    if isinstance(value, int) and value.bit_length() > limits.MAX_TEMPLATE_INTEGER_BITS:
        raise UnsupportedError(f"the chat template makes a number of more than {limits.MAX_TEMPLATE_INTEGER_BITS} bits")
    return value
