"""Attributes that are computed once hold no lock for a fork to inherit."""

import sys

import pytest
from programs import run_program


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_child_that_is_forked_while_words_are_found_can_find_them():
    body = """
        import signal, threading

        inside, forked, search = threading.Event(), threading.Event(), numpy.searchsorted

        def pause_once(*given, **options):
            if not inside.is_set():
                inside.set()
                forked.wait()
            return search(*given, **options)

        numpy.searchsorted = pause_once
        threading.Thread(target=lambda: tok.encode_with_offsets("one two").word_ids).start()
        inside.wait()
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit(tok.encode_with_offsets("one two").word_ids != [0, 1])
        forked.set()
        print(os.waitpid(child, 0)[1])
    """
    assert run_program("gpt2", body) == ["0"]
