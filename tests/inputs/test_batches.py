"""Calling a tokenizer gives transformers' batches for the same file."""

import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import families
import generated
import numpy as np
import pytest
import stock

from anytok import TokenizerError
from anytok.inputs.padding import pad_rows

TEXTS = ["A short one.", "And one that is a good deal longer than the first.", ""]


@pytest.mark.parametrize("name", ["gpt2", "bert", "roberta", "t5", "modernbert", "llama-2"])
def test_batches_equal_transformers(name):
    theirs, rng = stock.load(name), random.Random(name)
    tok = families.load(name).with_roles(pad=theirs.pad_token)
    for _ in range(150):
        inputs, options = stock.random_call(rng)
        sides = {"padding_side": rng.choice(["left", "right"]), "truncation_side": rng.choice(["left", "right"])}
        theirs.truncation_side = sides["truncation_side"]
        expected = stock.outcome(theirs, *inputs, **options, padding_side=sides["padding_side"])
        stock.assert_same(stock.outcome(tok, *inputs, **options, **sides), expected, (inputs, options, sides))


@pytest.mark.parametrize("family", families.FAMILIES)
def test_rows_are_what_encode_gives(family):
    tok, rng = families.load(family), random.Random(family)
    texts = [families.text(rng) for _ in range(20)]
    for parse_special in (None, True, False):
        expected = [tok.encode(text, parse_special=parse_special) for text in texts]
        assert tok(texts, parse_special=parse_special).input_ids == expected


def check_early_stop(tok, texts, pairs, rng):
    """Overflow makes it encode everything, so its first windows are what stopping early must give."""
    options = {"truncation": True, "max_length": rng.randint(9, 14), "truncation_side": rng.choice(["left", "right"])}
    for text, pair in zip(texts, pairs, strict=True):
        early = tok([text], pair and [pair], return_offsets_mapping=True, **options)
        whole = tok([text], pair and [pair], return_overflowing_tokens=True, **options)
        assert early.input_ids[0] == whole.input_ids[0], (text, pair, options)
        assert early.offset_mapping[0] == whole.alignments[0].offsets
        assert (early.word_ids(), early.tokens()) == (whole.word_ids(), whole.tokens())


@pytest.mark.parametrize("family", families.FAMILIES)
def test_stopping_early_changes_nothing(family):
    rng = random.Random(family)
    for _ in range(6):
        texts = [families.text(rng, 120) + "end" for _ in range(5)]
        check_early_stop(families.load(family), texts[:4], [None, None, None, texts[4]], rng)


def test_stopping_early_changes_nothing_in_generated_pipelines():
    rng = random.Random(0)
    for tok, phrases in families.generated_tokenizers():
        check_early_stop(tok, [generated.text(rng, phrases, 300) for _ in range(6)], [None] * 6, rng)


@pytest.mark.parametrize("side", ["left", "right"])
def test_truncation_encodes_little_of_a_long_text(side):
    batch = families.load("bert")("many words " * 500_000, truncation=True, truncation_side=side)
    assert len(batch.input_ids) == 512
    assert memoryview(batch.alignments.rows.sides[0].ids).nbytes < 4 * 1024


def test_nothing_is_truncated_or_padded_unless_asked():
    tok = families.load("bert")
    assert list(map(len, tok(["word " * 600, "word"]).input_ids)) == [602, 3]


@pytest.mark.parametrize(("name", "has_types"), [("bert", True), ("roberta", False), ("gpt2", False), ("t5", False)])
def test_type_ids_come_with_pairs_whose_template_uses_them(name, has_types):
    tok = families.load(name)
    assert ("token_type_ids" in tok("one", "two")) == has_types
    assert list(tok("one")) == ["input_ids", "attention_mask"]


def test_every_window_has_the_templates_type_ids():
    options = {"truncation": "only_second", "max_length": 8, "return_overflowing_tokens": True}
    batch = families.load("t5")("Why?", TEXTS[1], return_token_type_ids=True, **options)
    assert len(batch.input_ids) > 2
    assert {type_id for row in batch.token_type_ids for type_id in row} == {0}


def test_the_configuration_chooses_the_padding_side():
    tok = families.load("llama-2").with_roles(pad="</s>")
    assert tok(["a", "a b"], padding=True).attention_mask == [[0, 1, 1], [1, 1, 1]]
    assert tok(["a", "a b"], padding=True, padding_side="right").attention_mask == [[1, 1, 0], [1, 1, 1]]


def test_arrays_are_int64_even_when_empty():
    tok = families.load("bert")
    for texts, rows in (TEXTS, 3), ([], 0), (iter(TEXTS), 3), (np.array(TEXTS), 3), ("one", 1):
        batch = tok(texts, padding=True, return_tensors="np", return_offsets_mapping=True)
        assert {(len(column), column.dtype.name) for column in batch.values()} == {(rows, "int64")}


def test_a_pickled_batch_keeps_its_words_and_leaves_the_tokenizer_behind():
    batch = families.load("bert")(TEXTS, TEXTS[::-1], padding=True)
    pickled = pickle.dumps(batch)
    copy = pickle.loads(pickled)
    assert (copy, copy.word_ids(1), copy.tokens(2)) == (batch, batch.word_ids(1), batch.tokens(2))
    assert len(pickled) < 5000


def test_threads_each_get_their_own_length():
    tok = families.load("bert")

    def lengths(length):
        options = {"padding": "max_length", "truncation": True, "max_length": length}
        return {len(row) for _ in range(30) for row in tok(TEXTS, **options).input_ids}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lengths, range(3, 19))) == [{length} for length in range(3, 19)]


def test_torch_is_imported_only_when_asked_for():
    script = (
        "import sys, anytok; sys.modules['torch'] = None; tok = anytok.load(sys.argv[1])\n"
        "print(tok(['a'], return_tensors='np').input_ids.shape); tok(['a'], return_tensors='pt')"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, families.load("bert").source], capture_output=True, text=True, check=False
    )
    assert done.stdout == "(1, 3)\n"
    assert "pip install torch" in done.stderr


def test_further_columns_are_padded_with_their_own_value():
    batch = pad_rows({"pad": 9}, [[1, 9], [3]], {"labels": ([[1, 9], [3]], -100)}, padding_side="left")
    assert batch == {"input_ids": [[1, 9], [9, 3]], "attention_mask": [[1, 1], [0, 1]], "labels": [[1, 9], [-100, 3]]}
    with pytest.raises(TokenizerError, match="labels must have one entry for each token"):
        pad_rows({"pad": 9}, [[1, 9], [3]], {"labels": ([[1], [9, 3]], -100)})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"padding": "long"}, "padding can't be 'long'"),
        ({"padding_side": "top"}, "padding_side can't be"),
        ({"truncation": "first"}, "truncation can't be"),
        ({"return_tensors": "tf"}, "return_tensors can't be"),
        ({"return_tensors": "np"}, "pass padding=True"),
        ({"return_tensors": "np", "padding": "max_length", "max_length": 4}, "pass truncation=True"),
        ({"max_length": 4}, "max_length does nothing alone"),
        ({"pad_to_multiple_of": 8}, "does nothing without padding"),
        ({"truncation": True, "max_length": 1}, "at least 2"),
        ({"truncation": "only_second", "max_length": 4}, "needs second texts"),
        ({"truncation": True, "max_length": 6, "stride": 4, "return_overflowing_tokens": True}, "stride of 4"),
        ({"pairs": ["one"]}, "there are 3 texts"),
        ({"pairs": "one"}, "there are 3 texts"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(TokenizerError, match=message):
        families.load("bert")(TEXTS, **options)


def test_what_the_files_lack_must_be_chosen():
    with pytest.raises(TokenizerError, match=r"no pad token; .*with_roles\(pad=tok.roles.eos\)"):
        families.load("gpt2")(TEXTS, padding=True)
    with pytest.raises(TokenizerError, match="pass max_length"):
        families.generated_tokenizers()[0][0](TEXTS, truncation=True)
    with pytest.raises(TypeError, match="max_len"):
        families.load("gpt2")(TEXTS, max_len=3)


def test_pairs_may_come_as_tuples():
    bert = families.load("bert")
    assert bert(list(zip(TEXTS, TEXTS[::-1], strict=True))) == bert(TEXTS, TEXTS[::-1])
    with pytest.raises(TypeError, match="is_split_into_words"):
        bert([["three", "split", "words"]])


def test_chats_pad_on_the_configurations_side_and_refuse_an_idle_length():
    tok = families.load("llama-2").with_roles(pad="</s>")
    chats = [[{"role": "user", "content": text}] for text in ("a", "a b")]
    options = {"template": "{{ messages[0].content }}"}
    assert tok.chat_batch(chats, **options).attention_mask == [[0, 1], [1, 1]]
    assert tok.chat_batch(chats, padding_side="right", **options).attention_mask == [[1, 0], [1, 1]]
    with pytest.raises(TokenizerError, match="max_tokens"):
        tok.chat_batch(chats, max_length=1, **options)


def test_transformers_names_for_no_padding_and_no_truncation():
    tok, chats = families.load("gpt2"), [[{"role": "user", "content": text}] for text in TEXTS]
    texts = [*TEXTS, "word " * 2000]
    assert tok(texts, padding="do_not_pad", truncation="do_not_truncate").input_ids == list(map(tok.encode, texts))
    batch = tok.chat_batch(chats, template="{{ messages[0].content }}", padding="do_not_pad")
    assert batch.input_ids == list(map(tok.encode, TEXTS))


def test_a_dictionary_of_columns_is_not_taken_for_its_keys():
    with pytest.raises(TypeError, match="list of texts, not dict"):
        families.load("gpt2")({"text": TEXTS})
