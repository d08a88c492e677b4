"""Features are imported on first use, which may happen on many threads at once, or during a fork."""

import sys

import pytest
from programs import run_program

# Each import of a package pauses, which gives other threads the time to ask for the package's modules.
SLOW_PACKAGES = """
        import sys, threading, time

        entered = threading.Event()

        def pause(event, arguments):
            if event == "exec" and getattr(arguments[0], "co_filename", "").endswith("__init__.py"):
                entered.set()
                time.sleep(0.02)

        sys.addaudithook(pause)
"""


def test_first_calls_from_many_threads_at_once():
    body = """
        calls = [
            lambda: tok.chat([{"role": "user", "content": "Hi"}]),
            lambda: tok.prompt().add_text("Hi").ids,
            lambda: tok.with_tokens(["<new>"]),
            lambda: tok.spec,
            lambda: tok.token_to_id("a"),
            lambda: tok.fingerprint,
            lambda: tok("Hi"),
            lambda: tok.chunk("Hi", 5),
        ]
        start = threading.Barrier(len(calls))

        def run(call):
            start.wait()
            call()
            os.write(1, b"done ")

        for call in calls:
            threading.Thread(target=run, args=(call,)).start()
    """
    assert run_program("smollm2", SLOW_PACKAGES + body, numpy=False) == ["done"] * 8


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_child_that_is_forked_during_a_first_call_can_make_that_call():
    body = """
        import signal

        threading.Thread(target=tok.prompt).start()
        entered.wait()
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit(len(tok.prompt().add_text("a")) != 1)
        print(os.waitpid(child, 0)[1])
    """
    assert run_program("smollm2", SLOW_PACKAGES + body, numpy=False) == ["0"]


def test_numpy_starts_with_the_settings_of_its_host():
    body = """
        import sys
        sys.addaudithook(lambda event, arguments: event == "os.putenv" and b"THREAD" in arguments[0] and print("set"))
        print(tok.encode_batch(["a"]).ids[0])
    """
    assert run_program("gpt2", body, numpy=False) == ["64"]
