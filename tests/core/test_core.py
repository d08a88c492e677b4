"""A derived core is the one that its `Spec` compiles to, whichever tables it shares."""

import pytest
from msgspec.structs import replace

from anytok import Tokenizer
from anytok.core import Core
from anytok.spec import BPE, AddedToken, Spec, TrimOffsets, WordPiece, steps
from anytok.spec.byte_alphabet import ALPHABET

TEXT = "hello world a<s> héllo"
# As GGUF's BERT has it, a word's first piece is marked, and the mark is no token by itself.
MARKED = Spec(
    WordPiece(["[UNK]", "<s>", "▁hello", "▁world", "▁a", "hello", "world", "a", "<", "s", ">"], 0, ""),
    added_tokens=(AddedToken(1, "<s>", special=True),),
    pre_tokenizers=(steps.WhitespaceSplit(), steps.Prepend("▁")),
)
BYTES = Spec(BPE(list(ALPHABET)), pre_tokenizers=(steps.ByteLevel(),), decoders=(steps.ByteLevelDecoder(),))


def test_a_prompt_keeps_the_marks_at_the_starts_of_words():
    ids = Tokenizer(Core.of(MARKED, "test")).prompt().add_text("hello world a<s> hello").ids
    assert ids == [2, 3, 4, 8, 9, 10, 2]


@pytest.mark.parametrize("spec", [MARKED, BYTES], ids=["marked", "bytes"])
@pytest.mark.parametrize(
    "changes",
    [
        {"pre_tokenizers": (steps.WhitespaceSplit(),)},
        {"normalizers": (steps.Replace(steps.Exact("w"), "a"),)},
        {"added_tokens": ()},
        {"decoders": None},
        {"parse_special": False},
        {"trim_offsets": (TrimOffsets(False),)},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_deriving_equals_compiling(spec, changes):
    def results(core):
        tok = Tokenizer(core)
        return tok.encode(TEXT), tok.decode(tok.encode(TEXT)), tok.encode_with_offsets(TEXT).offsets.tolist()

    assert results(Core.of(spec, "test").derive(**changes)) == results(Core.of(replace(spec, **changes), "test"))
