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
    """What those calls read. The tables may lack tokens, but what they hold is right.

    Another thread may replace any of its objects, so compiled code takes them out in a critical section.
    """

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
        with cython.critical_section(self):
            backend, kind, state = self.backend, self.decoder_type, self.decoder_state
        if backend is None:
            return True
        decoder = backend.decoder
        return type(decoder) is kind and (state is None or bool(decoder.__getstate__() == state))


@cython.cfunc
def found_in(table: "dict[Any, Any]", keys: "list[Any]") -> "Any":
    """The value of each key, or None if one is missing."""
    try:
        return [table[key] for key in keys]
    except KeyError:
        return None


class SmallCalls:
    def convert_ids_to_tokens(self: "Any", ids: "Any", skip_special_tokens: "Any" = False) -> "Any":
        link: LookUps = self._link
        with cython.critical_section(link):
            table = link.tokens
        tokens = None
        if type(ids) is int:
            tokens = table.get(ids)
        elif type(ids) is list and not skip_special_tokens:
            tokens = found_in(table, ids)
        return self._tokens_of(ids, skip_special_tokens) if tokens is None else tokens

    def convert_tokens_to_ids(self: "Any", tokens: "Any") -> "Any":
        link: LookUps = self._link
        with cython.critical_section(link):
            table = link.ids
        ids = None
        if type(tokens) is str:
            ids = table.get(tokens)
        elif type(tokens) is list:
            ids = found_in(table, tokens)
        return self._ids_of(tokens) if ids is None else ids

    def convert_tokens_to_string(self: "Any", tokens: "Any") -> "Any":
        link: LookUps = self._link
        if type(tokens) is not list or not link.decodes_as_backend():
            return self._text_of(tokens)
        if link.spells_bytes:
            spelt: bytes | None = unspell("".join(tokens))
            if spelt is not None:
                return spelt.decode("utf-8", "replace")
        with cython.critical_section(link):
            table, decode = link.ids, link.decode
        ids = found_in(table, tokens)
        return self._text_of(tokens) if ids is None else decode(ids)

    def decode(self: "Any", token_ids: "Any", skip_special_tokens: "Any" = False, **kwargs: "Any") -> "Any":
        link: LookUps = self._link
        ids = [token_ids] if type(token_ids) is int else token_ids
        if not (type(ids) is list and ids and type(ids[0]) is int):
            return super().decode(token_ids, skip_special_tokens, **kwargs)  # type: ignore[misc]
        if kwargs or not link.decodes_as_backend():
            return self._decode(ids, skip_special_tokens, **kwargs)
        with cython.critical_section(link):
            decode = link.decode
        try:
            text: str = decode(ids, skip_special_tokens)
        except TokenizerError:
            return self._decode(ids, skip_special_tokens)
        return self._cleaned(text) if self.clean_up_tokenization_spaces else text
