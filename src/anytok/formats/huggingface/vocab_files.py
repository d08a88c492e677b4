"""Reads vocab.json with merges.txt, and vocab.txt.

These files hold a model and nothing else. The pipeline is that of the tokenizer class which the configuration names,
or with no configuration, GPT-2's or BERT's.
"""

import re
from array import array

from msgspec.structs import replace

from anytok.errors import TokenizerError, UnsupportedError
from anytok.formats.content import opened, text
from anytok.formats.huggingface import families, pipelines, settings, tokenizer_json
from anytok.formats.huggingface.configuration import Configuration
from anytok.formats.huggingface.declared import with_declared
from anytok.formats.huggingface.families import Family
from anytok.formats.json_text import Buffer, parse
from anytok.formats.vocabulary import merge_triples, split_merges, tokens_by_id
from anytok.sources.files import MERGES
from anytok.spec import BPE, AddedToken, Spec, WordPiece
from anytok.spec.checks import damaged

_VOCAB_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:[^"\\]|\\.)*"\s*:\s*\d+\s*[,}]')
_UNKNOWN_LINE = re.compile(rb"(?:\A(?:\xef\xbb\xbf)?|[\r\n])\[UNK\][ \t]*(?:[\r\n]|\Z)")
# GPT-2's pattern always splits between these, so training with it never makes such a token.
_SPANS_GPT2_SPLIT = re.compile(r"[!-&(-/:-@\[-`{-~][A-Za-zĊ]")
_MARKER = re.compile(r"<[!-~]+>|\[[A-Z_]+\]")
# Rust's trim_end drops White_Space, which is not quite what Python's rstrip drops.
_WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
# Words that were put into a vocabulary after training have no merge either, but there are few of them.
_MOST_ORPHANS = 8
# A model's vocab_size may leave room for more tokens, or be rounded up to a multiple of this.
_MOST_ROOM, _ROUNDING = 0.04, 128


def matches(data: Buffer) -> bool:
    return bool(_VOCAB_JSON.match(data) or (b"\0" not in data[:256] and _UNKNOWN_LINE.search(data)))


def read(data: Buffer, configuration: Configuration, name: str, is_model: bool) -> Spec:
    """`name` is the class. `is_model` is false for a file that is loaded by its own path."""
    file = "vocab.json" if _VOCAB_JSON.match(data) else "vocab.txt"
    family = families.FAMILIES.get(name)
    if (named := configuration.class_name or configuration.model_type) and not (family and family.reads == file):
        raise UnsupportedError(f"{named!r:.60} reads {file} in a way of its own; load its tokenizer.json, if any")
    if file == "vocab.json":
        spec, family = _byte_level(data, configuration, family)
    else:
        spec, family = _word_piece(data, configuration, family, is_model)
    if family is families.ROBERTA and not is_model:
        # As in the model's tokenizer.json, the mask stands for a word with its space.
        family = family._replace(mask_flags={"lstrip": True})
    spec = with_declared(spec, configuration, family)
    if family is families.CLIP and isinstance(spec.model, BPE):
        spec = replace(spec, model=replace(spec.model, end_of_word_suffix=pipelines.WORD_END))
    if isinstance(spec.model, WordPiece) or family is families.CLIP:
        if spec.roles.get("unk", len(spec.model.vocab)) >= len(spec.model.vocab):
            raise TokenizerError("there is no unk token; name it as unk_token in a tokenizer_config.json")
        spec = replace(spec, model=replace(spec.model, unk_id=spec.roles["unk"]))
    spec = settings.built(configuration.describe(spec, name), family, configuration.settings)
    tokenizer_json.check(spec)
    return spec


def _read_merges(data: Buffer, ids: dict[str, int]) -> bytes:
    """The merges of a merges.txt, as a `BPE` holds them."""
    lines = [line for line in (line.rstrip(" \t") for line in _lines(data)) if line]
    merges = merge_triples(ids, *split_merges(lines))
    formed = set(array("I", merges)[2::3])
    unformed = [token for token, id in ids.items() if id not in formed and 1 < len(token) < 32]
    orphans = {
        ids[token] for token in unformed if any(token[:at] in ids and token[at:] in ids for at in range(len(token)))
    }
    # Training numbers tokens in the order of their merges, so the one after the last merge shows even a slight cut.
    if len(orphans) > _MOST_ORPHANS or (orphans and (not formed or max(formed) + 1 in orphans)):
        raise damaged(f"it lacks the merges of {len(orphans)} tokens of the vocabulary")
    return merges


def _byte_level(data: Buffer, configuration: Configuration, family: Family | None) -> tuple[Spec, Family]:
    ids = parse(data, dict[str, int])
    if MERGES not in configuration.paths:
        raise TokenizerError(f"this is no tokenizer by itself; a vocab.json needs its {MERGES} beside it")
    vocab = tokens_by_id(ids)
    with opened(configuration.paths[MERGES]) as merges:
        spec = Spec(model := BPE(vocab, _read_merges(merges, ids)))
    if family:
        return spec, family
    _check_suits_gpt2(model, ids)
    family = families.GPT2._replace(roles={})
    declares_tokens = with_declared(spec, configuration, family).added_tokens
    return (spec if declares_tokens else replace(spec, added_tokens=_markers(model))), family


def _word_piece(
    data: Buffer, configuration: Configuration, family: Family | None, is_model: bool
) -> tuple[Spec, Family]:
    if configuration.settings.get("do_basic_tokenize") is False or configuration.settings.get("never_split"):
        raise UnsupportedError("do_basic_tokenize and never_split have no equal in tokenizers; load a tokenizer.json")
    tokens = [line.rstrip(_WHITE_SPACE) for line in _lines(data)]
    while tokens and not tokens[-1]:
        tokens.pop()
    _check_count(len(tokens) + len(configuration.numbered_tokens()), configuration.model.get("vocab_size"))
    ids = {token: id for id, token in enumerate(tokens)}
    if not (family and is_model):
        family = family or families.BERT
        # Lower-casing is BERT's default, but would put much of a cased vocabulary out of reach.
        is_cased = any(token.isascii() and token.istitle() and token.isalpha() for token in tokens)
        roles = {role: token for role, token in family.roles.items() if token in ids}
        family = family._replace(roles=roles, options={**family.options, "do_lower_case": not is_cased})
    return Spec(WordPiece(tokens_by_id(ids), None)), family


def _check_count(count: int, vocab_size: object) -> None:
    """A vocab.txt has no count of its own."""
    if (
        isinstance(vocab_size, int)
        and count < vocab_size * (1 - _MOST_ROOM)
        and vocab_size != count + -count % _ROUNDING
    ):
        raise damaged(f"it has {count:,} tokens, but the vocab_size of config.json is {vocab_size:,}")


def _lines(data: Buffer) -> list[str]:
    content = text(data)
    return content.replace("\r\n", "\n").split("\n" if "\n" in content else "\r")


def _markers(model: BPE) -> tuple[AddedToken, ...]:
    """With no configuration, the special tokens are those in brackets that no merge forms."""
    formed = set(array("I", model.merges)[2::3])
    return tuple(
        AddedToken(id, token, special=True)
        for id, token in enumerate(model.vocab)
        if token and id not in formed and _MARKER.fullmatch(token)
    )


def _check_suits_gpt2(model: BPE, ids: dict[str, int]) -> None:
    remedy = "load its tokenizer.json, or put its tokenizer_config.json beside it"
    if "Ġ" not in ids:
        raise UnsupportedError(f"the vocabulary is not byte-level, and does not say how to split text; {remedy}")
    for id in array("I", model.merges)[2::3]:
        if _SPANS_GPT2_SPLIT.search(token := model.vocab[id] or "") or token.endswith("</w>"):
            raise UnsupportedError(f"the token {token!r:.40} shows that text is not split as GPT-2 splits it; {remedy}")
