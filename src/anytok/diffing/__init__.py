"""The differences between two tokenizers. Two ways of writing the same thing are none, where that can be proved."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import filterfalse, zip_longest
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec import structs

from anytok import export
from anytok.compiler.lowering import GPT2_PATTERN
from anytok.diffing.merges import Pair, live_merges
from anytok.patterns import parse
from anytok.spec import BPE, Model, Spec, Unigram, describing, steps

Key = TypeVar("Key")


class Difference(NamedTuple):
    """What each tokenizer has for one item of one part; None if it has nothing."""

    part: str
    item: str
    a: str | None
    b: str | None


class Differences(Generic[Key]):
    """Those of one part. They can be very many, so each is described only when it is reached."""

    def __init__(self, part: str, keys: Sequence[Key], describe: Callable[[Key], tuple[str, object, object]]) -> None:
        self.part, self._keys, self._describe = part, keys, describe

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[Difference]:
        for item, a, b in map(self._describe, self._keys):
            yield Difference(self.part, item, _show(a), _show(b))


def differences(a: Spec, b: Spec, ignore: Collection[str] = ()) -> list[Differences[Any]]:
    """The parts that differ. `ignore` names fields of `Spec`."""
    b = structs.replace(b, **{field: getattr(a, field) for field in ignore if field not in ("single", "pair")})
    found: list[Differences[Any]] = [
        _by_place("tokens", a.tokens(), b.tokens()),
        _by_key("added tokens", _added(a), _added(b)),
        *_models(a.model, b.model),
        _steps("normalizers", a.normalizers, b.normalizers),
        _steps("pre-tokenizers", a.pre_tokenizers, b.pre_tokenizers),
        _by_key("templates", _templates(a, ignore), _templates(b, ignore)),
        _by_key("decoders", _decoders(a), _decoders(b)),
        _by_key("roles", _roles(a), _roles(b)),
        _chat_templates(a.chat_templates, b.chat_templates),
        _by_key("conventions", _conventions(a), _conventions(b)),
    ]
    covered = ("model", "added_tokens", "normalizers", "pre_tokenizers", "single", "pair", "decoders", "roles")
    # The last three say how it was loaded. The settings that act show in the other fields.
    passed_over = (*covered, "chat_templates", "conventions", "settings", "missing_tokens", "missing_roles")
    found.append(_by_key("settings", *(_fields(spec, passed_over) for spec in (a, b))))
    return [part for part in found if part]


class _Shown(str):
    """Text that is a description already, and so needs no quotes."""


def _by_key(part: str, a: Mapping[Key, object], b: Mapping[Key, object]) -> Differences[Key]:
    keys = [key for key in {**a, **b} if a.get(key) != b.get(key)]
    return Differences(part, keys, lambda key: (str(key), a.get(key), b.get(key)))


def _by_place(part: str, a: Sequence[object], b: Sequence[object], first: int = 0) -> Differences[int]:
    pairs = list(zip_longest(a, b))
    places = [place for place, (left, right) in enumerate(pairs) if left != right]
    return Differences(part, places, lambda place: (str(first + place), *pairs[place]))


def _show(value: object) -> str | None:
    return value if value is None or isinstance(value, _Shown) else describing.part(value)


def _fields(part: steps.Part, without: tuple[str, ...]) -> dict[str, object]:
    return {name: value for name, value in structs.asdict(part).items() if name not in without}


def _added(spec: Spec) -> dict[str, str]:
    flags = ("special", "single_word", "lstrip", "rstrip")
    # With nothing to normalize, the stage only says which of two tokens is looked for first.
    staged = bool(spec.normalizers) or len({token.stage == "raw" for token in spec.added_tokens}) > 1
    return {
        token.content: _Shown(
            ", ".join([f"id {token.id}", token.stage if staged else "raw", *(f for f in flags if getattr(token, f))])
        )
        for token in spec.added_tokens
    }


def _templates(spec: Spec, ignore: Collection[str]) -> dict[str, str]:
    tokens = spec.tokens()
    names = (name for name in ("single", "pair") if name not in ignore)
    return {name: _Shown(describing.template(getattr(spec, name), tokens)) for name in names}


def _decoders(spec: Spec) -> dict[int, object]:
    return {1: _Shown("join with spaces")} if spec.decoders is None else dict(enumerate(spec.decoders, 1))


def _roles(spec: Spec) -> dict[str, str]:
    tokens = spec.tokens()
    return {role: _Shown(f"{tokens[id_]!r} ({id_})") for role, id_ in sorted(spec.roles.items())}


def _conventions(spec: Spec) -> dict[str, object]:
    """With the defaults filled in, since one file may state what another leaves out."""
    return {"padding_side": "right", "truncation_side": "right", **export.conventions(spec)}


def _chat_templates(a: dict[str, str], b: dict[str, str]) -> Differences[str]:
    def describe(name: str) -> tuple[str, object, object]:
        sources = a.get(name), b.get(name)
        pairs = enumerate(zip_longest(sources[0] or "", sources[1] or ""))
        start = max(next((at for at, (left, right) in pairs if left != right), 0) - 20, 0)
        left, right = (source and _Shown(f"{'…' * bool(start)}{source[start : start + 60]!r}…") for source in sources)
        return name, left, right

    return Differences("chat templates", [name for name in a | b if a.get(name) != b.get(name)], describe)


def _models(a: Model, b: Model) -> Iterator[Differences[Any]]:
    if type(a) is not type(b):
        yield _by_key("model", *({"algorithm": _Shown(type(model).__name__)} for model in (a, b)))
        return
    settings = [_fields(model, ("vocab", "scores", "merges", "ranks", "ignore_merges")) for model in (a, b)]
    if not isinstance(a, BPE):
        # An added token that is in the model's vocabulary too can be spelt by text that is not parsed.
        settings[0]["vocabulary"], settings[1]["vocabulary"] = len(a.vocab), len(b.vocab)
    yield _by_key("model", *settings)
    if isinstance(a, BPE) and isinstance(b, BPE) and a != b:
        yield from _merges(a, b)
    elif isinstance(a, Unigram) and isinstance(b, Unigram):
        yield _by_place("scores", a.scores, b.scores)


def _merges(a: BPE, b: BPE) -> Iterator[Differences[Any]]:
    left, right = live_merges(a), live_merges(b)

    def describe(pair: Pair) -> tuple[str, object, object]:
        ranks = [_Shown(f"rank {each.places[pair]}") if pair in each.places else None for each in (left, right)]
        return f"{pair[0]!r} + {pair[1]!r}", ranks[0], ranks[1]

    one_sided = [
        *filterfalse(right.places.__contains__, left.places),
        *filterfalse(left.places.__contains__, right.places),
    ]
    # One merge more moves all the later ones, so places are compared only among the same merges.
    moved = one_sided or [pair for pair, place in left.places.items() if right.places[pair] != place]
    yield Differences("merges", moved, describe)
    words = (dict.fromkeys(sorted(each.whole_words), _Shown("matched whole")) for each in (left, right))
    yield _by_key("tokens that no merge forms", *words)


def _steps(part: str, a: tuple[steps.Step, ...], b: tuple[steps.Step, ...]) -> Differences[int]:
    return _by_place(part, a, a if list(_meaning(a)) == list(_meaning(b)) else b, first=1)


def _meaning(listed: tuple[steps.Step, ...]) -> Iterator[object]:
    """The steps with `ByteLevel` taken apart, and with patterns parsed, which removes their dialect."""
    for step in listed:
        match step:
            case steps.ByteLevel():
                parts = (steps.Prefix(" "),) * step.add_prefix_space + (steps.Split(GPT2_PATTERN),) * step.use_regex
                yield from _meaning((*parts, steps.SpellBytes()))
            case steps.Split() | steps.Replace():
                yield type(step), parse(step.pattern), _fields(step, ("pattern",))
            case _:
                yield step
