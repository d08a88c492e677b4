"""The configuration files beside a tokenizer: its roles, chat templates and greatest length."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from msgspec.structs import replace

from anytok.errors import TokenizerError
from anytok.formats import content
from anytok.formats.huggingface import families
from anytok.formats.huggingface.tokenizer_json import AddedEntry
from anytok.sources.files import Files
from anytok.spec import Spec
from anytok.spec.checks import damaged

# The key of tokenizer_config.json under which `save` keeps what transformers has no place for.
OWN_KEY = "anytok"
# transformers writes 10**30 for a model that has no greatest length.
_UNBOUNDED = 10**18


class Configuration:
    def __init__(self, files: Files) -> None:
        self._paths, self._template_paths = files.companions, files.templates()
        self.settings = self._object("tokenizer_config.json")
        # As in transformers, the older files count only where the newer one does not list the added tokens.
        self._is_old = "added_tokens_decoder" not in self.settings
        if self._is_old:
            self.settings |= self._object("special_tokens_map.json")
        self.class_name = _typed(self.settings.get("tokenizer_class"), str)
        self.model_type = ""
        if not self.class_name:
            model = self._object("config.json")
            self.class_name = _typed(model.get("tokenizer_class"), str)
            self.model_type = _typed(model.get("model_type"), str)
        self.family = families.of_class(self.class_name) if self.class_name else families.of_model_type(self.model_type)

    def apply(self, spec: Spec) -> Spec:
        """`spec` with what the configuration adds to it. The tokens and the pipeline stay as they are."""
        length: Any = self.settings.get("model_max_length", self.settings.get("max_len"))
        has_length = type(length) in (int, float) and 0 < length < _UNBOUNDED
        return replace(
            spec,
            roles=self._roles(spec),
            chat_templates=self._chat_templates() or spec.chat_templates,
            model_max_length=int(length) if has_length else spec.model_max_length,
            conventions=spec.conventions | self._conventions(spec),
            parse_special=bool(self._own().get("parse_special", spec.parse_special)),
        )

    def flag(self, name: str, default: bool) -> bool:
        value = self.settings.get(name)
        return default if value is None else bool(value)

    def describes(self, role: str) -> bool:
        """Whether the files give the flags of the token that has `role`."""
        return not self._is_old or isinstance(self.settings.get(f"{role}_token"), dict)

    def role_tokens(self) -> dict[str, str | None]:
        """The token that the files name for each role, or None where they say that there is none."""
        named = self.settings | _typed(self.settings.get("extra_special_tokens"), dict)
        named |= _typed(self.settings.get("model_specific_special_tokens"), dict)
        roles = {
            key.removesuffix("_token"): _spelling(value)
            for key, value in named.items()
            if key.endswith("_token") and not isinstance(value, bool)
        }
        own = _typed(self._own().get("roles"), dict)
        return roles | {role: roles.get(role) or _spelling(value) for role, value in own.items()}

    def added_entries(self, default_roles: Mapping[str, str]) -> list[tuple[int | None, AddedEntry]]:
        """The added tokens of a format that has none of its own, each with the id that the files give it."""
        special = [*(dict(default_roles) | self.role_tokens()).values()]
        for key in ("additional_special_tokens", "extra_special_tokens"):
            special += map(_spelling, _typed(self.settings.get(key), list))
        is_special = set(special)
        described = {_spelling(value): value for value in self.settings.values() if isinstance(value, dict)}
        if self._is_old:
            listed = [(id, described.get(token, token)) for token, id in self._object("added_tokens.json").items()]
        else:
            listed = list(_typed(self.settings["added_tokens_decoder"], dict).items())
        if not all(str(id).isdecimal() and len(str(id)) < 10 and _spelling(token) for id, token in listed):
            raise TokenizerError("the configuration has an added token with no id or no content; correct it")
        numbered = sorted(((int(id), _entry(token, is_special)) for id, token in listed), key=lambda pair: pair[0])
        known = {entry.content for _, entry in numbered}
        others = [token for token in dict.fromkeys(special) if token and token not in known]
        return [*numbered, *((None, _entry(described.get(token, token), is_special)) for token in others)]

    def _roles(self, spec: Spec) -> dict[str, int]:
        roles = dict(spec.roles)
        if spec.model.unk_id is not None:
            roles.setdefault("unk", spec.model.unk_id)
        added = {token.content: token.id for token in spec.added_tokens}
        defaults = self.family.roles if self.family else {}
        if not (self.family or self.settings or spec.roles):
            defaults = _conventional_roles([token.content for token in spec.added_tokens if token.special])
        named = self.role_tokens()
        ids = added
        if any(token and token not in added for token in (defaults | named).values()):
            ids = {token: id for id, token in enumerate(spec.model.vocab) if token is not None} | added
        roles |= {role: ids[token] for role, token in defaults.items() if token in ids}
        roles = {role: id for role, id in roles.items() if role not in named}
        return roles | {role: ids[token] for role, token in named.items() if token in ids}

    def _conventions(self, spec: Spec) -> dict[str, Any]:
        given: dict[str, Any] = (
            {"padding_side": "left"} if self.family and self.family.pads_left else {}
        ) | self.settings
        found: dict[str, Any] = {
            key: given[key] for key in ("padding_side", "truncation_side") if given.get(key) in ("left", "right")
        }
        if self.flag("clean_up_tokenization_spaces", False):
            found["clean_up_tokenization_spaces"] = True
        if names := [name for name in _typed(given.get("model_input_names"), list) if isinstance(name, str)]:
            found["model_input_names"] = names
        listed = _typed(given.get("extra_special_tokens"), list) or _typed(given.get("additional_special_tokens"), list)
        known = {token.content for token in spec.added_tokens if token.special}
        if special := [token for token in map(_spelling, listed) if token in known]:
            found["additional_special_tokens"] = special
        return found

    def _chat_templates(self) -> dict[str, str]:
        templates: dict[str, Any] = {}
        for name, path in self._template_paths.items():
            with content.opened(path) as data:
                content.refuse_if_empty(data)
                templates[name] = content.text(data).replace("\r\n", "\n")
        if templates:
            return templates
        match self.settings.get("chat_template") or self._object("chat_template.json").get("chat_template"):
            case None:
                return {}
            case str(source):
                return {"default": source}
            case dict(named):
                templates = named
            case list(entries):
                pairs = [_typed(entry, dict) for entry in entries]
                templates = {_typed(pair.get("name"), str): pair.get("template", 0) for pair in pairs}
        if not templates or not all(name and isinstance(source, str) for name, source in templates.items()):
            path = self._paths.get("tokenizer_config.json") or self._paths["chat_template.json"]
            raise TokenizerError(f"{path}: chat_template is neither a text nor a list of named ones; correct it")
        return templates

    def _own(self) -> dict[str, Any]:
        own: dict[str, Any] = _typed(self.settings.get(OWN_KEY), dict)
        return own

    def _object(self, name: str) -> dict[str, Any]:
        if name not in self._paths:
            return {}
        with content.opened(self._paths[name]) as data:
            content.refuse_if_empty(data)
            text = content.text(data)
            try:
                # Python wrote these files, so they may hold Infinity and NaN, which only its own parser takes.
                parsed: dict[str, Any] = _typed(json.loads(text), dict)
                # It also takes escapes of lone surrogates, which are not text.
                json.dumps(parsed, ensure_ascii=False).encode()
            except (ValueError, RecursionError) as error:
                raise damaged(f"it is not JSON ({error})") from None
        return parsed


def _conventional_roles(special: list[str]) -> dict[str, str]:
    if special == ["<|endoftext|>"]:
        return families.GPT2.roles
    return {families.CONVENTIONAL_ROLES[token]: token for token in special if token in families.CONVENTIONAL_ROLES}


def _typed(value: Any, kind: type) -> Any:
    """`value` if it is of that kind, and else an empty one."""
    return value if isinstance(value, kind) else kind()


def _spelling(token: Any) -> str | None:
    """The text of a token that is given as a string or as an object with flags."""
    spelling: str = _typed(token.get("content") if isinstance(token, dict) else token, str)
    return spelling or None


def _entry(token: Any, special_tokens: Collection[str | None]) -> AddedEntry:
    flags, spelling = _typed(token, dict), _spelling(token) or ""
    special = bool(flags.get("special")) or spelling in special_tokens
    single_word, lstrip, rstrip = (bool(flags.get(name)) for name in ("single_word", "lstrip", "rstrip"))
    return AddedEntry(spelling, single_word, lstrip, rstrip, bool(flags.get("normalized", not special)), special)
