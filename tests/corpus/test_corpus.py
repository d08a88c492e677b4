"""What goes in and what comes out."""

import gzip
import json
import os
import random
import zipfile
from codecs import BOM_UTF8
from hashlib import sha256

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shards
import zoo

import anytok
from anytok import TokenizerError, limits
from anytok.cli import main
from anytok.corpus import count_tokens, read_manifest, write_shards
from anytok.corpus.reading import records

DOCUMENTS = shards.texts(200)
CLEAN = shards.jsonl(DOCUMENTS)


@pytest.fixture
def run(tmp_path):
    """Writes the files into a folder, and shards all that it has, in order of name, into `run.output`."""

    def run(files, tokenizer=None, **options):
        for name, content in files.items():
            (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "in" / name).write_bytes(content)
        return write_shards(sorted((tmp_path / "in").iterdir()), tokenizer or shards.tokenizer(), run.output, **options)

    run.output = tmp_path / "out"
    return run


def parquet(column, **options):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"meta": [{"text": 1}] * len(column), "text": column}), sink, **options)
    return sink.getvalue().to_pybytes()


def reordered(text):
    return json.dumps({"id": [None, 1.5][len(text) % 2], "meta": {"text": 7}, "text": text}).encode() + b"\n"


@pytest.mark.parametrize("format", ["megatron", "datatrove", "parquet"])
def test_each_document_is_its_ids_and_eos(run, format):
    manifest = run({"a.jsonl": CLEAN}, format=format, shard_size=3000)
    rows = shards.expected(DOCUMENTS)
    assert shards.read(run.output) == rows
    assert (manifest.documents, manifest.tokens) == (len(rows), sum(map(len, rows)))
    assert len(manifest.shards) > 10


def test_nanogpt_is_bare_uint16(run):
    run({"a.jsonl": CLEAN}, format="nanogpt", shard_size=9000)
    joined = b"".join(path.read_bytes() for path in sorted(run.output.glob("*.bin")))
    assert np.frombuffer(joined, "<u2").tolist() == [id_ for row in shards.expected(DOCUMENTS) for id_ in row]


def test_a_narrow_format_is_refused(run):
    wide = shards.tokenizer().with_tokens([f"<{number}>" for number in range(65537 - 50257)], special=True)
    with pytest.raises(anytok.UnsupportedError, match="holds 65,536 different ids, but this tokenizer has 65,537"):
        run({"a.jsonl": CLEAN}, wide, format="nanogpt")
    assert not run.output.exists()
    run({}, wide, format="datatrove", suffix=[65536])
    assert shards.read(run.output) == shards.expected(DOCUMENTS, suffix=[65536])


SAVED_AS = {
    "bom.jsonl": BOM_UTF8 + CLEAN,
    "joined.jsonl": BOM_UTF8 + shards.jsonl(DOCUMENTS[:9]) + BOM_UTF8 + shards.jsonl(DOCUMENTS[9:]),
    "crlf.jsonl": CLEAN.replace(b"\n", b"\r\n"),
    "blank.jsonl": b"\n" + CLEAN.replace(b"\n", b"\n\r\n \t \n"),
    "unended.json": CLEAN[:-1],
    "reordered.ndjson": b"".join(map(reordered, DOCUMENTS)),
    "odd [1] *::'\n.JSONL": CLEAN,
    "members.jsonl.gz": gzip.compress(BOM_UTF8 + CLEAN[:999]) + gzip.compress(CLEAN[999:]),
    "frames.jsonl.zst": b"".join(pa.compress(part, "zstd", asbytes=True) for part in (CLEAN[:999], CLEAN[999:])),
    "groups.parquet": parquet(DOCUMENTS, row_group_size=7),
    "large.parquet": parquet(pa.array(DOCUMENTS, pa.large_string())),
    "dictionary.parquet": parquet(pa.array(DOCUMENTS).dictionary_encode()),
}


@pytest.mark.parametrize("shard_size", [4000, 1 << 20])
@pytest.mark.parametrize("name", SAVED_AS)
def test_files_as_they_are_saved(run, name, shard_size):
    manifest = run({name: SAVED_AS[name]}, shard_size=shard_size)
    assert shards.read(run.output) == shards.expected(DOCUMENTS)
    assert (len(manifest.shards) > 4) == (shard_size == 4000)


@pytest.mark.parametrize("name", ["bom.jsonl", "crlf.jsonl", "reordered.ndjson", "members.jsonl.gz", "groups.parquet"])
def test_ordinary_files_make_no_strings(run, name, monkeypatch):
    monkeypatch.delattr(records, "_each")
    assert run({name: SAVED_AS[name]}, shard_size=9000).documents == len(DOCUMENTS)


def test_large_plain_and_parquet_files_divide_into_units(run):
    manifest = run({name: SAVED_AS[name] for name in ("bom.jsonl", "groups.parquet")}, shard_size=9000)
    for index in (0, 1):
        assert len({shard.unit for shard in manifest.shards if shard.inputs[0].input == index}) > 2


def test_a_division_at_any_byte_loses_no_line(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(BOM_UTF8 + b"\n" + shards.jsonl(["a", "", "b c"]).replace(b"\n", b"\r\n")[:-2])
    for size in range(1, 55, 2):
        write_shards(tmp_path / "a.jsonl", shards.tokenizer(), tmp_path / str(size), shard_size=size)
        assert shards.read(tmp_path / str(size)) == shards.expected(["a", "", "b c"])


TEXT_FILES = {"a.txt": BOM_UTF8 + b"one\r\n\r\ntwo\r\n", "c.txt.gz": gzip.compress("é\n three".encode())}


@pytest.mark.parametrize(
    ("lines", "documents"), [(False, ["one\r\n\r\ntwo\r\n", "é\n three"]), (True, ["one", "two", "é", " three"])]
)
def test_text_files(run, lines, documents):
    run(TEXT_FILES, lines=lines)
    assert shards.read(run.output) == shards.expected(documents)


@pytest.mark.parametrize("encoding", ["utf-16", "UTF-16LE", "utf-32", "gb18030"])
def test_other_encodings(run, encoding):
    content = CLEAN.decode().encode(encoding)
    files = {"a.jsonl": content, "b.jsonl.gz": gzip.compress(content), "c.txt": "é\r\n".encode(encoding)}
    run(files, encoding=encoding, shard_size=4000)
    assert shards.read(run.output) == shards.expected([*DOCUMENTS, *DOCUMENTS, "é\r\n"])
    with pytest.raises(TokenizerError, match="option encoding has changed"):
        run({}, shard_size=4000)


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        (b"a\x81", "cp1252", r"cannot decode .*a\.txt.*--encoding"),
        ("ab".encode("utf-16")[:-1], "utf-16", r"cannot decode .*a\.txt.*--encoding"),
        ("ab".encode("utf-16"), "cp1252", "is UTF-16"),
        (b"a", "base64", "not a text encoding"),
    ],
)
def test_a_wrong_encoding_is_named(run, content, encoding, message):
    with pytest.raises(TokenizerError, match=message):
        run({"a.txt": content}, encoding=encoding, skip_bad=True)


@pytest.mark.parametrize(
    ("size", "expected"), [("500MB", 500_000_000), ("1.5 KiB", 1536), (np.int64(9), 9), (1e3, 1000)]
)
def test_a_shard_size_is_a_number_or_has_a_unit(run, size, expected):
    assert run({"a.txt": b"a"}, shard_size=size).options.shard_size == expected


@pytest.mark.parametrize("size", ["lots", "0MB", -1, None, float("nan"), "9" * 400])
def test_any_other_shard_size_is_refused(run, size):
    with pytest.raises(TokenizerError, match="such as 500MB"):
        run({"a.txt": b"a"}, shard_size=size)


def test_a_resaved_manifest_opens_and_a_missing_one_is_named(run):
    with pytest.raises(TokenizerError, match=r"manifest\.json \(No such file"):
        read_manifest(run.output)
    manifest = run({"a.txt": b"a"})
    (run.output / "manifest.json").write_bytes(BOM_UTF8 + manifest.to_json().replace(b"\n", b"\r\n"))
    assert read_manifest(run.output) == manifest


def test_globs_folders_links_and_urls_keep_their_order(tmp_path):
    for name in ["d/b.txt", "d/a/z.txt", "d/.hidden.txt", "d/README.md", "g2.txt", "g1.txt", ".g.txt", "e/[x].txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "d/c").symlink_to(tmp_path / "e")
    (tmp_path / "d/d.txt").symlink_to(tmp_path / "g2.txt")
    with zipfile.ZipFile(tmp_path / "z.zip", "w") as archive:
        archive.writestr("b.jsonl", CLEAN)
        archive.writestr("a.jsonl", shards.jsonl(["zipped"]))
    inputs = [tmp_path / "*.txt", tmp_path / "d", tmp_path / "e/[x].txt", f"zip://*::file://{tmp_path}/z.zip"]
    for _ in range(2):
        write_shards(inputs, shards.tokenizer(), tmp_path / "d/out", shard_size=5000)
    names = ["g1.txt", "g2.txt", "d/a/z.txt", "d/b.txt", "e/[x].txt", "zipped"]
    assert shards.read(tmp_path / "d/out") == shards.expected(names + DOCUMENTS)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl.rar", b"?", "does not say that it is JSON"),
        ("a.jsonl", CLEAN.decode().encode("utf-16"), "UTF-16.*--encoding"),
        ("a.txt", b"caf\xe9", "not UTF-8.*--encoding"),
        ("a.jsonl", b'[{"text": "a"}]', "JSON array.*--input-format json"),
        ("a.jsonl", gzip.compress(CLEAN), "is compressed, but"),
        ("a.jsonl.gz", gzip.compress(CLEAN)[:-20], "cannot read"),
        ("a.jsonl.gz", CLEAN, "cannot read"),
        ("a.jsonl.zst", pa.compress(CLEAN, "zstd", asbytes=True)[:-20], "cannot read"),
        ("a.parquet", parquet(["a"])[:-9], "cannot read"),
        ("a.parquet", parquet([1]), "holds int64"),
        ("a.jsonl", b'{"content": "a"}\n', r"every record is bad.*no field 'text'.*'content'"),
        *[
            (name, b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull")
            for name in ("a.txt", "a.parquet", "a.jsonl.gz")
        ],
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_never_skipped(run, name, content, message):
    with pytest.raises(TokenizerError, match=message) as caught:
        run({name: content}, skip_bad=True)
    assert name in str(caught.value) and "\n" not in str(caught.value)


BAD_LINES = [
    *(b"null", b"7", b"[]", b"{}", b'{"text": null}', b'{"text": 5}', b'{"text": ["a"]}', b'{"text": "cut'),
    *(b'{"text": "\xff"}', b'{"text": "a"} {"text": "b"}', b'{"text": "a"},', b'{"text": "a\tb"}', b"[" * 100_000),
]


@pytest.mark.parametrize("bad", BAD_LINES, ids=lambda line: repr(line[:20]))
def test_a_bad_record_stops_the_run_or_is_listed(run, bad):
    files = {"a.jsonl": shards.jsonl(DOCUMENTS[:150]) + b"\n" + bad + b"\n" + shards.jsonl(DOCUMENTS[150:])}
    with pytest.raises(TokenizerError, match=r"a\.jsonl, line 152: .*--skip-bad"):
        run(files, shard_size=9000)
    assert not read_manifest(run.output).complete
    manifest = run({}, shard_size=9000, skip_bad=True)
    assert [(os.path.basename(record.file), record.line) for record in manifest.skipped] == [("a.jsonl", 152)]
    assert shards.read(run.output) == shards.expected(DOCUMENTS)


def test_bad_rows_and_bad_text(run, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 300)
    files = {
        "a.parquet": parquet([b"a", b"b", None, b"\xff", b"c"], row_group_size=2),
        "b.txt": b"one\ntwo\n\xe9\n",
        "c.jsonl": shards.jsonl(["d", "x" * 900, "e"]) + b"?",
    }
    manifest = run(files, skip_bad=True, shard_size=50)
    assert [(record.input, record.line) for record in manifest.skipped] == [(0, 3), (0, 4), (1, 3), (2, 2), (2, 4)]
    assert shards.read(run.output) == shards.expected(list("abcde"))


def test_lone_surrogates_are_replaced(run):
    run({"a.jsonl": rb'{"text": "a\ud800b"}', "b.jsonl": rb'{"text": "a\udc00b"}'})
    assert shards.read(run.output) == shards.expected(["a\ufffdb"] * 2)


def test_a_record_means_the_same_whatever_its_neighbours(tmp_path):
    """A block with a bad record is parsed by other code."""
    pick = random.Random(0)
    line = rb'{"id": -1.5e3, "m": {"a": [true, "\u00e9"]}, "text": "x\n\ud83d\ude42 y"}'
    for number in range(400):
        at = pick.randrange(len(line))
        odd = line[:at] + pick.choice([b"", *(bytes([byte]) for byte in b'"\\,:{}[] 0\xff\xc3\0\r')]) + line[at + 1 :]
        for name, content in (("alone", line + b"\n" + odd), ("beside", line + b"\n" + odd + b"\n?")):
            (tmp_path / name).mkdir(exist_ok=True)
            (tmp_path / name / f"{number}.jsonl").write_bytes(content)
    for name in ("alone", "beside"):
        write_shards(tmp_path / name, shards.tokenizer(), tmp_path / f"{name}-out", skip_bad=True)
    assert shards.read(tmp_path / "alone-out") == shards.read(tmp_path / "beside-out")


@pytest.mark.parametrize(("name", "end"), [("t5", "</s>"), ("bert", "[SEP]"), ("gpt2", "<end>")])
def test_no_text_spells_a_separator(run, name, end):
    tokenizer = shards.tokenizer(name)
    tokenizer = tokenizer if end in tokenizer.vocabulary else tokenizer.with_tokens([end])
    files = {"a.jsonl": shards.jsonl([end, f"a{end}b {end}\n{end}", "plain <words>"])}
    run(files, tokenizer, prefix=[], suffix=[end], allow_loss=True)
    rows, end_id = shards.read(run.output), tokenizer.token_to_id(end)
    assert [row.index(end_id) for row in rows] == [len(row) - 1 for row in rows]
    assert len(rows[0]) > 2
    assert rows[2:] == shards.expected(["plain <words>"], name, suffix=[end_id])


def test_a_tokenizer_without_eos_needs_a_suffix(run):
    with pytest.raises(TokenizerError, match=r"no EOS token.*--suffix"):
        run({"a.jsonl": CLEAN}, shards.tokenizer().with_roles(eos=None))


def test_the_manifest_describes_each_shard(run):
    run({"a.jsonl": CLEAN, "b.jsonl.gz": gzip.compress(CLEAN)}, shard_size=9000)
    manifest = json.loads((run.output / "manifest.json").read_bytes())
    assert (manifest["version"], manifest["complete"]) == (2, True)
    assert manifest["tokenizer"]["fingerprint"] == shards.tokenizer().fingerprint
    files = shards.contents(run.output)
    lines = []
    for shard in manifest["shards"]:
        own = [(span["input"], line) for span in shard["inputs"] for line in range(span["first"], span["last"] + 1)]
        assert len(own) == shard["documents"]
        assert shard["files"][0]["size"] == 2 * shard["tokens"]
        lines += own
        for file in shard["files"]:
            assert sha256(files.pop(file["name"])).hexdigest() == file["sha256"]
    assert lines == [(index, line + 1) for index in (0, 1) for line in range(len(DOCUMENTS))]
    assert list(files) == ["manifest.json"]


def test_the_command(tmp_path, capsys):
    (tmp_path / "data").write_text('{"body": "Hello"}\n?\n{"body": ""}', encoding="utf-16")
    command = ["corpus", str(tmp_path / "data"), "-t", str(zoo.folder("gpt2")), "--field", "body", "--skip-bad"]
    command += ["--input-format", "jsonl", "--prefix", "bos", "--prefix", "13", "--prefix", "a", "--no-suffix"]
    command += ["--encoding", "utf-16"]
    assert main([*command, "-o", str(tmp_path / "out"), "--format", "parquet", "--progress"]) == 0
    output = capsys.readouterr()
    assert output.out.startswith("2 documents, 7 tokens, 1 shard\n")
    assert "100%" in output.err and "B/s" in output.err and "left out: 1" in output.err
    assert shards.read(tmp_path / "out") == [[50256, 13, 64, 15496], [50256, 13, 64]]
    assert main([*command, "--count-only", "--json"]) == 0
    totals = json.loads(capsys.readouterr().out)
    assert (totals["documents"], totals["tokens"], totals["skipped"][0]["line"]) == (2, 7, 2)


def test_no_password_is_shown(monkeypatch):
    def refuse(url):
        raise OSError(f"403 for {url}")

    monkeypatch.setattr("fsspec.url_to_fs", refuse)
    with pytest.raises(TokenizerError) as caught:
        count_tokens("https://user:secret@host.invalid/a.jsonl?signature=secret", shards.tokenizer())
    assert str(caught.value).count("https://host.invalid/a.jsonl") == 2 and "secret" not in str(caught.value)
