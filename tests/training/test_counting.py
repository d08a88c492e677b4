import os
import pickle
import signal
import sqlite3
import threading
from collections import Counter
from itertools import count, repeat

import pytest
import zoo
from trained import load, prose, saved

import anytok
from anytok._kernel import WordCounts
from anytok.spec.byte_alphabet import spell
from anytok.training import counting
from anytok.training.outline import DEFAULT_SPEC
from anytok.training.text import TrainingText


def counted(texts, spec=DEFAULT_SPEC, **reading):
    return dict(counting.count_words(spec, TrainingText.of(texts, **reading)).items())


@pytest.mark.parametrize("name", ["gpt2", "bert", "xlm-r", "smollm2", "llama-3", "deepseek-v3"])
@pytest.mark.parametrize("task_size", [7, 1 << 18])
def test_the_words_are_those_of_the_reference(name, task_size, monkeypatch):
    monkeypatch.setattr(counting, "TASK_SIZE", task_size)
    like, texts = load(name), [*prose()[:12], "", " ", "  a\n\n", "x" * 3000]
    reference = saved(anytok.train(texts, 2000, like, allow_fewer=True))
    normalize = reference.normalizer.normalize_str if reference.normalizer else str
    words = Counter(word for text in texts for word, _ in reference.pre_tokenizer.pre_tokenize_str(normalize(text)))
    show = spell if like.spec.is_byte_level else bytes.decode
    assert {show(word): times for word, times in counted(texts, like.spec, threads=3).items()} == words


def test_many_distinct_words_are_each_counted_once_by_any_number_of_threads():
    words = [" w" + "".join(chr(97 + number // 26**place % 26) for place in range(5)) for number in range(300_000)]
    texts = ["".join(words), "".join(words[::2])]
    expected = {word.encode(): 2 - index % 2 for index, word in enumerate(words)}
    assert counted(texts, threads=1) == counted(texts, threads=4) == expected


def test_without_a_splitter_each_space_starts_a_word():
    for name in "llama-2", "llama-2-sp":
        assert counted(["to be  or,\nnot to"], load(name).spec) == {
            word.encode(): times for word, times in {"▁to": 2, "▁be": 1, "▁": 1, "▁or,\nnot": 1}.items()
        }
    assert counted(["a b"], load("gemma-2").spec) == {b"a": 1, "▁b".encode(): 1}


def test_weights_multiply_counts_past_32_bits():
    assert counted([["a", "b"], "a", ["c"]], weights=[1 << 40, 3, 0]) == {b"a": (1 << 40) + 3, b"b": 1 << 40}
    assert counted([["a"], ["b"]], weights=[0.5, 1 / 3]) == {b"a": 3, b"b": 2}
    with pytest.raises(anytok.UnsupportedError, match="64 bits"):
        counted([["a"]], weights=[1 << 60])


def test_only_the_calling_thread_reads():
    database = sqlite3.connect(":memory:")
    texts = (database.execute("select 'ab ' || ?", ["c" * 100_000]).fetchone()[0] for _ in range(30))
    assert counted(texts, threads=3)[b"ab"] == 30
    database.close()


def wait_for_helpers():
    for thread in threading.enumerate():
        if thread.name == "anytok":
            thread.join()


def test_a_failing_input_ends_the_helpers():
    def texts():
        yield from repeat("word " * 50_000, 10)
        raise LookupError("the source failed")

    with pytest.raises(LookupError, match="the source failed"):
        counted(texts(), threads=3)
    wait_for_helpers()


def test_ctrl_c_ends_an_endless_text():
    def texts():
        for done in count():
            if done == 20:
                threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)).start()
            yield "word " * 50_000

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            anytok.train(texts(), 300, threads=3)
    finally:
        signal.signal(signal.SIGINT, before)
    wait_for_helpers()


def test_word_counts_pickle_and_add_up():
    given = {word.encode(): len(word) for text in zoo.documents("multilingual", 30) for word in text.split()}
    given |= {b"a": 1, b"a\0": 2, b"a\0\0": 3}
    words = pickle.loads(pickle.dumps(WordCounts(given)))
    words.update(WordCounts(given))
    assert sorted(words.items()) == sorted((word, 2 * times) for word, times in given.items())


def test_characters_are_counted_by_their_place():
    words = WordCounts({"aéa".encode(): 2, "😀".encode(): 5})
    assert words.char_counts() == {"a": 4, "é": 2, "😀": 5}
    assert words.char_counts(first=False) == {"a": 2, "é": 2}
    assert words.char_counts(first=True, last=True) == {"😀": 5}
