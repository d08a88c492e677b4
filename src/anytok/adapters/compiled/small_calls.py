"""The calls that a server makes of the transformers drop-in for every token.

Interpreting them would take longer than their work. Each does the usual case, and leaves others to a general method.
"""

import cython

from anytok.errors import TokenizerError
from anytok.spec.byte_alphabet import unspell

if not cython.compiled:
    from typing import Any


@cython.cclass
class LookUps:
    """What those calls read. The tables may lack tokens, but what they hold is right."""

    tokens = cython.declare(dict, visibility="public")
    ids = cython.declare(dict, visibility="public")
    decode: "Any" = cython.declare(object, visibility="public")
    # Whether each token spells its own bytes, so that its text needs no look-up.
    spells_bytes = cython.declare(cython.bint, visibility="public")
    # The `tokenizers.Tokenizer`, if one was asked for. Its holder may change its decoder at any time.
    backend: "Any" = cython.declare(object, visibility="public")
    decoder_type: "Any" = cython.declare(object, visibility="public")
    # None if the decoder's type says all.
    decoder_state: "Any" = cython.declare(object, visibility="public")

    @cython.ccall
    @cython.exceptval(-1, check=False)
    def decodes_as_backend(self) -> cython.bint:
        if self.backend is None:
            return True
        decoder = self.backend.decoder
        if type(decoder) is not self.decoder_type:
            return False
        return self.decoder_state is None or bool(decoder.__getstate__() == self.decoder_state)


@cython.cfunc
def found_in(table: "dict[Any, Any]", keys: "list[Any]") -> "Any":
    """The value of each key, or None if one is missing."""
    values = []
    for key in keys:
        value = table.get(key)
        if value is None:
            return None
        values.append(value)
    return values


class SmallCalls:
    def convert_ids_to_tokens(self: "Any", ids: "Any", skip_special_tokens: "Any" = False) -> "Any":
        link: LookUps = self._link
        tokens = None
        if type(ids) is int:
            tokens = link.tokens.get(ids)
        elif type(ids) is list and not skip_special_tokens:
            tokens = found_in(link.tokens, ids)
        return self._tokens_of(ids, skip_special_tokens) if tokens is None else tokens

    def convert_tokens_to_ids(self: "Any", tokens: "Any") -> "Any":
        link: LookUps = self._link
        ids = None
        if type(tokens) is str:
            ids = link.ids.get(tokens)
        elif type(tokens) is list:
            ids = found_in(link.ids, tokens)
        return self._ids_of(tokens) if ids is None else ids

    def convert_tokens_to_string(self: "Any", tokens: "Any") -> "Any":
        link: LookUps = self._link
        if type(tokens) is not list or not link.decodes_as_backend():
            return self._text_of(tokens)
        if link.spells_bytes:
            spelt: bytes | None = unspell("".join(tokens))
            if spelt is not None:
                return spelt.decode("utf-8", "replace")
        ids = found_in(link.ids, tokens)
        return self._text_of(tokens) if ids is None else link.decode(ids)

    def decode(self: "Any", token_ids: "Any", skip_special_tokens: "Any" = False, **kwargs: "Any") -> "Any":
        link: LookUps = self._link
        ids = [token_ids] if type(token_ids) is int else token_ids
        if not (type(ids) is list and ids and type(ids[0]) is int):
            return super().decode(token_ids, skip_special_tokens, **kwargs)  # type: ignore[misc]
        if kwargs or not link.decodes_as_backend():
            return self._decode(ids, skip_special_tokens, **kwargs)
        try:
            text: str = link.decode(ids, skip_special_tokens)
        except TokenizerError:
            return self._decode(ids, skip_special_tokens)
        return self._cleaned(text) if self.clean_up_tokenization_spaces else text
