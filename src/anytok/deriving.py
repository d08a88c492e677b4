"""The `with_*` methods. Each makes a new tokenizer that shares every table that the change leaves as it was."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Integral
from operator import index
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from anytok.byte_alphabet import spell
from anytok.compiler import compile_front, compile_spec
from anytok.errors import TokenizerError
from anytok.formats.checks import check_size, check_tokens
from anytok.formats.vocabulary import check_limit
from anytok.limits import MAX_TEMPLATE_IDS
from anytok.roles import STANDARD_ROLES, Roles
from anytok.spec import AddedToken, Slot
from anytok.steps import ByteLevelDecoder

if TYPE_CHECKING:
    from anytok.tokenizer import Tokenizer


def with_front(tokenizer: Tokenizer, **changes: Any) -> Tokenizer:
    """Change fields of the `Spec` that neither encoding a text nor decoding reads. The warm caches are shared too."""
    spec = replace(tokenizer.spec, **changes)
    derived = type(tokenizer)(tokenizer._tables | compile_front(spec), tokenizer.source, tokenizer._engine)
    derived._spec, derived._vocabulary = spec, tokenizer._vocabulary
    return derived


def with_pipeline(tokenizer: Tokenizer, **changes: Any) -> Tokenizer:
    """Change the added tokens or the normalizers. The model's tables are shared."""
    spec = replace(tokenizer.spec, **changes)
    derived = type(tokenizer)(compile_spec(spec, model=tokenizer._tables["model"]), tokenizer.source)
    derived._spec = spec
    return derived


def with_roles(tokenizer: Tokenizer, roles: Mapping[str, str | int | None], add_missing: bool) -> Tokenizer:
    for role in roles:
        if role.endswith("_token"):
            raise TypeError(f"a role's name has no '_token': write {role.removesuffix('_token')}=")
        if role.startswith("_") or hasattr(Roles, role):
            raise TypeError(f"{role!r} can't be the name of a role; choose another")
    if add_missing:
        missing = [token for token in roles.values() if isinstance(token, str) and token not in tokenizer.vocabulary]
        tokenizer = with_tokens(tokenizer, missing, special=True)
    ids = dict(tokenizer.roles)
    for role, token in roles.items():
        if token is None:
            ids.pop(role, None)
        else:
            ids[role] = _existing_id(tokenizer, token, "pass add_missing=True to add it")
    return with_front(tokenizer, roles=ids)


def with_tokens(
    tokenizer: Tokenizer, tokens: Iterable[str], special: bool, normalized: bool | None = None, **flags: bool
) -> Tokenizer:
    if isinstance(tokens, str):
        raise TypeError(f"with_tokens takes a list of tokens; for one, pass [{tokens!r}]")
    is_normalized = not special if normalized is None else normalized
    known = {token.content: token for token in tokenizer.spec.added_tokens}
    return with_added(
        tokenizer,
        [
            replace(known[content], special=known[content].special or special)
            if content in known and normalized is None and not any(flags.values())
            else AddedToken(0, content, special, "normalized" if is_normalized else "raw", **flags)
            for content in tokens
        ],
    )


def with_added(tokenizer: Tokenizer, tokens: Iterable[AddedToken]) -> Tokenizer:
    """Add or redefine tokens, whose own ids are ignored: one that exists keeps its id, and others take the next."""
    added = {token.content: token for token in tokenizer.spec.added_tokens}
    next_id = tokenizer.vocab_size
    for token in tokens:
        if not isinstance(token.content, str) or not token.content:
            raise TokenizerError(f"a token must be a text of at least one character, not {token.content!r}")
        special = token.special
        if any("\ud800" <= char <= "\udfff" for char in token.content):
            raise TokenizerError(f"the token {token.content!a} has a lone surrogate; give it valid text")
        if token.content in added:
            id_, special = added[token.content].id, special or added[token.content].special
        elif token.content in tokenizer.vocabulary:
            _refuse_look_alike(tokenizer, token.content)
            id_ = tokenizer.vocabulary[token.content]
        else:
            id_, next_id = next_id, next_id + 1
        added[token.content] = replace(token, id=id_, content=str(token.content), special=bool(special))
    if tuple(added.values()) == tokenizer.spec.added_tokens:
        return tokenizer
    check_tokens(list(added))
    check_size(next_id)
    return with_pipeline(tokenizer, added_tokens=tuple(added.values()))


def _refuse_look_alike(tokenizer: Tokenizer, content: str) -> None:
    """In a byte-level vocabulary "é" spells the byte 0xE9. Giving the letter that id would corrupt decoded text."""
    is_byte_level = any(isinstance(decoder, ByteLevelDecoder) for decoder in tokenizer.spec.decoders or ())
    if is_byte_level and spell(content.encode()) != content:
        id_ = tokenizer.vocabulary[content]
        raise TokenizerError(
            f"{content!r} is how this vocabulary spells the bytes {tokenizer.token_bytes(id_)!r} (id {id_}), "
            "so it can't also be a token of its own; leave it out"
        )


def with_affixes(
    tokenizer: Tokenizer, prefix: Iterable[str | int] | None, suffix: Iterable[str | int] | None
) -> Tokenizer:
    before, after = _affix_ids(tokenizer, prefix), _affix_ids(tokenizer, suffix)
    spec = tokenizer.spec
    single, pair = _framed(spec.single, before, after), _framed(spec.pair, before, after)
    # Past this limit, a saved tokenizer would not load again.
    for template in single, pair:
        check_limit(sum(len(slot.content) for slot in template), MAX_TEMPLATE_IDS, "the number of affixes")
    return with_front(tokenizer, single=single, pair=pair)


def _affix_ids(tokenizer: Tokenizer, tokens: Iterable[str | int] | None) -> tuple[int, ...] | None:
    if isinstance(tokens, str | Integral):
        raise TypeError(f"an affix is a list of tokens; for one, pass [{tokens!r}]")
    if tokens is None:
        return None
    return tuple(_affix_id(tokenizer, token) for token in tokens)


def _affix_id(tokenizer: Tokenizer, token: str | int) -> int:
    """A role's name goes before a token of the same spelling, since "sep" and "bos" are also pieces of words."""
    if token in tokenizer.roles:
        return tokenizer.roles[str(token)]
    if token in STANDARD_ROLES:
        raise TokenizerError(f"this tokenizer has no {token} token; give the token itself")
    return _existing_id(tokenizer, token, "add it first with with_tokens")


def _framed(
    template: tuple[Slot, ...], prefix: tuple[int, ...] | None, suffix: tuple[int, ...] | None
) -> tuple[Slot, ...]:
    """`template` with other ids before its first text and after its last. Those between two texts stay."""
    texts = [at for at, slot in enumerate(template) if isinstance(slot.content, str)]
    if not texts:
        return template
    start, end = texts[0], texts[-1] + 1
    before = template[:start] if prefix is None else tuple(Slot((id_,), template[0].type_id) for id_ in prefix)
    after = template[end:] if suffix is None else tuple(Slot((id_,), template[-1].type_id) for id_ in suffix)
    return (*before, *template[start:end], *after)


def _existing_id(tokenizer: Tokenizer, token: str | int, remedy: str) -> int:
    if not isinstance(token, str):
        tokenizer.id_to_token(token)  # refuses an id that is not in the vocabulary
        return index(token)
    if token not in tokenizer.vocabulary:
        raise TokenizerError(f"the vocabulary has no token {token!r}; check its spelling, or {remedy}")
    return tokenizer.vocabulary[token]
