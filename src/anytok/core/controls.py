"""Encoding in which only chosen occurrences of control tokens count, and every other stays text."""

from __future__ import annotations

import re
import secrets
from collections.abc import Callable, Iterable, Set
from itertools import chain, pairwise
from typing import NamedTuple

from msgspec.structs import replace

from anytok._kernel import list_ids
from anytok.core import Core
from anytok.core.cursor import Cursor
from anytok.core.spans import token_spans
from anytok.errors import UnsupportedError
from anytok.spec import AddedToken, Model
from anytok.spec.edits import hiding
from anytok.support.imports import importing
from anytok.support.memo import cached_property

# Unlike a rare character, letters survive every normalizer. These never leave the process, so no text holds them.
_SEAL = "".join(secrets.choice("bcdghjkmnpqrstvwxz") for _ in range(32))
_MARKUP = re.compile(r"\s*[^\w\s].*\w.*[^\w\s]\s*", re.DOTALL)


class Encoded(NamedTuple):
    """`ids` are what `core` makes of `text`: the given one, with a seal put in at each of its indices `seals`."""

    ids: list[int]
    core: Core
    text: str
    seals: list[int]

    def spans(self) -> list[list[int]]:
        """Each token's start and end in the given text."""
        with importing:
            import numpy as np

        spans = token_spans(self.core, self.text, False, True)[1]
        ends = np.array(self.seals, np.int64) + len(_SEAL) * np.arange(1, len(self.seals) + 1)
        result: list[list[int]] = (spans - len(_SEAL) * ends.searchsorted(spans, side="right")).tolist()
        return result


def looks_like_markup(token: AddedToken) -> bool:
    """As `<think>` and `[INST]` do, and a word or a run of spaces does not."""
    return len(token.content) < 256 and _MARKUP.fullmatch(token.content) is not None


def any_of(texts: Iterable[str]) -> re.Pattern[str]:
    """A pattern of one group that finds the leftmost, longest of `texts`."""
    return re.compile(f"({'|'.join(map(re.escape, sorted(texts, key=len, reverse=True))) or '(?!)'})")


def never_in_text(model: Model, controls: Iterable[AddedToken]) -> frozenset[int]:
    """The ids that no plain text may give. It can't do without the unknown token, or a token that is one letter."""
    return frozenset(token.id for token in controls if len(token.content) > 1 and token.id != model.unk_id)


def text_only(core: Core, controls: Set[int]) -> Core:
    """A core that never makes a special token, or one of `controls`, out of text if it does not parse special tokens.

    Not parsing them leaves two ways open: an added token that is not flagged special, and a model that has the token in
    its own vocabulary, as T5's has </s>.
    """
    model = core.spec.model
    added = tuple(replace(token, special=True) if token.id in controls else token for token in core.spec.added_tokens)
    special = [token for token in added if token.special]
    hidden = never_in_text(replace(model, unk_id=None) if model.unk_id in controls else model, special)
    return core.derive(added_tokens=added, model=hiding(model, hidden))


class Controls:
    """The control tokens of a tokenizer: its special ones, and those others that `is_structural` picks."""

    def __init__(self, core: Core, is_structural: Callable[[AddedToken], bool]) -> None:
        self._core = core
        spec = core.spec
        self.tokens = [
            token for token in spec.added_tokens if token.content and (token.special or is_structural(token))
        ]
        self.by_id = {token.id: token for token in self.tokens}
        self._never_in_text = never_in_text(spec.model, self.tokens)

    def encode(self, text: str, own: str) -> Encoded:
        """Only those control tokens count whose characters are the same in `own`, which is as long as `text`.

        They get a seal, and the whole goes to a tokenizer that knows them by their sealed names alone. So they strip
        spaces, meet the normalizer and restart prefixes just as ever, and the others merge with the text around them.
        """
        id_buffer, spans = token_spans(self._core, text, False, True)
        found = list_ids(id_buffer)
        kept, seals, forged = [], [], False
        for index in [index for index, id_ in enumerate(found) if id_ in self.by_id]:
            id_, (start, end) = found[index], spans[index].tolist()
            name = text[start:end].strip() or text[start:end]
            if id_ not in self._never_in_text and name != self.by_id[id_].content:
                continue
            start = text.index(name, start)
            if name and own.startswith(name, start):
                kept.append(id_)
                seals.append(start + 1)
            else:
                forged = True
        if not forged:
            return Encoded(found, self._core, text, [])
        sealed = _SEAL.join(text[start:end] for start, end in pairwise([0, *seals, len(text)]))
        expected = self._among(kept)
        for core in self._sealed_cores():
            ids = core.encode(sealed, False, True)
            if self._among(ids) == expected:
                return Encoded(ids, core, sealed, seals)
        raise _inseparable()

    def encode_text(self, cursor: Cursor, text: str, closes: bool) -> tuple[list[int], Cursor]:
        """As `Cursor.encode`, with no control token at all."""
        for core in chain([self._core], self._sealed_cores()):
            ids, after = cursor.encode(core, text, False, closes)
            if self._never_in_text.isdisjoint(ids):
                return ids, after
        raise _inseparable()

    def _among(self, ids: list[int]) -> list[int]:
        return list(filter(self._never_in_text.__contains__, ids))

    def _sealed_cores(self) -> Iterable[Core]:
        yield self._sealed
        # Some models can spell a control token out of plain text, as T5's does `</s>`. Compiling one anew is slow.
        yield self._sealed_with_own_model

    @cached_property
    def _sealed(self) -> Core:
        added = self._core.spec.added_tokens
        return self._core.derive(added_tokens=tuple(_with_seal(t) if t.id in self.by_id else t for t in added))

    @cached_property
    def _sealed_with_own_model(self) -> Core:
        return self._sealed.derive(model=hiding(self._core.spec.model, self._never_in_text))


def _with_seal(token: AddedToken) -> AddedToken:
    name = token.content
    at = name.index(name.strip()) + 1
    return replace(token, content=name[:at] + _SEAL + name[at:])


def _inseparable() -> UnsupportedError:
    return UnsupportedError(
        "this tokenizer can't keep the text of a control token apart from the token; remove that text"
    )
