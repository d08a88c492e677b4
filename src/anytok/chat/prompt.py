"""The prompt builder."""

from __future__ import annotations

from collections.abc import Iterable
from operator import index
from typing import Self

from anytok.core import Core
from anytok.core.controls import Controls
from anytok.core.cursor import AT_START, Cursor
from anytok.core.roles import missing_token
from anytok.errors import TokenizerError
from anytok.unicode import named

_WHITE_SPACE = "".join(chr(char) for first, last in named("white_space") for char in range(first, last + 1))


class _Names:
    """What every prompt of one tokenizer needs."""

    def __init__(self, core: Core) -> None:
        spec = core.spec
        self.controls = Controls(core)
        self.added = {token.id: token for token in spec.added_tokens}
        self.ids = {token.content: token.id for token in spec.added_tokens}
        # What a token with `lstrip` or `rstrip` takes in.
        self.spaces = spec.added_token_spaces or _WHITE_SPACE


class Prompt:
    """Ids and masks, built from left to right. Each `add_` method returns the prompt, so that calls can be chained.

    With `mask=`, a method also marks what it adds in the mask of that name.
    """

    def __init__(self, core: Core, add_special_tokens: bool, parse_special: bool) -> None:
        self._core, self._parse_special = core, parse_special
        self._names = core.memo(_Names)
        prefix, self._suffix = core.affixes(add_special_tokens)
        self._ids = list(prefix)
        self._marked: dict[str, list[range]] = {}
        # The text whose ids a later one may still change, and the state of the engine before it.
        self._held: list[str] = []
        self._cursor = AT_START
        self._skips_spaces = False

    def __repr__(self) -> str:
        return f"<anytok.Prompt of {len(self)} tokens>"

    def __len__(self) -> int:
        rest = self._rest()
        return len(self._ids) + len(rest)

    @property
    def ids(self) -> list[int]:
        rest = self._rest()
        return self._ids + rest

    @property
    def masks(self) -> dict[str, list[int]]:
        """Each mask by name, with a 0 or a 1 for each id."""
        length = len(self)
        masks = {name: [0] * length for name in self._marked}
        for name, runs in self._marked.items():
            for run in runs:
                masks[name][run.start : run.stop] = [1] * len(run)
        return masks

    def add_text(self, text: str) -> Self:
        """Text, which stays text. Texts that follow one another encode as their concatenation does."""
        if not isinstance(text, str):
            raise TypeError(f"add_text takes a str, not {type(text).__name__}")
        if text := text.lstrip(self._names.spaces) if self._skips_spaces else text:
            self._held.append(text)
            self._skips_spaces = False
        return self

    def add_token(self, token: str | int, *, mask: str | None = None) -> Self:
        """One token: by its role, such as "bos", by its text, such as "<|im_start|>", or by its id."""
        return self._add([self._id_of(token)], mask)

    def add_ids(self, ids: Iterable[int], *, mask: str | None = None) -> Self:
        """Ids as they are. They may lie past the vocabulary, as a speech model's codes do."""
        listed = list(map(index, ids))
        if listed and min(listed) < 0:
            raise TokenizerError(f"id {min(listed)} is negative; for a slot to fill later, call add_placeholders")
        return self._add(listed, mask)

    def add_placeholders(self, token: str | int, count: int, *, mask: str) -> Self:
        """`count` copies of a token, whose embeddings the model will replace."""
        if index(count) < 0:
            raise TokenizerError(f"the number of placeholders is {count}; give 0 or more")
        return self._add([self._id_of(token)] * count, mask)

    def _id_of(self, token: str | int) -> int:
        if not isinstance(token, str):
            self._core.vocabulary.token(token)
            return index(token)
        id_ = self._core.roles.get(token, self._names.ids.get(token))
        # A role that the model lacks, such as "pad", must not pass for the word.
        if id_ is None and not token.isidentifier():
            id_ = self._core.vocabulary.get(token)
        if id_ is None:
            if token in self._core.spec.missing_tokens:
                raise missing_token(token)
            raise TokenizerError(f"there is no role or control token {token!r}; add it with with_roles or with_tokens")
        return id_

    def _add(self, ids: list[int], mask: str | None) -> Self:
        if ids:
            first, last = self._names.added.get(ids[0]), self._names.added.get(ids[-1])
            text = "".join(self._held)
            if first and first.lstrip:
                text = text.rstrip(self._names.spaces)
            text_ids, self._cursor = self._encode(text, closes=True)
            self._ids += text_ids
            self._held = []
            self._skips_spaces = last is not None and last.rstrip
            self._ids += ids
        if mask is not None:
            self._marked.setdefault(mask, []).append(range(len(self._ids) - len(ids), len(self._ids)))
        return self

    def _rest(self) -> list[int]:
        """Settles the held text up to its last cut, and returns the ids that would follow if nothing were added."""
        text = "".join(self._held)
        # Spaces at the end, which a token may yet strip, stay with a character that can close the text.
        cut = self._core.engine.previous_cut(text, max(len(text.rstrip(self._names.spaces)) - 1, 0))
        if cut:
            ids, self._cursor = self._encode(text[:cut], closes=False)
            self._ids += ids
        self._held = [text[cut:]]
        return self._encode(text[cut:], closes=True)[0] + self._suffix

    def _encode(self, text: str, closes: bool) -> tuple[list[int], Cursor]:
        if self._parse_special:
            return self._cursor.encode(self._core, text, True, closes)
        return self._names.controls.encode_text(self._cursor, text, closes)
