"""Learning a vocabulary from text, and fitting an existing one to it. docs/training.md is the guide."""

from anytok.training.creating import train
from anytok.training.extending import extend

__all__ = ["extend", "train"]
