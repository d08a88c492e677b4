from importlib.resources import files

import pytest
from format_tools import build, documents, id_lists, texts
from mistral_common.tokens.tokenizers.base import SpecialTokenPolicy
from mistral_common.tokens.tokenizers.tekken import Tekkenizer
from tekken_samples import small

from anytok import TokenizerError
from anytok.formats.ranks import tekken


def assert_equals_reference(path):
    data = path.read_bytes()
    assert tekken.matches(data)
    spec = tekken.read(data)
    ours, theirs = build(spec), Tekkenizer.from_file(path)
    assert (ours.vocab_size, spec.roles["bos"], spec.roles["eos"]) == (theirs.n_words, theirs.bos_id, theirs.eos_id)
    for text in texts(500, ["[INST]ping[/INST]"]) + documents(10):
        assert ours.encode(text) == theirs.encode(text, bos=False, eos=False), text
    first = theirs.num_special_tokens
    for ids in id_lists(1000, range(theirs.n_words), [*range(30), *range(first + 0x80, first + 0xF5)]):
        assert ours.decode(ids) == theirs.decode(ids, SpecialTokenPolicy.KEEP)
        assert ours.decode(ids, skip_special_tokens=True) == theirs.decode(ids, SpecialTokenPolicy.IGNORE)


def test_mistrals_file_equals_mistral_common():
    assert_equals_reference(files("mistral_common") / "data/tekken_240911.json")


def test_listed_special_tokens_and_surplus_tokens(tmp_path):
    (tmp_path / "tekken.json").write_bytes(small())
    assert_equals_reference(tmp_path / "tekken.json")
    assert build(tekken.read(small())).encode("[THINK]of the", parse_special=True) == [3, 141, 132, 288]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (small()[:5000], "cut off"),
        (small(special_tokens=None), "special_tokens is missing"),
        (small(special_tokens=["<s>", "<s>"]), "listed twice"),
        (small(default_vocab_size=400), "do not make a vocabulary of 400"),
        (small(default_vocab_size=259, default_num_special_tokens=2), "4 special tokens but 2 ids"),
        (small(default_vocab_size=10**9, default_num_special_tokens=10**9 - 256), "limit"),
        (small().replace(b'"rank": 257', b'"rank": 7'), "position 257 has the rank 7"),
        (small(pattern=None), "pattern"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faults_are_named(data, message):
    with pytest.raises(TokenizerError, match=message):
        tekken.read(data)


def test_a_vocabulary_that_has_its_keys_as_tokens_does_not_match():
    assert not tekken.matches(b'{"model": {"vocab": {"token_bytes": 0, "is_control": 1}}}')
