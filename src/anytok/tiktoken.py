"""tiktoken's interface on anytok's engine: `from anytok import tiktoken`."""

from __future__ import annotations

from functools import lru_cache
from operator import index

from anytok.core import Core
from anytok.core.cursor import AFTER_TOKEN, AT_START
from anytok.errors import TokenizerError
from anytok.loading import load
from anytok.sources.openai_models import encoding_name_for_model
from anytok.sources.short_names import RANK_FILES
from anytok.support.cores import available_cores
from anytok.support.imports import importing
from anytok.support.memo import cached_property
from anytok.tokenizer import Tokenizer

TYPE_CHECKING = False
if TYPE_CHECKING:
    import re
    from collections.abc import Collection, Iterable, Mapping, Sequence, Set
    from typing import Any, Literal, Self

    import numpy as np
    from numpy.typing import NDArray

    Allowed = Literal["all"] | Set[str]
    Disallowed = Literal["all"] | Collection[str]

__all__ = ["Encoding", "encoding_for_model", "encoding_name_for_model", "get_encoding", "list_encoding_names"]

_NONE: frozenset[str] = frozenset()

_LOADED: dict[str, Encoding] = {}


class UnknownTokenError(TokenizerError, KeyError):
    """A KeyError, as in tiktoken."""

    __str__ = TokenizerError.__str__


class DisallowedTokenError(TokenizerError, ValueError):
    """A ValueError, as in tiktoken."""


def list_encoding_names() -> list[str]:
    return ["gpt2", *RANK_FILES]


def get_encoding(encoding_name: str) -> Encoding:
    if encoding_name not in list_encoding_names():
        raise ValueError(f"Unknown encoding {encoding_name!r}; choose one of {', '.join(list_encoding_names())}")
    if encoding_name not in _LOADED:
        # GPT-2's two files hold the same tokens as this one.
        tokenizer = load("r50k_base" if encoding_name == "gpt2" else encoding_name)
        _LOADED.setdefault(encoding_name, Encoding.of(tokenizer, encoding_name))
    return _LOADED[encoding_name]


def encoding_for_model(model_name: str) -> Encoding:
    return get_encoding(encoding_name_for_model(model_name))


class Encoding:
    """The methods of `tiktoken.Encoding`, with the same arguments, results and kinds of error."""

    def __init__(
        self,
        name: str,
        *,
        pat_str: str,
        mergeable_ranks: Mapping[bytes, int],
        special_tokens: Mapping[str, int],
        explicit_n_vocab: int | None = None,
    ) -> None:
        with importing:
            from anytok.formats.ranks.rank_file import ranked_spec

        spec = ranked_spec(list(mergeable_ranks), list(mergeable_ranks.values()), pat_str, special_tokens, {})
        self._adopt(Tokenizer(Core.of(spec, name)), name)
        if explicit_n_vocab and not explicit_n_vocab == self.n_vocab == len(mergeable_ranks) + len(special_tokens):
            raise AssertionError(f"the tokens do not have the ids from 0 to {explicit_n_vocab - 1}")

    @classmethod
    def of(cls, tokenizer: Tokenizer, name: str) -> Self:
        encoding = cls.__new__(cls)
        encoding._adopt(tokenizer, name)
        return encoding

    def _adopt(self, tokenizer: Tokenizer, name: str) -> None:
        self.name, self.tokenizer = name, tokenizer
        self.n_vocab = tokenizer.vocab_size
        self.max_token_value = self.n_vocab - 1
        self._special_tokens: dict[str, int] = dict(tokenizer.core.special_ids)
        self.special_tokens_set = set(self._special_tokens)
        self._special_token_values = set(self._special_tokens.values())
        # Text that has none of these characters has no special token, which is quicker to see than to search for.
        self._openers = "".join({name[:1] for name in self._special_tokens})

    def __repr__(self) -> str:
        return f"<Encoding {self.name!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        if _LOADED.get(self.name) is self:
            return get_encoding, (self.name,)
        return self.of, (self.tokenizer, self.name)

    # Encoding.

    def encode_ordinary(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, False, False)

    def encode(
        self, text: str, *, allowed_special: Allowed = _NONE, disallowed_special: Disallowed = "all"
    ) -> list[int]:
        """Special tokens that are allowed become their ids, disallowed ones are a ValueError, and others stay text."""
        if not self._screen(text, allowed_special, disallowed_special) or not allowed_special:
            return self.tokenizer.encode(text, False, False)
        if allowed_special == "all" or self.special_tokens_set.issubset(allowed_special):
            return self.tokenizer.encode(text, False, True)
        ids: list[int] = []
        for at, part in enumerate(_pattern(frozenset(self._special_tokens.keys() & allowed_special)).split(text)):
            if at % 2:
                ids.append(self._special_tokens[part])
            else:
                ids += (AFTER_TOKEN if at else AT_START).encode(self.tokenizer.core, part, False, closes=True)[0]
        return ids

    def _screen(self, text: str, allowed: Allowed, disallowed: Disallowed) -> bool:
        """Raises if `text` holds a disallowed string, and else says whether it holds any special token."""
        for opener in self._openers:
            if opener in text:
                has_special = self._any_special.search(text) is not None
                break
        else:
            has_special = False
        if disallowed == "all":
            disallowed = self.special_tokens_set.difference(allowed) if has_special and allowed != "all" else ()
        if disallowed and (match := _pattern(frozenset(disallowed)).search(text)):
            raise DisallowedTokenError(
                f"Encountered text corresponding to disallowed special token {match[0]!r}; to encode it as a token pass"
                f" allowed_special={{{match[0]!r}}}, and to encode it as text pass disallowed_special=()"
            )
        return has_special

    @cached_property
    def _any_special(self) -> re.Pattern[str]:
        return _pattern(frozenset(self._special_tokens))

    def encode_to_numpy(
        self, text: str, *, allowed_special: Allowed = _NONE, disallowed_special: Disallowed = "all"
    ) -> NDArray[np.uint32]:
        with importing:
            import numpy as np

        if self._screen(text, allowed_special, disallowed_special):
            return np.array(self.encode(text, allowed_special=allowed_special, disallowed_special=()), np.uint32)
        return self.tokenizer.encode_batch([text], add_special_tokens=False, parse_special=False).ids

    def encode_ordinary_batch(self, text: Iterable[str], *, num_threads: int = 8) -> list[list[int]]:
        threads = min(num_threads, available_cores())
        return self.tokenizer.encode_batch(text, threads, add_special_tokens=False, parse_special=False).tolist()

    def encode_batch(
        self,
        text: Iterable[str],
        *,
        num_threads: int = 8,
        allowed_special: Allowed = _NONE,
        disallowed_special: Disallowed = "all",
    ) -> list[list[int]]:
        texts = list(text)
        special = [at for at, each in enumerate(texts) if self._screen(each, allowed_special, disallowed_special)]
        rows = self.encode_ordinary_batch(texts, num_threads=num_threads)
        for at in special:
            rows[at] = self.encode(texts[at], allowed_special=allowed_special, disallowed_special=())
        return rows

    def encode_with_unstable(
        self, text: str, *, allowed_special: Allowed = _NONE, disallowed_special: Disallowed = "all"
    ) -> tuple[list[int], list[list[int]]]:
        """The ids that no further text can change, and each way in which the rest may start."""
        with importing:
            from anytok.encoding.completions import split_unstable

        ids = self.encode(text, allowed_special=allowed_special, disallowed_special=disallowed_special)
        return split_unstable(self.tokenizer.core, ids, self._special_token_values, self._mergeable_ranks, self._sorted)

    def encode_single_token(self, text_or_bytes: str | bytes) -> int:
        token = text_or_bytes.encode() if isinstance(text_or_bytes, str) else text_or_bytes
        id_ = self._mergeable_ranks.get(token, self._special_tokens.get(token.decode(errors="surrogateescape")))
        if id_ is None:
            raise UnknownTokenError(f"{token!r} is not one token; call encode for its ids")
        return id_

    # Decoding.

    def decode_bytes(self, tokens: Sequence[int]) -> bytes:
        try:
            return self.tokenizer.decode_bytes(tokens)
        except TokenizerError as error:
            raise _as_tiktoken_would(error, tokens) from None

    def decode(self, tokens: Sequence[int], errors: str = "replace") -> str:
        return self.decode_bytes(tokens).decode("utf-8", errors)

    def decode_single_token_bytes(self, token: int) -> bytes:
        try:
            return self.tokenizer.token_bytes(token)
        except TokenizerError as error:
            raise _as_tiktoken_would(error, [token]) from None

    def decode_tokens_bytes(self, tokens: Sequence[int]) -> list[bytes]:
        return list(map(self.decode_single_token_bytes, tokens))

    def decode_with_offsets(self, tokens: Sequence[int]) -> tuple[str, list[int]]:
        """The text, and the index of the character in which each token starts. Invalid UTF-8 is an error."""
        pieces, offsets, chars = self.decode_tokens_bytes(tokens), [], 0
        for piece in pieces:
            starts = [byte & 0xC0 != 0x80 for byte in piece]
            offsets.append(max(chars - (starts[:1] == [False]), 0))
            chars += sum(starts)
        return b"".join(pieces).decode(), offsets

    def decode_batch(
        self, batch: Sequence[Sequence[int]], *, errors: str = "replace", num_threads: int = 8
    ) -> list[str]:
        return [self.decode(tokens, errors) for tokens in batch]

    def decode_bytes_batch(self, batch: Sequence[Sequence[int]], *, num_threads: int = 8) -> list[bytes]:
        return list(map(self.decode_bytes, batch))

    # The vocabulary.

    def token_byte_values(self) -> list[bytes]:
        return list(self._sorted)

    @property
    def eot_token(self) -> int:
        eot = self._special_tokens.get("<|endoftext|>", self.tokenizer.roles.eos)
        if eot is None:
            raise UnknownTokenError("this encoding has no <|endoftext|> and no eos token")
        return eot

    def is_special_token(self, token: int) -> bool:
        return index(token) in self._special_token_values

    # tiktoken's guide to extending an encoding reads these two, and `_special_tokens`.

    @property
    def _pat_str(self) -> str:
        with importing:
            from anytok.spec.steps import Regex, Split

        match self.tokenizer.spec.pre_tokenizers:
            case (Split(pattern=Regex(source=source, dialect="fancy")), _):
                return source
        raise AttributeError("only an encoding of ranked tokens has a _pat_str")

    @cached_property
    def _mergeable_ranks(self) -> dict[bytes, int]:
        ids = [id_ for id_, token in enumerate(self.tokenizer.spec.tokens()) if token is not None]
        return {self.tokenizer.token_bytes(id_): id_ for id_ in ids if id_ not in self._special_token_values}

    @cached_property
    def _sorted(self) -> list[bytes]:
        return sorted(self._mergeable_ranks)


@lru_cache(maxsize=128)
def _pattern(names: frozenset[str]) -> re.Pattern[str]:
    with importing:
        from anytok.core.controls import any_of

    return any_of(names)


def _as_tiktoken_would(error: TokenizerError, tokens: Sequence[int]) -> Exception:
    return UnknownTokenError(*error.args) if all(0 <= id_ < 1 << 32 for id_ in tokens) else OverflowError(*error.args)
