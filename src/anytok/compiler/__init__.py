"""Turns a `Spec` into the flat tables that the kernel reads.

Tables are plain data (dicts, lists, numbers, strings and buffers), so that they can be cached on disk and mapped in.
"""

from anytok.compiler.decoding import compile_decoding
from anytok.compiler.models import compile_model
from anytok.compiler.pipeline import Pipeline
from anytok.compiler.stage import Tables
from anytok.errors import UnsupportedError
from anytok.spec import Spec

__all__ = ["Tables", "compile_front", "compile_spec"]


def compile_spec(spec: Spec, model: Tables | None = None) -> Tables:
    """`model` may be the compiled model of a `Spec` that has the same model and pre-tokenizers, to share it."""
    pipeline = Pipeline(spec)
    model = model or compile_model(spec.model, pipeline.byte_level, pipeline.word_start)
    return {
        "pipeline": pipeline.tables(model),
        "model": model,
        "decoding": compile_decoding(spec, pipeline.tokens),
        "special_ids": {token.content: token.id for token in spec.added_tokens if token.special},
        "renamed": {token.id: pipeline.tokens[token.id] for token in spec.added_tokens if token.stage == "normalized"},
        **compile_front(spec),
    }


def compile_front(spec: Spec) -> Tables:
    """The tables that depend on nothing but the templates, roles and defaults."""
    contents = [slot.content for slot in spec.single]
    if [content for content in contents if isinstance(content, str)] != ["A"]:
        raise UnsupportedError("the template for a single text must hold that text exactly once")
    text = contents.index("A")
    return {
        "prefix": [id_ for content in contents[:text] for id_ in content],
        "suffix": [id_ for content in contents[text + 1 :] for id_ in content],
        "parse_special": spec.parse_special,
        "vocab_size": max([len(spec.model.vocab), *(token.id + 1 for token in spec.added_tokens)]),
        "roles": spec.roles,
        "spec": spec.to_bytes(),
    }
