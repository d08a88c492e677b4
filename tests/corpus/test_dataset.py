"""The one reader: which files it finds, and what it makes of each as people save them."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import pickle
import random
import sys
from codecs import BOM_UTF8
from importlib import import_module
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shards

from anytok import TokenizerError
from anytok.corpus import Dataset, count_tokens
from anytok.corpus.reading import records

zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
DOCUMENTS = [text for text in shards.texts(60) if text.strip()] + ["a,b;c\td", "007", "NA", "=1+1"]
ROWS = [{"id": number, "text": text} for number, text in enumerate(DOCUMENTS)]
CLEAN = shards.jsonl(DOCUMENTS)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)
    return list(files)


def table(header=("id", "text"), above="", **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **dialect)
    writer.writerows([header, *([row.get(name.strip().lower(), "") for name in header] for row in ROWS)])
    return (above + text.getvalue()).encode()


def arrow(rows, start=pa.ipc.new_stream):
    content, sink = pa.Table.from_pylist(rows), io.BytesIO()
    with start(sink, content.schema) as writer:
        writer.write_table(content, 7)
    return sink.getvalue()


def parquet(rows):
    return arrow(rows, pq.ParquetWriter)


def long_window(content):
    """A frame that does not know its size, and so declares the whole window, as `zstd --long=31` does in a pipe."""
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 12})
    frame = bytearray(compressor.compress(content) + compressor.flush())
    frame[5] = (31 - 10) << 3
    with pytest.raises(zstd.ZstdError, match="too much memory"):
        zstd.ZstdDecompressor().decompress(frame, 10)
    return bytes(frame)


SAVED_AS = {
    "cr.jsonl": CLEAN.replace(b"\n", b"\r"),
    "a.jsonl.xz": lzma.compress(CLEAN[:99]) + lzma.compress(CLEAN[99:]),
    "a.jsonl.bz2": bz2.compress(CLEAN[:99]) + bz2.compress(CLEAN[99:]),
    "long.jsonl.zst": long_window(CLEAN),
    "array.json": json.dumps(ROWS).encode(),
    "windows.json": BOM_UTF8 + b"\r\n" + json.dumps(ROWS, indent=2).encode().replace(b"\n", b"\r\n"),
    "joined.json.gz": gzip.compress(json.dumps(ROWS[:9]).encode() + b"\n[]" + json.dumps(ROWS[9:]).encode()),
    "jq.json": "\n".join(json.dumps(row, indent=2) for row in ROWS).encode(),
    "a.csv": table(),
    "excel.CSV": BOM_UTF8 + table(("text", "id")) + b",\r\n\r\n",
    "semicolons.csv": table(delimiter=";"),
    "named.csv": table(above="sep=|\r\n", delimiter="|"),
    "titled.csv": table(above="Reviews,\r\n\r\n"),
    "spaced.csv": table(("ID", " Text ", "")),
    "one.csv.gz": gzip.compress(table(("text",), quoting=csv.QUOTE_ALL, lineterminator="\r")),
    "roomy.csv": table(quoting=csv.QUOTE_ALL).replace(b'"id","', b'"id", "').replace(b'"0","', b'"0", "'),
    "a.tsv": table(delimiter="\t"),
    "stream.arrow": arrow(ROWS),
    "file.feather": arrow(ROWS, pa.ipc.new_file),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_each_format_gives_the_same_documents(name):
    assert list(Dataset(save({name: SAVED_AS[name]}))) == DOCUMENTS
    totals = count_tokens(name, shards.tokenizer(), shard_size=500)
    assert totals.tokens == sum(map(len, shards.expected(DOCUMENTS)))


@pytest.mark.parametrize("name", ["windows.json", "a.tsv"])
def test_unicode_text_of_windows_is_named_and_then_read(name):
    save({name: SAVED_AS[name].decode("utf-8-sig").encode("utf-16")})
    with pytest.raises(TokenizerError, match="--encoding utf-16"):
        list(Dataset(name))
    assert list(Dataset(name, encoding="utf-16")) == DOCUMENTS


def test_a_json_array_may_be_cut_anywhere_by_the_reading():
    rows = [{"text": "x" * number + 'é\\"]', "n": 10**number} for number in range(700)]
    save({"a.json": json.dumps([*rows, 1234567] * 3).encode()})
    data = Dataset("a.json", skip_bad=True)
    assert list(data) == [row["text"] for row in rows] * 3
    assert [bad.line for bad in data.skipped] == [701, 1402, 2103]


def test_any_line_ends_and_any_division_give_each_line_once():
    pick = random.Random(0)
    for _ in range(30):
        content = "".join(pick.choices(["a", "bé", "\r", "\n", "\r\n"], k=30))
        data = Dataset(save({"a.txt": f"{content}z".encode()}), lines=True)
        expected = list(filter(None, f"{content}z".splitlines()))
        for size in (1, 2, 3, 7, 99):
            units = pickle.loads(pickle.dumps(data.units(size)))
            assert [text for unit in units for texts in data.batches(unit) for text in texts.strings()] == expected


def test_a_bad_line_in_a_later_unit_has_its_own_number():
    data = Dataset(save({"a.jsonl": CLEAN + b"?\n"}))
    with pytest.raises(TokenizerError, match=f"line {len(DOCUMENTS) + 1}:"):
        list(data.batches(data.units(1000)[-1]))


NESTED = [{"a": {"n": 1, "b": {"c": text}}, "list": [{"c": text}]} for text in DOCUMENTS]


@pytest.mark.parametrize("field", ["a.b.c", "list.0.c"])
@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.parquet", "a.arrow"])
def test_nested_fields(name, field, monkeypatch):
    rows = "\n".join(map(json.dumps, NESTED)).encode(), json.dumps(NESTED).encode(), parquet(NESTED), arrow(NESTED)
    save(dict(zip(["a.jsonl", "a.json", "a.parquet", "a.arrow"], rows, strict=True)))
    with pytest.raises(TokenizerError, match=r"'a\.x'.*'b'"):
        list(Dataset(name, field="a.x"))
    if field == "a.b.c" and name != "a.json":
        monkeypatch.delattr(records, "_each")
    assert list(Dataset(name, field=field)) == DOCUMENTS


def test_a_field_with_a_dot_in_its_name_goes_first_and_a_null_struct_is_bad():
    rows = [{"a.b": "flat", "a": {"b": "nested"}}]
    assert (
        list(Dataset(save({"a.jsonl": json.dumps(rows[0]).encode(), "a.parquet": parquet(rows)}), field="a.b"))
        == ["flat"] * 2
    )
    with pytest.raises(TokenizerError, match="row 2: its text is null"):
        list(Dataset(save({"b.parquet": parquet([{"a": {"b": "x"}}, {"a": None}])}), field="a.b"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"id,body\n1,text\n", "no column 'text'.*id,body"),
        ("a.csv", b"body\none\ntext\ntwo\n", "no column 'text'"),
        ("a.csv", b"text,text\na,b\n", "several columns"),
        ("a.csv", b"text\none\ntwo, three\n", "row 3: it has 2 cells.*--input-format tsv"),
        ("a.csv", b"text,id\none\ntwo,2\n", "row 2: it has 1 cells"),
        ("a.csv", b'text\n"one\ntwo\n', "row 2: its quotes"),
        ("a.tsv", b'text\n"Hi," she said\n', "row 2: its quotes.*plain-tsv"),
        ("a.tsv", b'id\ttext\n1\t"Open\n2\tsize 5"\n', "row 2: either.*csv.*plain-tsv"),
        ("a.csv", b"id,text,n\n1,one,5\nTotal,,5\n", "row 3: its 'text' is empty"),
        ("a.csv", b"text\ncaf\xe9\n", "--encoding"),
        ("a.csv", b"PK\x03\x04", "workbook"),
        ("a.json", b'[{"text": "a"},\n{"text": "b"}', "line 2: it is not JSON"),
        ("a.json", b'[{"text": "a"},\n{"text": "b', "line 2: it is not JSON"),
        ("a.json", b'[{"text": "a"}, null]', "record 2: it is null"),
        ("a.arrow", arrow(ROWS)[:-200], "cannot read"),
        ("a.jsonl.xz", lzma.compress(CLEAN)[:-9], "cannot read"),
        ("a.jsonl.bz2", bz2.compress(CLEAN)[:-9], "cannot read"),
        ("a.txt", "Привет".encode("utf-16-le"), "UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_ambiguous_or_damaged_is_named(name, content, message):
    with pytest.raises(TokenizerError, match=message):
        list(Dataset(save({name: content})))


def test_quotes_are_text_in_plain_tsv():
    texts = ['"Hi," she said', '"Whole"', '"Open', 'shut"']
    save({"a.tsv": "".join(f"{text}\t1\r\n" for text in ["text", *texts]).encode()})
    assert list(Dataset("a.tsv", input_format="plain-tsv")) == texts


def test_one_column_with_bare_commas():
    save({"a.csv": b'text\r\na, b\r\n"c; d"\r\n'})
    assert list(Dataset("a.csv", input_format="tsv")) == ["a, b", "c; d"]


def test_a_space_after_each_separator_is_no_part_of_the_text():
    save({"a.csv": b'id, text, n\n1,"a, b", 5\n2, c, 6\n3, "d, e", 7\n'})
    assert list(Dataset("a.csv")) == ["a, b", "c", "d, e"]


def count(inputs, **options):
    return count_tokens(inputs, shards.tokenizer(), **options).documents


def read(inputs, **options):
    return len(list(Dataset(inputs, **options)))


@pytest.mark.parametrize("documents", [count, read])
def test_an_option_that_no_file_has_a_use_for_is_refused(documents):
    inputs = save({"a.jsonl": b'{"body": "a"}', "a.txt": b"a\nb", "a.parquet": parquet([{"body": "a"}])})
    options = [{"lines": True}, {"field": "text"}, {"encoding": "cp1252"}]
    for name, option in zip(inputs, options, strict=True):
        with pytest.raises(TokenizerError, match=f"--{min(option)}"):
            documents(name, **{"field": "body"} | option)
    assert documents(inputs, lines=True, field="body", encoding="cp1252") == 4


EMPTY = {"e.jsonl": b"", "f.jsonl": b"\r\n", "e.txt": b"", "e.csv": b"text\n", "e.json": b"[]", "e.parquet": b""}


@pytest.mark.parametrize("documents", [count, read])
@pytest.mark.parametrize("name", EMPTY)
def test_an_empty_file_stops_the_run(documents, name):
    inputs = save({"a.jsonl": CLEAN, name: EMPTY[name]})
    with pytest.raises(TokenizerError, match=f"{name} is empty"):
        documents(inputs)
    assert documents(inputs, skip_bad=True) == len(DOCUMENTS)
    with pytest.raises(TokenizerError, match="no document"):
        documents(name, skip_bad=True)


@pytest.mark.parametrize("documents", [count, read])
def test_a_whole_file_is_never_skipped(documents):
    with pytest.raises(TokenizerError, match=r"every record is bad.*b\.jsonl"):
        documents(save({"a.jsonl": CLEAN, "b.jsonl": b'{"content": "a"}\n'}), skip_bad=True)


@pytest.mark.parametrize("documents", [count, read])
@pytest.mark.parametrize(
    "inputs", ["data/**", "data/**/*", "data", ["data", "data/en/2024/a.jsonl"], ["data/en", "./data/en/../en"]]
)
def test_a_file_counts_once(documents, inputs):
    save({"data/en/2024/a.jsonl": shards.jsonl(["one"]), "data/README.md": b"About"})
    assert documents(inputs) == 1
    if inputs == "data":
        os.symlink("en", "data/latest")
        os.symlink("..", "data/en/up")
        os.link("data/en/2024/a.jsonl", "data/b.jsonl")
        assert documents(inputs) == 1


@pytest.mark.parametrize("inputs", ["data", "data/*"])
@pytest.mark.parametrize("stray", ["notes.txt", "CHANGELOG.md", "a.parquet", "a.jsonl.gz"])
def test_a_folder_of_mixed_kinds_is_ambiguous(inputs, stray):
    save({"data/a.jsonl": CLEAN, f"data/{stray}": b"stray"})
    with pytest.raises(TokenizerError, match=f"{stray}.*name those to read"):
        Dataset(inputs)
    assert list(Dataset("data/**/*.jsonl")) == DOCUMENTS


@pytest.mark.parametrize("inputs", ["data", "data/**/*.csv"])
def test_what_programs_leave_behind_is_passed_over(inputs):
    save({"data/a.csv": table(), "data/~$a.csv": b"lock", "data/__MACOSX/a.csv": b"fork", "data/.a.csv": b"?"})
    assert list(Dataset(inputs)) == DOCUMENTS


@pytest.mark.parametrize("documents", [count, read])
def test_a_folder_as_spark_leaves_it(documents):
    save({"d/part-0.parquet": parquet(ROWS), "d/_temporary/0/part-0.parquet": parquet(ROWS), "d/_started_1": b""})
    pq.write_table(pa.Table.from_pylist(ROWS)[:0], "d/part-1.parquet")
    assert documents("d") == len(ROWS)
    with pytest.raises(TokenizerError, match="no document"):
        documents("d/part-1.parquet")


@pytest.mark.parametrize("names", [("train", "test"), ("train-00-of-01", "validation-00"), ("Train/0", "dev/0")])
def test_a_folder_of_several_splits_is_ambiguous(names):
    files = save({f"my-test/{name}.jsonl": b'{"text": "a"}' for name in names})
    for inputs in ("my-test", "my-test/**/*.jsonl"):
        with pytest.raises(TokenizerError, match="several splits"):
            Dataset(inputs)
    assert read(files) == 2
    save({"my-test/bus.jsonl": b'{"text": "a"}'})
    assert read("my-test") == 3


def test_a_folder_as_datasets_saves_it():
    for split in ("train", "test"):
        state = json.dumps({"_data_files": [{"filename": "data-00000-of-00001.arrow"}]}).encode()
        beside = {"state.json": state, "dataset_info.json": b"{}", "cache-0123456789abcdef.arrow": arrow(ROWS)}
        beside["data-00000-of-00003.arrow"] = arrow([{"text": "of an earlier save"}])
        save(
            {
                f"d/{split}/{name}": content
                for name, content in (beside | {"data-00000-of-00001.arrow": arrow(ROWS)}).items()
            }
        )
    save({"d/dataset_dict.json": b"{}"})
    assert list(Dataset("d/train")) == list(Dataset("d/train/*.arrow")) == DOCUMENTS
    assert list(Dataset("d/train/data-00000-of-00003.arrow")) == ["of an earlier save"]
    with pytest.raises(TokenizerError, match=r"several splits \(test, train\)"):
        Dataset("d")
