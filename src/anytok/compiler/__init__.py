"""Turns a `Spec` into the flat tables that the kernel reads."""

from msgspec.structs import replace

from anytok.compiler.decoding import compile_decoding
from anytok.compiler.models import compile_model
from anytok.compiler.pipeline import Pipeline
from anytok.errors import UnsupportedError
from anytok.kernel.tables import InnerTables, Tables
from anytok.spec import Spec

# The fields of a `Spec` that neither the engine nor the decoder depends on.
OUTER_FIELDS = (
    *("single", "pair", "parse_special", "roles", "chat_templates", "model_max_length", "conventions"),
    *("settings", "missing_tokens", "missing_roles"),
)


def compile_spec(spec: Spec, earlier: tuple[Spec, Tables] | None = None) -> Tables:
    """The tables of `spec`. Those that an `earlier` compilation has right for it too are shared, not made again."""
    contents = [slot.content for slot in spec.single]
    if [content for content in contents if isinstance(content, str)] != ["A"]:
        raise UnsupportedError("the template for a single text must hold that text exactly once")
    text = contents.index("A")
    fixed = [() if isinstance(content, str) else content for content in contents]
    if earlier and replace(earlier[0], **{name: getattr(spec, name) for name in OUTER_FIELDS}) == spec:
        inner = earlier[1]["inner"]
    else:
        inner = _compile_inner(spec, earlier[1]["inner"] if earlier and earlier[0].model == spec.model else None)
    return {
        "inner": inner,
        "prefix": [id_ for ids in fixed[:text] for id_ in ids],
        "suffix": [id_ for ids in fixed[text:] for id_ in ids],
        "parse_special": spec.parse_special,
        "roles": spec.roles,
        "missing_roles": spec.missing_roles,
        "spec": spec.to_bytes(),
    }


def _compile_inner(spec: Spec, of_same_model: InnerTables | None) -> InnerTables:
    pipeline = Pipeline(spec)
    # The model takes over a last step that spells bytes or marks the starts of words, so its tables depend on that.
    model_input = pipeline.feeds_bytes, pipeline.word_start
    if of_same_model and of_same_model["model_input"] == model_input:
        model = of_same_model["model"]
    else:
        model = compile_model(spec.model, *model_input)
    return {
        "pipeline": pipeline.tables(model),
        "model": model,
        "model_input": model_input,
        "decoding": compile_decoding(spec, pipeline.tokens),
        "vocab_size": len(pipeline.tokens),
        "special_ids": {token.content: token.id for token in spec.added_tokens if token.special},
        "renamed": {
            token.id: pipeline.tokens[token.id] or "" for token in spec.added_tokens if token.stage == "normalized"
        },
    }
