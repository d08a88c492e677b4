"""GGUF's kinds of BPE by a list of merges: "gpt2", "gemma4" and "whitespace"."""

from msgspec.structs import replace

from anytok.errors import UnsupportedError
from anytok.formats.gguf import common
from anytok.formats.gguf.families import FAMILIES, GEMMA4, MMBERT, SOPRANO, Family
from anytok.formats.gguf.tokens import PREFIX, Tokens
from anytok.formats.pieces import BYTE_PIECES, template
from anytok.formats.vocabulary import merge_triples, split_merges
from anytok.sources.gguf_header import Header
from anytok.spec import BPE, Spec
from anytok.spec.byte_alphabet import ALPHABET
from anytok.spec.checks import damaged
from anytok.spec.merge_rule import merge_steps
from anytok.spec.steps import ByteFallback, ByteLevel, ByteLevelDecoder, Fuse, Regex, Split, Step, Translate

# llama.cpp takes this id for a BOS or an EOS that the file does not name.
_DEFAULT_ID = 11
_WITHOUT_DEFAULT_BOS = ("chatglm-bpe", "glm4", "glm5", "inkling2")


def read(header: Header, tokens: Tokens) -> Spec:
    kind = header.text(PREFIX + "model")
    name = "gemma4" if kind == "gemma4" else header.text(PREFIX + "pre") or "default"
    if name not in FAMILIES:
        raise UnsupportedError(f"the pre-tokenizer {name!r:.40} is not supported; load the model's tokenizer.json")
    if header.text(PREFIX + "metaspace.prepend_scheme") not in ("", "never"):
        raise UnsupportedError("metaspace.prepend_scheme is not supported; load the model's tokenizer.json")
    family = FAMILIES[name]
    lines = header.texts(PREFIX + "merges")
    if lines is None and name != "kimi-k2":
        raise damaged("it lists no merges")
    # Of a merge that is listed twice, the first counts.
    lefts, rights = split_merges(list(dict.fromkeys(lines or ())))
    if family is GEMMA4 or family is MMBERT:
        _check_line_ends(tokens, lefts, rights)
    model = BPE([*tokens.texts], merge_triples(tokens.ids, lefts, rights), ignore_merges=family.ignore_merges)
    spec = (_byte_level if family.spelling == "bytes" else _by_characters)(tokens, model, family)
    if kind == "whitespace":
        lowers = header.flag(PREFIX + "normalizer.lowercase", name != "whitespace")
        folding = [Translate(common.folding(lowercase=True, strip_accents=False))] * lowers
        words = Split(Regex(r"\s+"), "Removed")
        spec = replace(spec, normalizers=(*spec.normalizers, *folding), pre_tokenizers=(words, *spec.pre_tokenizers))
    single, pair = template(*(_affix(header, tokens, role, name) for role in ("bos", "eos")))
    cleanup = common.cleanup(header, header.flag(PREFIX + "add_space_prefix", False), family.clean_spaces)
    return replace(spec, single=single, pair=pair, decoders=(*(spec.decoders or ()), *cleanup))


def _byte_level(tokens: Tokens, model: BPE, family: Family) -> Spec:
    # A byte with no token is dropped, but only after it has kept its neighbours apart.
    lacking = {ALPHABET[byte]: () for byte in common.BYTES_OF_UTF8 if ALPHABET[byte] not in tokens.ids}
    return Spec(
        replace(model, lacking_chars=lacking),
        normalizers=family.normalizers,
        pre_tokenizers=(*family.splits(), ByteLevel()),
        decoders=(ByteLevelDecoder(),),
        surfaces=common.surfaces(tokens, byte_level=True),
    )


def _by_characters(tokens: Tokens, model: BPE, family: Family) -> Spec:
    is_marked = family.spelling == "marked"
    normalizers: list[Step] = [*[common.ESCAPE_SPACES] * is_marked, *family.normalizers]
    splits = list(family.splits())
    if family is SOPRANO:
        normalizers.append(Translate(common.folding(lowercase=True, strip_accents=False) | {0x130: "i\u0307"}))
        model = replace(model, unk_id=common.role_id(tokens, "unk"))
    elif any(piece in tokens.ids for piece in BYTE_PIECES):
        common.check_byte_tokens(tokens)
        model = replace(model, byte_fallback=True)
    else:
        # A character with no token is dropped, but only after it has kept its neighbours apart.
        known = "".join(f"\\x{{{ord(token):X}}}" for token in tokens.texts if len(token) == 1)
        splits.append(Split(Regex(f"[^{known}]+"), "Removed"))
    return Spec(
        model,
        normalizers=tuple(normalizers),
        pre_tokenizers=tuple(splits),
        decoders=(*[common.UNESCAPE_SPACES] * is_marked, ByteFallback(), Fuse()),
        surfaces=common.surfaces(tokens, byte_level=False),
    )


def _check_line_ends(tokens: Tokens, lefts: list[str], rights: list[str]) -> None:
    """llama.cpp takes a run of line ends whole if it is a token, which comes to the same where merges form it."""
    merges = [pair for pair in zip(lefts, rights, strict=True) if pair[0][0] == "\n"]
    ranks = {pair: rank for rank, pair in enumerate(merges)}
    for token in tokens.texts:
        if not token.strip("\n") and sum(1 for _ in merge_steps(list(token), ranks.get)) < len(token) - 1:
            raise UnsupportedError(f"no merges form the token {token!r:.40}; load the model's tokenizer.json")


def _affix(header: Header, tokens: Tokens, role: str, name: str) -> list[int]:
    family = FAMILIES[name]
    # llama.cpp adds Gemma 4's BOS whatever the file says.
    is_bos = role == "bos"
    if not (header.flag(f"{PREFIX}add_{role}_token", is_bos and family.add_bos) or (is_bos and family is GEMMA4)):
        return []
    has_default = header.text(PREFIX + "model") != "gemma4" and not (is_bos and name in _WITHOUT_DEFAULT_BOS)
    if has_default and len(tokens.texts) > _DEFAULT_ID:
        tokens.roles.setdefault(role, _DEFAULT_ID)
    return [common.role_id(tokens, role)]
