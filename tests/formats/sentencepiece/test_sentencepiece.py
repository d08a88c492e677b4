import itertools
import random
from importlib.resources import files

import pytest
import zoo
from format_tools import build, documents, id_lists, texts
from sentencepiece import SentencePieceProcessor
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from sentencepiece_samples import trained

from anytok import TokenizerError, UnsupportedError
from anytok.formats.sentencepiece import model as sentencepiece

KINDS = ["unigram", "bpe", "word", "char"]
USER_DEFINED = ["<mask>", "<m", "ﬁ", "▁Hello", "d▁q", "he"]
ODD_PIECES = "<unk> <s> </s> ▁ ▁ ▁a <0x20> <0xE2> <0x96> <0x81> <0xA9>"
Piece = ModelProto.SentencePiece


def small(kind, mapped=False, **options):
    """A tiny model. Building the default character map is slow, so all of them share one."""
    model = ModelProto.FromString(trained(kind, **options))
    if mapped:
        donor = ModelProto.FromString(trained("char", normalization_rule_name="nmt_nfkc"))
        model.normalizer_spec.precompiled_charsmap = donor.normalizer_spec.precompiled_charsmap
    return model


def assert_equals_reference(model, samples):
    data = model if isinstance(model, bytes) else model.SerializeToString()
    assert sentencepiece.matches(data)
    spec = sentencepiece.read(data)
    ours, theirs = build(spec), SentencePieceProcessor(model_proto=data)
    assert ours.vocab_size == len(theirs)
    assert [spec.roles.get(role, -1) for role in ("unk", "bos", "eos", "pad")] == [
        *(theirs.unk_id(), theirs.bos_id(), theirs.eos_id(), theirs.pad_id())
    ]
    for text in samples:
        assert ours.encode(text) == theirs.encode(text), text[:200]
    odd = theirs.piece_to_id(ODD_PIECES.split())
    for ids in id_lists(200, range(len(theirs)), odd):
        assert ours.decode(ids) == theirs.decode(ids), ids


@pytest.mark.parametrize("name", ["llama-2", "mistral-v3", "t5", "xlm-r"])
def test_real_models(name):
    path = {
        "llama-2": lambda: zoo.data("zoo/llama-2-sp/tokenizer.model"),
        "mistral-v3": lambda: files("mistral_common") / "data/mistral_instruct_tokenizer_240323.model.v3",
        "t5": lambda: zoo.folder("t5") / "spiece.model",
        "xlm-r": lambda: zoo.folder("xlm-r") / "sentencepiece.bpe.model",
    }[name]()
    # The running sum of a Unigram model makes a phrase split differently late in a long text.
    long_text = "the tall 1000000 hmmmmm baaaaad " * 3000
    assert_equals_reference(path.read_bytes(), [*texts(500, ["\0", "[REFERENCE_DOC_1]"]), *documents(10), long_text])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("byte_fallback", [False, True])
def test_each_kind_with_every_type_of_piece(kind, byte_fallback):
    options = {"user_defined_symbols": tuple(USER_DEFINED), "control_symbols": ("<sep>", "§")}
    model = small(kind, mapped=True, byte_fallback=byte_fallback, **options)
    samples = texts(200, [*USER_DEFINED, "<sep>", "§", "and quickly"])
    assert_equals_reference(model, samples)
    rng = random.Random(1)
    for piece in model.pieces:
        if piece.type == Piece.NORMAL and rng.random() < 0.3:
            piece.type = Piece.UNUSED
    assert_equals_reference(model, samples)


@pytest.mark.parametrize("flags", list(itertools.product([False, True], repeat=5)), ids=str)
def test_every_setting_of_the_normalizer(flags):
    mapped, dummy, remove, escape, suffix = flags
    model = small("bpe" if dummy == remove else "unigram", mapped, byte_fallback=True)
    normalizer = model.normalizer_spec
    normalizer.add_dummy_prefix, normalizer.remove_extra_whitespaces = dummy, remove
    normalizer.escape_whitespaces, model.trainer_spec.treat_whitespace_as_suffix = escape, suffix
    edges = ["".join(text) for text in itertools.product([" ", "▁", "\x01", "\n", "\xa8", "a", ""], repeat=3)]
    assert_equals_reference(model, edges + texts(50))


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
@pytest.mark.parametrize("option", ["treat_whitespace_as_suffix", "split_by_whitespace"])
def test_pieces_that_end_with_a_space_or_span_one(kind, option):
    model = small(kind, **{option: option == "treat_whitespace_as_suffix"})
    assert_equals_reference(model, texts(200, ["the of", " and in a "]))


@pytest.mark.parametrize("byte_fallback", [False, True])
def test_bpe_merges_by_text_and_by_the_bits_of_the_score(byte_fallback):
    model = small("bpe", byte_fallback=byte_fallback)
    for text, score in [("жщ", -0.0), ("щю", 0.0), ("юя", 0.0), ("яa", -1), ("ю", -500)]:
        model.pieces.add(piece=text, score=score)
    assert_equals_reference(model, ["".join(text) for text in itertools.product("жщюяa🦉", repeat=4)])


def test_special_tokens_match_only_when_asked():
    data = small("bpe", unk_surface="?", bos_piece="[B]", pad_id=3).SerializeToString()
    assert_equals_reference(data, ["[B]a"])
    ours = build(sentencepiece.read(data))
    assert ours.encode("[B]a", parse_special=True) == [1, *ours.encode("a")]


def test_a_file_that_is_cut_off_anywhere_is_refused():
    data = trained("char")
    for size in range(len(data)):
        with pytest.raises(TokenizerError, match="cut off"):
            sentencepiece.read(data[:size])


@pytest.mark.parametrize(
    ("piece", "message"),
    [
        ({"piece": "a"}, "listed twice"),
        ({"piece": ""}, "is empty"),
        ({"piece": "zz", "score": float("inf")}, "not a finite number"),
        ({"piece": "zz", "type": Piece.UNKNOWN}, "2 unknown pieces"),
        ({"piece": "<0x41>", "type": Piece.BYTE}, "byte_fallback"),
        ({"piece": "z" * 20000}, "limit"),
        ({"piece": "a  b", "type": Piece.USER_DEFINED}, "two spaces"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faults_are_named(piece, message):
    model = small("bpe")
    model.pieces.add(**piece)
    with pytest.raises(TokenizerError, match=message):
        sentencepiece.read(model.SerializeToString())


def test_denormalization_is_refused():
    model = small("bpe", mapped=True)
    model.denormalizer_spec.precompiled_charsmap = model.normalizer_spec.precompiled_charsmap
    with pytest.raises(UnsupportedError, match="denormalization"):
        sentencepiece.read(model.SerializeToString())
