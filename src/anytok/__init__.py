"""Load any LLM tokenizer from any format, and get exactly the ids of its reference."""

from anytok.errors import TokenizerError, UnsupportedError
from anytok.loading import load
from anytok.tokenizer import Tokenizer

__all__ = ["Tokenizer", "TokenizerError", "UnsupportedError", "load"]
