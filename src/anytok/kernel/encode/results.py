"""The fields of two results, which a constructor in Python would take longer to set than a short text takes."""

import cython

if not cython.compiled:
    from typing import Any

    from anytok.kernel.encode.encoder import FullEncoder


@cython.cclass
class RaggedFields:
    id_buffer = cython.declare(object, visibility="readonly")
    start_buffer = cython.declare(object, visibility="readonly")

    def __init__(self, ids: "Any", starts: "Any") -> None:
        """Any contiguous buffers, of uint32 and of int64."""
        self.id_buffer, self.start_buffer = ids, starts


@cython.cclass
class TokenizationFields:
    text = cython.declare(object, visibility="readonly")
    offsets = cython.declare(object, visibility="public")
    id_buffer = cython.declare(object, visibility="readonly")
    # The arguments that it was made with.
    made_with = cython.declare(tuple, visibility="readonly")

    def __init__(
        self, core: FullEncoder, text: object, add_special_tokens: cython.bint, parse_special: "bool | None"
    ) -> None:
        self.text, self.made_with = text, (core, text, add_special_tokens, parse_special)
        self.id_buffer, self.offsets = core.encode_spans(text, add_special_tokens, parse_special)
