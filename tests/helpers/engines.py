"""Makes tokenizers from files' content, and compares them with tokenizers 0.23.3."""

import json
from functools import cache

import tokenizers
import zoo

import anytok
from anytok.core import Core
from anytok.formats.huggingface import tokenizer_json


def of_spec(spec):
    return anytok.Tokenizer(Core.of(spec, "memory"))


def as_written(reference):
    reference.no_padding()
    reference.no_truncation()
    return reference


def both(content):
    """Ours and the reference, for a tokenizer.json given as text or as a dict of its parts."""
    if not isinstance(content, str):
        content = json.dumps({"version": "1.0", "added_tokens": [], **content})
    return of_spec(tokenizer_json.read(content.encode())), as_written(tokenizers.Tokenizer.from_str(content))


@cache
def ours(name):
    return anytok.load(zoo.folder(name) / "tokenizer.json")


@cache
def reference(name):
    return as_written(tokenizers.Tokenizer.from_file(str(zoo.folder(name) / "tokenizer.json")))


def assert_same_encoding(tokenizer, expected, text, parse_special=None, offsets=True):
    """`expected` is the reference's encoding of `text`."""
    assert tokenizer.encode(text, parse_special=parse_special) == expected.ids, ascii(text)
    encoding = tokenizer.encode_with_offsets(text, parse_special=parse_special)
    own = slice(encoding.text_tokens.start, encoding.text_tokens.stop)
    assert encoding.ids == expected.ids, ascii(text)
    assert encoding.word_ids == expected.word_ids, ascii(text)
    assert encoding.tokens[own] == expected.tokens[own], ascii(text)
    if offsets:
        assert list(map(tuple, encoding.offsets.tolist())) == expected.offsets, ascii(text)
