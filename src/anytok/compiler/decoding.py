"""Turn a `Spec`'s decoders into the tables of the kernel's `Decoder`.

Most chains edit each token alone, turn tokens into bytes, and join them. Then an id's bytes depend only on whether it
stands first or last, and each such form is one table. Steps over the joined text become a tail of Python stages.
In any other chain the table holds the tokens themselves, and the tail does all the work.
"""

from __future__ import annotations

from math import prod

from anytok import limits
from anytok._kernel import DECODE_FLAGS, decode_pack, empty_places, encode_each
from anytok.compiler.decode_stages import BYTE_TOKENS, apply_edits, spelt_bytes
from anytok.errors import UnsupportedError
from anytok.kernel.tables import DecodingTables
from anytok.spec import Spec, Vocab, steps
from anytok.support.imports import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from anytok.compiler.decode_stages import Recipe
    from anytok.unicode import CharSet

# (is first, is last), in the order of the kernel's tables.
_POSITIONS = ((False, False), (True, False), (False, True), (True, True))
_MIDDLE = _POSITIONS[0]
_BYTE_STEPS = (steps.ByteLevelDecoder, steps.ByteFallback)
_JOINING_STEPS = (steps.ByteLevelDecoder, steps.Fuse)
_CLEANUP = [
    *(("ReplaceText", " " + mark, mark) for mark in ".?!,"),
    ("ReplaceText", " ' ", "'"),
    *(("ReplaceText", " " + ending, ending) for ending in ("n't", "'m")),
    ("ReplaceText", " do not", " don't"),
    *(("ReplaceText", " " + ending, ending) for ending in ("'s", "'ve", "'re")),
]

_UNKNOWN, _SPECIAL, _STAYS, _RESTARTS, _SPLITS, _ENDS_RUN = DECODE_FLAGS


def compile_decoding(spec: Spec, tokens: Vocab) -> DecodingTables:
    """The tables that decode `tokens`, which are every token by id, as `spec` says."""
    chain = list(spec.decoders or ())
    _check_growth(chain)
    joined = next((i + 1 for i, step in enumerate(chain) if isinstance(step, _JOINING_STEPS)), len(chain))
    per_token = [step for step in chain[:joined] if not isinstance(step, steps.Fuse)]
    tail = [stage for step in chain[joined:] for stage in _text_stages(step)]
    if spec.clean_up_spaces:
        tail += [stage for stage in _CLEANUP if stage[1] != " do not"]
    forms = _Forms(spec, tokens, per_token)
    pieces = None
    if _fits_tables(per_token):
        if tail and forms.absorb(tail[0]):
            del tail[0]
        tables = forms.by_position()
    else:
        if spec.surfaces or forms.dummy_prefix.marker or (forms.byte_step and forms.byte_step.split_at_special):
            names = ", ".join(type(step).__name__ for step in chain)
            raise UnsupportedError(f"the decoders {names} cannot, in that order, treat some ids apart from the rest")
        tail = [stage for step in per_token for stage in _token_stages(step)] + tail
        tables = {_MIDDLE: forms.table(_MIDDLE)}
        pieces = decode_pack(encode_each(forms.texts), forms.flags)
    return {
        "size": len(tokens),
        "middle_forms": tables[_MIDDLE],
        "edge_forms": [tables.get(position) for position in _POSITIONS[1:]],
        "pieces": pieces,
        "starts_first": not forms.dummy_prefix.after,
        "replace_each_byte": isinstance(forms.byte_step, steps.ByteFallback),
        "tail": tail,
    }


def _edits(step: steps.Decoder, first: bool, last: bool) -> list[Recipe]:
    """What a decoder does to one token, by the token's position."""
    match step:
        case steps.Replace(steps.Exact(old), new):
            return [("ReplaceText", old, new)]
        case steps.Replace(steps.Regex() as pattern, new):
            return [("ReplaceMatches", *_pattern_sources(pattern), new)]
        case steps.Metaspace(marker, scheme):
            return [("ReplaceText", marker, "" if first and scheme != "never" else " ")]
        case steps.StripDecoder(char, start, stop):
            return [("StripEnds", char, start, stop)]
        case steps.DummyPrefix(marker):
            return [("DropPrefix", marker, "")] if first else []
        case steps.WordPieceDecoder(prefix, cleanup):
            return [("DropPrefix", prefix, " ")] * (not first) + _CLEANUP * cleanup
        case steps.BPEDecoder(suffix):
            return [_replacement(suffix, "" if last else " ")]
        case steps.CTC(pad, delimiter, cleanup):
            return [_replacement(pad, ""), *[*_CLEANUP, _replacement(delimiter, " ")] * cleanup]
    return []


def _replacement(old: str, new: str) -> Recipe:
    return ("ReplaceText", old, new) if old else ("Interleave", new)


def _pattern_sources(pattern: steps.Regex) -> tuple[str, str]:
    """The pattern for `find_spans`, and one for the characters that it neither consumes nor looks past."""
    with importing:
        from anytok.patterns import fallback_source, nodes, parse
        from anytok.unicode.charset import CODE_POINTS, complement, union

    def consumed(node: nodes.Node) -> CharSet:
        match node:
            case nodes.Chars(charset):
                return charset
            case nodes.Look(nodes.Chars()):
                return ()
            case nodes.SearchStart():
                return ((0, CODE_POINTS - 1),)
        return union(*map(consumed, nodes.children(node)))

    tree = parse(pattern)
    return fallback_source(tree), fallback_source(nodes.Chars(complement(consumed(tree))))


def _token_stages(step: steps.Decoder) -> list[Recipe]:
    """A decoder, as stages over a stream of tokens."""
    if isinstance(step, _BYTE_STEPS):
        return [("JoinByteTokens",) if isinstance(step, steps.ByteFallback) else ("JoinSpeltBytes",)]
    each = ("EachToken", [_edits(step, *position) for position in _POSITIONS])
    return [("DropRepeats",), each, ("DropEmpty",)] if isinstance(step, steps.CTC) else [each]


def _text_stages(step: steps.Decoder) -> list[Recipe]:
    """A decoder, as stages over the joined text, which is both the first token and the last."""
    if isinstance(step, _BYTE_STEPS):
        return [("Reread", stage) for stage in _token_stages(step)]
    return _edits(step, True, True)


def _fits_tables(per_token: Sequence[steps.Decoder]) -> bool:
    """Whether a token's bytes depend on nothing but its position, and being last never decides if it is a byte."""
    kinds = [type(step) for step in per_token]
    if steps.CTC in kinds or steps.ByteFallback in kinds[:-1]:
        return False
    return not (steps.BPEDecoder in kinds and steps.ByteFallback in kinds)


def _check_growth(chain: Sequence[steps.Decoder]) -> None:
    def growth(step: steps.Decoder) -> float:
        match step:
            case steps.Replace(steps.Exact(old), new) if old:
                return max(len(new) / len(old), 1)
            case steps.Replace(_, new):
                return 2 * len(new) + 1
            case steps.BPEDecoder("") | steps.CTC(_, ""):
                return 3
        return 1

    if prod(map(growth, chain)) > limits.MAX_DECODER_GROWTH:
        raise UnsupportedError(
            f"the decoder's replacements could make a text more than {limits.MAX_DECODER_GROWTH} times as long; "
            "shorten their contents"
        )


class _Forms:
    """Builds the table of each position from the steps that act on tokens."""

    def __init__(self, spec: Spec, tokens: Vocab, per_token: Sequence[steps.Decoder]) -> None:
        self.spec = spec
        self.texts = [token or "" for token in tokens]
        self.per_token = per_token
        self.byte_step = next((step for step in per_token if isinstance(step, _BYTE_STEPS)), None)
        self.dummy_prefix = next((s for s in per_token if isinstance(s, steps.DummyPrefix)), steps.DummyPrefix(""))
        self.stripped = b""

        self.flags = {id: _UNKNOWN for id in empty_places(tokens) if tokens[id] is None} | {len(tokens): _UNKNOWN}
        # tokenizers knows a special token by its text, so one that normalizing has changed is never skipped.
        specials = {added.content for added in spec.added_tokens if added.special}
        special = _SPECIAL | (_SPLITS if self.byte_step and self.byte_step.split_at_special else 0)
        self.flags |= {added.id: special for added in spec.added_tokens if tokens[added.id] in specials}
        for id in self.dummy_prefix.after:
            self.flags[id] = self.flags.get(id, 0) | _RESTARTS

    def edits(self, position: tuple[bool, bool]) -> list[Recipe]:
        if self.spec.decoders is None:
            return [] if position[0] else [("Prepend", " ")]
        return [edit for step in self.per_token for edit in _edits(step, *position)]

    def absorb(self, stage: Recipe) -> bool:
        """Take over a stage that drops one ASCII character from the start of the text, if that is a first form."""
        if stage[0] != "StripEnds" or stage[2:] != (1, 0) or not stage[1].isascii():
            return False
        if self.dummy_prefix.marker or any(self.edits(position) != self.edits(_MIDDLE) for position in _POSITIONS):
            return False
        self.stripped = stage[1].encode()
        return True

    def by_position(self) -> dict[tuple[bool, bool], bytes]:
        """The tables that differ from the others, which stand in for the rest."""
        first_differs = self.stripped or self.edits((True, False)) != self.edits(_MIDDLE)
        last_differs = self.edits((False, True)) != self.edits(_MIDDLE)
        return {
            (first, last): self.table((first, last))
            for first, last in _POSITIONS
            if (first_differs or not first) and (last_differs or not last)
        }

    def table(self, position: tuple[bool, bool]) -> bytes:
        forms = self.to_bytes(apply_edits(self.edits(position), self.texts))
        flags = dict(self.flags)
        for id, surface in self.spec.surfaces.items():
            forms[id] = surface.encode()
        first = position[0]
        for id in empty_places(forms):
            silent = id in self.spec.surfaces and not self.dummy_prefix.after
            stays = first and (silent or self.stripped or self.dummy_prefix.repeat)
            # Any token but a byte ends a run of bytes. One that has text does so unaided.
            splits = isinstance(self.byte_step, steps.ByteFallback) and not flags.get(id, 0) & _UNKNOWN
            flags[id] = flags.get(id, 0) | (_STAYS if stays else 0) | (_ENDS_RUN if splits else 0)
        if first and self.stripped:
            forms = [form.removeprefix(self.stripped) for form in forms]
        return decode_pack(forms, flags)

    def to_bytes(self, texts: list[str]) -> list[bytes]:
        if isinstance(self.byte_step, steps.ByteFallback):
            byte_of = BYTE_TOKENS.get
            return [byte_of(text) or text.encode() for text in texts]
        if self.byte_step is None:
            return encode_each(texts)
        forms = list(map(spelt_bytes, texts))
        vocab = self.spec.model.vocab
        normalizer_spells = any(isinstance(step, steps.SpellBytes) for step in self.spec.normalizers)
        for added in self.spec.added_tokens:
            in_model = added.id < len(vocab) and vocab[added.id] == added.content
            if not in_model and not (normalizer_spells and added.stage != "raw"):
                forms[added.id] = texts[added.id].encode()
        return forms
