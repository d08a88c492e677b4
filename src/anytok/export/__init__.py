"""Writes any `Spec` as a tokenizer.json 1.0 with its configuration, exactly or not at all."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import asdict

from anytok.errors import TokenizerError
from anytok.export import added_tokens, components
from anytok.export.config import configuration, conventions, is_rebuilt
from anytok.export.differences import DIFFERENCES, InexactExportError, refuse_unless_accepted
from anytok.export.models import model_json
from anytok.sources.files import SPELLINGS, Files
from anytok.spec import Spec
from anytok.support.atomic import replace_files

__all__ = ["DIFFERENCES", "InexactExportError", "configuration", "conventions", "differences", "save", "tokenizer_json"]


def differences(spec: Spec) -> list[str]:
    """The names of the ways in which a tokenizer.json would differ from `spec`."""
    found: set[str] = set()
    _document(spec, found)
    return sorted(found)


def tokenizer_json(spec: Spec, accept: Iterable[str] = ()) -> str:
    """The text of a tokenizer.json. Raises `InexactExportError` if it would differ in a way that is not accepted."""
    return _accepted_json(spec, set(), accept).decode()


def save(spec: Spec, folder: str | os.PathLike[str], accept: Iterable[str] = (), *, overwrite: bool = True) -> None:
    """Writes tokenizer.json and tokenizer_config.json into `folder`, which is made if need be.

    Without `overwrite`, it is an error if a file that it would write is there with other content.
    """
    folder = os.path.expanduser(os.fsdecode(folder))
    if folder.endswith(".json") and not os.path.isdir(folder):
        raise TokenizerError(f"{folder} is the name of a file, and a tokenizer is saved as several; name a folder")
    path = os.path.join(folder, "tokenizer.json")
    settings = json.dumps(configuration(spec), indent=2, ensure_ascii=False).encode() + b"\n"
    contents = {os.path.join(folder, "tokenizer_config.json"): settings}
    if spec.english_spellings:
        contents[os.path.join(folder, SPELLINGS)] = spec.english_spellings
    try:
        found = {"model-class"} if is_rebuilt(spec, path) else set()
        contents = {path: _accepted_json(spec, found, accept)} | contents
        os.makedirs(folder, exist_ok=True)
        contents |= _template_files(spec, Files(path))
        for name, content in contents.items():
            if not overwrite and os.path.lexists(name) and Path(name).read_bytes() != content:
                raise TokenizerError(f"{name} belongs to another tokenizer; choose another folder, or pass --force")
        replace_files(contents)
    except OSError as error:
        raise TokenizerError(f"cannot write to {folder} ({error.strerror}); choose another folder") from error


def _accepted_json(spec: Spec, found: set[str], accept: Iterable[str]) -> bytes:
    document = _document(spec, found)
    refuse_unless_accepted(found, accept)
    return msgspec.json.encode(document)


def _document(spec: Spec, found: set[str]) -> dict[str, Any]:
    added = added_tokens.entries(spec, found)
    normalizer, pre_tokenizer = components.text_components(spec, found)
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [{"id": id, **asdict(entry)} for id, entry in added.items()],
        "normalizer": normalizer,
        "pre_tokenizer": pre_tokenizer,
        "post_processor": components.post_processor_json(spec),
        "decoder": components.decoder_json(spec, found),
        "model": model_json(spec, added_tokens.vocabulary(spec, added, found), found),
    }


def _template_files(spec: Spec, present: Files) -> dict[str, bytes]:
    """Template files beat the configuration, so those that the folder has must become this tokenizer's."""
    paths = present.templates()
    foreign = [path for name, path in paths.items() if name not in spec.chat_templates]
    if not spec.chat_templates and "chat_template.json" in present.companions:
        foreign.append(present.companions["chat_template.json"])
    if foreign:
        raise TokenizerError(f"{foreign[0]} would be taken for this tokenizer's; remove it, or choose another folder")
    if paths and paths.keys() != spec.chat_templates.keys():
        path = next(iter(paths.values()))
        raise TokenizerError(f"{path} would hide this tokenizer's other templates; remove it, or choose another folder")
    return {path: spec.chat_templates[name].encode() for name, path in paths.items()}
