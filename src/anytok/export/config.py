"""The tokenizer_config.json that shows transformers a `Spec`'s roles, templates and settings."""

from typing import Any

from msgspec.structs import asdict, replace

from anytok.export import added_tokens
from anytok.formats.huggingface import auto, families
from anytok.formats.huggingface.configuration import OWN_KEY, Configuration
from anytok.formats.huggingface.declared import LISTED_KEY, ROLE_ORDER
from anytok.formats.huggingface.settings import departures
from anytok.sources.files import Files
from anytok.spec import Spec

_GENERIC = "PreTrainedTokenizerFast"


def conventions(spec: Spec) -> dict[str, Any]:
    """`spec.conventions`, with those that transformers would guess wrongly filled in."""
    family = families.of(spec)
    has_types = "cls" in spec.roles and any(slot.type_id for slot in spec.pair)
    has_types = has_types if family is families.GENERIC else family.gives_type_ids
    names = ["input_ids", *["token_type_ids"] * has_types, "attention_mask"]
    found = {"model_input_names": names, "clean_up_tokenization_spaces": False, **spec.conventions}
    # Even an empty list keeps a class from adding its own.
    if spec.settings.get(LISTED_KEY) or (LISTED_KEY in spec.settings and family.special_tokens):
        added = {token.content for token in spec.added_tokens}
        found[LISTED_KEY] = [token for token in spec.settings[LISTED_KEY] if token in added]
    return found


def configuration(spec: Spec) -> dict[str, Any]:
    added = added_tokens.entries(spec, set())
    tokens = spec.tokens()
    # transformers makes an added token of any token that has a role, which would change the ids of some texts.
    shared = {role: added[id].content for role, id in spec.roles.items() if id in added}
    # It also makes that token special, unless tokenizer.json alone lists it.
    unlisted = {id for id in spec.roles.values() if id in added and not added[id].special}
    name = _class_name(spec, lists_all=not unlisted)
    own_roles = {f"{role}_token": shared[role] for role in shared if role not in ROLE_ORDER}
    settings: dict[str, Any] = {
        **spec.settings,
        "tokenizer_class": name,
        **{f"{role}_token": shared.get(role) for role in ROLE_ORDER},
        **own_roles,
        # transformers 4 finds them only under this key, but beside it a class adds its languages to the listed tokens.
        **({"extra_special_tokens": own_roles} if name == _GENERIC else {}),
        **conventions(spec),
        # transformers applies this to the control tokens of a chat template too.
        "split_special_tokens": not spec.parse_special
        and (not spec.chat_templates or bool(spec.settings.get("split_special_tokens"))),
        OWN_KEY: {
            "parse_special": spec.parse_special,
            "clean_up_spaces": spec.clean_up_spaces,
            "roles": {role: tokens[id] for role, id in spec.roles.items() if role not in shared},
        },
    }
    if spec.model_max_length is not None:
        settings["model_max_length"] = spec.model_max_length
    if list(spec.chat_templates) == ["default"]:
        settings["chat_template"] = spec.chat_templates["default"]
    elif spec.chat_templates:
        settings["chat_template"] = [{"name": key, "template": text} for key, text in spec.chat_templates.items()]
    # With this, any special_tokens_map.json or added_tokens.json that lies in the folder no longer counts.
    settings["added_tokens_decoder"] = {str(id): asdict(entry) for id, entry in added.items() if id not in unlisted}
    return settings


def is_rebuilt(spec: Spec, path: str) -> bool:
    """Whether a config.json beside `path` makes AutoTokenizer take a class that splits text in another way."""
    present = Files(path)
    # The other files are about to be replaced, and may be damaged.
    present.companions = {name: other for name, other in present.companions.items() if name == "config.json"}
    model = Configuration(present).model
    name = auto.choose(_GENERIC, model, remote_code=False, byte_level=spec.is_byte_level)
    if families.FAMILIES.get(name) in (None, families.of(spec)):
        return False
    theirs = replace(spec, settings=spec.settings | {"tokenizer_class": name})
    return bool({"normalizers", "pre-tokenizers"}.intersection(departures(theirs)))


def _class_name(spec: Spec, lists_all: bool) -> str:
    """A class that follows a language is kept, if it builds this very tokenizer, since its callers need its methods.

    Any other gives way to the one class that takes tokenizer.json as it is written, by the name that all releases know.
    """
    if callable(families.of(spec).templates) and lists_all and not departures(spec):
        return str(spec.settings["tokenizer_class"])
    return _GENERIC
