"""Mistral's tekken.json: tiktoken's algorithm, with the special tokens numbered first."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from anytok.formats.json_text import Buffer, parse
from anytok.formats.ranks.rank_file import ranked_spec
from anytok.spec import Spec
from anytok.spec.checks import check_size, checked_ids, damaged
from anytok.spec.steps import ByteLevelDecoder

# Files of these versions may leave their special tokens out.
_EARLY_VERSIONS = ("v1", "v2", "v3", "v7")
_EARLY_SPECIAL_TOKENS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS] [TOOL_CALLS]"
    " [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"
)
_ROLES = {"unk": "<unk>", "bos": "<s>", "eos": "</s>", "pad": "<pad>"}
_OWN_KEY = re.compile(rb'"default_num_special_tokens"\s*:|"token_bytes"\s*:\s*"|"is_control"\s*:\s*[tf]')


class _Config(Struct):
    pattern: str
    default_vocab_size: int
    default_num_special_tokens: int
    version: str


class _Token(Struct, gc=False):
    rank: int
    token_bytes: bytes


class _SpecialToken(Struct, gc=False):
    rank: int
    token_str: str


class _Document(Struct):
    config: _Config
    vocab: list[_Token]
    special_tokens: list[_SpecialToken] | None = None
    model_settings_builder: Any = None


def matches(data: Buffer) -> bool:
    """Whichever part comes first, one of its keys is near the start."""
    start = data[:8192]
    return start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") and _OWN_KEY.search(start) is not None


def read(data: Buffer) -> Spec:
    document = parse(data, _Document)
    config = document.config
    first_id, size = config.default_num_special_tokens, config.default_vocab_size
    check_size(size)
    if not 0 <= first_id <= size <= first_id + len(document.vocab):
        raise damaged(f"{first_id} special and {len(document.vocab)} other tokens do not make a vocabulary of {size}")
    # The file lists more tokens than the model was trained with.
    used = document.vocab[: size - first_id]
    _check_ranks(used)
    special_tokens = checked_ids(_special_names(document))
    roles = {role: name for role, name in _ROLES.items() if name in special_tokens}
    tokens = [token.token_bytes for token in used]
    spec = ranked_spec(tokens, range(first_id, size), config.pattern, special_tokens, roles)
    # These choose the format of a chat.
    settings = {"tekken_version": config.version}
    if document.model_settings_builder is not None:
        settings["tekken_model_settings"] = document.model_settings_builder
    return replace(spec, decoders=(ByteLevelDecoder(split_at_special=True),), settings=settings)


def _special_names(document: _Document) -> list[str]:
    config = document.config
    if document.special_tokens is not None:
        _check_ranks(document.special_tokens)
        names = [token.token_str for token in document.special_tokens]
    elif config.version in _EARLY_VERSIONS:
        names = _EARLY_SPECIAL_TOKENS.split()
    else:
        raise damaged(f"special_tokens is missing, which version {config.version!r:.20} must have")
    if len(names) > config.default_num_special_tokens:
        raise damaged(f"there are {len(names)} special tokens but {config.default_num_special_tokens} ids for them")
    return names + [f"<SPECIAL_{id}>" for id in range(len(names), config.default_num_special_tokens)]


def _check_ranks(tokens: Iterable[_Token | _SpecialToken]) -> None:
    for position, token in enumerate(tokens):
        if token.rank != position:
            raise damaged(f"the token at position {position} has the rank {token.rank}")
