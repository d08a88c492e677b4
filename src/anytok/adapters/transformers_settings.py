"""From a `Spec` to the keywords of a transformers tokenizer, and from that tokenizer's attributes back."""

from __future__ import annotations

import json
import os
from copy import deepcopy
from typing import Any

from anytok import export
from anytok.core import Core
from anytok.errors import UnsupportedError
from anytok.formats.huggingface.settings import KEYWORDS, with_settings
from anytok.spec import Spec
from anytok.tokenizer import Tokenizer

_CONVENTIONS = ("padding_side", "truncation_side", "model_input_names", "clean_up_tokenization_spaces")
_SETTINGS = ("response_template", "chat_control_tokens", "sanitize_control_tokens")
# What the drop-in or its base classes act on, besides `KEYWORDS` and the tokens of roles.
_OPTIONS = {
    *_CONVENTIONS,
    *_SETTINGS,
    *("extra_special_tokens", "additional_special_tokens", "model_specific_special_tokens", "added_tokens_decoder"),
    *("model_max_length", "max_len", "split_special_tokens", "chat_template", "response_schema", "tgt_lang"),
    *("clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output", "verbose"),
    *("name_or_path", "processor_class", "tokenizer_class"),
}
# These permit or choose code in a model's repository, and anytok runs none.
_CODE_OPTIONS = ("trust_remote_code", "code_revision")
# These say where a model's files are. One that ends in "_token" must not be taken for a role, which would be saved.
_FILE_OPTIONS = {"revision", "subfolder", "token", "use_auth_token", "hf_token"}
# transformers writes "no limit" as a number above this.
_NO_LIMIT = 10**20


def keywords(tokenizer: Tokenizer, options: dict[str, Any]) -> dict[str, Any]:
    """Those for the constructor: what `tokenizer` has, overruled by the caller's `options`."""
    options = {name: value for name, value in options.items() if name not in _CODE_OPTIONS}
    if not options.pop("use_fast", True):
        raise UnsupportedError("anytok gives the ids of the fast tokenizer; leave out use_fast=False")
    for name in sorted(options.keys() - _OPTIONS - KEYWORDS):
        if name in _FILE_OPTIONS:
            raise UnsupportedError(f"the drop-in has no keyword {name!r}; anytok.load takes revision, subfolder, token")
        if not name.endswith("_token"):
            raise UnsupportedError(f"the drop-in has no keyword {name!r}; check its spelling, or leave it out")
    spec, templates = tokenizer.spec, tokenizer.spec.chat_templates
    own: dict[str, Any] = {
        "name_or_path": os.path.dirname(tokenizer.source),
        "model_max_length": spec.model_max_length,
        "chat_template": templates["default"] if list(templates) == ["default"] else dict(templates),
        **{f"{role}_token": tokenizer.vocabulary.unnormalized(id_) for role, id_ in spec.roles.items()},
        **export.conventions(spec),
    }
    # transformers would pass over an older name beside the newer one.
    newer = {"max_len": "model_max_length", "additional_special_tokens": "extra_special_tokens"}
    given = {newer.get(name, name): value for name, value in options.items()}
    return deepcopy(spec.settings) | {name: value for name, value in own.items() if value} | given


def with_options(adapter: Any, options: dict[str, Any]) -> Tokenizer | None:
    """The adapter's tokenizer after those `options` that change ids or offsets. None if there are none."""
    if not options.keys() & KEYWORDS:
        return None
    core: Core = adapter.anytok.core
    spec = with_settings(core.spec, {name: value for name, value in options.items() if name in KEYWORDS})
    return Tokenizer(core.derive(**{name: getattr(spec, name) for name in Spec.__struct_fields__}))


def as_configured(adapter: Any, tokenizer: Tokenizer) -> Tokenizer:
    """`tokenizer` with what has been assigned to the adapter's attributes."""
    named = tuple((name, str(token)) for name, token in adapter._special_tokens_map.items() if token is not None)
    template = adapter.chat_template
    templates = tuple(template.items()) if isinstance(template, dict) else (("default", template),) * bool(template)
    attributes = vars(adapter)
    others = {name: attributes.get(name) for name in (*_CONVENTIONS, *_SETTINGS)}
    others["extra_special_tokens"] = list(map(str, adapter._extra_special_tokens))
    facts = named, templates, adapter.model_max_length, bool(adapter.split_special_tokens), json.dumps(others)
    return tokenizer.core.memo(_configured, *facts) or tokenizer


def _configured(
    core: Core,
    named: tuple[tuple[str, str], ...],
    templates: tuple[tuple[str, str], ...],
    max_length: float,
    splits_special: bool,
    others: str,
) -> Tokenizer | None:
    spec, vocabulary = core.spec, core.vocabulary
    values = json.loads(others)
    usual = {"padding_side": "right", "truncation_side": "right", "extra_special_tokens": []} | export.conventions(spec)
    conventions = {name: value for name, value in values.items() if name not in _SETTINGS and value != usual[name]}
    settings = {name: value for name, value in spec.settings.items() if name not in _SETTINGS or not value}
    roles = {name.removesuffix("_token"): vocabulary.get(token) for name, token in named}
    fields = {
        "roles": {role: id_ for role, id_ in roles.items() if id_ is not None},
        "chat_templates": dict(templates),
        "model_max_length": int(max_length) if max_length < _NO_LIMIT else None,
        "parse_special": spec.parse_special and not splits_special,
        "conventions": spec.conventions | conventions,
        "settings": settings | {name: values[name] for name in _SETTINGS if values[name]},
    }
    changes = {name: value for name, value in fields.items() if value != getattr(spec, name)}
    return Tokenizer(core.derive(**changes)) if changes else None
