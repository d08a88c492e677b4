"""Classes of transformers that do more than their tokenizer.json says, such as Whisper's with its timestamps.

The drop-in for such a model inherits from that class too, so transformers' own code runs on top of anytok's engine.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import transformers

from anytok.errors import UnsupportedError

# Their code reaches the tokenizer only in ways that the drop-in follows.
_INHERITED = frozenset(f"{name}Tokenizer" for name in ("Whisper", "Nllb", "MBart", "MBart50", "CodeGen", "CodeLlama"))
# A class that defines one of these gives other ids or other text than the drop-in would.
_BEHAVIOUR = frozenset(
    [
        *("__call__", "encode", "_encode_plus", "tokenize", "pad", "_pad", "update_post_processor"),
        *("_switch_to_target_mode", "decode", "_decode", "convert_tokens_to_string"),
    ]
)


def with_behaviour_of(name: str | None, adapter: type) -> type:
    """The class of the drop-in for a model whose own class has this `name`."""
    if name in _INHERITED or name == "CLIPTokenizer":
        return _combined(name, adapter)
    stock = getattr(transformers, name or "", None)
    own_classes = [base for base in getattr(stock, "__mro__", ()) if base.__module__.startswith("transformers.models.")]
    if methods := sorted(_BEHAVIOUR.intersection(member for base in own_classes for member in vars(base))):
        raise UnsupportedError(
            f"the drop-in lacks the behaviour that {name} has of its own ({', '.join(methods)}); use AutoTokenizer,"
            " or do without that behaviour by passing tokenizer_class=None"
        )
    return adapter


class _ClipDecoding:
    """CLIP's own class changes the `decode` of its backend, which the drop-in does not call."""

    def _decode(self: Any, *args: Any, **kwargs: Any) -> Any:
        text = super()._decode(*args, **kwargs)  # type: ignore[misc]
        return text.replace(self._link.tokenizer.spec.model.end_of_word_suffix, " ").strip()


@cache
def _combined(name: str, adapter: Any) -> type:
    stock = transformers.TokenizersBackend

    class Beneath(adapter):  # type: ignore[misc]
        """The constructor of a model's class builds an empty backend before it calls this one."""

        # The drop-in's quick versions would pass by the hooks that the model's class overrides.
        encode, tokenize, decode = stock.encode, stock.tokenize, stock.decode

        def __init__(self, **kwargs: Any) -> None:
            self.__dict__.pop("_empty_backend", None)
            super().__init__(**kwargs)

        @property
        def _tokenizer(self) -> Any:
            return super()._tokenizer if "_link" in vars(self) else self._empty_backend

        @_tokenizer.setter
        def _tokenizer(self, backend: Any) -> None:
            if "_link" in vars(self):
                adapter._tokenizer.fset(self, backend)
            else:
                self._empty_backend = backend

        def __reduce__(self) -> tuple[Any, ...]:
            return blank, (name, adapter), vars(self)

    own = getattr(transformers, name) if name in _INHERITED else _ClipDecoding
    # A folder that this class loads may be of any model.
    return type(f"Anytok{name}", (own, Beneath), {"from_pretrained": adapter.from_pretrained})


def blank(name: str, adapter: type) -> Any:
    """An instance for a pickle to fill. Stored pickles name this function."""
    return object.__new__(_combined(name, adapter))
