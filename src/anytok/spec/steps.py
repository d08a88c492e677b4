"""The steps of a pipeline, as a `Spec` lists them.

A step that tokenizer.json also has keeps that format's name and meaning.
"""

from typing import Literal

from msgspec import Struct


class Part(Struct, frozen=True, tag=True):
    """The base of every part of a `Spec`."""


class Exact(Part, frozen=True):
    """A pattern that matches one string."""

    text: str


class Regex(Part, frozen=True):
    """A pattern in the dialect of tokenizers (Oniguruma) or of tiktoken (fancy-regex)."""

    source: str
    dialect: Literal["oniguruma", "fancy"] = "oniguruma"


Pattern = Exact | Regex
Behavior = Literal["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
PrependScheme = Literal["always", "first", "never"]


# Steps that rewrite text. They may stand among the normalizers or the pre-tokenizers.


class UnicodeForm(Part, frozen=True):
    form: Literal["NFC", "NFD", "NFKC", "NFKD"]
    unicode_version: Literal[9, 17] = 9


class Lowercase(Part, frozen=True):
    pass


class StripAccents(Part, frozen=True):
    pass


class Nmt(Part, frozen=True):
    pass


class BertNormalizer(Part, frozen=True):
    clean_text: bool
    handle_chinese_chars: bool
    strip_accents: bool
    lowercase: bool
    unicode_version: Literal[9, 17] = 9


class Translate(Part, frozen=True):
    """Replaces each character that `table` has, by code point, with its string."""

    table: dict[int, str]


class Strip(Part, frozen=True):
    """Drops the characters of `chars`, or else White_Space, from the ends of each piece."""

    left: bool
    right: bool
    chars: str | None = None


class Prepend(Part, frozen=True):
    """Puts `text` before each piece that is not empty."""

    text: str


class Append(Part, frozen=True):
    """Puts `text` after each piece that is not empty."""

    text: str


class Replace(Part, frozen=True):
    """Replaces each match with `content`. It is a decoder too."""

    pattern: Pattern
    content: str


class Precompiled(Part, frozen=True):
    """SentencePiece's character map.

    tokenizers applies it grapheme by grapheme. With `longest_match` the longest rule wins at each position, as in
    SentencePiece itself, and the strings of `protected` (the longest first) pass through unchanged.
    """

    charsmap: bytes
    longest_match: bool = False
    protected: tuple[str, ...] = ()


class SpellBytes(Part, frozen=True):
    """Spells each UTF-8 byte in GPT-2's alphabet."""


class Prefix(Part, frozen=True):
    """Puts the character `marker` before each piece that lacks it, or only before one at the start of the text."""

    marker: str
    first_only: bool = False


# Steps that divide text.


class Split(Part, frozen=True):
    pattern: Pattern
    behavior: Behavior = "Isolated"
    invert: bool = False


class ByteLevel(Part, frozen=True):
    """An optional `Prefix`, an optional `Split` by GPT-2's pattern, then `SpellBytes`."""

    add_prefix_space: bool = False
    use_regex: bool = False


class Metaspace(Part, frozen=True):
    """Spaces become `replacement`; then an optional `Prefix` and an optional `Split`. It is a decoder too."""

    replacement: str = "▁"
    prepend_scheme: PrependScheme = "always"
    split: bool = True


class Whitespace(Part, frozen=True):
    pass


class WhitespaceSplit(Part, frozen=True):
    pass


class BertPreTokenizer(Part, frozen=True):
    pass


class Punctuation(Part, frozen=True):
    behavior: Behavior = "Isolated"


class Digits(Part, frozen=True):
    individual_digits: bool = False


class FixedLength(Part, frozen=True):
    length: int


class UnicodeScripts(Part, frozen=True):
    pass


Step = (
    UnicodeForm
    | Lowercase
    | StripAccents
    | Nmt
    | BertNormalizer
    | Translate
    | Strip
    | Prepend
    | Append
    | Replace
    | Precompiled
    | SpellBytes
    | Prefix
    | Split
    | ByteLevel
    | Metaspace
    | Whitespace
    | WhitespaceSplit
    | BertPreTokenizer
    | Punctuation
    | Digits
    | FixedLength
    | UnicodeScripts
)


# Decoders. Each maps a list of tokens to a list of strings.


class ByteLevelDecoder(Part, frozen=True):
    """With `split_at_special`, no character spans a special token, even one that is skipped."""

    split_at_special: bool = False


class ByteFallback(Part, frozen=True):
    """Each invalid byte gives one U+FFFD. `split_at_special` is as in `ByteLevelDecoder`."""

    split_at_special: bool = False


class DummyPrefix(Part, frozen=True):
    """Drops one `marker` from the front of the first token. A token whose surface is empty does not count as one.

    With `repeat`, tokens count as first until one has given some text.
    With `after`, the first token is instead each one that follows one of those ids, shown or skipped.
    """

    marker: str
    repeat: bool = False
    after: tuple[int, ...] = ()


class Fuse(Part, frozen=True):
    pass


class StripDecoder(Part, frozen=True):
    content: str
    start: int
    stop: int


class WordPieceDecoder(Part, frozen=True):
    prefix: str = "##"
    cleanup: bool = True


class BPEDecoder(Part, frozen=True):
    suffix: str = "</w>"


class CTC(Part, frozen=True):
    pad_token: str
    word_delimiter_token: str
    cleanup: bool


Decoder = (
    ByteLevelDecoder
    | ByteFallback
    | DummyPrefix
    | Fuse
    | StripDecoder
    | WordPieceDecoder
    | BPEDecoder
    | CTC
    | Replace
    | Metaspace
)
