"""Rank files, as tiktoken reads them: one token in base64 and its rank on each line."""

import hashlib
import re
from binascii import a2b_base64
from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from numbers import Integral

from anytok.errors import TokenizerError, UnsupportedError
from anytok.formats.json_text import Buffer
from anytok.formats.ranks.encodings import ENCODINGS, KnownEncoding
from anytok.spec import BPE, AddedToken, Spec, Vocab
from anytok.spec.byte_alphabet import ALPHABET, spell
from anytok.spec.checks import check_size, checked_ids, damaged
from anytok.spec.steps import ByteLevel, ByteLevelDecoder, Regex, Split

__all__ = ["ENCODINGS", "matches", "ranked_spec", "read"]

# A lone "=" is the empty token, with which Whisper's file ends.
_TOKEN = rb"(?:=|(?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)"
_ENTRY = _TOKEN + rb"(?<=\S)[ \t]++[0-9]{1,10}+[ \t]*+"
_LINE = re.compile(rb"\s*+" + _ENTRY + rb"(?:[\r\n]|\Z)")


def matches(data: Buffer) -> bool:
    return _LINE.match(data[:4096].removeprefix(BOM_UTF8)) is not None


def read(
    data: Buffer,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
    encoding: str | None = None,
) -> Spec:
    """Reads a rank file. `pattern` and `special_tokens` replace those of a well-known one."""
    content = data[:].removeprefix(BOM_UTF8)
    words = content.split()
    known = _recognise(content, words, encoding)
    if known is None:
        _check_lines(content)
    else:
        pattern = known.pattern if pattern is None else pattern
        special_tokens = known.special_tokens if special_tokens is None else special_tokens
    tokens, ids = list(map(a2b_base64, words[::2])), list(map(int, words[1::2]))
    if pattern is None or special_tokens is None:
        raise TokenizerError(
            "this rank file is cut off or not a well-known one, and such a file holds no pattern or special tokens;"
            " pass pattern= and special_tokens= (which may be {})"
        )
    roles = {role: name for role, name in known.roles.items() if name in special_tokens} if known else {}
    return ranked_spec(tokens, ids, pattern, special_tokens, roles)


def ranked_spec(
    tokens: Sequence[bytes],
    ids: Sequence[int],
    pattern: str,
    special_tokens: Mapping[str, int],
    roles: Mapping[str, str],
) -> Spec:
    """tiktoken's algorithm over `tokens`, whose ids are also their ranks."""
    if not isinstance(pattern, str) or not pattern:
        raise TokenizerError("the pattern must be the text of a regular expression")
    spellings = list(map(spell, tokens))
    known = checked_ids(list(filter(None, spellings)))
    if missing := [byte for byte, char in enumerate(ALPHABET) if char not in known]:
        raise UnsupportedError(
            f"no token stands for the byte 0x{missing[0]:02X}, so some texts have no ids; is the file cut off?"
        )
    size = max(ids) + 1
    check_size(size)
    vocab: Vocab = [None] * size
    for id, token in zip(ids, spellings, strict=True):
        if vocab[id] is not None:
            raise damaged(f"two tokens have the rank {id}")
        vocab[id] = token
    return Spec(
        BPE(vocab, ranks=list(range(size)), ignore_merges=True),
        added_tokens=_added_tokens(special_tokens, vocab),
        # Text that the pattern does not match is dropped.
        pre_tokenizers=(Split(Regex(pattern, "fancy"), "Removed", invert=True), ByteLevel()),
        decoders=(ByteLevelDecoder(),),
        parse_special=False,
        roles={role: int(special_tokens[name]) for role, name in roles.items()},
    )


def _recognise(content: bytes, words: list[bytes], name: str | None) -> KnownEncoding | None:
    if name is not None and name not in ENCODINGS:
        raise TokenizerError(f"there is no encoding {name!r}; choose one of {', '.join(ENCODINGS)}")
    candidates = [ENCODINGS[name]] if name else list(ENCODINGS.values())
    sha256 = hashlib.sha256(content).hexdigest()
    if all(known.sha256 != sha256 for known in candidates):
        # Other line ends or blank lines leave it the same file.
        lines = map(b"%b %b\n".__mod__, zip(words[::2], words[1::2], strict=False))
        sha256 = hashlib.sha256(b"".join(lines)).hexdigest() if len(words) % 2 == 0 else ""
    known = next((known for known in candidates if known.sha256 == sha256), None)
    if name and known is None:
        raise damaged(f"its SHA-256 is not that of {name}")
    return known


def _check_lines(content: bytes) -> None:
    for number, line in enumerate(content.splitlines(), 1):
        if line.strip() and not _LINE.match(line):
            raise damaged(f"line {number} is not a token in base64 and a rank")


def _added_tokens(special_tokens: Mapping[str, int], vocab: Vocab) -> tuple[AddedToken, ...]:
    if not isinstance(special_tokens, Mapping):
        raise TokenizerError("special_tokens must map each token's text to its id")
    for name, id in special_tokens.items():
        if not (isinstance(name, str) and name and isinstance(id, Integral) and type(id) is not bool and id >= 0):
            raise TokenizerError(f"special_tokens must map each token's text to its id, but maps {name!r} to {id!r}")
        if re.search("[\ud800-\udfff]", name):
            raise TokenizerError(f"the special token {name!r} has a lone surrogate; give it valid text")
        if id < len(vocab) and vocab[id] is not None:
            raise TokenizerError(f"the special token {name!r} has the id {id}, which is taken; give it a free one")
        check_size(int(id) + 1)
    checked_ids(list(special_tokens))
    return tuple(AddedToken(int(id), str(name), special=True) for name, id in special_tokens.items())
