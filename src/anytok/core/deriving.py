"""The `with_*` methods. Each checks a change of the `Spec`, and derives a core that has it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Integral
from operator import index

from msgspec.structs import replace

from anytok.core import Core
from anytok.core.roles import STANDARD_ROLES, Roles
from anytok.errors import TokenizerError
from anytok.limits import MAX_TEMPLATE_IDS
from anytok.spec import AddedToken, Slot
from anytok.spec.byte_alphabet import spell
from anytok.spec.checks import check_limit, check_size, check_tokens


def with_roles(core: Core, roles: Mapping[str, str | int | None], add_missing: bool) -> Core:
    for role in roles:
        if role.endswith("_token"):
            raise TypeError(f"a role's name has no '_token': write {role.removesuffix('_token')}=")
        if role.startswith("_") or hasattr(Roles, role):
            raise TypeError(f"{role!r} can't be the name of a role; choose another")
    if add_missing:
        missing = [token for token in roles.values() if isinstance(token, str) and token not in core.vocabulary]
        core = with_tokens(core, missing, special=True)
    ids = dict(core.roles)
    for role, token in roles.items():
        if token is None:
            ids.pop(role, None)
        else:
            ids[role] = _existing_id(core, token, "pass add_missing=True to add it")
    missing_roles = {role: token for role, token in core.spec.missing_roles.items() if role not in roles}
    return core.derive(roles=ids, missing_roles=missing_roles)


def with_tokens(
    core: Core, tokens: Iterable[str], special: bool, normalized: bool | None = None, **flags: bool
) -> Core:
    if isinstance(tokens, str):
        raise TypeError(f"with_tokens takes a list of tokens; for one, pass [{tokens!r}]")
    is_normalized = not special if normalized is None else normalized
    known = {token.content: token for token in core.spec.added_tokens}
    return with_added(
        core,
        [
            replace(known[content], special=known[content].special or special)
            if content in known and normalized is None and not any(flags.values())
            else AddedToken(0, content, special, "normalized" if is_normalized else "raw", **flags)
            for content in tokens
        ],
    )


def with_added(core: Core, tokens: Iterable[AddedToken]) -> Core:
    """Add or redefine tokens, whose own ids are ignored: one that exists keeps its id, and others take the next."""
    added = {token.content: token for token in core.spec.added_tokens}
    next_id = core.vocab_size
    for token in tokens:
        if not isinstance(token.content, str) or not token.content:
            raise TokenizerError(f"a token must be a text of at least one character, not {token.content!r}")
        special = token.special
        if any("\ud800" <= char <= "\udfff" for char in token.content):
            raise TokenizerError(f"the token {token.content!a} has a lone surrogate; give it valid text")
        if token.content in added:
            id_, special = added[token.content].id, special or added[token.content].special
        elif token.content in core.vocabulary:
            _refuse_look_alike(core, token.content)
            id_ = core.vocabulary[token.content]
        else:
            id_, next_id = next_id, next_id + 1
        added[token.content] = replace(token, id=id_, content=str(token.content), special=bool(special))
    if tuple(added.values()) == core.spec.added_tokens:
        return core
    check_tokens(list(added))
    check_size(next_id)
    return core.derive(added_tokens=tuple(added.values()))


def _refuse_look_alike(core: Core, content: str) -> None:
    """In a byte-level vocabulary "é" spells the byte 0xE9. Giving the letter that id would corrupt decoded text."""
    if core.spec.is_byte_level and spell(content.encode()) != content:
        id_ = core.vocabulary[content]
        raise TokenizerError(
            f"{content!r} is how this vocabulary spells the bytes {core.decoder.token_bytes(id_)!r} (id {id_}), "
            "so it can't also be a token of its own; leave it out"
        )


def with_affixes(core: Core, prefix: Iterable[str | int] | None, suffix: Iterable[str | int] | None) -> Core:
    before, after = _affix_ids(core, prefix), _affix_ids(core, suffix)
    spec = core.spec
    single, pair = _framed(spec.single, before, after), _framed(spec.pair, before, after)
    # Past this limit, a saved tokenizer would not load again.
    for template in single, pair:
        check_limit(sum(len(slot.content) for slot in template), MAX_TEMPLATE_IDS, "the number of affixes")
    return core.derive(single=single, pair=pair)


def _affix_ids(core: Core, tokens: Iterable[str | int] | None) -> tuple[int, ...] | None:
    if isinstance(tokens, str | Integral):
        raise TypeError(f"an affix is a list of tokens; for one, pass [{tokens!r}]")
    if tokens is None:
        return None
    return tuple(_affix_id(core, token) for token in tokens)


def _affix_id(core: Core, token: str | int) -> int:
    """A role's name goes before a token of the same spelling, since "sep" and "bos" are also pieces of words."""
    if token in core.roles:
        return core.roles[str(token)]
    if token in STANDARD_ROLES:
        raise TokenizerError(f"this tokenizer has no {token} token; give the token itself")
    return _existing_id(core, token, "add it first with with_tokens")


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


def _existing_id(core: Core, token: str | int, remedy: str) -> int:
    if not isinstance(token, str):
        core.vocabulary.token(token)  # refuses an id that is not in the vocabulary
        return index(token)
    if token not in core.vocabulary:
        raise TokenizerError(f"the vocabulary has no token {token!r}; check its spelling, or {remedy}")
    return core.vocabulary[token]
