"""The drop-in's `train_new_from_iterator`, on `anytok.train`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from anytok.core import Core
from anytok.errors import UnsupportedError
from anytok.tokenizer import Tokenizer
from anytok.training import train

# The options of tokenizers' trainers, and their names in `anytok.train`.
_OPTIONS = {
    "min_frequency": "min_frequency",
    "max_token_length": "max_token_length",
    "max_piece_length": "max_token_length",
    "initial_alphabet": "alphabet",
    "show_progress": "progress",
}


def train_new(
    adapter: Any,
    text_iterator: Iterable[str | Iterable[str]],
    vocab_size: int,
    length: int | None = None,
    new_special_tokens: Iterable[Any] | None = None,
    special_tokens_map: Mapping[str, str] | None = None,
    **options: Any,
) -> Any:
    """The arguments are transformers'. `length` only sizes its progress bar, and anytok's needs none."""
    for name in sorted(options.keys() - _OPTIONS):
        raise UnsupportedError(f"anytok's trainers have no option {name!r}; choose from {', '.join(_OPTIONS)}")
    if "initial_alphabet" in options:
        options["initial_alphabet"] = "".join(text[:1] for text in options["initial_alphabet"])
    new_names, added = special_tokens_map or {}, list(new_special_tokens or ())
    texts = (text for batch in text_iterator for text in ([batch] if isinstance(batch, str) else batch))
    trained = train(
        texts,
        vocab_size,
        like=Tokenizer(_renamed(adapter.anytok.core, new_names)),
        special_tokens=list(map(str, added)),
        allow_fewer=True,
        **{_OPTIONS[name]: value for name, value in options.items()},
    )
    extra = [new_names.get(token, token) for token in adapter.extra_special_tokens]
    new = trained.to_transformers(accept=adapter._link.accept, extra_special_tokens=extra + added)
    new.add_tokens([token for token in added if not isinstance(token, str)], special_tokens=True)  # for their flags
    return new


def _renamed(core: Core, new_names: Mapping[str, str]) -> Core:
    if not new_names:
        return core
    spec = core.spec
    if unknown := sorted(new_names.keys() - {token.content for token in spec.added_tokens}):
        raise UnsupportedError(f"special_tokens_map names {unknown[0]!r}, which is not one of the special tokens")
    added = tuple(replace(token, content=new_names.get(token.content, token.content)) for token in spec.added_tokens)
    vocab = [token and new_names.get(token, token) for token in spec.model.vocab]
    return core.derive(added_tokens=added, model=replace(spec.model, vocab=vocab))
