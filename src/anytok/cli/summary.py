"""What `corpus` and `shards` say about a run."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import msgspec

from anytok.corpus import Manifest, Totals
from anytok.corpus.manifest import Counts
from anytok.support.terminal import escape
from anytok.tokenizer import Tokenizer

PERCENTILES = (50, 90, 95, 99)
BAR_WIDTH = 40


def as_json(result: Manifest | Totals) -> dict[str, Any]:
    assert result.options
    figures: dict[str, Any] = {name: getattr(result, name) for name in Counts.__struct_fields__}
    if isinstance(result, Manifest):
        figures |= {"shards": len(result.shards), "rows": sum(shard.rows for shard in result.shards)}
    elif result.lengths:
        bins = [{"from": low, "to": high, "documents": count} for low, high, count in histogram(result.lengths)]
        figures |= {"percentiles": percentiles(result.lengths), "histogram": bins}
    framing = {"tokenizer": result.tokenizer, "prefix": result.options.prefix, "suffix": result.options.suffix}
    return dict(msgspec.to_builtins(figures | framing | {"skipped": result.skipped}))


def headline(result: Manifest | Totals) -> str:
    parts = [_counted(result.documents, "document"), _counted(result.tokens, "token")]
    return ", ".join(parts + ([_counted(len(result.shards), "shard")] if isinstance(result, Manifest) else []))


def details(result: Manifest | Totals, tokenizer: Tokenizer | None) -> Iterator[str]:
    """The tokenizer spells the affixes, if it is at hand."""
    return (f"{label:<11}{escape(value)}" for label, value in _facts(result, tokenizer))


def _facts(result: Manifest | Totals, tokenizer: Tokenizer | None) -> Iterator[tuple[str, str]]:
    options, record = result.options, result.tokenizer
    assert options and record
    yield "tokenizer", record.name
    if isinstance(result, Manifest):
        yield "read", _counted(len(result.inputs), "file")
        yield "format", f"{options.format}, {options.dtype}"
    for label, ids in () if options.chat else (("prefix", options.prefix), ("suffix", options.suffix)):
        yield (
            label,
            " ".join(f"{tokenizer.id_to_token(id_)} ({id_})" if tokenizer else str(id_) for id_ in ids) or "none",
        )
    if options.rules == 1:
        yield "rules", "those of anytok 0.1, which began it: a file may count twice, and loss is not measured"
    elif result.lost_characters:
        lost, characters = result.lost_characters, result.characters
        share = f"{lost:,} of {characters:,} characters ({lost / characters:.2%})"
        yield (
            "lost",
            f"{share}, in {_counted(result.unknown_tokens, 'unknown token')}" if result.unknown_tokens else share,
        )
    else:
        yield "lost", "nothing"
    if options.chat and result.tokens:
        yield "learnt", f"{_counted(result.learnt_tokens, 'token')} ({result.learnt_tokens / result.tokens:.1%})"
    if options.overlong:
        label, count = ("dropped", result.dropped) if options.overlong == "drop" else ("truncated", result.truncated)
        yield label, f"{count:,} with more than {options.max_length:,} tokens"
    if result.nothing_to_learn:
        yield "dropped", f"{result.nothing_to_learn:,} with nothing to learn"
    if options.pack and options.max_length:
        fill = result.tokens / max(result.rows * options.max_length, 1)
        yield "packed", f"{_counted(result.rows, 'row')} of {options.max_length:,}, {fill:.1%} full"
    if result.left_over_tokens:
        yield "dropped", f"the last {_counted(result.left_over_tokens, 'token')}, short of a row"
    if options.shuffle is not None:
        yield "shuffled", f"with the seed {options.shuffle}"
    if options.validation:
        yield "validation", f"{result.validation_documents:,} of the documents"


def percentiles(lengths: dict[int, int]) -> dict[str, int]:
    """For each share of the documents, the least length that it does not exceed."""
    ordered = sorted(lengths)
    reached = list(accumulate(lengths[length] for length in ordered))
    found = {f"p{share}": ordered[bisect_left(reached, -(-reached[-1] * share // 100))] for share in PERCENTILES}
    return {"min": ordered[0], **found, "max": ordered[-1]}


def histogram(lengths: dict[int, int]) -> list[tuple[int, int, int]]:
    """The least and the greatest length of each bin, which is a power of two, and its documents."""
    bins = Counter[int]()
    for length, count in lengths.items():
        bins[max(length - 1, 0).bit_length()] += count
    return [(bits and (1 << bits - 1) + 1, 1 << bits, bins[bits]) for bits in range(min(bins), max(bins) + 1)]


def length_lines(lengths: dict[int, int]) -> Iterator[str]:
    yield f"{'lengths':<11}" + ", ".join(f"{name} {length:,}" for name, length in percentiles(lengths).items())
    bins = histogram(lengths)
    most, width = max(count for *_, count in bins), len(f"{bins[-1][1]:,}")
    for low, high, count in bins:
        bar = "█" * -(-BAR_WIDTH * count // most)
        yield f"{'':<11}{low:>{width},} to {high:>{width},}  {count:>{len(f'{most:,}')},} {bar}".rstrip()


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
