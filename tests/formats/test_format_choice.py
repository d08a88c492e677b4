"""`load` tells the formats apart by content, and names the file in each reader's errors."""

import re
from codecs import BOM_UTF8

import gguf_samples
import llama2c_samples
import pytest
import sentencepiece_samples
import tekken_samples
from format_tools import build

import anytok
from anytok.formats.gguf import reader as gguf
from anytok.formats.ranks import tekken
from anytok.formats.sentencepiece import llama2c
from anytok.formats.sentencepiece import model as sentencepiece

FILES = {
    gguf: lambda: gguf_samples.gguf_file(gguf_samples.llama()),
    llama2c: lambda: llama2c_samples.pack(llama2c_samples.SMALL),
    sentencepiece: lambda: sentencepiece_samples.trained("bpe"),
    tekken: tekken_samples.small,
}
each_format = pytest.mark.parametrize("reader", FILES, ids=lambda reader: reader.__name__)


@each_format
def test_the_name_does_not_matter(reader, tmp_path):
    data, path = FILES[reader](), tmp_path / "tokenizer.model"
    path.write_bytes(data)
    assert [other for other in FILES if other.matches(data)] == [reader]
    expected = build(reader.read(data)).encode("abc the River")
    assert anytok.load(path).encode("abc the River") == expected
    assert anytok.load(tmp_path).encode("abc the River") == expected


@each_format
@pytest.mark.parametrize("kept", [3, 40, 1001, -3])
def test_a_cut_off_file_is_named(reader, kept, tmp_path):
    path = tmp_path / "tokenizer.model"
    path.write_bytes(FILES[reader]()[:kept])
    with pytest.raises(anytok.TokenizerError, match=f"{re.escape(str(path))}.*(cut off|not a whole)"):
        anytok.load(path)


@each_format
def test_a_file_that_was_copied_as_text_is_refused_or_the_same(reader, tmp_path):
    data, path = FILES[reader](), tmp_path / "tokenizer.model"
    for resaved in (BOM_UTF8 + data, data.replace(b"\n", b"\r\n"), data.decode(errors="replace").encode()):
        path.write_bytes(resaved)
        if reader is tekken:
            assert anytok.load(path).spec.model == reader.read(data).model
        else:
            with pytest.raises(anytok.TokenizerError, match=f"{re.escape(str(path))}.*(damaged|not a whole)"):
                anytok.load(path)


@pytest.mark.parametrize("name", ["tokenizer.model", "tokenizer_config.json", "config.json", "chat_template.jinja"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (BOM_UTF8 + b"\r\n", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\r\noid sha256:00\r\nsize 9\r\n", "git lfs pull"),
        ("{}".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_stand_in_for_any_file_of_a_folder_is_named(name, content, cause, tmp_path):
    (tmp_path / "tokenizer.model").write_bytes(FILES[llama2c]())
    (tmp_path / name).write_bytes(content)
    with pytest.raises(anytok.TokenizerError, match=f"{re.escape(name)}: .*{cause}"):
        anytok.load(tmp_path)
