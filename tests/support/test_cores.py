"""How many threads are started, and what happens when none can be."""

import _thread

import engines
import pytest

import anytok
from anytok.support import cores

TEXT = "Many words, and more. " * 40_000


@pytest.fixture
def started(monkeypatch):
    threads, start = [], _thread.start_new_thread
    monkeypatch.setattr(_thread, "start_new_thread", lambda *arguments: threads.append(start(*arguments)))
    return threads


def test_where_no_thread_can_start_the_caller_does_the_work(monkeypatch):
    tok = engines.ours("gpt2")
    expected = tok.encode_batch([TEXT], threads=1).tolist()

    def refuse(*arguments):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(_thread, "start_new_thread", refuse)
    assert tok.encode_batch([TEXT], threads=4).tolist() == expected == [tok.encode(TEXT)]


@pytest.mark.parametrize(("cap", "helpers"), [("", 3), ("9", 3), ("2", 1), ("1", 0)])
def test_the_setting_caps_even_a_number_of_threads_that_is_asked_for(monkeypatch, started, cap, helpers):
    tok = engines.ours("gpt2")
    monkeypatch.setenv("ANYTOK_THREADS", cap)
    started.clear()
    tok.encode_batch([TEXT], threads=4)
    assert len(started) == helpers
    assert cores.available_cores() <= int(cap or 10**6)


@pytest.mark.parametrize("cap", ["0", "-1", "two", "1.5"])
def test_a_bad_setting_is_refused(monkeypatch, cap):
    monkeypatch.setenv("ANYTOK_THREADS", cap)
    with pytest.raises(anytok.TokenizerError, match="ANYTOK_THREADS"):
        cores.available_cores()


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "100000 100000\n"}, 1),
        ("0::/", {"cpu.max": "max 100000\n"}, None),
        ("0::/pod/app", {"pod/cpu.max": "250000 100000", "pod/app/cpu.max": "800000 100000"}, 3),
        (
            "4:cpu,cpuacct:/job\n3:memory:/",
            {"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            1,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
        ("", {}, None),
    ],
)
def test_a_containers_quota_counts(monkeypatch, tmp_path, groups, files, expected):
    for name, content in {"own": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(cores, "CGROUP_ROOT", str(tmp_path))
    monkeypatch.setattr(cores, "OWN_CGROUPS", str(tmp_path / "own"))
    monkeypatch.setattr(cores, "_quota", [])
    assert cores.cpu_quota() == expected
    assert cores.available_cores() <= (expected or 10**6)
