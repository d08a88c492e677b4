"""Learning a vocabulary from text, and fitting an existing one to it. docs/training.md is the guide."""

from anytok.training.creating import train
from anytok.training.extending import extend
from anytok.training.mapping import token_map
from anytok.training.pruning import prune

__all__ = ["extend", "prune", "token_map", "train"]
