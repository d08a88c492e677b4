"""The readers, each of which translates one file format into a `Spec`, and the choice among them by content."""

from __future__ import annotations

from importlib import import_module

from anytok.errors import TokenizerError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from anytok.formats.json_text import Buffer
    from anytok.sources.files import Files
    from anytok.spec import Spec

# Modules with `matches(data)` and `read(data)`, in the order in which they are asked. Each is imported only then.
READERS = (
    "tokenizer_json",
    "tekken",
    "rank_file",
    "gguf",
    "llama2c",
    "sentencepiece",
)


def read(files: Files, pattern: str | None = None, special_tokens: Mapping[str, int] | None = None) -> Spec:
    """The tokenizer of `files`, with what its configuration adds. An error names the file that is at fault."""
    from anytok.formats.configuration import Configuration
    from anytok.formats.content import opened, refuse_if_empty

    configuration = Configuration(files)
    with opened(files.path) as data:
        refuse_if_empty(data)
        kind = _recognise(data, files.path)
        if kind == "rank_file":
            from anytok.formats import rank_file

            spec = rank_file.read(data, pattern, special_tokens, files.encoding)
        elif pattern is not None or special_tokens is not None:
            raise TokenizerError("pattern= and special_tokens= are for rank files, and this is not one; leave them out")
        elif kind in READERS:
            spec = import_module(f"{__name__}.{kind}").read(data)
        else:
            from anytok.formats import vocab_files

            spec = vocab_files.read(data, files.companions, configuration)
    return configuration.apply(spec)


def _recognise(data: Buffer, path: str) -> str:
    for kind in READERS:
        if import_module(f"{__name__}.{kind}").matches(data):
            return kind

    from anytok.formats import vocab_files

    if vocab_files.matches(data) or path.endswith("vocab.txt"):
        return "vocab_files"
    raise TokenizerError(
        "this is not a whole tokenizer in any format that anytok knows (tokenizer.json, SentencePiece, a rank file, "
        "tekken.json, GGUF, llama2.c, vocab.json or vocab.txt); check that it is the right file"
    )
