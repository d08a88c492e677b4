"""Reads vocab.json with merges.txt, and vocab.txt.

These files hold a model and nothing else. The pipeline is that of the tokenizer class which the configuration names,
or with no configuration, GPT-2's or BERT's.
"""

import re
from array import array
from collections.abc import Mapping

from msgspec.structs import replace

from anytok.errors import TokenizerError, UnsupportedError
from anytok.formats.content import opened, text
from anytok.formats.huggingface import components as json_components
from anytok.formats.huggingface import families, tokenizer_json
from anytok.formats.huggingface.configuration import Configuration
from anytok.formats.huggingface.tokenizer_json import AddedEntry
from anytok.formats.json_text import Buffer, parse
from anytok.formats.vocabulary import merge_triples, split_merges, tokens_by_id
from anytok.sources.files import MERGES
from anytok.spec import BPE, AddedToken, Spec, TrimOffsets, WordPiece, steps
from anytok.spec.checks import damaged

_VOCAB_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:[^"\\]|\\.)*"\s*:\s*\d+\s*[,}]')
_UNKNOWN_LINE = re.compile(rb"(?:\A(?:\xef\xbb\xbf)?|[\r\n])\[UNK\][ \t]*(?:[\r\n]|\Z)")
_QWEN2_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# GPT-2's pattern always splits between these, so training with it never makes such a token.
_SPANS_GPT2_SPLIT = re.compile(r"[!-&(-/:-@\[-`{-~][A-Za-zĊ]")
_MARKER = re.compile(r"<[!-~]+>|\[[A-Z_]+\]")
# Rust's trim_end drops White_Space, which is not quite what Python's rstrip drops.
_WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
# Words that were put into a vocabulary after training have no merge either, but there are few of them.
_MOST_ORPHANS = 8


def matches(data: Buffer) -> bool:
    return bool(_VOCAB_JSON.match(data) or (b"\0" not in data[:256] and _UNKNOWN_LINE.search(data)))


def read(data: Buffer, companions: Mapping[str, str], configuration: Configuration) -> Spec:
    if not _VOCAB_JSON.match(data):
        return _word_piece_spec(data, configuration)
    ids = parse(data, dict[str, int])
    _check_family(configuration, "vocab.json", families.GPT2, families.ROBERTA, families.QWEN2)
    if MERGES not in companions:
        raise TokenizerError(f"this is no tokenizer by itself; a vocab.json needs its {MERGES} beside it")
    vocab = tokens_by_id(ids)
    with opened(companions[MERGES]) as merges:
        model = BPE(vocab, _read_merges(merges, ids))
    return _byte_level_spec(model, ids, configuration)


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


def _byte_level_spec(model: BPE, ids: dict[str, int], configuration: Configuration) -> Spec:
    family = configuration.family
    if family:
        entries = configuration.added_entries(family.roles)
    else:
        entries = configuration.added_entries({}) or _markers(model)
        _check_suits_gpt2(model, ids)
    prefix_space = configuration.flag("add_prefix_space", False)
    spec = Spec(
        model,
        _added_tokens(entries, ids),
        pre_tokenizers=(steps.ByteLevel(prefix_space, use_regex=True),),
        decoders=(steps.ByteLevelDecoder(),),
    )
    roles = _role_ids(spec, configuration, family.roles if family else {})
    if family is families.QWEN2:
        split = (steps.Split(steps.Regex(_QWEN2_PATTERN)), steps.ByteLevel(prefix_space))
        spec = replace(spec, normalizers=(steps.UnicodeForm("NFC"),), pre_tokenizers=split)
    if family is families.ROBERTA:
        post = json_components.roberta_processing(*_needed(roles, "cls", "sep"))
        trims = (TrimOffsets(prefix_space),) * configuration.flag("trim_offsets", True)
        added = spec.added_tokens
        if not configuration.describes("mask"):
            # The mask stands for a word with its space.
            added = tuple(replace(token, lstrip=True) if token.id == roles.get("mask") else token for token in added)
        spec = replace(spec, added_tokens=added, single=post.single, pair=post.pair, trim_offsets=trims)
    elif configuration.flag("add_bos_token", False):
        bos = json_components.fixed_slot(_needed(roles, "bos"), 0)
        spec = replace(
            spec, single=(bos, *spec.single), pair=(bos, spec.pair[0], replace(bos, type_id=1), spec.pair[1])
        )
    tokenizer_json.check(spec)
    return spec


def _word_piece_spec(data: Buffer, configuration: Configuration) -> Spec:
    _check_family(configuration, "vocab.txt", families.BERT)
    if not configuration.flag("do_basic_tokenize", True) or configuration.settings.get("never_split"):
        raise UnsupportedError("do_basic_tokenize and never_split have no equal in tokenizers; load a tokenizer.json")
    tokens = [line.rstrip(_WHITE_SPACE) for line in _lines(data)]
    while tokens and not tokens[-1]:
        tokens.pop()
    ids = {token: id for id, token in enumerate(tokens)}
    defaults = {role: token for role, token in families.BERT.roles.items() if token in ids}
    spec = Spec(WordPiece(tokens_by_id(ids), None), _added_tokens(configuration.added_entries(defaults), ids))
    unk, cls, sep = _needed(_role_ids(spec, configuration, defaults), "unk", "cls", "sep")
    # Lower-casing is BERT's default, but would put much of a cased vocabulary out of reach.
    is_cased = any(token.isascii() and token.istitle() and token.isalpha() for token in tokens)
    lowercase = configuration.flag("do_lower_case", not is_cased)
    chinese, accents = (
        configuration.flag("tokenize_chinese_chars", True),
        configuration.flag("strip_accents", lowercase),
    )
    post = json_components.bert_processing(cls, sep)
    spec = replace(
        spec,
        model=replace(spec.model, unk_id=unk),
        normalizers=(steps.BertNormalizer(True, chinese, accents, lowercase),),
        pre_tokenizers=(steps.BertPreTokenizer(),),
        single=post.single,
        pair=post.pair,
        decoders=(steps.WordPieceDecoder(),),
    )
    tokenizer_json.check(spec)
    return spec


def _lines(data: Buffer) -> list[str]:
    content = text(data)
    return content.replace("\r\n", "\n").split("\n" if "\n" in content else "\r")


def _check_family(configuration: Configuration, file: str, *known: families.Family) -> None:
    name = configuration.class_name or configuration.model_type
    if name and configuration.family not in known:
        raise UnsupportedError(f"{name!r:.60} reads {file} in a way of its own; load its tokenizer.json, if any")


def _markers(model: BPE) -> list[tuple[int | None, AddedEntry]]:
    """With no configuration, the special tokens are those in brackets that no merge forms."""
    formed = set(array("I", model.merges)[2::3])
    return [
        (id, AddedEntry(token, single_word=False, lstrip=False, rstrip=False, normalized=False, special=True))
        for id, token in enumerate(model.vocab)
        if token and id not in formed and _MARKER.fullmatch(token)
    ]


def _check_suits_gpt2(model: BPE, ids: dict[str, int]) -> None:
    remedy = "load its tokenizer.json, or put its tokenizer_config.json beside it"
    if "Ġ" not in ids:
        raise UnsupportedError(f"the vocabulary is not byte-level, and does not say how to split text; {remedy}")
    for id in array("I", model.merges)[2::3]:
        if _SPANS_GPT2_SPLIT.search(token := model.vocab[id] or "") or token.endswith("</w>"):
            raise UnsupportedError(f"the token {token!r:.40} shows that text is not split as GPT-2 splits it; {remedy}")


def _added_tokens(entries: list[tuple[int | None, AddedEntry]], ids: dict[str, int]) -> tuple[AddedToken, ...]:
    added = tokenizer_json.added_tokens([entry for _, entry in entries], ids, max(ids.values(), default=-1) + 1)
    given = {token.content: token.id for token in added}
    for id, entry in entries:
        if id is not None and given[entry.content] != id:
            raise TokenizerError(
                f"the configuration gives {entry.content!r:.60} the id {id}, but the vocabulary makes it "
                f"{given[entry.content]}; use the whole files of one tokenizer"
            )
    return added


def _role_ids(spec: Spec, configuration: Configuration, defaults: dict[str, str]) -> dict[str, int]:
    ids = {token.content: token.id for token in spec.added_tokens}
    return {role: ids[token] for role, token in (defaults | configuration.role_tokens()).items() if token in ids}


def _needed(roles: dict[str, int], *names: str) -> list[int]:
    for name in names:
        if name not in roles:
            raise TokenizerError(f"there is no {name} token; name it as {name}_token in a tokenizer_config.json")
    return [roles[name] for name in names]
