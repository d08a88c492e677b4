import pickle
import random
import re
import subprocess
import sys

import pytest
import tokenizers
import zoo
from msgspec.structs import replace
from tokenizers import models, pre_tokenizers, trainers
from trained import load, merges_of, prose, reference_merges, saved

import anytok
from anytok import TokenizerError
from anytok.core import Core
from anytok.spec import BPE, Spec, WordLevel, steps

OTHER_FORMATS = ["llama-2-sp", "llama-2-c", "llama-3-meta", "tekken", "mistral-v3", "tiktoken/cl100k_base.tiktoken"]


def made(spec):
    return anytok.Tokenizer(Core.of(spec, "test"))


@pytest.mark.parametrize("name", [None, "gpt2", "smollm2", "llama-3", "qwen3", "gpt-oss"])
def test_byte_level_merges_are_those_of_tokenizers(name):
    new = anytok.train(iter(prose()), 3000, name and load(name))
    assert new.vocab_size == 3000
    assert merges_of(new) == reference_merges(new, prose())


@pytest.mark.parametrize("corpus", zoo.CORPORA)
def test_merges_on_real_text(corpus):
    texts = [text[:3000] for text in zoo.documents(corpus, 50)]
    new = anytok.train(texts, 2000)
    assert merges_of(new) == reference_merges(new, texts)


@pytest.mark.parametrize("seed", range(40))
def test_runs_ties_and_options_to_the_last_merge(seed):
    rng = random.Random(seed)
    letters = rng.choice(["a", "ab", "aab ", "abc  ", "aé\n "])
    texts = ["".join(rng.choices(letters, k=rng.randint(1, 200))) * rng.randint(1, 3) for _ in range(rng.randint(1, 9))]
    options = rng.choice([{}, {}, {"min_frequency": rng.randint(1, 5)}, {"max_token_length": rng.randint(2, 9)}])
    new = anytok.train(texts, 5000, allow_fewer=True, **options)
    more = anytok.Tokenizer(new.core.derive(model=replace(new.spec.model, vocab=[*new.spec.model.vocab, "spare"])))
    assert merges_of(new) == reference_merges(more, texts, **options)


@pytest.mark.parametrize("name", ["llama-2", "llama-2-sp", "gemma-2"])
def test_sentencepiece_style_merges_are_those_of_words(name):
    new = anytok.train(prose(), 2000, load(name))
    assert merges_of(new) == reference_merges(new, prose(), pre_tokenizers.Split("▁", "merged_with_next"))
    unseen = "Ωmega\t☃ 𝔘"
    assert new.decode(new.encode(unseen, add_special_tokens=False)) == unseen


@pytest.mark.parametrize("name", [*zoo.JSON_MODELS, *OTHER_FORMATS])
def test_the_result_is_like_its_model_and_tokenizers_loads_it(name, tmp_path):
    like = load(name)
    new = anytok.train(prose(), 3000, like, ["<|mine|>"])
    new.save(tmp_path)
    reference = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert new.vocab_size == reference.get_vocab_size() == 3000
    assert type(new.spec.model) is type(like.spec.model)
    for text in [*prose(1)[:5], "Unseen ☃ <|mine|> text\n"]:
        assert (
            new.encode(text, parse_special=True)
            == reference.encode(text).ids
            == anytok.load(tmp_path).encode(text, parse_special=True)
        )

    def spelt(tokenizer, ids):
        return [tokenizer.id_to_token(id_) for id_ in ids]

    assert list(new.roles) == list(like.roles)
    assert spelt(new, new.roles.values()) == spelt(like, like.roles.values())
    assert spelt(new, new.encode("")) == spelt(like, like.encode(""))
    assert new.core.special_ids.keys() == {*like.core.special_ids, "<|mine|>"}
    assert new.spec.chat_templates == like.spec.chat_templates


@pytest.mark.parametrize("name", ["smollm2", "deepseek-v3", "gemma-3"])
def test_a_chat_keeps_its_control_tokens(name):
    like, messages = load(name), [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    new = anytok.train(prose(), 2000, like)

    def controls(tokenizer):
        added = {token.id: token.content for token in tokenizer.spec.added_tokens if token.content.strip()}
        return [added[id_] for id_ in tokenizer.chat(messages).ids if id_ in added]

    assert controls(new) == controls(like) != []


def test_word_piece_compresses_better_than_tokenizers():
    texts = [text[:4000] for text in zoo.documents("english", 300)]
    new = anytok.train(texts[1::2], 4000, load("bert"))
    reference = saved(new)
    reference.model = models.WordPiece(unk_token="[UNK]")
    trainer = trainers.WordPieceTrainer(vocab_size=4000, special_tokens=["[UNK]"], show_progress=False)
    reference.train_from_iterator(texts[1::2], trainer)
    assert sum(map(new.count, texts[::2])) <= sum(len(reference.encode(text)) for text in texts[::2])


def test_word_piece_goes_on_to_the_ends_of_words():
    new = anytok.train(["unbreakable ### #a"], 1000, load("bert"), allow_fewer=True)
    assert {"unbreakable", "unbr", "##kable"} <= set(new.vocabulary)
    assert len(set(new.vocabulary)) == new.vocab_size


def test_a_word_level_model_takes_the_commonest_words():
    like = made(Spec(WordLevel(["?", "old"], 0), pre_tokenizers=(steps.WhitespaceSplit(),)))
    assert anytok.train(["c b c a b c ?"], 3, like).spec.model.vocab == ["?", "c", "b"]


def test_bpe_with_affixes():
    model = BPE(["?"], unk_id=0, continuing_subword_prefix="##", end_of_word_suffix="</w>")
    like = made(Spec(model, pre_tokenizers=(steps.WhitespaceSplit(),)))
    new = anytok.train([*prose(), "a</w>b ###a " * 500], 1500, like)
    assert [new.encode(text) for text in prose()] == [each.ids for each in saved(new).encode_batch(prose())]
    assert 0 not in new.encode(" ".join(prose()))


@pytest.mark.parametrize("name", ["gpt2", "llama-2", "bert", "xlm-r"])
def test_neither_threads_nor_special_tokens_change_the_result(name):
    like = load(name)
    special = next(iter(like.core.special_ids))
    plain = anytok.train(prose() * 8, 1000, like, ["<|x|>"], threads=1)
    marked = anytok.train([f"{special}{text}<|x|>" for text in reversed(prose() * 8)], 1000, like, ["<|x|>"], threads=4)
    assert plain.fingerprint == marked.fingerprint


def test_plain_text_never_spells_a_unigram_special_token():
    new = anytok.train(prose(), 1000, load("xlm-r"))
    assert not {*new.core.special_ids.values()} & {*new.encode("<s></s><mask> <unk>", False, parse_special=False)}


def test_a_weight_is_a_repetition():
    first, second = prose(1)[:9], prose(2)[:9]
    repeated = anytok.train(first * 3 + second * 2, 700, min_frequency=4)
    assert anytok.train([first, iter(second)], 700, weights=[3, 2], min_frequency=4).spec == repeated.spec
    assert anytok.train([first, second], 700, weights=[0.75, 0.5], min_frequency=1).spec == repeated.spec


def test_the_default_pattern_keeps_marks_with_their_letters():
    new = anytok.train(["नमस्ते"], 1000, allow_fewer=True)
    assert new.count("नमस्ते") == 1


@pytest.mark.parametrize("name", [None, "gpt2", "llama-2", "bert", "xlm-r"])
def test_a_pattern_divides_the_words(name):
    new = anytok.train(["ab12 ab12,cd"] * 3, 1000, name and load(name), pattern=r"\d|\D+", allow_fewer=True)
    assert not [token for token in new.vocabulary if re.search(r"12|b1", token) and not token.startswith("<0x")]
    assert [token for token in new.vocabulary if ",cd" in token]
    assert new.encode("ab12 ab12,cd") == saved(new).encode("ab12 ab12,cd").ids


def test_rare_characters_are_left_to_their_bytes():
    texts = ["hello world " * 100, "héllo"]
    new = anytok.train(texts, 1000, load("llama-2"), character_coverage=0.99, alphabet="ß", allow_fewer=True)
    assert "ß" in new.vocabulary
    assert not [token for token in new.vocabulary if "é" in token]
    assert new.decode(new.encode("héllo", add_special_tokens=False)) == "héllo"


@pytest.mark.parametrize("name", [None, "llama-2", "bert", "xlm-r"])
def test_too_little_text_says_how_many_tokens_it_gives(name):
    like, texts = name and load(name), ["a tiny little text, a tiny one"]
    with pytest.raises(TokenizerError, match=r"can give only \d+ tokens") as error:
        anytok.train(texts, 5000, like)
    most = int(re.search(r"\d+", str(error.value))[0])
    assert anytok.train(texts, most, like).vocab_size == most
    for nothing in [], [""]:
        with pytest.raises(TokenizerError, match="no words"):
            anytok.train(nothing, 5000, like)


@pytest.mark.parametrize("name", [None, "llama-2"])
def test_one_huge_word_and_binary_text(name):
    like = name and load(name)
    binary = random.Random(0).randbytes(30_000).decode("latin-1") + "\ud800"
    for text in "a" * 1_000_000, "".join(random.Random(0).choices("acgt", k=300_000)), binary:
        new = anytok.train([text], 1000, like, allow_fewer=True)
        assert new.decode(new.encode(text, add_special_tokens=False)) == text.replace("\ud800", "\ufffd")
        assert new.count(text) < len(text.encode(errors="replace"))


def unread():
    raise AssertionError("the text was read")
    yield


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vocab_size": 255}, "alone take 256"),
        ({"vocab_size": 10**9}, "limit"),
        ({"min_frequency": -1}, "min_frequency"),
        ({"max_token_length": 1}, "max_token_length"),
        ({"character_coverage": 0.9}, "leave out character_coverage"),
        ({"character_coverage": 2}, "at most 1"),
        ({"alphabet": "中"}, "leave out alphabet"),
        ({"pattern": "("}, "pattern"),
        ({"special_tokens": [""]}, "special token"),
        ({"special_tokens": ["é"]}, "spells a byte"),
        ({"special_tokens": "<s>"}, "list of tokens"),
        ({"special_tokens": {"eos": "</s>"}}, "not a mapping"),
        ({"weights": {"english": 1}}, "weights is a list"),
        ({"weights": [0]}, "no input has a weight above 0"),
        ({"threads": 0}, "threads"),
        ({"weights": [-1]}, "a weight must be"),
        ({"weights": [float("nan")]}, "a weight must be"),
        ({"ray": "auto"}, "ray= is for files="),
        ({"lines": True}, "lines= is for files="),
        ({"files": "x.txt"}, "either texts or files="),
        ({"dropout": 0.1}, "no option 'dropout'"),
    ],
)
def test_bad_options_are_refused_before_reading(options, message):
    with pytest.raises((TokenizerError, TypeError), match=message):
        anytok.train(unread(), **{"vocab_size": 300} | options)


@pytest.mark.parametrize("texts", ["one text", [b"bytes"], [["a batch"]], [None], {"a word": 7}])
def test_texts_must_be_strings(texts):
    with pytest.raises(TypeError, match=r"list of documents|must be a str"):
        anytok.train(texts, 300)


def test_a_set_of_special_tokens_gets_the_same_ids_in_every_run():
    tokens = [f"<{letter}>" for letter in "abcdefghij"]
    assert anytok.train(prose(), 300, special_tokens=set(tokens)).spec.model.vocab[:10] == tokens


def test_training_bpe_does_not_import_numpy():
    code = "import sys, anytok; anytok.train(['some text'], 260); assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_progress_and_pickling(capsys):
    new = anytok.train(prose(), 600, progress=True)
    assert re.search(r"Counting words: 100%.*Merging: 100%", capsys.readouterr().err, re.S)
    assert pickle.loads(pickle.dumps(new)).encode(prose()[0]) == new.encode(prose()[0])
