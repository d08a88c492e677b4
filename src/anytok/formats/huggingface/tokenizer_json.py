"""Reads tokenizer.json: version 1.0 as tokenizers 0.23 does, and version 2.0 as tokenizers 1.0 does."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable
from typing import Any

from msgspec import Raw, Struct

from anytok import limits
from anytok.errors import TokenizerError, UnsupportedError
from anytok.formats.huggingface import components, version_2
from anytok.formats.json_text import Buffer, parse
from anytok.formats.vocabulary import merge_triples, split_merges, tokens_by_id
from anytok.spec import BPE, AddedToken, Model, Spec, Unigram, WordLevel, WordPiece
from anytok.spec.byte_alphabet import ALPHABET
from anytok.spec.checks import check_limit, check_size, check_tokens
from anytok.spec.steps import ByteLevelDecoder
from anytok.support._compiled import serde_float

UNKNOWN_PENALTY = 10.0
_OWN_KEY = re.compile(rb'"(?:added_tokens|truncation|pre_tokenizer)"\s*:\s*[\[{n]')
_MODEL_KEY = re.compile(rb'"model"\s*:\s*\{')
_NO_WORD_LIMIT = (1 << 31) - 1


class AddedEntry(Struct):
    content: str
    single_word: bool
    lstrip: bool
    rstrip: bool
    normalized: bool
    special: bool


class ModelEntry(Struct):
    """The fields of every kind of model. The large ones are parsed once the kind is known."""

    vocab: Raw
    type: str | None = None
    merges: Raw = Raw()
    unk_token: str | None = None
    unk_id: int | None = None
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    max_input_chars_per_word: int | None = None
    fuse_unk: bool | None = None
    byte_fallback: bool | None = None
    ignore_merges: bool | None = None
    byte_level: bool = False


class Document(Struct):
    model: ModelEntry
    version: str = "1.0"
    added_tokens: list[AddedEntry] = []
    normalizer: Any = None
    pre_tokenizer: Any = None
    post_processor: Any = None
    decoder: Any = None
    piece_normalizer: Any = None
    role_to_token: dict[str, str] | None = None


class _Pair(Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    left: str
    right: str


class _Piece(Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    token: str
    score: Any


def matches(data: Buffer) -> bool:
    is_object = data[:4096].removeprefix(BOM_UTF8).lstrip().startswith(b"{")
    return is_object and (_OWN_KEY.search(data[:4096]) or _MODEL_KEY.search(data)) is not None


def read(data: Buffer) -> Spec:
    document = parse(data, Document)
    if document.version not in ("1.0", "2.0"):
        raise UnsupportedError(f"tokenizer.json version {document.version!r:.20} is not one that anytok reads")
    is_new = document.version == "2.0"
    if is_new and document.model.max_input_chars_per_word is None:
        document.model.max_input_chars_per_word = _NO_WORD_LIMIT
    model, ids = read_model(document.model)
    added = added_tokens(document.added_tokens, ids, len(model.vocab) if isinstance(model, Unigram) else len(ids))
    decoders = None if document.decoder is None else components.decoders(document.decoder)
    if is_new:
        byte_level = isinstance(model, BPE) and document.model.byte_level
        normalizers = version_2.normalizers(document.normalizer)
        dividing = version_2.pre_tokenizers(document.piece_normalizer, document.pre_tokenizer, byte_level, normalizers)
        post = version_2.post_processing(document.post_processor)
        version_2.check_added_tokens(added, normalizers)
        if isinstance(model, BPE) and byte_level:
            model, decoders = version_2.byte_level_model(model, added), (ByteLevelDecoder(),)
    else:
        normalizers = components.normalizers(document.normalizer)
        dividing = components.pre_tokenizers(document.pre_tokenizer)
        post = components.post_processing(document.post_processor)
    ids |= {token.content: token.id for token in added}
    roles = {
        role.removesuffix("_token"): ids[token]
        for role, token in (document.role_to_token or {}).items()
        if token in ids
    }
    spec = Spec(
        model, added, normalizers=normalizers, pre_tokenizers=dividing, decoders=decoders, roles=roles, **post._asdict()
    )
    check(spec)
    return spec


def check(spec: Spec) -> None:
    """Refuses a `Spec` whose parts, each valid alone, do not fit together or are past a limit."""
    step_count = len(spec.normalizers) + len(spec.pre_tokenizers) + len(spec.decoders or ()) + len(spec.trim_offsets)
    check_limit(step_count, limits.MAX_STEPS, "the number of steps")
    check_tokens([added.content for added in spec.added_tokens])
    tokens = spec.tokens()
    check_size(len(tokens))
    for slot in spec.single + spec.pair:
        for token_id in () if isinstance(slot.content, str) else slot.content:
            if token_id >= len(tokens) or tokens[token_id] is None:
                raise TokenizerError(f"the post-processor adds the id {token_id}, which no token has; correct it")


def added_tokens(entries: list[AddedEntry], ids: dict[str, int], next_id: int) -> tuple[AddedToken, ...]:
    """The reference ignores the ids in the file: a token keeps its id in the model, or else takes the next one."""
    new_ids: dict[str, int] = {}
    special = {entry.content for entry in entries if entry.special}
    by_id = {}
    for entry in entries:
        if not entry.content:
            continue
        token_id = ids.get(entry.content)
        if token_id is None:
            token_id = new_ids.setdefault(entry.content, next_id + len(new_ids))
        by_id[token_id] = AddedToken(
            token_id,
            entry.content,
            entry.content in special,
            "normalized" if entry.normalized else "raw",
            entry.single_word,
            entry.lstrip,
            entry.rstrip,
        )
    return tuple(by_id.values())


def read_model(entry: ModelEntry) -> tuple[Model, dict[str, int]]:
    """The model, and the id of each of its tokens."""
    kind = _implied_kind(entry) if entry.type is None else entry.type
    if kind == "Unigram":
        return _unigram(entry)
    readers: dict[str, Callable[[ModelEntry, dict[str, int]], Model]]
    readers = {"BPE": _bpe, "WordPiece": _word_piece, "WordLevel": _word_level}
    if kind not in readers:
        raise UnsupportedError(f"the model {kind!r:.60} is not one of BPE, WordPiece, WordLevel and Unigram")
    ids = parse(entry.vocab, dict[str, int])
    return readers[kind](entry, ids), ids


def _implied_kind(entry: ModelEntry) -> str:
    if bytes(memoryview(entry.vocab)[:1]) == b"[":
        return "Unigram"
    if len(entry.merges):
        return "BPE"
    return "WordLevel" if None in (entry.continuing_subword_prefix, entry.max_input_chars_per_word) else "WordPiece"


def _bpe(entry: ModelEntry, ids: dict[str, int]) -> BPE:
    if not len(entry.merges):
        raise TokenizerError('the BPE model has no "merges"; get an intact copy of the file')
    prefix = entry.continuing_subword_prefix or ""
    vocab = tokens_by_id(ids)
    unk_id = None if entry.unk_token is None else ids.get(entry.unk_token)
    if entry.unk_token is not None and unk_id is None:
        _check_needs_no_unknown(entry, ids)
    return BPE(
        vocab,
        merge_triples(ids, *_merge_sides(entry.merges), prefix),
        unk_id=unk_id,
        fuse_unk=bool(entry.fuse_unk),
        byte_fallback=bool(entry.byte_fallback),
        ignore_merges=bool(entry.ignore_merges),
        continuing_subword_prefix=prefix,
        end_of_word_suffix=entry.end_of_word_suffix or "",
    )


def _check_needs_no_unknown(entry: ModelEntry, ids: dict[str, int]) -> None:
    """With no unk_id a BPE drops an unknown character, where this file's reference fails. So there must be none."""
    spells_every_byte = all(char in ids for char in ALPHABET)
    falls_back = entry.byte_fallback and all(f"<0x{byte:02X}>" in ids for byte in range(256))
    if not spells_every_byte and not falls_back:
        raise TokenizerError(
            f"the unk_token {entry.unk_token!r:.60} is not in the vocabulary; add it or set it to null"
        )


def _merge_sides(merges: Raw) -> tuple[list[str], list[str]]:
    if bytes(memoryview(merges)[1:4096]).lstrip().startswith(b'"'):
        return split_merges(parse(merges, list[str]))
    pairs = parse(merges, list[_Pair])
    return [pair.left for pair in pairs], [pair.right for pair in pairs]


def _word_piece(entry: ModelEntry, ids: dict[str, int]) -> WordPiece:
    prefix, longest = entry.continuing_subword_prefix, entry.max_input_chars_per_word
    if prefix is None or longest is None or longest < 0:
        raise TokenizerError("the WordPiece model needs continuing_subword_prefix and max_input_chars_per_word")
    return WordPiece(tokens_by_id(ids), _unk_id(entry, ids), prefix, min(longest, _NO_WORD_LIMIT))


def _word_level(entry: ModelEntry, ids: dict[str, int]) -> WordLevel:
    return WordLevel(tokens_by_id(ids), _unk_id(entry, ids))


def _unk_id(entry: ModelEntry, ids: dict[str, int]) -> int | None:
    if entry.unk_token is None:
        raise TokenizerError('the model has no "unk_token"; get an intact copy of the file')
    return ids.get(entry.unk_token)


def _unigram(entry: ModelEntry) -> tuple[Unigram, dict[str, int]]:
    pieces = parse(entry.vocab, list[_Piece], float_hook=serde_float)
    tokens = [piece.token for piece in pieces]
    scores = [piece.score if type(piece.score) is float else _whole_score(piece.score) for piece in pieces]
    model = unigram(tokens, scores, entry.unk_id, bool(entry.byte_fallback))
    return model, dict(zip(tokens, range(len(tokens)), strict=True))


def unigram(tokens: list[str], scores: list[float], unk_id: int | None, byte_fallback: bool = False) -> Unigram:
    """The model that tokenizers makes of these."""
    check_tokens(tokens)
    if unk_id is not None and not 0 <= unk_id < len(tokens):
        raise TokenizerError(f"unk_id {unk_id} is outside the vocabulary of {len(tokens)} tokens; correct it")
    shadowed: tuple[int, ...] = ()
    if len(set(tokens)) < len(tokens):
        # Of a token that is listed twice, text reaches only the last.
        last = dict(zip(tokens, range(len(tokens)), strict=True))
        shadowed = tuple(at for at, token in enumerate(tokens) if last[token] != at)
    return Unigram([*tokens], scores, unk_id, min(scores, default=0.0) - UNKNOWN_PENALTY, byte_fallback, shadowed)


def _whole_score(score: Any) -> float:
    if type(score) is not int:
        raise TokenizerError(f"the score {score!r:.60} is not a number; get an intact copy of the file")
    return serde_float(str(score))
