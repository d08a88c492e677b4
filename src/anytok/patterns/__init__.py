"""Split patterns: parsed in their own dialect, then compiled to an automaton or spelt for a backtracking matcher."""

from anytok.patterns.automaton import Automaton, build_automaton
from anytok.patterns.nodes import Chars, Choice, Node, Repeat, Sequence
from anytok.patterns.parser import parse
from anytok.patterns.spelling import fallback_source

__all__ = [
    "Automaton",
    "Chars",
    "Choice",
    "Node",
    "Repeat",
    "Sequence",
    "build_automaton",
    "fallback_source",
    "parse",
]
