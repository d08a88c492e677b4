"""The tokens that a configuration declares, added to a vocabulary as transformers adds them."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from anytok.errors import TokenizerError
from anytok.formats.huggingface.configuration import LIST_KEYS, Configuration, spelling, typed
from anytok.formats.huggingface.families import GENERIC, Family
from anytok.spec import AddedToken, Spec

# The order in which transformers numbers those that are new.
ROLE_ORDER = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")
# The key of `Spec.settings` for the special tokens that have no role, whether the files list them or the class does.
LISTED_KEY = "additional_special_tokens"


def with_declared(
    spec: Spec, configuration: Configuration, family: Family, pieces: Sequence[Any] | None = None
) -> Spec:
    """`spec` with the added tokens and the roles. `pieces` are the special tokens of a SentencePiece file."""
    tokens = _Tokens(spec)
    in_file = {token.content: token for token in spec.added_tokens}
    named = configuration.role_tokens()
    roles = {role: token for role, token in (dict(family.roles) | named).items() if token}
    # A class's default leaves the flags of the file's own token as they are.
    special = {spelling(token) for role, token in roles.items() if role in named or token not in in_file}
    if isinstance(roles.get("mask"), str):
        roles["mask"] = {"content": roles["mask"], **family.mask_flags}

    numbered = configuration.numbered_tokens()
    if configuration.is_old:
        numbered = _with_flags(numbered, configuration, {token.id for token in spec.added_tokens})
    for id, token in numbered.items():
        tokens.add(token, spelling(token) in special, id)
    if configuration.is_old or family is not GENERIC:
        tokens.added |= {text: replace(tokens.added[text], special=True) for text in in_file if text in special}

    known = set(tokens.added)
    for role in sorted(roles, key=lambda role: -1 if spelling(roles[role]) in tokens.ids else _place(role)):
        if spelling(roles[role]) not in known:
            tokens.add(roles[role], special=True)
    others = list(filter(spelling, _others(configuration, family, pieces)))
    for token in others:
        if spelling(token) not in known:
            tokens.add(token, isinstance(token, str) or spelling(token) in special)
    if family.clears_flags:
        for token in [*roles.values(), *others]:
            tokens.add(spelling(token), special=True)
    role_ids = {role: tokens.ids[spelling(token) or ""] for role, token in roles.items()}
    settings = spec.settings | {LISTED_KEY: list(dict.fromkeys(map(spelling, others)))}
    return replace(spec, added_tokens=tuple(tokens.added.values()), roles=spec.roles | role_ids, settings=settings)


class _Tokens:
    def __init__(self, spec: Spec) -> None:
        tokens = spec.tokens()
        self.added = {token.content: token for token in spec.added_tokens}
        self.ids = dict(zip(tokens, range(len(tokens)), strict=True)) | {t.content: t.id for t in spec.added_tokens}
        self._next_id = len(tokens)

    def add(self, token: Any, special: bool, declared_id: int | None = None) -> None:
        """A token keeps its id, or else takes the next. One that is added again takes the new flags."""
        flags, text = typed(token, dict), spelling(token) or ""
        if text not in self.ids:
            if declared_id not in (None, self._next_id):
                raise TokenizerError(
                    f"the configuration gives {text!r:.60} the id {declared_id}, but the vocabulary makes it "
                    f"{self._next_id}; use the whole files of one tokenizer"
                )
            self.ids[text] = self._next_id
            self._next_id += 1
        special = special or bool(flags.get("special"))
        self.added[text] = AddedToken(
            self.ids[text],
            text,
            special or (text in self.added and self.added[text].special),
            "normalized" if flags.get("normalized", not special) else "raw",
            *(bool(flags.get(name)) for name in ("single_word", "lstrip", "rstrip")),
        )


def _place(role: str) -> int:
    return ROLE_ORDER.index(role) if role in ROLE_ORDER else len(ROLE_ORDER)


def _with_flags(numbered: Mapping[int, str], configuration: Configuration, taken: set[int]) -> dict[int, Any]:
    """The entries of added_tokens.json, where tokenizer.json has not `taken` their ids."""
    named = [configuration.settings.get(f"{role}_token") for role in ROLE_ORDER]
    # At this point transformers has not yet unpacked the objects of tokenizer_config.json.
    unpacked = [token for token in [*named, *(_lists(configuration)[0] or ())] if "__type" not in typed(token, dict)]
    special = set(map(spelling, unpacked))
    return {
        id: {"content": text, "special": text in special, "normalized": text not in special}
        for id, text in numbered.items()
        if id not in taken
    }


def _lists(configuration: Configuration) -> tuple[list[Any] | None, list[Any] | None]:
    """The special tokens that have no role, under the newer key and under the older.

    transformers moves the older list of tokenizer_config.json to the newer key before it reads special_tokens_map.json.
    """
    newer, older = LIST_KEYS
    lists = {key: value or [] for key, value in configuration.own_settings.items() if key in LIST_KEYS}
    if older in lists and not lists.get(newer):
        lists[newer] = lists.pop(older)
    elif isinstance(configuration.own_settings.get(newer), dict):
        del lists[newer]
    later = {key: value for key, value in configuration.token_map.items() if key in LIST_KEYS}
    if isinstance(later.get(newer), list):
        later[newer] = [*typed(lists.get(newer), list), *later[newer]]
    first, second = ((lists | later).get(key) for key in LIST_KEYS)
    return first if isinstance(first, list) else None, second if isinstance(second, list) else None


def _others(configuration: Configuration, family: Family, pieces: Sequence[Any] | None) -> Sequence[Any]:
    """The first of these lists that there is takes the place of the rest."""
    newer, older = _lists(configuration)
    return next(tokens for tokens in (newer, pieces, older, family.special_tokens) if tokens is not None)
