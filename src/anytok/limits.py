"""The stated limits. Each is far above what real tokenizers need; docs/reliability.md lists them."""

MAX_FILE_BYTES = 512 << 20
MAX_VOCAB_SIZE = 1 << 22
MAX_MERGES = 1 << 23
MAX_TOKEN_BYTES = 1 << 14
MAX_STEPS = 256
