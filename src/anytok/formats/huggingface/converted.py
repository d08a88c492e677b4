"""A SentencePiece file as transformers' tokenizer classes read it.

They take its pieces, scores and character map into the algorithms of tokenizers, and some renumber the pieces.
"""

import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from anytok.errors import UnsupportedError
from anytok.formats.huggingface import pipelines, settings
from anytok.formats.huggingface.auto import LOAD_THE_FILE
from anytok.formats.huggingface.configuration import Configuration, spelling
from anytok.formats.huggingface.declared import with_declared
from anytok.formats.huggingface.families import FAMILIES, GENERIC, Family
from anytok.formats.huggingface.tokenizer_json import unigram
from anytok.formats.json_text import Buffer
from anytok.formats.pieces import CONTROL, MARKER, NORMAL, USER_DEFINED, ids_of
from anytok.formats.sentencepiece.model import UNIGRAM, Pieces
from anytok.formats.vocabulary import merge_triples
from anytok.spec import BPE, Model, Spec, steps
from anytok.spec.checks import check_size, decoded
from anytok.spec.merge_rule import merges_by_rank

Scored = list[tuple[str, float]]
_USUAL_ROLES = {"bos": "<s>", "eos": "</s>", "unk": "<unk>"}


def read(data: Buffer, configuration: Configuration, name: str) -> Spec:
    """`name` is the class."""
    pieces, family = Pieces(data), FAMILIES.get(name, GENERIC)
    if family is GENERIC:
        return _generic(pieces, configuration)
    if family.reads not in ("BPE", "Unigram"):
        raise UnsupportedError(f"anytok does not read a SentencePiece file as {name}Tokenizer does; {LOAD_THE_FILE}")
    roles = dict(family.roles) | {role: spelling(token) for role, token in configuration.role_tokens().items()}
    extra = extra_ids(family, configuration)
    model = _bpe(name, pieces, roles) if family.reads == "BPE" else _unigram(name, pieces, roles, extra)
    special = _special_pieces(pieces, CONTROL, *[USER_DEFINED] * (family.reads == "BPE"))
    others = special if name in ("Camembert", "Nllb") else [*special, *extra, *family.special_tokens]
    spec = configuration.describe(with_declared(Spec(model), configuration, family, others), name)
    if name == "Albert" and configuration.settings.keys() & settings.AFFIX_KEYS:
        # Of the classes that have templates, this one alone lets those settings replace them.
        family = family._replace(templates=None)
    return settings.built(spec, family, configuration.settings, pieces.file.normalizer.precompiled_charsmap)


def extra_ids(family: Family, configuration: Configuration) -> list[str]:
    """T5's sentinels."""
    count = settings.options(family, configuration.settings).get("extra_ids") or 0
    check_size(count)
    return [f"<extra_id_{number}>" for number in range(count)]


def _special_pieces(pieces: Pieces, *kinds: int) -> list[Any]:
    return [
        {"content": pieces.texts[id], "normalized": False, "special": pieces.kinds[id] == CONTROL}
        for id in ids_of(pieces.kinds, *kinds)
    ]


def _tokens(roles: Mapping[str, str | None], names: str) -> Scored:
    for role in names.split():
        if not roles.get(role):
            raise UnsupportedError(f"{role}_token is null, but the class gives it a place in the vocabulary; name one")
    return [(roles[role] or "", 0.0) for role in names.split()]


def _unigram(name: str, pieces: Pieces, roles: Mapping[str, str | None], extra: list[str]) -> Model:
    scored = list(zip(pieces.texts, pieces.scores, strict=True))
    # Each class takes the unknown token to be at an id of its own, whatever the file says.
    unk_id: int | None = 1
    if name in ("T5", "MT5"):
        scored, unk_id = scored + [(token, 0.0) for token in reversed(extra)], 2
    elif name == "DebertaV2":
        unknown = (roles["unk"], 0.0)
        unk_id = scored.index(unknown) if unknown in scored else pieces.unk_id
    elif name == "Camembert":
        pad, unk, mask = _tokens(roles, "pad unk mask")
        first = [("<s>NOTUSED", 0.0), pad, ("</s>NOTUSED", 0.0), unk, ("<unk>NOTUSED", -100.0)]
        scored, unk_id = [*first, *scored[1:], mask], 3
    elif name in ("XLMRoberta", "MBart", "MBart50"):
        # fairseq's four tokens take the place of SentencePiece's three.
        *first, mask = _tokens(roles, f"{'cls' if name == 'MBart50' else 'bos'} pad eos unk mask")
        languages = [(code, 0.0) for code in FAMILIES[name].special_tokens]
        scored, unk_id = [*first, *scored[3:], *languages, mask], 3
    return unigram([text for text, _ in scored], [score for _, score in scored], unk_id)


def _bpe(name: str, pieces: Pieces, roles: Mapping[str, str | None]) -> Model:
    """Merges go in the order of the ids, whatever the scores."""
    first = [text for text, _ in _tokens(roles, "bos pad eos unk")] if name == "Nllb" else []
    ids = {text: id for id, text in enumerate(dict.fromkeys([*first, *pieces.texts]))}
    unk_id = None if name == "Llama" else ids.get(roles["unk"] or "")
    return BPE([*ids], _merges(ids, pieces.ids), unk_id=unk_id, fuse_unk=True, byte_fallback=name != "Nllb")


def _merges(ids: dict[str, int], ranks: dict[str, int]) -> bytes:
    pairs = merges_by_rank(ranks)
    return merge_triples(ids, [left for left, _ in pairs], [right for _, right in pairs])


def _generic(pieces: Pieces, configuration: Configuration) -> Spec:
    """The one class that follows the file's own options."""
    trainer, normalizer = pieces.file.trainer, pieces.file.normalizer
    texts = pieces.texts
    if trainer.model_type == UNIGRAM:
        model: Model = unigram(texts, pieces.scores, pieces.unk_id, pieces.byte_fallback)
    else:
        # The configuration may rename pieces.
        names = {id: spelling(token) or "" for id, token in configuration.numbered_tokens().items()}
        kept = {text for id, text in enumerate(texts) if id not in names}
        texts = [text if names.get(id, text) in kept else names[id] for id, text in enumerate(texts)]
        model = _generic_bpe(pieces, texts)
    user_defined = sorted((texts[id] for id in ids_of(pieces.kinds, USER_DEFINED)), key=len, reverse=True)
    roles = {role: decoded([getattr(trainer, f"{role}_piece")])[0] or token for role, token in _USUAL_ROLES.items()}
    family = Family({role: token for role, token in roles.items() if getattr(trainer, f"{role}_id") >= 0})
    spec = with_declared(Spec(model), configuration, family, _special_pieces(pieces, CONTROL))
    if normalizer.add_dummy_prefix:
        numbered = set(map(spelling, configuration.numbered_tokens().values()))
        raw = (replace(token, stage="raw") if token.content in numbered else token for token in spec.added_tokens)
        spec = replace(spec, added_tokens=tuple(raw))
    pipeline = _generic_pipeline(pieces, user_defined, bool(configuration.settings.get("legacy", True)))
    spec = configuration.describe(replace(spec, **pipeline._asdict()), "")
    return settings.built(spec, family, configuration.settings)


def _generic_bpe(pieces: Pieces, texts: list[str]) -> BPE:
    ids = {text: id for id, text in enumerate(texts)}
    by_score = sorted(ids_of(pieces.kinds, NORMAL), key=lambda id: -pieces.scores[id])
    return BPE(
        [*texts],
        _merges(ids, {texts[id]: rank for rank, id in enumerate(by_score)}),
        unk_id=pieces.unk_id,
        fuse_unk=True,
        byte_fallback=pieces.byte_fallback,
        ignore_merges=USER_DEFINED in pieces.kinds,
    )


def _generic_pipeline(pieces: Pieces, user_defined: list[str], legacy: bool) -> pipelines.Pipeline:
    options = pieces.file.normalizer
    normalizers = [*pipelines.mapping({pipelines.CHARSMAP: options.precompiled_charsmap})]
    splitters: list[steps.Step] = []
    decoders: list[steps.Decoder] = [pipelines.UNESCAPE_SPACES, *[steps.ByteFallback()] * pieces.byte_fallback]
    if options.remove_extra_whitespaces:
        normalizers += [steps.Strip(True, True, " "), steps.Replace(steps.Regex(" {2,}"), " ")]
    if options.escape_whitespaces:
        normalizers.append(pipelines.ESCAPE_SPACES)
    if options.add_dummy_prefix:
        normalizers += [steps.Replace(steps.Regex(rf"\A{MARKER}"), MARKER * 2)] * legacy
        splitters.append(steps.Metaspace(prepend_scheme="always" if legacy else "first", split=False))
    if user_defined:
        splitters.append(steps.Split(steps.Regex("|".join(map(re.escape, user_defined)))))
    decoders += [steps.Fuse(), *[pipelines.DROP_FIRST_SPACE] * options.add_dummy_prefix]
    return pipelines.Pipeline(tuple(normalizers), tuple(splitters), tuple(decoders))
