"""Past each stated limit the refusal is quick and clear, and files that are odd in other ways do no harm."""

import base64
import json
import struct
import subprocess
import sys
import textwrap

import generated
import pytest
from engines import of_spec

import anytok
from anytok import TokenizerError, limits
from anytok.formats.huggingface import tokenizer_json

WORDS = {"type": "WordLevel", "vocab": {"?": 0, "a": 1}, "unk_token": "?"}
BPE = {"type": "BPE", "vocab": {"a": 0, "aa": 1}, "merges": []}
FLAGS = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
TEXT_ITEM = {"Sequence": {"id": "A", "type_id": 0}}
EACH_CHAR = {"type": "FixedLength", "length": 1}


def file(**parts):
    return json.dumps({"added_tokens": [], "model": WORDS, **parts})


def replace(old, new):
    return {"type": "Replace", "pattern": {"String": old}, "content": new}


def normalizers(*steps):
    return file(normalizer={"type": "Sequence", "normalizers": steps})


def split(source):
    return file(pre_tokenizer={"type": "Split", "pattern": {"Regex": source}, "behavior": "Isolated", "invert": False})


def precompiled(charsmap):
    return {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(charsmap).decode()}


def nested(depth):
    return file(normalizer="@").replace('"@"', '{"type": "Sequence", "normalizers": [' * depth + "]}" * depth)


def template(items, ids):
    single = [TEXT_ITEM, *[{"SpecialToken": {"id": "x", "type_id": 0}}] * items]
    return file(post_processor={"single": single, "pair": [], "special_tokens": {"x": {"ids": [0] * ids}}})


def many_merges():
    return file(model=BPE | {"merges": "@"}).replace('"@"', "[" + '"a a",' * limits.MAX_MERGES + '"a a"]')


# Each file, and words of its refusal, which comes when it is loaded or else when a short text is encoded.
PAST_A_LIMIT = {
    "file size": (None, "past the limit of 536,870,912 bytes"),
    "highest id": (lambda: file(model=WORDS | {"vocab": {"?": 2**40}}), f"the limit is {limits.MAX_VOCAB_SIZE}"),
    "merges": (many_merges, "the number of merges"),
    "token": (lambda: file(model=WORDS | {"vocab": {"é" * 9000: 0}}), "a token of 18000 bytes"),
    "added token": (lambda: file(added_tokens=[{"content": "a" * 10**6, **FLAGS}]), "a token of 1000000 bytes"),
    "affix": (lambda: file(model=BPE | {"continuing_subword_prefix": "#" * 10**6}), "the BPE affixes"),
    "steps": (lambda: normalizers(*[{"type": "NFC"}] * 10**4), "the number of steps"),
    "nesting": (lambda: nested(10**5), "recursion|nested too deeply"),
    "template": (lambda: template(30_000, 30_000), "the length of the post-processor's template"),
    "growth": (lambda: normalizers(*[replace("a", "aa")] * 200), "more than 4096 times"),
    "growth at once": (lambda: normalizers(replace("a", "a" * 200), replace("a", "a" * 10**6)), "more than 4096 times"),
    "growth in small pieces": (
        lambda: file(
            pre_tokenizer={
                "type": "Sequence",
                "pretokenizers": [{"type": "ByteLevel", "add_prefix_space": True}, EACH_CHAR] * 30,
            }
        ),
        "more than 4096 times",
    ),
    "rule": (lambda: normalizers(precompiled(generated.charsmap({"a": "b" * 10**6}))), "more than 255 bytes"),
    "decoder growth": (lambda: file(decoder={"type": "Sequence", "decoders": [replace("a", "aa")] * 200}), "times as"),
    "pattern length": (lambda: split("a" * 10**6), "more than 65536 characters"),
    "pattern depth": (lambda: split("(" * 9000 + ")" * 9000), "nesting more than"),
    "pattern repeat": (lambda: split("a{999999999}"), "a repeat count above"),
    "pattern ranges": (lambda: split("(?:(?:a{9999}){9999}){9999}"), "ranges"),
    "backtracking": (lambda: split(r"(?:a|a|(?<=a)a)+\bc"), "backtracks too much"),
}
# It prints each outcome. The caps are on processor time, which a busy machine does not use up, and on address space.
CAPPED = """
    import resource, sys, time
    import anytok.formats.huggingface.tokenizer_json, anytok.compiler
    anytok.limits.BACKTRACKING_SECONDS = 0.1
    resource.setrlimit(resource.RLIMIT_AS, (1500 << 20, -1))
    for path in sys.argv[1:]:
        resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 10, -1))
        try:
            anytok.load(path).encode("a" * 60 + " c")
            print("accepted")
        except anytok.TokenizerError as error:
            print(error)
"""


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    paths = [folder / f"{index}.json" for index in range(len(PAST_A_LIMIT))]
    for path, (make, _) in zip(paths, PAST_A_LIMIT.values(), strict=True):
        with path.open("w") as out:
            out.write(make()) if make else out.truncate(limits.MAX_FILE_BYTES + 1)
    command = [sys.executable, "-c", textwrap.dedent(CAPPED), *paths]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return dict(zip(PAST_A_LIMIT, done.stdout.splitlines(), strict=True))


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
@pytest.mark.own_allocator
@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_refusals_under_a_cap_on_memory_and_time(name, refusals):
    assert any(words in refusals[name] for words in PAST_A_LIMIT[name][1].split("|")), refusals[name]
    assert len(refusals[name]) < 400


def test_nesting_of_any_depth_works_or_is_refused(tmp_path):
    outcomes = set()
    # Around Python's recursion limit the parser may pass what the reader then can't.
    for depth in [10, *range(300, 520, 7)]:
        (tmp_path / f"{depth}.json").write_text(nested(depth))
        try:
            outcomes.add(*anytok.load(tmp_path / f"{depth}.json").encode("a"))
        except TokenizerError:
            outcomes.add("refused")
    assert outcomes == {1, "refused"}


def test_growth_below_the_limit_works():
    content = json.loads(normalizers(*[replace("a", "aa")] * 10)) | {"model": BPE}
    assert of_spec(tokenizer_json.read(json.dumps(content).encode())).encode("aaa") == [0] * 3072


def test_a_rule_cannot_hide_behind_an_overlong_spelling_of_its_character():
    """The rule for "A" leads to a byte that is not UTF-8, and one for C1 81, which decodes as "A", leads to "b"."""
    units = [1 << 31] * 1280
    units[0] = 256 << 10
    for base, byte, below, value in [(256, 0x41, 512, 0), (256, 0xC1, 768, None), (768, 0x81, 1024, 2)]:
        units[base ^ byte] = (base ^ byte ^ below) << 10 | (value is not None) << 8 | byte
        units[below] |= value or 0
    for values in ((0, 2), (2, 0)):
        units[512], units[1024] = (1 << 31 | value for value in values)
        charsmap = struct.pack("<I1280I", 4 * 1280, *units) + b"\xf7\0b\0"
        with pytest.raises(TokenizerError, match="broken rule"):
            of_spec(tokenizer_json.read(normalizers(precompiled(charsmap)).encode()))
    units[256 ^ 0xC1], units[512] = 1 << 31, 1 << 31 | 2
    intact = precompiled(struct.pack("<I1280I", 4 * 1280, *units) + b"\xf7\0a\0")
    assert of_spec(tokenizer_json.read(normalizers(intact).encode())).encode("A") == [1]


@pytest.mark.parametrize("settings", [{"chat_template": "\ud800"}, {"additional_special_tokens": ["\udfff"]}])
def test_a_lone_surrogate_in_the_configuration_is_refused(settings, tmp_path):
    (tmp_path / "vocab.txt").write_text("[UNK]\n[CLS]\n[SEP]\n")
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    with pytest.raises(TokenizerError, match=r"tokenizer_config\.json.*surrogates"):
        anytok.load(tmp_path)


def test_a_lone_surrogate_in_a_new_token_is_refused():
    with pytest.raises(TokenizerError, match="lone surrogate"):
        of_spec(tokenizer_json.read(file().encode())).with_tokens(["a\ud800"])


def test_padding_whose_size_would_overflow_is_out_of_memory():
    tokenizer = of_spec(tokenizer_json.read(file().encode())).with_roles(pad="?")
    with pytest.raises(MemoryError):
        tokenizer(["a"] * 4, padding="max_length", max_length=2**59)
