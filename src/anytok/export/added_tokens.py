"""The added tokens of a `Spec` as those of a tokenizer.json. Each function adds what it cannot express to `found`."""

from collections.abc import Sequence

import regex

from anytok.formats.huggingface import tokenizer_json
from anytok.formats.huggingface.tokenizer_json import AddedEntry
from anytok.patterns import fallback_source, parse
from anytok.spec import BPE, AddedToken, Spec, Unigram, steps


def entries(spec: Spec, found: set[str]) -> dict[int, AddedEntry]:
    """The entry of each id, in the order of the ids."""
    by_id = {token.id: _entry(token, spec, found) for token in sorted(spec.added_tokens, key=lambda token: token.id)}
    if len(by_id) < len(spec.added_tokens):
        found.add("added-token-ids")
    takes_in_spaces = any(token.lstrip or token.rstrip for token in spec.added_tokens)
    if (spec.longest_added_first and _order_matters(spec.added_tokens)) or (
        spec.added_token_spaces and takes_in_spaces
    ):
        found.add("added-token-matching")
    return by_id


def vocabulary(spec: Spec, added: dict[int, AddedEntry], found: set[str]) -> dict[str, int]:
    """The model's vocabulary, with the added tokens too if that is what it takes for them to keep their ids."""
    model = spec.model
    ids = {token: id for id, token in enumerate(model.vocab) if token is not None}
    if _keep_their_ids(added, ids, len(model.vocab) if isinstance(model, Unigram) else len(ids)):
        return ids
    if isinstance(model, Unigram):
        found.add("added-token-ids")
        return ids
    taken = set(ids.values())
    joining = {entry.content: id for id, entry in added.items() if id not in taken and entry.content not in ids}
    ids = dict(sorted((ids | joining).items(), key=lambda item: item[1]))
    if not _keep_their_ids(added, ids, len(ids)):
        found.add("added-token-ids")
    if _model_can_reach(spec, list(joining)):
        found.add("reserved-tokens")
    return ids


def _entry(token: AddedToken, spec: Spec, found: set[str]) -> AddedEntry:
    normalized = token.stage == "normalized"
    if token.stage == "verbatim":
        normalized = all(_leaves_alone(step, token.content) for step in spec.normalizers)
        if not normalized:
            found.add("user-defined-tokens")
    return AddedEntry(token.content, token.single_word, token.lstrip, token.rstrip, normalized, token.special)


def _leaves_alone(step: steps.Step, text: str) -> bool:
    match step:
        case steps.Translate(table):
            return text.translate(table) == text
        case steps.Replace(steps.Exact(part)):
            return part not in text
    return False


def _keep_their_ids(added: dict[int, AddedEntry], ids: dict[str, int], size: int) -> bool:
    given = tokenizer_json.added_tokens(list(added.values()), ids, size)
    return [token.id for token in given] == list(added)


def _order_matters(tokens: Sequence[AddedToken]) -> bool:
    """Whether a token can run into one that is no shorter, which only the longest-first rule would then prefer."""
    longest: dict[bytes, int] = {}
    contents = sorted((token.content.encode() for token in tokens), key=len)
    for content in contents:
        longest |= {content[:end]: len(content) for end in range(1, len(content))}
    return any(longest.get(text[start:], 0) >= len(text) for text in contents for start in range(1, len(text)))


def _model_can_reach(spec: Spec, tokens: list[str]) -> bool:
    """Whether the model could give one of `tokens`, once they are in its vocabulary, where they are not parsed."""
    model = spec.model
    if isinstance(model, BPE) and not model.ignore_merges:
        return any(len(token) == 1 for token in tokens)
    first = next(iter(spec.pre_tokenizers), None)
    if not (isinstance(model, BPE) and isinstance(first, steps.Split)):
        return bool(tokens)
    keeps_gaps = first.behavior == "Isolated" and spec.pre_tokenizers[1:] == (steps.ByteLevel(),)
    if not (keeps_gaps or (first.behavior == "Removed" and first.invert)):
        return bool(tokens)
    # Each piece is then one match of the pattern, or a gap that holds none.
    piece = regex.compile(fallback_source(parse(first.pattern)), regex.VERSION1)
    return any(piece.fullmatch(token) or (keeps_gaps and not piece.search(token)) for token in tokens)
