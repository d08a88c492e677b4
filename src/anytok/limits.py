"""The stated limits. Each is far above what real tokenizers need; docs/reliability.md lists them."""

MAX_FILE_BYTES = 512 << 20
MAX_VOCAB_SIZE = 2_000_000
MAX_MERGES = 4_000_000
MAX_TOKEN_BYTES = 1 << 14
MAX_STEPS = 256
# The ids that a template puts around a text or a pair.
MAX_TEMPLATE_IDS = 1024
# What BPE puts before or after a word's parts. It keeps the symbols of an unbroken text countable in 32 bits.
MAX_AFFIX_BYTES = 14
# How many times its own size the normalizers and pre-tokenizers together may write for a text.
MAX_TEXT_GROWTH = 1 << 12
# Text between two cuts, which is worked on whole.
MAX_UNBROKEN_BYTES = 256 << 20

MAX_PATTERN_LENGTH = 1 << 16
MAX_PATTERN_DEPTH = 48
MAX_PATTERN_REPEAT = 100_000
# Ranges of code points that parsing may handle, and that a parsed pattern may hold with its least repeats written out.
MAX_PATTERN_RANGES = 1 << 18
# A pattern past one of these three is matched by backtracking instead.
MAX_AUTOMATON_CLASSES = 255
MAX_AUTOMATON_STATES = 4096
MAX_AUTOMATON_WORK = 300_000
# The processor time that backtracking may take on one text: a base, and a share for each character.
BACKTRACKING_SECONDS = 2.0
BACKTRACKING_SECONDS_PER_CHAR = 1e-4
# How many times longer the decoders together may make a token.
MAX_DECODER_GROWTH = 1 << 12
# The table cache drops its least recently used entries to stay below this.
MAX_CACHE_BYTES = 1 << 30
# One document of a corpus, which is held whole: a line, or a text file.
MAX_DOCUMENT_BYTES = 128 << 20

# The web server: a request's body, the tokenizers that it may name and that stay loaded, and the texts of one table.
MAX_REQUEST_BYTES = 8 << 20
MAX_SERVED_TOKENIZERS = 32
MAX_REQUEST_TEXTS = 1000
# These keep a request under 500 MB: the tokens that a reply lists, summed over its tokenizers, and its size;
# a stretch of a text that is all blank or has no blank; a conversation, as indented JSON;
# and the tokens that one tokenizer makes of a text that is compared, and of a conversation.
MAX_REPLY_TOKENS = 1 << 20
MAX_REPLY_BYTES = 96 << 20
MAX_REQUEST_WORD_BYTES = 1 << 20
MAX_REQUEST_CHAT_BYTES = 1 << 20
MAX_REQUEST_TEXT_TOKENS = 3 << 20
MAX_REQUEST_CHAT_TOKENS = 1 << 19

MAX_TEMPLATE_LENGTH = 1 << 17
# A chat template's work in one rendering, in nodes run and characters made: a base, and a share for its input.
MAX_TEMPLATE_WORK = 1 << 25
TEMPLATE_WORK_PER_INPUT_CHAR = 64
MAX_TEMPLATE_INTEGER_BITS = 1024
