"""Which files of a folder or a repository make up its tokenizer."""

from __future__ import annotations

import os

from xxhash import xxh3_128

from anytok import limits
from anytok.errors import TokenizerError, UnsupportedError
from anytok.support.imports import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable

# In order of preference.
USUAL_NAMES = (
    "tokenizer.json",
    "tekken.json",
    "tokenizer.model",
    "spiece.model",
    "sentencepiece.bpe.model",
    "sentencepiece.model",
    "spm.model",
    "vocab.json",
    "encoder.json",
    "vocab.txt",
    "tokenizer.bin",
)
# Whisper's English spellings, which anytok only passes on to transformers.
SPELLINGS = "normalizer.json"
CONFIGURATION_NAMES = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "config.json",
    "chat_template.jinja",
    "chat_template.json",
    SPELLINGS,
)
TEMPLATE_FOLDER = "additional_chat_templates"
MERGES = "merges.txt"
GGUF_MAGIC, GGUF_ENDING = b"GGUF", ".gguf"

_OTHER_ENDINGS = (".model", ".tiktoken", "vocab.json", "vocab.txt", "tokenizer.json", ".tinyllama", ".gguf", ".pb")
_MERGES_OF = {"vocab.json": MERGES, "encoder.json": "vocab.bpe"}
# More than any real GGUF header. What follows is known by the file's size and times alone.
_GGUF_HASHED_BYTES = 32 << 20
_BLOCK_BYTES = 1 << 17


class Files:
    """The file that holds a tokenizer, and the paths of those that go with it, by their usual names."""

    def __init__(self, path: str, encoding: str | None = None, is_model: bool = False) -> None:
        folder, name = os.path.split(path)
        for vocab, merges in _MERGES_OF.items():
            if name.endswith(merges) and os.path.isfile(vocab_path := path.removesuffix(merges) + vocab):
                path, name = vocab_path, os.path.basename(vocab_path)
        self.path = path
        # The tiktoken encoding that the file must be.
        self.encoding = encoding
        # Whether it was asked for as a folder or a repository, and not by its own path.
        self.is_model = is_model
        templates = os.path.join(folder, TEMPLATE_FOLDER)
        listing = [f"{TEMPLATE_FOLDER}/{entry}" for entry in os.listdir(templates)] if os.path.isdir(templates) else []
        paths = {role: os.path.join(folder, other) for role, other in companions(name, listing).items()}
        self.companions = {role: other for role, other in paths.items() if os.path.lexists(other)}

    def templates(self) -> dict[str, str]:
        """The path of each chat template's file, by the template's name."""
        return {
            role.removeprefix(TEMPLATE_FOLDER + "/").removesuffix(".jinja") if "/" in role else "default": path
            for role, path in self.companions.items()
            if role.endswith(".jinja")
        }

    def fingerprint(self) -> bytes:
        """Changes whenever the content of one of the files does."""
        digest = xxh3_128(b"%d %b" % (self.is_model, os.fsencode(os.path.realpath(self.path))))
        for role, path in {"": self.path, **self.companions}.items():
            digest.update(os.fsencode(role) + b"\0" + _content_digest(path))
        return digest.digest()


def choose(listing: Collection[str], place: str) -> str | None:
    """The name of the tokenizer's file among those of `place`."""
    for name in USUAL_NAMES:
        if name in listing:
            return name
    visible = sorted(name for name in listing if "/" not in name and not name.startswith((".", "mmproj")))
    versioned = [name for name in visible if ".model.v" in name]
    for candidates in (versioned, *([name for name in visible if name.endswith(end)] for end in _OTHER_ENDINGS)):
        # Of a model in several parts, the first holds the vocabulary.
        found = [name for name in candidates if "-00001-of-" in name] or candidates
        if len(found) > 1:
            raise TokenizerError(f"{place} has several tokenizers ({', '.join(found[:8])}); load one file of them")
        if found:
            return found[0]
    return None


def companions(name: str, listing: Collection[str]) -> dict[str, str]:
    """The files that would go with the file `name`, by their usual names. Only templates need be in `listing`."""
    found = {}
    for vocab, merges in _MERGES_OF.items():
        if name.endswith(vocab):
            found[MERGES] = name.removesuffix(vocab) + merges
    # A file under any other name may lie beside the configuration of some other tokenizer.
    if name in USUAL_NAMES or name.startswith("tokenizer.model."):
        templates = [other for other in listing if other.startswith(TEMPLATE_FOLDER + "/") and other.endswith(".jinja")]
        found |= {other: other for other in (*CONFIGURATION_NAMES, *sorted(templates))}
    return found


def in_folder(folder: str) -> Files | None:
    name = choose(os.listdir(folder), folder)
    return None if name is None else Files(os.path.join(folder, name), is_model=True)


def inner_folders(listing: Iterable[str]) -> list[str]:
    """The first few folders that have a tokenizer, among the paths of a folder's or a repository's files."""
    split = (name.rpartition("/") for name in listing)
    return sorted({folder for folder, _, name in split if folder and name in USUAL_NAMES})[:8]


def nothing_in(folder: str) -> TokenizerError:
    """The error for a folder with no tokenizer, which may be a training run's, an adapter's or the Hub cache's."""
    with importing:
        from glob import glob

    listing = [name.replace(os.sep, "/") for shape in ("*/*", "snapshots/*/*") for name in glob(shape, root_dir=folder)]
    remedy = "name the file itself"
    if inner := inner_folders(listing):
        remedy = "load " + " or ".join(os.path.join(folder, name) for name in inner)
    elif os.path.isfile(os.path.join(folder, "adapter_config.json")):
        remedy = "load the model that its adapter_config.json names as base_model_name_or_path"
    return TokenizerError(f"the folder {folder} has no tokenizer file, such as tokenizer.json; {remedy}")


def _content_digest(path: str) -> bytes:
    status = os.stat(path)
    if not os.path.isfile(path):
        raise TokenizerError(f"{path} is not a regular file; save the tokenizer to one")
    with open(path, "rb", buffering=0) as file:
        start = file.read(len(GGUF_MAGIC))
        digest, wanted = xxh3_128(start), status.st_size
        if start == GGUF_MAGIC and wanted > _GGUF_HASHED_BYTES:
            wanted = _GGUF_HASHED_BYTES
            digest.update(b"%d %d %d" % (status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        elif wanted > limits.MAX_FILE_BYTES:
            raise UnsupportedError(f"{path} is past the limit of {limits.MAX_FILE_BYTES:,} bytes; is it a tokenizer?")
        block = memoryview(bytearray(min(wanted, _BLOCK_BYTES)))
        while wanted > 0 and (count := file.readinto(block)):
            digest.update(block[:count])
            wanted -= count
    return digest.digest()
