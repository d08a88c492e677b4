"""The steps of a `Spec` as the components of a tokenizer.json. Each function adds what it cannot express to `found`."""

from base64 import b64encode
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from msgspec.structs import asdict

from anytok.export.patterns import any_of, pattern_json, whole
from anytok.formats.huggingface.components import PLAIN_PAIR, PLAIN_SINGLE
from anytok.spec import Slot, Spec, Vocab, steps

Json = dict[str, Any]
_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
_MOST_REPLACEMENTS = 32
_REWRITERS = steps.Strip | steps.Prepend | steps.Append | steps.Replace | steps.Translate | steps.Prefix


def text_components(spec: Spec, found: set[str]) -> tuple[Json | None, Json | None]:
    """The normalizer and the pre-tokenizer."""
    normalizing, dividing = spec.normalizers, spec.pre_tokenizers
    if all(token.stage == "raw" for token in spec.added_tokens):
        # Nothing happens between the two lists, so a step at the head of the second may as well end the first.
        moved = tuple(takewhile(_moves_to_normalizers, dividing))
        normalizing, dividing = normalizing + moved, dividing[len(moved) :]
    return normalizer_json(normalizing, found), pre_tokenizer_json(dividing, found)


def normalizer_json(chain: Sequence[steps.Step], found: set[str]) -> Json | None:
    return _sequence("normalizers", [node for step in chain for node in _normalizers(step, found)])


def pre_tokenizer_json(chain: Sequence[steps.Step], found: set[str]) -> Json | None:
    return _sequence("pretokenizers", [node for step in chain for node in _pre_tokenizers(step, found)])


def decoder_json(spec: Spec, found: set[str]) -> Json | None:
    chain = list(spec.decoders or ())
    nodes = [_replace(whole(token), surface) for token, surface in _surfaces(spec, found).items()]
    if spec.decoders is None:
        return None
    # Each marker stands for a space, and tokenizers can only drop one from the front of the whole text.
    prefixes = [steps.StripDecoder(" ", 1, 0) for step in chain if isinstance(step, steps.DummyPrefix)]
    chain = [step for step in chain if not isinstance(step, steps.DummyPrefix)]
    if prefixes:
        joins = [at for at, step in enumerate(chain) if isinstance(step, steps.Fuse | steps.ByteLevelDecoder)]
        at = joins[0] + 1 if joins else len(chain)
        chain[at:at] = prefixes if joins else [steps.Fuse(), *prefixes]
    nodes += map(_decoder, chain)
    return nodes[0] if len(nodes) == 1 else {"type": "Sequence", "decoders": nodes}


def post_processor_json(spec: Spec) -> Json | None:
    nodes = [_BYTE_LEVEL | asdict(trim) | {"trim_offsets": True} for trim in spec.trim_offsets]
    if (spec.single, spec.pair) != (PLAIN_SINGLE, PLAIN_PAIR):
        tokens, named = spec.tokens(), dict[str, Json]()
        single, pair = (
            [item for slot in slots for item in _items(slot, tokens, named)] for slots in (spec.single, spec.pair)
        )
        nodes.append({"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": named})
    return _sequence("processors", nodes)


def _items(slot: Slot, tokens: Vocab, named: dict[str, Json]) -> list[Json]:
    """The items of a template for `slot`. The tokens that they name are added to `named`."""
    if isinstance(slot.content, str):
        return [{"Sequence": {"id": slot.content, "type_id": slot.type_id}}]
    items = []
    for id in slot.content:
        token = name = tokens[id] or ""
        if name in named and named[name]["ids"] != [id]:
            name = f"{token} ({id})"
        named[name] = {"id": name, "ids": [id], "tokens": [token]}
        items.append({"SpecialToken": {"id": name, "type_id": slot.type_id}})
    return items


def _sequence(key: str, nodes: list[Json]) -> Json | None:
    return {"type": "Sequence", key: nodes} if len(nodes) > 1 else next(iter(nodes), None)


def _moves_to_normalizers(step: steps.Step) -> bool:
    return isinstance(step, _REWRITERS) and not (isinstance(step, steps.Prefix) and step.marker == " ")


def _as_it_is(step: steps.Part, kind: str | None = None) -> Json:
    return {"type": kind or type(step).__name__, **asdict(step)}


def _replace(pattern: steps.Pattern, content: str) -> Json:
    return {"type": "Replace", "pattern": pattern_json(pattern), "content": content}


def _normalizers(step: steps.Step, found: set[str]) -> list[Json]:
    match step:
        case steps.UnicodeForm(unicode_version=17) | steps.BertNormalizer(strip_accents=True, unicode_version=17):
            found.add("unicode-version")
    match step:
        case steps.UnicodeForm(form):
            return [{"type": form}]
        case steps.Lowercase() | steps.StripAccents() | steps.Nmt():
            return [_as_it_is(step)]
        case steps.BertNormalizer():
            return [{key: value for key, value in _as_it_is(step).items() if key != "unicode_version"}]
        case steps.SpellBytes():
            return [{"type": "ByteLevel"}]
        case steps.Prepend(text):
            return [{"type": "Prepend", "prepend": text}]
        case steps.Append(text):
            return [_replace(steps.Regex(r"(?<=[\s\S])\z"), text)]
        case steps.Prefix(marker, False):
            # A doubled marker can only be one that was there already.
            return [{"type": "Prepend", "prepend": marker}, _replace(steps.Regex(rf"\A{any_of(marker)}{{2}}"), marker)]
        case steps.Replace(pattern, content):
            return [_replace(pattern, content)]
        case steps.Strip(left, right, None | "" as chars):
            return [{"type": "Strip", "strip_left": left, "strip_right": right}] * (chars is None)
        case steps.Strip(left, right, str(chars)):
            one = any_of(chars)
            ends = [rf"\A{one}+"] * left + [rf"(?<!{one}){one}++\z"] * right
            return [_replace(steps.Regex(end), "") for end in ends]
        case steps.Translate(table):
            return _translation(table, found)
        case steps.Precompiled(charsmap, longest_match):
            if longest_match:
                found.add("character-map")
            return [{"type": "Precompiled", "precompiled_charsmap": b64encode(charsmap).decode()}]
    found.add("pipeline")
    return []


def _translation(table: dict[int, str], found: set[str]) -> list[Json]:
    table = {code: text for code, text in table.items() if text != chr(code)}
    feeds_another = any(ord(char) in table and ord(char) != code for code, text in table.items() for char in text)
    if len(table) > _MOST_REPLACEMENTS or feeds_another:
        found.add("character-map")
    if len(table) <= _MOST_REPLACEMENTS:
        return [_replace(steps.Exact(chr(code)), text) for code, text in table.items()]
    # A large table folds accents, case or both.
    return [{"type": kind} for kind, letter in (("NFD", "é"), ("Lowercase", "E")) if ord(letter) in table]


def _pre_tokenizers(step: steps.Step, found: set[str]) -> list[Json]:
    match step:
        case steps.Split(pattern):
            return [_as_it_is(step) | {"pattern": pattern_json(pattern)}]
        case steps.ByteLevel():
            return [_BYTE_LEVEL | asdict(step)]
        case steps.SpellBytes():
            return [_BYTE_LEVEL]
        case steps.Replace(steps.Exact(" "), marker) if len(marker) == 1:
            return [_as_it_is(steps.Metaspace(marker, "never", split=False))]
        case steps.Prefix(marker, first_only):
            if marker != " ":
                found.add("pipeline")
            return [_as_it_is(steps.Metaspace(marker, "first" if first_only else "always", split=False))]
        case steps.Prepend(marker) if len(marker) == 1:
            found.add("pipeline")
            return [_as_it_is(steps.Metaspace(marker, "always", split=False))]
        case (
            steps.Metaspace()
            | steps.Whitespace()
            | steps.WhitespaceSplit()
            | steps.BertPreTokenizer()
            | steps.Punctuation()
            | steps.Digits()
            | steps.FixedLength()
            | steps.UnicodeScripts()
        ):
            return [_as_it_is(step)]
    found.add("pipeline")
    return []


def _decoder(step: steps.Decoder) -> Json:
    match step:
        case steps.ByteLevelDecoder():
            return _BYTE_LEVEL
        case steps.ByteFallback():
            return {"type": "ByteFallback"}
        case steps.Replace(pattern, content):
            return _replace(pattern, content)
        case steps.StripDecoder():
            return _as_it_is(step, "Strip")
        case steps.WordPieceDecoder():
            return _as_it_is(step, "WordPiece")
    return _as_it_is(step)


def _surfaces(spec: Spec, found: set[str]) -> dict[str, str]:
    """What to put in place of the tokens that have a surface and that `encode` gives by default.

    Any other control token is shown by its text, which is how programs that read this format find it.
    """
    if not spec.surfaces:
        return {}
    given = {id for slot in spec.single + spec.pair if isinstance(slot.content, tuple) for id in slot.content}
    given |= {token.id for token in spec.added_tokens if spec.parse_special or not token.special}
    tokens = spec.tokens()
    wanted = {tokens[id] or "": text for id, text in spec.surfaces.items() if id in given or id == spec.model.unk_id}
    patterns = [step.pattern for step in spec.decoders or () if isinstance(step, steps.Replace)]
    rewritten = [pattern.text for pattern in patterns if isinstance(pattern, steps.Exact)]
    if wanted and (spec.decoders is None or any(part in text for text in wanted.values() for part in rewritten)):
        found.add("decoding")
    return {token: text for token, text in wanted.items() if token != text}
