"""The tokenizer that a corpus is encoded with: the chosen affixes, and no way for a text to spell a control token."""

from collections.abc import Iterable

from anytok.core.controls import text_only
from anytok.errors import TokenizerError
from anytok.tokenizer import Tokenizer

Affix = Iterable[str | int]


def framed(tokenizer: Tokenizer, prefix: Affix | None, suffix: Affix | None) -> Tokenizer:
    if suffix is None:
        if tokenizer.roles.eos is None:
            raise TokenizerError(
                "this tokenizer has no EOS token; name the token that ends a document with --suffix, "
                "or pass --no-suffix"
            )
        suffix = [tokenizer.roles.eos]
    tokenizer = tokenizer.with_affixes([] if prefix is None else prefix, suffix)
    before, after = tokenizer.core.affixes(True)
    return Tokenizer(text_only(tokenizer.core, {*before, *after}))
