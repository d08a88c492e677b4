"""Load any LLM tokenizer from any format, and get exactly the ids of its reference."""

from anytok.errors import TokenizerError, UnsupportedError

__all__ = ["TokenizerError", "UnsupportedError"]
