"""transformers' own tokenizer on a file as it is written, and random calls to compare with it."""

import families
import numpy as np
import zoo
from transformers import TokenizersBackend

from anytok import TokenizerError

REFUSED = "refused"


def load(name, **options):
    tok = families.load(name)
    roles = {f"{role}_token": tok.id_to_token(id_) for role, id_ in tok.roles.items()}
    roles.setdefault("pad_token", roles.get("eos_token"))
    return TokenizersBackend(tokenizer_file=str(zoo.folder(name) / "tokenizer.json"), **roles | options)


def random_call(rng):
    """The texts and options of one call."""
    split, has_pairs, rows = rng.random() < 0.25, rng.random() < 0.5, rng.choice([None, 1, 2, 4])

    def one():
        if split:
            return [families.text(rng, 2) for _ in range(rng.randint(1, 8))]
        return families.text(rng, rng.choice([3, 12, 80])) or "." * (rows is None)

    inputs = [one() if rows is None else [one() for _ in range(rows)] for _ in range(1 + has_pairs)]
    options = {
        "is_split_into_words": split,
        "add_special_tokens": rng.random() < 0.8,
        "padding": rng.choice([False, True, "longest", "max_length"]),
        "truncation": rng.choice([False, True, "longest_first", "only_first", "only_second" if has_pairs else True]),
        "return_tensors": rng.choice([None, None, "np"]),
    }
    flags = ["attention_mask", "token_type_ids", "special_tokens_mask", "offsets_mapping", "length"]
    options |= {f"return_{flag}": rng.random() < 0.6 for flag in flags}
    multiple = rng.choice([None, 3, 8]) if options["padding"] else None
    if multiple:
        options["pad_to_multiple_of"] = multiple
    if options["truncation"] or options["padding"] == "max_length":
        options["max_length"] = rng.choice([24, 48]) if multiple else rng.randint(14, 60)
    if options["truncation"] and rng.random() < 0.4:
        options |= {"return_overflowing_tokens": True, "stride": rng.randint(0, 3)}
        if has_pairs:
            # transformers gives the second text's later windows the type 1 whatever the template says.
            options |= {"return_token_type_ids": False, "stride": 0}
    if not options["padding"] or (options["padding"] == "max_length" and not options["truncation"]):
        options["return_tensors"] = None
    return inputs, options


def outcome(tokenizer, *inputs, **options):
    """A batch with the alignment of each row, or REFUSED if the strategy can't truncate enough."""
    try:
        batch = tokenizer(*inputs, **options)
    except Exception as error:
        if "Sequence to truncate too short" in str(error) or (
            isinstance(error, TokenizerError) and "leaves nothing" in str(error)
        ):
            return REFUSED
        raise
    rows = range(len(getattr(batch, "encodings", None) or batch.alignments))
    return dict(batch), [(batch.word_ids(row), batch.sequence_ids(row), batch.tokens(row)) for row in rows]


def assert_same(ours, theirs, context):
    if REFUSED in (ours, theirs):
        assert ours == theirs, context
        return
    assert list(ours[0]) == list(theirs[0]), context
    for name, expected in theirs[0].items():
        column = ours[0][name]
        assert type(column) is type(expected), (name, context)
        if isinstance(expected, np.ndarray):
            assert column.dtype == expected.dtype
            column, expected = column.tolist(), expected.tolist()  # noqa: PLW2901
        assert column == expected, (name, context)
    assert ours[1] == theirs[1], context
