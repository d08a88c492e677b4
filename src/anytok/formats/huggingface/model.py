"""A model, which is a tokenizer's file with its configuration, as transformers' AutoTokenizer loads it."""

import os
import re
from types import UnionType
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from anytok.errors import TokenizerError, UnsupportedError
from anytok.formats.huggingface import auto, converted, pipelines, settings, tokenizer_json, vocab_files
from anytok.formats.huggingface.configuration import LIST_KEYS, OWN_KEY, SOURCE_KEYS, Configuration, typed
from anytok.formats.huggingface.declared import ROLE_ORDER, with_declared
from anytok.formats.huggingface.families import FAMILIES, GENERIC
from anytok.formats.json_text import Buffer, parse
from anytok.formats.ranks import tekken
from anytok.spec import BPE, Spec, steps

_TRANSFORMERS = (5, 27, 1)
_MISTRAL_TYPES = (None, "mistral", "mistral3", "ministral", "pixtral", "voxtral")
_CLEANS_BPE = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"
_KINDS: dict[str, type | UnionType] = {
    **{f"{role}_token": str | dict for role in ROLE_ORDER},
    **dict.fromkeys(LIST_KEYS, list | dict),
    **dict.fromkeys(["split_special_tokens", "clean_up_tokenization_spaces"], bool),
    "added_tokens_decoder": dict,
    "model_max_length": int | float,
    "tokenizer_class": str,
}


class _CallDefaults(Struct):
    padding: Any = None
    truncation: Any = None


def read(data: Buffer, kind: str, path: str, configuration: Configuration) -> Spec:
    """`kind` is the reader that the file's content calls for."""
    given = configuration.settings
    _refuse_other_sources(given)
    _check_values(given)
    if kind == "huggingface.tokenizer_json":
        spec = _from_json(data, configuration)
    else:
        name = _class(configuration, byte_level=False)
        if kind == "ranks.tekken":
            spec = _from_tekken(data, configuration, name)
        elif kind == "vocab_files":
            spec = vocab_files.read(data, configuration, name, is_model=True)
        elif kind == "ranks.rank_file":
            raise UnsupportedError(
                "a model's rank file says nothing of how text is split; load it by its own path, or pass pattern="
            )
        elif name in FAMILIES or os.path.basename(path).startswith("tokenizer.model"):
            spec = converted.read(data, configuration, name)
        else:
            raise UnsupportedError(f"the configuration names no tokenizer_class that reads it; {auto.LOAD_THE_FILE}")
    tokenizer_json.check(spec)
    own = typed(given.get(OWN_KEY), dict)
    cleans = given.get("clean_up_tokenization_spaces") and (not isinstance(spec.model, BPE) or given.get(_CLEANS_BPE))
    return replace(
        spec,
        # What `save` wrote under its own key stands, so that a saved tokenizer stays as it was.
        parse_special=bool(own.get("parse_special", spec.parse_special)) and not given.get("split_special_tokens"),
        clean_up_spaces=bool(cleans and own.get("clean_up_spaces", not own)),
    )


def _class(configuration: Configuration, byte_level: bool) -> str:
    code = configuration.settings.get("auto_map")
    has_code = bool(code.get("AutoTokenizer") if isinstance(code, dict) else code)
    return auto.choose(configuration.class_name, configuration.model, has_code, byte_level)


def _from_json(data: Buffer, configuration: Configuration) -> Spec:
    spec = tokenizer_json.read(data)
    name = _class(configuration, spec.is_byte_level).replace(auto.MISTRAL, "")
    family = FAMILIES.get(name, GENERIC)
    if family is not GENERIC:
        family = family._replace(special_tokens=[*family.special_tokens, *converted.extra_ids(family, configuration)])
    if name == "CLIP" and spec.decoders == (steps.ByteLevelDecoder(),):
        # The file has only the first step of the model's decoding.
        spec = replace(spec, decoders=pipelines.clip({}).decoders)
    calls = parse(data, _CallDefaults)
    for key, call in {"padding_side": calls.padding, "truncation_side": calls.truncation}.items():
        if typed(call, dict).get("direction") == "Left" or (call and key == "padding_side" and family.pads_left):
            configuration.settings.setdefault(key, str(typed(call, dict).get("direction")).lower())
    if "pad" not in family.roles and (pad := typed(calls.padding, dict).get("pad_token")):
        configuration.settings.setdefault("pad_token", pad)
    spec = configuration.describe(with_declared(spec, configuration, family), name)
    # Beside a tokenizer.json, transformers leaves the affixes to its post-processor.
    unread = {*settings.AFFIX_KEYS, *[settings.MISTRAL_KEY] * (not _is_old_mistral(spec, configuration.model))}
    given = {key: value for key, value in configuration.settings.items() if key not in unread}
    return settings.applied(spec, family, given, is_loading=True)


def _from_tekken(data: Buffer, configuration: Configuration, name: str) -> Spec:
    spec = tekken.read(data)
    if name == auto.MISTRAL:
        return settings.built(configuration.describe(spec, ""), GENERIC, {"add_bos_token": True})
    if name:
        raise UnsupportedError(f"anytok does not read a tekken.json as {name}Tokenizer does; {auto.LOAD_THE_FILE}")
    spec = with_declared(replace(spec, parse_special=True), configuration, GENERIC)
    return settings.built(configuration.describe(spec, ""), GENERIC, configuration.settings)


def _is_old_mistral(spec: Spec, model: dict[str, Any]) -> bool:
    """Whether transformers reads fix_mistral_regex."""
    is_old = _version(str(model.get("transformers_version"))) < (5,)
    return bool(model) and is_old and model.get("model_type") in _MISTRAL_TYPES and len(spec.tokens()) > 100_000


def _refuse_other_sources(given: dict[str, Any]) -> None:
    keys = [key for key in SOURCE_KEYS if given.get(key)]
    if any((0,) < _version(str(name)) <= _TRANSFORMERS for name in typed(given.get("fast_tokenizer_files"), list)):
        keys.append("fast_tokenizer_files")
    if keys:
        raise UnsupportedError(f"the configuration sets {keys[0]}, which anytok does not read; {auto.LOAD_THE_FILE}")


def _check_values(given: dict[str, Any]) -> None:
    """A value of the wrong kind would otherwise be passed over."""
    for key, kind in _KINDS.items():
        if given.get(key) is not None and not isinstance(given[key], kind):
            raise TokenizerError(f"the configuration's {key} cannot be {given[key]!r:.40}; correct it")
    for key in ("padding_side", "truncation_side"):
        if given.get(key) not in (None, "left", "right"):
            raise TokenizerError(f"the configuration's {key} is {given[key]!r:.40}; make it 'left' or 'right'")


def _version(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,9}", text)))
