"""Encoding in which only chosen occurrences of control tokens count, and every other stays text."""

from __future__ import annotations

import re
import secrets
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from anytok.errors import UnsupportedError
from anytok.spec import AddedToken, Model, hiding

if TYPE_CHECKING:
    from anytok.tokenizer import Tokenizer

# Unlike a rare character, letters survive every normalizer. These never leave the process, so no text holds them.
_SEAL = "".join(secrets.choice("bcdghjkmnpqrstvwxz") for _ in range(32))
_MARKUP = re.compile(r"\s*[^\w\s].*\w.*[^\w\s]\s*", re.DOTALL)


class Encoded(NamedTuple):
    """`ids` are what `tokenizer` makes of `text`: the given one, with a seal put in at each of its indices `seals`."""

    ids: list[int]
    tokenizer: Tokenizer
    text: str
    seals: list[int]

    def spans(self) -> list[list[int]]:
        """Each token's start and end in the given text."""
        import numpy as np

        spans = self.tokenizer.encode_with_offsets(self.text, False, True).offsets
        ends = np.array(self.seals, np.int64) + len(_SEAL) * np.arange(1, len(self.seals) + 1)
        result: list[list[int]] = (spans - len(_SEAL) * ends.searchsorted(spans, side="right")).tolist()
        return result


def looks_like_markup(token: AddedToken) -> bool:
    """As `<think>` and `[INST]` do, and a word or a run of spaces does not."""
    return len(token.content) < 256 and _MARKUP.fullmatch(token.content) is not None


def any_of(texts: Iterable[str]) -> re.Pattern[str]:
    """A pattern of one group that finds the leftmost, longest of `texts`."""
    return re.compile(f"({'|'.join(map(re.escape, sorted(texts, key=len, reverse=True))) or '(?!)'})")


class Controls:
    """The control tokens of a tokenizer: its special ones, and those others that `is_structural` picks."""

    def __init__(self, tokenizer: Tokenizer, is_structural: Callable[[AddedToken], bool]) -> None:
        self._tokenizer = tokenizer
        spec = tokenizer.spec
        self.tokens = [
            token for token in spec.added_tokens if token.content and (token.special or is_structural(token))
        ]
        self.by_id = {token.id: token for token in self.tokens}
        # Plain text may need these all the same: the unknown token, and a special one that is also a letter.
        natural = {spec.model.unk_id, *(token.id for token in self.tokens if len(token.content) == 1)}
        self._never_in_text = frozenset(self.by_id.keys() - natural)

    def encode(self, text: str, own: str) -> Encoded:
        """Only those control tokens count whose characters are the same in `own`, which is as long as `text`.

        They get a seal, and the whole goes to a tokenizer that knows them by their sealed names alone. So they strip
        spaces, meet the normalizer and restart prefixes just as ever, and the others merge with the text around them.
        """
        found = self._tokenizer.encode_with_offsets(text, False, True)
        kept, seals, forged = [], [], False
        for index in [index for index, id_ in enumerate(found.ids) if id_ in self.by_id]:
            id_, (start, end) = found.ids[index], found.offsets[index].tolist()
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
            return Encoded(found.ids, self._tokenizer, text, [])
        sealed = _SEAL.join(text[start:end] for start, end in pairwise([0, *seals, len(text)]))
        expected = self._among(kept)
        for tokenizer in self._sealed_tokenizers():
            ids = tokenizer.encode(sealed, False, True)
            if self._among(ids) == expected:
                return Encoded(ids, tokenizer, sealed, seals)
        raise _inseparable()

    def encode_text(
        self, text: str, *, opens: bool, closes: bool, starts_text: bool, total: float
    ) -> tuple[list[int], float]:
        """As `Tokenizer._encode_part`, with no control token at all."""

        def encode(tokenizer: Tokenizer) -> tuple[list[int], float]:
            return tokenizer._encode_part(
                text, parse_special=False, opens=opens, closes=closes, starts_text=starts_text, total=total
            )

        if self._never_in_text.isdisjoint((result := encode(self._tokenizer))[0]):
            return result
        for result in map(encode, self._sealed_tokenizers()):
            if self._never_in_text.isdisjoint(result[0]):
                return result
        raise _inseparable()

    def _among(self, ids: list[int]) -> list[int]:
        return list(filter(self._never_in_text.__contains__, ids))

    def _sealed_tokenizers(self) -> Iterable[Tokenizer]:
        yield self._sealed
        # Some models can spell a control token out of plain text, as T5's does `</s>`. Compiling one anew is slow.
        yield self._sealed_with_own_model

    @cached_property
    def _sealed(self) -> Tokenizer:
        return self._seal(None)

    @cached_property
    def _sealed_with_own_model(self) -> Tokenizer:
        model = self._tokenizer.spec.model
        return self._seal(hiding(model, {id_ for id_ in self._never_in_text if id_ < len(model.vocab)}))

    def _seal(self, model: Model | None) -> Tokenizer:
        from anytok.compiler.models import compile_model
        from anytok.compiler.pipeline import Pipeline

        original, spec = self._tokenizer, self._tokenizer.spec
        added = tuple(_with_seal(token) if token.id in self.by_id else token for token in spec.added_tokens)
        pipeline = Pipeline(replace(spec, added_tokens=added, model=model or spec.model))
        tables = compile_model(model, pipeline.byte_level) if model else original._tables["model"]
        return type(original)(
            original._tables | {"pipeline": pipeline.tables(tables), "model": tables}, original.source
        )


def _with_seal(token: AddedToken) -> AddedToken:
    name = token.content
    at = name.index(name.strip()) + 1
    return replace(token, content=name[:at] + _SEAL + name[at:])


def _inseparable() -> UnsupportedError:
    return UnsupportedError(
        "this tokenizer can't keep the text of a control token apart from the token; remove that text"
    )
