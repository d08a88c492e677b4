"""Values as users really pass them in, and results where users really send them."""

import pickle
import subprocess
import sys

import families
import numpy as np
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
    unmasked = through_pickle(tokenizer.chat(turns("Hi", "Hello"), template="{{ messages[0].content }}", strict=False))
    assert unmasked.text == "Hi"
    with pytest.raises(TokenizerError, match="mask"):
        _ = unmasked.labels


def test_importing_the_package_is_enough():
    code = "import anytok; anytok.tiktoken.get_encoding, anytok.corpus.write_shards; print(anytok.__version__)"
    shown = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert f"anytok {shown}" == subprocess.check_output([sys.executable, "-m", "anytok", "--version"], text=True)


@pytest.mark.parametrize(
    "use",
    [
        lambda tok, text: tok.truncate(text, 5),
        lambda tok, text: tok.truncate(text, 5, keep="tail"),
        lambda tok, text: tok.chunk(text, 50, 5),
        lambda tok, text: tok.encode_with_offsets(text).tokens,
        lambda tok, text: tok.encoder().feed(text),
        lambda tok, text: tok.prompt(parse_special=True).add_text(text).ids,
        lambda tok, text: tok([text], truncation=True, max_length=5),
        lambda tok, text: tok([text], truncation=True, truncation_side="left", max_length=5).word_ids(0),
        lambda tok, text: tok.decoder(stop=[text]).next(tok.token_to_id("a")),
    ],
)
def test_a_string_from_an_array_is_a_string(use):
    tokenizer, text = families.load("gpt2"), "a café " * 200
    assert use(tokenizer, np.str_(text)) == use(tokenizer, text)
