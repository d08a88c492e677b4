"""What the package and its methods hand back can go where users send it."""

import pickle
import subprocess
import sys

import families
import pytest
from conversations import turns

from anytok import TokenizerError


def through_pickle(value):
    return pickle.loads(pickle.dumps(value))


def test_an_encoding_pickles():
    encoding = families.load("bert").encode_with_offsets("Café [SEP]", add_special_tokens=False, parse_special=False)
    copy = through_pickle(encoding)
    assert (copy.ids, copy.tokens, copy.word_ids) == (encoding.ids, encoding.tokens, encoding.word_ids)
    assert copy.offsets.tolist() == encoding.offsets.tolist()


def test_a_chat_pickles_with_its_mask_or_its_error():
    tokenizer = families.load("smollm2")
    chat = tokenizer.chat(turns("Hi", "Hello"))
    copy = through_pickle(chat)
    assert (copy.text, copy.ids, copy.labels, copy.dropped) == (chat.text, chat.ids, chat.labels, 0)
    unmasked = through_pickle(tokenizer.chat(turns("Hi", "Hello"), template="{{ messages[0].content }}"))
    assert unmasked.text == "Hi"
    with pytest.raises(TokenizerError, match="mask"):
        _ = unmasked.labels


def test_importing_the_package_is_enough():
    code = "import anytok; anytok.tiktoken.get_encoding, anytok.corpus.write_shards; print(anytok.__version__)"
    shown = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert f"anytok {shown}" == subprocess.check_output([sys.executable, "-m", "anytok", "--version"], text=True)
