"""The one description of a tokenizer. Every reader produces it, and nothing after a reader knows the format."""

from typing import Any, Literal

from msgspec import field, msgpack

from anytok.spec.steps import ByteLevel, ByteLevelDecoder, Decoder, Part, SpellBytes, Step

# Tokens by id, spelt as tokenizer.json spells them (so in GPT-2's alphabet if byte-level). None is a gap.
Vocab = list[str | None]


class BPE(Part, frozen=True):
    """Byte-pair encoding: the lowest rank merges first, the leftmost on a tie.

    With `merges`, native uint32 triples (left id, right id, merged id), a merge's rank is its position.
    With `ranks`, one per id, any two tokens that together spell a third merge at the third's rank.
    """

    vocab: Vocab
    merges: bytes = b""
    ranks: list[int] | None = None
    unk_id: int | None = None
    fuse_unk: bool = False
    byte_fallback: bool = False
    ignore_merges: bool = False
    continuing_subword_prefix: str = ""
    end_of_word_suffix: str = ""
    # Ids that text never spells and no merge forms, such as control pieces. Byte fallback still reaches them.
    reserved: tuple[int, ...] = ()
    # Tokens that take part in merging but are written as other ids, such as SentencePiece's unused pieces.
    expansions: dict[int, tuple[int, ...]] = field(default_factory=dict)
    # Characters that are not tokens but take part in merging all the same, and the ids for one that is left over.
    lacking_chars: dict[str, tuple[int, ...]] = field(default_factory=dict)


class WordPiece(Part, frozen=True):
    vocab: Vocab
    unk_id: int | None
    continuing_subword_prefix: str = "##"
    max_input_chars_per_word: int = 100


class WordLevel(Part, frozen=True):
    """Each piece is one word, or with `word_start` is divided before each such character.

    Unknown words that are side by side in one piece give one unknown token.
    """

    vocab: Vocab
    unk_id: int | None
    word_start: str = ""
    byte_fallback: bool = False
    reserved: tuple[int, ...] = ()


class Unigram(Part, frozen=True):
    """The path with the best sum of scores.

    `summing` says how that sum is rounded, which decides near ties: "piece" in float64, afresh for each piece
    (tokenizers); "text" in float32 over the whole text, re-based past ±100000 (SentencePiece).
    """

    vocab: Vocab
    scores: list[float]
    unk_id: int | None
    unk_score: float
    byte_fallback: bool = False
    reserved: tuple[int, ...] = ()
    summing: Literal["piece", "text"] = "piece"


Model = BPE | WordPiece | WordLevel | Unigram


class AddedToken(Part, frozen=True):
    """A token that is taken out of the text before the model sees it. Its id may be one of the model's."""

    id: int
    content: str
    special: bool = False
    # When it is looked for: in the "raw" text; in the "normalized" text, with `content` normalized likewise;
    # or "verbatim" in the normalized text.
    stage: Literal["raw", "normalized", "verbatim"] = "raw"
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False


class Slot(Part, frozen=True):
    """One part of a template: the first text ("A"), the second ("B") or fixed ids."""

    content: Literal["A", "B"] | tuple[int, ...]
    type_id: int = 0


class TrimOffsets(Part, frozen=True):
    """Moves offsets past a token's leading and trailing spaces."""

    add_prefix_space: bool


class Spec(Part, frozen=True):
    model: Model
    added_tokens: tuple[AddedToken, ...] = ()
    # Added tokens match leftmost-longest, or with this the longest token first wherever it stands.
    longest_added_first: bool = False
    # The characters that `lstrip` and `rstrip` take, if not White_Space.
    added_token_spaces: str | None = None
    normalizers: tuple[Step, ...] = ()
    pre_tokenizers: tuple[Step, ...] = ()
    single: tuple[Slot, ...] = (Slot("A"),)
    pair: tuple[Slot, ...] = (Slot("A"), Slot("B", 1))
    trim_offsets: tuple[TrimOffsets, ...] = ()
    # None joins tokens with spaces.
    decoders: tuple[Decoder, ...] | None = None
    # What an id decodes to where that is not what the decoders make of its token.
    surfaces: dict[int, str] = field(default_factory=dict)
    parse_special: bool = True
    roles: dict[str, int] = field(default_factory=dict)
    # Jinja sources by name; the usual one is "default".
    chat_templates: dict[str, str] = field(default_factory=dict)
    model_max_length: int | None = None
    # How the model likes its batches, under transformers' names, such as "padding_side". Encoding reads none of them.
    conventions: dict[str, str | bool | list[str]] = field(default_factory=dict)
    # The fingerprint leaves out the fields below. They change no id, and stored fingerprints were taken without them.
    # Whether decoding ends by dropping the space before punctuation and contractions, as transformers does.
    clean_up_spaces: bool = False
    # The keys of tokenizer_config.json that no other field holds, such as "response_template".
    settings: dict[str, Any] = field(default_factory=dict)
    # Whisper's normalizer.json, which only transformers reads.
    english_spellings: bytes = b""
    # For a file that was loaded by its own path: the tokens, and those of roles, that only its configuration has.
    missing_tokens: tuple[str, ...] = ()
    missing_roles: dict[str, str] = field(default_factory=dict)

    def to_bytes(self) -> bytes:
        return msgpack.encode(self)

    @staticmethod
    def from_bytes(data: bytes) -> "Spec":
        return msgpack.decode(data, type=Spec)

    @property
    def is_byte_level(self) -> bool:
        """Whether the vocabulary spells bytes, in GPT-2's alphabet."""
        steps = (*self.normalizers, *self.pre_tokenizers, *(self.decoders or ()))
        return any(isinstance(step, ByteLevel | SpellBytes | ByteLevelDecoder) for step in steps)

    def tokens(self) -> Vocab:
        """Every token by id, the added ones included."""
        tokens = list(self.model.vocab)
        tokens += [None] * (max((added.id + 1 for added in self.added_tokens), default=0) - len(tokens))
        for added in self.added_tokens:
            tokens[added.id] = added.content
        return tokens
