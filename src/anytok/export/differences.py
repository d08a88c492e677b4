"""The ways in which a tokenizer.json can fall short of the tokenizer that it is written from."""

from collections.abc import Iterable

from anytok.errors import TokenizerError, UnsupportedError

DIFFERENCES = {
    "unigram-rounding": "Unigram scores are summed with other rounding, so a near tie may split differently",
    "tied-ranks": "merges of equal rank go in a fixed order instead of from the left",
    "reserved-tokens": "text that spells a control or byte token gives that token",
    "unused-pieces": "unused pieces are not split back into their parts",
    "missing-characters": "a character with no token of its own merges, or is written, differently",
    "character-map": "characters are mapped in another way, which matters beside combining marks",
    "unicode-version": "normalization follows Unicode 9, and leaves newer characters alone",
    "user-defined-tokens": "user-defined tokens are found before normalizing, so the text after one starts afresh",
    "added-token-matching": "added tokens that overlap, or that take in white space, match differently",
    "added-token-ids": "an added token cannot keep its id, or shares it with another",
    "pipeline": "a step that tokenizer.json lacks is replaced by the nearest that it has, or left out",
    "model-class": "beside this config.json, AutoTokenizer takes the model's class, which splits text in another way",
    "decoding": "some added tokens decode to other text",
}


class InexactExportError(UnsupportedError):
    """tokenizer.json cannot express the tokenizer exactly. `differences` names what would have to be accepted."""

    differences: tuple[str, ...] = ()


def refuse_unless_accepted(found: set[str], accept: Iterable[str]) -> None:
    accepted = {accept} if isinstance(accept, str) else set(accept)
    if unknown := accepted - DIFFERENCES.keys():
        raise TokenizerError(f"there is no difference {unknown.pop()!r}; choose from {', '.join(DIFFERENCES)}")
    if names := sorted(found - accepted):
        reasons = "; ".join(f"{name} ({DIFFERENCES[name]})" for name in names)
        error = InexactExportError(
            f"tokenizer.json cannot express this tokenizer exactly: {reasons}; "
            f"to write it anyway, pass accept={names} or --accept {','.join(names)}"
        )
        error.differences = tuple(names)
        raise error
