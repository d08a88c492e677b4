"""The tables that the compiler hands the kernel, which reads them with no bounds checks.

They are plain data, so that the table cache can store them and map them back in. This module is for type checkers and
the compiler: unlike the files in the folders beside it, it is not compiled. Each layout is described where it is read.
"""

from typing import Any, Literal, TypedDict

Table = bytes | bytearray | memoryview
# A uint32 for each code point: see base/utf8.py.
CharTable = Table
# See base/trie.py.
TrieTable = Table


class LexiconTables(TypedDict):
    slots: Table
    filter: Table
    long_keys: Table


class PairTables(TypedDict):
    slots: Table
    seeds: Table


class PatternTables(TypedDict):
    """An automaton, or else the `source` of a pattern that has to be matched by backtracking."""

    source: str | None
    classes: CharTable
    moves: Table
    row_length: int


# Stages.


class AddedTokensTables(TypedDict):
    kind: Literal["added_tokens"]
    trie: TrieTable
    longest: int
    word_chars: CharTable
    space_chars: CharTable


class AffixTables(TypedDict):
    kind: Literal["affix"]
    content: Table
    size: int
    after: bool
    unless_present: bool
    first_only: bool


class CharMapTables(TypedDict):
    kind: Literal["char_map"]
    chars: CharTable
    replacements: Table


class CharsmapTables(TypedDict):
    kind: Literal["charsmap"]
    units: Table
    replacements: Table
    chars: CharTable
    joined_classes: Table
    protected: TrieTable
    longest_match: bool


class ReplaceTables(TypedDict):
    kind: Literal["replace"]
    pattern: PatternTables
    content: Table


class SpellBytesTables(TypedDict):
    kind: Literal["spell_bytes"]
    alphabet: Table


class SplitTables(TypedDict):
    kind: Literal["split"]
    pattern: PatternTables
    joins: int
    drops: int


class StripTables(TypedDict):
    kind: Literal["strip"]
    chars: CharTable
    left: bool
    right: bool


class UnicodeFormTables(TypedDict):
    kind: Literal["unicode_form"]
    chars: CharTable
    decompositions: Table
    compositions: PairTables
    composes: bool


StageTables = (
    AddedTokensTables
    | AffixTables
    | CharMapTables
    | CharsmapTables
    | ReplaceTables
    | SpellBytesTables
    | SplitTables
    | StripTables
    | UnicodeFormTables
)


class CutTables(TypedDict):
    classes: CharTable
    by_class: Table
    by_ascii: Table


class TrimTables(TypedDict):
    # One entry for each time that offsets are trimmed.
    keeps_first_space: list[bool]
    token_blanks: Table
    blank_chars: CharTable


class PipelineTables(TypedDict):
    # Each stage with its flag.
    stages: list[tuple[StageTables, int]]
    # For each byte, a uint64 with the flags of the stages that may act on a character that it starts.
    stages_by_byte: Table
    usual_stages: int
    # The flags of a piece that some stage looks at.
    used_flags: int
    cuts: CutTables
    trimming: TrimTables | None


# Models.

ModelKind = Literal["bpe", "echo", "unigram", "word_level", "word_piece"]


class ModelTables(TypedDict):
    kind: ModelKind
    unk_id: int | None
    longest_token: int
    # Whether scores are summed over the whole text.
    sums: bool
    # For the proof of cuts: a square table of the kinds of character that the model may join, or None if it needs to
    # see each piece whole.
    adjacent: Table | None


class BpeTables(ModelTables):
    byte_level: bool
    wholes: LexiconTables
    chars: LexiconTables
    pairs: PairTables
    merges: Table
    byte_ids: Table
    premerged: Table
    crossing_ranks: Table
    expansions: Table
    fuse_unk: bool
    prefix: Table
    suffix: Table


class UnigramTables(ModelTables):
    trie: TrieTable
    scores: Table
    unk_score: float
    greatest_score: float
    byte_ids: Table


class WordLevelTables(ModelTables):
    lexicon: LexiconTables
    word_start: Table
    byte_ids: Table


class WordPieceTables(ModelTables):
    trie: TrieTable
    prefix: Table
    word_start: Table
    most_chars: int


# Decoding, and the whole.


class DecodingTables(TypedDict):
    size: int
    # The bytes of each id in the middle of a text; then, where they differ, as the first token, the last, and both.
    middle_forms: Table
    edge_forms: list[Table | None]
    # The tokens themselves, if the tail has to do all the work.
    pieces: Table | None
    starts_first: bool
    replace_each_byte: bool
    # The steps that tables can't hold: see compiler/decode_stages.py.
    tail: list[tuple[Any, ...]]


class InnerTables(TypedDict):
    """What encoding and decoding a text depend on."""

    pipeline: PipelineTables
    model: ModelTables
    # Whether the model is fed bytes, and the mark that it takes each word to start with.
    model_input: tuple[bool, str]
    decoding: DecodingTables
    vocab_size: int
    special_ids: dict[str, int]
    # The added tokens that are shown in their normalized form.
    renamed: dict[int, str]


class Tables(TypedDict):
    inner: InnerTables
    prefix: list[int]
    suffix: list[int]
    parse_special: bool
    roles: dict[str, int]
    missing_roles: dict[str, str]
    spec: Table
