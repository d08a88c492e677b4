"""The stage that takes added tokens out of the text."""

from collections.abc import Callable
from itertools import compress

from anytok._kernel import ADDED_TOKEN_FLAGS, build_trie
from anytok.compiler.obstacles import SPACE, Obstacles
from anytok.compiler.run_map import EVERY_CHAR, char_table, from_set
from anytok.compiler.stage import NO_SPECIALS, StagePlan
from anytok.kernel.tables import StageTables
from anytok.spec import AddedToken
from anytok.unicode import CharSet, charset_of, named, union


class AddedTokens(StagePlan):
    looks_past_spaces = True

    def __init__(self, tokens: dict[str, AddedToken], spaces: str | None = None) -> None:
        """`tokens` are given by the text that matches them. They strip `spaces`, or else White_Space."""
        self.tokens = tokens
        self.spaces = named("white_space") if spaces is None else charset_of(map(ord, spaces))
        self.used_flags = NO_SPECIALS if any(token.special for token in tokens.values()) else 0

    def _edges(self, edge: int, wanted: Callable[[AddedToken], bool] = lambda _: True) -> CharSet:
        return charset_of(ord(text[edge]) for text, token in self.tokens.items() if wanted(token))

    def tables(self) -> StageTables:
        tokens = self.tokens.values()
        values = [
            token.id + sum(compress(ADDED_TOKEN_FLAGS, (token.special, token.single_word, token.lstrip, token.rstrip)))
            for token in tokens
        ]
        needs_words = any(token.single_word for token in tokens)
        needs_spaces = any(token.lstrip or token.rstrip for token in tokens)
        return {
            "kind": "added_tokens",
            "trie": build_trie([text.encode() for text in self.tokens], values),
            "longest": max(len(text.encode()) for text in self.tokens),
            "word_chars": char_table(from_set(named("word"))) if needs_words else b"",
            "space_chars": char_table(from_set(self.spaces)) if needs_spaces else b"",
        }

    def pull_back(self, obstacles: Obstacles) -> None:
        spaces = self.spaces
        stripping_left = self._edges(0, lambda token: token.lstrip)
        stripping_right = self._edges(-1, lambda token: token.rstrip)
        # A token ends one piece and opens the next.
        obstacles.tails.add(union(self._edges(-1), spaces if stripping_right else ()), obstacles.tails.nothing)
        obstacles.heads.add(union(self._edges(0), spaces if stripping_left else ()), obstacles.heads.nothing)
        # A space that is in a token, or just before one, is like any other.
        takes_spaces = stripping_left or stripping_right or any(" " in text for text in self.tokens)
        obstacles.spaced.add(EVERY_CHAR if takes_spaces else self._edges(0), obstacles.heads.masks[SPACE])
        obstacles.forbid_within([text.encode() for text in self.tokens])
        if stripping_left:
            obstacles.forbid(spaces, union(spaces, stripping_left))
        if stripping_right:
            obstacles.forbid(union(spaces, stripping_right), spaces)
        if single_word_starts := self._edges(0, lambda token: token.single_word):
            obstacles.forbid(named("word"), single_word_starts)
            obstacles.forbid(self._edges(-1, lambda token: token.single_word), named("word"))

    def concerns(self) -> CharSet:
        return self._edges(0)
