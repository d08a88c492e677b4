"""Which tokens are control tokens, and encoding in which only chosen occurrences of them count."""

from __future__ import annotations

import re
import secrets
import unicodedata
from collections.abc import Callable, Iterable, Set
from itertools import chain, pairwise
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from anytok._kernel import list_ids
from anytok.core import Core
from anytok.core.cursor import Cursor
from anytok.errors import UnsupportedError
from anytok.spec import AddedToken, Model
from anytok.spec.edits import hiding
from anytok.support.imports import LazyModule
from anytok.support.memo import cached_property

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
else:
    np = LazyModule("numpy")

# Unlike a rare character, letters survive every normalizer. These never leave the process, so no text holds them.
# The last character composes with no accent, and does not run into a `single_word` token after it.
_SEAL = "".join(secrets.choice("bcdghjkmnpqrstvwxz") for _ in range(32)) + "!"
_MARKUP = re.compile(r"\s*[^\w\s].*\w.*[^\w\s]\s*", re.DOTALL)
_BARRED = re.compile(r"\s*(?:<[|｜].+>|<.+[|｜]>)\s*")
_BRACKETED = re.compile(r"\s*(?:</?(\S*\w\S*?)/?>|\[\S*\w\S*\])\s*")
_BYTE = re.compile("<0x[0-9A-F]{2}>")
_HTML_ELEMENTS = (
    "a abbr article aside b blockquote body br button caption center cite code col colgroup dd del div dl dt em"
    " figcaption figure font footer form h1 h2 h3 h4 h5 h6 head header hr html i iframe img ins kbd label li link main"
    " mark meta nav ol option p pre q s script section select small span strike strong style sub sup svg table tbody td"
    " textarea tfoot th thead title tr tt u ul"
)


class Encoded(NamedTuple):
    """`ids` are what `core` makes of `text`: the given one, with a seal put in at each of its indices `seals`."""

    ids: list[int]
    core: Core
    text: str
    seals: list[int]

    def spans(self) -> NDArray[np.int64]:
        """Each token's start and end in the given text."""
        spans = self.core.encode_spans(self.text, False, True)[1]
        if self.seals:
            ends = np.array(self.seals, np.int64) + len(_SEAL) * np.arange(1, len(self.seals) + 1)
            spans -= len(_SEAL) * ends.searchsorted(spans, side="right")
        return spans


def control_tokens(core: Core, is_written: Callable[[str], bool] | None = None) -> list[AddedToken]:
    """The added tokens that a user's text must never become: the special ones, and markers that lack that flag.

    Markup is a marker if its spelling shows it, if it has a role, or if one of the model's chat templates holds it.
    `is_written` tells whether another template does. Words and runs of spaces are no markup, and count only if the
    configuration lists them in `chat_control_tokens`.
    """
    spec = core.spec
    templates, roles = "\0".join(spec.chat_templates.values()), set(spec.roles.values())
    declared = spec.settings.get("chat_control_tokens") or ()

    def is_marker(token: AddedToken) -> bool:
        name = token.content
        if name in declared:
            return True
        if len(name) >= 256 or not _MARKUP.fullmatch(name):
            return False
        if _is_spelt_as_marker(token) or token.id in roles or name in templates:
            return True
        return is_written is not None and is_written(name)

    return [token for token in spec.added_tokens if token.content and (token.special or is_marker(token))]


def is_barred(name: str) -> bool:
    """As `<|fim_prefix|>` and `<｜User｜>` are. That spelling is chosen so that no text has it."""
    return _BARRED.fullmatch(name) is not None


def _is_spelt_as_marker(token: AddedToken) -> bool:
    """A tag such as `<think>` is, unless it is HTML's or was added as a word, to be found in normalized text."""
    if is_barred(token.content):
        return True
    tag = _BRACKETED.fullmatch(token.content)
    return tag is not None and token.stage != "normalized" and f" {tag[1]} " not in f" {_HTML_ELEMENTS} "


def any_of(texts: Iterable[str]) -> re.Pattern[str]:
    """A pattern of one group that finds the leftmost, longest of `texts`."""
    return re.compile(f"({'|'.join(map(re.escape, sorted(texts, key=len, reverse=True))) or '(?!)'})")


def never_in_text(model: Model, controls: Iterable[AddedToken]) -> frozenset[int]:
    """The ids that no plain text may give. It can't do without the unknown token, or one of a letter or a byte."""
    needs_bytes = getattr(model, "byte_fallback", False)
    return frozenset(
        token.id
        for token in controls
        if len(token.content) > 1 and token.id != model.unk_id and not (needs_bytes and _BYTE.fullmatch(token.content))
    )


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
    """Keeps the `control_tokens` of a tokenizer apart from their text."""

    def __init__(self, core: Core, is_written: Callable[[str], bool] | None = None) -> None:
        self._core = core
        self.tokens = control_tokens(core, is_written)
        self.by_id = {token.id: token for token in self.tokens}
        self._never_in_text = never_in_text(core.spec.model, self.tokens)

    def encode(self, text: str, own: str) -> Encoded:
        """Only those control tokens count whose characters are the same in `own`, which is as long as `text`.

        They get a seal, and the whole goes to a tokenizer that knows them by their sealed names alone. So they strip
        spaces, meet the normalizer and restart prefixes just as ever, and the others merge with the text around them.
        """
        id_buffer, spans = self._core.encode_spans(text, False, True)
        found = list_ids(id_buffer)
        # The id of each token that counts, by where it ends.
        kept: dict[int, int] = {}
        forged = False
        for index in [index for index, id_ in enumerate(found) if id_ in self.by_id]:
            id_, (start, end) = found[index], spans[index].tolist()
            name = text[start:end].strip() or text[start:end]
            if id_ not in self._never_in_text and name != self.by_id[id_].content:
                continue
            start = text.index(name, start)
            if name and own.startswith(name, start):
                kept[start + len(name)] = id_
            else:
                forged = True
        erased = self._before_marks(text, own)
        if not forged and erased.keys() <= kept.keys():
            return Encoded(found, self._core, text, [])
        kept |= erased
        seals = sorted(kept)
        sealed = _SEAL.join(text[start:end] for start, end in pairwise([0, *seals, len(text)]))
        expected = self._among([kept[end] for end in seals])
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

    def _before_marks(self, text: str, own: str) -> dict[int, int]:
        """The tokens of `own` that a foreign combining mark follows. A normalizer may join the two, as > and U+0338."""
        ids, pattern = self._normalized
        return {
            found.end(): ids[found[0]]
            for found in (pattern.finditer(own) if ids else ())
            if (after := text[found.end() : found.end() + 1]) != own[found.end() : found.end() + 1]
            and unicodedata.category(after).startswith("M")
        }

    @cached_property
    def _normalized(self) -> tuple[dict[str, int], re.Pattern[str]]:
        ids = {token.content: token.id for token in self.tokens if token.stage != "raw" and not token.single_word}
        return ids, any_of(ids)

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
    at = len(name.rstrip() or name)
    return replace(token, content=name[:at] + _SEAL + name[at:])


def _inseparable() -> UnsupportedError:
    return UnsupportedError(
        "this tokenizer can't keep the text of a control token apart from the token; remove that text"
    )
