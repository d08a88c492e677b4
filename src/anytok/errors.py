"""The errors that anytok raises about a tokenizer, a file or an id."""


class TokenizerError(Exception):
    """The base of every error about a tokenizer, a file or an id. Its message is one line: cause, then remedy."""


class UnsupportedError(TokenizerError):
    """The tokenizer is valid, but has a part that anytok cannot reproduce exactly or that is past a stated limit."""
