"""The configuration files beside a tokenizer, read as transformers reads them."""

import json
from typing import Any

from msgspec.structs import replace

from anytok.errors import TokenizerError
from anytok.formats import content
from anytok.formats.huggingface import auto, families
from anytok.formats.huggingface.settings import AFFIX_KEYS, KEYWORDS, in_force
from anytok.sources.files import SPELLINGS, Files
from anytok.spec import Spec
from anytok.spec.checks import damaged
from anytok.support.memo import cached_property

# The key of tokenizer_config.json under which `save` keeps what transformers has no place for.
OWN_KEY = "anytok"
LIST_KEYS = ("extra_special_tokens", "additional_special_tokens")
# Arguments of a class's constructor that would take the place of the files.
SOURCE_KEYS = ("gguf_file", "init_inputs", "merges", "post_processor", "tokenizer_object", "vocab")
# transformers writes 10**30 for a model that has no greatest length.
_UNBOUNDED = 10**18
# What other fields of a `Spec` hold, and what says where the files were or which code read them.
_HELD = (
    "added_tokens_decoder chat_template clean_up_tokenization_spaces max_len model_input_names model_max_length "
    "model_specific_special_tokens padding_side truncation_side"
)
_OF_PLACE = (
    "_commit_hash auto_map backend fast_tokenizer_files files_loaded is_local local_files_only name_or_path "
    "slow_tokenizer_class token tokenizer_class"
)
_NOT_CARRIED = frozenset([*_HELD.split(), *_OF_PLACE.split(), OWN_KEY, *LIST_KEYS, *AFFIX_KEYS, *SOURCE_KEYS])
# transformers refuses a configuration that has this key.
_NOT_CARRIED |= {"add_special_tokens"}
_ACTING = KEYWORDS | {"split_special_tokens"}


class Configuration:
    def __init__(self, files: Files) -> None:
        self.paths, self._template_paths = files.companions, files.templates()
        self.own_settings = self._object("tokenizer_config.json")
        # As in transformers, the older files count only where the newer one does not list the added tokens.
        self.is_old = "added_tokens_decoder" not in self.own_settings
        self.token_map = self._object("special_tokens_map.json") if self.is_old else {}
        self.settings = self.own_settings | self.token_map
        self.class_name: str = typed(self.settings.get("tokenizer_class"), str)
        self.class_name = self.class_name or typed(self.model.get("tokenizer_class"), str)
        self.model_type: str = "" if self.class_name else typed(self.model.get("model_type"), str)
        name = families.stem(self.class_name) or auto.of_model_type(self.model_type) or auto.namesake(self.model_type)
        # The class that the files name or imply. AutoTokenizer may choose another.
        self.named = name if name and name in families.FAMILIES else ""
        self.family = families.FAMILIES.get(self.named)

    @cached_property
    def model(self) -> dict[str, Any]:
        """config.json."""
        return self._object("config.json")

    def exists(self) -> bool:
        return bool(self.settings or self.class_name or self.model_type or "added_tokens.json" in self.paths)

    def describe(self, spec: Spec, class_name: str) -> Spec:
        """`spec` with its roles, templates and settings. The tokens and the pipeline stay as they are."""
        length: Any = self.settings.get("model_max_length", self.settings.get("max_len"))
        has_length = type(length) in (int, float) and 0 < length < _UNBOUNDED
        tokens = {f"{role}_token" for role in self.role_tokens()}
        carried = {
            key: value
            for key, value in self.own_settings.items()
            if key not in _NOT_CARRIED and key not in tokens and not key.endswith("_file")
        }
        spellings = self._object(SPELLINGS) if class_name == "Whisper" else {}
        return replace(
            spec,
            roles=self._roles(spec),
            chat_templates=self._chat_templates() or spec.chat_templates,
            model_max_length=int(length) if has_length else spec.model_max_length,
            conventions=spec.conventions | self._conventions(spec),
            parse_special=bool(self._own().get("parse_special", spec.parse_special)),
            settings=spec.settings | carried | ({"tokenizer_class": f"{class_name}Tokenizer"} if class_name else {}),
            english_spellings=json.dumps(spellings).encode() if spellings else b"",
        )

    def annotate(self, spec: Spec) -> Spec:
        """The same for a file that is loaded by its own path, with a note of the declared tokens that it lacks."""
        spec = self.describe(spec, self.named)
        roles = {role: spelling(token) for role, token in self.role_tokens().items()}
        listed = [token for key in LIST_KEYS for token in typed(self.settings.get(key), list)]
        declared = dict.fromkeys([*roles.values(), *map(spelling, [*self.numbered_tokens().values(), *listed])])
        inert = {key: value for key, value in spec.settings.items() if key not in _ACTING}
        missing = declared.keys() - spec.tokens() if declared else set()
        return replace(
            spec,
            settings=inert | in_force(spec, spec.settings),
            missing_tokens=tuple(token for token in declared if token and token in missing),
            missing_roles={role: token for role, token in roles.items() if token and token in missing},
        )

    def role_tokens(self) -> dict[str, Any]:
        """The token that the files name for each role, as text or as an object with flags, or None if there is none."""
        named = self.settings | typed(self.settings.get("model_specific_special_tokens"), dict)
        named |= typed(self.settings.get("extra_special_tokens"), dict)
        return {
            key.removesuffix("_token"): value if spelling(value) else None
            for key, value in named.items()
            if key.endswith("_token") and key not in AFFIX_KEYS and isinstance(value, str | dict | None)
        }

    def numbered_tokens(self) -> dict[int, Any]:
        """The added tokens by id: objects with flags, or in the older file, texts."""
        if self.is_old:
            listed = [(id, token) for token, id in self._object("added_tokens.json").items()]
        else:
            listed = list(typed(self.settings["added_tokens_decoder"], dict).items())
        if not all(str(id).isdecimal() and len(str(id)) < 10 and spelling(token) for id, token in listed):
            raise TokenizerError("the configuration has an added token with no id or no content; correct it")
        return dict(sorted(((int(id), token) for id, token in listed), key=lambda pair: pair[0]))

    def _roles(self, spec: Spec) -> dict[str, int]:
        roles = dict(spec.roles)
        if spec.model.unk_id is not None:
            roles.setdefault("unk", spec.model.unk_id)
        added = {token.content: token.id for token in spec.added_tokens}
        defaults = dict(self.family.roles) if self.family else {}
        if not (self.family or self.settings or spec.roles):
            defaults = _conventional_roles([token.content for token in spec.added_tokens if token.special])
        named = {role: spelling(token) for role, token in self.role_tokens().items()}
        named |= {role: named.get(role) or spelling(own) for role, own in typed(self._own().get("roles"), dict).items()}
        ids = added
        if any(token and token not in added for token in (defaults | named).values()):
            ids = {token: id for id, token in enumerate(spec.model.vocab) if token is not None} | added
        roles |= {role: ids[token] for role, token in defaults.items() if token in ids}
        roles = {role: id for role, id in roles.items() if role not in named}
        return roles | {role: ids[token] for role, token in named.items() if token in ids}

    def _conventions(self, spec: Spec) -> dict[str, Any]:
        given: dict[str, Any] = {"padding_side": "left"} if self.family and self.family.pads_left else {}
        given |= self.settings
        found: dict[str, Any] = {
            key: given[key] for key in ("padding_side", "truncation_side") if given.get(key) in ("left", "right")
        }
        if given.get("clean_up_tokenization_spaces"):
            found["clean_up_tokenization_spaces"] = True
        if names := [name for name in typed(given.get("model_input_names"), list) if isinstance(name, str)]:
            found["model_input_names"] = names
        listed: list[Any] = next(filter(None, (typed(given.get(key), list) for key in LIST_KEYS)), [])
        known = {token.content for token in spec.added_tokens if token.special}
        if special := [token for token in map(spelling, listed) if token in known]:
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
                pairs = [typed(entry, dict) for entry in entries]
                templates = {typed(pair.get("name"), str): pair.get("template", 0) for pair in pairs}
        if not templates or not all(name and isinstance(source, str) for name, source in templates.items()):
            path = self.paths.get("tokenizer_config.json") or self.paths["chat_template.json"]
            raise TokenizerError(f"{path}: chat_template is neither a text nor a list of named ones; correct it")
        return templates

    def _own(self) -> dict[str, Any]:
        own: dict[str, Any] = typed(self.settings.get(OWN_KEY), dict)
        return own

    def _object(self, name: str) -> dict[str, Any]:
        if name not in self.paths:
            return {}
        with content.opened(self.paths[name]) as data:
            content.refuse_if_empty(data)
            text = content.text(data)
            try:
                # Python wrote these files, so they may hold Infinity and NaN, which only its own parser takes.
                parsed: dict[str, Any] = typed(json.loads(text, parse_int=_whole_number), dict)
                # It also takes escapes of lone surrogates, which are not text.
                json.dumps(parsed, ensure_ascii=False).encode()
            except (ValueError, RecursionError) as error:
                raise damaged(f"it is not JSON ({error})") from None
        return parsed


def _whole_number(digits: str) -> int | float:
    """A `Spec` stores whole numbers in 64 bits."""
    return int(digits) if len(digits) < 19 else float(digits)


def _conventional_roles(special: list[str]) -> dict[str, str | None]:
    if special == ["<|endoftext|>"]:
        return dict(families.GPT2.roles)
    return {families.CONVENTIONAL_ROLES[token]: token for token in special if token in families.CONVENTIONAL_ROLES}


def typed(value: Any, kind: type) -> Any:
    """`value` if it is of that kind, and else an empty one."""
    return value if isinstance(value, kind) else kind()


def spelling(token: Any) -> str | None:
    """The text of a token that is given as a string or as an object with flags."""
    text: str = typed(token.get("content") if isinstance(token, dict) else token, str)
    return text or None
