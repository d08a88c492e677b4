"""Threads that truly run at once. .ci/free-threaded runs this on a free-threaded CPython."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import engines
import pytest
import zoo

import anytok

THREADS = 8


def together(work):
    start = Barrier(THREADS)
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(lambda _: (start.wait(), work())[1], range(THREADS)))


def lines():
    rng = random.Random(0)
    words = ["".join(rng.choices(letters, k=rng.randint(1, 12))) for letters in ["etaoins", "оеаин", "的一是é"] * 4000]
    return [" ".join(rng.choices(words, k=rng.randint(0, 12))) for _ in range(4000)]


def test_the_gil_stays_off():
    tok = anytok.load(zoo.folder("smollm2"))
    assert tok.chat([{"role": "user", "content": "Hi"}]).ids
    assert tok(["One", "and two"], return_offsets_mapping=True) and tok.chunk("One and two", 2)
    assert anytok.train(lines(), 400).vocab_size == 400
    assert not sys._is_gil_enabled()


@pytest.mark.parametrize("megabytes", ["0", "96"])
@pytest.mark.parametrize("name", ["gpt2", "bert", "t5"])
def test_eight_threads_get_the_references_results_from_their_first_call(name, megabytes, monkeypatch):
    monkeypatch.setenv("ANYTOK_MEMORY_CACHE_MB", megabytes)
    tok, reference, texts = anytok.load(engines.ours(name).source), engines.reference(name), lines()
    expected = reference.encode_batch(texts)
    ids = [encoding.ids for encoding in expected]
    decoded = reference.decode_batch(ids, skip_special_tokens=False)

    def streamed(row):
        stream = tok.decoder()
        return "".join(map(stream.next, row)) + stream.flush()

    assert together(lambda: list(map(tok.encode, texts))) == [ids] * THREADS
    assert together(lambda: tok.encode_batch(texts).tolist()) == [ids] * THREADS
    assert together(lambda: list(map(tok.decode, ids))) == [decoded] * THREADS
    assert together(lambda: list(map(streamed, ids))) == [decoded] * THREADS
    spans = [list(map(list, encoding.offsets)) for encoding in expected]
    assert together(lambda: [tok.encode_with_offsets(text).offsets.tolist() for text in texts]) == [spans] * THREADS


def test_a_list_that_another_thread_changes_gives_some_state_of_it():
    tok, ids, roles = engines.ours("gpt2"), [64], iter(range(THREADS))

    def work():
        if next(roles) % 2:
            return {character for _ in range(3000) for character in tok.decode(ids)}
        for _ in range(3000):
            ids.extend([64] * 300)
            del ids[1:]
        return {"a"}

    assert together(work) == [{"a"}] * THREADS
