"""Tokens by spelling and by id."""

from collections.abc import Iterator, Mapping
from operator import index

from anytok.errors import TokenizerError
from anytok.spec import Spec
from anytok.support.memo import cached_property


class Vocabulary(Mapping[str, int]):
    def __init__(self, spec: Spec, renamed: Mapping[int, str]) -> None:
        """`renamed` has the added tokens that are shown in their normalized form."""
        self._spec = spec
        self._tokens = spec.tokens()
        self._renamed = renamed

    @cached_property
    def _ids(self) -> dict[str, int]:
        ids = {token: id_ for id_, token in enumerate(self._spec.model.vocab) if token is not None}
        return ids | {token.content: token.id for token in self._spec.added_tokens}

    def __getitem__(self, token: str) -> int:
        return self._ids[token]

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __len__(self) -> int:
        return len(self._ids)

    def token(self, id_: int) -> str:
        return self._renamed.get(index(id_)) or self.unnormalized(id_)

    def unnormalized(self, id_: int) -> str:
        token = self._tokens[id_] if 0 <= index(id_) < len(self._tokens) else None
        if token is None:
            raise TokenizerError(f"id {id_} is not in the vocabulary, whose ids run from 0 to {len(self._tokens) - 1}")
        return token
