"""One-shot and streaming decoding, against tokenizers on seeded decoder chains."""

import json
import random
from array import array
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tokenizers

from anytok import TokenizerError, UnsupportedError
from anytok.core import Core
from anytok.formats.huggingface import tokenizer_json
from anytok.spec import AddedToken, Spec, WordLevel, steps
from anytok.spec.byte_alphabet import spell

WORDS = [
    *["x", "a", "b", "ab", " ", "  ", " a ", "\n", ".", ",", "'", "'s", "n't", "do", " not", "|", "<pad>", "a<pad>"],
    *["▁", "▁▁", "▁a", "a▁b▁", "##", "##a", "##.", "a</w>", "</w>", "a</w>b", "<0x41></w>", "<0x+a>", "<0x4>"],
    *["Ġ", "Ġa", "Ċ", "Ã", "©", "ä¸", "ĸ", "ðŁ", "¦ī", "é世", "🦉", "\ufffd", "▁" + "long" * 9, "fifteen-letters"],
]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
VOCAB = {token: id for id, token in enumerate([*WORDS, *BYTES, "<s>", "<▁end>"])}
SPECIALS = [VOCAB["<s>"], VOCAB["<▁end>"]]
PATTERNS = [
    *[{"String": text} for text in ["▁", " ", "a", "aa", "aab", " .", "  ", "é世", ""]],
    *[{"Regex": text} for text in ["▁", " +", "(?<!\n)^ ", "a*", r"\b", "a$", r"\s\Z", "a(?=b )", "(?<=ab) ", "."]],
]
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"}
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
BYTE_FALLBACK, FUSE = {"type": "ByteFallback"}, {"type": "Fuse"}
STRIP = {"type": "Strip", "content": " ", "start": 1, "stop": 0}


def replace(pattern, content):
    return {"type": "Replace", "pattern": pattern, "content": content}


LLAMA = [replace({"String": "▁"}, " "), BYTE_FALLBACK, FUSE, STRIP]
SUFFIXED = [{"type": "BPEDecoder", "suffix": "</w>"}]
CLEANED = [METASPACE, FUSE, replace({"String": " ."}, ".")]


def random_step(rng):
    either = rng.random() < 0.5
    return rng.choice(
        [
            *[BYTE_LEVEL, BYTE_FALLBACK, FUSE, FUSE, STRIP],
            METASPACE | {"prepend_scheme": rng.choice(["always", "first", "never"])},
            STRIP | {"content": rng.choice(" a▁"), "start": rng.randrange(3), "stop": rng.randrange(3)},
            {"type": "WordPiece", "prefix": rng.choice(["##", "##", "▁", ""]), "cleanup": either},
            {"type": "BPEDecoder", "suffix": rng.choice(["</w>", "</w>", "a", ""])},
            {"type": "CTC", "pad_token": "<pad>", "word_delimiter_token": "|", "cleanup": either},
            *[replace(rng.choice(PATTERNS), rng.choice(["", " ", "a", "_b"]))] * 2,
        ]
    )


def document(chain):
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    return json.dumps(
        {
            "version": "1.0",
            "added_tokens": [{"id": VOCAB[token], "content": token, **flags} for token in ["<s>", "<▁end>"]],
            "model": {"type": "WordLevel", "vocab": VOCAB, "unk_token": "x"},
            "decoder": None if chain is None else {"type": "Sequence", "decoders": chain},
        }
    )


def compiled(spec):
    return Core.of(spec, "test").decoder


def decoder_of(chain):
    return compiled(tokenizer_json.read(document(chain).encode()))


def small(vocab, *decoders, **fields):
    return compiled(Spec(WordLevel(vocab, None), decoders=decoders, **fields))


def ids_of(*tokens):
    return [VOCAB[token] for token in tokens]


def byte_ids(data):
    return [VOCAB[BYTES[byte]] for byte in data]


def random_ids(rng, mixed_runs):
    """Without `mixed_runs`, a run of byte tokens is wholly valid or wholly invalid, and so decodes as in tokenizers."""
    ids = []
    for _ in range(rng.randrange(7)):
        kind = rng.random()
        if kind < 0.65:
            ids += [rng.randrange(len(WORDS))] * rng.choice([1, 1, 2])
        elif kind < 0.75:
            ids.append(rng.choice([*SPECIALS, len(VOCAB) + 5]))
        elif kind < 0.9:
            ids += byte_ids(rng.choice(" aé世▁🦉").encode())
        elif mixed_runs:
            ids += byte_ids(rng.choices(b"\xe4\xb8\x96\xf0\x9f\xed\xa0\xffa", k=rng.randrange(4)))
        else:
            ids += [VOCAB["x"], *byte_ids(rng.choice([b"\xff", b"\xe4\xb8", b"\x80\xf0"])), VOCAB["x"]]
    return ids


def streamed(stream, ids):
    return [*map(stream.next, ids), stream.flush()]


def check_chain(chain, rng, rounds):
    decoder, reference = decoder_of(chain), tokenizers.Tokenizer.from_str(document(chain))
    compared = 0
    for _ in range(rounds):
        ids, skip = random_ids(rng, mixed_runs=False), rng.random() < 0.5
        try:
            expected = reference.decode(ids, skip_special_tokens=skip)
        except BaseException as error:
            # tokenizers panics when Strip runs out of characters.
            if type(error).__name__ != "PanicException":
                raise
        else:
            assert decoder.decode(ids, skip, True) == expected, (chain, ids, skip)
            compared += 1
        ids = random_ids(rng, mixed_runs=True)
        whole = decoder.decode(ids, skip, True)
        stream = decoder.stream(skip_special_tokens=skip, skip_unknown=True)
        assert "".join(streamed(stream, ids)) == stream.text == whole, (chain, ids, skip)
        assert stream.ids == ids
        cut = rng.randint(0, len(ids))
        before = decoder.decode(ids[:cut], skip, True)
        if whole.startswith(before) and "\ufffd" not in before:
            stream.reset(ids[:cut])
            assert before + "".join(streamed(stream, ids[cut:])) == whole, (chain, ids, cut, skip)
    return compared


@pytest.mark.parametrize("seed", range(4))
def test_generated_chains_equal_tokenizers_and_streams_equal_them(seed):
    rng = random.Random(seed)
    chains = [None, LLAMA, *([random_step(rng) for _ in range(rng.randrange(5))] for _ in range(100))]
    assert sum(check_chain(chain, rng, 30) for chain in chains) > 2500


def test_any_bytes_decode_as_python_decodes_them():
    decoder = small([spell(bytes([byte])) for byte in range(256)], steps.ByteLevelDecoder())
    rng = random.Random(0)
    edges = "a\0\x7f\x80\xff\u0100\u07ff\u0800\ud7ff\ue000\uffff世"
    faults = [b"\x80", b"\xc0\x80", b"\xc1\xbf", b"\xc2", b"\xe0\x9f\xbf", b"\xed\xa0\x80", b"\xe4\xb8", "🦉".encode()]
    for _ in range(5000):
        alphabet = "a" * rng.choice([0, 300]) + edges[: rng.randint(1, len(edges))]
        data = "".join(rng.choices(alphabet, k=rng.randrange(80))).encode()
        if rng.random() < 0.6:
            at = rng.randint(0, len(data))
            data = data[:at] + rng.choice([*faults, rng.randbytes(2)]) + data[at:]
        assert decoder.decode(list(data)) == data.decode(errors="replace")
        assert decoder.decode_bytes(list(data)) == data
        assert "".join(streamed(decoder.stream(), data)) == data.decode(errors="replace")


def test_valid_characters_beside_an_invalid_byte_are_kept():
    ids = [*byte_ids("ꙮ".encode() + b"\xf0\x9f"), VOCAB["a"]]
    for chain in [LLAMA, [BYTE_FALLBACK, METASPACE]]:
        assert decoder_of(chain).decode(ids) == "ꙮ\ufffd\ufffda"
    assert streamed(decoder_of(LLAMA).stream(), ids) == ["", "", "ꙮ", "", "", "\ufffd\ufffda", ""]


def test_an_added_token_keeps_its_letters_unless_the_model_has_it():
    added = (AddedToken(2, "čaj"), AddedToken(1, "č"))
    assert small(["Ġa", "č"], steps.ByteLevelDecoder(), added_tokens=added).decode([0, 1, 2]) == " a\rčaj"


class Tensor:
    def tolist(self):
        return [1, 2, 3]


@pytest.mark.parametrize(
    "ids",
    [
        *[np.array([1, 2, 3], dtype) for dtype in ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ">i4", "O"]],
        *[np.array([3, 0, 2, 0, 1])[::-2], np.array([[1, 0], [2, 0], [3, 0]], "i4")[:, 0], list(np.arange(1, 4))],
        *[(1, 2, 3), range(1, 4), iter([1, 2, 3]), array("I", [1, 2, 3]), memoryview(array("q", [1, 2, 3])), Tensor()],
    ],
)
def test_ids_come_in_any_container(ids):
    assert decoder_of([]).decode(ids) == "abab"


def test_batches():
    decoder = decoder_of([])
    assert decoder.decode_batch([[1], [], (2, 1)]) == ["a", "", "ba"]
    assert decoder.decode_batch(np.array([[1, 2], [2, 1]]).T) == ["ab", "ba"]
    with pytest.raises(TokenizerError, match="row 1: id -100 at position 0"):
        decoder.decode_batch([[1], [-100]])


@pytest.mark.parametrize("id", [1, 3, -1, -100, 2**31, 2**32, 2**32 + 2, -(2**63), 2**80])
def test_an_unknown_id_is_named_or_skipped(id):
    decoder = small(["a", None, "b"])
    stream = decoder.stream()
    stream.next(0)
    for call in [lambda: decoder.decode([0, id]), lambda: decoder.decode(np.array([0, id])), lambda: stream.next(id)]:
        with pytest.raises(TokenizerError, match=f"id {id} at position 1 "):
            call()
    with pytest.raises(TokenizerError, match=f"id {id} is not"):
        decoder.token_bytes(id)
    assert (stream.next(2), stream.ids) == ("b", [0, 2])
    assert decoder.decode([0, id, 2], skip_unknown=True) == "ab"


@pytest.mark.parametrize("ids", ["12", b"12", [1.0], [None], None, [[1]], np.ones((1, 2), int), np.ones(2)])
def test_what_is_not_ids_is_refused(ids):
    with pytest.raises(TokenizerError, match="whole number"):
        decoder_of([]).decode(ids)


def test_token_bytes_are_those_in_the_middle_of_a_text():
    tokens = ids_of("▁a", "<0xFF>", "▁" + "long" * 9)
    assert list(map(decoder_of(LLAMA).token_bytes, tokens)) == [b" a", b"\xff", b" " + b"long" * 9]


def test_threads_share_a_decoder():
    decoder = decoder_of(LLAMA)
    rows = [random_ids(random.Random(seed), True) * 500 for seed in range(64)]
    with ThreadPoolExecutor(8) as pool:
        texts = list(pool.map(lambda row: decoder.decode((id for id in row), skip_unknown=True), rows))
    assert texts == decoder.decode_batch(rows, skip_unknown=True)


def test_runaway_replacements_are_refused():
    with pytest.raises(UnsupportedError, match="times as long"):
        decoder_of([replace({"String": "a"}, "aa")] * 40)


PIECES = ["<s>", "<unk>", "▁", "▁a", "<0x20>", "<0xC3>", "<0xA9>"]
SPACES = steps.Replace(steps.Exact("▁"), " ")
START = (AddedToken(0, "<s>", special=True),)


@pytest.mark.parametrize(
    ("prefix", "ids", "text"),
    [
        (steps.DummyPrefix("▁"), [0, 3, 3], "a a"),
        (steps.DummyPrefix("▁"), [2, 3], " a"),
        (steps.DummyPrefix("▁"), [1, 3], " ⁇  a"),
        (steps.DummyPrefix("▁"), [4, 3], "  a"),
        (steps.DummyPrefix("▁"), [5, 0, 6, 5, 6], "\ufffd\ufffdé"),
        (steps.DummyPrefix("▁", repeat=True), [2, 0, 2, 3, 2], "a "),
        (steps.DummyPrefix("▁", after=(0,)), [3, 0, 3, 3], " aa a"),
    ],
)
@pytest.mark.parametrize("skip", [False, True])
def test_surfaces_and_the_dummy_prefix(prefix, ids, text, skip):
    chain = (prefix, SPACES, steps.ByteFallback(split_at_special=True))
    decoder = small(PIECES, *chain, surfaces={0: "", 1: " ⁇ "}, added_tokens=START)
    assert decoder.decode(ids, skip) == "".join(streamed(decoder.stream(skip_special_tokens=skip), ids)) == text


@pytest.mark.parametrize(
    ("chain", "tokens", "parts"),
    [
        ([BYTE_LEVEL], ["Ġa", "ðŁ", "¦ī", "\ufffd", "Ã"], [" a", "", "🦉", "\ufffd", "", "\ufffd"]),
        (LLAMA, ["▁a", "▁a", "▁", "▁a"], ["a", " a", " ", " a", ""]),
        (SUFFIXED, ["a</w>", "b", "a</w>"], ["a", " b", "a", ""]),
        (CLEANED, ["a", "▁", ".", "▁", "b", "▁"], ["a", "", ".", "", " b", "", " "]),
        ([FUSE, replace({"Regex": "(?<!\n)^ "}, "")], [" a ", "b", "."], ["a", " b", ".", ""]),
    ],
)
def test_a_stream_holds_back_only_what_may_change(chain, tokens, parts):
    assert streamed(decoder_of(chain).stream(), ids_of(*tokens)) == parts


def test_a_prompt_is_context_and_never_output():
    assert decoder_of(LLAMA).stream(ids_of("a")).next(VOCAB["▁a"]) == " a"
    assert decoder_of([BYTE_LEVEL]).stream(np.array(ids_of("a", "ðŁ"))).next(VOCAB["¦ī"]) == "🦉"
    assert decoder_of(CLEANED).stream(ids_of("a", "▁")).next(VOCAB["b"]) == "b"
    assert streamed(decoder_of([]).stream(ids_of("a"), stop="ab"), ids_of("b")) == ["b", ""]


def test_stop_strings_cut_the_text_and_hold_back_only_their_starts():
    rng = random.Random(0)
    vocab = ["a", "b", "é", "ab", "ba", "aab", "béa"]
    decoder = small(vocab)
    for _ in range(2000):
        stops = ["".join(rng.choices("abé", k=rng.randint(1, 5))) for _ in range(rng.randint(1, 3))]
        stream, text, given = decoder.stream(stop=stops), "", ""
        for id in rng.choices(range(len(vocab)), k=8):
            text += vocab[id]
            given += stream.next(id)
            if found := [text.find(stop) for stop in stops if stop in text]:
                assert stream.stopped
                assert text.startswith(stream.stop_string, min(found))
                assert given + stream.next(0) + stream.flush() == stream.text == text[: min(found)]
                break
            waiting = min(i for i in range(len(text) + 1) if any(stop.startswith(text[i:]) for stop in stops))
            assert (given, stream.stopped) == (text[:waiting], False)
        else:
            assert given + stream.flush() == text


def test_a_stop_id_releases_what_was_held_and_reset_starts_again():
    stream = decoder_of(LLAMA).stream(stop="ab", stop_ids=[SPECIALS[0]])
    for _ in range(2):
        assert streamed(stream, ids_of("▁a", "<s>", "b")) == ["", "a", "", ""]
        assert (stream.stopped, stream.stop_string, stream.text, stream.ids) == (True, None, "a", ids_of("▁a", "<s>"))
        stream.reset()


@pytest.mark.parametrize("stop", [[""], [5], [b"a"]])
def test_bad_stop_strings_are_refused(stop):
    with pytest.raises(TokenizerError, match="stop string"):
        decoder_of([]).stream(stop=stop)


def test_streamed_ids_that_share_a_place_in_the_cache_keep_their_own_text():
    ids = [1, 1 + 2**15, 1, 1 + 2**15, 1 + 2**15]
    assert streamed(small(list(map(str, range(40_000)))).stream([0]), ids) == [*map(str, ids), ""]
