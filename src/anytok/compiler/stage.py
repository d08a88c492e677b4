"""The compiler's view of one stage of the kernel's general path."""

from abc import ABC, abstractmethod

from anytok._kernel import EDGE_FLAGS
from anytok.compiler.obstacles import Obstacles
from anytok.compiler.run_map import EVERY_CHAR
from anytok.kernel.tables import StageTables
from anytok.unicode import CharSet

OPENS, CLOSES, STARTS_TEXT, NO_SPECIALS = EDGE_FLAGS


class StagePlan(ABC):
    # The flags that the stage looks at.
    used_flags = 0
    # Whether `pull_back` works out `Obstacles.spaced`.
    looks_past_spaces = False

    @abstractmethod
    def tables(self) -> StageTables:
        """What the kernel's stage of this `kind` reads."""

    @abstractmethod
    def pull_back(self, obstacles: Obstacles) -> None:
        """Turn the obstacles to cutting this stage's output into those to cutting its input."""

    def concerns(self) -> CharSet:
        """Characters without which the stage finds nothing in a piece."""
        return EVERY_CHAR
