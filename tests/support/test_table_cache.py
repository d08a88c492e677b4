import os
import random

import numpy as np
import pytest

import anytok
from anytok import limits
from anytok.support import table_cache

TABLES = {
    "a": b"abc",
    "deep": [1, 2.5, None, ("x", b"", {7: bytes(range(256)) * 9, "none": ()}), [True]],
    "text": "é\ud800",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ANYTOK_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def fail():
    raise AssertionError("built again")


def test_tables_come_back_the_same_whether_built_or_mapped():
    for build in (lambda: TABLES, fail):
        tables = table_cache.cached(b"key", build)
        assert tables == TABLES
        for leaf in (tables["a"], tables["deep"][3][2][7]):
            assert leaf.readonly
            assert np.frombuffer(leaf, np.uint8).ctypes.data % 64 == 0
    assert table_cache.get(b"another key") is None


def test_any_damage_is_noticed_and_repaired(folder):
    table_cache.put(b"key", TABLES)
    (entry,) = folder.iterdir()
    whole, rng = entry.read_bytes(), random.Random(0)
    flipped = [*range(40), *rng.sample(range(len(whole)), 60)]
    damages = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in flipped]
    for damaged in [*damages, b"", whole[:10], whole[:-1], whole + b"\0", bytes(len(whole))]:
        entry.write_bytes(damaged)
        assert table_cache.get(b"key") is None
        assert table_cache.cached(b"key", lambda: TABLES) == TABLES
        assert entry.read_bytes() == whole


def test_an_entry_under_another_name_is_not_used(folder):
    table_cache.put(b"one", {"n": 1})
    (first,) = folder.iterdir()
    table_cache.put(b"two", {"n": 2})
    (second,) = set(folder.iterdir()) - {first}
    first.replace(second)
    assert table_cache.get(b"two") is None


def test_an_unusable_folder_only_costs_time(folder):
    folder.write_text("a file is in the way")
    assert table_cache.cached(b"key", lambda: TABLES) == TABLES


def test_editing_the_code_makes_entries_stale(tmp_path, monkeypatch):
    source = tmp_path / "package" / "compiler" / "bpe.py"
    source.parent.mkdir(parents=True)
    source.write_text("1")
    monkeypatch.setattr(table_cache, "PACKAGE", str(tmp_path / "package"))
    monkeypatch.setattr(table_cache, "_code_identity", bytearray())
    table_cache.put(b"key", TABLES)
    table_cache._code_identity.clear()
    assert table_cache.get(b"key") == TABLES
    os.utime(source, (1, 1))
    table_cache._code_identity.clear()
    assert table_cache.get(b"key") is None


def test_the_least_recently_used_entries_go_first_and_other_files_stay(folder, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CACHE_BYTES", 3500)
    for age, key in enumerate([b"a", b"b", b"c"]):
        before = set(folder.glob("*"))
        table_cache.put(key, {"leaf": bytes(1000)})
        os.utime(*set(folder.glob("*")) - before, (age, age))
    (folder / "notes.txt").write_bytes(bytes(9000))
    table_cache.get(b"a")
    table_cache.put(b"d", {"leaf": bytes(1000)})
    assert [key for key in (b"a", b"b", b"c", b"d") if table_cache.get(key)] == [b"a", b"c", b"d"]
    assert (folder / "notes.txt").exists()


def test_the_kernel_and_the_compiler_count_as_code():
    stamped = {name for name, _, _ in table_cache._stamps(table_cache.PACKAGE)}
    assert {os.path.basename(anytok._kernel.__file__), "obstacles.py", "properties.json"} <= stamped
