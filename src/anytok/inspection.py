"""What a tokenizer is made of, what may surprise its user, and what each step does to a text."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from anytok.compiler.pipeline import Pipeline
from anytok.errors import TokenizerError
from anytok.formats.huggingface import families, settings
from anytok.spec import BPE, Spec, WordLevel, describing
from anytok.spec.byte_alphabet import ALPHABET
from anytok.tokenizer import Tokenizer

# UTF-8 has no use for the others.
_TEXT_BYTES = [*range(0xC0), *range(0xC2, 0xF5)]


def overview(tokenizer: Tokenizer) -> dict[str, Any]:
    spec = tokenizer.spec
    tokens = spec.tokens()
    return {
        "source": tokenizer.source,
        "algorithm": describing.algorithm(spec),
        "vocab_size": tokenizer.vocab_size,
        "added_tokens": len(spec.added_tokens),
        "special_tokens": sum(token.special for token in spec.added_tokens),
        "normalizers": list(map(describing.part, spec.normalizers)),
        "pre_tokenizers": list(map(describing.part, spec.pre_tokenizers)),
        "single": describing.template(spec.single, tokens),
        "pair": describing.template(spec.pair, tokens),
        "decoders": list(map(describing.part, spec.decoders or ())),
        "parse_special": spec.parse_special,
        "model_max_length": spec.model_max_length,
        "chat_templates": list(spec.chat_templates),
        "roles": {role: {"id": id_, "token": tokens[id_]} for role, id_ in sorted(spec.roles.items())},
        "pitfalls": pitfalls(tokenizer),
    }


def pitfalls(tokenizer: Tokenizer) -> list[str]:
    spec = tokenizer.spec
    roles, tokens = spec.roles, spec.tokens()
    found = list(_against_transformers(spec))
    if "pad" not in roles:
        found.append("There is no pad token, so padding needs one: see with_roles.")
    elif roles["pad"] == roles.get("eos"):
        found.append("The pad token is also EOS: a loss that ignores padding by id never teaches the model to stop.")
    if "bos" in roles and roles["bos"] != roles.get("eos") and roles["bos"] not in tokenizer.encode(""):
        found.append("There is a BOS token, but encode does not add it.")
    missing = _missing_bytes(spec)
    if spec.model.unk_id is not None:
        fate = f"becomes {tokens[spec.model.unk_id]}"
    else:
        fate = "is silently dropped" if isinstance(spec.model, BPE) else "is an error"
    if missing is None:
        found.append(f"There are no byte tokens, so text that the vocabulary lacks {fate}.")
    elif missing:
        found.append(f"No token stands for the bytes {bytes(missing).hex(' ').upper()}, so each {fate}.")
    for change, text in {"Capitals": "Ab", "Runs of spaces": "a  b", "Line ends": "a\nb", "Accents": "é"}.items():
        try:
            ids = tokenizer.encode(text, add_special_tokens=False)
        except TokenizerError:
            continue
        if spec.model.unk_id not in ids and (decoded := tokenizer.decode(ids)) != text:
            found.append(f"{change} do not survive: {text!r} decodes as {decoded!r}.")
    if spec.parse_special and (special := next((token for token in spec.added_tokens if token.special), None)):
        found.append(
            f"Text such as {special.content} becomes a control token: pass parse_special=False for users' text."
        )
    if gaps := tokens.count(None):
        found.append(f"{gaps:,} of the ids below {len(tokens):,} have no token, so size embeddings by vocab_size.")
    return found


def _against_transformers(spec: Spec) -> Iterator[str]:
    """The ways in which AutoTokenizer, given the same folder, would do otherwise."""
    known = set(spec.tokens()) if spec.missing_tokens else ()
    if missing := [token for token in spec.missing_tokens if token not in known]:
        yield f"The file lacks {len(missing):,} tokens of its configuration, such as {missing[0]}: load the folder."
    if name := spec.settings.get("tokenizer_class"):
        if families.of(spec).pipeline is None:
            yield f"transformers' {name} may replace the file's steps with its own. anytok keeps the file's."
        elif parts := settings.departures(spec):
            yield f"transformers' {name} has other {' and '.join(parts)}, so its results may differ from these."


def _missing_bytes(spec: Spec) -> list[int] | None:
    """The bytes of text that have no token, or None if the model has no way to write a byte."""
    known = set(spec.model.vocab)
    if getattr(spec.model, "byte_fallback", False):
        return [
            byte for byte in _TEXT_BYTES if f"<0x{byte:02X}>" not in known and (byte > 127 or chr(byte) not in known)
        ]
    if isinstance(spec.model, BPE) and spec.is_byte_level:
        return [byte for byte in _TEXT_BYTES if ALPHABET[byte] not in known]
    return None


def search(tokenizer: Tokenizer, query: str) -> list[dict[str, Any]]:
    """The tokens whose spelling or text holds `query` in any case, the closest first."""
    folded = query.casefold()
    found = []
    for id_, token in enumerate(tokenizer.spec.tokens()):
        if token is not None:
            text = tokenizer.token_bytes(id_).decode(errors="surrogateescape")
            if folded in token.casefold() or folded in text.casefold():
                found.append((query not in (token, text), len(text), id_))
    return [token_details(tokenizer, id_) for *_, id_ in sorted(found)]


def token_details(tokenizer: Tokenizer, id_: int) -> dict[str, Any]:
    return {"id": id_, "token": tokenizer.id_to_token(id_), "bytes": tokenizer.token_bytes(id_).hex(" ")}


def stages(
    tokenizer: Tokenizer, text: str, add_special_tokens: bool, parse_special: bool | None
) -> list[dict[str, Any]]:
    """The pieces that `text` is in after each step, down to the ids and back to text."""
    spec = tokenizer.spec
    parses = tokenizer.core.parses(parse_special)
    trace: list[tuple[str, list[Any]]] = [("input", [text])]
    for name, pipeline in _growing_pipelines(spec):
        ids, _, spelt = pipeline.echo(pipeline.stages).explain(text, parses)
        pieces = {index: piece.decode() for index, piece in spelt}
        trace.append((name, [pieces[at] if at in pieces else tokenizer.id_to_token(id_) for at, id_ in enumerate(ids)]))
    ids = tokenizer.encode(text, add_special_tokens, parses)
    trace += [
        (type(spec.model).__name__, list(map(tokenizer.id_to_token, tokenizer.encode(text, False, parses)))),
        ("template", list(map(tokenizer.id_to_token, ids))),
        ("ids", ids),
        ("decoded", [tokenizer.decode(ids)]),
    ]
    return [{"stage": name, "pieces": pieces} for name, pieces in trace]


def _growing_pipelines(spec: Spec) -> Iterator[tuple[str, Pipeline]]:
    """Each step's name, with the pipeline that ends at it."""
    # A model that cannot take bytes keeps the step that spells them in the pipeline.
    whole = replace(spec, model=WordLevel(spec.model.vocab, None))
    raw = tuple(token for token in spec.added_tokens if token.stage == "raw")
    early = replace(whole, added_tokens=raw, normalizers=(), pre_tokenizers=())
    if raw:
        yield "added tokens", Pipeline(early)
    for count, step in enumerate(spec.normalizers, 1):
        yield type(step).__name__, Pipeline(replace(early, normalizers=spec.normalizers[:count]))
    if raw != spec.added_tokens:
        yield "added tokens", Pipeline(replace(whole, pre_tokenizers=()))
    for count, step in enumerate(spec.pre_tokenizers, 1):
        yield type(step).__name__, Pipeline(replace(whole, pre_tokenizers=spec.pre_tokenizers[:count]))
