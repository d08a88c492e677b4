"""Threads, forks, pickles, signals and memory, as a server meets them."""

import copy
import multiprocessing
import os
import pickle
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import engines
import pytest
from programs import run_program

TEXTS = [f"Row {number} says <|endoftext|> naïve 世界 " * 20 for number in range(600)]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and forks")
measures_memory = pytest.mark.own_allocator


def test_sixteen_threads_keep_their_own_options():
    tokenizer = engines.ours("roberta")
    text = "<s>one two three<mask> 世界 " * 400

    def work(number):
        options = {"add_special_tokens": bool(number & 1), "parse_special": bool(number & 2)}
        ids = tokenizer.encode(text, **options)
        return (
            ids,
            tokenizer.encode_batch([text] * 20, **options)[19].tolist(),
            tokenizer.encode_with_offsets(text, **options).offsets.tolist(),
            tokenizer.decode(ids, skip_special_tokens=bool(number & 4)),
            tokenizer([text], truncation=True, max_length=8 + number, **options)["input_ids"],
        )

    expected = list(map(work, range(16)))
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(work, list(range(16)) * 4)) == expected * 4


def check_batch(tokenizer, expected):
    assert tokenizer.encode_batch(TEXTS, threads=2).tolist() == expected


@on_linux
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_children_forked_during_and_after_batches_work():
    tokenizer = engines.ours("gpt2")
    expected = tokenizer.encode_batch(TEXTS, threads=2).tolist()
    stop = threading.Event()

    def keep_busy():
        while not stop.is_set():
            tokenizer.encode_batch(TEXTS, threads=2)

    busy = threading.Thread(target=keep_busy)
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=check_batch, args=(tokenizer, expected), daemon=True) for _ in range(5)]
    children[0].start()
    busy.start()
    for child in children[1:]:
        child.start()
    stop.set()
    busy.join()
    for child in children:
        child.join(600)
    assert [child.exitcode for child in children] == [0] * 5


def test_a_pickle_is_small_and_needs_no_file_or_cache(tmp_path, monkeypatch):
    tokenizer = engines.ours("roberta")
    assert len(pickle.dumps(tokenizer)) < os.path.getsize(tokenizer.source) / 2
    assert copy.deepcopy(tokenizer) is tokenizer
    monkeypatch.setenv("ANYTOK_CACHE", str(tmp_path))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(type(tokenizer).encode, (tokenizer, "<s>a <mask></s>")) == [0, 0, 102, 50264, 2, 2]
    assert pickle.loads(pickle.dumps(tokenizer)).spec == tokenizer.spec


@on_linux
@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("gpt2", "tok.encode_batch([text] * 10_000, threads=1)"),
        ("gpt2", "tok.encode_batch([text] * 10_000, threads=3)"),
        ("gpt2", "tok.encode_batch(['ab' * 5_000_000] * 30, threads=2)"),
        ("t5", "tok.encode_batch(['ab' * 5_000_000] * 30, threads=1)"),
    ],
)
def test_a_signal_ends_a_long_call(name, call):
    body = f"""
        import signal, threading, traceback
        text = "word after word " * 100_000
        before = tok.encode(text[:99])

        def interrupt(number, frame):
            # Starting and joining a thread run Python code, which would take the signal without the kernel's help.
            if any(each.f_code.co_filename == threading.__file__ for each, _ in traceback.walk_stack(frame)):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
            else:
                raise KeyboardInterrupt

        signal.signal(signal.SIGVTALRM, interrupt)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.3)  # in processor time, which other programs don't use up
        try:
            {call}
        except KeyboardInterrupt as error:
            # A signal that waited for the call to return would be raised outside the kernel.
            frames = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
            print("interrupted", "kernel" in frames[-2] and tok.encode(text[:99]) == before)
    """
    assert run_program(name, body) == ["interrupted", "True"]


@on_linux
@measures_memory
@pytest.mark.parametrize(
    "call", ["tok.encode('k' * 20_000_000)", "tok.encode_batch([text] * 999)", "tok.encode_with_offsets(text * 30)"]
)
def test_running_out_of_memory_raises(call):
    body = f"""
        import resource
        text = "a b " * 250_000
        tok.encode_batch([text]), tok.encode_with_offsets("a")
        resource.setrlimit(resource.RLIMIT_AS, (int(resident_mb(0) + 150) << 20, -1))
        try:
            {call}
        except MemoryError:
            print("raised", *tok.encode("Hello world"))
    """
    assert run_program("gpt2", body) == ["raised", "15496", "995"]


@on_linux
@measures_memory
@pytest.mark.parametrize("name", ["gpt2", "llama-2", "t5"])
def test_memory_levels_off_under_endless_distinct_words(name):
    body = """
        letters = str.maketrans("0123456789", "etaoinshrd")
        for turn in range(12):
            words = (f"{turn * 50_000 + n}" * (1 + n % 4) for n in range(50_000))
            tok.encode_batch([" ".join(words).translate(letters)], threads=1)
            print(resident_mb())
    """
    sizes = list(map(float, run_program(name, body, ANYTOK_MEMORY_CACHE_MB="3")))
    assert sizes[-1] < sizes[3] + 8


@on_linux
@measures_memory
def test_memory_levels_off_under_documents_that_no_step_splits():
    body = """
        for turn in range(12):
            for n in range(50):
                tok.count(f"{turn} {n} " + "moss 47 " * 8000)
            print(resident_mb())
    """
    sizes = list(map(float, run_program("llama-2", body, ANYTOK_MEMORY_CACHE_MB="3")))
    assert sizes[-1] < sizes[3] + 8


@on_linux
@measures_memory
def test_memory_levels_off_under_short_lived_threads_and_tokenizers():
    body = """
        import threading
        text = " ".join(map(str, range(3000)))
        for turn in range(300):
            for use in (tok.encode, anytok.load(tok.source).encode_with_offsets):
                thread = threading.Thread(target=use, args=(text,))
                thread.start()
                thread.join()
            print(resident_mb())
    """
    sizes = list(map(float, run_program("bert", body)))
    assert sizes[-1] < sizes[50] + 8


def test_an_interrupt_while_a_thread_starts_leaves_none_at_work(monkeypatch):
    """The texts are freed as the call ends, and the checked build catches a thread that reads them later."""
    tokenizer, started = engines.ours("gpt2"), []

    def start_and_interrupt(work, arguments):
        started.append(threading.Thread(target=work, args=arguments))
        started[0].start()
        raise KeyboardInterrupt

    monkeypatch.setattr("_thread.start_new_thread", start_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        tokenizer.encode_batch((letters * 200_000 for letters in ["ab", "cd", "ef", "gh"]), threads=2)
    started[0].join()
    assert tokenizer.encode("Hello world") == [15496, 995]


def test_many_processes_fill_the_disk_cache_at_once(tmp_path):
    (tmp_path / "vocab.txt").write_text("\n".join(["[UNK]", "[CLS]", "[SEP]", *map(str, range(3000))]))
    program = f"""
        import anytok, anytok.compiler
        print(flush=True), input()
        print(*anytok.load({str(tmp_path / "vocab.txt")!r}).encode("7 2999"))
    """
    command = [sys.executable, "-c", textwrap.dedent(program)]
    options = {"env": os.environ | {"ANYTOK_CACHE": str(tmp_path / "cache")}, "text": True}
    children = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) for _ in range(8)]
    for child in children:
        child.stdout.readline()
    for child in children:
        print(file=child.stdin, flush=True)
    assert [child.communicate()[0] for child in children] == ["1 10 3002 2\n"] * 8
    (entry,) = (tmp_path / "cache").iterdir()
    written = entry.stat().st_ino
    assert subprocess.run(command, input="\n", capture_output=True, check=True, **options).stdout == "\n1 10 3002 2\n"
    assert entry.stat().st_ino == written
