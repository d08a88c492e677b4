"""`load` tells the formats apart by content, and names the file in each reader's errors."""

import re

import gguf_samples
import pytest
import test_llama2c
import test_sentencepiece
import test_tekken
from format_tools import build

import anytok
from anytok.formats import gguf, llama2c, sentencepiece, tekken

FILES = {
    gguf: lambda: gguf_samples.gguf_file(gguf_samples.llama()),
    llama2c: lambda: test_llama2c.pack(test_llama2c.SMALL),
    sentencepiece: lambda: test_sentencepiece.trained("bpe"),
    tekken: test_tekken.small,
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
