"""transformers' settings that change ids or offsets, whether a model's files hold them or a caller gives them."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from anytok.errors import TokenizerError, UnsupportedError
from anytok.formats.huggingface import affixes, families
from anytok.formats.huggingface.families import FAMILIES, GENERIC, Family
from anytok.formats.huggingface.pipelines import CHARSMAP, MISTRAL_PATTERN, Options, Pipeline
from anytok.spec import Spec, steps

AFFIX_KEYS = ("add_bos_token", "add_eos_token")
MISTRAL_KEY = "fix_mistral_regex"
KEYWORDS = frozenset({*AFFIX_KEYS, MISTRAL_KEY, *(key for family in FAMILIES.values() for key in family.options)})
_KINDS = {"extra_ids": int} | dict.fromkeys(["language", "src_lang", "task", "wordpieces_prefix"], str)


def with_settings(spec: Spec, settings: Mapping[str, Any]) -> Spec:
    """`spec` as transformers builds it with these keywords. Each is honoured, or refused by name."""
    if not settings:
        return spec
    family = families.of(spec)
    if family is GENERIC:
        family = _same_pipeline(spec, settings)
    # The extra ids are part of the vocabulary, which keywords leave alone.
    read = {*AFFIX_KEYS, MISTRAL_KEY, *family.options} - {"extra_ids"}
    _refuse_unless_in_force(spec, family, {key: value for key, value in _checked(settings).items() if key not in read})
    kept = {key: value for key, value in settings.items() if key not in AFFIX_KEYS}
    changed = replace(applied(spec, family, settings), settings=spec.settings | kept)
    return spec if changed == spec else changed


def in_force(spec: Spec, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `settings` that the steps of `spec` already amount to."""
    own = Pipeline.of(spec).options()
    return {key: value for key, value in settings.items() if key in own and value == bool(own[key])}


def options(family: Family, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The value of each setting that the class reads."""
    return {**family.options, **_given(family, settings)}


def built(spec: Spec, family: Family, settings: Mapping[str, Any], charsmap: bytes = b"") -> Spec:
    """`spec`, which has only tokens and roles, with all that its class puts around them."""
    chosen = options(family, settings) | {CHARSMAP: charsmap}
    if family.pipeline:
        spec = replace(spec, **family.pipeline(chosen)._asdict())
    if family.templates:
        return _with_templates(spec, _templates(spec, family, chosen))
    return _with_affixes(spec, chosen | _checked({key: settings[key] for key in AFFIX_KEYS if key in settings}))


def applied(spec: Spec, family: Family, settings: Mapping[str, Any], is_loading: bool = False) -> Spec:
    """`spec` keeps its pipeline and templates, unless a setting asks for others. Then it takes its class's.

    While a model `is_loading`, its class also supplies templates that follow a language, or that the file lacks.
    """
    given, own = _given(family, settings), Pipeline.of(spec).options()
    # Unless it was set apart, stripping accents follows lower-casing.
    shown = {key: value for key, value in own.items() if (key, value) != ("strip_accents", own["do_lower_case"])}
    chosen = options(family, spec.settings) | shown | given
    if family.pipeline is None:
        _refuse_unless_in_force(replace(spec, settings={}), family, given)
    else:
        pipeline = family.pipeline(chosen)
        wanted = pipeline.options()
        if any(wanted.get(key) != own.get(key) for key, value in given.items() if value is not None):
            trims = pipeline.trim_offsets if "trim_offsets" in family.options else spec.trim_offsets
            spec = replace(spec, **pipeline._replace(trim_offsets=trims)._asdict())
    if settings.get(MISTRAL_KEY):
        spec = _with_mistral_pattern(spec)
    if _asks_for_templates(spec, family, settings, is_loading):
        spec = _with_templates(spec, _templates(spec, family, chosen))
    return _with_affixes(spec, {**family.options, **settings}) if settings.keys() & AFFIX_KEYS else spec


def departures(spec: Spec) -> list[str]:
    """The parts of `spec` that its class would throw away for its own."""
    family = families.of(spec)
    try:
        theirs = built(spec, family, spec.settings, Pipeline.of(spec).options()[CHARSMAP])
    except TokenizerError:
        return ["tokens around a text"]
    parts = {"normalizers": "normalizers", "pre_tokenizers": "pre-tokenizers", "decoders": "decoders"}
    if family.templates or family.pipeline is FAMILIES["GPTNeoX"].pipeline:
        parts |= {"single": "tokens around a text", "pair": "tokens around a pair"}
    found = [words for field, words in parts.items() if getattr(spec, field) != getattr(theirs, field)]
    has_plain_role = any(token.id in spec.roles.values() for token in spec.added_tokens if not token.special)
    return found + ["special tokens"] * has_plain_role


def _checked(settings: Mapping[str, Any]) -> dict[str, Any]:
    for key, value in settings.items():
        kind = _KINDS.get(key, bool)
        if key in KEYWORDS and value is not None and type(value) is not kind:
            raise UnsupportedError(f"{key} is {value!r:.40}, and must be of the type {kind.__name__}; correct it")
    return dict(settings)


def _given(family: Family, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that the class reads. To a class whose default is a flag, null is false."""
    given = _checked({key: value for key, value in settings.items() if key in family.options})
    return {key: bool(value) if type(family.options[key]) is bool else value for key, value in given.items()}


def _refuse_unless_in_force(spec: Spec, family: Family, settings: Mapping[str, Any]) -> None:
    """For settings that anytok has no way to apply."""
    state = {**family.options, **spec.settings} | {key: bool(own) for key, own in Pipeline.of(spec).options().items()}
    for key, value in settings.items():
        if value is not None and value != state.get(key):
            raise _refusal(key, value)


def _refusal(key: str, value: Any) -> UnsupportedError:
    return UnsupportedError(f"{key}={value!r:.40} cannot be applied to this tokenizer; leave it out")


def _same_pipeline(spec: Spec, settings: Mapping[str, Any]) -> Family:
    """For a tokenizer of no class: one that reads the settings and builds these very steps, less its templates."""
    own = Pipeline.of(spec)
    for family in sorted(FAMILIES.values(), key=lambda family: -len(settings.keys() & family.options)):
        if family.pipeline and not callable(family.templates):
            theirs = family.pipeline({**family.options, **own.options()})
            if theirs[:3] == own[:3] and ("trim_offsets" in family.options or not own.trim_offsets):
                return family._replace(templates=None)
    return GENERIC


def _templates(spec: Spec, family: Family, chosen: Options) -> affixes.Templates:
    assert family.templates
    return family.templates(spec, chosen) if callable(family.templates) else family.templates


def _asks_for_templates(spec: Spec, family: Family, settings: Mapping[str, Any], is_loading: bool) -> bool:
    """Whether they follow a language, or name a role whose token the settings have chosen and the file leaves out."""
    if family.templates is None:
        return False
    if callable(family.templates):
        return is_loading or bool(settings.keys() & (family.options.keys() - {"add_prefix_space"}))
    present = {id for slot in spec.pair if not isinstance(slot.content, str) for id in slot.content}
    chosen = [role for role in family.templates[0].split() if settings.get(f"{role}_token")]
    return (is_loading and not present) or any(spec.roles.get(role) not in present for role in chosen)


def _with_templates(spec: Spec, templates: affixes.Templates) -> Spec:
    single, pair = (affixes.slots(template, spec) for template in templates)
    return replace(spec, single=single, pair=pair)


def _with_affixes(spec: Spec, settings: Mapping[str, Any]) -> Spec:
    prefix, suffix = (role if settings.get(f"add_{role}_token") else "" for role in ("bos", "eos"))
    return _with_templates(spec, affixes.around(prefix, suffix))


def _with_mistral_pattern(spec: Spec) -> Spec:
    if len(spec.pre_tokenizers) != 2 or not isinstance(spec.pre_tokenizers[0], steps.Split):
        raise _refusal(MISTRAL_KEY, True)
    return replace(spec, pre_tokenizers=(steps.Split(steps.Regex(MISTRAL_PATTERN)), spec.pre_tokenizers[1]))
