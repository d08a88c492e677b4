"""The model of a `Spec` as that of a tokenizer.json. Each function adds what it cannot express to `found`."""

from array import array
from collections.abc import Iterator
from math import inf, nextafter

from msgspec import Raw

from anytok.export import merges
from anytok.export.components import Json
from anytok.formats.huggingface.tokenizer_json import UNKNOWN_PENALTY
from anytok.spec import BPE, Spec, Unigram, WordLevel, WordPiece
from anytok.spec.merge_rule import merges_by_rank
from anytok.support._compiled import serde_float


def model_json(spec: Spec, ids: dict[str, int], found: set[str]) -> Json:
    """`ids` is the vocabulary to write, which may hold added tokens too."""
    model = spec.model
    if isinstance(model, Unigram):
        return _unigram(model, found)
    unk_token = None if model.unk_id is None else model.vocab[model.unk_id]
    if isinstance(model, BPE):
        return _bpe(model, unk_token, ids, found)
    if unk_token is None:
        # The name must be there, and must not be a token's.
        unk_token = "[UNK]" if "[UNK]" not in ids else max(ids, key=len) + "?"
    if isinstance(model, WordPiece):
        return {
            "type": "WordPiece",
            "unk_token": unk_token,
            "continuing_subword_prefix": model.continuing_subword_prefix,
            "max_input_chars_per_word": model.max_input_chars_per_word,
            "vocab": ids,
        }
    return _word_level(model, unk_token, ids, found)


def _word_level(model: WordLevel, unk_token: str, ids: dict[str, int], found: set[str]) -> Json:
    if model != WordLevel(model.vocab, model.unk_id):
        found.add("pipeline")
    return {"type": "WordLevel", "unk_token": unk_token, "vocab": ids}


def _bpe(model: BPE, unk_token: str | None, ids: dict[str, int], found: set[str]) -> Json:
    reserved = set(model.reserved)
    if any(model.ignore_merges or len(model.vocab[id] or "") == 1 for id in reserved):
        found.add("reserved-tokens")
    if model.expansions:
        found.add("unused-pieces")
    if model.lacking_chars:
        found.add("missing-characters")
    if model.ranks is None:
        flat = array("I", model.merges)
        triples = zip(flat[::3], flat[1::3], flat[2::3], strict=True)
        vocab = [token or "" for token in model.vocab]
        pairs = [(vocab[left], vocab[right]) for left, right, merged in triples if merged not in reserved]
    else:
        ranks = {token: model.ranks[id] for id, token in enumerate(model.vocab) if token and id not in reserved}
        pairs = merges_by_rank(ranks)
        if not merges.ties_are_harmless(ranks, pairs):
            found.add("tied-ranks")
    return {
        "type": "BPE",
        "dropout": None,
        "unk_token": unk_token,
        "continuing_subword_prefix": model.continuing_subword_prefix or None,
        "end_of_word_suffix": model.end_of_word_suffix or None,
        "fuse_unk": model.fuse_unk,
        "byte_fallback": model.byte_fallback,
        "ignore_merges": model.ignore_merges,
        "vocab": ids,
        "merges": pairs,
    }


def _unigram(model: Unigram, found: set[str]) -> Json:
    if model.summing != "piece" or model.unk_score != min(model.scores, default=0.0) - UNKNOWN_PENALTY:
        found.add("unigram-rounding")
    last = {token: id for id, token in enumerate(model.vocab)}
    if None in last or any(last[model.vocab[id]] == id for id in model.reserved):
        found.add("reserved-tokens")
    spellings = {score: _spell_score(score, found) for score in set(model.scores)}
    tokens = (f"<unused{id}>" if token is None else token for id, token in enumerate(model.vocab))
    vocab = [(token, spellings[score]) for token, score in zip(tokens, model.scores, strict=True)]
    return {"type": "Unigram", "unk_id": model.unk_id, "vocab": vocab, "byte_fallback": model.byte_fallback}


def _spell_score(score: float, found: set[str]) -> Raw:
    """Digits that tokenizers reads as just this float, which the shortest ones may not be."""
    spelling = next((text for text in _spellings(score) if serde_float(text) == score), None)
    if spelling is None:
        found.add("unigram-rounding")
    return Raw((spelling or repr(score)).encode())


def _spellings(score: float) -> Iterator[str]:
    yield repr(score)
    below, above = nextafter(score, -inf), nextafter(score, inf)
    for near in (score, below, above, nextafter(below, -inf), nextafter(above, inf)):
        for decimals in range(19, 13, -1):
            yield f"{near:.{decimals}e}"
