"""A checksum of a `Spec` that stays the same from release to release, because stored files record it."""

from functools import cache
from hashlib import sha256

from msgspec import NODEFAULT, msgpack, structs

from anytok.spec import Spec
from anytok.spec.steps import Part

_LEFT_OUT = ("clean_up_spaces", "settings", "english_spellings", "missing_tokens", "missing_roles")


def fingerprint(spec: Spec) -> str:
    return sha256(msgpack.encode(_stated(spec))).hexdigest()


def _stated(value: object) -> object:
    """`value` without the fields that have their defaults, so that a part can gain a field that has one."""
    if isinstance(value, tuple):
        return [_stated(item) for item in value]
    if isinstance(value, dict):
        return sorted(value.items())
    if not isinstance(value, Part):
        return value
    stated = {}
    for name, default in _defaults(type(value)).items():
        if (given := getattr(value, name)) != default:
            stated[name] = _stated(given)
    return type(value).__name__, sorted(stated.items())


@cache
def _defaults(part: type[Part]) -> dict[str, object]:
    return {
        field.name: field.default if field.default_factory is NODEFAULT else field.default_factory()
        for field in structs.fields(part)
        if field.name not in _LEFT_OUT
    }
