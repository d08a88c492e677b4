"""What a trainer is asked for."""

from collections.abc import Callable, Iterable, Set
from contextlib import AbstractContextManager
from typing import Any

from msgspec import Struct

from anytok._kernel import WordCounts
from anytok.errors import TokenizerError
from anytok.spec import Spec
from anytok.spec.byte_alphabet import ALPHABET
from anytok.support.options import check_count
from anytok.training.dividing import space_marker
from anytok.training.text import Advance, TrainingText


class Goal(Struct, frozen=True):
    # How many tokens to give, the alphabet included. A trainer gives fewer if the text has no more.
    count: int
    # The characters that must each be a token. No new token holds any other, except those that a model already has.
    alphabet: list[str]
    # Spellings that belong to other tokens.
    taken: Set[str]
    # In the units of the word counts.
    min_frequency: int
    max_token_length: int | None
    threads: int
    bar: Callable[[str, int], AbstractContextManager[Advance]]


class Options:
    """The options that training and extending share. They are checked before any text is read."""

    def __init__(
        self, spec: Spec, min_frequency: Any, max_token_length: Any, character_coverage: float, alphabet: Iterable[str]
    ) -> None:
        self.min_frequency = check_count("min_frequency", min_frequency)
        self.max_length = None if max_token_length is None else check_count("max_token_length", max_token_length, 2)
        self.coverage, self.required = character_coverage, set(alphabet)
        self.byte_level = spec.is_byte_level
        if not 0 < character_coverage <= 1:
            raise TokenizerError(f"character_coverage must be above 0 and at most 1, not {character_coverage}")
        for char in self.required:
            if len(char) != 1 or "\ud800" <= char <= "\udfff":
                raise TokenizerError(f"alphabet must hold single characters, not {char!a}")
        if self.byte_level:
            if character_coverage < 1 or not self.required <= set(ALPHABET):
                name = "character_coverage" if character_coverage < 1 else "alphabet"
                raise TokenizerError(f"a byte-level vocabulary starts from the 256 bytes; leave out {name}")
            self.required = set(ALPHABET)
        elif space_marker(spec) != " ":
            self.required.update(space_marker(spec))

    def characters(self, words: WordCounts) -> dict[str, int]:
        """The required characters and as many others as the coverage takes, with their counts, the commonest first."""
        counts = {} if self.byte_level else words.char_counts()
        chosen = {char: counts.get(char, 0) for char in sorted(self.required)}
        spare = (1 - self.coverage) * sum(counts.values())
        for char in sorted(counts.keys() - self.required, key=lambda char: (counts[char], -ord(char))):
            spare -= counts[char]
            if spare < 0:
                chosen[char] = counts[char]
        return dict(sorted(chosen.items(), key=lambda item: (-item[1], item[0])))

    def goal(self, count: int, alphabet: list[str], taken: Set[str], text: TrainingText) -> Goal:
        return Goal(count, alphabet, taken, self.min_frequency * text.unit, self.max_length, text.threads, text.bar)
