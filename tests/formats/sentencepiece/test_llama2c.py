import struct
from itertools import pairwise

import pytest
import zoo
from format_tools import build, id_lists, texts
from llama2c_samples import FIXED, SMALL, pack

from anytok import TokenizerError
from anytok.formats.sentencepiece import llama2c


def unpack(data):
    entries, at = [], 4
    while at < len(data):
        score, size = struct.unpack_from("<fI", data, at)
        entries.append((data[at + 8 : at + 8 + size].decode(), score))
        at += 8 + size
    return entries


class Plain:
    """llama2.c's behaviour, with no regard for speed."""

    def __init__(self, entries):
        self.tokens, self.scores = zip(*entries, strict=True)
        self.ids = {token: id for id, token in enumerate(self.tokens)}

    def encode(self, text):
        ids = [1]
        for char in " " + text if text else "":
            ids += [self.ids[char]] if char in self.ids else [byte + 3 for byte in char.encode()]
        while True:
            joined = [self.ids.get(self.tokens[a] + self.tokens[b]) for a, b in pairwise(ids)]
            choices = [(self.scores[id], -at) for at, id in enumerate(joined) if id and self.scores[id] > -1e10]
            if not choices:
                return ids
            at = -max(choices)[1]
            ids[at : at + 2] = [joined[at]]

    def decode_bytes(self, ids):
        """BOS is never printed, and takes a space from the token after it."""
        pieces = []
        for previous, id in zip([None, *ids], ids, strict=False):
            token = self.tokens[id].removeprefix(" " if previous == 1 else "")
            pieces.append(b"" if id == 1 else bytes([id - 3]) if 3 <= id < 259 else token.encode())
        return b"".join(pieces)


@pytest.mark.parametrize("name", ["small", "llama-2"])
def test_equals_the_plain_algorithm(name):
    data = pack(SMALL) if name == "small" else zoo.data("zoo/llama-2-c/tokenizer.bin").read_bytes()
    assert llama2c.matches(data)
    ours, plain = build(llama2c.read(data)), Plain(unpack(data))
    assert ours.vocab_size == len(plain.tokens)
    for text in texts(300, ["abc", "aé", "cc", "\n<s>\n"] * 3):
        assert ours.encode(text) == plain.encode(text), text
        assert ours.decode(ours.encode(text)) == text
    for ids in id_lists(1000, range(len(plain.tokens)), [0, 1, 1, 2, 35, 200, plain.ids[" "], plain.ids[" a"]]):
        assert ours.decode_bytes(ids) == plain.decode_bytes(ids), ids


def test_the_ids_of_llama_2():
    ours = build(llama2c.read(zoo.data("zoo/llama-2-c/tokenizer.bin").read_bytes()))
    assert ours.encode("Hello world") == [1, 15043, 3186]
    assert ours.encode("Hello world", add_special_tokens=False) == [15043, 3186]
    assert ours.token_to_id("</s>") == 2


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pack(SMALL)[:-1], "ends inside a token"),
        (pack(SMALL)[:-5], "ends inside a token"),
        (pack(FIXED), "lacks the space"),
        (pack(SMALL) + bytes(8), "has 0 bytes"),
        (pack([*SMALL, ("ab", 0)]), "listed twice"),
        (pack([*SMALL, ("z", float("nan"))]), "not a finite number"),
        (pack(SMALL)[:-1] + b"\xff", "not valid UTF-8"),
        (pack([*SMALL[:3], ("z", 0), *SMALL[3:]]), "ids 3 to 258"),
        (pack([*SMALL, ("\n<", 0), ("s>\n", 0)]), "can spell the control token"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faults_are_named(data, message):
    with pytest.raises(TokenizerError, match=message):
        llama2c.read(data)
