"""Manifests record fingerprints, so the value here must never change."""

from msgspec import defstruct
from msgspec.structs import asdict, replace

from anytok.spec import AddedToken, Spec, WordLevel
from anytok.spec.fingerprint import fingerprint
from anytok.spec.steps import Regex, Split

SPEC = Spec(
    WordLevel(["a", None, "?"], 2),
    added_tokens=(AddedToken(3, "</s>", special=True),),
    pre_tokenizers=(Split(Regex(" "), "Removed"),),
    roles={"eos": 3, "unk": 2},
)


def test_the_known_value():
    assert fingerprint(SPEC) == "88adad36750ef799ec5df515650c9f743c784ffad59a7fe13ac8fe62b7c98eda"


def test_a_new_field_counts_only_when_it_is_set():
    later = defstruct("Spec", [("new", int, 0)], bases=(Spec,), frozen=True)
    assert fingerprint(later(**asdict(SPEC))) == fingerprint(SPEC) != fingerprint(later(**asdict(SPEC), new=1))


def test_content_counts_and_the_order_of_keys_does_not():
    assert fingerprint(replace(SPEC, roles={"unk": 2, "eos": 3})) == fingerprint(SPEC)
    assert fingerprint(replace(SPEC, pre_tokenizers=(Split(Regex(" ")),))) != fingerprint(SPEC)


def test_keys_may_be_ids():
    assert fingerprint(replace(SPEC, surfaces={2: "", 0: "b"})) == fingerprint(replace(SPEC, surfaces={0: "b", 2: ""}))
