"""The drop-in's `from_pretrained` and `save_pretrained`."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download

from anytok import export
from anytok.loading import load
from anytok.sources.files import CONFIGURATION_NAMES, MERGES, SPELLINGS, TEMPLATE_FOLDER, USUAL_NAMES
from anytok.support.atomic import replace_files
from anytok.tokenizer import Tokenizer

_CACHE_OPTIONS = ("cache_dir", "local_files_only", "force_download")


def load_model(source: Any, options: dict[str, Any]) -> tuple[Tokenizer, dict[str, Any]]:
    """The tokenizer of a folder or a repository, and those `options` that do not say where its files are."""
    options = {"name_or_path": os.fspath(source)} | options
    access = {name: options.pop(name, None) for name in ("revision", "token")}
    cache = {name: value for name in _CACHE_OPTIONS if (value := options.pop(name, None))}
    subfolder = options.pop("subfolder", None) or ""
    if not os.path.exists(source):
        if not cache and not subfolder:
            return load(source, **access), options
        names = *USUAL_NAMES, MERGES, *CONFIGURATION_NAMES, f"{TEMPLATE_FOLDER}/*"
        patterns = [Path(subfolder, name).as_posix() for name in names]
        source = snapshot_download(source, allow_patterns=patterns, **access, **cache)
    return load(Path(source, subfolder)), options


def finish_saving(adapter: Any, accept: list[str], configuration_path: str) -> str:
    """Writes tokenizer.json beside the configuration that transformers wrote, and completes that. Returns its path."""
    spec, path = adapter.anytok.spec, configuration_path.removesuffix("_config.json") + ".json"
    # transformers saves only the settings that its constructor got, and names a class that needs anytok.
    written, ours = json.loads(Path(configuration_path).read_bytes()), export.configuration(spec)
    live = {name: getattr(adapter, name) for name in ("padding_side", "truncation_side", "split_special_tokens")}
    ours.pop("chat_template", None)
    settings = ours | written | live | {"tokenizer_class": ours["tokenizer_class"]}
    contents = {
        path: export.tokenizer_json(spec, accept),
        configuration_path: json.dumps(settings, indent=2, ensure_ascii=False) + "\n",
    }
    if spellings := getattr(adapter, "english_spelling_normalizer", None):
        contents[path.removesuffix("tokenizer.json") + SPELLINGS] = json.dumps(spellings, indent=2) + "\n"
    replace_files({name: text.encode() for name, text in contents.items()})
    return path
