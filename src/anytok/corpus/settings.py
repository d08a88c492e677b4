"""From what a user asks for to the options of a run, and the tokenizer that it encodes with."""

import os
import re
import tempfile
from collections.abc import Iterable
from hashlib import sha256
from numbers import Real
from typing import Literal, NamedTuple

from msgspec.structs import replace

from anytok.core import Core
from anytok.core.controls import control_tokens, text_only
from anytok.corpus.encoding import BlockEncoder
from anytok.corpus.loss import LossMeter
from anytok.corpus.manifest import VERSION, Manifest, Options, TokenizerRecord
from anytok.corpus.reading.dataset import other_encoding
from anytok.corpus.reading.listing import Path
from anytok.corpus.writing.folder import TOKENIZER_FOLDER, Folder
from anytok.corpus.writing.formats import FORMATS, choose_dtype
from anytok.errors import TokenizerError, UnsupportedError
from anytok.export.differences import DIFFERENCES
from anytok.loading import load
from anytok.support.options import check_choice, check_count
from anytok.support.text_files import read_template
from anytok.tokenizer import Tokenizer

Affix = Iterable[str | int]
Overlong = Literal["drop", "truncate"]

_HUB_SNAPSHOT = re.compile(r".*/models--([^/]+)/snapshots/[0-9a-f]+")


class Request(NamedTuple):
    """The keywords of `write_shards` that decide what the shards hold."""

    format: str | None
    field: str | None
    encoding: str | None
    lines: bool
    prefix: Affix | None
    suffix: Affix | None
    shard_size: int | str
    skip_bad: bool
    parse_special: bool
    chat: bool
    template: Path | None
    strict: bool
    max_length: int | None
    overlong: Overlong | None
    pack: bool
    shuffle: int | None
    validation: float | None


def choose_tokenizer(given: Tokenizer | Path | None, found: Manifest | None) -> Tokenizer:
    """A folder that has begun goes on with its own tokenizer, unless another is named."""
    tokenizer = given if given is None or isinstance(given, Tokenizer) else load(given)
    if found is None:
        if tokenizer is None:
            raise TokenizerError("name the tokenizer of the model that will be trained, as in -t smollm2")
        return tokenizer
    if tokenizer := tokenizer or stored_tokenizer(found.tokenizer):
        return tokenizer
    raise TokenizerError(f"the folder's tokenizer is no longer at {found.tokenizer.name}; name it with -t")


def stored_tokenizer(record: TokenizerRecord) -> Tokenizer | None:
    """The tokenizer of a manifest, if it is still where it came from: a file, or that file's folder."""
    paths = (os.path.dirname(record.name), record.name) if os.path.isfile(record.name) else ()
    return next(filter(None, (_load_if_same(path, record.fingerprint) for path in paths)), None)


def _load_if_same(path: str, fingerprint: str) -> Tokenizer | None:
    try:
        return tokenizer if (tokenizer := load(path)).fingerprint == fingerprint else None
    except TokenizerError:
        return None


def describe(tokenizer: Tokenizer) -> TokenizerRecord:
    name = tokenizer.source.encode(errors="backslashreplace").decode()
    return TokenizerRecord(name, tokenizer.fingerprint, tokenizer.vocab_size)


def with_pretrained(record: TokenizerRecord, tokenizer: Tokenizer, folder: Folder) -> TokenizerRecord:
    """nanotron gives the name in `.ds.metadata` to `AutoTokenizer`, which takes a repository or a folder.

    A tokenizer that came from neither is saved beside the shards, where nanotron only needs its vocabulary.
    """
    home = os.path.dirname(os.path.abspath(record.name))
    has_files = os.path.isfile(f"{home}/tokenizer.json") and any(
        os.path.isfile(f"{home}/{name}") for name in ("tokenizer_config.json", "config.json")
    )
    if has_files and _load_if_same(home, record.fingerprint):
        snapshot = _HUB_SNAPSHOT.fullmatch(home.replace(os.sep, "/"))
        return replace(record, pretrained=snapshot[1].replace("--", "/") if snapshot else home)
    with tempfile.TemporaryDirectory() as saved:
        try:
            tokenizer.save(saved, accept=DIFFERENCES)
        except UnsupportedError:
            return record
        for name in sorted(filter(lambda name: os.path.isfile(f"{saved}/{name}"), os.listdir(saved))):
            with open(f"{saved}/{name}", "rb") as file:
                folder.write(f"{TOKENIZER_FOLDER}/{name}", file.read(), replaces=False)
    return replace(record, pretrained=f"{folder.label}/{TOKENIZER_FOLDER}".encode(errors="backslashreplace").decode())


def prepare(tokenizer: Tokenizer, request: Request, begun: Options | None) -> BlockEncoder:
    """`begun` has the options of the folder that is being resumed, whose rules and default prefix stay."""
    _check(request)
    format = request.format or ("parquet" if request.chat else "megatron")
    dtype = choose_dtype(format, tokenizer.vocab_size)
    if (request.chat or request.pack) and not FORMATS[format].HAS_ROWS:
        raise TokenizerError(
            f"the {format} format has no rows or masks; with --chat or --pack, choose parquet or megatron"
        )
    rules = begun.rules if begun else VERSION
    core, templates = tokenizer.core, None
    template = None if request.template is None else _template(request.template, core)
    if request.chat:
        templates = sha256(repr((template, sorted(core.spec.chat_templates.items()))).encode()).hexdigest()
    else:
        prefix = begun.prefix if request.prefix is None and begun and rules == 1 else request.prefix
        core = _framed(tokenizer, prefix, request.suffix, rules, request.parse_special)
    before, after = core.affixes(not request.chat)
    # Packed text is divided among rows, so by default none of it is too long.
    overlong = request.overlong or ("drop" if request.max_length and (request.chat or not request.pack) else None)
    options = Options(
        format=format,
        dtype=dtype,
        field=("" if request.chat else "text") if request.field is None else request.field,
        lines=bool(request.lines),
        prefix=list(before),
        suffix=list(after),
        shard_size=shard_bytes(request.shard_size),
        skip_bad=bool(request.skip_bad),
        encoding=other_encoding(request.encoding),
        rules=rules,
        parse_special=bool(request.parse_special),
        chat=bool(request.chat),
        template=templates,
        strict=bool(request.strict),
        max_length=None if request.max_length is None else check_count("max_length", request.max_length, 1),
        overlong=overlong,
        pack=bool(request.pack),
        shuffle=None if request.shuffle is None else check_count("shuffle", request.shuffle),
        validation=float(request.validation) if request.validation else None,
    )
    encoder = BlockEncoder(core, options, template)
    # What cannot work fails now, and what takes time is done once, before any worker is forked.
    core.memo(LossMeter)
    if request.chat:
        encoder.chat_encoder({})
    return encoder


def _template(given: Path, core: Core) -> str:
    """One of the model's templates goes before a file of that name. Anything else is taken for Jinja."""
    if isinstance(given, str) and (given in core.spec.chat_templates or not os.path.isfile(given)):
        return given
    return read_template(given)


def _check(request: Request) -> None:
    check_choice("overlong", request.overlong, (None, "drop", "truncate"))
    if request.max_length is None and (request.pack or request.overlong):
        raise TokenizerError(
            f"{'--pack' if request.pack else '--overlong'} needs the length of a row; give --max-length"
        )
    if request.max_length is not None and request.max_length >= 1 << 31:
        raise TokenizerError(f"max_length is {request.max_length}; a row holds fewer than 2**31 tokens")
    if isinstance(request.shuffle, bool):
        raise TokenizerError(f"shuffle is {request.shuffle}; give a seed, such as 7, or None")
    if request.validation is not None and not 0 <= request.validation < 1:
        raise TokenizerError(f"validation is {request.validation}; give a share of the documents, such as 0.01")
    if request.chat and (request.prefix is not None or request.suffix is not None or request.lines):
        raise TokenizerError("the template frames each conversation, so --chat takes no prefix, suffix or --lines")
    if not request.chat and (request.template is not None or not request.strict):
        raise TokenizerError("--template and --no-strict are for conversations; pass --chat")


def _framed(tokenizer: Tokenizer, prefix: Affix | None, suffix: Affix | None, rules: int, parse_special: bool) -> Core:
    """A core that puts the affixes around a text, and unless it is to `parse_special`, makes no control token of it."""
    if suffix is None:
        if tokenizer.roles.eos is None:
            raise TokenizerError(
                "this tokenizer has no EOS token; name the one that ends a document with --suffix, or pass --no-suffix"
            )
        suffix = [tokenizer.roles.eos]
    core = tokenizer.with_affixes(own_prefix(tokenizer.core) if prefix is None else prefix, suffix).core
    if parse_special:
        return core
    before, after = core.affixes(True)
    return text_only(
        core, {*before, *after, *(token.id for token in control_tokens(core) if rules > 1 and not token.special)}
    )


def own_prefix(core: Core) -> list[int]:
    """What `encode` puts before a text, or else a BOS that the model needs all the same.

    It does if its chat template writes one, or if its format leaves special tokens to the caller, as tiktoken does.
    """
    bos, templates = core.roles.bos, core.spec.chat_templates.values()
    if (prefix := core.affixes(True)[0]) or bos is None or bos == core.roles.eos:
        return prefix
    return [bos] * (any("bos_token" in template for template in templates) if templates else not core.parses(None))


def shard_bytes(size: int | str) -> int:
    """A number of bytes, or a size such as "500MB" or "2GiB"."""
    count = 0.0
    if isinstance(size, Real):
        count = float(size)
    elif found := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", str(size).lower()):
        number, scale, binary = found.groups()
        count = float(number) * (1024 if binary else 1000) ** " kmgt".index(scale or " ")
    if not 1 <= count < 1 << 63:
        raise TokenizerError(f"the shard size is {size!r}; give a number of bytes, or a size such as 500MB or 2GiB")
    return round(count)
