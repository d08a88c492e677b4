"""Several tokenizers on the same text. The command and the web app are views of what is here."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, overload

from msgspec import structs

from anytok.comparison import csv_view, html_view, text_view
from anytok.comparison import languages as languages
from anytok.comparison.changes import Change
from anytok.comparison.results import Failure, Result, Summary, Switches, add_up, fewest
from anytok.comparison.table import Table
from anytok.encoding.html import NOTEBOOK_CHARS
from anytok.encoding.pieces import Layout, Piece
from anytok.errors import TokenizerError
from anytok.loading import load
from anytok.tokenizer import Tokenizer

__all__ = [
    "Change",
    "Comparison",
    "Failure",
    "Layout",
    "Piece",
    "Result",
    "Summary",
    "Table",
    "compare",
    "compare_texts",
    "fewest",
]

# One of each common kind, and none needs a login.
DEFAULT_TOKENIZERS = ("gpt-2", "smollm2", "bert", "xlm-r")

Source = str | os.PathLike[str] | Tokenizer | Failure
Sources = Source | Iterable[Source] | Mapping[str, Source]


class Comparison(Sequence[Result | Failure]):
    """One result for each tokenizer, in the order asked, by position or by name."""

    def __init__(self, text: str, results: list[Result | Failure], switches: Switches) -> None:
        self.text, self.switches = text, switches
        self._results = results

    def __len__(self) -> int:
        return len(self._results)

    def __iter__(self) -> Iterator[Result | Failure]:
        return iter(self._results)

    @overload
    def __getitem__(self, key: int | str) -> Result | Failure: ...
    @overload
    def __getitem__(self, key: slice) -> Comparison: ...
    def __getitem__(self, key: int | str | slice) -> Result | Failure | Comparison:
        if isinstance(key, str):
            return {result.name: result for result in reversed(self._results)}[key]
        if isinstance(key, slice):
            return Comparison(self.text, self._results[key], self.switches)
        return self._results[key]

    @property
    def best(self) -> Result | None:
        """The first of the results with the fewest tokens, of those that keep the text."""
        keeping = [result for result in self if isinstance(result, Result) and result.equivalent]
        return min(keeping, key=lambda result: result.count, default=None)

    def to_list(self) -> list[dict[str, Any]]:
        """Plain data, fit for JSON: one dict for each tokenizer."""
        return [
            {**result.figures(), **self.switches, "fewest": wins, "ids": list(result.ids)}
            | {"pieces": list(map(structs.asdict, result.pieces)), "changes": list(map(structs.asdict, result.changes))}
            for result, wins in zip(self, fewest(self), strict=True)
        ]

    def to_csv(self) -> str:
        return csv_view.write([{**result.figures(), **self.switches} for result in self])

    def to_html(self) -> str:
        """A whole page, which needs no other file."""
        return html_view.page(html_view.comparison(self))

    def __repr__(self) -> str:
        return "\n".join(text_view.summaries(self))

    def _repr_html_(self) -> str:
        return html_view.comparison(self, NOTEBOOK_CHARS)


def compare(
    text: str,
    tokenizers: Sources = DEFAULT_TOKENIZERS,
    *,
    add_special_tokens: bool = False,
    parse_special: bool = False,
) -> Comparison:
    """How each of `tokenizers` splits `text`. Each is a `Tokenizer` or anything that `load` takes; a dict names them.

    The two switches apply to all alike, whatever each one's own default. One that fails never stops the others.
    """
    if not isinstance(text, str):
        raise TypeError(f"compare takes one text, not {type(text).__name__}; for several, call compare_texts")
    switches = Switches(add_special_tokens=bool(add_special_tokens), parse_special=bool(parse_special))
    return Comparison(text, [_run(*each, text, switches) for each in _load_all(tokenizers)], switches)


def compare_texts(
    texts: Mapping[str, str | Iterable[str]] | Iterable[tuple[str, str | Iterable[str]]],
    tokenizers: Sources = DEFAULT_TOKENIZERS,
    *,
    add_special_tokens: bool = False,
    parse_special: bool = False,
) -> Table:
    """The figures of each tokenizer for each labelled text, or list of documents. One text is held at a time."""
    switches = Switches(add_special_tokens=bool(add_special_tokens), parse_special=bool(parse_special))
    loaded = _load_all(tokenizers)
    rows = []
    for labelled in texts.items() if isinstance(texts, Mapping) else texts:
        if isinstance(labelled, str):
            raise TypeError("compare_texts takes texts with labels; pass a dict from each label to its text")
        label, text = labelled
        cells = [each if isinstance(each, Failure) else add_up(name, []) for name, each in loaded]
        for document in [text] if isinstance(text, str) else text:
            pairs = zip(loaded, cells, strict=True)
            cells = [add_up(name, [cell, _run(name, each, document, switches)]) for (name, each), cell in pairs]
        rows.append((label, cells))
    return Table([name for name, _ in loaded], rows, switches=switches)


def _run(name: str, tokenizer: Tokenizer | Failure, text: str, switches: Switches) -> Result | Failure:
    if isinstance(tokenizer, Failure):
        return tokenizer
    try:
        return Result(name, Layout(tokenizer.core, text, **switches))
    except TokenizerError as error:
        return Failure(name, str(error))


def _load_all(sources: Sources) -> list[tuple[str, Tokenizer | Failure]]:
    if isinstance(sources, str | os.PathLike | Tokenizer | Failure):
        sources = [sources]
    named = sources.items() if isinstance(sources, Mapping) else [(_name(source), source) for source in sources]
    return [(name, _load(name, source)) for name, source in named]


def _name(source: Source) -> str:
    if isinstance(source, Failure):
        return source.name
    return source.source if isinstance(source, Tokenizer) else os.fsdecode(source)


def _load(name: str, source: Source) -> Tokenizer | Failure:
    try:
        return source if isinstance(source, Tokenizer | Failure) else load(source)
    except TokenizerError as error:
        return Failure(name, str(error))
