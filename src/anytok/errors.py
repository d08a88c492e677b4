"""The errors that anytok raises about a tokenizer, a file or an id."""


class TokenizerError(Exception):
    """The base of every error about a tokenizer, a file or an id. Its message is one line: cause, then remedy."""

    # The file that is at fault, if one is.
    filename: str | None = None


class UnsupportedError(TokenizerError):
    """The tokenizer is valid, but has a part that anytok cannot reproduce exactly or that is past a stated limit."""


def about(name: str, error: TokenizerError) -> TokenizerError:
    """`error`, with the name of the file that it is about put first, unless it names one already."""
    if error.filename is None:
        error.filename, error.args = name, (f"{name}: {error}",)
    return error
