"""The readers, each of which translates one file format into a `Spec`, and the choice among them by content."""

from __future__ import annotations

import os

from anytok.errors import TokenizerError
from anytok.sources.files import CONFIGURATION_NAMES
from anytok.support.imports import imported, importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from anytok.formats.json_text import Buffer
    from anytok.sources.files import Files
    from anytok.spec import Spec

# Modules with `matches(data)` and `read(data)`, in the order in which they are asked. Each is imported only then.
READERS = (
    "huggingface.tokenizer_json",
    "ranks.tekken",
    "ranks.rank_file",
    "gguf.reader",
    "sentencepiece.llama2c",
    "sentencepiece.model",
)
# AutoTokenizer does not load these from a folder, so each stays a file wherever it lies.
_NEVER_MODELS = ("gguf.reader", "sentencepiece.llama2c")


def read(files: Files, pattern: str | None = None, special_tokens: Mapping[str, int] | None = None) -> Spec:
    """The tokenizer of `files`, with what its configuration adds. An error names the file that is at fault."""
    with importing:
        from anytok.formats.content import opened, refuse_if_empty
        from anytok.formats.huggingface.configuration import Configuration

    configuration = Configuration(files)
    has_options = pattern is not None or special_tokens is not None
    with opened(files.path) as data:
        refuse_if_empty(data)
        kind = _recognise(data, files.path)
        if has_options and kind != "ranks.rank_file":
            raise TokenizerError("pattern= and special_tokens= are for rank files, and this is not one; leave them out")
        spec: Spec
        if files.is_model and configuration.exists() and kind not in _NEVER_MODELS and not has_options:
            spec = imported(f"{__name__}.huggingface.model").read(data, kind, files.path, configuration)
        elif kind == "vocab_files":
            spec = imported(f"{__name__}.huggingface.vocab_files").read(data, configuration, configuration.named, False)
        else:
            arguments = (pattern, special_tokens, files.encoding) if kind == "ranks.rank_file" else ()
            spec = configuration.annotate(imported(f"{__name__}.{kind}").read(data, *arguments))
    return spec


def _recognise(data: Buffer, path: str) -> str:
    for kind in READERS:
        if imported(f"{__name__}.{kind}").matches(data):
            return kind

    with importing:
        from anytok.formats.huggingface import vocab_files

    if vocab_files.matches(data) or path.endswith("vocab.txt"):
        return "vocab_files"
    if os.path.basename(path) in CONFIGURATION_NAMES:
        raise TokenizerError("this is only a part of a tokenizer's configuration; load the folder that it is in")
    raise TokenizerError(
        "this is not a whole tokenizer in any format that anytok knows (tokenizer.json, SentencePiece, a rank file, "
        "tekken.json, GGUF, llama2.c, vocab.json or vocab.txt); check that it is the right file"
    )
