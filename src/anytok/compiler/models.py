"""The models' tables."""

from array import array
from collections.abc import Sequence
from typing import NamedTuple, assert_never

from msgspec.structs import replace

from anytok import limits
from anytok._kernel import (
    ABSENT_ID,
    BpeBuilder,
    adjacent_kinds,
    build_lexicon,
    build_trie,
    encode_each,
    merges_any,
)
from anytok.compiler.obstacles import KIND_COUNT, MARKER, MARKER_KIND, OTHER_KIND
from anytok.errors import UnsupportedError
from anytok.kernel.tables import BpeTables, ModelKind, ModelTables, UnigramTables, WordLevelTables, WordPieceTables
from anytok.spec import BPE, Model, Unigram, Vocab, WordLevel, WordPiece
from anytok.spec.byte_alphabet import unspell
from anytok.spec.steps import Prepend, Step

GREATEST_SCORE = 1e30


def can_take_bytes(model: Model) -> bool:
    """Whether the model can work on bytes themselves, and not on their spelling in GPT-2's alphabet."""
    return isinstance(model, BPE) and not (
        model.continuing_subword_prefix or model.end_of_word_suffix or model.byte_fallback
    )


def word_start_of(model: Model, pre_tokenizers: Sequence[Step]) -> str:
    """The character that a last `Prepend` puts before each word, if the model can look words up as though it had.

    That step would rule out every cut at the start of a word.
    """
    match model, pre_tokenizers:
        case WordPiece(), [*_, Prepend(char)] if len(char) == 1 and char not in model.vocab:
            return char
    return ""


def compile_model(model: Model, byte_level: bool, word_start: str = "") -> ModelTables:
    match model:
        case BPE():
            return _compile_bpe(model, byte_level)
        case Unigram():
            return _compile_unigram(model)
        case WordPiece():
            keys = _keys(model, byte_level)
            return WordPieceTables(
                **_common("word_piece", model, keys),
                trie=build_trie(keys),
                prefix=model.continuing_subword_prefix.encode(),
                word_start=word_start.encode(),
                most_chars=min(model.max_input_chars_per_word - len(word_start), 1 << 31),
            )
        case WordLevel():
            keys = _keys(model, byte_level)
            return WordLevelTables(
                **_common("word_level", model, keys),
                lexicon=build_lexicon(keys, bytes([True]) * len(keys)),
                word_start=model.word_start.encode(),
                byte_ids=array("I", _fallback_ids(model.vocab, model.byte_fallback)).tobytes(),
            )
        case _:
            assert_never(model)


def _common(kind: ModelKind, model: Model, keys: list[bytes]) -> ModelTables:
    longest = max(map(len, keys), default=0)
    if longest > limits.MAX_TOKEN_BYTES:
        raise UnsupportedError(f"a token has {longest} bytes, and the limit is {limits.MAX_TOKEN_BYTES}")
    return {"kind": kind, "unk_id": model.unk_id, "longest_token": longest, "sums": False, "adjacent": None}


def _with_lacking_chars(model: BPE) -> BPE:
    """Gives each lacking character an id past the vocabulary, which its expansion keeps from ever being written."""
    chars = model.lacking_chars
    return replace(
        model,
        vocab=[*model.vocab, *chars],
        ranks=model.ranks and model.ranks + [0] * len(chars),
        expansions=model.expansions | dict(enumerate(chars.values(), len(model.vocab))),
    )


def _keys(model: Model, byte_level: bool) -> list[bytes]:
    """The text that spells each token, by id; empty where no text does."""
    keys = [unspell(token or "") or b"" for token in model.vocab] if byte_level else encode_each(model.vocab)
    for reserved in () if isinstance(model, WordPiece) else model.reserved:
        keys[reserved] = b""
    if isinstance(model, BPE) and model.ranks and len(set(keys)) + keys.count(b"") - (b"" in keys) < len(keys):
        # Of tokens that are spelt alike, text gets the last.
        last = {key: id_ for id_, key in enumerate(keys)}
        keys = [key if last[key] == id_ else b"" for id_, key in enumerate(keys)]
    return keys


def _fallback_ids(vocab: Vocab, enabled: bool) -> list[int]:
    found = {token: id_ for id_, token in enumerate(vocab) if token and token[:3] == "<0x"} if enabled else {}
    return [found.get(f"<0x{byte:02X}>", ABSENT_ID) for byte in range(256)]


def _adjacent(keys: list[bytes], byte_level: bool) -> bytearray:
    """The kinds that tokens hold side by side, and those that may be unknown together, since unknowns can fuse."""
    table = adjacent_kinds(keys, b"" if byte_level else MARKER.encode())
    short = {key for key in keys if len(key) <= 3}
    unknown = [char for char in range(128) if bytes([char]) not in short] + [OTHER_KIND]
    if byte_level:
        # The marker's bytes are like any others.
        table[MARKER_KIND::KIND_COUNT] = table[OTHER_KIND::KIND_COUNT]
        table[MARKER_KIND * KIND_COUNT : OTHER_KIND * KIND_COUNT] = table[OTHER_KIND * KIND_COUNT :]
    if byte_level or MARKER.encode() not in short:
        unknown.append(MARKER_KIND)
    for left in unknown:
        for right in unknown:
            table[left * KIND_COUNT + right] = True
    return table


class Merging(NamedTuple):
    """A BPE model whose merges have been worked out."""

    model: BPE
    keys: list[bytes]
    tables: BpeTables
    builder: BpeBuilder
    # In a regular model each symbol stands for just its own text, on which all the shortcuts rest.
    is_regular: bool
    # By id, whether merging the token's own text gives the token. That is known only in a regular model.
    reached: bytearray


def find_merges(model: BPE, byte_level: bool) -> Merging:
    """A regular model keeps only its live merges, those that can ever happen, and any other keeps them all."""
    model = _with_lacking_chars(model) if model.lacking_chars else model
    keys = _keys(model, byte_level)
    affixes = len(f"{model.continuing_subword_prefix}{model.end_of_word_suffix}".encode())
    if affixes > limits.MAX_AFFIX_BYTES:
        raise UnsupportedError(f"the BPE affixes have {affixes} bytes, and the limit is {limits.MAX_AFFIX_BYTES}")
    byte_ids = _fallback_ids(model.vocab, model.byte_fallback)
    stand_ins = [id_ for id_ in [*byte_ids, model.unk_id] if id_ is not None and id_ != ABSENT_ID]
    if byte_level:
        singles = {key[0]: id_ for id_, key in enumerate(keys) if len(key) == 1}
        byte_ids = [singles.get(byte, ABSENT_ID) for byte in range(256)]
    longest_char = affixes + 4
    regular = not (affixes or merges_any(model.merges, stand_ins))
    capacity = len(keys) if regular else len(model.merges) // 12
    tables = BpeTables(
        **_common("bpe", model, keys),
        byte_level=byte_level,
        wholes=build_lexicon([], b""),
        chars=build_lexicon(keys, b"" if byte_level else bytes([len(key) <= longest_char for key in keys])),
        pairs={"slots": b"", "seeds": b""},
        merges=bytearray(8 * (capacity + 1)),
        byte_ids=array("I", byte_ids).tobytes(),
        premerged=b"",
        crossing_ranks=bytearray(b"\xff") * (4 << 16) if byte_level else b"",
        expansions=_expansion_table(model),
        fuse_unk=model.fuse_unk,
        prefix=model.continuing_subword_prefix.encode(),
        suffix=model.end_of_word_suffix.encode(),
    )
    builder = BpeBuilder(tables, keys, capacity)
    if model.ranks is not None:
        _check_merging_by_text(model, regular, stand_ins)
    if regular:
        reached = builder.add_live_merges(model.merges, _dense(model.ranks))
    else:
        reached = bytearray(len(keys))
        builder.add_all_merges(model.merges)
    return Merging(model, keys, tables, builder, regular, reached)


def _compile_bpe(given: BPE, byte_level: bool) -> BpeTables:
    model, keys, tables, builder, regular, whole = find_merges(given, byte_level)
    if regular:
        tables["premerged"] = builder.premerge_chars()
        if builder.ranks_by_id():
            tables["merges"] = b""
    tables["pairs"] = builder.compact_pairs()
    if model.ignore_merges:
        whole = bytearray([True]) * len(keys)
    for id_ in model.expansions:
        whole[id_] = False
    tables["wholes"] = build_lexicon(keys, whole)
    drops_chars = model.unk_id is None and ABSENT_ID in memoryview(tables["byte_ids"]).cast("I")
    hides_unknowns = any(model.unk_id in ids for ids in model.expansions.values())
    if regular and not (model.ignore_merges or drops_chars or hides_unknowns):
        tables["adjacent"] = _adjacent(keys, byte_level)
    return tables


def _dense(ranks: list[int] | None) -> list[int] | None:
    """Ranks in the same order that fit the kernel's 22 bits."""
    if not ranks or 0 <= min(ranks) <= max(ranks) < limits.MAX_MERGES:
        return ranks
    places = {rank: place for place, rank in enumerate(sorted(set(ranks)))}
    return [places[rank] for rank in ranks]


def _check_merging_by_text(model: BPE, regular: bool, stand_ins: list[int]) -> None:
    texts = tuple(model.vocab[id_] or "" for id_ in set(stand_ins) - set(model.reserved))
    if not regular or (
        texts and any(t and t not in texts and (t.startswith(texts) or t.endswith(texts)) for t in model.vocab)
    ):
        raise UnsupportedError("a model that merges by rank can't have affixes, or merge unknown or byte tokens")


def _expansion_table(model: BPE) -> bytes:
    table = array("I", bytes(4 * len(model.vocab) if model.expansions else 0))
    for id_, ids in model.expansions.items():
        table[id_] = len(table)
        table.extend([len(ids), *ids])
    return table.tobytes()


def _compile_unigram(model: Unigram) -> UnigramTables:
    keys = _keys(model, False)
    greatest = max(map(abs, [*model.scores, model.unk_score]))
    if not greatest <= GREATEST_SCORE:
        raise UnsupportedError(f"a Unigram score is {greatest:g} from zero, and the limit is {GREATEST_SCORE:g}")
    sums = model.summing == "text"
    scores, unk_score = array("d", model.scores), model.unk_score
    if sums:
        scores, unk_score = array("d", array("f", scores)), array("f", [unk_score])[0]
    tables = UnigramTables(
        **_common("unigram", model, keys),
        trie=build_trie(keys),
        scores=scores.tobytes(),
        unk_score=unk_score,
        greatest_score=greatest,
        byte_ids=array("I", _fallback_ids(model.vocab, model.byte_fallback)).tobytes(),
    )
    tables["sums"] = sums
    # A sum that starts afresh for each piece would be rounded differently from a cut on. And text that spells the
    # unknown token fuses with unknowns beside it.
    if sums and (model.unk_id is None or not keys[model.unk_id]):
        tables["adjacent"] = _adjacent(keys, False)
    return tables
