"""Features are imported on first use, which may happen on many threads at once, or during a fork."""

import sys

import pytest
from programs import run_program

# An import of msgspec pauses once it has locked the package, so that other threads can ask for the package's modules.
SLOW_PACKAGE = """
        import importlib._bootstrap as machinery, threading, time

        entered, make_module = threading.Event(), machinery.module_from_spec

        def make_slowly(spec):
            if spec.name == "msgspec":
                entered.set()
                time.sleep(0.5)
            return make_module(spec)

        machinery.module_from_spec = make_slowly
"""


def test_first_calls_from_many_threads_at_once():
    body = """
        calls = [
            lambda: tok.spec,
            lambda: tok.chat([{"role": "user", "content": "Hi"}]),
            lambda: tok.prompt().add_text("Hi").ids,
            lambda: tok.with_tokens(["<new>"]),
            lambda: tok.token_to_id("a"),
            lambda: tok.fingerprint,
            lambda: tok("Hi"),
            lambda: tok.chunk("Hi", 5),
        ]

        def run(call):
            call()
            os.write(1, b"done ")

        for call in calls:
            threading.Thread(target=run, args=(call,)).start()
            assert entered.wait(60)
    """
    assert run_program("smollm2", SLOW_PACKAGE + body, numpy=False) == ["done"] * 8


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_child_that_is_forked_during_a_first_call_can_make_that_call():
    body = """
        import signal

        threading.Thread(target=tok.prompt).start()
        assert entered.wait(60)
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit(len(tok.prompt().add_text("a")) != 1)
        print(os.waitpid(child, 0)[1])
    """
    assert run_program("smollm2", SLOW_PACKAGE + body, numpy=False) == ["0"]


def test_numpy_starts_with_the_settings_of_its_host():
    body = """
        import sys
        sys.addaudithook(lambda event, arguments: event == "os.putenv" and b"THREAD" in arguments[0] and print("set"))
        print(tok.encode_batch(["a"]).ids[0])
    """
    assert run_program("gpt2", body, numpy=False) == ["64"]
