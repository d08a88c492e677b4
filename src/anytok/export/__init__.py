"""Writes any `Spec` as a tokenizer.json 1.0 with its configuration, exactly or not at all."""

import os
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import asdict

from anytok.errors import TokenizerError
from anytok.export import added_tokens, components
from anytok.export.differences import DIFFERENCES, InexactExportError, refuse_unless_accepted
from anytok.export.models import model_json
from anytok.formats.huggingface.configuration import OWN_KEY
from anytok.sources.files import Files
from anytok.spec import Spec
from anytok.support.atomic import replace_files

__all__ = ["DIFFERENCES", "InexactExportError", "conventions", "differences", "save", "tokenizer_json"]

_STANDARD_ROLES = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")


def differences(spec: Spec) -> list[str]:
    """The names of the ways in which a tokenizer.json would differ from `spec`."""
    found: set[str] = set()
    _document(spec, found)
    return sorted(found)


def tokenizer_json(spec: Spec, accept: Iterable[str] = ()) -> str:
    """The text of a tokenizer.json. Raises `InexactExportError` if it would differ in a way that is not accepted."""
    found: set[str] = set()
    document = _document(spec, found)
    refuse_unless_accepted(found, accept)
    return msgspec.json.encode(document).decode()


def save(spec: Spec, folder: str | os.PathLike[str], accept: Iterable[str] = ()) -> None:
    """Writes tokenizer.json and tokenizer_config.json into `folder`, which is made if need be."""
    folder = os.path.expanduser(os.fsdecode(folder))
    path = os.path.join(folder, "tokenizer.json")
    settings = msgspec.json.format(msgspec.json.encode(_settings(spec))) + b"\n"
    contents = {path: tokenizer_json(spec, accept).encode(), os.path.join(folder, "tokenizer_config.json"): settings}
    try:
        os.makedirs(folder, exist_ok=True)
        replace_files(contents | _template_files(spec, Files(path)))
    except OSError as error:
        raise TokenizerError(f"cannot write to {folder} ({error.strerror}); choose another folder") from error


def _document(spec: Spec, found: set[str]) -> dict[str, Any]:
    added = added_tokens.entries(spec, found)
    normalizer, pre_tokenizer = components.text_components(spec, found)
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [{"id": id, **asdict(entry)} for id, entry in added.items()],
        "normalizer": normalizer,
        "pre_tokenizer": pre_tokenizer,
        "post_processor": components.post_processor_json(spec),
        "decoder": components.decoder_json(spec, found),
        "model": model_json(spec, added_tokens.vocabulary(spec, added, found), found),
    }


def conventions(spec: Spec) -> dict[str, Any]:
    """`spec.conventions`, with those that transformers would guess wrongly filled in."""
    has_types = "cls" in spec.roles and any(slot.type_id for slot in spec.pair)
    names = ["input_ids", *["token_type_ids"] * has_types, "attention_mask"]
    return {"model_input_names": names, "clean_up_tokenization_spaces": False, **spec.conventions}


def _settings(spec: Spec) -> dict[str, Any]:
    added = added_tokens.entries(spec, set())
    tokens = spec.tokens()
    # transformers makes a special added token of any token that has a role, which would change the ids of some texts.
    shared = {role: tokens[id] for role, id in spec.roles.items() if id in added and added[id].special}
    settings: dict[str, Any] = {
        # The one class that takes tokenizer.json as it is written, under the name that all releases know.
        "tokenizer_class": "PreTrainedTokenizerFast",
        **{f"{role}_token": shared.get(role) for role in _STANDARD_ROLES},
        "extra_special_tokens": {f"{role}_token": shared[role] for role in shared if role not in _STANDARD_ROLES},
        **conventions(spec),
        # transformers would apply this to the control tokens of a chat template too.
        "split_special_tokens": not spec.parse_special and not spec.chat_templates,
        OWN_KEY: {
            "parse_special": spec.parse_special,
            "roles": {role: tokens[id] for role, id in spec.roles.items() if role not in shared},
        },
    }
    if spec.model_max_length is not None:
        settings["model_max_length"] = spec.model_max_length
    if list(spec.chat_templates) == ["default"]:
        settings["chat_template"] = spec.chat_templates["default"]
    elif spec.chat_templates:
        settings["chat_template"] = [{"name": name, "template": text} for name, text in spec.chat_templates.items()]
    # With this, any special_tokens_map.json or added_tokens.json that lies in the folder no longer counts.
    settings["added_tokens_decoder"] = {str(id): asdict(entry) for id, entry in added.items()}
    return settings


def _template_files(spec: Spec, present: Files) -> dict[str, bytes]:
    """Template files beat the configuration, so those that the folder has must become this tokenizer's."""
    paths = present.templates()
    foreign = [path for name, path in paths.items() if name not in spec.chat_templates]
    if not spec.chat_templates and "chat_template.json" in present.companions:
        foreign.append(present.companions["chat_template.json"])
    if foreign:
        raise TokenizerError(f"{foreign[0]} would be taken for this tokenizer's; remove it, or choose another folder")
    if paths and paths.keys() != spec.chat_templates.keys():
        path = next(iter(paths.values()))
        raise TokenizerError(f"{path} would hide this tokenizer's other templates; remove it, or choose another folder")
    return {path: spec.chat_templates[name].encode() for name, path in paths.items()}
